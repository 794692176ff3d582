//! Permissions on one resource and, for a table, the cells that they cover.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_model::filter::RowFilter;
use lakebinder_model::{Permissions, TableDefinition};

#[derive(Clone, Debug, PartialEq)]
pub enum Columns {
    /// Also those that only an older version, a partition or a file has.
    All,
    Only(BTreeSet<String>),
}

/// A row expression, as it was written and as it was understood.
#[derive(Debug, PartialEq)]
pub struct Rows {
    pub text: String,
    pub filter: RowFilter,
}

/// These columns of the rows that pass every one of `rows`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    pub columns: Columns,
    pub rows: Vec<Arc<Rows>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// With all that they imply.
    pub permissions: Permissions,
    /// A cell may be read if one of these covers both its row and its column. A row shows if any
    /// covers it, and its other cells are then null.
    pub cells: Vec<Cells>,
    described: Columns,
    /// Whether one of its grants is limited by columns or rows, even if that gives nothing now.
    is_partial: bool,
    /// Whether one of its grants gives no cell, because the columns have changed in a way that it cannot follow.
    is_outdated: bool,
}

impl Columns {
    pub const NONE: Self = Self::Only(BTreeSet::new());

    /// Partition keys cannot be hidden, so they are always among them.
    pub(super) fn of(table: &TableDefinition, takes: impl Fn(&str) -> bool) -> Self {
        let taken = table.columns().iter().filter(|column| takes(&column.name));
        Self::Only(taken.chain(table.keys()).map(|column| column.name.clone()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(name),
        }
    }

    pub fn has_all(&self, other: &Self) -> bool {
        match other {
            Self::All => *self == Self::All,
            Self::Only(names) => names.iter().all(|name| self.has(name)),
        }
    }

    fn or(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(mut names), Self::Only(more)) => {
                names.extend(more.iter().cloned());
                Self::Only(names)
            }
            _ => Self::All,
        }
    }

    fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(names), Self::Only(others)) => Self::Only(names & others),
            (Self::All, narrower) | (narrower, Self::All) => narrower.clone(),
        }
    }
}

impl Cells {
    pub const ALL: Self = Self { columns: Columns::All, rows: Vec::new() };
}

impl Access {
    pub const NONE: Self = Self::nothing(false);
    /// The access of a grant that is limited by columns or rows, and currently gives nothing.
    pub(super) const WITHHELD: Self = Self::nothing(true);

    const fn nothing(is_partial: bool) -> Self {
        Self {
            permissions: Permissions::NONE,
            cells: Vec::new(),
            described: Columns::NONE,
            is_partial,
            is_outdated: false,
        }
    }

    pub(super) fn whole(permissions: Permissions) -> Self {
        Self::on(permissions, Cells::ALL)
    }

    pub(super) fn on(permissions: Permissions, cells: Cells) -> Self {
        if permissions.is_empty() {
            return Self::NONE;
        }
        let (described, is_partial) = (cells.columns.clone(), cells != Cells::ALL);
        let cells = Vec::from_iter(permissions.has_all(Permissions::SELECT).then_some(cells));
        Self { permissions, cells, described, is_partial, is_outdated: false }
    }

    /// Its holder still sees the table, and so can be told why it is closed.
    pub(super) fn outdated(self) -> Self {
        let permissions = self.permissions & Permissions::DESCRIBE;
        Self { permissions, cells: Vec::new(), is_partial: true, is_outdated: true, ..self }
    }

    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.permissions |= other.permissions;
        self.is_partial |= other.is_partial;
        self.is_outdated |= other.is_outdated;
        self.described = std::mem::replace(&mut self.described, Columns::All).or(&other.described);
        for cells in &other.cells {
            if !self.cells.contains(cells) {
                self.cells.push(cells.clone());
            }
        }
    }

    /// The part of it that `limit` has too.
    pub(super) fn within(&self, limit: &Self) -> Self {
        let whole = limit.whole_columns();
        let both = |own: &Cells, other: &Cells| {
            // A test of a cell that `limit` withholds would give its value away.
            let added = own.rows.iter().filter(|rows| !other.rows.contains(rows));
            let is_readable = |name: &str| other.columns.has(name) || whole.has(name);
            added.clone().flat_map(|rows| rows.filter.columns()).all(is_readable).then(|| Cells {
                columns: own.columns.and(&other.columns),
                rows: other.rows.iter().chain(added).cloned().collect(),
            })
        };
        let pairs = self
            .cells
            .iter()
            .flat_map(|own| limit.cells.iter().filter_map(|other| both(own, other)));
        let cells: Vec<_> = pairs.collect();
        let unread = if cells.is_empty() { Permissions::SELECT } else { Permissions::NONE };
        Self {
            permissions: (self.permissions & limit.permissions) - unread,
            cells,
            described: self.described.and(&limit.visible_columns()),
            is_partial: self.is_partial || limit.is_partial,
            is_outdated: self.is_outdated || limit.is_outdated,
        }
    }

    /// The columns whose names may be seen. Whoever may read only some sees only those, whatever
    /// `DESCRIBE` says; but a writer has to know them all.
    pub fn visible_columns(&self) -> Columns {
        if self.permissions.has_any(Permissions::ALTER | Permissions::INSERT) {
            Columns::All
        } else if self.cells.is_empty() {
            self.described.clone()
        } else {
            self.columns_of(|_| true)
        }
    }

    /// The columns of which some cell may be read.
    pub fn readable_columns(&self) -> Columns {
        self.columns_of(|_| true)
    }

    /// The columns that may be read in every row.
    pub fn whole_columns(&self) -> Columns {
        self.columns_of(|cells| cells.rows.is_empty())
    }

    /// Whether the table's files hold nothing that may not be read.
    pub fn is_unrestricted(&self) -> bool {
        self.cells.contains(&Cells::ALL)
    }

    /// SQL for the rows in which `column` may be read or, with no column, for those that show at all.
    pub fn row_condition(&self, column: Option<&str>) -> String {
        let covering =
            self.cells.iter().filter(|cells| column.is_none_or(|name| cells.columns.has(name)));
        let mut ways = BTreeSet::new();
        for cells in covering {
            if cells.rows.is_empty() {
                return "TRUE".into();
            }
            ways.insert(joined(cells.rows.iter().map(|rows| rows.text.clone()).collect(), "AND"));
        }
        if ways.is_empty() { "FALSE".into() } else { joined(Vec::from_iter(ways), "OR") }
    }

    fn columns_of(&self, counts: impl Fn(&&Cells) -> bool) -> Columns {
        self.cells.iter().filter(counts).fold(Columns::NONE, |all, cells| all.or(&cells.columns))
    }
}

/// Each part has been parsed, so none can break out of its parentheses.
fn joined(parts: Vec<String>, operator: &str) -> String {
    if parts.len() == 1 {
        parts.concat()
    } else {
        format!("({})", parts.join(&format!(") {operator} (")))
    }
}
