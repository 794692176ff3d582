//! Why a query failed, under the names that Athena gives.

use std::fmt;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use lakebinder_model::{Error, ErrorKind, QueryFailure};

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

macro_rules! faults {
    ($($fault:ident = $name:literal, $number:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault { $($fault),* }

        impl Fault {
            /// With Athena's `ErrorType`, which is below 1000 where the user is not at fault.
            fn name_and_number(self) -> (&'static str, i32) {
                match self { $(Self::$fault => ($name, $number)),* }
            }
        }
    };
}

faults! {
    Internal = "GENERIC_INTERNAL_ERROR", 100;
    Storage = "HIVE_FILESYSTEM_ERROR", 304;
    Catalog = "HIVE_METASTORE_ERROR", 402;
    Memory = "EXCEEDED_MEMORY_LIMIT", 1000;
    Time = "EXCEEDED_TIME_LIMIT", 1000;
    Limit = "EXCEEDED_LIMIT", 1000;
    TooComplex = "QUERY_TOO_COMPLEX", 1000;
    Cancelled = "USER_CANCELED", 1000;
    User = "GENERIC_USER_ERROR", 1000;
    DivisionByZero = "DIVISION_BY_ZERO", 1001;
    TypeMismatch = "TYPE_MISMATCH", 1002;
    Syntax = "SYNTAX_ERROR", 1006;
    ColumnNotFound = "COLUMN_NOT_FOUND", 1006;
    AmbiguousName = "AMBIGUOUS_NAME", 1006;
    NotAggregate = "EXPRESSION_NOT_AGGREGATE", 1006;
    NotScalar = "EXPRESSION_NOT_SCALAR", 1006;
    MissingColumnName = "MISSING_COLUMN_NAME", 1006;
    DuplicateColumnName = "DUPLICATE_COLUMN_NAME", 1006;
    ColumnTypeUnknown = "COLUMN_TYPE_UNKNOWN", 1006;
    InvalidCast = "INVALID_CAST_ARGUMENT", 1100;
    InvalidLiteral = "INVALID_LITERAL", 1100;
    InvalidParameters = "INVALID_PARAMETER_USAGE", 1100;
    OutOfRange = "NUMERIC_VALUE_OUT_OF_RANGE", 1100;
    InvalidArgument = "INVALID_FUNCTION_ARGUMENT", 1106;
    SubqueryRows = "SUBQUERY_MULTIPLE_ROWS", 1100;
    InvalidProperty = "INVALID_TABLE_PROPERTY", 1100;
    Constraint = "CONSTRAINT_VIOLATION", 1100;
    BadData = "HIVE_BAD_DATA", 1100;
    InvalidMetadata = "HIVE_INVALID_METADATA", 1100;
    InvalidPartitionValue = "HIVE_INVALID_PARTITION_VALUE", 1100;
    TooManyPartitions = "HIVE_TOO_MANY_OPEN_PARTITIONS", 1100;
    PathExists = "HIVE_PATH_ALREADY_EXISTS", 1110;
    AlreadyExists = "ALREADY_EXISTS", 1110;
    TableExists = "TABLE_ALREADY_EXISTS", 1110;
    InvalidIceberg = "ICEBERG_INVALID_METADATA", 1100;
    IcebergCommit = "ICEBERG_COMMIT_ERROR", 233;
    InvalidView = "INVALID_VIEW", 1100;
    StaleView = "VIEW_IS_STALE", 1100;
    NotSupported = "NOT_SUPPORTED", 1200;
    UnsupportedFormat = "HIVE_UNSUPPORTED_FORMAT", 1200;
    NotFound = "NOT_FOUND", 1301;
    CatalogNotFound = "CATALOG_NOT_FOUND", 1301;
    SchemaNotFound = "SCHEMA_NOT_FOUND", 1301;
    TableNotFound = "TABLE_NOT_FOUND", 1301;
    FunctionNotFound = "FUNCTION_NOT_FOUND", 1303;
    Denied = "PERMISSION_DENIED", 1500;
}

#[derive(Clone, Debug)]
pub struct SqlError {
    pub fault: Fault,
    pub message: String,
    pub position: Option<Position>,
}

impl Fault {
    pub(crate) fn because(self, message: impl Into<String>) -> SqlError {
        SqlError { fault: self, message: message.into(), position: None }
    }

    pub(crate) fn err<T>(self, message: impl Into<String>) -> Result<T> {
        Err(self.because(message))
    }

    /// Whether `try` makes a NULL of it.
    pub(crate) fn is_of_a_value(self) -> bool {
        matches!(
            self,
            Self::DivisionByZero | Self::InvalidCast | Self::InvalidArgument | Self::OutOfRange
        )
    }
}

pub(crate) fn unsupported<T>(what: impl fmt::Display) -> Result<T> {
    Fault::NotSupported.err(format!("{what} is not implemented by lakebinder"))
}

pub(crate) fn bad_argument<T>(message: impl Into<String>) -> Result<T> {
    Fault::InvalidArgument.err(message)
}

pub(crate) trait At {
    /// Says where in the statement an error arose, unless it knows already.
    fn at(self, position: Position) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: Position) -> Self {
        self.map_err(|error| SqlError { position: error.position.or(Some(position)), ..error })
    }
}

impl SqlError {
    /// Without the name.
    pub fn located(&self) -> String {
        match self.position {
            Some(Position { line, column }) => format!("line {line}:{column}: {}", self.message),
            None => self.message.clone(),
        }
    }

    pub(crate) fn failure(&self) -> QueryFailure {
        let (name, number) = self.fault.name_and_number();
        QueryFailure { name: name.to_owned(), number, message: self.located() }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.fault.name_and_number().0, self.located())
    }
}

impl std::error::Error for SqlError {}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let fault = match error.kind() {
            NotFound => Fault::NotFound,
            AlreadyExists => Fault::AlreadyExists,
            AccessDenied | Unauthenticated | SessionExpired | EngineTooWeak => Fault::Denied,
            InvalidInput | InvalidState | Running | MalformedPolicy | StaleVersion => Fault::User,
            LimitExceeded => Fault::Limit,
            Unsupported => Fault::NotSupported,
            Cancelled => Fault::Cancelled,
            Contention | Busy | Unavailable | StorageFull | OutcomeUnknown | Internal => {
                tracing::warn!(cause = error.for_log(), "the catalog failed a query");
                Fault::Catalog
            }
        };
        fault.because(error.message())
    }
}

impl From<SqlError> for DataFusionError {
    fn from(error: SqlError) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<ArrowError> for SqlError {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        let mut chain = std::iter::successors(Some(first), |error| error.source());
        if let Some(own) = chain.find_map(|error| error.downcast_ref::<Self>()) {
            return own.clone();
        }
        match error.find_root() {
            DataFusionError::ResourcesExhausted(cause) => {
                tracing::info!(cause, "a query ran out of room");
                Fault::Memory.because("The query needs more memory than --query-memory leaves it, or more room to spill")
            }
            DataFusionError::NotImplemented(what) | DataFusionError::Plan(what) => {
                let what = lakebinder_model::excerpt(what);
                Fault::NotSupported.because(format!("lakebinder cannot run this query: {what}"))
            }
            DataFusionError::ArrowError(cause, _) => match &**cause {
                ArrowError::DivideByZero => Fault::DivisionByZero.because("Division by zero"),
                ArrowError::ArithmeticOverflow(what) => Fault::OutOfRange.because(what),
                other => Fault::Internal.because(other.to_string()),
            },
            other => Fault::Internal.because(other.strip_backtrace()),
        }
    }
}
