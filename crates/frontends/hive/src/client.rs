//! Reads another metastore's objects.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use lakebinder_model::{
    ColumnStatistics, DatabaseDefinition, Error, ErrorKind, FunctionDefinition,
    PartitionDefinition, Result, TableDefinition, Timestamp,
};

use crate::shapes::{self, ThriftPartition, ThriftTable};
use crate::thrift::{CALL, Fields, Get, Message, REPLY, Record, STRUCT, Source, record};

const READ_TIMEOUT: Duration = Duration::from_secs(600);
/// The names of ten million partitions fit.
const MAX_REPLY_BYTES: usize = 1 << 30;
/// Hive 4 keeps statistics apart by the engine that made them.
const ENGINE: &str = "hive";

pub struct Client {
    stream: BufReader<TcpStream>,
    /// The last reply.
    bytes: Vec<u8>,
}

fn unreachable(cause: std::io::Error) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!(
            "The metastore does not answer: {cause}. Only its plain binary protocol is spoken."
        ),
    )
}

impl Source for Client {
    fn take(&mut self, count: usize) -> Result<&[u8]> {
        let start = self.bytes.len();
        if start + count > MAX_REPLY_BYTES {
            return Err(Error::over_limit(
                "The metastore's reply is over 1 GiB, or is not Thrift.",
            ));
        }
        self.bytes.resize(start + count, 0);
        self.stream.read_exact(&mut self.bytes[start..]).map_err(unreachable)?;
        Ok(&self.bytes[start..])
    }
}

impl Client {
    pub fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).map_err(unreachable)?;
        stream
            .set_nodelay(true)
            .and_then(|()| stream.set_read_timeout(Some(READ_TIMEOUT)))
            .map_err(unreachable)?;
        Ok(Self { stream: BufReader::new(stream), bytes: Vec::new() })
    }

    fn call<'a, T: Get<'a>>(&'a mut self, method: &str, arguments: Record) -> Result<T> {
        self.stream
            .get_mut()
            .write_all(&Message::named(method).reply(CALL, &arguments))
            .map_err(unreachable)?;
        self.bytes.clear();
        let [0x80, 1, 0, kind] = self.array()? else {
            return Err(Error::invalid("What answers there is no Hive Metastore."));
        };
        let name_length = self.length()?;
        self.take(name_length + 4)?;
        let start = self.bytes.len();
        self.skip(STRUCT, 0)?;
        let reply = <Fields as Get>::get(&mut &self.bytes[start..])?;
        if kind == REPLY && reply.has(0) {
            return reply.need(0, "the result");
        }
        let exception = (1..=8).find_map(|id| reply.get::<Fields<'_>>(id).ok().flatten());
        let message = exception
            .as_ref()
            .unwrap_or(&reply)
            .get::<&str>(1)
            .ok()
            .flatten()
            .unwrap_or("it gave no reason");
        Err(Error::invalid(format!("The metastore refused {method}: {message}")))
    }

    pub fn database_names(&mut self) -> Result<Vec<String>> {
        self.call("get_all_databases", record![])
    }

    pub fn database(&mut self, name: &str) -> Result<DatabaseDefinition> {
        shapes::database_of(&self.call("get_database", record![1 => name])?)
    }

    pub fn table_names(&mut self, database: &str) -> Result<Vec<String>> {
        self.call("get_all_tables", record![1 => database])
    }

    pub fn table(&mut self, database: &str, name: &str) -> Result<TableDefinition> {
        let reply: Fields<'_> =
            self.call("get_table_req", record![1 => record![1 => database, 2 => name]])?;
        Ok(reply.need::<ThriftTable>(1, "the table")?.definition)
    }

    pub fn partition_names(&mut self, database: &str, table: &str) -> Result<Vec<String>> {
        self.call("get_partition_names", record![1 => database, 2 => table, 3 => -1_i16])
    }

    pub fn partitions(
        &mut self,
        database: &str,
        table: &str,
        names: &[String],
    ) -> Result<Vec<PartitionDefinition>> {
        let found: Vec<ThriftPartition> =
            self.call("get_partitions_by_names", record![1 => database, 2 => table, 3 => names])?;
        Ok(found.into_iter().map(|it| it.definition).collect())
    }

    pub fn functions(&mut self, database: &str) -> Result<Vec<(String, FunctionDefinition)>> {
        let names: Vec<String> = self.call("get_functions", record![1 => database, 2 => "*"])?;
        let function = |name: String| {
            Ok((
                name.clone(),
                shapes::read_function(
                    &self.call("get_function", record![1 => database, 2 => name])?,
                )?,
            ))
        };
        names.into_iter().map(function).collect()
    }

    pub fn table_statistics(
        &mut self,
        database: &str,
        table: &str,
        columns: &[String],
    ) -> Result<Vec<ColumnStatistics>> {
        let request = record![1 => database, 2 => table, 3 => columns, 6 => ENGINE];
        statistics(
            &self
                .call::<Fields<'_>>("get_table_statistics_req", record![1 => request])?
                .or_default::<Vec<_>>(1)?,
        )
    }

    /// Keyed by partition values. Partitions without statistics are left out.
    pub fn partition_statistics(
        &mut self,
        (database, table): (&str, &str),
        columns: &[String],
        names: &[String],
    ) -> Result<BTreeMap<Vec<String>, Vec<ColumnStatistics>>> {
        let request = record![1 => database, 2 => table, 3 => columns, 4 => names, 7 => ENGINE];
        let reply: Fields<'_> =
            self.call("get_partitions_statistics_req", record![1 => request])?;
        let entry = |(name, all): (&str, Vec<_>)| {
            Ok((shapes::name_parts(name)?.into_iter().map(|it| it.1).collect(), statistics(&all)?))
        };
        reply.or_default::<BTreeMap<_, _>>(1)?.into_iter().map(entry).collect()
    }
}

/// These calls do not say when the statistics were made.
fn statistics(all: &[Fields<'_>]) -> Result<Vec<ColumnStatistics>> {
    all.iter().map(|it| shapes::read_column(it, Timestamp::this_second())).collect()
}
