//! `lakebinder job logs`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use lakebinder_model::jobs::RunState;
use serde_json::{Value, json};

use super::{runs_of, text};
use crate::client::{ApiError, Client};
use crate::output::printable;

#[derive(clap::Args)]
pub struct Options {
    job: String,
    /// The run's id [default: the latest]
    run: Option<String>,
    /// Go on until the run has ended
    #[arg(long, short)]
    follow: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let client = Client::from_environment()?;
    let latest = || {
        Ok(text(&runs_of(&client, &options.job, 1)?.pop().context("The job has no run.")?["Id"])
            .to_owned())
    };
    let id: String = options.run.clone().map_or_else::<Result<_>, _, _>(latest, Ok)?;
    print(&client, &options.job, &id, || Ok(options.follow)).map(drop)
}

/// Prints the output stream to standard output, and the error stream to standard error, until the run has ended or
/// `goes_on` says no. Returns the run.
pub fn print(
    client: &Client,
    job: &str,
    id: &str,
    mut goes_on: impl FnMut() -> Result<bool>,
) -> Result<Value> {
    let (mut tokens, mut detail) = ([json!("f/0"), json!("f/0")], Value::Null);
    loop {
        // The state is read first, so that the log of a run that has ended is whole.
        let run =
            client.call_glue("GetJobRun", &json!({"JobName": job, "RunId": id}))?["JobRun"].take();
        if run["StateDetail"].is_string() && run["StateDetail"] != detail {
            detail = run["StateDetail"].clone();
            writeln!(std::io::stderr(), "{}", printable(text(&detail)))?;
        }
        let streams: [(_, &mut dyn Write); 2] =
            [("output", &mut std::io::stdout()), ("error", &mut std::io::stderr())];
        for ((name, out), token) in streams.into_iter().zip(&mut tokens) {
            print_new(client, (&format!("{}/{name}", text(&run["LogGroupName"])), id), token, out)?;
        }
        if RunState::FINAL.iter().any(|it| run["JobRunState"] == it.word()) || !goes_on()? {
            return Ok(run);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn print_new(
    client: &Client,
    (group, stream): (&str, &str),
    token: &mut Value,
    out: &mut dyn Write,
) -> Result<()> {
    loop {
        let request = json!({"logGroupName": group, "logStreamName": stream, "nextToken": token});
        let page = match client.call_logs("GetLogEvents", &request) {
            Err(error)
                if error
                    .downcast_ref::<ApiError>()
                    .is_some_and(|it| it.code == "ResourceNotFoundException") =>
            {
                return Ok(());
            }
            page => page?,
        };
        for event in page["events"].as_array().into_iter().flatten() {
            writeln!(
                out,
                "{}",
                Vec::from_iter(text(&event["message"]).split('\t').map(printable)).join("\t")
            )?;
        }
        if std::mem::replace(token, page["nextForwardToken"].clone()) == *token {
            return Ok(());
        }
    }
}
