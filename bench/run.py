"""Measures lakebinder and its peers. Every answer is checked before it is timed."""

import argparse

import against_peers
import changes
import jobs
import large_objects
import many_files
import many_grants
import many_partitions
import many_snapshots
import many_tables
import many_versions
import object_store
import queries
import query_workers
import redshift
import sql_suites
import text_files
import throughput
import user_tests
from stores import tuned_postgres

PARTS = [
    "partitions",
    "calls",
    "throughput",
    "tables",
    "grants",
    "files",
    "text",
    "iceberg",
    "registry",
    "objects",
    "sql",
    "suites",
    "distance",
    "redshift",
    "workers",
    "changes",
    "jobs",
    "testing",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part; may be repeated")
    parser.add_argument("--without-peers", action="store_true", help="leave out Hive Metastore, moto and Trino")
    parser.add_argument("--small", action="store_true", help="a tenth of each size, for tuning")
    options = parser.parse_args()
    parts, divisor = options.only or PARTS, 10 if options.small else 1
    with tuned_postgres() as postgres:
        if "partitions" in parts:
            many_partitions.run(postgres, 10_000_000 // divisor)
        if "calls" in parts:
            against_peers.run(postgres, 100_000 // divisor, not options.without_peers)
        if "throughput" in parts:
            throughput.run(postgres)
        if "tables" in parts:
            many_tables.run(postgres, 100_000 // divisor)
        if "grants" in parts:
            many_grants.run(postgres, 100_000 // divisor)
        if "files" in parts:
            many_files.run(postgres, 100_000 // divisor)
        if "text" in parts:
            text_files.run(postgres, divisor)
        if "iceberg" in parts:
            many_snapshots.run(postgres)
        if "registry" in parts:
            many_versions.run(postgres)
        if "objects" in parts:
            large_objects.run(2048 // divisor)
        if "sql" in parts:
            queries.run_all(postgres, divisor, not options.without_peers)
        if "suites" in parts:
            sql_suites.run_all(divisor)
        if "distance" in parts:
            object_store.run(divisor)
        if "redshift" in parts:
            redshift.run(postgres, divisor)
        if "workers" in parts:
            query_workers.run_all(divisor)
        if "changes" in parts:
            changes.run_all(divisor, not options.without_peers)
        if "jobs" in parts:
            jobs.run(10_000_000 // divisor)
        if "testing" in parts:
            user_tests.run(100_000 // divisor)


if __name__ == "__main__":
    main()
