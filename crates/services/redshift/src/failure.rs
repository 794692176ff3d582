//! PostgreSQL's codes for errors.

use lakebinder_model::{Error, ErrorKind, ErrorObject};
use lakebinder_sql_syntax::{ErrorCode, SqlError};

/// For an error of the catalog about Redshift's own objects.
pub(crate) fn failure(error: Error) -> SqlError {
    let code = match (error.kind(), error.object()) {
        (ErrorKind::NotFound, Some(ErrorObject::Database)) => ErrorCode::SchemaNotFound,
        (ErrorKind::NotFound, Some(ErrorObject::Table)) => ErrorCode::TableNotFound,
        (ErrorKind::AlreadyExists, Some(ErrorObject::Database)) => ErrorCode::SchemaExists,
        (ErrorKind::AlreadyExists, Some(ErrorObject::Table)) => ErrorCode::TableExists,
        (ErrorKind::AlreadyExists, Some(ErrorObject::Column)) => ErrorCode::DuplicateColumnName,
        (ErrorKind::InvalidState, _) => ErrorCode::DependentObjects,
        (ErrorKind::StaleVersion, _) => ErrorCode::Serialization,
        (ErrorKind::Unauthenticated | ErrorKind::SessionExpired, _) => ErrorCode::Unauthenticated,
        _ => return error.into(),
    };
    code.because(error.message())
}

pub fn sql_state(code: ErrorCode) -> &'static str {
    use ErrorCode::*;
    match code {
        Protocol => "08P01",
        NotSupported | UnsupportedFormat => "0A000",
        SubqueryRows | MergeMatches => "21000",
        User | InvalidPartitionValue | JsonPathEvaluation | JsonValueResult | JsonOutput => "22000",
        TooLong => "22001",
        OutOfRange => "22003",
        InvalidDateTime => "22007",
        DivisionByZero => "22012",
        InvalidArgument | InvalidProperty | InvalidJsonPath => "22023",
        InvalidCast | InvalidLiteral | JsonInput => "22P02",
        Constraint => "23502",
        InTransaction => "25001",
        ReadOnly => "25006",
        NoTransaction => "25P01",
        FailedTransaction => "25P02",
        NoStatement => "26000",
        Unauthenticated => "28P01",
        DependentObjects => "2BP01",
        NoCursor => "34000",
        NoSavepoint => "3B001",
        CatalogNotFound => "3D000",
        SchemaNotFound => "3F000",
        Serialization | IcebergCommit => "40001",
        Deadlock => "40P01",
        Denied => "42501",
        Syntax | MissingOrderBy | MissingColumnName => "42601",
        DuplicateColumnName => "42701",
        AmbiguousName => "42702",
        ColumnNotFound => "42703",
        UndefinedObject | NotFound => "42704",
        AlreadyExists | PathExists => "42710",
        NotAggregate | NotScalar => "42803",
        TypeMismatch => "42804",
        WrongObjectType => "42809",
        FunctionNotFound => "42883",
        TableNotFound => "42P01",
        InvalidParameters => "42P02",
        CursorExists => "42P03",
        StatementExists => "42P05",
        SchemaExists => "42P06",
        TableExists => "42P07",
        InvalidView | StaleView => "42P17",
        ColumnTypeUnknown => "42P18",
        Memory | BatchSize => "53200",
        TooManyConnections => "53300",
        Limit | TooManyPartitions => "54000",
        TooComplex => "54001",
        Cancelled | Time => "57014",
        Terminated => "57P01",
        Catalog | WorkerLost => "58000",
        Storage => "58030",
        Internal => "XX000",
        BadData | InvalidMetadata | InvalidIceberg | InvalidDelta => "XX001",
    }
}
