//! Why a statement failed, under Trino's names for errors, or else PostgreSQL's.

use std::fmt;

use lakebinder_model::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

/// A position in the text of a statement. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

macro_rules! error_codes {
    ($($code:ident = $name:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum ErrorCode { $($code),* }

        impl ErrorCode {
            /// The name that clients see, such as `COLUMN_NOT_FOUND`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name),* }
            }
        }
    };
}

error_codes! {
    Internal = "GENERIC_INTERNAL_ERROR";
    Storage = "HIVE_FILESYSTEM_ERROR";
    Catalog = "HIVE_METASTORE_ERROR";
    Memory = "EXCEEDED_MEMORY_LIMIT";
    BatchSize = "EXCEEDED_MEMORY_LIMIT";
    WorkerLost = "REMOTE_TASK_ERROR";
    Time = "EXCEEDED_TIME_LIMIT";
    Limit = "EXCEEDED_LIMIT";
    TooComplex = "QUERY_TOO_COMPLEX";
    Cancelled = "USER_CANCELED";
    User = "GENERIC_USER_ERROR";
    DivisionByZero = "DIVISION_BY_ZERO";
    TypeMismatch = "TYPE_MISMATCH";
    Syntax = "SYNTAX_ERROR";
    ColumnNotFound = "COLUMN_NOT_FOUND";
    AmbiguousName = "AMBIGUOUS_NAME";
    NotAggregate = "EXPRESSION_NOT_AGGREGATE";
    NotScalar = "EXPRESSION_NOT_SCALAR";
    MissingColumnName = "MISSING_COLUMN_NAME";
    DuplicateColumnName = "DUPLICATE_COLUMN_NAME";
    ColumnTypeUnknown = "COLUMN_TYPE_UNKNOWN";
    InvalidCast = "INVALID_CAST_ARGUMENT";
    InvalidLiteral = "INVALID_LITERAL";
    InvalidParameters = "INVALID_PARAMETER_USAGE";
    OutOfRange = "NUMERIC_VALUE_OUT_OF_RANGE";
    InvalidArgument = "INVALID_FUNCTION_ARGUMENT";
    InvalidJsonPath = "INVALID_PATH";
    JsonInput = "JSON_INPUT_CONVERSION_ERROR";
    JsonPathEvaluation = "PATH_EVALUATION_ERROR";
    JsonValueResult = "JSON_VALUE_RESULT_ERROR";
    JsonOutput = "JSON_OUTPUT_CONVERSION_ERROR";
    MissingOrderBy = "MISSING_ORDER_BY";
    SubqueryRows = "SUBQUERY_MULTIPLE_ROWS";
    MergeMatches = "MERGE_TARGET_ROW_MULTIPLE_MATCHES";
    InvalidProperty = "INVALID_TABLE_PROPERTY";
    Constraint = "CONSTRAINT_VIOLATION";
    BadData = "HIVE_BAD_DATA";
    InvalidMetadata = "HIVE_INVALID_METADATA";
    InvalidPartitionValue = "HIVE_INVALID_PARTITION_VALUE";
    TooManyPartitions = "HIVE_TOO_MANY_OPEN_PARTITIONS";
    PathExists = "HIVE_PATH_ALREADY_EXISTS";
    AlreadyExists = "ALREADY_EXISTS";
    TableExists = "TABLE_ALREADY_EXISTS";
    InvalidIceberg = "ICEBERG_INVALID_METADATA";
    InvalidDelta = "DELTA_LAKE_INVALID_TABLE";
    IcebergCommit = "ICEBERG_COMMIT_ERROR";
    InvalidView = "INVALID_VIEW";
    StaleView = "VIEW_IS_STALE";
    NotSupported = "NOT_SUPPORTED";
    UnsupportedFormat = "HIVE_UNSUPPORTED_FORMAT";
    NotFound = "NOT_FOUND";
    CatalogNotFound = "CATALOG_NOT_FOUND";
    SchemaNotFound = "SCHEMA_NOT_FOUND";
    TableNotFound = "TABLE_NOT_FOUND";
    FunctionNotFound = "FUNCTION_NOT_FOUND";
    Denied = "PERMISSION_DENIED";
    Unauthenticated = "INVALID_PASSWORD";
    TooLong = "STRING_DATA_RIGHT_TRUNCATION";
    InvalidDateTime = "INVALID_DATETIME_FORMAT";
    UndefinedObject = "UNDEFINED_OBJECT";
    WrongObjectType = "WRONG_OBJECT_TYPE";
    DependentObjects = "DEPENDENT_OBJECTS_STILL_EXIST";
    SchemaExists = "SCHEMA_ALREADY_EXISTS";
    InTransaction = "ACTIVE_SQL_TRANSACTION";
    NoTransaction = "NO_ACTIVE_SQL_TRANSACTION";
    FailedTransaction = "IN_FAILED_SQL_TRANSACTION";
    ReadOnly = "READ_ONLY_SQL_TRANSACTION";
    NoSavepoint = "INVALID_SAVEPOINT_SPECIFICATION";
    Serialization = "SERIALIZATION_FAILURE";
    Deadlock = "DEADLOCK_DETECTED";
    NoStatement = "INVALID_SQL_STATEMENT_NAME";
    StatementExists = "DUPLICATE_PREPARED_STATEMENT";
    NoCursor = "INVALID_CURSOR_NAME";
    CursorExists = "DUPLICATE_CURSOR";
    Terminated = "ADMIN_SHUTDOWN";
    Protocol = "PROTOCOL_VIOLATION";
    TooManyConnections = "TOO_MANY_CONNECTIONS";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SqlError {
    pub code: ErrorCode,
    pub message: String,
    pub position: Option<Position>,
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> SqlError {
        SqlError { code: self, message: message.into(), position: None }
    }

    pub fn err<T>(self, message: impl Into<String>) -> Result<T> {
        Err(self.because(message))
    }

    /// Whether the SQL function `try` turns this error into NULL.
    pub fn is_caught_by_try(self) -> bool {
        matches!(
            self,
            Self::DivisionByZero
                | Self::InvalidDateTime
                | Self::InvalidCast
                | Self::InvalidArgument
                | Self::OutOfRange
        )
    }
}

pub fn unsupported<T>(what: impl fmt::Display) -> Result<T> {
    ErrorCode::NotSupported.err(format!("{what} is not implemented by lakebinder"))
}

pub fn bad_argument<T>(message: impl Into<String>) -> Result<T> {
    ErrorCode::InvalidArgument.err(message)
}

pub trait At {
    /// Says where in the statement an error arose, unless it knows already.
    fn at(self, position: Position) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: Position) -> Self {
        self.map_err(|error| SqlError { position: error.position.or(Some(position)), ..error })
    }
}

impl SqlError {
    /// The message after its line and column, without the error's name.
    pub fn message_with_position(&self) -> String {
        match self.position {
            Some(Position { line, column }) => format!("line {line}:{column}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code.name(), self.message_with_position())
    }
}

impl std::error::Error for SqlError {}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let code = match error.kind() {
            NotFound => ErrorCode::NotFound,
            AlreadyExists => ErrorCode::AlreadyExists,
            AccessDenied | Unauthenticated | SessionExpired | UnsupportedPermissionType => {
                ErrorCode::Denied
            }
            InvalidInput | InvalidState | Running | MalformedPolicy | StaleVersion => {
                ErrorCode::User
            }
            LimitExceeded => ErrorCode::Limit,
            Unsupported => ErrorCode::NotSupported,
            Cancelled => ErrorCode::Cancelled,
            Contention | Busy | Unavailable | StorageFull | OutcomeUnknown | Internal => {
                tracing::warn!(cause = error.for_log(), "the catalog failed a query");
                ErrorCode::Catalog
            }
        };
        code.because(error.message())
    }
}
