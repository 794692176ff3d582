use super::{crawls, create_account, explain_access, lineage, list_accounts, schemas};
use crate::operations::operations;

operations! {
    "lakebinder" in Json;

    CreateAccount: Write => create_account,
    ListAccounts: Read => list_accounts,
    ExplainAccess: Read => explain_access,
    GetLineage: Read => lineage::get,
    CheckSchemaVersion: Read => schemas::check,
    StartCrawl: Write => crawls::start,
    GetCrawl: Read => crawls::get,
    StopCrawl: Write => crawls::stop,
}
