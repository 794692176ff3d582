"""A stock Spark. It takes its settings as an argument, and answers each line of SQL with a line of JSON."""

import json
import sys

from pyspark.sql import SparkSession

# These only keep it small, and on loopback.
LOCAL = {
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
}

spark = SparkSession.builder.master("local[1]").config(map=LOCAL | json.loads(sys.argv[1])).enableHiveSupport()
session = spark.getOrCreate()
for line in sys.stdin:
    try:
        answer = {"rows": [[str(value) for value in row] for row in session.sql(json.loads(line)).collect()]}
    except Exception as error:
        answer = {"error": str(error)[:1500]}
    print("answer", json.dumps(answer), flush=True)
