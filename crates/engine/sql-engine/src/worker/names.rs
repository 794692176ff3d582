//! Resolves the names in a query, and keeps what it has opened for the worker's later requests.

use std::rc::Rc;
use std::sync::Arc;

use lakebinder_catalog::{Definer, OpenTable};
use lakebinder_model::{
    CallFailure, Lineage, ObjectId, Permissions, Source, Table, TableRef, Touched, ViewPlan,
};
use lakebinder_sql_scan::delta::{DeltaReply, DeltaRequest, DeltaSource};
use lakebinder_sql_scan::iceberg::ChangedTable;
use lakebinder_sql_scan::{
    AsOf, DataFile, METADATA_TABLES, MetadataTable, PruningPredicate, Rows, TableFormat,
    TableSource, TableSpec, WantedFiles,
};
use lakebinder_sql_syntax::ast::ObjectName;
use lakebinder_sql_syntax::{Dialect, ErrorCode, Result, SqlError, Type};
use lakebinder_sql_worker::STACK_BYTES;
use lakebinder_sql_worker::protocol::{Found, Resolved, UsedSource, View, ViewColumn};

use super::definers::DefinerScope;
use super::information;
use crate::redshift::{Listing, SchemaObject, Schemas};
use crate::session::{BUILT_IN_CATALOG, Namespace, Session};
use crate::view_text::ViewText;

/// Under whose rights, and in which database, a name is looked up.
#[derive(Clone)]
pub(super) struct Scope {
    /// Inside a multi-dialect view it is the definer's.
    pub session: Session,
    pub namespace: Namespace,
    /// The views that are being expanded.
    pub views: Vec<ObjectId>,
    pub defining: Option<Rc<DefinerScope>>,
    /// Set where names are those of Redshift's schemas, and not of the Data Catalog.
    pub schemas: Option<Arc<dyn Schemas>>,
}

pub(super) struct Names {
    /// Each comes with the view whose text it is for, and the scope that reads that view.
    scopes: Vec<(Scope, Option<(TableRef, usize)>)>,
    tables: Vec<TableSource>,
    delta_tables: Vec<DeltaSource>,
    listings: Vec<Listing>,
    sources: Vec<Source>,
    /// The id and the version of each table that has been opened. A commit to an Iceberg table makes a new version.
    pub versions: Vec<(i64, i64)>,
}

fn numbered<T>(all: &[T], number: usize) -> Result<&T> {
    all.get(number).ok_or_else(|| {
        ErrorCode::Internal.because("A query worker has named what it was not given")
    })
}

fn push<T>(all: &mut Vec<T>, item: T) -> usize {
    all.push(item);
    all.len() - 1
}

impl Names {
    /// The scope of the statement itself.
    pub const OUTERMOST: usize = 0;

    pub fn new(session: &Session) -> Self {
        let own = Scope {
            session: session.clone(),
            namespace: session.namespace.clone(),
            views: Vec::new(),
            defining: None,
            schemas: session.redshift.as_ref().map(|it| Arc::clone(&it.schemas)),
        };
        Self {
            scopes: vec![(own, None)],
            tables: Vec::new(),
            delta_tables: Vec::new(),
            listings: Vec::new(),
            sources: Vec::new(),
            versions: Vec::new(),
        }
    }

    pub fn scope_without(&mut self, view: Option<ObjectId>) -> usize {
        let scope = Scope { views: Vec::from_iter(view), ..self.scopes[Self::OUTERMOST].0.clone() };
        push(&mut self.scopes, (scope, None))
    }

    pub fn scope_to_validate(&mut self, definer: &Definer, plan: &ViewPlan) -> usize {
        let scope = self.scopes[Self::OUTERMOST].0.as_definer(definer, plan, true);
        push(&mut self.scopes, (scope, None))
    }

    pub fn table(&self, number: usize) -> Result<&TableSource> {
        numbered(&self.tables, number)
    }

    /// `None` for a table that cannot be listed.
    pub fn files_of_each(&self, wanted: &[WantedFiles]) -> Result<Vec<Option<Vec<Arc<DataFile>>>>> {
        const TABLES_AT_ONCE: usize = 8;
        let mut found = Vec::new();
        for some in wanted.chunks(TABLES_AT_ONCE) {
            std::thread::scope(|threads| -> Result<()> {
                let mut running = Vec::new();
                for (table, predicate, kept) in some {
                    let (table, thread) =
                        (self.table(*table)?, std::thread::Builder::new().stack_size(STACK_BYTES));
                    running
                        .push(thread.spawn_scoped(threads, move || {
                            table.files(predicate, kept.as_deref())
                        }));
                }
                found.extend(running.into_iter().map(|it| it.ok()?.join().ok()?.ok()));
                Ok(())
            })?;
        }
        Ok(found)
    }

    pub fn delta(&mut self, number: usize, request: DeltaRequest) -> Result<DeltaReply> {
        numbered(&self.delta_tables, number)?;
        self.delta_tables[number].answer(request)
    }

    pub fn rows(&self, number: usize, predicate: &PruningPredicate) -> Result<Rows> {
        numbered(&self.listings, number)?(predicate)
    }

    pub fn lineage(&self, used: Vec<UsedSource>) -> Result<Lineage> {
        let source = |UsedSource { source, used, feeds }| {
            Ok(Source { used: Some(used), feeds, ..numbered(&self.sources, source)?.clone() })
        };
        Ok(Lineage { sources: used.into_iter().map(source).collect::<Result<_>>()? })
    }

    pub fn resolve(
        &mut self,
        number: usize,
        name: &ObjectName,
        as_of: Option<&AsOf>,
    ) -> Result<Resolved> {
        let scope = numbered(&self.scopes, number)?.0.clone();
        if let Some(schemas) = scope.schemas.clone() {
            return self.resolve_in_schemas(
                &*schemas,
                Scope { schemas: None, ..scope },
                name,
                as_of,
            );
        }
        let qualifier = scope.namespace.table(name)?;
        let ([catalog, database, table], is_plain) = (
            &qualifier,
            scope.defining.is_none() && as_of.is_none() && scope.session.dialect == Dialect::Athena,
        );
        if is_plain && database == "information_schema" {
            let (columns, listing) = information::table(&scope, catalog, table)?;
            return Ok(Resolved {
                found: self.listed(table, columns, listing),
                source: None,
                qualifier,
            });
        }
        let suffixed =
            table.rsplit_once('$').filter(|it| is_plain && METADATA_TABLES.contains(&it.1));
        let open = scope.open(&[
            catalog.clone(),
            database.clone(),
            suffixed.map_or(&**table, |it| it.0).to_owned(),
        ])?;
        if let Some(redshift) = scope
            .session
            .redshift
            .as_ref()
            .filter(|_| open.table.definition.iceberg_kind().is_some())
        {
            scope.session.context.identify(&redshift.schemas.statement_id()?);
        }
        self.versions.push((open.table.id.0, open.table.version));
        let (reference, source) = (open.table.reference(), Some(self.source(&open.table)));
        let found = match suffixed {
            Some((_, "partitions"))
                if TableFormat::of(&open.table.definition) != TableFormat::Iceberg =>
            {
                self.partitions(number, open)
            }
            Some((_, suffix)) => self.metadata_table(&scope, &open, suffix),
            None if open.table.definition.is_view() && as_of.is_none() => self.view(number, &open),
            None if open.table.definition.is_delta() => {
                DeltaSource::open(&scope.session.for_scan(), open, as_of, self.delta_tables.len())
                    .map(|(source, log)| {
                        self.delta_tables.push(source);
                        Found::Delta(log)
                    })
            }
            None => self.stored(&scope, open, as_of).map(Found::Table),
        };
        // A view is noted once its text has been planned, since that can be denied too.
        if !matches!(found, Ok(Found::View(_) | Found::ProtectedView(_))) {
            scope.note_read(Some(reference), found.as_ref().err());
        }
        Ok(Resolved { found: found?, source, qualifier })
    }

    fn resolve_in_schemas(
        &mut self,
        schemas: &dyn Schemas,
        mut scope: Scope,
        name: &ObjectName,
        as_of: Option<&AsOf>,
    ) -> Result<Resolved> {
        let (qualifier, object) = schemas.resolve(name)?;
        let [_, schema, own] = qualifier.clone();
        let found = match object {
            SchemaObject::External { caller, catalog, database } => {
                (scope.session.caller, scope.namespace) =
                    (*caller, Namespace { home: catalog, ..Namespace::new(None, Some(&database)) });
                let (number, name) = (
                    push(&mut self.scopes, (scope, None)),
                    ObjectName { parts: vec![own], at: name.at },
                );
                return Ok(Resolved { qualifier, ..self.resolve(number, &name, as_of)? });
            }
            _ if as_of.is_some() => {
                return ErrorCode::NotSupported.err("Only an external table has earlier versions");
            }
            SchemaObject::Table { open, columns } => {
                Found::Native { table: self.stored(&scope, *open, None)?, columns }
            }
            SchemaObject::System { columns, listing } => self.listed(&own, columns, listing),
            SchemaObject::View { text, columns, schemas, is_of_another } => {
                if is_of_another {
                    scope.session.context.restrict();
                }
                let scope =
                    push(&mut self.scopes, (Scope { schemas: Some(schemas), ..scope }, None));
                let columns = columns
                    .into_iter()
                    .map(|name| ViewColumn { name, r#type: String::new() })
                    .collect();
                let view = View {
                    scope,
                    database: schema,
                    name: own,
                    text,
                    columns,
                    dialect: Dialect::Redshift,
                    is_in_utc: false,
                };
                if is_of_another { Found::ProtectedView(view) } else { Found::View(view) }
            }
        };
        Ok(Resolved { found, source: None, qualifier })
    }

    pub fn changed(&mut self, open: OpenTable) -> Result<(Arc<ChangedTable>, Arc<TableSpec>)> {
        let (scope, reference) =
            (&self.scopes[Self::OUTERMOST].0, (!open.is_native()).then(|| open.table.reference()));
        let opened = ChangedTable::open(&scope.session.for_scan(), open, self.tables.len());
        if reference.is_some() {
            scope.note_read(reference, opened.as_ref().err());
        }
        let (changed, source) = opened?;
        let spec = Arc::clone(&source.spec);
        self.tables.push(source);
        Ok((changed, spec))
    }

    pub fn note_view(&self, scope: usize, failure: Option<&SqlError>) -> Result<()> {
        if let Some((view, reader)) = &numbered(&self.scopes, scope)?.1 {
            self.scopes[*reader].0.note_read(Some(view.clone()), failure);
        }
        Ok(())
    }

    /// A caller with a row filter sees only the partitions that hold a visible row.
    pub fn partitions(&mut self, scope: usize, open: OpenTable) -> Result<Found> {
        let (scope, keys) = (self.scopes[scope].0.clone(), open.table.definition.keys().to_vec());
        TableFormat::managing(&open.table.definition).check_lists_partitions(&open)?;
        if lakebinder_sql_scan::hides_rows(&open) {
            let (table, keys) =
                (self.stored(&scope, open, None)?, keys.into_iter().map(|it| it.name).collect());
            return Ok(Found::VisiblePartitions { table, keys });
        }
        let columns = keys
            .iter()
            .map(|key| Ok((key.name.clone(), Type::of_column(key)?)))
            .collect::<Result<_>>()?;
        let session = scope.session.for_scan();
        let listing =
            move |it: &PruningPredicate| lakebinder_sql_scan::partition_values(&session, &open, it);
        Ok(self.listed("partitions", columns, Box::new(listing)))
    }

    fn source(&mut self, table: &Table) -> usize {
        let known = self.sources.iter().position(|it| it.id == table.id);
        known.unwrap_or_else(|| push(&mut self.sources, Source::of(table)))
    }

    fn listed(&mut self, name: &str, columns: Vec<(String, Type)>, listing: Listing) -> Found {
        Found::Rows { number: push(&mut self.listings, listing), name: name.to_owned(), columns }
    }

    fn metadata_table(&mut self, scope: &Scope, open: &OpenTable, suffix: &str) -> Result<Found> {
        let MetadataTable { columns, rows } = TableFormat::of(&open.table.definition)
            .metadata_table(&scope.session.for_scan(), open, suffix)?;
        let columns = columns.into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect();
        Ok(self.listed(suffix, columns, Box::new(move |_| rows())))
    }

    fn stored(
        &mut self,
        scope: &Scope,
        open: OpenTable,
        as_of: Option<&AsOf>,
    ) -> Result<Arc<TableSpec>> {
        let table = TableSource::new(&scope.session.for_scan(), open, as_of, self.tables.len())?;
        let spec = Arc::clone(&table.spec);
        self.tables.push(table);
        Ok(spec)
    }

    fn view(&mut self, reader: usize, open: &OpenTable) -> Result<Found> {
        let (outer, table) = (&self.scopes[reader].0, &open.table);
        let is_protected = table.definition.view.is_some() || table.definition.status.is_some();
        let ((mut inner, text, columns), database, name) = match is_protected {
            true => (outer.defined_view(open)?, &open.at.database.name, &open.at.name),
            false => (outer.classic_view(open)?, &table.database, &table.name),
        };
        inner.session.reads_whole_values = false;
        let dialect = inner.session.dialect;
        let scope = push(&mut self.scopes, (inner, Some((table.reference(), reader))));
        let view = View {
            scope,
            database: database.to_string(),
            name: name.to_string(),
            text,
            columns,
            dialect,
            is_in_utc: true,
        };
        Ok(if is_protected { Found::ProtectedView(view) } else { Found::View(view) })
    }
}

impl Scope {
    fn open(&self, name: &[String; 3]) -> Result<OpenTable> {
        let open = match &self.defining {
            Some(defining) => defining.open(&self.session, name),
            None => self.session.open(&self.namespace, name),
        };
        if let Some(denial) = open.as_ref().err().filter(|it| it.code == ErrorCode::Denied) {
            self.note_read(self.session.table_ref(&self.namespace, name).ok(), Some(denial));
        }
        open
    }

    fn note_read(&self, table: Option<TableRef>, failure: Option<&SqlError>) {
        let Session { catalog, caller, .. } = &self.session;
        let denial = failure
            .filter(|it| it.code == ErrorCode::Denied)
            .map(|it| CallFailure::denied(&it.message));
        let touched = Vec::from_iter(table.map(|it| Touched::table(caller, &it)));
        catalog.audit().note_data_access(caller, touched, Permissions::SELECT, denial);
    }

    /// The scope of a classic view's text, the text, and the columns that it must give. It runs with its reader's rights.
    fn classic_view(&self, open: &OpenTable) -> Result<(Self, String, Vec<ViewColumn>)> {
        let table = &open.table;
        let name = format!("{}.{}", table.database, table.name);
        if !open.rights.has(Permissions::SELECT) {
            return ErrorCode::Denied.err(format!(
                "Insufficient Lake Formation permission(s): Required Select on {}",
                table.name
            ));
        } else if !lakebinder_sql_scan::sees_every_cell(open) {
            return ErrorCode::Denied.err(format!("The view {name} is granted by rows or columns, and a classic view can only be read whole"));
        } else if self.views.contains(&table.id) {
            return ErrorCode::InvalidView.err(format!("View {name} is recursive"));
        }
        let view = ViewText::of(&table.definition)?;
        let namespace = Namespace {
            home: Some(table.account.into()),
            // Trino names its own catalog here, which means the view's.
            catalog: view
                .catalog
                .map(|it| it.to_lowercase())
                .filter(|it| self.session.knows_catalog(it))
                .unwrap_or(BUILT_IN_CATALOG.into()),
            database: view.schema.map_or(table.database.to_string(), |it| it.to_lowercase()),
        };
        let views = [&self.views[..], &[table.id]].concat();
        let session = Session { dialect: Dialect::Athena, ..self.session.clone() };
        Ok((Self { session, namespace, views, ..self.clone() }, view.original_sql, view.columns))
    }
}
