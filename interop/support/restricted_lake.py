"""A lake whose tables hold secret values, and limited readers who must never get those values."""

import copy
import gzip
import io

import fastavro
import pyarrow.orc
import pyarrow.parquet
from botocore.exceptions import ClientError
from pyiceberg.catalog.hive import HiveCatalog

from harness.athena import QueryFailed
from harness.process import free_port
from support.athena import CSV, QUERY
from support.crawlers import CRAWL, Crawler
from support.glue import column_names
from support.hive import connect
from support.iam import ALLOW_ALL, service_role
from support.iceberg import TABLES, Lakehouse, Rest
from support.lake_formation import database, some_columns, table, tagged

SECRET, ABROAD = "SECRET", "ABROAD"
ROWS = f"('ann', '{SECRET}-1', 'US'), ('{ABROAD}', '{SECRET}-2', 'NO')"
STORED = {"parquet": "STORED AS PARQUET", "orc": "STORED AS ORC", "text": CSV}
FORMATS = [*STORED, "iceberg"]
# What each reader gets of the columns `name` and `country`.
EXPECTED = {
    "excluding": [f"{ABROAD}|NO", "ann|US"],
    "including": [f"{ABROAD}|NO", "ann|US"],
    "tagged": [f"{ABROAD}|NO", "ann|US"],
    "filtered": ["ann|US"],
}


def decoded(content):
    """A file's values, which compression would hide."""
    if content.startswith(b"PAR1"):
        return pyarrow.parquet.read_table(io.BytesIO(content)).to_pylist()
    if content.startswith(b"ORC"):
        return pyarrow.orc.read_table(io.BytesIO(content)).to_pylist()
    if content.startswith(b"Obj"):
        return list(fastavro.reader(io.BytesIO(content)))
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


class RestrictedLake(Lakehouse):
    """The database `db` is tagged `public`. Readers have all of `s3:`, and may create tables."""

    def __init__(self, folder, s3_url, store, is_governed):
        self.is_governed, self.hms_port = is_governed, free_port()
        flags = ["--hms-listen", f"127.0.0.1:{self.hms_port}", "--hms-warehouse", "s3://unused/warehouse"]
        super().__init__(folder, s3_url, store, *flags)

    def __enter__(self):
        super().__enter__()
        if self.is_governed:
            self.govern()
        self.root.lakeformation.create_lf_tag(TagKey="class", TagValues=["public", "pii"])
        self.root.tag(database("db"), **{"class": "public"})
        self.readers = {name: self.member(name) for name in EXPECTED}
        self.root.grant(self.readers["tagged"], tagged("TABLE", **{"class": "public"}), "SELECT")
        return self

    def member(self, name):
        caller = self.root.role(name, QUERY, {**ALLOW_ALL, "Action": "s3:*"})
        self.root.grant(caller, database("db"), "CREATE_TABLE")
        return caller

    def declare(self, kind, name, columns, folder=None, by=None):
        typed, location = ", ".join(f"{it} string" for it in columns), f"LOCATION '{self.location}/db/{folder or name}'"
        sql = self.sql.by(by) if by else self.sql
        if kind == "iceberg":
            sql(f"CREATE TABLE {name} ({typed}) {location} TBLPROPERTIES ('table_type'='ICEBERG')")
        else:
            sql(f"CREATE EXTERNAL TABLE {name} ({typed}) {STORED[kind]} {location}")

    def create_restricted_table(self, kind, name="t"):
        self.declare(kind, name, ["name", "ssn", "country"])
        self.restrict(name)
        self.sql(f"INSERT INTO {name} VALUES {ROWS}")

    def restrict(self, name="t", shown=("name", "country")):
        self.tag("pii", "ssn", name=name)
        self.root.grant(self.readers["excluding"], some_columns("db", name, without=["ssn"]), "SELECT")
        self.root.grant(self.readers["including"], some_columns("db", name, only=list(shown)), "SELECT")
        rows = self.root.filter("db", name, "us", rows=f"{shown[1]} = 'US'", only=list(shown))
        self.root.grant(self.readers["filtered"], rows, "SELECT")

    def tag(self, value, *columns, name="t"):
        resource = some_columns("db", name, only=list(columns)) if columns else table("db", name)
        self.root.tag(resource, **{"class": value})

    def by(self, reader):
        return self.sql.by(self.readers[reader])

    def columns(self, name="t"):
        every = self.sql.table(name)["StorageDescriptor"]["Columns"]
        return [it["Name"] for it in every if it.get("Parameters", {}).get("iceberg.field.current") != "false"]

    def definition(self, name="t"):
        found = self.sql.table(name)
        members = ("Name", "StorageDescriptor", "Parameters", "TableType", "PartitionKeys")
        return {key: copy.deepcopy(found[key]) for key in members if key in found}

    def set_columns(self, way, columns, name="t"):
        """Replaces the columns of a Hive table."""
        if way == "sql":
            self.sql(f"ALTER TABLE {name} REPLACE COLUMNS ({', '.join(f'{it} string' for it in columns)})")
        elif way == "glue":
            definition = self.definition(name)
            definition["StorageDescriptor"]["Columns"] = [{"Name": it, "Type": "string"} for it in columns]
            self.glue.update_table(DatabaseName="db", TableInput=definition)
        else:
            hive = connect(self.hms_port)
            found = hive.get_table("db", name)
            found.sd.cols = [type(found.sd.cols[0])(it, "string") for it in columns]
            hive.alter_table("db", name, found)

    def engine(self, way):
        """PyIceberg, which writes the next metadata file itself unless it goes through REST."""
        if way == "thrift":
            return HiveCatalog("hive", uri=f"thrift://127.0.0.1:{self.hms_port}", **self.storage())
        return self.over_glue() if way == "glue" else self.over_rest(**self.storage())

    def rename(self, way, old, new, name="t"):
        if way == "sql":
            self.sql(f"ALTER TABLE {name} CHANGE {old} {new} string")
        elif self.sql.table(name)["Parameters"].get("table_type", "").upper() == "ICEBERG":
            self.engine(way).load_table(("db", name)).update_schema().rename_column(old, new).commit()
        else:
            self.set_columns(way, [new if it == old else it for it in self.columns(name)], name)

    def crawler(self, **settings):
        role = service_role(self.root, "crawler", CRAWL, QUERY, {**ALLOW_ALL, "Action": "lakeformation:GetDataAccess"})
        if self.is_governed:
            self.root.grant(role, {"Database": {"Name": "db"}}, "CREATE_TABLE")
            self.root.grant(
                role, {"DataLocation": {"ResourceArn": f"arn:aws:s3:::{self.bucket}"}}, "DATA_LOCATION_ACCESS"
            )
        return Crawler(self.server, f"{self.location}/db/t", DatabaseName="db", **settings)

    def rename_table(self, old, new):
        self.glue.update_table(DatabaseName="db", Name=old, TableInput=self.definition(old) | {"Name": new})

    def readable_by(self, reader):
        """What a reader gets of each table through SQL, Glue and Iceberg REST, and the keys that it can fetch."""
        caller, got = self.readers[reader], []
        for found in caller.glue.get_tables(DatabaseName="db")["TableList"]:
            name, versions = found["Name"], [""]
            if found["Parameters"].get("table_type", "").upper() == "ICEBERG":
                snapshots = self.sql.column(f'SELECT snapshot_id FROM "{name}$snapshots" ORDER BY committed_at')
                versions += [f"FOR VERSION AS OF {it}" for it in snapshots[:1]]
                status, reply = Rest(caller).send("GET", f"{TABLES}/{name}")
                got += [(f"metadata of {name}", reply)] * (status == 200)
            for version in versions:
                try:
                    got.append((name, self.by(reader)(f"SELECT * FROM {name} {version}")))
                except QueryFailed as failure:
                    got.append((name, str(failure)))
            if columns := column_names(found):
                at = {"DatabaseName": "db", "TableName": name}
                got.append((name, caller.glue.get_column_statistics_for_table(**at, ColumnNames=columns)))
        for key in self.files():
            try:
                got.append((key, decoded(caller.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())))
            except ClientError as error:
                assert error.response["Error"]["Code"] == "AccessDenied"
        return got

    def assert_no_leak(self, *context, readers=EXPECTED):
        """Returns how many readers still got a row."""
        served = 0
        for reader in readers:
            got = self.readable_by(reader)
            for source, content in got:
                for planted in [SECRET, ABROAD] if reader == "filtered" else [SECRET]:
                    assert planted not in str(content), (reader, source, content, *context)
            served += any("'ann'" in str(content) for _, content in got)
        return served
