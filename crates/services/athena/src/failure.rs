//! Athena's categories of errors.

use lakebinder_model::QueryFailure;
use lakebinder_sql_syntax::{ErrorCode, SqlError};

/// Converts an error to the form that is stored with the query.
pub(crate) fn failure_of(error: &SqlError) -> QueryFailure {
    QueryFailure {
        name: error.code.name().to_owned(),
        number: error_type(error.code),
        message: error.message_with_position(),
    }
}

/// Athena's `ErrorType`. It is below 1000 for errors of the system, and from 1000 for those of the user.
fn error_type(code: ErrorCode) -> i32 {
    use ErrorCode::*;
    match code {
        Internal | WorkerLost => 100,
        IcebergCommit => 233,
        Storage => 304,
        Catalog => 402,
        Memory | BatchSize | Time | Limit | TooComplex | Cancelled | User => 1000,
        DivisionByZero => 1001,
        TypeMismatch => 1002,
        Syntax | ColumnNotFound | AmbiguousName | NotAggregate | NotScalar | MissingColumnName
        | DuplicateColumnName | ColumnTypeUnknown | MissingOrderBy | InvalidJsonPath => 1006,
        InvalidCast
        | InvalidLiteral
        | InvalidParameters
        | OutOfRange
        | SubqueryRows
        | InvalidProperty
        | Constraint
        | BadData
        | InvalidMetadata
        | InvalidPartitionValue
        | TooManyPartitions
        | InvalidIceberg
        | InvalidDelta
        | MergeMatches
        | InvalidView
        | StaleView => 1100,
        InvalidArgument | JsonInput | JsonPathEvaluation | JsonValueResult | JsonOutput => 1106,
        PathExists | AlreadyExists | TableExists => 1110,
        NotSupported | UnsupportedFormat => 1200,
        NotFound | CatalogNotFound | SchemaNotFound | TableNotFound => 1301,
        FunctionNotFound => 1303,
        Denied => 1500,
        // The others are Redshift's, and come only from the functions that both dialects share.
        _ => 1100,
    }
}
