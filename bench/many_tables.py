"""Listing and searching, as one database grows tenfold."""

from console import time_pages
from dataset import DATABASE, Dataset
from glue import Glue, Json, encode, storage
from harness.postgres import Postgres
from stores import STORES, deployment
from timing import Call, Timing, print_table, warm_then_time

TOPICS = ["orders", "clicks", "payments", "sessions", "refunds"]


def name(number: int) -> str:
    return f"{TOPICS[number % len(TOPICS)]}_{number}"


def create(number: int) -> bytes:
    table = {
        "Name": name(number),
        # Ten tables share each team, however many tables there are.
        "Description": f"Kept by team{number // 10}",
        "StorageDescriptor": storage(f"s3://lake/{name(number)}"),
        "Parameters": {"classification": "parquet"},
    }
    return encode({"DatabaseName": DATABASE, "TableInput": table})


def checked(glue: Glue, size: int) -> dict[str, list[Call]]:
    def call(operation: str, request: Json) -> tuple[Call, list[str], Json]:
        made, reply = glue.call(operation, {**request, "MaxResults": 100})
        return made, [table["Name"] for table in reply.pop("TableList")], reply

    everything = sorted(map(name, range(size)))
    pages: list[Call] = []
    token: Json = {}
    for start in range(0, size, 100):
        page, found, token = call("GetTables", {"DatabaseName": DATABASE, **token})
        assert found == everything[start : start + 100]
        pages.append(page)

    rare = []
    for team in range(0, size // 10, size // 1000):
        search, found, _ = call("SearchTables", {"SearchText": f"team{team} parquet"})
        assert sorted(found) == sorted(map(name, range(team * 10, team * 10 + 10)))
        rare.append(search)

    common, found, _ = call("SearchTables", {"SearchText": "refunds"})
    assert found == [table for table in everything if table.startswith("refunds")][:100]
    newest = [{"FieldName": "UpdateTime", "Sort": "DESC"}]
    ordered, found, _ = call("SearchTables", {"SearchText": "refunds", "SortCriteria": newest})
    # Tables are made on several connections, so their order in time is only roughly that of their numbers.
    assert len(set(found)) == 100 and all(int(table.removeprefix("refunds_")) >= size - 600 for table in found)
    return {
        "`GetTables` page of 100": pages[:: max(1, len(pages) // 100)],
        "`SearchTables`, 10 matches": rare,
        "`SearchTables` matching a fifth of the tables, first 100": [common],
        "`SearchTables` matching a fifth of the tables, newest 100": [ordered],
    }


def measure(store: str, postgres: Postgres, sizes: list[int]) -> list[dict[str, Timing]]:
    timings = []
    with deployment(store, postgres) as ours:
        glue = Glue(ours.server.port, Dataset(0))
        glue.call("CreateDatabase", {"DatabaseInput": {"Name": DATABASE}})
        for start, size in zip([0, *sizes], sizes, strict=False):
            glue.send_all("CreateTable", map(create, range(start, size)))
            ours.settle()
            timings.append({work: warm_then_time(glue.port, calls) for work, calls in checked(glue, size).items()})
        one = f"table?db={DATABASE}&table={name(7)}"
        pages = {
            f"database?db={DATABASE}": "clicks_1",
            f"database?db={DATABASE}&filter=s_9999": "s_9999",
            "search?q=team7": "_70",
            "search?q=refunds": "refunds_10004",
            one: "column_19",
            f"{one}&tab=history": r"Time \(UTC\)|Nothing in this stretch",
            "audit": "CreateTable",
        }
        time_pages(f"{store}, {size:,} tables", ours.server, pages)
    return timings


def run(postgres: Postgres, size: int) -> None:
    rows = [["Operation", "Store", f"{size // 10:,} tables", f"{size:,} tables", "Growth"]]
    for store in STORES:
        small, large = measure(store, postgres, [size // 10, size])
        rows += [
            [work, store, str(small[work]), str(large[work]), f"**{large[work].median / small[work].median:.2f}×**"]
            for work in small
        ]
    print_table("Median / p99 in ms", rows)
