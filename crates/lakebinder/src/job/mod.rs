//! `lakebinder job`.

mod logs;
mod run;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lakebinder_model::Timestamp;
use serde_json::{Value, json};

use crate::client::Client;
use crate::job_runner::{self, SPARK_VERSIONS, library};
use crate::output::{Output, table};

pub const EXAMPLES: &str = "\
Examples:
  lakebinder job setup
  lakebinder job run etl.py --role glue -- --day 2024-01-31
  lakebinder job list
  lakebinder job logs adhoc-etl";

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Subcommand,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Upload a script, run it, follow its log, and exit with its result
    Run(run::Options),
    /// List the jobs with their latest runs, or the runs of one job
    List {
        job: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Print the log of a run
    Logs(logs::Options),
    /// Install Spark and its jars for a job runner on this machine
    Setup {
        /// 4.1 runs the jobs of Glue 6, and 3.5 those of earlier versions
        #[arg(long, value_name = "VERSION", default_value = SPARK_VERSIONS[0], value_parser = SPARK_VERSIONS)]
        spark: String,
        /// Where to put it [default: lakebinder-spark in the user's data folder]
        #[arg(long, env = "LAKEBINDER_SPARK_DIR", value_name = "DIR")]
        spark_dir: Option<PathBuf>,
        /// The Python that Spark's scripts are to run on
        #[arg(long, value_name = "PROGRAM", default_value = "python3")]
        python: PathBuf,
    },
}

pub fn run(options: Options) -> Result<()> {
    match options.command {
        Subcommand::Run(options) => run::run(&options),
        Subcommand::List { job, output } => list(job, &output),
        Subcommand::Logs(options) => logs::run(&options),
        Subcommand::Setup { spark, spark_dir, python } => {
            let (package, folder) =
                (tempfile::tempdir()?, job_runner::spark_dir(spark_dir.as_ref())?.join(&spark));
            library::write_to(package.path())?;
            let mut command = Command::new(&python);
            command
                .args(["-m", "awsglue._setup", &spark])
                .arg(folder)
                .env("PYTHONPATH", package.path());
            let status = command
                .status()
                .with_context(|| format!("{} cannot be started", python.display()))?;
            ensure!(status.success(), "Spark {spark} is not set up.");
            Ok(())
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Newest first.
fn runs_of(client: &Client, job: &str, limit: usize) -> Result<Vec<Value>> {
    let mut reply =
        client.call_glue("GetJobRuns", &json!({"JobName": job, "MaxResults": limit}))?;
    Ok(serde_json::from_value(reply["JobRuns"].take())?)
}

fn list(job: Option<String>, output: &Output) -> Result<()> {
    let client = Client::from_environment()?;
    let mut runs = job.as_ref().map_or(Ok(Vec::new()), |it| runs_of(&client, it, 200))?;
    let mut request = job.is_none().then(|| json!({}));
    while let Some(page) = request.take().map(|it| client.call_glue("ListJobs", &it)).transpose()? {
        for name in page["JobNames"].as_array().into_iter().flatten() {
            runs.push(runs_of(&client, text(name), 1)?.pop().unwrap_or(json!({"JobName": name})));
        }
        request = page.get("NextToken").map(|it| json!({"NextToken": it}));
    }
    let row = |run: &Value| {
        let started = run["StartedOn"].as_f64().and_then(Timestamp::from_seconds);
        let started = started.and_then(|it| jiff::Timestamp::from_second(it.0 / 1000).ok());
        [
            text(&run["JobName"]).into(),
            text(&run["JobRunState"]).into(),
            started.map(|it| it.to_string()).unwrap_or_default(),
            run["ExecutionTime"].as_i64().map(|it| format!("{it} s")).unwrap_or_default(),
            text(&run["Id"]).into(),
            lakebinder_model::excerpt(text(run.get("ErrorMessage").unwrap_or(&run["StateDetail"]))),
        ]
    };
    let heading = ["JOB", "STATE", "STARTED", "TIME", "RUN", "DETAIL"].map(String::from);
    output.print(&runs, |runs| table([heading].into_iter().chain(runs.iter().map(row))))
}
