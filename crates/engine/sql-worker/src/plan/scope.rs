//! What a name can mean at one place in a query.

use datafusion::arrow::datatypes::Field as ArrowField;
use datafusion::logical_expr::Expr;
use lakebinder_sql_functions::{ToArrow, TypedExpr};
use lakebinder_sql_syntax::ast::{Item, Window};
use lakebinder_sql_syntax::{ErrorCode, Result, did_you_mean, unsupported};

#[derive(Clone)]
pub(crate) struct Field {
    /// Its relation's alias, or catalog, database and table.
    pub qualifier: Vec<String>,
    /// As it was written.
    pub name: Option<String>,
    pub value: TypedExpr,
    /// Whether `SELECT *` leaves it out.
    pub is_hidden: bool,
    /// One side's own column of USING, which Redshift finds by a qualified name alone.
    pub needs_qualifier: bool,
}

impl Field {
    pub fn new(name: Option<String>, value: TypedExpr) -> Self {
        Self { qualifier: Vec::new(), name, value, is_hidden: false, needs_qualifier: false }
    }

    pub(super) fn is_named(&self, lower: &str) -> bool {
        self.name.as_ref().is_some_and(|name| is_same(name, lower))
    }
}

pub(super) fn is_same(name: &str, lower: &str) -> bool {
    if name.is_ascii() { name.eq_ignore_ascii_case(lower) } else { name.to_lowercase() == lower }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    /// The relations of a query. What lies behind belongs to the query around it.
    Source,
    /// The select list, as ORDER BY sees it.
    Output,
    Lambda,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub fields: &'a [Field],
    pub layer: Layer,
    pub behind: Option<&'a Scope<'a>>,
    pub groups: &'a [Expr],
    pub windows: &'a [(String, Window)],
    /// The items of the select list whose names Redshift lets this part use.
    pub aliases: &'a [Item],
    /// What an error calls this part of the query.
    pub clause: &'static str,
    pub takes_aggregates: bool,
    pub takes_windows: bool,
}

impl<'a> Scope<'a> {
    pub fn new(fields: &'a [Field], outer: Option<&'a Scope<'a>>, clause: &'static str) -> Self {
        Self {
            fields,
            layer: Layer::Source,
            behind: outer,
            groups: &[],
            windows: &[],
            aliases: &[],
            clause,
            takes_aggregates: false,
            takes_windows: false,
        }
    }

    pub fn plain(self, clause: &'static str) -> Self {
        Self { clause, takes_aggregates: false, takes_windows: false, ..self }
    }

    pub fn outwards(&'a self) -> impl Iterator<Item = &'a Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.behind)
    }

    /// What to append to the error for a name that is not found. A scope has only the columns that the caller may see.
    pub fn suggestion(&self, path: &[String]) -> String {
        let Some((name, qualifier)) = path.split_last() else { return String::new() };
        let fields =
            self.outwards().flat_map(|it| it.fields).filter(|it| it.qualifier.ends_with(qualifier));
        did_you_mean(name, fields.filter_map(|it| it.name.as_deref()))
    }

    /// The column that the whole of `path` names.
    pub fn find(&self, path: &[String]) -> Result<Option<TypedExpr>> {
        let Some((name, qualifier)) = path.split_last() else { return Ok(None) };
        let mut is_outer = false;
        for scope in self.outwards() {
            let mut found = scope
                .fields
                .iter()
                .filter(|it| it.is_named(name) && it.qualifier.ends_with(qualifier))
                .filter(|it| !it.needs_qualifier || !qualifier.is_empty());
            if let Some(first) = found.next() {
                if found.any(|other| {
                    scope.layer != Layer::Output || other.value.expr != first.value.expr
                }) {
                    return ErrorCode::AmbiguousName
                        .err(format!("Column '{}' is ambiguous", path.join(".")));
                }
                return if is_outer {
                    from_outside(first.value.clone())
                } else {
                    Ok(first.value.clone())
                }
                .map(Some);
            }
            is_outer |= scope.layer == Layer::Source;
        }
        Ok(None)
    }
}

/// A column, as a subquery refers to it.
pub(super) fn from_outside(value: TypedExpr) -> Result<TypedExpr> {
    let Expr::Column(column) = value.expr else {
        return unsupported("A subquery that uses a name from the select list");
    };
    let field = ArrowField::new(&column.name, value.kind.arrow(), true);
    Ok(TypedExpr { expr: Expr::OuterReferenceColumn(field.into(), column), ..value })
}
