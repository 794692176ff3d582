"""Where lakebinder's wire types differ from botocore's models on purpose."""

# For each service, the members that are rejected wherever they appear in a request, and that no reply contains.
REFUSED_MEMBERS = {
    "glue": {
        "IsManaged",
        "LastRefreshType",
        "QueryAsOfTime",
        "RefreshSeconds",
        "SparkPipelineInfo",
        "SubObjectVersionIds",
        "SubObjectsStatistics",
        "TransactionId",
        "ViewVersionId",
        "ViewVersionToken",
    },
    "lakeformation": {
        "AnyResource",
        "Condition",
        "ExpectedResourceOwnerAccount",
        "FilterConditionList",
        "IdpSettings",
        "RLSPolicy",
        "UserDefinedFunction",
    },
    "athena": {
        "AclConfiguration",
        "AdditionalConfiguration",
        "CustomerContentEncryptionConfiguration",
        "EngineConfiguration",
        "ExecutionRole",
        "ExpectedBucketOwner",
        "IdentityCenterConfiguration",
        "MonitoringConfiguration",
        "QueryResultsS3AccessGrantsConfiguration",
        "SystemTableStatuses",
    },
    "iam": {"MaxSigninSessionDuration", "PermissionsBoundary", "PolicyUsageFilter", "ResetMaxSigninSessionDuration"},
    "sts": {"MinimumSessionTokenSize", "ProvidedContexts", "SerialNumber", "SourceIdentity", "TokenCode"},
    "redshift": set(),
    "redshift-data": {"SecretArn", "WaitTimeSeconds"},
    "cloudtrail": set(),
    "cloudformation": {
        "CallAs",
        "DeletionMode",
        "DeploymentConfig",
        "DeploymentMode",
        "DisableValidation",
        "EnableTerminationProtection",
        "ImportExistingResources",
        "IncludeNestedStacks",
        "IncludePropertyValues",
        "OnStackFailure",
        "ResolvedValue",
        "ResourceTypes",
        "ResourcesToImport",
        "RetainExceptOnCreate",
        "RoleARN",
        "RollbackConfiguration",
        "StackPolicyBody",
        "StackPolicyDuringUpdateBody",
        "StackPolicyDuringUpdateURL",
        "StackPolicyURL",
        "StackSetName",
        "TemplateSummaryConfig",
        "TemplateURL",
        "TimeoutInMinutes",
    },
    "organizations": {"Tags"},
    "ram": {"permissionArn", "permissionVersion", "tagFilters"},
}

# Reply members that are never sent, because what they describe cannot exist in lakebinder.
UNSENT_MEMBERS = {
    ("DescribeStatementResponse", "RedshiftPid"),
    ("DescribeStatementResponse", "RedshiftQueryId"),
    ("DescribeStatementResponse", "RedshiftQueryUuid"),
    ("SubStatementData", "RedshiftQueryId"),
    ("SubStatementData", "RedshiftQueryUuid"),
    ("CrawlerHistory", "DPUHour"),
    ("CrawlerMetrics", "AssetsCreated"),
    ("CrawlerMetrics", "AssetsDeleted"),
    ("CrawlerMetrics", "AssetsUpdated"),
    ("Table", "IcebergTableMetadata"),
    ("Table", "RLSProperties"),
    ("DataCatalog", "ConnectionType"),
    ("DataCatalog", "Error"),
    ("DataCatalogSummary", "ConnectionType"),
    ("DataCatalogSummary", "Error"),
    ("NamedQuery", "CompatibilityResult"),
    ("QueryExecution", "CompatibilityContext"),
    ("QueryExecution", "CompatibilityResult"),
    ("QueryExecutionStatistics", "DpuConsumedInMillis"),
    ("QueryExecutionStatistics", "DpuCount"),
    ("QueryRuntimeStatistics", "OutputStage"),
    ("WorkGroup", "IdentityCenterApplicationArn"),
    ("WorkGroupSummary", "IdentityCenterApplicationArn"),
    ("Role", "RoleLastUsed"),
    ("Role", "SourceRoleTemplate"),
    ("User", "PasswordLastUsed"),
    ("CreateAccountStatus", "GovCloudAccountId"),
    ("ResourceShare", "resourceShareConfiguration"),
    ("ResourceShare", "statusMessage"),
    ("ResourceShare", "tags"),
    ("ResourceShareInvitation", "receiverArn"),
    ("ResourceShareInvitation", "resourceShareAssociations"),
}

# Maximums that are higher than AWS's. With None, the catalog enforces the limit.
RAISED_MAXIMUMS = {
    ("GetPartitionsRequest", "Expression"): None,
    ("GetUnfilteredPartitionsMetadataRequest", "Expression"): None,
    ("GetTablesRequest", "MaxResults"): 1000,
}

# Members that make a shape recursive, so that their Rust type needs a Box.
BOXED_MEMBERS = {("StatusDetails", "RequestedChange")}

# Enum values that AWS accepts although its models do not list them.
ADDED_VALUES = {"ConnectionPropertyKey": ["DATA_SOURCE"]}

# Services whose handlers write their replies without types.
UNTYPED_REPLIES = {"cloudformation"}
