//! The flags of `lakebinder job-runner`, most of which a server has too.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use clap::value_parser;
use tracing::level_filters::LevelFilter;

use crate::serve::LogFormat;

pub const HELP: &str = "\
Its key needs lakebinder:ClaimJobRun and lakebinder:ReportJobRun, and iam:PassRole on the roles of the jobs that it runs.

Examples:
  lakebinder job-runner
  lakebinder job-runner --spark-master spark://127.0.0.1:7077 --job-network";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub run: RunOptions,
    /// Run scripts with all that this user can reach, which includes this runner's key; only for scripts that you trust
    #[arg(long, env = "LAKEBINDER_NO_SANDBOX", value_parser = BoolishValueParser::new())]
    pub no_sandbox: bool,
    /// The least severe level to log: error, warn, info or off
    #[arg(long, env = "LAKEBINDER_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    /// How to write the log [default: text on a terminal, otherwise json]
    #[arg(long, env = "LAKEBINDER_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Clone, clap::Args)]
pub struct RunOptions {
    /// How many job runs this machine takes at once
    #[arg(long, env = "LAKEBINDER_MAX_JOB_RUNS", value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    pub max_job_runs: u16,
    /// The Python of shell jobs, and of --spark-submit [default: that of `lakebinder job setup`, or else python3]
    #[arg(long, env = "LAKEBINDER_JOB_PYTHON", value_name = "PROGRAM")]
    pub job_python: Option<PathBuf>,
    /// Where `lakebinder job setup` has put Spark [default: lakebinder-spark in the user's data folder]
    #[arg(long, env = "LAKEBINDER_SPARK_DIR", value_name = "DIR")]
    pub spark_dir: Option<PathBuf>,
    /// Use this Spark for every Glue version; it needs Hadoop's S3A jars
    #[arg(long, env = "LAKEBINDER_SPARK_SUBMIT", value_name = "PROGRAM")]
    pub spark_submit: Option<PathBuf>,
    /// Where Spark runs its tasks
    #[arg(long, env = "LAKEBINDER_SPARK_MASTER", value_name = "URL", default_value = "local[*]")]
    pub spark_master: String,
    /// A Spark property for every run, such as spark.driver.memory=4g; can be repeated
    #[arg(long, env = "LAKEBINDER_SPARK_CONF", value_name = "KEY=VALUE", value_parser = pair)]
    pub spark_conf: Vec<(String, String)>,
    /// A variable for every script; can be repeated
    #[arg(long, env = "LAKEBINDER_JOB_ENV", value_name = "NAME=VALUE", value_parser = pair)]
    pub job_env: Vec<(String, String)>,
    /// A file or folder that scripts in the sandbox can read; can be repeated
    #[arg(long, env = "LAKEBINDER_JOB_PATH", value_name = "PATH", value_delimiter = ',')]
    pub job_path: Vec<PathBuf>,
    /// Let scripts in the sandbox reach all that this machine's network does, and not only the server
    #[arg(long, env = "LAKEBINDER_JOB_NETWORK", value_parser = BoolishValueParser::new())]
    pub job_network: bool,
    /// Where runs have their working folders [default: the temporary folder]
    #[arg(long, env = "LAKEBINDER_JOB_DIR", value_name = "DIR")]
    pub job_dir: Option<PathBuf>,
}

impl RunOptions {
    pub fn is_local(&self) -> bool {
        self.spark_master == "local" || self.spark_master.starts_with("local[")
    }
}

pub fn spark_dir(given: Option<&PathBuf>) -> Result<PathBuf> {
    let usual = || Some(dirs::data_dir()?.join("lakebinder-spark"));
    Ok(std::path::absolute(
        given.cloned().or_else(usual).context("The user has no data folder. Give --spark-dir.")?,
    )?)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("expected a name, = and a value")
}
