//! What job runners and `awsglue` say to the server.

use lakebinder_model::Properties;
use serde::{Deserialize, Serialize};

use super::shapes::TableName;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ClaimJobRunRequest {
    /// Makes the call wait a few seconds for a run.
    #[serde(default)]
    pub waits: bool,
    /// From the last reply, so that the call does not end for runs which the caller cannot take.
    pub seen: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ClaimJobRunResponse {
    pub run: Option<ClaimedRun>,
    pub seen: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ClaimedRun {
    /// Names the run in the calls below.
    pub run_id: String,
    pub token: String,
    /// How long the claim lasts after each report.
    pub timeout_millis: u64,
    pub job_name: String,
    pub job_run_id: String,
    pub is_spark: bool,
    pub glue_version: Option<String>,
    pub script_location: String,
    pub arguments: Properties,
    pub region: String,
    /// The key's id, its secret and its token. Without them, any key acts as root.
    pub keys: Option<[String; 3]>,
    /// The workflow's name, and its run's id.
    pub workflow: Option<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ReportJobRunRequest {
    pub run_id: String,
    pub token: String,
    /// Counts from 1.
    pub number: i64,
    pub output: Vec<String>,
    pub errors: Vec<String>,
    pub outcome: Option<Result<(), String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReportJobRunResponse {
    pub goes_on: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct GetRunBookmarkRequest {
    pub run_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct RunBookmarkResponse {
    pub version: i32,
    pub read: Properties,
    pub until: Option<Properties>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct CommitRunBookmarkRequest {
    pub run_id: String,
    /// The one that the run has read.
    pub version: i32,
    pub contexts: Properties,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct CommitRunBookmarkResponse {
    pub version: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct AddRunLineageRequest {
    pub run_id: String,
    pub sources: Vec<TableName>,
    pub target: TableName,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct GetTableFilesRequest {
    pub catalog_id: Option<String>,
    pub database_name: String,
    pub table_name: String,
    /// Those whose files are wanted. Without any list, all.
    pub partitions: Option<std::collections::HashSet<Vec<Option<String>>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct GetTableFilesResponse {
    pub is_restricted: bool,
    pub partitions: Option<Vec<Vec<Option<String>>>>,
    /// The URL, the size, the time in milliseconds and the partition of each.
    pub files: Vec<(String, u64, i64, Vec<Option<String>>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ReadRowsRequest {
    pub query_string: String,
}
