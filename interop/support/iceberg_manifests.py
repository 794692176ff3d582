"""Iceberg snapshots that no client at hand writes, made by changing the manifests of a real snapshot."""

import io
import time
import uuid

import fastavro
import pyarrow.parquet as pq

from support.iceberg import TABLES


def read_avro(lakehouse, url):
    reader = fastavro.reader(io.BytesIO(lakehouse.read(url)))
    return reader.writer_schema, list(reader)


def put_avro(lakehouse, url, schema, records):
    content = io.BytesIO()
    fastavro.writer(content, schema, records, codec="deflate")
    return lakehouse.put(url, content.getvalue()), len(content.getvalue())


def put_parquet(lakehouse, url, frame):
    """Returns the members of its manifest entry."""
    content = io.BytesIO()
    pq.write_table(frame, content)
    size = len(content.getvalue())
    return {"file_path": lakehouse.put(url, content.getvalue()), "file_size_in_bytes": size, "record_count": len(frame)}


def data_files(lakehouse, name):
    return lakehouse.over_rest().load_table(("db", name)).inspect.files().to_pylist()


def add_files(lakehouse, name, *files):
    """Commits one snapshot. Each file is the members of its entry that differ from those of the table's last."""
    metadata = lakehouse.rest("GET", f"{TABLES}/{name}")["metadata"]
    parent, sequence = metadata["snapshots"][-1], metadata["last-sequence-number"] + 1
    list_schema, manifests = read_avro(lakehouse, parent["manifest-list"])
    schema, entries = read_avro(lakehouse, manifests[0]["manifest_path"])
    snapshot, start = uuid.uuid4().int >> 65, f"{metadata['location']}/metadata/{uuid.uuid4()}"
    for number, file in enumerate(files):
        unknown = dict.fromkeys(["lower_bounds", "upper_bounds", "value_counts", "null_value_counts", "equality_ids"])
        data_file = {**entries[0]["data_file"], **unknown, "content": 0, "file_format": "PARQUET", **file}
        entry = {**entries[0], "snapshot_id": snapshot, "sequence_number": None, "data_file": data_file}
        path, length = put_avro(lakehouse, f"{start}-m{number}.avro", schema, [entry])
        own = {"manifest_path": path, "manifest_length": length, "content": min(data_file["content"], 1)}
        own |= {"sequence_number": sequence, "added_snapshot_id": snapshot, "added_files_count": 1, "partitions": None}
        manifests.append({**manifests[0], **own})
    added = {
        "snapshot-id": snapshot,
        "parent-snapshot-id": parent["snapshot-id"],
        "sequence-number": sequence,
        "timestamp-ms": int(time.time() * 1000),
        "manifest-list": put_avro(lakehouse, f"{start}.avro", list_schema, manifests)[0],
        "summary": {"operation": "overwrite"},
    }
    head = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": snapshot}
    lakehouse.rest.commit(name, {"action": "add-snapshot", "snapshot": added}, head)
