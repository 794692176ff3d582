//! Expressions other than calls and subqueries.

use ::lakebinder_sql_functions;
use datafusion::logical_expr::{Case, Expr, Operator, binary_expr, lit};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::operators::{
    self, balanced, cast, comparable, compare, identity, unified,
};
use lakebinder_sql_functions::{Helper, TypedExpr, Value, json_function};
use lakebinder_sql_syntax::ast::{self, ExprKind};
use lakebinder_sql_syntax::{At, ErrorCode, Result, SqlError, Type, did_you_mean};

use super::scope::{Scope, is_same};
use super::{Planner, literals, redshift};

impl Planner<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<TypedExpr> {
        self.spend(1, 0).and_then(|()| self.expr_of_kind(expr, scope)).at(expr.at)
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
        scope: &Scope<'_>,
    ) -> Result<Vec<TypedExpr>> {
        exprs.into_iter().map(|expr| self.expr(expr, scope)).collect()
    }

    pub(super) fn truth(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<Expr> {
        match self.expr(expr, scope)? {
            value @ TypedExpr { kind: Type::Boolean | Type::Unknown, .. } => Ok(value.expr),
            value
                if self.is_redshift()
                    && (value.kind.is_integer()
                        || value.kind.is_text()
                        || value.kind == Type::Json) =>
            {
                Ok(self.convert(value, &Type::Boolean).at(expr.at)?.expr)
            }
            TypedExpr { kind, .. } => ErrorCode::TypeMismatch
                .err(format!("A condition must be a boolean, and this is {kind}"))
                .at(expr.at),
        }
    }

    fn expr_of_kind(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<TypedExpr> {
        if self.is_redshift()
            && let Some(value) = self.redshift_expr(expr, scope)?
        {
            return Ok(value);
        }
        match &*expr.kind {
            ExprKind::Null => TypedExpr::constant(Value::Null, Type::Unknown),
            ExprKind::Boolean(truth) => TypedExpr::constant(*truth, Type::Boolean),
            ExprKind::Number(written) => literals::number(written),
            ExprKind::Text(text) => literals::string(text),
            ExprKind::Typed(name, text) => literals::typed(name, text),
            ExprKind::Interval(text, first, last) => literals::interval(text, first, last),
            ExprKind::Parameter(position) => self.parameter(*position),
            ExprKind::Default => {
                ErrorCode::Syntax.err("DEFAULT can only be the whole value of a column")
            }
            ExprKind::Name(_) | ExprKind::Field(..) => self.reference(expr, scope),
            ExprKind::Subscript(base, index) => {
                subscript(self.expr(base, scope)?, self.expr(index, scope)?)
            }
            ExprKind::Arithmetic(sign, left, right) => {
                arithmetic(*sign, self.expr(left, scope)?, self.expr(right, scope)?)
            }
            ExprKind::Case { subject, branches, otherwise } => {
                self.case(subject.as_ref(), branches, otherwise.as_ref(), scope)
            }
            ExprKind::Cast { value, to, is_try } => {
                operators::cast_or(self.expr(value, scope)?, to, *is_try)
            }
            ExprKind::Array(items) => {
                let items = self.exprs(items, scope)?;
                let (exprs, kind) = unified(self.alike(items)?, "All ARRAY elements")?;
                let items =
                    exprs.into_iter().map(|expr| TypedExpr { expr, kind: kind.clone() }).collect();
                Ok(Helper::Array.call(items, Type::array(kind.clone()).checked()?))
            }
            ExprKind::Row(members) => {
                let members = self.exprs(members, scope)?;
                let kind = Type::row(members.iter().map(|it| it.kind.clone())).checked()?;
                Ok(Helper::Row.call(members, kind))
            }
            ExprKind::Lambda(..) => {
                ErrorCode::TypeMismatch.err("A lambda can only be the argument of a function")
            }
            ExprKind::Call(call) => self.call(call, scope),
            ExprKind::Json(function, arguments) => {
                json_function(function, self.exprs(arguments, scope)?)
            }
            ExprKind::Subquery(query) => self.scalar_subquery(query, scope),
            predicate => self.predicate(predicate, scope).map(TypedExpr::boolean),
        }
    }

    fn predicate(&mut self, predicate: &ExprKind, scope: &Scope<'_>) -> Result<Expr> {
        Ok(match predicate {
            ExprKind::Compare(comparison, left, right) => {
                let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
                self.compare(*comparison, left, right)?
            }
            ExprKind::DistinctFrom(left, right) => {
                let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
                let (left, right) = self.pair_for_comparison(left, right)?;
                let (left, right) = comparable(left, "IS DISTINCT FROM", right)?;
                match left.kind.is_nested() {
                    true => Helper::IsDistinct.call(vec![left, right], Type::Boolean).expr,
                    false => binary_expr(identity(left), Operator::IsDistinctFrom, identity(right)),
                }
            }
            ExprKind::And(parts) | ExprKind::Or(parts) => {
                let parts =
                    parts.iter().map(|part| self.truth(part, scope)).collect::<Result<_>>()?;
                balanced(
                    parts,
                    if matches!(predicate, ExprKind::And(_)) { Expr::and } else { Expr::or },
                )
                .unwrap_or(lit(true))
            }
            ExprKind::Not(inner) => !self.truth(inner, scope)?,
            ExprKind::IsNull(value) => self.expr(value, scope)?.expr.is_null(),
            ExprKind::Between(value, low, high) => {
                let value = self.expr(value, scope)?;
                let (copy, low, high) =
                    (self.copy(&value)?, self.expr(low, scope)?, self.expr(high, scope)?);
                let above = self.compare(Comparison::GreaterOrEqual, copy, low)?;
                above.and(self.compare(Comparison::LessOrEqual, value, high)?)
            }
            ExprKind::InList(value, items) => {
                let values = self.exprs([value].into_iter().chain(items), scope)?;
                let (column, values) = (values[0].clone(), self.for_comparison(values)?);
                let range = self.text_range(&column, &values[1..], (true, true))?;
                range.into_iter().fold(self.in_list(values)?, |exact, range| range.and(exact))
            }
            ExprKind::Like(text, pattern, escape) => {
                let arguments = self.exprs([text, pattern].into_iter().chain(escape), scope)?;
                if let Some(other) =
                    arguments.iter().find(|it| !it.kind.is_text() && it.kind != Type::Unknown)
                {
                    return ErrorCode::TypeMismatch
                        .err(format!("LIKE needs varchar, not {}", other.kind));
                }
                lakebinder_sql_functions::like(arguments)?.expr
            }
            ExprKind::Any(comparison, value, query) => {
                self.any(*comparison, value, query, scope)?
            }
            ExprKind::All(comparison, value, query) => {
                self.all(*comparison, value, query, scope)?
            }
            ExprKind::Exists(query) => self.exists(query, scope)?,
            _ => return ErrorCode::Internal.err("The expression is not a test"),
        })
    }

    fn parameter(&mut self, position: usize) -> Result<TypedExpr> {
        let given = self.parameters.get(position);
        let given = given.ok_or_else(|| {
            ErrorCode::InvalidParameters.because("No value was given for this parameter")
        })?;
        if matches!(*given.kind, ExprKind::Default) {
            return Ok(redshift::untyped_parameter(position));
        }
        // The value cannot use a parameter itself, and its positions are not the statement's.
        let parameters = std::mem::take(&mut self.parameters);
        let value = self.constant(given).map_err(|error| SqlError { position: None, ..error });
        self.parameters = parameters;
        value
    }

    fn reference(&mut self, expr: &ast::Expr, scope: &Scope<'_>) -> Result<TypedExpr> {
        let path = expr.path().unwrap_or_default();
        if let Some(column) = scope.find(&path)? {
            self.tracer.add_name(&column.expr);
            return self.copy(&column);
        }
        let missing = || {
            let name = lakebinder_model::excerpt(&path.join("."));
            let advice = scope.suggestion(&path);
            ErrorCode::ColumnNotFound.because(format!("Column '{name}' cannot be resolved or requester is not authorized to access requested resources{advice}"))
        };
        let ExprKind::Field(base, name) = &*expr.kind else { return Err(missing()) };
        let row = match self.expr(base, scope) {
            Err(error) if error.code == ErrorCode::ColumnNotFound && !path.is_empty() => {
                return Err(missing());
            }
            row => row?,
        };
        let name = name.to_lowercase();
        if let Some(member) = self.dynamic_member(&row, &name)? {
            return Ok(member);
        }
        match row
            .kind
            .members()
            .iter()
            .position(|it| it.name.as_ref().is_some_and(|it| is_same(it, &name)))
        {
            Some(position) => Ok(operators::member(row, position)),
            None if row.kind.members().is_empty() => ErrorCode::TypeMismatch
                .err(format!("Only a row has fields, and this is {}", row.kind)),
            None => {
                let advice = did_you_mean(
                    &name,
                    row.kind.members().iter().filter_map(|it| it.name.as_deref()),
                );
                ErrorCode::ColumnNotFound.err(format!("The row has no field '{name}'{advice}"))
            }
        }
    }

    /// The first of `values` is the tested value, and the others are the list.
    fn in_list(&mut self, values: Vec<TypedExpr>) -> Result<Expr> {
        let (exprs, kind) = unified(values, "The value and the items of IN")?;
        let mut items: Vec<_> =
            exprs.into_iter().map(|expr| TypedExpr { expr, kind: kind.clone() }).collect();
        let value = items.remove(0);
        let is_plain = |item: &TypedExpr| {
            item.value().is_some_and(|it| !it.is_null() && !it.double().is_nan())
        };
        if !kind.is_nested() && items.iter().all(is_plain) {
            return Ok(identity(value).in_list(items.into_iter().map(identity).collect(), false));
        }
        let tests =
            items.into_iter().map(|item| compare(Comparison::Equal, self.copy(&value)?, item));
        Ok(balanced(tests.collect::<Result<_>>()?, Expr::or).unwrap_or(lit(false)))
    }

    fn case(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        let mut subject = subject.map(|it| self.expr(it, scope)).transpose()?;
        let results =
            self.exprs(branches.iter().map(|branch| &branch.1).chain(otherwise), scope)?;
        let results = self.alike(results)?;
        if let Some(subject) = subject.take_if(|it| it.expr.is_volatile()) {
            let values = self.exprs(branches.iter().map(|branch| &branch.0), scope)?;
            let (mut values, _) =
                unified([vec![subject], values].concat(), "The value and the choices of CASE")?;
            return choice(Some(values.remove(0)), values, results);
        }
        let condition = |(when, _): &(ast::Expr, _)| match &subject {
            Some(subject) => {
                let (subject, value) = (self.copy(subject)?, self.expr(when, scope)?);
                self.compare(Comparison::Equal, subject, value).at(when.at)
            }
            None => self.truth(when, scope),
        };
        choice(None, branches.iter().map(condition).collect::<Result<_>>()?, results)
    }
}

/// If there is one more result than conditions, it is the ELSE branch.
pub(super) fn choice(
    subject: Option<Expr>,
    conditions: Vec<Expr>,
    results: Vec<TypedExpr>,
) -> Result<TypedExpr> {
    let (results, kind) = unified(results, "All results")?;
    let mut results = results.into_iter().map(Box::new);
    let branches: Vec<_> = conditions.into_iter().map(Box::new).zip(&mut results).collect();
    let otherwise = results.next().map_or_else(
        || TypedExpr::constant(Value::Null, kind.clone()).map(|it| it.expr.into()),
        Ok,
    )?;
    let expr = match branches.is_empty() {
        true => *otherwise,
        false => Expr::Case(Case::new(subject.map(Box::new), branches, Some(otherwise))),
    };
    Ok(TypedExpr { expr, kind })
}

fn subscript(base: TypedExpr, index: TypedExpr) -> Result<TypedExpr> {
    let (count, kinds) =
        (base.kind.members().len() as i64, (base.kind.clone(), index.kind.clone()));
    match index.value() {
        Some(Value::Int(position)) if (1..=count).contains(&position) => {
            Ok(operators::member(base, position as usize - 1))
        }
        _ => lakebinder_sql_functions::call("$subscript", vec![base, index]).or_else(|_| {
            ErrorCode::TypeMismatch
                .err(format!("Cannot use {} for subscript of {}", kinds.1, kinds.0))
        }),
    }
}

pub(super) fn arithmetic(sign: char, left: TypedExpr, right: TypedExpr) -> Result<TypedExpr> {
    if [&left, &right].iter().all(|side| side.kind.is_number() || side.kind == Type::Unknown) {
        return operators::arithmetic(sign, left, right);
    }
    let sign = &sign.to_string();
    let failure = operators::inapplicable(&left.kind, sign, &right.kind);
    // An interval can add milliseconds to a time that had none.
    let finer = |side: TypedExpr, other: &Type| match (&side.kind, other) {
        (Type::Timestamp(..3), Type::Millis) => cast(side, &Type::Timestamp(3)),
        (Type::TimestampTz(..3), Type::Millis) => cast(side, &Type::TimestampTz(3)),
        (Type::Time(..3), Type::Millis) => cast(side, &Type::Time(3)),
        _ => Ok(side),
    };
    let (left_kind, right_kind) = (left.kind.clone(), right.kind.clone());
    lakebinder_sql_functions::call(sign, vec![finer(left, &right_kind)?, finer(right, &left_kind)?])
        .map_err(|_| failure)
}
