//! How Redshift sees the columns of tables, and reaches into nested ones.

use lakebinder_sql_functions::operators::{cast, without_trailing_blanks};
use lakebinder_sql_functions::{TypedExpr, call};
use lakebinder_sql_syntax::ast::{self, Alias, ExprKind};
use lakebinder_sql_syntax::{ErrorCode, Result, RowField, Type};

use super::conversions::{int, relabelled, text};
use crate::plan::scope::Scope;
use crate::plan::{Field, Planner, Relation};

/// A map as an array of rows with the fields `key` and `value`.
pub(super) fn entries(map: TypedExpr) -> Result<TypedExpr> {
    let (key, value) = map.kind.key_and_value();
    let fields = [("key", key), ("value", value)]
        .map(|(name, kind)| RowField { name: Some(name.into()), kind: kind.clone() });
    cast(call("map_entries", vec![map])?, &Type::array(Type::Row(fields.into())))
}

impl Planner<'_> {
    /// Leaves the declared columns of a native table, in their declared types.
    pub(in crate::plan) fn as_native(
        &mut self,
        table: Relation,
        columns: &[(String, Type)],
    ) -> Result<Relation> {
        let field = |(name, kind): &(String, Type)| {
            let stored = table.fields.iter().find(|it| it.is_named(name));
            let stored = stored.ok_or_else(|| {
                ErrorCode::Internal.because(format!("The table's files lack the column {name}"))
            })?;
            Ok(Field::new(Some(name.clone()), relabelled(stored.value.clone(), kind)?))
        };
        let fields = columns.iter().map(field).collect::<Result<_>>()?;
        self.project(table.plan, fields)
    }

    /// A value that is longer than its column is NULL. `bounded` are the columns that the scan has left uncut.
    pub(in crate::plan) fn as_external(
        &mut self,
        mut table: Relation,
        bounded: &[(String, Type)],
    ) -> Result<Relation> {
        for field in &mut table.fields {
            if field.is_hidden && field.is_named("$file_size") {
                field.name = Some("$size".into());
            } else if let Some((_, kind @ (Type::Varchar(Some(length)) | Type::Char(length)))) =
                bounded.iter().find(|it| field.is_named(&it.0))
            {
                let fitting =
                    call("$if_fitting", vec![field.value.clone(), int((*length).into())?])?;
                let held = if matches!(kind, Type::Char(_)) {
                    without_trailing_blanks(fitting)
                } else {
                    fitting
                };
                field.value = relabelled(held, kind)?;
            }
        }
        if bounded.is_empty() { Ok(table) } else { self.project(table.plan, table.fields) }
    }

    /// In `FROM orders o, o.items i`, the second relation is an array in the first.
    pub(in crate::plan) fn nested_relation(
        &self,
        left: &Relation,
        right: &ast::Relation,
    ) -> Option<ast::Relation> {
        let (name, alias) = match right {
            ast::Relation::Table(name) => (name, None),
            ast::Relation::Aliased(inner, alias) if let ast::Relation::Table(name) = &**inner => {
                (name, Some(&alias.name))
            }
            _ => return None,
        };
        let ([first, second, ..], at) = (&name.parts[..], name.at) else { return None };
        let is_start = |it: &Field| {
            it.qualifier.last() == Some(first) && (it.is_named(second) || it.is_named(first))
        };
        if !self.is_redshift() || !left.fields.iter().any(is_start) {
            return None;
        }
        let path = name.parts[1..].iter().fold(ExprKind::Name(first.clone()).at(at), |base, it| {
            ExprKind::Field(base, it.clone()).at(at)
        });
        let items = ast::Relation::Unnest {
            collections: vec![ExprKind::call("unnest", vec![path]).at(at)],
            has_ordinality: false,
        };
        let name = alias.or(name.parts.last())?.clone();
        Some(ast::Relation::Aliased(
            items.into(),
            Alias { columns: Some(vec![name.clone()]), name, at },
        ))
    }

    /// `None` unless the value is a `super` or a map.
    pub(in crate::plan) fn dynamic_member(
        &self,
        value: &TypedExpr,
        name: &str,
    ) -> Result<Option<TypedExpr>> {
        match value.kind {
            _ if !self.is_redshift() => Ok(None),
            Type::Json => call("$super_member", vec![value.clone(), text(name)?]).map(Some),
            Type::Map(_) => call("element_at", vec![value.clone(), text(name)?]).map(Some),
            _ => Ok(None),
        }
    }

    /// Nested data counts from 0. PostgreSQL's own arrays, which only system tables and functions give, count from 1.
    pub(super) fn redshift_subscript(
        &mut self,
        written: &ast::Expr,
        index: &ast::Expr,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        let (base, index) = (self.expr(written, scope)?, self.expr(index, scope)?);
        let is_of_postgres = match &*written.kind {
            ExprKind::Array(_) | ExprKind::Cast { .. } => true,
            ExprKind::Call(call) => matches!(call.name.as_str(), "current_schemas" | "array_agg"),
            _ => base.expr.try_as_col().is_some_and(|it| self.system_columns.contains(&it.name)),
        };
        let body = match base.kind {
            Type::Json if index.kind.is_text() => r#""$super_member"(a, lower(b))"#,
            Type::Json => r#""$super_item"(a, b)"#,
            Type::Array(_) if is_of_postgres => "if(b > 0, element_at(a, b))",
            Type::Array(_) => "if(b >= 0, element_at(a, b + 1))",
            Type::Map(_) => "element_at(a, b)",
            kind => {
                return ErrorCode::TypeMismatch
                    .err(format!("A value of type {kind} takes no subscript"));
            }
        };
        self.expanded(body, vec![base, index], scope)
    }
}
