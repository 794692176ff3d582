use super::{catalogs, metadata, queries, saved, tags, work_groups};
use crate::operations::operations;

operations! {
    "athena" in Json;

    StartQueryExecution: Write => queries::start,
    StopQueryExecution: Write => queries::stop,
    GetQueryExecution: Lookup => queries::get { wait: queries::wait_if_recent },
    BatchGetQueryExecution: Read => queries::get_many,
    ListQueryExecutions: Read => queries::list,
    GetQueryRuntimeStatistics: Lookup => queries::statistics,
    GetQueryResults: Outbound => queries::results,

    CreateWorkGroup: Write => work_groups::create,
    GetWorkGroup: Lookup => work_groups::get,
    ListWorkGroups: Read => work_groups::list,
    UpdateWorkGroup: Write => work_groups::update,
    DeleteWorkGroup: Write => work_groups::delete,
    ListEngineVersions: Lookup => work_groups::engine_versions,

    CreateNamedQuery: Write => saved::create_query,
    GetNamedQuery: Lookup => saved::get_query,
    BatchGetNamedQuery: Read => saved::get_queries,
    ListNamedQueries: Read => saved::list_queries,
    UpdateNamedQuery: Write => saved::update_query,
    DeleteNamedQuery: Write => saved::delete_query,

    CreatePreparedStatement: Write => saved::create_statement,
    GetPreparedStatement: Lookup => saved::get_statement,
    BatchGetPreparedStatement: Read => saved::get_statements,
    ListPreparedStatements: Read => saved::list_statements,
    UpdatePreparedStatement: Write => saved::update_statement,
    DeletePreparedStatement: Write => saved::delete_statement,

    CreateDataCatalog: Write => catalogs::create,
    GetDataCatalog: Lookup => catalogs::get,
    ListDataCatalogs: Read => catalogs::list,
    UpdateDataCatalog: Write => catalogs::update,
    DeleteDataCatalog: Write => catalogs::delete,

    GetDatabase: Read => metadata::get_database,
    ListDatabases: Read => metadata::list_databases,
    GetTableMetadata: Read => metadata::get_table,
    ListTableMetadata: Read => metadata::list_tables,

    TagResource: Write => tags::add,
    UntagResource: Write => tags::remove,
    ListTagsForResource: Lookup => tags::list,
}
