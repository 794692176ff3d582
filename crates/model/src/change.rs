use crate::{AccountId, Name, RequestContext, Timestamp};

/// The audit and event record of one committed write. It names objects and never holds a
/// definition, so no secret can reach it.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangeRecord {
    pub time: Timestamp,
    pub principal_arn: String,
    pub request: RequestContext,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The account that owns what changed.
    pub account: AccountId,
    pub action: Action,
    pub subject: Subject,
    pub database: Option<Name>,
    pub table: Option<Name>,
    /// What else is concerned, such as tables, columns, partition keys, roles or grants.
    pub names: Vec<String>,
    /// The values of the partitions concerned.
    pub partitions: Vec<Vec<String>>,
    /// The version that an update gave the table.
    pub table_version: Option<i64>,
}

impl Change {
    /// One for each database, table or function, and one for a batch of partitions.
    /// Events are stored by number, so this must not change.
    pub fn event_count(&self) -> usize {
        match (self.subject, self.action) {
            (Subject::Table, Action::Delete) => self.names.len(),
            (Subject::Database | Subject::Table | Subject::Partition | Subject::Function, _) => 1,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Database,
    Table,
    TableVersion,
    Partition,
    PartitionIndex,
    Statistics,
    Function,
    Connection,
    Tags,
    Organization,
    Account,
    User,
    Role,
    AccessKey,
    Policy,
    LakeSettings,
    Grant,
    OptIn,
    LfTag,
    LfTagAssignment,
    LfTagExpression,
    CellsFilter,
    Registration,
    Share,
    Crawler,
    Crawl,
    Classifier,
    WorkGroup,
    DataCatalog,
    NamedQuery,
    PreparedStatement,
    Query,
    /// Created when a change of a view is queued, and deleted when it fails.
    ViewValidation,
    Registry,
    Schema,
    SchemaVersion,
}
