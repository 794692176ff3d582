//! Redshift's meanings, where they differ from Trino's. The rest of the planner serves both dialects.

mod aggregates;
mod arithmetic;
mod calls;
mod comparisons;
mod conversions;
mod functions;
mod tables;

use lakebinder_sql_functions::{TypedExpr, Value};
use lakebinder_sql_syntax::ast::{self, ExprKind, Item};
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{Dialect, ErrorCode, Result, Type};

pub(super) use self::conversions::{relabelled, untyped_parameter};
use super::scope::Scope;
use super::{MAX_QUERY_DEPTH, Planner, literals};

impl Planner<'_> {
    pub(super) fn is_redshift(&self) -> bool {
        self.dialect == Dialect::Redshift
    }

    /// `None` for an expression that means the same in both dialects.
    pub(super) fn redshift_expr(
        &mut self,
        expr: &ast::Expr,
        scope: &Scope<'_>,
    ) -> Result<Option<TypedExpr>> {
        Ok(Some(match &*expr.kind {
            ExprKind::Number(written) => number(written)?,
            ExprKind::Text(text) => {
                TypedExpr::constant(&**text, Type::Varchar(Some(text.len() as u32)))?
            }
            ExprKind::Name(name) => return self.aliased_value(name, scope),
            ExprKind::Arithmetic(sign, left, right) => {
                let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
                self.redshift_arithmetic(*sign, left, right)?
            }
            ExprKind::Cast { value, to, is_try } => {
                let value = self.expr(value, scope)?;
                match self.convert(value, to) {
                    Err(error) if *is_try && error.code.is_caught_by_try() => {
                        TypedExpr::constant(Value::Null, to.clone())?
                    }
                    Ok(value) if *is_try => {
                        lakebinder_sql_functions::null_on_failure(value, scope.groups)?
                    }
                    outcome => outcome?,
                }
            }
            ExprKind::Subscript(base, index) => self.redshift_subscript(base, index, scope)?,
            ExprKind::Call(call) => self.redshift_call(call, scope)?,
            _ => return Ok(None),
        }))
    }

    /// A name from the select list stands for its expression, unless a relation has a column of that name.
    fn aliased_value(&mut self, name: &str, scope: &Scope<'_>) -> Result<Option<TypedExpr>> {
        let named = |(at, item): (usize, &Item)| match item {
            Item::One(expr, Some(alias)) if alias == name => Some((at, expr.clone())),
            _ => None,
        };
        let is_column = scope.fields.iter().any(|it| it.is_named(name));
        let mut found = scope.aliases.iter().enumerate().filter(|_| !is_column).filter_map(named);
        let Some((at, expr)) = found.next() else { return Ok(None) };
        if found.next().is_some() {
            return ErrorCode::AmbiguousName.err(format!("Column '{name}' is ambiguous"));
        } else if self.depth >= MAX_QUERY_DEPTH {
            return ErrorCode::TooComplex
                .err(format!("Aliases use one another over {MAX_QUERY_DEPTH} levels deep"));
        }
        self.depth += 1;
        let value = self.expr(&expr, &Scope { aliases: &scope.aliases[..at], ..*scope });
        self.depth -= 1;
        value.map(Some)
    }
}

/// A fraction is a decimal, if one can hold it.
fn number(written: &str) -> Result<TypedExpr> {
    match written.contains('.') {
        true => literals::typed("decimal", written).or_else(|_| literals::number(written)),
        false => literals::number(written),
    }
}

/// The name of a column that has no alias.
pub(super) fn column_name(expr: &ast::Expr) -> String {
    fn own(expr: &ast::Expr) -> Option<String> {
        Some(match &*expr.kind {
            ExprKind::Name(name) if name.starts_with(ast::UNNESTED) => "unnest".into(),
            ExprKind::Name(name) | ExprKind::Field(_, name) => name.clone(),
            ExprKind::Cast { value, to, .. } => {
                own(value).unwrap_or_else(|| PgType::of(to).name.into())
            }
            ExprKind::Subscript(base, _) => own(base)?,
            ExprKind::Case { .. } => "case".into(),
            ExprKind::Array(_) => "array".into(),
            ExprKind::Exists(_) => "exists".into(),
            ExprKind::Subquery(query) => match &*query.body {
                ast::Body::Select(select) if let [Item::One(only, alias)] = &select.items[..] => {
                    alias.clone().or_else(|| own(only))?
                }
                _ => return None,
            },
            ExprKind::Call(call) => match call.name.as_str() {
                "extract" => "date_part".into(),
                "trim" => "btrim".into(),
                "approximate count" => "count".into(),
                name => name.starts_with(char::is_alphabetic).then(|| name.to_owned())?,
            },
            _ => return None,
        })
    }
    own(expr).unwrap_or_else(|| "?column?".into())
}
