"""Where lakebinder's wire types differ from botocore's model on purpose."""

# Members that a request may not carry, wherever they appear, and that no reply has.
REFUSED_MEMBERS = {
    "OpenTableFormatInput",
    "QueryAsOfTime",
    "SchemaReference",
    "TransactionId",
    "UpdateOpenTableFormatInput",
    "ViewDefinition",
    "ViewUpdateAction",
}

# Reply members that describe something which cannot exist here.
UNSENT_MEMBERS = {
    ("Table", "IcebergTableMetadata"),
    ("Table", "RLSProperties"),
    ("Table", "Status"),
}

# Maximums that are higher here. None leaves the limit to the catalog.
RAISED_MAXIMUMS = {
    ("GetPartitionsRequest", "Expression"): None,
    ("GetTablesRequest", "MaxResults"): 1000,
}
