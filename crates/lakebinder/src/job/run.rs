//! `lakebinder job run`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lakebinder_model::Properties;
use serde_json::json;

use super::{logs, text};
use crate::client::{ApiError, Client};
use crate::output::printable;
use crate::serve::stop_signal;

#[derive(clap::Args)]
pub struct Options {
    script: PathBuf,
    /// The role that the script acts as [default: the job's, if it exists]
    #[arg(long, value_name = "NAME_OR_ARN")]
    role: Option<String>,
    /// The job to create, or to give this script [default: adhoc- and the script's name]
    #[arg(long, value_name = "JOB")]
    name: Option<String>,
    /// The job's command [default: glueetl if the script names pyspark or GlueContext]
    #[arg(long, value_parser = ["glueetl", "pythonshell"])]
    command: Option<String>,
    /// The Glue version, which chooses the version of Spark
    #[arg(long, value_name = "VERSION")]
    glue_version: Option<String>,
    /// Where the script goes, for the role to read [default: s3://aws-glue-assets-ACCOUNT-REGION/scripts]
    #[arg(long, env = "LAKEBINDER_SCRIPT_DIR", value_name = "S3_URL")]
    script_dir: Option<String>,
    /// The run's arguments, after --
    #[arg(last = true, value_name = "--KEY VALUE")]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let (client, arguments) = (Client::from_environment()?, arguments(&options.arguments)?);
    let name = define(&client, options)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let interrupt = runtime.spawn(runtime.block_on(async { stop_signal() })?);
    let started =
        client.call_glue("StartJobRun", &json!({"JobName": name, "Arguments": arguments}))?;
    let id = text(&started["JobRunId"]);
    writeln!(std::io::stderr(), "Started {id} of the job {name}.")?;
    let run = logs::print(&client, &name, id, || {
        let stop =
            || client.call_glue("BatchStopJobRun", &json!({"JobName": name, "JobRunIds": [id]}));
        interrupt.is_finished().then(stop).transpose().map(|_| true)
    })?;
    let state = text(&run["JobRunState"]);
    ensure!(
        state == "SUCCEEDED",
        "The run ended as {state}. {}",
        printable(text(&run["ErrorMessage"]))
    );
    Ok(())
}

/// From `--key value`, `--key=value` or `--flag`.
fn arguments(words: &[String]) -> Result<Properties> {
    let (mut all, mut words) = (Properties::new(), words.iter().peekable());
    while let Some(word) = words.next() {
        ensure!(
            word.starts_with("--"),
            "The script's arguments are pairs, as in `-- --day 2024-01-31`. '{word}' has no name."
        );
        let (key, value) = word.split_once('=').unwrap_or_else(|| {
            (
                word,
                words
                    .next_if(|it| word == "--conf" || !it.starts_with("--"))
                    .map_or("", String::as_str),
            )
        });
        all.insert(key.into(), value.into());
    }
    Ok(all)
}

/// Uploads the script, and creates or updates its job. Returns the job's name.
fn define(client: &Client, options: &Options) -> Result<String> {
    let script = std::fs::read(&options.script)
        .with_context(|| format!("{} cannot be read", options.script.display()))?;
    let stem = options.script.file_stem().unwrap_or_default().to_string_lossy();
    let name = options.name.clone().unwrap_or(format!("adhoc-{stem}"));
    let (operation, mut job) = match client.call_glue("GetJob", &json!({"JobName": name})) {
        Ok(mut found) => ("UpdateJob", found["Job"].take()),
        Err(error)
            if error
                .downcast_ref::<ApiError>()
                .is_some_and(|it| it.code == "EntityNotFoundException") =>
        {
            ("CreateJob", json!({"Name": name}))
        }
        Err(error) => return Err(error),
    };
    let is_spark =
        ["pyspark", "GlueContext"].iter().any(|it| String::from_utf8_lossy(&script).contains(it));
    job["Command"]["Name"] = options
        .command
        .as_deref()
        .unwrap_or(if is_spark { "glueetl" } else { "pythonshell" })
        .into();
    options.glue_version.iter().for_each(|it| job["GlueVersion"] = json!(it));
    match &options.role {
        Some(role) => job["Role"] = json!(role),
        None if job["Role"].is_null() => {
            bail!("The job {name} is new, so --role must name the role that its script acts as.")
        }
        None => {}
    }
    job["Command"]["ScriptLocation"] = upload(client, options, &stem, script)?.into();
    if operation == "UpdateJob" {
        let has_workers = job.get("WorkerType").is_some();
        let is_shown_only = |key: &str| {
            ["Name", "CreatedOn", "LastModifiedOn", "AllocatedCapacity"].contains(&key)
                || has_workers && key == "MaxCapacity"
        };
        job.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| !is_shown_only(key)));
        job = json!({"JobName": name, "JobUpdate": job});
    }
    client.call_glue(operation, &job).map(|_| name)
}

/// The URL has the script's hash, so that no other job's script is replaced.
fn upload(client: &Client, options: &Options, stem: &str, script: Vec<u8>) -> Result<String> {
    let folder = match &options.script_dir {
        Some(folder) => folder.trim_end_matches('/').to_owned(),
        None => {
            let bucket = format!("s3://aws-glue-assets-{}-{}", client.account()?, client.region());
            // If it neither exists nor can be made, the upload says so.
            let _ = client.call_s3("PUT", &bucket, Vec::new(), &mut std::io::sink());
            format!("{bucket}/scripts")
        }
    };
    let url = format!("{folder}/{}/{stem}.py", &lakebinder_sigv4::sha256_hex(&script)[..16]);
    let uploaded = client.call_s3("PUT", &url, script, &mut std::io::sink());
    uploaded
        .with_context(|| {
            format!("The script cannot be uploaded to {url}; --script-dir names another folder")
        })
        .map(|()| url)
}
