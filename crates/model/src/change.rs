use crate::{AccountId, Crawl, Name, RequestContext, Timestamp};

/// The audit and event record of one committed write. It names objects and never holds a
/// definition, so no secret can reach it.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangeRecord {
    pub time: Timestamp,
    pub principal_arn: String,
    pub request: RequestContext,
    pub change: Change,
    pub principal_id: Option<String>,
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
    /// A crawler's crawl, as it was when it began or ended.
    pub crawl: Option<Crawl>,
}

impl Change {
    pub fn new(account: AccountId, action: Action, subject: Subject, names: Vec<String>) -> Self {
        Self {
            account,
            action,
            subject,
            database: None,
            table: None,
            names,
            partitions: Vec::new(),
            table_version: None,
            crawl: None,
        }
    }

    /// Whether webhooks hear of it.
    pub fn is_announced(&self) -> bool {
        matches!(self.subject, Subject::Database | Subject::Table | Subject::Partition)
            || self.crawl.is_some()
    }

    /// The databases and tables that it is about, or else the catalog.
    pub fn objects(&self) -> impl Iterator<Item = (Option<Name>, Option<Name>)> {
        let named = || self.names.iter().map(|it| Name::parse(it).ok());
        let tables = match self.subject {
            Subject::Table if self.table.is_none() => named().collect(),
            _ => vec![self.table.clone()],
        };
        let database = self
            .database
            .clone()
            .or_else(|| named().next().filter(|_| self.subject == Subject::Database)?);
        tables.into_iter().map(move |table| (database.clone(), table))
    }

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
    Stack,
    Bucket,
}
