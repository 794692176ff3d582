import boto3
import pandas as pd
import pytest
from botocore.exceptions import ClientError

import pipeline
from lakebinder import QueryError

ORDERS = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "country": ["de", "fr", "de"],
        "card": ["4111", "4222", "4333"],
        "amount": [10.0, 20.0, 5.0],
        "day": ["2025-03-01", "2025-03-01", "2025-03-02"],
    }
)


def test_loading_a_day_again_replaces_it(lakebinder):
    pipeline.create_lake()
    pipeline.load_orders(ORDERS)
    pipeline.load_orders(ORDERS.tail(1).assign(amount=7.0))
    assert pipeline.revenue_by_day() == {"2025-03-01": 30.0, "2025-03-02": 7.0}
    assert list(pipeline.read_orders()["id"]) == [1, 2, 3]


def test_a_crawl_finds_the_table(lakebinder):
    pipeline.create_lake()
    boto3.client("s3").put_object(Bucket=pipeline.BUCKET, Key="raw/products/a.csv", Body=b"name,price\ntea,3\njam,4\n")
    assert lakebinder.crawl(f"s3://{pipeline.BUCKET}/raw/products", "raw") == ["products"]
    assert lakebinder.sql("SELECT name, price FROM raw.products ORDER BY price") == [("tea", 3), ("jam", 4)]


def test_an_analyst_sees_german_orders_without_cards(lakebinder):
    lakebinder.govern(f"s3://{pipeline.BUCKET}/shop")
    pipeline.create_lake()
    pipeline.load_orders(ORDERS)
    analyst, formation = lakebinder.role("analyst"), lakebinder.client("lakeformation")
    german = {"TableCatalogId": lakebinder.account_id, "DatabaseName": "shop", "TableName": "orders", "Name": "german"}
    cells = {"RowFilter": {"FilterExpression": "country = 'de'"}, "ColumnWildcard": {"ExcludedColumnNames": ["card"]}}
    formation.create_data_cells_filter(TableData=german | cells)
    formation.grant_permissions(
        Principal={"DataLakePrincipalIdentifier": analyst.arn},
        Resource={"DataCellsFilter": german},
        Permissions=["SELECT"],
    )
    file = lakebinder.client("s3").list_objects_v2(Bucket=pipeline.BUCKET, Prefix="shop/")["Contents"][0]["Key"]

    with pytest.raises(QueryError, match="COLUMN_NOT_FOUND"):
        analyst.sql("SELECT card FROM shop.orders")
    with analyst.environment():
        assert pipeline.revenue_by_day() == {"2025-03-01": 10.0, "2025-03-02": 5.0}
        with pytest.raises(ClientError, match="AccessDenied"):
            pipeline.download(file)
    assert pipeline.download(file).startswith(b"PAR1")


@pytest.mark.lakebinder(strict_aws=True)
def test_a_backfill_stays_within_athenas_limit(lakebinder):
    pipeline.create_lake()
    backfill = """
        CREATE TABLE shop.days WITH (external_location = 's3://shop-lake/days', partitioned_by = ARRAY['day'])
        AS SELECT 0 AS orders, day FROM UNNEST(sequence(1, {})) AS t(day)"""
    with pytest.raises(QueryError, match="HIVE_TOO_MANY_OPEN_PARTITIONS"):
        lakebinder.sql(backfill.format(101))
    lakebinder.sql(backfill.format(100))
    assert lakebinder.sql("SELECT count(*) FROM shop.days") == [(100,)]
