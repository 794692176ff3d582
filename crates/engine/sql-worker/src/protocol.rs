//! What a server and a worker say to each other.
//!
//! The server begins a statement, and gives one job at a time. While the worker is on a job it may make requests, each
//! of which gets a reply. A reply and the outcome of a job are an encoded `Result` of the type that the variant names.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::Arc;

use lakebinder_model::Timestamp;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_scan::delta::{DeltaLog, DeltaRequest};
use lakebinder_sql_scan::write::{ChangedRows, DeleteFormat, WriteSpec, WrittenFile};
use lakebinder_sql_scan::{AsOf, BATCH_ROWS, FilterPart, PruningPredicate, TableSpec, WantedFiles};
use lakebinder_sql_syntax::ast::{Expr, ObjectName, Query, RowChange};
use lakebinder_sql_syntax::{Dialect, SqlError, Type};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::remote::{Functions, Peers};

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message of all.
    Start {
        memory_bytes: usize,
        spill_folder: OsString,
    },
    /// Comes before each statement, and is answered with [`FromWorker::Ready`].
    Lease,
    Begin(Session),
    Job(Job),
    /// Begins the worker's part in a query that runs on several machines. Gives the `u16` port for its peers.
    Listen,
    Task(TaskJob),
    /// What another worker of the query has sent as [`FromWorker::Keys`].
    Keys(FilterPart),
    Reply(ByteBuf),
    /// How much of the machine's memory for queries the other queries leave this one.
    MemoryShare(usize),
    /// Memory is short, so until the statement ends the worker should keep none that it has freed.
    FreeEagerly,
    End,
}

#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    /// Nothing of an earlier statement is still running.
    Ready,
    Request(Request),
    Scanned {
        bytes: usize,
        rows: usize,
    },
    Batch(ByteBuf),
    /// For the scans of the query's other workers.
    Keys(FilterPart),
    Append {
        file: usize,
        bytes: ByteBuf,
    },
    Close {
        file: usize,
        written: Box<WrittenFile>,
    },
    Changed(ChangedRows),
    /// The size of its cache of files.
    Cached(usize),
    /// Where in the source, and not why, since the reason may quote data.
    Panicked(String),
    Done(ByteBuf),
    /// The answer to [`TaskJob::Finish`].
    Finished,
    /// A remote worker says why its process has ended.
    Failed(SqlError),
}

/// What a statement can ask about itself.
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub started_at: Timestamp,
    pub user: String,
    pub identity: String,
    pub catalog: String,
    pub database: String,
    /// `DEFAULT` stands for a parameter whose type the statement is to decide.
    pub parameters: Vec<Expr>,
    pub dialect: Dialect,
    pub zone: Zone,
}

/// A job that names no query or table works on the one that was planned last.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Gives a `(Value, Type)`. The value is NULL unless the expression is constant.
    Constant(Expr),
    /// Gives `Vec<PlannedColumn>`. A view's query takes no parameters.
    Plan {
        query: Box<Query>,
        scope: usize,
        is_view: bool,
    },
    /// Plans a query as rows of a table, of whose columns it fills the named ones. Gives `Vec<PlannedColumn>`.
    PlanInsert {
        query: Box<Query>,
        targets: Vec<Target>,
        named: Option<Vec<String>>,
    },
    /// Gives the `BTreeMap<usize, Type>` of the types that the plan has given to parameters.
    ParameterTypes,
    /// Plans a read of all columns. Gives `Vec<PlannedColumn>`.
    PlanFound(Found),
    /// Plans the rows for a [`WriteSpec::IcebergChange`]. Gives `Vec<PlannedColumn>`.
    PlanChange {
        table: Arc<TableSpec>,
        qualifier: [String; 3],
        change: Box<RowChange>,
        targets: Vec<Target>,
    },
    /// Plans a read of a changed table's columns, with their row lineage. Gives `Vec<PlannedColumn>`.
    PlanCopy(Arc<TableSpec>),
    /// Gives the `Option<PruningPredicate>` that is true of just the rows that the plan takes from its one table.
    ExactPredicate,
    /// Gives the `Vec<usize>` of [`DeleteFormat::write`].
    WriteDeletes(Arc<TableSpec>, DeleteFormat),
    /// Takes the name that each column will have. Gives `Vec<UsedSource>`.
    Lineage(Vec<String>),
    /// Makes the query's columns into those of a table.
    Arrange(Vec<Target>),
    Cast(Vec<Type>),
    /// Gives the optimised plan as a `String`.
    Explain,
    /// Optimises the plan and lists its files. Gives [`Prepared`].
    Prepare(Tuning),
    /// Sends the rows of the prepared plan, or writes them.
    Run(Option<WriteSpec>),
    /// Runs the prepared plan, and gives it with its metrics as a `String`.
    Analyze,
    /// Gives the plan for remote workers as a `Result<EncodedPlan, String>`, or why they cannot run it. They have `cores` each,
    /// and can read the local `folders`.
    Encode {
        tuning: Tuning,
        write: Option<WriteSpec>,
        cores: usize,
        folders: Vec<OsString>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum TaskJob {
    /// Starts to take tasks from the peers.
    Join(Task),
    /// Spreads an encoded plan over the peers, and sends its rows.
    Coordinate(ByteBuf),
    Finish,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub peers: Peers,
    /// This worker's position among the peers.
    pub own: usize,
    pub functions: Functions,
    pub cores: usize,
    pub tuning: Tuning,
    pub is_restricted: bool,
    /// A scan gets one more task for each such amount.
    pub bytes_per_task: u64,
}

/// What changes when a query is tried again.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tuning {
    pub batch_rows: usize,
    /// Whether joins sort their sides, which can spill, and build no hash table.
    pub sorts_joins: bool,
    /// Whether an entry of WITH that is used several times is computed once.
    pub shares_queries: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { batch_rows: BATCH_ROWS, sorts_joins: false, shares_queries: true }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub has_joins: bool,
    pub shares_queries: bool,
    /// Whether the query asks for the time or for random values.
    pub is_volatile: bool,
    /// The size of the files to read.
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedColumn {
    pub name: Option<String>,
    pub kind: Type,
}

/// A column that `INSERT` fills.
#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Type,
    pub default: Value<'static>,
    pub declared: Option<DeclaredColumn>,
}

/// What Redshift knows of a native table's column, and Iceberg does not.
#[derive(Clone, Serialize, Deserialize)]
pub struct DeclaredColumn {
    pub kind: Type,
    pub is_required: bool,
    pub default: Expr,
}

/// The lineage from one table or view.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UsedSource {
    pub source: usize,
    pub used: BTreeSet<String>,
    pub feeds: BTreeMap<String, BTreeSet<String>>,
}

/// The numbers are those that the server has given in earlier replies.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives [`Resolved`]. A scope says whose rights and which current database apply.
    Resolve {
        scope: usize,
        name: ObjectName,
        as_of: Option<AsOf>,
    },
    /// Says how planning the text of a view has ended, for the audit log.
    ViewPlanned {
        scope: usize,
        failure: Option<SqlError>,
    },
    /// Gives the `Rows` of a [`Found::Rows`].
    Rows {
        number: usize,
        predicate: PruningPredicate,
    },
    /// This and the rest are the methods of `ScanServer` and `WriteServer`.
    PartitionKeys {
        table: usize,
        predicate: PruningPredicate,
    },
    Files {
        table: usize,
        predicate: PruningPredicate,
        kept: Option<Vec<bool>>,
    },
    FilesOfEach(Vec<WantedFiles>),
    Delta(usize, DeltaRequest),
    MayRestart,
    OpenPartitions(Vec<Vec<String>>),
    Create {
        partition: Vec<String>,
        suffix: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Resolved {
    /// The catalog, the database and the name.
    pub qualifier: [String; 3],
    /// The number of the table or view in the lineage.
    pub source: Option<usize>,
    pub found: Found,
}

#[derive(Serialize, Deserialize)]
pub enum Found {
    Table(Arc<TableSpec>),
    /// One of Redshift's own tables, with its declared columns.
    Native {
        table: Arc<TableSpec>,
        columns: Vec<(String, Type)>,
    },
    Delta(DeltaLog),
    /// The values of these keys in the rows that the caller may see.
    VisiblePartitions {
        table: Arc<TableSpec>,
        keys: Vec<String>,
    },
    /// A table whose rows the server makes.
    Rows {
        number: usize,
        name: String,
        columns: Vec<(String, Type)>,
    },
    /// A view that runs with its reader's rights.
    View(View),
    /// A view that runs with another's rights, and whose hidden rows must stay hidden.
    ProtectedView(View),
}

#[derive(Serialize, Deserialize)]
pub struct View {
    /// For the names in its text.
    pub scope: usize,
    pub database: String,
    pub name: String,
    pub text: String,
    pub dialect: Dialect,
    /// Set for a view whose rows must not depend on its reader's time zone.
    pub is_in_utc: bool,
    pub columns: Vec<ViewColumn>,
}

#[derive(Serialize, Deserialize)]
pub struct ViewColumn {
    pub name: String,
    /// Empty where the query decides it.
    pub r#type: String,
}
