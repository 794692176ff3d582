//! What INSERT does in every table format: it fits the query's columns to the table's.

use lakebinder_sql_functions::operators::cast;
use lakebinder_sql_functions::{Helper, TypedExpr};
use lakebinder_sql_syntax::ast::{self, Body, ExprKind};
use lakebinder_sql_syntax::{At, ErrorCode, Result, SqlError, Type};

use super::scope::Scope;
use super::{Field, Planner, Relation};
use crate::protocol::Target;

impl Planner<'_> {
    pub fn insert(
        &mut self,
        query: &ast::Query,
        targets: &[Target],
        named: Option<&[String]>,
    ) -> Result<Relation> {
        let is_plain = query.with.is_empty() && query.limit.is_none() && query.offset.is_none();
        let rows = match &*query.body {
            Body::Values(rows) if is_plain && self.is_redshift() => rows,
            _ => {
                return self.query(query, None).and_then(|rows| self.arrange(rows, targets, named));
            }
        };
        // Each value becomes its column's type by itself, so the rows need no common type.
        let (scope, mut arranged) = (Scope::new(&[], None, "VALUES"), Vec::new());
        for row in rows {
            let written = if let ExprKind::Row(values) = &*row.kind {
                values
            } else {
                std::slice::from_ref(row)
            };
            let values = self.values_or_defaults(written, &scope)?;
            arranged.push(self.whole_row(values, targets, named).at(row.at)?);
        }
        self.relation_of_rows(arranged)
    }

    pub fn arrange(
        &mut self,
        rows: Relation,
        targets: &[Target],
        named: Option<&[String]>,
    ) -> Result<Relation> {
        let values = self.whole_row(
            rows.fields.into_iter().map(|it| Some(it.value)).collect(),
            targets,
            named,
        )?;
        let field =
            |(value, column): (TypedExpr, &Target)| Field::new(Some(column.name.clone()), value);
        self.project(rows.plan, values.into_iter().zip(targets).map(field).collect())
    }

    /// `None` stands for `DEFAULT`.
    pub(super) fn values_or_defaults(
        &mut self,
        written: &[ast::Expr],
        scope: &Scope<'_>,
    ) -> Result<Vec<Option<TypedExpr>>> {
        let value = |it: &ast::Expr| {
            (!matches!(*it.kind, ExprKind::Default)).then(|| self.expr(it, scope)).transpose()
        };
        written.iter().map(value).collect()
    }

    /// A value for each column of the table.
    pub(super) fn whole_row(
        &mut self,
        mut values: Vec<Option<TypedExpr>>,
        targets: &[Target],
        named: Option<&[String]>,
    ) -> Result<Vec<TypedExpr>> {
        if self.is_redshift() && named.is_none() && values.len() < targets.len() {
            values.resize(targets.len(), None);
        }
        let given = self.assigned("Insert", values, targets, named)?;
        given
            .into_iter()
            .zip(targets)
            .map(|(value, target)| value.map_or_else(|| self.default_of(target), Ok))
            .collect()
    }

    fn default_of(&mut self, target: &Target) -> Result<TypedExpr> {
        let Some(declared) = &target.declared else {
            return TypedExpr::constant(target.default.clone(), target.kind.clone());
        };
        // Its positions are not the statement's.
        let value =
            self.constant(&declared.default).and_then(|it| self.redshift_assigned(it, target));
        value.map_err(|error| SqlError { position: None, ..error })
    }

    /// For each column of the table, the value that it is given, in its type. `verb` starts an error's message.
    pub(super) fn assigned(
        &mut self,
        verb: &str,
        values: Vec<Option<TypedExpr>>,
        targets: &[Target],
        named: Option<&[String]>,
    ) -> Result<Vec<Option<TypedExpr>>> {
        let all = || targets.iter().map(|it| it.name.clone()).collect();
        let names: Vec<String> =
            named.map_or_else(all, |names| names.iter().map(|it| it.to_lowercase()).collect());
        if let Some(name) = names.iter().find(|name| targets.iter().all(|it| it.name != **name)) {
            return ErrorCode::ColumnNotFound
                .err(format!("{verb} column name does not exist in target table: {name}"));
        } else if let Some((_, name)) =
            names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
        {
            return ErrorCode::DuplicateColumnName
                .err(format!("{verb} column name is specified more than once: {name}"));
        } else if names.len() != values.len() {
            return ErrorCode::TypeMismatch.err(format!(
                "{verb} query has {} columns, and {} are to be filled",
                values.len(),
                names.len()
            ));
        }
        let value = |column: &Target| {
            let kind = &column.kind;
            match names.iter().position(|name| *name == column.name).map(|at| values[at].clone()) {
                None => Ok(None),
                Some(None) => self.default_of(column).map(Some),
                Some(Some(value)) if self.is_redshift() => self.redshift_assigned(value, column).map(Some),
                Some(Some(value)) if value.kind.unify(kind).is_some() => cast(whole_text(value, kind)?, kind).map(Some),
                Some(Some(value)) => ErrorCode::TypeMismatch.err(format!(
                    "{verb} query has mismatched column types: {} is {kind}, and the query gives {}",
                    column.name, value.kind
                )),
            }
        };
        targets.iter().map(value).collect()
    }
}

/// A cast cuts text that is too long, and INSERT must not.
fn whole_text(value: TypedExpr, column: &Type) -> Result<TypedExpr> {
    let (Type::Varchar(Some(length)) | Type::Char(length)) = column else { return Ok(value) };
    let arguments = vec![cast(value, &Type::TEXT)?, TypedExpr::constant(*length, Type::BigInt)?];
    Ok(Helper::Fitting.call(arguments, Type::TEXT))
}
