from pyspark.context import SparkContext

from awsglue.context import GlueContext

spark = GlueContext(SparkContext()).spark_session
spark.sql("""
    SELECT airline, count(*) AS flights, sum(delay) AS delay, sum(miles) AS miles, count(year) AS dated
    FROM cleansed.flights GROUP BY airline
""").write.mode("overwrite").saveAsTable("curated.airlines")
