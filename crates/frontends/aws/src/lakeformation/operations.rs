use super::{
    assignments, credentials, expressions, filters, locations, opt_ins, permissions, settings, tags,
};
use crate::operations::operations;

operations! {
    "lakeformation" in Json;

    GetDataLakeSettings: Read => settings::get,
    PutDataLakeSettings: Write => settings::put,
    GetDataLakePrincipal: Lookup => settings::principal,

    GetTemporaryGlueTableCredentials or GetDataAccess: Files => credentials::of_table,
    GetTemporaryGluePartitionCredentials or GetDataAccess: Files => credentials::of_partition,

    GrantPermissions: Write => permissions::grant,
    BatchGrantPermissions: Write => permissions::batch_grant,
    RevokePermissions: Write => permissions::revoke,
    BatchRevokePermissions: Write => permissions::batch_revoke,
    ListPermissions: Read => permissions::list,

    CreateLakeFormationOptIn: Write => opt_ins::create,
    ListLakeFormationOptIns: Read => opt_ins::list,
    DeleteLakeFormationOptIn: Write => opt_ins::delete,

    CreateLFTag: Write => tags::create,
    GetLFTag: Read => tags::get,
    ListLFTags: Read => tags::list,
    UpdateLFTag: Write => tags::update,
    DeleteLFTag: Write => tags::delete,

    AddLFTagsToResource: Write => assignments::add,
    GetResourceLFTags: Read => assignments::get,
    RemoveLFTagsFromResource: Write => assignments::remove,
    SearchDatabasesByLFTags: Read => assignments::search_databases,
    SearchTablesByLFTags: Read => assignments::search_tables,

    CreateLFTagExpression: Write => expressions::create,
    GetLFTagExpression: Read => expressions::get,
    ListLFTagExpressions: Read => expressions::list,
    UpdateLFTagExpression: Write => expressions::update,
    DeleteLFTagExpression: Write => expressions::delete,

    CreateDataCellsFilter: Write => filters::create,
    GetDataCellsFilter: Read => filters::get,
    ListDataCellsFilter: Read => filters::list,
    UpdateDataCellsFilter: Write => filters::update,
    DeleteDataCellsFilter: Write => filters::delete,

    RegisterResource: Write => locations::register,
    DescribeResource: Read => locations::describe,
    ListResources: Read => locations::list,
    UpdateResource: Write => locations::update,
    DeregisterResource: Write => locations::deregister,
}
