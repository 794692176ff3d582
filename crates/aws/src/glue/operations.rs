//! The one table of Glue operations. After adding a row, run `scripts/generate`, which reads it
//! for the wire types and the compatibility page.

use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, excerpt};

use super::{
    Reply, connections, databases, functions, partition_indexes, partitions, search, statistics,
    tables, tags, versions,
};
use crate::error::{AwsError, Code};
use crate::wire::parse_request;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cost {
    /// Reads one object.
    Lookup,
    Read,
    Write,
}

type Handler = fn(&Catalog, &Caller, &[u8]) -> Result<Vec<u8>, AwsError>;

pub(crate) struct Operation {
    pub name: &'static str,
    pub cost: Cost,
    pub run: Handler,
}

macro_rules! operations {
    ($($name:ident: $cost:ident => $handler:path,)*) => {
        static OPERATIONS: &[Operation] = &[$(Operation {
            name: stringify!($name),
            cost: Cost::$cost,
            run: |catalog, caller, body| Ok($handler(catalog, caller, parse_request(body)?)?.into_json()?),
        }),*];
    };
}

operations! {
    CreateDatabase: Write => databases::create,
    GetDatabase: Lookup => databases::get,
    GetDatabases: Read => databases::list,
    UpdateDatabase: Write => databases::update,
    DeleteDatabase: Write => databases::delete,

    CreateTable: Write => tables::create,
    GetTable: Lookup => tables::get,
    GetTables: Read => tables::list,
    UpdateTable: Write => tables::update,
    DeleteTable: Write => tables::delete,
    BatchDeleteTable: Write => tables::batch_delete,
    SearchTables: Read => search::search,

    GetTableVersion: Lookup => versions::get,
    GetTableVersions: Read => versions::list,
    DeleteTableVersion: Write => versions::delete,
    BatchDeleteTableVersion: Write => versions::batch_delete,

    CreatePartition: Write => partitions::create,
    BatchCreatePartition: Write => partitions::batch_create,
    GetPartition: Lookup => partitions::get,
    BatchGetPartition: Read => partitions::batch_get,
    GetPartitions: Read => partitions::list,
    UpdatePartition: Write => partitions::update,
    BatchUpdatePartition: Write => partitions::batch_update,
    DeletePartition: Write => partitions::delete,
    BatchDeletePartition: Write => partitions::batch_delete,

    CreatePartitionIndex: Write => partition_indexes::create,
    GetPartitionIndexes: Lookup => partition_indexes::list,
    DeletePartitionIndex: Write => partition_indexes::delete,

    GetColumnStatisticsForTable: Read => statistics::get_for_table,
    UpdateColumnStatisticsForTable: Write => statistics::update_for_table,
    DeleteColumnStatisticsForTable: Write => statistics::delete_for_table,
    GetColumnStatisticsForPartition: Read => statistics::get_for_partition,
    UpdateColumnStatisticsForPartition: Write => statistics::update_for_partition,
    DeleteColumnStatisticsForPartition: Write => statistics::delete_for_partition,

    CreateUserDefinedFunction: Write => functions::create,
    GetUserDefinedFunction: Lookup => functions::get,
    GetUserDefinedFunctions: Read => functions::list,
    UpdateUserDefinedFunction: Write => functions::update,
    DeleteUserDefinedFunction: Write => functions::delete,

    CreateConnection: Write => connections::create,
    GetConnection: Lookup => connections::get,
    GetConnections: Read => connections::list,
    UpdateConnection: Write => connections::update,
    DeleteConnection: Write => connections::delete,
    BatchDeleteConnection: Write => connections::batch_delete,

    GetTags: Lookup => tags::get,
    TagResource: Write => tags::add,
    UntagResource: Write => tags::remove,
}

/// The operation that an `X-Amz-Target` header names.
pub(crate) fn operation(target: Option<&str>) -> Result<&'static Operation, AwsError> {
    let name = target.and_then(|target| target.strip_prefix("AWSGlue.")).ok_or_else(|| {
        Code::UnknownOperation
            .because("The header X-Amz-Target must name an operation, as in AWSGlue.GetTable.")
    })?;
    let unknown = || {
        Code::UnknownOperation.because(format!(
            "The Glue operation {} is not implemented by lakebinder.",
            excerpt(name)
        ))
    };
    OPERATIONS.iter().find(|operation| operation.name == name).ok_or_else(unknown)
}
