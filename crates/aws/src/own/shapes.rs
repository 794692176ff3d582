//! The requests and replies of the `lakebinder` service, in AWS's JSON 1.1 protocol.

use serde::{Deserialize, Serialize};

/// Its name in a signature's scope and in IAM actions.
pub const SERVICE: &str = "lakebinder";
pub const TARGET_PREFIX: &str = "Lakebinder.";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct CreateAccountRequest {
    pub name: String,
    pub id: Option<String>,
    /// Keeps it out of the organisation.
    #[serde(default)]
    pub standalone: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CreateAccountResponse {
    #[serde(flatten)]
    pub account: Account,
    /// Its administrator role, which the first account may assume.
    pub role_arn: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Account {
    pub id: String,
    pub name: String,
    pub in_organization: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ListAccountsRequest {
    pub next_token: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListAccountsResponse {
    pub accounts: Vec<Account>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ExplainAccessRequest {
    pub principal: String,
    pub catalog_id: Option<String>,
    pub database_name: String,
    pub table_name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ExplainAccessResponse {
    pub principal: String,
    pub catalog_id: String,
    pub database_name: String,
    pub table_name: String,
    pub rights: Vec<Right>,
    pub columns: Vec<ColumnAccess>,
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Right {
    pub name: String,
    pub allowed: bool,
    pub reasons: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ColumnAccess {
    pub name: String,
    pub visible: bool,
    /// SQL for the rows in which it can be read. Absent where that names a column hidden from the asker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<String>,
}
