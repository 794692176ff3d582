use super::{
    access, audit, crawls, create_account, explain_access, lineage, list_accounts, schemas, upkeep,
};
use crate::operations::operations;

operations! {
    "lakebinder" in Json;

    CreateAccount: Write => create_account,
    ListAccounts: Read => list_accounts,
    ExplainAccess: Read => explain_access,
    ListTableAccess: Files => access::of_table,
    ListPrincipalAccess: Files => access::of_principal,
    EnforceAccess: Files => access::enforce,
    GetLineage: Read => lineage::get,
    CheckSchemaVersion: Read => schemas::check,
    SearchAudit: Files => audit::search,
    RunDoctor: Files => upkeep::run_doctor,
    CompactTable: Files => upkeep::compact_table,
    CreateBackup: Read => upkeep::authorise_backup,
    StartCrawl: Write => crawls::start,
    GetCrawl: Read => crawls::get,
    StopCrawl: Write => crawls::stop,
}
