//! Our own policies under the names of AWS's managed ones. Each allows what its name suggests,
//! among the services that exist here.

use std::sync::LazyLock;

use lakebinder_model::{ManagedPolicy, ObjectId, PolicyVersion, Properties, Timestamp};
use serde_json::{Value, json};

/// Not connections, which hold passwords.
const GLUE_READS: &str = "glue:GetDatabase* glue:GetTable* glue:GetPartition* glue:GetUserDefinedFunction* \
                          glue:GetCrawler* glue:GetClassifier* glue:BatchGet* glue:List* glue:SearchTables";
const IAM_READS: &str = "iam:Get* iam:List*";
const S3_READS: &str = "s3:Get* s3:List*";
const S3_FILES: &str = "s3:GetObject s3:PutObject s3:DeleteObject s3:AbortMultipartUpload";
const RAM_READS: &str = "ram:Get* ram:List*";
const ORGANIZATION_READS: &str = "organizations:Describe* organizations:List*";
const REGISTRY_READS: &str = "glue:GetRegistry glue:ListRegistries glue:GetSchema* glue:ListSchema* \
                              glue:CheckSchemaVersionValidity glue:QuerySchemaVersionMetadata glue:GetTags";
const CATALOG_OBJECTS: &str = "glue:*Database glue:*Databases glue:*Table glue:*Tables \
                               glue:*Partition glue:*Partitions glue:GetTableVersion*";

pub fn built_in_policies() -> &'static [ManagedPolicy] {
    static POLICIES: LazyLock<Vec<ManagedPolicy>> =
        LazyLock::new(|| (1..).zip(statements()).map(policy).collect());
    &POLICIES
}

fn allow(actions: &[&str], resources: &str) -> Value {
    let actions: Vec<_> = actions.iter().flat_map(|some| some.split(' ')).collect();
    json!({"Effect": "Allow", "Action": actions, "Resource": Vec::from_iter(resources.split(' '))})
}

/// A policy's id follows from its place here, so only append.
fn statements() -> Vec<(&'static str, Value)> {
    let anywhere = |actions: &[&str]| json!([allow(actions, "*")]);
    let glue_files = allow(&[S3_FILES], "arn:aws:s3:::aws-glue-*/* arn:aws:s3:::*/*aws-glue-*/*");
    let glue_service = json!([
        allow(&["glue:* s3:ListBucket iam:GetRole iam:GetRolePolicy iam:ListRolePolicies"], "*"),
        glue_files
    ]);
    let pass_to_glue = json!({
        "Effect": "Allow",
        "Action": "iam:PassRole",
        "Resource": ["arn:aws:iam::*:role/AWSGlueServiceRole*", "arn:aws:iam::*:role/service-role/AWSGlueServiceRole*"],
        "Condition": {"StringEquals": {"iam:PassedToService": "glue.amazonaws.com"}},
    });
    let athena = json!([
        allow(
            &[
                "athena:* lakeformation:GetDataAccess s3:ListBucket s3:GetBucketLocation s3:ListAllMyBuckets",
                CATALOG_OBJECTS
            ],
            "*"
        ),
        allow(&[S3_FILES, "s3:CreateBucket"], "arn:aws:s3:::aws-athena-query-results-*"),
    ]);
    let all_reads = [
        GLUE_READS,
        REGISTRY_READS,
        IAM_READS,
        S3_READS,
        RAM_READS,
        ORGANIZATION_READS,
        "athena:Get* athena:BatchGet* athena:List* lakebinder:List* lakebinder:ExplainAccess",
        "lakeformation:Describe* lakeformation:List* lakeformation:Search* lakeformation:GetDataLake*",
        "lakeformation:GetDataCellsFilter lakeformation:GetLFTag* lakeformation:GetResourceLFTags",
    ];
    vec![
        ("/AdministratorAccess", anywhere(&["*"])),
        (
            "/PowerUserAccess",
            json!([
                {"Effect": "Allow", "NotAction": ["iam:*", "organizations:*", "lakebinder:CreateAccount"], "Resource": "*"},
                allow(&["iam:ListRoles organizations:DescribeOrganization"], "*"),
            ]),
        ),
        ("/ReadOnlyAccess", anywhere(&all_reads)),
        ("/IAMFullAccess", anywhere(&["iam:*"])),
        ("/IAMReadOnlyAccess", anywhere(&[IAM_READS])),
        ("/service-role/AWSGlueServiceRole", glue_service.clone()),
        ("/service-role/AWSGlueServiceNotebookRole", glue_service),
        (
            "/AWSGlueConsoleFullAccess",
            json!([allow(&["glue:* s3:ListBucket", IAM_READS], "*"), glue_files, pass_to_glue]),
        ),
        (
            "/AWSGlueSchemaRegistryFullAccess",
            anywhere(&[
                REGISTRY_READS,
                "glue:*Registry glue:*Schema glue:*SchemaVersion* glue:TagResource glue:UntagResource",
            ]),
        ),
        ("/AWSGlueSchemaRegistryReadonlyAccess", anywhere(&[REGISTRY_READS])),
        ("/AmazonAthenaFullAccess", athena.clone()),
        ("/service-role/AWSQuicksightAthenaAccess", athena),
        (
            "/AWSLakeFormationDataAdmin",
            json!([
                allow(&["lakeformation:* lakebinder:ExplainAccess glue:GetConnections s3:ListBucket", CATALOG_OBJECTS, "glue:SearchTables", IAM_READS], "*"),
                {"Effect": "Deny", "Action": "lakeformation:PutDataLakeSettings", "Resource": "*"},
            ]),
        ),
        ("/AWSLakeFormationCrossAccountManager", anywhere(&["ram:*", ORGANIZATION_READS])),
        ("/AmazonS3FullAccess", anywhere(&["s3:*"])),
        ("/AmazonS3ReadOnlyAccess", anywhere(&[S3_READS])),
        ("/AWSResourceAccessManagerFullAccess", anywhere(&["ram:*"])),
        ("/AWSResourceAccessManagerReadOnlyAccess", anywhere(&[RAM_READS])),
        (
            "/AWSResourceAccessManagerResourceShareParticipantAccess",
            anywhere(&[RAM_READS, "ram:*ResourceShareInvitation"]),
        ),
        ("/AWSOrganizationsFullAccess", anywhere(&["organizations:*"])),
        ("/AWSOrganizationsReadOnlyAccess", anywhere(&[ORGANIZATION_READS])),
    ]
}

fn policy((number, (path_and_name, statements)): (i64, (&str, Value))) -> ManagedPolicy {
    let (path, name) = path_and_name.rsplit_once('/').unwrap_or_default();
    let document = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
    let created_at = Timestamp::default();
    ManagedPolicy {
        id: ObjectId(number),
        account: None,
        path: format!("{path}/"),
        name: name.to_owned(),
        description: Some("lakebinder's equivalent of the AWS managed policy of this name.".into()),
        created_at,
        tags: Properties::new(),
        versions: vec![PolicyVersion { number: 1, document, created_at }],
        default_version: 1,
        versions_made: 1,
    }
}
