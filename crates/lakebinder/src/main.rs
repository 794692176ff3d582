//! The `lakebinder` command: settings and wiring.

mod access;
mod account;
mod client;
mod data_dir;
mod env;
mod keys;
mod serve;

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
    /// Print the shell exports that point AWS clients at the server
    #[command(after_help = "Example:\n  eval \"$(lakebinder env)\"")]
    Env(env::Options),
    /// Make and list accounts
    #[command(after_help = client::HELP)]
    Account(account::Options),
    /// Find out who may do what
    #[command(after_help = client::HELP)]
    Access(access::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => serve::run(&options),
        Command::Env(options) => env::run(&options),
        Command::Account(options) => account::run(options),
        Command::Access(options) => access::run(options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lakebinder: {}", format!("{error:#}").replace(".: ", ": "));
            ExitCode::FAILURE
        }
    }
}
