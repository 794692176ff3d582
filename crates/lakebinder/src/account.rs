//! `lakebinder account`.

use anyhow::Result;
use lakebinder_aws::shapes::{
    Account, CreateAccountRequest, CreateAccountResponse, ListAccountsRequest, ListAccountsResponse,
};
use lakebinder_model::AccountId;

use crate::client::Client;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create an account with its own catalog. It joins the organization, if there is one
    Create {
        name: String,
        /// The 12-digit account id [default: random]
        #[arg(long, env = "LAKEBINDER_ID")]
        id: Option<AccountId>,
        /// Keep the account out of the organization, so that it must accept resource shares
        #[arg(long, env = "LAKEBINDER_STANDALONE", value_parser = clap::builder::BoolishValueParser::new())]
        standalone: bool,
    },
    /// List every account
    List,
}

pub fn run(options: Options) -> Result<()> {
    let client = Client::from_environment()?;
    match options.command {
        Command::Create { name, id, standalone } => {
            let request =
                CreateAccountRequest { name, id: id.map(|id| id.to_string()), standalone };
            options.output.print(&client.call("CreateAccount", &request)?, |CreateAccountResponse { account, role_arn }| {
                let accounts = account_table(std::slice::from_ref(account));
                format!("{accounts}\n\nTo work in it:\n  aws sts assume-role --role-arn {role_arn} --role-session-name admin")
            })
        }
        Command::List => {
            let mut all: ListAccountsResponse =
                client.call("ListAccounts", &ListAccountsRequest { next_token: None })?;
            while let next_token @ Some(_) = all.next_token.take() {
                let more: ListAccountsResponse =
                    client.call("ListAccounts", &ListAccountsRequest { next_token })?;
                all.accounts.extend(more.accounts);
                all.next_token = more.next_token;
            }
            options.output.print(&all, |all| account_table(&all.accounts))
        }
    }
}

fn account_table(accounts: &[Account]) -> String {
    let row = |account: &Account| {
        [
            account.id.clone(),
            account.name.clone(),
            if account.in_organization { "yes" } else { "no" }.into(),
        ]
    };
    table(
        [["ID", "NAME", "IN ORGANIZATION"].map(String::from)]
            .into_iter()
            .chain(accounts.iter().map(row)),
    )
}
