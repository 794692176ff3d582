"""Points Spark at the server: its s3:// paths, and its catalog."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

from pyspark import SparkContext
from pyspark.sql import Catalog, DataFrameReader, DataFrameWriter, SparkSession

from awsglue import _aws, _files
from awsglue._metastore import metastore
from awsglue._run import Run, current

SQL_PROPERTIES = {
    "spark.sql.session.timeZone": "UTC",
    # Glue and Hive have one type of timestamp.
    "spark.sql.parquet.inferTimestampNTZ.enabled": "false",
    "spark.sql.catalogImplementation": "hive",
    # Otherwise a statement misses the files that a sink, or anyone else, has added since the last one.
    "spark.sql.filesourceTableRelationCacheSize": "0",
    "spark.sql.hive.filesourcePartitionFileCacheSize": "0",
    # Spark 3 would refuse early dates, in case Spark 2 is to read them.
    **{f"spark.sql.parquet.{kind}RebaseModeInWrite": "CORRECTED" for kind in ("datetime", "int96")},
    **{f"spark.sql.parquet.{kind}RebaseModeInRead": "CORRECTED" for kind in ("datetime", "int96")},
    # Spark's own default is a folder that goes with the run. No bucket can have this name.
    "spark.sql.warehouse.dir": "s3://give-the-database-a-location-/",
}
LEADING_COMMENTS = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
WITHOUT_ROWS = re.compile(
    r"(ALTER\s+TABLE|ANALYZE|COMMENT|DESC(?!\w*\s+(QUERY|SELECT))|DROP|MSCK|REFRESH|REPAIR|SHOW|TRUNCATE)", re.I
)
NAME = r"(?:`[^`]+`|\w+)"
TARGET = re.compile(
    rf"\b(?:INSERT\s+(?:INTO|OVERWRITE)(?:\s+TABLE)?|CREATE\s+(?:EXTERNAL\s+)?TABLE(?=.*\bSELECT\b)(?:\s+IF\s+NOT\s+EXISTS)?)"
    rf"\s+(?!DIRECTORY\b|LOCAL\b)({NAME}(?:\.{NAME})*)",
    re.I | re.DOTALL,
)


def _credentials() -> dict[str, str | None]:
    if current():
        return {"aws.credentials.provider": "com.amazonaws.auth.EnvironmentVariableCredentialsProvider"}
    # A test can change its keys after the JVM has started.
    token = os.environ.get("AWS_SESSION_TOKEN")
    provider = f"org.apache.hadoop.fs.s3a.{'Temporary' if token else 'Simple'}AWSCredentialsProvider"
    return {
        "aws.credentials.provider": provider,
        "access.key": os.environ.get("AWS_ACCESS_KEY_ID"),
        "secret.key": os.environ.get("AWS_SECRET_ACCESS_KEY"),
        "session.token": token,
        # The provider of temporary keys fails if several threads make its first request.
        "bucket.probe": "1",
    }


def hadoop_properties() -> dict[str, str]:
    s3a = _credentials() | {
        "endpoint": _aws.endpoint(),
        "endpoint.region": os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
        "path.style.access": "true",
        # The server then leaves out an object's encryption, which S3A would send back, and cannot without TLS.
        "user.agent.prefix": "awsglue",
        # Otherwise each new file deletes the markers of all the folders above it, which a role may not be allowed.
        "directory.marker.retention": "keep",
        # Later versions of Hadoop give these defaults a unit, which this S3A cannot read.
        "threads.keepalivetime": "60",
        "connection.establish.timeout": "5000",
        "connection.timeout": "200000",
        "multipart.purge.age": "86400",
    }
    return {f"fs.s3a.{key}": value for key, value in s3a.items() if value} | {
        "fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "fs.s3n.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "hive.metastore.uris": metastore().uri,
        "hive.metastore.client.socket.timeout": "86400s",
        "hive.exec.dynamic.partition.mode": "nonstrict",
        "hive.exec.scratchdir": f"{_files.scratch_folder()}/hive",
    }


def _sign_in(gateway: Any) -> None:
    users = gateway.jvm.org.apache.hadoop.security.UserGroupInformation
    groups = gateway.new_array(gateway.jvm.String, 1)
    groups[0] = metastore().secret
    users.createUserForTesting(users.getCurrentUser().getShortUserName(), groups)
    _watch_statements()


def prepare_jvm(run: Run) -> None:
    """Comes before the script, which makes the SparkContext. A property that is set already stays."""
    SparkContext._ensure_initialized()
    properties = SQL_PROPERTIES | {f"spark.hadoop.{key}": value for key, value in hadoop_properties().items()}
    # Other runs may reach the ports of this one.
    properties["spark.ui.enabled"] = "false"
    if run.spark_master.startswith("local"):
        properties |= {"spark.authenticate": "true", "spark.driver.host": "127.0.0.1"}
    else:
        properties |= {
            f"spark.executorEnv.{key}": it for key, it in os.environ.items() if key.startswith(("AWS_", "TZ"))
        }
    known = SparkContext._jvm.System.getProperties()
    for key, value in properties.items():
        known.putIfAbsent(key, value)
    extensions = known.getProperty("spark.sql.extensions", "")
    metastore().own_formats = {it for it in ("iceberg", "delta") if it in extensions}
    _sign_in(SparkContext._gateway)


def session_of(context: SparkContext) -> SparkSession:
    """Outside a job run, it also points Spark at the server that the AWS_* variables name, if there is one."""
    builder = SparkSession.builder
    if not current() and os.environ.get("AWS_ENDPOINT_URL"):
        # A test can change the role, and Hadoop would keep the file system of the last one.
        for key, value in (hadoop_properties() | {"fs.s3.impl.disable.cache": "true"}).items():
            context._jsc.hadoopConfiguration().set(key, value)
        _sign_in(context._gateway)
        if SparkSession.getActiveSession() is None:
            builder = builder.config(map=SQL_PROPERTIES)
    return builder.getOrCreate()


def _table(spark: SparkSession, written: str) -> _aws.TableName:
    *database, table = (it.strip("`").lower() for it in re.findall(NAME, written))
    return None, database[-1] if database else spark.catalog.currentDatabase(), table


def _sql(original: Callable[..., Any], spark: SparkSession, sqlQuery: str, *more: Any, **named: Any) -> Any:
    text = LEADING_COMMENTS.sub("", sqlQuery, count=1)
    target = TARGET.search(text) if re.match("INSERT|CREATE|WITH|FROM", text, re.I) else None
    name = _table(spark, target[1]) if target else None
    with metastore().statement(text if WITHOUT_ROWS.match(text) else "", name[2] if name else ""):
        result = original(spark, sqlQuery, *more, **named)
    if name:
        _aws.note_write(name)
    return result


def _read(original: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    with metastore().statement():
        return original(*arguments, **named)


def _describe(original: Callable[..., Any], catalog: Catalog, *arguments: Any, **named: Any) -> Any:
    with metastore().statement(" ".join(map(str, [*arguments, *named.values()]))):
        return original(catalog, *arguments, **named)


def _write(original: Callable[..., Any], writer: DataFrameWriter, *arguments: Any, **named: Any) -> None:
    name = _table(writer._spark, arguments[0] if arguments else named.get("name") or named["tableName"])
    with metastore().statement(target=name[2]):
        original(writer, *arguments, **named)
    _aws.note_write(name)


@functools.cache
def _watch_statements() -> None:
    """The metastore sees only lookups of tables. These tell it where a statement begins, and what that is for."""
    wrappers: list[tuple[Any, str, Callable[..., Any]]] = [
        (SparkSession, "sql", _sql),
        (SparkSession, "table", _read),
        (DataFrameReader, "table", _read),
        (Catalog, "tableExists getTable listColumns refreshTable recoverPartitions", _describe),
        (DataFrameWriter, "saveAsTable insertInto", _write),
    ]
    for owner, names, wrapper in wrappers:
        for name in names.split():
            setattr(owner, name, _wrapped(getattr(owner, name), wrapper))


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*arguments: Any, **named: Any) -> Any:
        return wrapper(original, *arguments, **named)

    return method
