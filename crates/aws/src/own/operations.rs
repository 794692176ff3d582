use super::{crawls, create_account, explain_access, list_accounts};
use crate::operations::operations;

operations! {
    "lakebinder" in Json;

    CreateAccount: Write => create_account,
    ListAccounts: Read => list_accounts,
    ExplainAccess: Read => explain_access,
    StartCrawl: Write => crawls::start,
    GetCrawl: Read => crawls::get,
    StopCrawl: Write => crawls::stop,
}
