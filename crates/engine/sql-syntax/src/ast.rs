//! Statements as they are written. Names of objects are in lower case; those of columns keep theirs.

use lakebinder_model::filter::Comparison;
use lakebinder_model::{Column, Layout, Properties, RewriteSettings};
use serde::{Deserialize, Serialize};

use crate::error::Position;
use crate::json::JsonFunction;
use crate::types::Type;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectName {
    pub parts: Vec<String>,
    pub at: Position,
}

#[derive(Debug)]
pub enum Statement {
    Query(Query),
    Explain(Explain, Box<Statement>),
    CreateTableAs(CreateTableAs),
    CreateIceberg(CreateIceberg),
    DefineView(DefineView),
    Insert {
        table: ObjectName,
        columns: Option<Vec<String>>,
        query: Query,
    },
    Change(Box<RowChange>),
    Truncate(ObjectName),
    Optimize {
        table: ObjectName,
        condition: Option<Expr>,
        /// SQL has no words for them. The server's own compactions set them.
        settings: RewriteSettings,
    },
    Vacuum(ObjectName),
    Unload {
        query: Query,
        to: String,
        options: Options,
    },
    CreateView {
        name: ObjectName,
        replaces: bool,
        comment: Option<String>,
        query: Query,
        text: String,
    },
    Prepare {
        name: String,
        text: String,
    },
    Execute {
        name: String,
        arguments: Vec<Expr>,
    },
    Deallocate(String),
    CreateDatabase {
        name: ObjectName,
        if_not_exists: bool,
        comment: Option<String>,
        location: Option<String>,
        properties: Properties,
    },
    AlterDatabase(ObjectName, Properties),
    DropDatabase {
        name: ObjectName,
        if_exists: bool,
        cascades: bool,
    },
    CreateTable(Box<CreateTable>),
    AlterTable(ObjectName, AlterTableAction),
    Drop {
        name: ObjectName,
        is_view: bool,
        if_exists: bool,
    },
    Repair(ObjectName),
    Show(Show),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Explain {
    pub kind: ExplainType,
    pub format: ExplainFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ExplainType {
    Logical,
    #[default]
    Distributed,
    Validate,
    Io,
    /// Runs the query.
    Analyze,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ExplainFormat {
    #[default]
    Text,
    Json,
    Graphviz,
}

/// `DELETE`, `UPDATE` or `MERGE`. The first two have one clause, and only Redshift's `UPDATE` a source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowChange {
    pub table: ObjectName,
    pub alias: Option<Alias>,
    pub source: Option<Relation>,
    /// That of `ON`, or of `WHERE`.
    pub condition: Option<Expr>,
    pub clauses: Vec<MergeClause>,
    pub is_merge: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeClause {
    pub condition: Option<Expr>,
    pub action: RowAction,
    pub at: Position,
}

/// An insert is for a source row that matches nothing, and the others are for a row of the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RowAction {
    Delete,
    Update { columns: Vec<String>, values: Vec<Expr> },
    Insert { columns: Option<Vec<String>>, values: Vec<Expr> },
}

impl RowChange {
    pub fn delete(table: ObjectName, alias: Option<Alias>, condition: Option<Expr>) -> Self {
        let clauses =
            vec![MergeClause { condition: None, action: RowAction::Delete, at: table.at }];
        Self { table, alias, source: None, condition, clauses, is_merge: false }
    }

    /// The word that the statement starts with.
    pub fn verb(&self) -> &'static str {
        match &self.clauses[..] {
            _ if self.is_merge => "MERGE",
            [MergeClause { action: RowAction::Delete, .. }] => "DELETE",
            _ => "UPDATE",
        }
    }

    pub fn only_inserts(&self) -> bool {
        self.clauses.iter().all(|it| matches!(it.action, RowAction::Insert { .. }))
    }
}

/// The entries of `WITH (...)`.
pub type Options = Vec<(String, Expr)>;

/// Keys with their values.
pub type PartitionSpec = Vec<(String, String)>;

#[derive(Debug)]
pub struct CreateTableAs {
    pub name: ObjectName,
    pub if_not_exists: bool,
    pub columns: Option<Vec<String>>,
    pub comment: Option<String>,
    pub options: Options,
    pub query: Query,
    pub has_data: bool,
}

#[derive(Debug)]
pub struct CreateTable {
    pub name: ObjectName,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub keys: Vec<Column>,
    pub layout: Layout,
    pub location: Option<String>,
    pub properties: Properties,
}

#[derive(Debug)]
pub struct CreateIceberg {
    pub name: ObjectName,
    pub if_not_exists: bool,
    pub columns: Vec<TypedColumn>,
    pub comment: Option<String>,
    pub partitioning: Vec<PartitionTerm>,
    pub location: Option<String>,
    pub properties: Properties,
}

/// A change of a multi-dialect view.
#[derive(Debug)]
pub struct DefineView {
    pub name: ObjectName,
    pub action: lakebinder_model::ViewAction,
    pub replaces: bool,
    pub if_not_exists: bool,
    pub is_forced: bool,
    pub shows_json: bool,
    /// The query and its text.
    pub query: Option<(Query, String)>,
}

impl DefineView {
    pub(crate) fn altered(
        name: ObjectName,
        action: lakebinder_model::ViewAction,
        is_forced: bool,
        query: Option<(Query, String)>,
    ) -> Self {
        Self {
            name,
            action,
            replaces: false,
            if_not_exists: false,
            is_forced,
            shows_json: false,
            query,
        }
    }
}

#[derive(Debug)]
pub struct TypedColumn {
    pub name: String,
    pub kind: Type,
    pub is_required: bool,
    pub comment: Option<String>,
}

#[derive(Debug)]
pub struct PartitionTerm {
    pub column: String,
    pub transform: PartitionTransform,
}

#[derive(Debug)]
pub struct SortTerm {
    pub term: PartitionTerm,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

/// One of Iceberg's partition transforms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartitionTransform {
    Identity,
    Year,
    Month,
    Day,
    Hour,
    Bucket(u32),
    Truncate(u32),
}

#[derive(Debug)]
pub enum AlterTableAction {
    Rename(ObjectName),
    SetProperties(Properties),
    UnsetProperties {
        if_exists: bool,
        keys: Vec<String>,
    },
    SetLocation(Option<PartitionSpec>, String),
    /// Without a library, the SerDe stays and only gets the properties.
    SetSerDe {
        partition: Option<PartitionSpec>,
        library: Option<String>,
        properties: Properties,
    },
    Columns(Option<PartitionSpec>, ColumnChange),
    AddPartitions {
        if_not_exists: bool,
        partitions: Vec<(PartitionSpec, Option<String>)>,
    },
    DropPartitions {
        if_exists: bool,
        partitions: Vec<Vec<(String, Comparison, String)>>,
    },
    RenamePartition(PartitionSpec, PartitionSpec),
}

#[derive(Clone, Debug)]
pub enum ColumnChange {
    Drop(String),
    Add(Vec<Column>),
    Replace(Vec<Column>),
    /// `after` is `Some(None)` for `FIRST`.
    Change {
        old: String,
        new: Column,
        after: Option<Option<String>>,
    },
}

#[derive(Debug)]
pub enum Show {
    Databases(Option<ObjectName>, Option<String>),
    Tables {
        database: Option<ObjectName>,
        pattern: Option<String>,
        only_views: bool,
    },
    Columns(ObjectName),
    Partitions(ObjectName),
    Properties(ObjectName, Option<String>),
    CreateTable(ObjectName),
    CreateView(ObjectName),
    Describe {
        table: ObjectName,
        is_detailed: bool,
        partition: Option<PartitionSpec>,
        column: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub with: Vec<NamedQuery>,
    pub body: Box<Body>,
    pub order: Vec<SortKey>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
    /// Whether the rows that sort like the last one within the limit are kept too.
    pub keeps_ties: bool,
    pub at: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedQuery {
    pub alias: Alias,
    pub may_recurse: bool,
    pub query: Query,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<Expr>),
    Nested(Query),
    /// Only a union has more than two parts.
    Set {
        operator: SetOperator,
        keeps_all: bool,
        parts: Vec<Body>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Select {
    pub is_distinct: bool,
    pub items: Vec<Item>,
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    /// Each element is a list of grouping sets, and the elements multiply.
    pub groups: Option<Vec<Vec<Vec<Expr>>>>,
    /// `GROUP BY DISTINCT`
    pub has_distinct_sets: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
    pub qualify: Option<Expr>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    /// `*`, or that of a relation or a row.
    All(Option<Expr>),
    One(Expr, Option<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alias {
    pub name: String,
    pub columns: Option<Vec<String>>,
    pub at: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Relation {
    Table(ObjectName),
    /// `FOR TIMESTAMP AS OF` or `FOR VERSION AS OF`
    AsOf {
        name: ObjectName,
        is_by_time: bool,
        point: Expr,
    },
    Query(Query),
    /// A query that can use the columns of the relations before it.
    Lateral(Query),
    Unnest {
        collections: Vec<Expr>,
        has_ordinality: bool,
    },
    Aliased(Box<Relation>, Alias),
    /// `TABLESAMPLE`, with its percentage.
    Sample(Box<Relation>, Expr),
    Join(Box<Join>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Relation,
    pub right: Relation,
    pub on: Option<Expr>,
    pub using: Vec<String>,
    pub at: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub at: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExprKind {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    /// As in `DATE '2025-01-31'`, with the type's name in lower case.
    Typed(String, String),
    /// An interval's text, its first unit and its last unit.
    Interval(String, String, String),
    Parameter(usize),
    /// Redshift's `DEFAULT`, where a column is given a value.
    Default,
    Name(String),
    Field(Expr, String),
    Subscript(Expr, Expr),
    Arithmetic(char, Expr, Expr),
    Compare(Comparison, Expr, Expr),
    DistinctFrom(Expr, Expr),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Expr),
    IsNull(Expr),
    Between(Expr, Expr, Expr),
    InList(Expr, Vec<Expr>),
    /// `IN` is `= ANY`.
    Any(Comparison, Expr, Query),
    All(Comparison, Expr, Query),
    Like(Expr, Expr, Option<Expr>),
    Exists(Query),
    Subquery(Query),
    Case {
        subject: Option<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    Cast {
        value: Expr,
        to: Type,
        is_try: bool,
    },
    Array(Vec<Expr>),
    Row(Vec<Expr>),
    Lambda(Vec<String>, Expr),
    Call(Call),
    Json(JsonFunction, Vec<Expr>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    pub order: Vec<SortKey>,
    pub filter: Option<Expr>,
    pub ignores_nulls: bool,
    pub over: Option<Window>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    pub extends: Option<String>,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    /// `rows`, `range` or `groups`, with a start and an end.
    pub frame: Option<(FrameUnits, Bound, Bound)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// Without a distance it is unbounded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

/// The name of the relation that holds the values of a select list's functions that give several rows.
pub const UNNESTED: &str = "$unnested";

impl Query {
    pub fn of(body: Body, at: Position) -> Self {
        let (with, order) = (Vec::new(), Vec::new());
        Self { with, body: body.into(), order, offset: None, limit: None, keeps_ties: false, at }
    }
}

impl ExprKind {
    pub fn at(self, at: Position) -> Expr {
        Expr { kind: Box::new(self), at }
    }

    pub fn call(name: &str, arguments: Vec<Expr>) -> Self {
        Self::Call(Call { name: name.to_owned(), arguments, ..Call::default() })
    }
}

impl Expr {
    /// The parts of `a.b.c`, in lower case.
    pub fn path(&self) -> Option<Vec<String>> {
        match &*self.kind {
            ExprKind::Name(name) => Some(vec![name.to_lowercase()]),
            ExprKind::Field(base, name) => Some([base.path()?, vec![name.to_lowercase()]].concat()),
            _ => None,
        }
    }
}
