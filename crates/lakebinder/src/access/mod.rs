//! `lakebinder access`.

mod enforce;
mod explain;
mod lists;

use anyhow::Result;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Explain which policy, grant or tag allows or denies each permission on a table
    #[command(after_help = "Example:\n  lakebinder access explain role/analyst sales.orders")]
    Explain {
        /// An ARN or, in your own account, role/NAME, user/NAME or root
        principal: String,
        /// DATABASE.TABLE, in the principal's catalog, or ACCOUNT:DATABASE.TABLE
        table: String,
    },
    /// List the users, roles and accounts that have access to a table
    #[command(after_help = "Example:\n  lakebinder access who sales.orders")]
    Who {
        /// DATABASE.TABLE or ACCOUNT:DATABASE.TABLE
        table: String,
    },
    /// List the databases and tables that a principal has access to
    #[command(after_help = "Example:\n  lakebinder access what role/analyst")]
    What {
        /// An ARN, role/NAME, user/NAME, root, or the id of an account that you share with
        principal: String,
    },
    /// Leave IAM-only mode, so that grants alone decide, and list who loses access
    #[command(
        after_help = "Examples:\n  lakebinder access enforce --dry-run\n  lakebinder access enforce sales"
    )]
    Enforce {
        /// Only this database and its tables [default: the whole account]
        database: Option<String>,
        /// Change nothing
        #[arg(long, env = "LAKEBINDER_DRY_RUN")]
        dry_run: bool,
    },
}

pub fn run(Options { command, output }: Options) -> Result<()> {
    match command {
        Command::Explain { principal, table } => explain::run(principal, &table, &output),
        Command::Who { table } => lists::who(&table, &output),
        Command::What { principal } => lists::what(principal, &output),
        Command::Enforce { database, dry_run } => enforce::run(database, dry_run, &output),
    }
}
