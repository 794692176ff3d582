"""Where lakebinder's wire types differ from botocore's models on purpose."""

# For each service, members that a request may not carry, wherever they appear, and that no reply has.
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
        "EncryptionConfiguration",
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

# Reply members that describe something which cannot exist here.
UNSENT_MEMBERS = {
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

# Maximums that are higher here. None leaves the limit to the catalog.
RAISED_MAXIMUMS = {
    ("GetPartitionsRequest", "Expression"): None,
    ("GetUnfilteredPartitionsMetadataRequest", "Expression"): None,
    ("GetTablesRequest", "MaxResults"): 1000,
}

# Members through which a shape contains itself.
BOXED_MEMBERS = {("StatusDetails", "RequestedChange")}

# Values that AWS takes, and its models lack.
ADDED_VALUES = {"ConnectionPropertyKey": ["DATA_SOURCE"]}

# Services whose handlers write their replies without types.
UNTYPED_REPLIES = {"cloudformation"}
