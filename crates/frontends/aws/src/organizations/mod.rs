//! Organizations.

mod operations;

use lakebinder_catalog::{Catalog, NewAccount};
use lakebinder_model::{Account, AccountRequest, Caller, ErrorKind, Organization, Result};

pub(crate) use operations::OPERATIONS;

use crate::error::{AwsError, Code};
use crate::generated::organizations as wire;
use crate::members::page;
use crate::wire::{Nothing, Seconds};

fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateOrganizationRequest,
) -> Result<wire::CreateOrganizationResponse> {
    let created = catalog
        .accounts()
        .create_organization(caller, request.feature_set.as_deref().unwrap_or("ALL"))?;
    Ok(wire::CreateOrganizationResponse { organization: Some(render(created)) })
}

fn describe(
    catalog: &Catalog,
    caller: &Caller,
    _: Nothing,
) -> Result<wire::DescribeOrganizationResponse> {
    Ok(wire::DescribeOrganizationResponse {
        organization: Some(render(catalog.accounts().get_organization(caller)?)),
    })
}

fn create_account(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateAccountRequest,
) -> Result<wire::CreateAccountResponse> {
    let new = NewAccount {
        name: request.account_name,
        email: Some(request.email),
        role_name: request.role_name,
        ..NewAccount::default()
    };
    Ok(wire::CreateAccountResponse {
        create_account_status: Some(render_status(
            catalog.accounts().request_account(caller, &new)?,
        )),
    })
}

fn account_status(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DescribeCreateAccountStatusRequest,
) -> Result<wire::DescribeCreateAccountStatusResponse, AwsError> {
    match catalog.accounts().get_account_request(caller, &request.create_account_request_id) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Code::Special("CreateAccountStatusNotFoundException").because(error.message()))
        }
        found => Ok(wire::DescribeCreateAccountStatusResponse {
            create_account_status: Some(render_status(found?)),
        }),
    }
}

fn describe_account(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DescribeAccountRequest,
) -> Result<wire::DescribeAccountResponse> {
    let (organization, account) =
        catalog.accounts().get_member(caller, request.account_id.parse()?)?;
    Ok(wire::DescribeAccountResponse { account: Some(render_account(&organization, account)) })
}

fn list_accounts(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListAccountsRequest,
) -> Result<wire::ListAccountsResponse> {
    let (organization, listing) = catalog
        .accounts()
        .list_members(caller, &page(request.next_token, request.max_results, 20))?;
    let accounts = listing.items.into_iter().map(|account| render_account(&organization, account));
    Ok(wire::ListAccountsResponse {
        accounts: Some(accounts.collect()),
        next_token: listing.next_token,
    })
}

fn account_arn(organization: &Organization, account: &Account) -> String {
    format!(
        "arn:aws:organizations::{}:account/{}/{}",
        organization.manager, organization.id, account.id
    )
}

fn render((organization, manager): (Organization, Account)) -> wire::Organization {
    wire::Organization {
        arn: Some(organization.arn()),
        master_account_arn: Some(account_arn(&organization, &manager)),
        master_account_id: Some(manager.id.to_string()),
        master_account_email: manager.email,
        id: Some(organization.id),
        feature_set: Some(organization.feature_set),
        available_policy_types: Some(Vec::new()),
    }
}

fn render_account(organization: &Organization, account: Account) -> wire::Account {
    wire::Account {
        id: Some(account.id.to_string()),
        arn: Some(account_arn(organization, &account)),
        status: Some("ACTIVE".into()),
        state: Some("ACTIVE".into()),
        joined_method: Some(
            if account.id == organization.manager { "INVITED" } else { "CREATED" }.into(),
        ),
        joined_timestamp: Some(Seconds(account.created_at)),
        email: account.email,
        name: Some(account.name),
        paths: None,
    }
}

fn render_status(request: AccountRequest) -> wire::CreateAccountStatus {
    wire::CreateAccountStatus {
        id: Some(request.id),
        account_name: Some(request.name),
        state: Some(if request.account.is_some() { "SUCCEEDED" } else { "FAILED" }.into()),
        requested_timestamp: Some(Seconds(request.requested_at)),
        completed_timestamp: Some(Seconds(request.requested_at)),
        account_id: request.account.map(|id| id.to_string()),
        failure_reason: request.account.is_none().then(|| "EMAIL_ALREADY_EXISTS".into()),
    }
}
