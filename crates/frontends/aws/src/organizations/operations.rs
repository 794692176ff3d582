use super::{account_status, create, create_account, describe, describe_account, list_accounts};
use crate::operations::operations;

operations! {
    "organizations" in Json;

    CreateOrganization: Write => create,
    DescribeOrganization: Read => describe,
    CreateAccount: Write => create_account,
    DescribeCreateAccountStatus: Read => account_status,
    DescribeAccount: Read => describe_account,
    ListAccounts: Read => list_accounts,
}
