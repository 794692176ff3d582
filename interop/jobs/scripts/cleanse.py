"""In the style that Glue Studio generates."""

import sys

from pyspark.context import SparkContext

from awsglue.context import GlueContext
from awsglue.job import Job
from awsglue.transforms import ApplyMapping, Join, ResolveChoice
from awsglue.utils import getResolvedOptions

args = getResolvedOptions(sys.argv, ["JOB_NAME", "lake"])
sc = SparkContext()
glueContext = GlueContext(sc)
spark = glueContext.spark_session
job = Job(glueContext)
job.init(args["JOB_NAME"], args)

Flights_node1 = glueContext.create_dynamic_frame.from_catalog(
    database="raw", table_name="flights", transformation_ctx="Flights_node1"
)
# A plane's year of make is a number, or the word "unknown".
Planes_node2 = glueContext.create_dynamic_frame.from_options(
    connection_type="s3",
    format="json",
    format_options={"multiline": False},
    connection_options={"paths": [f"{args['lake']}/planes/"], "recurse": True},
)
ChangeSchema_node3 = ApplyMapping.apply(
    frame=Flights_node1,
    mappings=[
        ("carrier", "string", "airline", "string"),
        ("tailnum", "string", "plane", "string"),
        ("arr_delay", "double", "delay", "int"),
        ("distance", "long", "miles", "long"),
        ("date", "string", "day", "string"),
    ],
    transformation_ctx="ChangeSchema_node3",
)
ResolveChoice_node4 = ResolveChoice.apply(
    frame=Planes_node2, specs=[("year", "cast:int")], transformation_ctx="ResolveChoice_node4"
)
Join_node5 = Join.apply(
    frame1=ChangeSchema_node3,
    frame2=ResolveChoice_node4,
    keys1=["plane"],
    keys2=["tailnum"],
    transformation_ctx="Join_node5",
)
AmazonS3_node6 = glueContext.getSink(
    path=f"{args['lake']}/cleansed/flights/",
    connection_type="s3",
    updateBehavior="UPDATE_IN_DATABASE",
    partitionKeys=["day"],
    enableUpdateCatalog=True,
    transformation_ctx="AmazonS3_node6",
)
AmazonS3_node6.setCatalogInfo(catalogDatabase="cleansed", catalogTableName="flights")
AmazonS3_node6.setFormat("glueparquet", compression="snappy")
AmazonS3_node6.writeFrame(Join_node5)
print(f"Spark {spark.version} read {Flights_node1.count()} flights")
job.commit()
