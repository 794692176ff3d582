//! The requests and replies about effective access.

use serde::{Deserialize, Serialize};

use super::shapes::ColumnAccess;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ListTableAccessRequest {
    pub catalog_id: Option<String>,
    pub database_name: String,
    pub table_name: String,
    pub max_results: Option<i32>,
    pub next_token: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ListPrincipalAccessRequest {
    pub principal: String,
    pub max_results: Option<i32>,
    pub next_token: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListAccessResponse {
    pub access: Vec<Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

/// What a principal may do with a catalog, a database or a table.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Access {
    /// An ARN, or the id of another account.
    pub principal: String,
    pub catalog_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_name: Option<String>,
    pub permissions: Vec<String>,
    pub permissions_with_grant_option: Vec<String>,
    /// Granted, but its IAM policies do not allow the action.
    pub blocked_by_iam: Vec<String>,
    /// The readable columns. Absent unless the principal may read only a part of the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<ColumnAccess>>,
    pub reasons: Vec<String>,
}

/// One step. It is repeated with each `NextToken`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct EnforceAccessRequest {
    pub database_name: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
    pub next_token: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct EnforceAccessResponse {
    pub dry_run: bool,
    pub settings_changed: bool,
    pub files_closed: bool,
    pub database_defaults_changed: usize,
    pub catalog_closed: bool,
    pub databases_closed: usize,
    pub tables_closed: usize,
    pub losses: Vec<Loss>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

/// On the catalog, on a database or, with `TableCount` over 0, on some of its tables.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Loss {
    pub principal: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database_name: Option<String>,
    pub table_count: usize,
    pub table_names: Vec<String>,
    pub permissions: Vec<String>,
}
