//! What one grant gives on one resource.

use std::sync::Arc;

use lakebinder_model::filter::RowFilter;
use lakebinder_model::{
    CellsFilter, Grant, Location, Permissions, TableDefinition, TagExpression, TagSelector,
    TaggedKind, Target,
};

use super::{
    Access, AccountFacts, Cells, Columns, EffectiveTags, ObjectFacts, Rows, expression_covers,
    matches, values_cover,
};

/// The resource that rights are asked about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Catalog,
    Location(&'a Location),
    /// A key and one of its values or, with `None`, any of them.
    Tag(&'a str, Option<&'a str>),
    Expression(&'a str),
    /// Everything of a kind that matches an expression.
    TagPolicy(TaggedKind, &'a TagExpression),
    Database(&'a ObjectFacts),
    /// Every table that a database has or will have.
    AllTables(&'a ObjectFacts),
    Table(&'a TableFacts<'a>),
}

pub struct TableFacts<'a> {
    pub definition: &'a TableDefinition,
    pub database: Arc<ObjectFacts>,
    pub own: ObjectFacts,
    /// Those that the grants name.
    pub filters: Vec<CellsFilter>,
}

impl<'a> Subject<'a> {
    pub(super) fn valid_permissions(self) -> Permissions {
        match self {
            Self::Catalog => Permissions::OF_CATALOG,
            Self::Location(_) => Permissions::DATA_LOCATION_ACCESS,
            Self::Tag(..) => Permissions::OF_TAG,
            Self::Expression(_) => Permissions::OF_EXPRESSION,
            Self::Database(_) | Self::TagPolicy(TaggedKind::Database, _) => {
                Permissions::OF_DATABASE
            }
            Self::AllTables(_) | Self::Table(_) | Self::TagPolicy(..) => Permissions::OF_TABLE,
        }
    }

    /// What an administrator of its account has without a grant.
    pub(super) fn admin_permissions(self) -> Permissions {
        match self {
            Self::Catalog | Self::Location(_) | Self::Tag(..) | Self::Expression(_) => {
                self.valid_permissions()
            }
            _ => Permissions::DESCRIBE,
        }
    }

    /// The grants that could be on it.
    pub(super) fn grants(self, account: &'a AccountFacts) -> impl Iterator<Item = &'a Grant> {
        let objects = match self {
            Self::Database(database) | Self::AllTables(database) => [Some(database), None],
            Self::Table(table) => [Some(&*table.database), Some(&table.own)],
            _ => [None, None],
        };
        objects.into_iter().flatten().flat_map(|object| &object.grants).chain(&account.grants)
    }

    /// What `permissions` on `target` come to here.
    pub(super) fn gift(
        self,
        account: &AccountFacts,
        target: &Target,
        permissions: Permissions,
    ) -> Access {
        let permissions = permissions.implied(self.valid_permissions());
        let policy = |wanted| match target {
            Target::TagPolicy(kind, selector) if *kind == wanted => account.expression(selector),
            _ => None,
        };
        let is_whole = match (self, target) {
            (Self::Catalog, Target::Catalog)
            | (Self::Database(_), Target::Database)
            | (
                Self::AllTables(_) | Self::Table(_),
                Target::AllTables | Target::ColumnsOfAllTables,
            )
            | (Self::Table(_), Target::Table) => true,
            (Self::Location(asked), Target::Location(place)) => place.location.contains(asked),
            (Self::Tag(asked, value), Target::Tag(key, values)) => {
                asked == key && value.is_none_or(|value| values_cover(values, value))
            }
            (Self::Expression(asked), Target::Expression(name)) => asked == name,
            (Self::TagPolicy(kind, asked), _) => {
                policy(kind).is_some_and(|held| expression_covers(held, asked))
            }
            (Self::Database(database), _) => {
                policy(TaggedKind::Database).is_some_and(|held| matches(held, &database.tags.own))
            }
            (Self::Table(table), _) => {
                let cells = match (target, policy(TaggedKind::Table)) {
                    (_, Some(expression)) => return table.gift_by_tags(expression, permissions),
                    (Target::Columns(choice), _) => Some(Cells {
                        columns: Columns::chosen(choice, table.definition),
                        ..Cells::ALL
                    }),
                    (Target::Filter(account, name), _) => {
                        let is_it = |filter: &&CellsFilter| {
                            (filter.made_in, &filter.name) == (*account, name)
                        };
                        table
                            .filters
                            .iter()
                            .find(is_it)
                            .and_then(|filter| Cells::of(filter, table.definition))
                    }
                    _ => None,
                };
                return cells.map_or(Access::NONE, |cells| Access::on(permissions, cells));
            }
            _ => false,
        };
        if is_whole { Access::whole(permissions) } else { Access::NONE }
    }
}

impl AccountFacts {
    pub fn expression<'a>(&'a self, selector: &'a TagSelector) -> Option<&'a TagExpression> {
        match selector {
            TagSelector::Inline(expression) => Some(expression),
            TagSelector::Named(name) => self.expressions.get(name),
        }
    }

    /// The expressions of the tag policies on `kind`.
    pub fn tag_policies(&self, wanted: TaggedKind) -> impl Iterator<Item = &TagExpression> {
        self.grants.iter().filter_map(move |grant| match &grant.target {
            Target::TagPolicy(kind, selector) if *kind == wanted => self.expression(selector),
            _ => None,
        })
    }
}

impl TableFacts<'_> {
    /// Where only some columns match, nothing is left of a grant but reading and seeing those.
    fn gift_by_tags(&self, expression: &TagExpression, permissions: Permissions) -> Access {
        let tags = EffectiveTags::new(&self.database.tags, &self.own.tags);
        let fits = |name: &str| tags.column_matches(name, expression);
        let (table, table_fits) = (self.definition, matches(expression, &tags.of_table));
        let permissions = if table_fits && table.columns().iter().all(|column| fits(&column.name)) {
            // A column that was dropped is still in older versions and in the files.
            let is_key = |name: &String| table.keys().iter().any(|key| key.name == *name);
            if self.own.tags.columns.keys().all(|name| fits(name) || is_key(name)) {
                return Access::whole(permissions);
            }
            permissions
        } else if table.all_columns().any(|column| fits(&column.name)) {
            permissions & (Permissions::SELECT | Permissions::DESCRIBE)
        } else {
            Permissions::NONE
        };
        Access::on(permissions, Cells { columns: Columns::of(table, fits), ..Cells::ALL })
    }
}

impl Cells {
    /// `None` if the table has changed so that the row expression no longer fits it.
    pub fn of(filter: &CellsFilter, table: &TableDefinition) -> Option<Self> {
        let mut rows = Vec::new();
        if let Some(text) = &filter.rows {
            let filter = RowFilter::parse(text, table.columns(), table.keys()).ok()?;
            if filter != RowFilter::EVERY_ROW {
                rows.push(Arc::new(Rows { text: text.trim().to_owned(), filter }));
            }
        }
        Some(Self { columns: Columns::chosen(&filter.columns, table), rows })
    }
}
