//! The flags that say where and within which limits a node runs SQL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use lakebinder_athena::AthenaSettings;
use lakebinder_redshift::RedshiftSettings;
use lakebinder_sql_engine::{Cluster, ClusterSettings, EngineSettings, Launcher, PoolSettings};

use super::options::QUERIES;
use crate::keys::Environment;

/// `serve` and `query-worker` both have a pool of worker processes.
#[derive(clap::Args)]
pub struct PoolOptions {
    /// How much memory the queries on this machine share before they spill or fail
    #[arg(long, env = "LAKEBINDER_QUERY_MEMORY", value_name = "MIB", default_value_t = 4096, value_parser = value_parser!(u32).range(16..), help_heading = QUERIES)]
    query_memory: u32,

    /// Where queries spill what does not fit in memory [default: the temporary folder]
    #[arg(long, env = "LAKEBINDER_SPILL_DIR", value_name = "DIR", help_heading = QUERIES)]
    spill_dir: Option<PathBuf>,

    #[arg(skip = Launcher::Process)]
    pub launcher: Launcher,
}

impl PoolOptions {
    pub fn temporary_folder(&self) -> PathBuf {
        self.spill_dir.clone().unwrap_or_else(std::env::temp_dir)
    }

    /// Each call names a new folder for spilling.
    pub fn settings(&self) -> Result<PoolSettings> {
        if let Some(folder) = &self.spill_dir {
            std::fs::create_dir_all(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .with_context(|| format!("--spill-dir {} cannot be used", folder.display()))?;
        }
        Ok(PoolSettings {
            launcher: self.launcher,
            memory_bytes: self.query_memory as usize * (1 << 20),
            spill_folder: self
                .temporary_folder()
                .join(format!("lakebinder-spill-{:016x}", fastrand::u64(..))),
        })
    }
}

#[derive(clap::Args)]
pub struct QueryOptions {
    /// How many queries this node runs at once; others wait
    #[arg(long, env = "LAKEBINDER_MAX_QUERIES", value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..), help_heading = QUERIES)]
    max_queries: u16,

    /// The time limit of a query, including its wait in the queue
    #[arg(long, env = "LAKEBINDER_QUERY_TIMEOUT", value_name = "SECONDS", default_value_t = 1800, value_parser = value_parser!(u32).range(1..), help_heading = QUERIES)]
    query_timeout: u32,

    #[command(flatten)]
    pub pool: PoolOptions,

    /// Spread large queries over these machines, which run `lakebinder query-worker`. A name stands for all its addresses
    #[arg(long, env = "LAKEBINDER_QUERY_WORKERS", value_name = "HOST:PORT", value_delimiter = ',', value_parser = host_and_port, help_heading = QUERIES)]
    query_workers: Vec<String>,

    /// The PEM certificates that those of the query workers must chain to [default: the system's]
    #[arg(long, env = "LAKEBINDER_QUERY_WORKERS_CA", value_name = "FILE", requires = "query_workers", help_heading = QUERIES)]
    query_workers_ca: Option<PathBuf>,

    /// A query goes to the query workers if its files have at least this size
    #[arg(long, env = "LAKEBINDER_QUERY_WORKERS_FROM", value_name = "MIB", default_value_t = 64, help_heading = QUERIES)]
    query_workers_from: u32,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or_default();
    let is_valid = !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok();
    is_valid
        .then(|| text.to_owned())
        .ok_or("it must be a host and a port, such as workers.internal:7490")
}

impl QueryOptions {
    pub(super) fn athena(&self) -> AthenaSettings {
        AthenaSettings {
            max_running: self.max_queries.into(),
            timeout: Duration::from_secs(self.query_timeout.into()),
        }
    }

    pub(super) fn redshift(&self) -> RedshiftSettings {
        let AthenaSettings { max_running, timeout } = self.athena();
        RedshiftSettings { max_running, timeout }
    }

    pub(super) fn engine(&self, environment: &Environment) -> Result<EngineSettings> {
        let cluster =
            (!self.query_workers.is_empty()).then(|| self.cluster(environment)).transpose()?;
        // Athena counts the time in the queue too, and so always stops a query first.
        let timeout = self.athena().timeout + Duration::from_secs(1);
        Ok(EngineSettings { workers: self.pool.settings()?, cluster, timeout })
    }

    fn cluster(&self, environment: &Environment) -> Result<Cluster> {
        let file = self.query_workers_ca.as_deref();
        let unusable = || {
            format!("--query-workers-ca {} cannot be used", file.unwrap_or(Path::new("")).display())
        };
        let settings = ClusterSettings {
            workers: self.query_workers.clone(),
            secret: environment.query_worker_secret()?,
            authorities: file.map(std::fs::read).transpose().with_context(unusable)?,
            min_bytes: u64::from(self.query_workers_from) << 20,
        };
        Cluster::new(settings).with_context(unusable)
    }
}
