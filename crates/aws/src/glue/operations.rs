use super::{
    classifiers, connections, crawlers, crawls, databases, functions, partition_indexes,
    partitions, search, statistics, tables, tags, unfiltered, versions,
};
use crate::operations::operations;

operations! {
    "glue" in Json;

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

    GetColumnStatisticsForTable or GetTable: Read => statistics::get_for_table,
    UpdateColumnStatisticsForTable or UpdateTable: Write => statistics::update_for_table,
    DeleteColumnStatisticsForTable or DeleteTable: Write => statistics::delete_for_table,
    GetColumnStatisticsForPartition or GetPartition: Read => statistics::get_for_partition,
    UpdateColumnStatisticsForPartition or UpdatePartition: Write => statistics::update_for_partition,
    DeleteColumnStatisticsForPartition or DeletePartition: Write => statistics::delete_for_partition,

    GetUnfilteredTableMetadata or GetTable: Read => unfiltered::table,
    GetUnfilteredPartitionMetadata or GetPartition: Read => unfiltered::partition,
    GetUnfilteredPartitionsMetadata or GetPartitions: Read => unfiltered::partitions,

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
    TestConnection: Outbound => connections::test,

    CreateCrawler: Write => crawlers::create,
    GetCrawler: Lookup => crawlers::get,
    GetCrawlers: Read => crawlers::list,
    BatchGetCrawlers: Read => crawlers::batch_get,
    ListCrawlers: Read => crawlers::list_names,
    UpdateCrawler: Write => crawlers::update,
    DeleteCrawler: Write => crawlers::delete,
    StartCrawler: Write => crawls::start,
    StopCrawler: Write => crawls::stop,
    ListCrawls: Read => crawls::list,
    GetCrawlerMetrics: Read => crawls::metrics,
    UpdateCrawlerSchedule: Write => crawls::update_schedule,
    StartCrawlerSchedule: Write => crawls::start_schedule,
    StopCrawlerSchedule: Write => crawls::stop_schedule,

    CreateClassifier: Write => classifiers::create,
    GetClassifier: Lookup => classifiers::get,
    GetClassifiers: Read => classifiers::list,
    UpdateClassifier: Write => classifiers::update,
    DeleteClassifier: Write => classifiers::delete,

    GetTags: Lookup => tags::get,
    TagResource: Write => tags::add,
    UntagResource: Write => tags::remove,
}
