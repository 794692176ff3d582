"""Production code, which knows nothing of lakebinder."""

import awswrangler as wr
import boto3
import pandas as pd
import pyathena

BUCKET = "shop-lake"
RESULTS = f"s3://{BUCKET}/results/"

# Made on import, before any fixture has run.
s3 = boto3.client("s3", region_name="us-east-1")


def create_lake() -> None:
    s3.create_bucket(Bucket=BUCKET)
    s3.put_bucket_tagging(Bucket=BUCKET, Tagging={"TagSet": [{"Key": "team", "Value": "sales"}]})
    default = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
    s3.put_bucket_encryption(Bucket=BUCKET, ServerSideEncryptionConfiguration={"Rules": [default]})
    expiry = {"Status": "Enabled", "Filter": {"Prefix": "results/"}, "Expiration": {"Days": 7}}
    s3.put_bucket_lifecycle_configuration(Bucket=BUCKET, LifecycleConfiguration={"Rules": [expiry]})
    wr.catalog.create_database("shop")


def load_orders(orders: pd.DataFrame) -> None:
    wr.s3.to_parquet(
        orders,
        f"s3://{BUCKET}/shop/orders/",
        dataset=True,
        database="shop",
        table="orders",
        partition_cols=["day"],
        mode="overwrite_partitions",
        s3_additional_kwargs={"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "alias/shop"},
    )


def read_orders() -> pd.DataFrame:
    return wr.athena.read_sql_query(
        "SELECT * FROM orders ORDER BY id", "shop", ctas_approach=False, s3_output=RESULTS, encryption="SSE_S3"
    )


def revenue_by_day() -> dict[str, float]:
    with pyathena.connect(s3_staging_dir=RESULTS).cursor() as cursor:
        cursor.execute("SELECT day, sum(amount) FROM shop.orders GROUP BY day")
        return {str(day): float(amount or 0) for day, amount in cursor.fetchall()}


def download(key: str) -> bytes:
    content: bytes = s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
    return content
