"""SQL through Athena's API: TPC-H beside DuckDB and Trino, a row filter, and a table of many partitions."""

import contextlib
import csv
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from dataset import DATABASE, KEYS, TABLE, Dataset
from glue import Glue
from harness.athena import run, wait
from harness.postgres import Postgres
from harness.query_workers import peak_memory
from harness.server import ACCOUNT, Server
from harness.trino import trino
from stores import STORES, deployment, settle
from timing import figure, print_table, warm_then_time

Engine = Callable[[str], Any]
RESULTS = tempfile.TemporaryDirectory()
ROUNDS = 3
ROW_FILTER = "l_shipmode <> 'FOB'"


def tpch_queries() -> list[str]:
    """They come with Trino. Fractions become decimals, and the view of query 15 a WITH."""
    (jar,) = Path(os.environ["TRINO_HOME"]).glob("plugin/tpch/tpch-*.jar")
    with zipfile.ZipFile(jar) as files:
        texts = [files.read(f"io/trino/tpch/queries/q{number}.sql").decode() for number in range(1, 23)]

    def adapted(text: str) -> str:
        text = re.sub(r"(?<![\d'])\d+\.\d+", r"DECIMAL '\g<0>'", re.sub("--.*", "", text))
        return re.sub(r"CREATE OR REPLACE VIEW (\w+) AS(.*?);", r"WITH \1 AS (\2)", text, flags=re.S).strip("; \n")

    return [adapted(text) for text in texts]


def through(athena: Any, database: str) -> Engine:
    """It takes the rows from the result file, as PyAthena's pandas cursor and awswrangler do."""

    def engine(text: str) -> list[list[str]]:
        output = {"OutputLocation": RESULTS.name}
        execution = run(athena, text, QueryExecutionContext={"Database": database}, ResultConfiguration=output)
        if execution["SubstatementType"] != "SELECT":
            return []
        with open(execution["ResultConfiguration"]["OutputLocation"].removeprefix("file://"), newline="") as file:
            return list(csv.reader(file))[1:]

    return engine


def milliseconds(
    engines: list[Engine], texts: list[str], rounds: int = ROUNDS, is_warm: bool = False
) -> list[list[float]]:
    """For each engine, the median of each query, after an untimed round unless `is_warm`. The engines take turns."""

    def once(engine: Engine, text: str) -> float:
        started = time.monotonic()
        engine(text)
        return (time.monotonic() - started) * 1000

    times = [[[once(engine, text) for engine in engines] for text in texts] for _ in range(rounds + (not is_warm))][
        -rounds:
    ]
    return [
        [statistics.median(one[query][engine] for one in times) for query in range(len(texts))]
        for engine in range(len(engines))
    ]


def with_plain_decimals(text: str) -> str:
    """Without digits, DuckDB's DECIMAL would have three after the point."""
    return re.sub(r"(?i)decimal '(.*?)'", r"\1", text)


def duck(folder: Path) -> Engine:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET integer_division = true; SET enable_progress_bar = false")
    for table in folder.iterdir():
        connection.execute(f"CREATE VIEW {table.name} AS FROM '{next(table.iterdir())}'")
    return lambda text: connection.execute(with_plain_decimals(text)).fetchall()


def against_peers(server: Server, folder: Path, with_trino: bool) -> None:
    texts, ours = tpch_queries(), through(server.client("athena"), "tpch")
    columns = dict(zip(["lakebinder", "DuckDB"], milliseconds([ours, duck(folder)], texts), strict=True))
    # A round of its own, since watching takes processor time.
    with peak_memory(server.process.pid) as peak:
        for text in texts:
            ours(text)
    if with_trino:
        with tempfile.TemporaryDirectory() as own, trino(Path(own), server.url) as connection:
            connection.cursor().execute("USE hive.tpch").fetchall()

            def theirs(text: str) -> list[list[str]]:
                rows = connection.cursor().execute(text).fetchall()
                return [[str(value) for value in row] for row in rows]

            for number, text in enumerate(texts, 1):
                found, expected = ours(text), theirs(text)
                # Query 11 has ties in its order.
                assert found and (found == expected or number == 11 and sorted(found) == sorted(expected)), number
            (columns["Trino"],) = milliseconds([theirs], texts)
    rows = [[str(at + 1), *(figure(times[at]) for times in columns.values())] for at in range(len(texts))]
    totals = ["All", *(f"**{figure(sum(times))}**" for times in columns.values())]
    print_table(f"TPC-H, ms (peak memory {figure(peak.with_program)} MiB)", [["Query", *columns], *rows, totals])
    print_table("`SELECT 1`, ms", [["lakebinder"], [figure(milliseconds([ours], ["SELECT 1"], 300)[0][0])]])


def filtered_reader(server: Server, tables: list[str]) -> Any:
    iam, lake = server.client("iam"), server.client("lakeformation")
    arn = iam.create_user(UserName="reader")["User"]["Arn"]
    allowed = {"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}
    iam.put_user_policy(UserName="reader", PolicyName="own", PolicyDocument=json.dumps(allowed))
    names = {"TableCatalogId": ACCOUNT, "DatabaseName": "tpch", "TableName": "lineitem", "Name": "rows"}
    lake.create_data_cells_filter(
        TableData={**names, "RowFilter": {"FilterExpression": ROW_FILTER}, "ColumnWildcard": {}}
    )
    for table in tables:
        whole = {"Table": {"DatabaseName": "tpch", "Name": table}}
        resource = {"DataCellsFilter": names} if table == "lineitem" else whole
        lake.grant_permissions(
            Principal={"DataLakePrincipalIdentifier": arn}, Resource=resource, Permissions=["SELECT"]
        )
    key = iam.create_access_key(UserName="reader")["AccessKey"]
    return server.client("athena", aws_access_key_id=key["AccessKeyId"], aws_secret_access_key=key["SecretAccessKey"])


def row_filter(server: Server, tables: list[str]) -> None:
    texts = [text for text in tpch_queries() if "lineitem" in text]
    filtered, root = through(filtered_reader(server, tables), "tpch"), through(server.client("athena"), "tpch")
    root(f"CREATE VIEW some_items AS SELECT * FROM lineitem WHERE {ROW_FILTER}")

    def with_where(text: str) -> Any:
        return root(text.replace("lineitem", "some_items"))

    assert all(filtered(text) == with_where(text) for text in texts) and filtered(texts[0]) != root(texts[0])
    times = milliseconds([filtered, with_where], texts, 11)
    worst = max(zip(*times, texts, strict=True), key=lambda it: it[0] / it[1])
    pairs = {
        f"All {len(texts)} that read `lineitem`": [sum(it) for it in times],
        f"The one that fares worst, which is {tpch_queries().index(worst[2]) + 1}": list(worst[:2]),
    }
    rows = [[name, figure(own), figure(plain), f"{own / plain:.2f}×"] for name, (own, plain) in pairs.items()]
    print_table("A row filter, ms", [["", "Row filter", "`WHERE`", "Ratio"], *rows])


@contextlib.contextmanager
def busy(server: Server) -> Iterator[None]:
    athena = server.client("athena")
    text = "SELECT count(*) FROM tpch.lineitem a JOIN tpch.lineitem b ON a.l_quantity = b.l_quantity WHERE a.l_tax < b.l_tax"  # noqa: E501
    key = athena.start_query_execution(QueryString=text)["QueryExecutionId"]
    yield
    athena.stop_query_execution(QueryExecutionId=key)
    assert wait(athena, key)["Status"]["State"] == "CANCELLED"


def calls_beside_a_query(server: Server) -> None:
    calls = [Glue(server.port, Dataset(0)).call("GetTable", {"DatabaseName": "tpch", "Name": "lineitem"})[0]]
    idle = warm_then_time(server.port, calls)
    with busy(server):
        loaded = warm_then_time(server.port, calls)
    print_table("GetTable, ms", [["Idle", "While a query uses every core"], [str(idle), str(loaded)]])


def one_partition(store: str, postgres: Postgres, size: int) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        deployment(store, postgres, "--lake", f"{folder},{RESULTS.name}") as ours,
    ):
        data = Dataset(size, folder)
        Glue(ours.server.port, data).load()
        engine, texts = through(ours.server.client("athena"), DATABASE), []
        for number in range(7, size, size // 20):
            values = data.values(number)
            os.makedirs(data.folder(values))
            pq.write_table(pa.table({"column_0": [number]}), f"{data.folder(values)}/part.parquet")
            tests = (
                f"{key} = {value if kind == 'int' else repr(value)}"
                for (key, kind), value in zip(KEYS, values, strict=True)
            )
            texts.append(f"SELECT sum(column_0) FROM {TABLE} WHERE {' AND '.join(tests)}")
            assert engine(texts[-1]) == [[str(number)]]
        ours.settle()
        return statistics.median(milliseconds([engine], texts, 10)[0])


def many_columns(server: Server, folder: Path, sizes: list[int]) -> None:
    engine = through(server.client("athena"), "tpch")
    for size in sizes:
        (folder / f"wide_{size}").mkdir()
        pq.write_table(pa.table({f"c{at}": [at] * 10 for at in range(size)}), folder / f"wide_{size}/data.parquet")
        columns = ", ".join(f"c{at} bigint" for at in range(size))
        engine(f"CREATE EXTERNAL TABLE wide_{size} ({columns}) STORED AS PARQUET LOCATION '{folder}/wide_{size}'")
        assert engine(f"SELECT * FROM wide_{size}") == [[str(at) for at in range(size)]] * 10
    ((few, many),) = milliseconds([engine], [f"SELECT * FROM wide_{size}" for size in sizes], 11)
    titles = [f"{size:,} columns" for size in sizes]
    print_table("`SELECT *`, ms", [[*titles, "Growth"], [figure(few), figure(many), f"**{many / few:.1f}×**"]])


@contextlib.contextmanager
def tpch_server(postgres: Postgres, divisor: int, *flags: str) -> Iterator[tuple[Server, Path]]:
    """A server with the database `tpch`, and the folder of its files."""
    with (
        tempfile.TemporaryDirectory() as name,
        deployment("SQLite", postgres, "--lake", f"{name},{RESULTS.name}", *flags) as ours,
    ):
        folder, server = Path(name), ours.server
        subprocess.run(["tpchgen-cli", "parquet", "-q", f"-s{1 / divisor}", "--parts=1", f"-o{folder}"], check=True)
        server.client("lakeformation").put_data_lake_settings(DataLakeSettings={})
        crawl = [os.environ["LAKEBINDER_BINARY"], "crawl", name, "--database", "tpch"]
        subprocess.run(crawl, env=server.client_environment(), check=True, capture_output=True)
        settle(None)
        yield server, folder


def run_all(postgres: Postgres, divisor: int, with_trino: bool) -> None:
    with tpch_server(postgres, divisor) as (server, folder):
        against_peers(server, folder, with_trino)
        row_filter(server, [table.name for table in folder.iterdir()])
        calls_beside_a_query(server)
        many_columns(server, folder, [1000, 10_000])
    sizes = [1000, 1_000_000 // divisor]
    times = {store: [one_partition(store, postgres, size) for size in sizes] for store in STORES}
    rows = [[store, figure(few), figure(many), f"**{many / few:.2f}×**"] for store, (few, many) in times.items()]
    print_table("A query on one partition, ms", [["", *(f"Of {size:,}" for size in sizes), "Growth"], *rows])
