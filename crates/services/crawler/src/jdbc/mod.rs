//! The tables of PostgreSQL, MySQL and MariaDB, through Glue's JDBC connections.

mod address;
mod mysql;
mod postgres;
mod tables;

use std::sync::Arc;
use std::time::Duration;

use lakebinder_model::{ConnectionDefinition, Error, Result, excerpt};

pub use address::DatabaseHost;

use self::address::{Address, Engine};

const TEST_TIMEOUT: Duration = Duration::from_secs(8);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// Bounds memory, whatever a server sends.
const MAX_COLUMNS: usize = 1_000_000;

/// The database servers that this one may connect to.
#[derive(Clone, Default)]
pub struct Databases(pub Arc<[DatabaseHost]>);

/// `database/schema/table` or `database/table`. In all but the first, `%` is any text.
pub(crate) struct Selection<'a> {
    database: &'a str,
    patterns: Vec<&'a str>,
}

/// A column in the source database. Queries return them ordered by table, then by position.
struct SourceColumn {
    /// The schema, where the engine has them, and the table.
    path: Vec<String>,
    is_view: bool,
    table_comment: String,
    name: String,
    declared: String,
    comment: String,
}

impl Databases {
    /// Signs in, and says why if it cannot.
    pub fn test(&self, connection: &ConnectionDefinition) -> Result<()> {
        self.columns(&Address::of(connection, &self.0)?, None).map(drop)
    }

    /// With no `database`, it only connects.
    fn columns(&self, address: &Address, database: Option<&str>) -> Result<Vec<SourceColumn>> {
        let timeout = if database.is_some() { READ_TIMEOUT } else { TEST_TIMEOUT };
        let read = async {
            let read = async {
                match address.engine {
                    Engine::Postgres => postgres::columns(address, database).await,
                    Engine::Mysql => mysql::columns(address, database).await,
                }
            };
            tokio::time::timeout(timeout, read)
                .await
                .unwrap_or_else(|_| Err("it did not answer in time".into()))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::internal("No connection could be made.").caused_by(error))?;
        let outcome = runtime.block_on(read);
        runtime.shutdown_background();
        outcome.map_err(|why| {
            Error::invalid(format!(
                "The database at {}:{} cannot be used: {why}",
                address.host, address.port
            ))
        })
    }
}

impl<'a> Selection<'a> {
    pub fn parse(path: &'a str) -> Result<Self> {
        match Vec::from_iter(path.trim_end_matches('/').split('/'))[..] {
            [database, ref patterns @ ..]
                if !database.is_empty() && !database.contains('%') && patterns.len() <= 2 =>
            {
                Ok(Self { database, patterns: patterns.to_vec() })
            }
            _ => Err(Error::invalid(format!(
                "The path '{}' must be database/schema/table, or database/table in MySQL, with % only after the database.",
                excerpt(path)
            ))),
        }
    }

    fn matches(&self, path: &[impl AsRef<str>]) -> bool {
        self.patterns.iter().zip(path).all(|(pattern, name)| is_like(pattern, name.as_ref()))
    }
}

fn is_like(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('%') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('%').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inside
        .and_then(|inside| {
            middle.split('%').try_fold(inside, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

fn too_many() -> String {
    format!("it has over {MAX_COLUMNS} columns")
}
