"""The table that every contender is given: 20 columns, and three partition keys."""

import datetime
import functools
from dataclasses import dataclass

DATABASE = "bench"
TABLE = "events"
BATCH = 100
# Each value of the first key, and each of the last, is in this many partitions.
MATCHES = 10

TYPES = ["bigint", "string", "double", "timestamp", "decimal(12,2)"]
COLUMNS = [(f"column_{number}", TYPES[number % len(TYPES)]) for number in range(20)]
KEYS = [("event_hour", "string"), ("region", "string"), ("customer", "int")]
REGIONS = ["africa", "asia", "australia", "canada", "europe", "india", "japan", "latam", "us-east", "us-west"]

INPUT_FORMAT = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
OUTPUT_FORMAT = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
SERDE = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"

Values = tuple[str, ...]
# A prime, so that customers are scattered over the table: the worst order for an index.
STRIDE = 7919


@functools.lru_cache(maxsize=64)
def hour(number: int) -> str:
    return (datetime.datetime(2000, 1, 1) + datetime.timedelta(hours=number)).strftime("%Y-%m-%d-%H")


@dataclass(frozen=True)
class Dataset:
    size: int
    location: str = "s3://lake/bench/events"

    @property
    def distinct(self) -> int:
        return self.size // MATCHES

    def values(self, number: int) -> Values:
        return hour(number // MATCHES), REGIONS[number % MATCHES], str(number * STRIDE % self.distinct)

    def batch(self, number: int) -> list[Values]:
        return [self.values(partition) for partition in range(number * BATCH, (number + 1) * BATCH)]

    def folder(self, values: Values) -> str:
        return f"{self.location}/event_hour={values[0]}/region={values[1]}/customer={values[2]}"

    def filters(self, key: str, count: int) -> list[tuple[str, set[Values]]]:
        """Filters on the "first" or "last" key, spread over the table, each with its right answer."""
        found = []
        for pick in range(0, self.distinct, self.distinct // count)[:count]:
            if key == "first":
                numbers, text = range(pick * MATCHES, (pick + 1) * MATCHES), f"event_hour = '{hour(pick)}'"
            else:
                numbers, text = range(pick, self.size, self.distinct), f"customer = {self.values(pick)[2]}"
            found.append((text, {self.values(number) for number in numbers}))
        return found
