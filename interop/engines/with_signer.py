"""As a PyIceberg that has no keys and asks for remote signing: creates a table in one transaction, and appends."""

import json
import sys

import pyarrow as pa
import s3fs
from pyiceberg.catalog.rest import RestCatalog

# On a shared file system PyIceberg swaps its signer while other threads send, and some requests go unsigned.
s3fs.S3FileSystem.cachable = False
catalog = RestCatalog("signed", **json.load(sys.stdin), **{"header.X-Iceberg-Access-Delegation": "remote-signing"})
beside = catalog.load_namespace_properties("db")["location"] + "/beside"
rows = pa.table({"id": [1, 2]})
with catalog.create_table_transaction("db.signed", rows.schema, properties={"write.data.path": beside}) as creation:
    creation.append(rows)
table = catalog.load_table("db.signed")
table.append(rows)
print(json.dumps([sorted(table.io.properties), sorted(table.scan().to_arrow()["id"].to_pylist())]))
