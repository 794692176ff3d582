"""Deletes the old files of a folder or a table."""

import time
from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession

from awsglue import _aws, _catalog_reads, _files
from awsglue._aws import GlueError, TableName
from awsglue._options import Options

OPTIONS = "retentionPeriod excludeStorageClasses manifestFilePath"
RETENTION_HOURS = 168


def _purge(folders: list[str], options: Options) -> list[bool]:
    """Returns whether each folder is now empty."""
    limit = (time.time() - float(options.get("retentionPeriod", RETENTION_HOURS)) * 3600) * 1000
    kept, deleted, emptied = options.items("excludeStorageClasses"), [], []
    for folder in map(_files.normalised, folders):
        _files.check_reachable(folder)
        files = list(_files.starting_with(folder.rstrip("/") + "/"))
        old = [it.url for it in files if it.modified <= limit and it.storage_class not in kept]
        _files.in_parallel(_files.delete, old)
        deleted += old
        emptied.append(len(old) == len(files))
    if manifest := options.get("manifestFilePath"):
        _files.write(f"{_files.normalised(manifest).rstrip('/')}/Success.csv", "".join(f"{it}\n" for it in deleted))
    return emptied


def purge_path(path: str, given: Mapping[str, Any] | None) -> None:
    _purge([path], Options("purge_s3_path", given, OPTIONS))


def purge_table(spark: SparkSession, name: TableName, given: Mapping[str, Any] | None) -> None:
    """A partition goes with its last file."""
    options, table = Options("purge_table", given, f"{OPTIONS} partitionPredicate"), _aws.get_table(name)
    glue, predicate = _aws.client("glue"), options.get("partitionPredicate")
    location = table.get("StorageDescriptor", {}).get("Location")
    if _catalog_reads.table_format(table) or not location:
        raise GlueError(f"{name[2]} is a view, or an Iceberg or Delta table, whose files cannot be purged.")
    if not table.get("PartitionKeys"):
        if predicate:
            raise GlueError(f"The table {name[2]} has no partition keys for the partitionPredicate.")
        _purge([location], options)
        return
    pages = glue.get_paginator("get_partitions").paginate(**_aws.located(name))
    partitions = [it for page in pages for it in page["Partitions"] if it.get("StorageDescriptor", {}).get("Location")]
    if predicate:
        values = [[None if it == "__HIVE_DEFAULT_PARTITION__" else it for it in own["Values"]] for own in partitions]
        partitions = [partitions[at] for at in _catalog_reads.matching(spark, table, values, predicate)]
    emptied = _purge([it["StorageDescriptor"]["Location"] for it in partitions], options)
    for partition in (it for it, is_empty in zip(partitions, emptied, strict=True) if is_empty):
        glue.delete_partition(**_aws.located(name), PartitionValues=partition["Values"])
