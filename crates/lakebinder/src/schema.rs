//! `lakebinder schema`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lakebinder_aws::shapes::{CheckSchemaVersionRequest, CheckSchemaVersionResponse};

use crate::client::Client;
use crate::output::{Output, printable};

/// The longest definition, in its widest encoding.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check that a definition is compatible as a schema's next version, and fail if not. Registers nothing
    #[command(after_help = "Example:\n  lakebinder schema check order.avsc --schema shop/orders")]
    Check {
        /// The definition, or - for standard input
        file: PathBuf,
        /// NAME, REGISTRY/NAME or an ARN
        #[arg(long, env = "LAKEBINDER_SCHEMA")]
        schema: String,
        /// The registry of a plain NAME [default: default-registry]
        #[arg(long, env = "LAKEBINDER_REGISTRY")]
        registry: Option<String>,
        /// Check under this mode, such as FULL_ALL, instead of the schema's own
        #[arg(long, env = "LAKEBINDER_COMPATIBILITY", value_name = "MODE")]
        compatibility: Option<String>,
    },
}

pub fn run(options: Options) -> Result<()> {
    let Command::Check { file, schema, registry, compatibility } = options.command;
    let (schema_arn, registry_name, schema_name) = match schema.split_once('/') {
        _ if schema.starts_with("arn:") => (Some(schema), None, None),
        Some((registry, name)) => (None, Some(registry.into()), Some(name.into())),
        None => (None, registry, Some(schema)),
    };
    let schema_definition =
        read(&file).with_context(|| format!("{} cannot be read", file.display()))?;
    let request = CheckSchemaVersionRequest {
        schema_arn,
        registry_name,
        schema_name,
        schema_definition,
        compatibility,
    };
    let reply: CheckSchemaVersionResponse =
        Client::from_environment()?.call("CheckSchemaVersion", &request)?;
    let printed = options.output.print(&reply, render_text);
    // The verdict stands even if nobody reads the output.
    ensure!(reply.compatible, "{} is not compatible.", file.display());
    printed
}

/// UTF-8, or UTF-16 with its mark, as PowerShell saves it.
fn read(file: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "a definition has at most 170000 characters");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "it is not text in UTF-8 or UTF-16");
    Ok(text.into_owned())
}

fn render_text(reply: &CheckSchemaVersionResponse) -> String {
    let (schema, mode) =
        (format!("{}/{}", reply.registry_name, reply.schema_name), &reply.compatibility);
    match (reply.compatible, reply.same_as_version, &reply.compared_with[..]) {
        (true, Some(number), _) => format!("This is version {number} of {schema}."),
        (true, _, []) => {
            format!("Valid. Under {mode}, {schema} has no version to compare it with.")
        }
        (true, _, [only]) => format!("Compatible with version {only} of {schema} under {mode}."),
        (true, _, [last, .., first]) => {
            format!("Compatible with versions {first} to {last} of {schema} under {mode}.")
        }
        (false, ..) => {
            let reasons =
                reply.incompatibilities.iter().map(|it| format!("\n  {}", printable(&it.message)));
            format!("Not compatible with {schema} under {mode}:{}", String::from_iter(reasons))
        }
    }
}
