//! The `lakebinder` command: settings and wiring.

mod access;
mod account;
mod client;
mod crawl;
mod data_dir;
mod demo;
mod env;
mod keys;
mod lineage;
mod schema;
mod serve;
mod sql;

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
