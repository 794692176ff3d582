//! The `lakebinder` command: settings and wiring.

mod access;
mod account;
mod audit;
mod backup;
mod client;
mod compact;
mod crawl;
mod data_dir;
mod demo;
mod doctor;
mod env;
mod http;
mod keys;
mod lineage;
mod output;
mod schema;
mod serve;
mod sql;
mod sync;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The AWS Glue Data Catalog as one self-hosted binary.
#[derive(Parser)]
#[command(name = "lakebinder", version)]
enum Command {
    /// Run the catalog server
    #[command(after_help = serve::KEYS_HELP)]
    Serve(Box<serve::Options>),
    /// Serve a small generated lake that has been crawled, to try things on
    #[command(
        after_help = "Everything goes on exit, unless --data-dir names a folder to keep it in."
    )]
    Demo(Box<serve::Options>),
    /// Turn a folder or an S3 prefix into tables, and say why
    #[command(after_help = format!("{}\n\n{}", crawl::EXAMPLES, client::HELP))]
    Crawl(crawl::Options),
    /// Run SQL, or open a shell for it
    #[command(after_help = format!("{}\n\n{}", sql::EXAMPLES, client::HELP))]
    Sql(sql::Options),
    /// Print the shell exports that point AWS clients at the server
    #[command(after_help = "Example:\n  eval \"$(lakebinder env)\"")]
    Env(env::Options),
    /// Make and list accounts
    #[command(after_help = client::HELP)]
    Account(account::Options),
    /// Find out who may do what
    #[command(after_help = client::HELP)]
    Access(access::Options),
    /// Show what a table was made from, what depends on it, and what a change would break
    #[command(after_help = format!("Example:\n  lakebinder lineage sales.orders\n\n{}", client::HELP))]
    Lineage(lineage::Options),
    /// Check a definition against the schema registry
    #[command(after_help = client::HELP)]
    Schema(schema::Options),
    /// Show who did what, and when
    #[command(after_help = format!("{}\n\n{}", audit::EXAMPLES, client::HELP))]
    Audit(audit::Options),
    /// Find lost data, missing partitions, small files and other rot
    #[command(after_help = format!("{}\n\n{}", doctor::EXAMPLES, client::HELP))]
    Doctor(doctor::Options),
    /// Merge a Parquet table's small files
    #[command(after_help = format!("{}\n\n{}", compact::EXAMPLES, client::HELP))]
    Compact(compact::Options),
    /// Copy a catalog from a Glue endpoint or a Hive Metastore to a Glue endpoint
    #[command(after_help = sync::EXAMPLES)]
    Sync(Box<sync::Options>),
    /// Write everything that a running server holds to one file
    #[command(after_help = format!("{}\n\n{}", backup::BACKUP_HELP, client::HELP))]
    Backup(backup::BackupOptions),
    /// Fill an empty store from such a file, before its server starts
    #[command(after_help = backup::RESTORE_HELP)]
    Restore(backup::RestoreOptions),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => serve::run(&options, None),
        Command::Demo(options) => demo::run(*options),
        Command::Crawl(options) => crawl::run(options),
        Command::Sql(options) => sql::run(options),
        Command::Env(options) => env::run(&options),
        Command::Account(options) => account::run(options),
        Command::Access(options) => access::run(options),
        Command::Lineage(options) => lineage::run(options),
        Command::Schema(options) => schema::run(options),
        Command::Audit(options) => audit::run(options),
        Command::Doctor(options) => doctor::run(options),
        Command::Compact(options) => compact::run(options),
        Command::Sync(options) => sync::run(&options),
        Command::Backup(options) => backup::backup(&options),
        Command::Restore(options) => backup::restore(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has seen enough, as `head` has.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe)
                && error.chain().count() == 1 =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("lakebinder: {}", format!("{error:#}").replace(".: ", ": "));
            ExitCode::FAILURE
        }
    }
}
