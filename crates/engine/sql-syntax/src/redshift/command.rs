//! Redshift's statements, as they are written. Every name is in lower case.

use lakebinder_model::redshift::{Constraint, Privileges};

use crate::ast::{AlterTableAction, Explain, Expr, ObjectName, Query, RowChange, Statement};
use crate::types::Type;

#[derive(Debug)]
pub struct ParsedCommand {
    pub command: Command,
    /// The highest `$n` in it.
    pub parameters: usize,
    /// Where parameters are written as `:name`, their names in the order of their numbers.
    pub parameter_names: Vec<String>,
}

#[derive(Debug)]
pub enum Command {
    Query(Query),
    Explain(Explain, Box<Command>),
    Insert {
        table: ObjectName,
        columns: Option<Vec<String>>,
        query: Query,
    },
    Change(Box<RowChange>),
    Truncate(ObjectName),
    Vacuum(Option<ObjectName>),
    Analyze(Option<ObjectName>),
    Lock(Vec<ObjectName>),
    Transaction(TransactionCommand),
    /// Without a value, the setting gets back its first one.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    ResetAll,
    Show(String),
    Declare {
        name: String,
        query: Query,
    },
    /// Without a count it takes all rows.
    Fetch {
        name: String,
        count: Option<u64>,
        is_move: bool,
    },
    Close(Option<String>),
    Prepare {
        name: String,
        types: Vec<Type>,
        text: String,
    },
    Execute {
        name: String,
        arguments: Vec<Expr>,
    },
    Deallocate(Option<String>),
    DiscardAll,
    Define(Definition),
    /// A statement for the Data Catalog, on an object in an external schema.
    External(Box<Statement>),
}

#[derive(Debug)]
pub enum TransactionCommand {
    Begin(TransactionMode),
    SetMode(TransactionMode),
    /// For the transactions that begin later.
    SetDefaultMode(TransactionMode),
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

/// What is `None` stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct TransactionMode {
    pub is_serializable: Option<bool>,
    pub is_read_only: Option<bool>,
}

#[derive(Debug)]
pub enum Definition {
    CreateSchema {
        name: String,
        if_not_exists: bool,
        owner: Option<String>,
        external: Option<ExternalSchema>,
    },
    DropSchemas {
        names: Vec<String>,
        if_exists: bool,
        cascades: bool,
        drops_database: bool,
    },
    RenameSchema(String, String),
    SetSchemaOwner(String, String),
    CreateTable(Box<NewTable>),
    CreateView(Box<NewView>),
    Drop {
        names: Vec<ObjectName>,
        is_view: bool,
        if_exists: bool,
        cascades: bool,
    },
    Alter {
        name: ObjectName,
        if_exists: bool,
        alteration: Alteration,
    },
    Comment(Commented, Option<String>),
    Grant(Grant),
}

#[derive(Debug, Default)]
pub struct ExternalSchema {
    pub database: String,
    /// An ARN, or `None` for `'SESSION'`.
    pub role: Option<String>,
    pub catalog_id: Option<String>,
    pub region: Option<String>,
    pub creates_database: bool,
}

#[derive(Debug)]
pub struct NewTable {
    pub name: ObjectName,
    pub is_temporary: bool,
    pub if_not_exists: bool,
    pub content: TableContent,
}

#[derive(Debug)]
pub enum TableContent {
    Columns(Vec<NewColumn>, Vec<Constraint>),
    Like { table: ObjectName, has_defaults: bool },
    Query { names: Option<Vec<String>>, query: Query },
}

#[derive(Debug)]
pub struct NewColumn {
    pub name: String,
    pub kind: Type,
    pub is_required: bool,
    /// The text of an expression.
    pub default: Option<String>,
}

#[derive(Debug)]
pub struct NewView {
    pub name: ObjectName,
    pub replaces: bool,
    pub columns: Option<Vec<String>>,
    pub query: Query,
    pub text: String,
    pub is_late_binding: bool,
}

#[derive(Debug)]
pub enum Alteration {
    Rename(String),
    SetOwner(String),
    AddColumn(NewColumn),
    DropColumn {
        name: String,
        cascades: bool,
    },
    RenameColumn(String, String),
    SetColumnType(String, Type),
    AddConstraint(Constraint),
    DropConstraint(String),
    /// A distribution key, a sort key or an encoding, which have no effect.
    Storage,
    /// One that only an external table takes.
    External(AlterTableAction),
}

#[derive(Debug)]
pub enum Commented {
    Schema(String),
    Relation(ObjectName),
    Column(ObjectName, String),
}

#[derive(Debug)]
pub struct Grant {
    pub is_revoke: bool,
    /// `None` is all that the object has.
    pub privileges: Option<Privileges>,
    pub on: Granted,
    /// `None` is `PUBLIC`.
    pub grantees: Vec<Option<String>>,
}

#[derive(Debug)]
pub enum Granted {
    Schemas(Vec<String>),
    Relations(Vec<ObjectName>),
    AllRelationsIn(Vec<String>),
}

impl Command {
    /// The words that its completion is reported with.
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Query(_) => "SELECT",
            Self::Explain(..) => "EXPLAIN",
            Self::Insert { .. } => "INSERT",
            Self::Change(change) => change.verb(),
            Self::Truncate(_) => "TRUNCATE TABLE",
            Self::Vacuum(_) => "VACUUM",
            Self::Analyze(_) => "ANALYZE",
            Self::Lock(_) => "LOCK TABLE",
            Self::Transaction(command) => match command {
                TransactionCommand::Begin(_) => "BEGIN",
                TransactionCommand::SetMode(_) | TransactionCommand::SetDefaultMode(_) => "SET",
                TransactionCommand::Commit => "COMMIT",
                TransactionCommand::Rollback | TransactionCommand::RollbackTo(_) => "ROLLBACK",
                TransactionCommand::Savepoint(_) => "SAVEPOINT",
                TransactionCommand::Release(_) => "RELEASE",
            },
            Self::Set { value: Some(_), .. } => "SET",
            Self::Set { .. } | Self::ResetAll => "RESET",
            Self::Show(_) => "SHOW",
            Self::Declare { .. } => "DECLARE CURSOR",
            Self::Fetch { is_move: true, .. } => "MOVE",
            Self::Fetch { .. } => "FETCH",
            Self::Close(_) => "CLOSE CURSOR",
            Self::Prepare { .. } => "PREPARE",
            Self::Execute { .. } => "EXECUTE",
            Self::Deallocate(None) => "DEALLOCATE ALL",
            Self::Deallocate(_) => "DEALLOCATE",
            Self::DiscardAll => "DISCARD ALL",
            Self::Define(definition) => match definition {
                Definition::CreateSchema { .. } => "CREATE SCHEMA",
                Definition::DropSchemas { .. } => "DROP SCHEMA",
                Definition::RenameSchema(..) | Definition::SetSchemaOwner(..) => "ALTER SCHEMA",
                Definition::CreateTable(_) => "CREATE TABLE",
                Definition::CreateView(_) => "CREATE VIEW",
                Definition::Drop { is_view: true, .. } => "DROP VIEW",
                Definition::Drop { .. } => "DROP TABLE",
                Definition::Alter { .. } => "ALTER TABLE",
                Definition::Comment(..) => "COMMENT",
                Definition::Grant(Grant { is_revoke: true, .. }) => "REVOKE",
                Definition::Grant(_) => "GRANT",
            },
            Self::External(statement) => match &**statement {
                Statement::DefineView(view)
                    if view.action == lakebinder_model::ViewAction::Create =>
                {
                    "CREATE EXTERNAL VIEW"
                }
                Statement::DefineView(_) => "ALTER EXTERNAL VIEW",
                _ => "CREATE EXTERNAL TABLE",
            },
        }
    }
}
