//! How a Thrift call that failed or was denied shows in the audit.

use lakebinder_model::{CallFailure, Caller, Error, ErrorKind};

/// IAM actions by prefix of the method name. The first match is used.
const ACTIONS: &[(&str, &[&str])] = &[
    ("create_database", &["glue:CreateDatabase"]),
    ("alter_database", &["glue:UpdateDatabase"]),
    ("drop_database", &["glue:DeleteDatabase"]),
    ("get_databases", &["glue:GetDatabases"]),
    ("get_all_databases", &["glue:GetDatabases"]),
    ("get_database", &["glue:GetDatabase"]),
    ("create_table", &["glue:CreateTable"]),
    ("alter_table", &["glue:UpdateTable"]),
    ("drop_table", &["glue:DeleteTable"]),
    ("get_table_column_statistics", &["glue:GetColumnStatisticsForTable"]),
    ("get_table_statistics", &["glue:GetColumnStatisticsForTable"]),
    ("get_table_meta", &["glue:GetTables"]),
    ("get_table_names", &["glue:GetTables"]),
    ("get_tables", &["glue:GetTables"]),
    ("get_all_tables", &["glue:GetTables"]),
    ("get_table", &["glue:GetTable"]),
    ("get_fields", &["glue:GetTable"]),
    ("get_schema", &["glue:GetTable"]),
    ("add_partition", &["glue:CreatePartition"]),
    ("alter_partition", &["glue:UpdatePartition"]),
    ("rename_partition", &["glue:UpdatePartition"]),
    ("drop_partition", &["glue:DeletePartition"]),
    ("get_partition_column_statistics", &["glue:GetColumnStatisticsForPartition"]),
    ("get_partitions_statistics", &["glue:GetColumnStatisticsForPartition"]),
    ("get_partition", &["glue:GetPartitions"]),
    ("get_num_partitions", &["glue:GetPartitions"]),
    ("fetch_partition", &["glue:GetPartitions"]),
    ("update_table_column", &["glue:UpdateColumnStatisticsForTable"]),
    ("update_partition_column", &["glue:UpdateColumnStatisticsForPartition"]),
    ("delete_table_column", &["glue:DeleteColumnStatisticsForTable"]),
    ("delete_partition_column", &["glue:DeleteColumnStatisticsForPartition"]),
    ("create_function", &["glue:CreateUserDefinedFunction"]),
    ("alter_function", &["glue:UpdateUserDefinedFunction"]),
    ("drop_function", &["glue:DeleteUserDefinedFunction"]),
    ("get_functions", &["glue:GetUserDefinedFunctions"]),
    ("get_all_functions", &["glue:GetUserDefinedFunctions"]),
    ("get_function", &["glue:GetUserDefinedFunction"]),
];

/// The IAM action of the equivalent Glue call, if there is one.
pub(crate) fn action_of(method: &str) -> &'static [&'static str] {
    ACTIONS.iter().find(|(start, _)| method.starts_with(start)).map_or(&[], |it| it.1)
}

/// The client sees a hidden object as missing or empty, but the audit log records the denial.
pub(crate) fn failure_of(caller: Option<&Caller>, error: Option<&Error>) -> Option<CallFailure> {
    let may_be_masked = |caller: &&Caller| match error {
        Some(error) => error.kind() == ErrorKind::NotFound,
        None => !caller.trace.has_changed(),
    };
    let masked = caller.filter(may_be_masked).and_then(|it| it.trace.take_denial());
    masked.as_ref().or(error).map(|error| CallFailure {
        code: format!("{:?}", error.kind()),
        message: (error.kind() == ErrorKind::AccessDenied).then(|| error.to_string()),
    })
}
