"""Reads and writes a database through Spark's JDBC source. Its driver's jar comes by --extra-jars."""

import re
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from awsglue import _aws, _bookmarks, _casts
from awsglue._aws import GlueError
from awsglue._nesting import literal, needed
from awsglue._options import Options

DRIVERS = {
    "postgresql": "org.postgresql.Driver",
    "mysql": "com.mysql.cj.jdbc.Driver",
    "mariadb": "org.mariadb.jdbc.Driver",
    "oracle": "oracle.jdbc.OracleDriver",
    "sqlserver": "com.microsoft.sqlserver.jdbc.SQLServerDriver",
}
TYPES = ("jdbc", *DRIVERS)
COMMON = "url user password dbtable database connectionName useConnectionProperties customJdbcDriverClassName driver"
PRIMARY_KEY = """SELECT k.column_name AS name, k.ordinal_position AS place FROM information_schema.table_constraints c
    JOIN information_schema.key_column_usage k ON k.constraint_name = c.constraint_name
        AND k.table_schema = c.table_schema AND k.table_name = c.table_name
    WHERE c.constraint_type = 'PRIMARY KEY'
        AND (lower(c.table_name) = '{0}' OR lower(concat(c.table_schema, '.', c.table_name)) = '{0}')"""


def connection(name: str, catalog_id: str | None = None) -> dict[str, str]:
    found = _aws.client("glue").get_connection(Name=name, **({"CatalogId": catalog_id} if catalog_id else {}))
    own = found["Connection"]["ConnectionProperties"]
    if "JDBC_CONNECTION_URL" not in own or "PASSWORD" not in own:
        raise GlueError(f"The connection {name} gives no JDBC_CONNECTION_URL and PASSWORD.")
    url = own["JDBC_CONNECTION_URL"]
    server = re.sub(r"(//[^/;]+).*", r"\1", url)
    return {
        "url": server,
        "fullUrl": url,
        "user": own.get("USERNAME", ""),
        "password": own["PASSWORD"],
        "vendor": url.split(":")[1],
    }


def of_table(table: dict[str, Any], name: str) -> dict[str, str]:
    """A crawler gives a location such as database.schema.table."""
    return {"connectionName": name, "dbtable": ".".join(table["StorageDescriptor"]["Location"].split(".")[-2:])}


def _settings(options: Options) -> dict[str, str]:
    named = connection(options.get("connectionName")) if options.get("connectionName") else {}
    url = options.get("url") or named.get("fullUrl") or options.need("url")
    if options.get("database"):
        url = re.sub(r"(//[^/;?]+)(/[^?;]*)?", lambda it: f"{it[1]}/{options.get('database')}", url, count=1)
    driver = options.get("customJdbcDriverClassName") or options.get("driver") or DRIVERS.get(url.split(":")[1])
    given = {"url": url, "driver": driver} | {it: options.get(it, named.get(it)) for it in ("user", "password")}
    return {key: value for key, value in given.items() if value}


def write(frame: DataFrame, given: Mapping[str, Any]) -> None:
    options = Options("a JDBC sink", given, COMMON)
    frame.write.format("jdbc").options(**_settings(options), dbtable=options.need("dbtable")).mode("append").save()


def read(spark: SparkSession, given: Mapping[str, Any], context: str) -> DataFrame:
    known = (
        "sampleQuery query hashfield hashexpression hashpartitions fetchsize jobBookmarkKeys jobBookmarkKeysSortOrder"
    )
    options = Options("a JDBC source", given, f"{COMMON} {known}")
    settings = _settings(options)

    def load(source: str) -> DataFrame:
        return (
            spark.read.format("jdbc")
            .options(**settings, dbtable=source, fetchsize=options.get("fetchsize", 10_000))
            .load()
        )

    # For Glue's parallel reads, a query ends in WHERE or AND. Here one connection reads it all.
    query = re.sub(r"(?i)\s+(WHERE|AND)\s*$", "", options.get("sampleQuery") or options.get("query", ""))
    frame = load(f"({query}) query" if query else options.need("dbtable"))
    if not _bookmarks.is_on(context):
        return frame
    keys = options.items("jobBookmarkKeys")
    if not keys and re.fullmatch(r"[\w.]+", table := options.get("dbtable", "")):
        found = sorted(load(f"({PRIMARY_KEY.format(table.lower())}) found").collect(), key=lambda it: it[1])
        keys = [it[0] for it in found] if len({it[1] for it in found}) == len(found) else []
    if not keys:
        raise GlueError("A bookmark on a JDBC source needs a primary key, or the option jobBookmarkKeys.")
    return _new_rows(frame, keys, str(options.get("jobBookmarkKeysSortOrder")).lower() == "desc", context)


def _new_rows(frame: DataFrame, keys: list[str], is_descending: bool, context: str) -> DataFrame:
    """Rows that arrive during the run are left to the next one."""
    columns = [needed(frame.schema, it) for it in keys]
    names = ", ".join(sql for sql, _ in columns)
    later, not_later, extreme = ("<", ">=", "min") if is_descending else (">", "<=", "max")

    def compared(sign: str, texts: list[str]) -> str:
        typed = (f"CAST({literal(text)} AS {_casts.sql_type(it[1])})" for text, it in zip(texts, columns, strict=True))
        return f"({names}) {sign} ({', '.join(typed)})"

    if last := _bookmarks.read(context).get("keys"):
        frame = frame.where(compared(later, last))
    if (bound := _bookmarks.until(context)) is None:
        texts = [f"CAST(last[{literal(f'k{at}')}] AS string)" for at in range(len(keys))]
        numbered = ", ".join(f"{it[0]} AS k{at}" for at, it in enumerate(columns))
        newest = list(frame.selectExpr(f"{extreme}(struct({numbered})) AS last").selectExpr(*texts).first())
        bound = {} if None in newest else {"keys": newest}
        _bookmarks.pending(context).update(bound)
    return frame.where(compared(not_later, bound["keys"])) if "keys" in bound else frame.limit(0)
