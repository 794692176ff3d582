//! Function calls, including the special forms that no signature describes.

use ::lakebinder_sql_functions;
use datafusion::logical_expr::Expr;
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::aggregates::{self, Aggregation};
use lakebinder_sql_functions::operators::{cast, compare, has_doubles, identity};
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_functions::{Helper, TypedExpr, Value, no_such_function, null_on_failure};
use lakebinder_sql_syntax::ast::{self, Call, ExprKind};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type, unsupported};

use super::expressions::{arithmetic, choice};
use super::scope::{Layer, Scope};
use super::{Field, Planner, column};

/// The prefix of the column name of a lambda parameter.
pub(super) const LAMBDA_PARAMETER: &str = "$lambda_";

const VOLATILE: &str =
    "current_date current_timestamp localtime localtimestamp now rand random shuffle uuid";

impl Planner<'_> {
    pub(super) fn call(&mut self, call: &Call, scope: &Scope<'_>) -> Result<TypedExpr> {
        let name = call.name.as_str();
        self.is_volatile |= VOLATILE.split(' ').any(|it| it == name);
        if name == "reduce_agg" {
            return self.reduce_aggregate(call, scope);
        } else if aggregates::is_aggregate(name) || aggregates::needs_window(name) {
            return self.aggregate_call(call, scope);
        } else if call.is_distinct
            || call.over.is_some()
            || call.filter.is_some()
            || !call.order.is_empty()
            || call.ignores_nulls
        {
            return Err(no_such_function(name, "aggregate or window function"));
        } else if call.arguments.iter().any(is_lambda) {
            return self.call_with_lambdas(name, &call.arguments, Vec::new(), scope);
        }
        let arguments = self.exprs(&call.arguments, scope)?;
        match self.special(name, &arguments, scope)? {
            Some(value) => Ok(value),
            None => lakebinder_sql_functions::call(name, arguments),
        }
    }

    pub(super) fn special(
        &mut self,
        name: &str,
        arguments: &[TypedExpr],
        scope: &Scope<'_>,
    ) -> Result<Option<TypedExpr>> {
        let now = || {
            TypedExpr::constant(
                Value::TimestampTz(self.session.started_at.0 * 1000, Zone::UTC),
                Type::TimestampTz(3),
            )
        };
        let text = |text: &str| TypedExpr::constant(text, Type::TEXT);
        let zoned = |kind: &Type| {
            Type::TimestampTz(if let Type::Timestamp(digits) | Type::TimestampTz(digits) = kind {
                *digits
            } else {
                0
            })
        };
        Ok(Some(match (name, arguments) {
            ("now" | "current_timestamp", []) => now()?,
            ("current_date", []) => cast(now()?, &Type::Date)?,
            ("localtimestamp", []) => cast(now()?, &Type::Timestamp(3))?,
            ("localtime", []) => cast(now()?, &Type::Time(3))?,
            ("current_timestamp" | "localtimestamp", [digits]) => match digits.value() {
                Some(Value::Int(digits @ 0..=6)) if name == "localtimestamp" => {
                    cast(now()?, &Type::Timestamp(digits as u8))?
                }
                Some(Value::Int(digits @ 0..=6)) => cast(now()?, &Type::TimestampTz(digits as u8))?,
                _ => return unsupported("A precision other than 0 to 6"),
            },
            ("current_time", _) => return unsupported("TIME WITH TIME ZONE"),
            ("current_user", []) => text(&self.session.user)?,
            ("invoker_principal", []) => text(&self.session.identity)?,
            ("current_catalog", []) => text(&self.session.catalog)?,
            ("current_schema", []) => text(&self.session.database)?,
            ("typeof", [value]) => text(&value.kind.to_string())?,
            ("date", [value]) => cast(value.clone(), &Type::Date)?,
            ("mod", [left, right]) => arithmetic('%', left.clone(), right.clone())?,
            ("try", [value]) => null_on_failure(value.clone(), scope.groups)?,
            ("if", [condition, results @ ..])
                if matches!(condition.kind, Type::Boolean | Type::Unknown)
                    && matches!(results.len(), 1 | 2) =>
            {
                choice(None, vec![condition.expr.clone()], results.to_vec())?
            }
            ("coalesce", [earlier @ .., _]) => {
                let present = earlier.iter().map(|value| Ok(self.copy(value)?.expr.is_not_null()));
                choice(None, present.collect::<Result<_>>()?, arguments.to_vec())?
            }
            ("nullif", [value, other]) => {
                let is_same = compare(Comparison::Equal, self.copy(value)?, other.clone())?;
                choice(
                    None,
                    vec![is_same],
                    vec![TypedExpr::constant(Value::Null, Type::Unknown)?, value.clone()],
                )?
            }
            ("format", [pattern, ..]) if pattern.kind.is_text() => {
                Helper::Format.call(arguments.to_vec(), Type::TEXT)
            }
            ("at_timezone" | "with_timezone", [time, zone]) => lakebinder_sql_functions::call(
                &format!("${name}"),
                vec![cast(time.clone(), &zoned(&time.kind))?, zone.clone()],
            )?,
            ("concat", [first, rest @ ..])
                if rest.len() > 1 && arguments.iter().any(|it| it.kind.is_nested()) =>
            {
                rest.iter().try_fold(first.clone(), |all, next| {
                    lakebinder_sql_functions::call(name, vec![all, next.clone()])
                })?
            }
            ("grouping", [_, ..]) => {
                if !scope.takes_aggregates
                    || !arguments.iter().all(|it| scope.groups.contains(&it.expr))
                {
                    return ErrorCode::NotAggregate
                        .err("The arguments of GROUPING must be those of GROUP BY");
                }
                let grouping = datafusion::functions_aggregate::grouping::grouping_udaf();
                TypedExpr {
                    expr: grouping.call(arguments.iter().map(|it| it.expr.clone()).collect()),
                    kind: Type::Integer,
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Gathers the values, and folds them as `reduce` does.
    fn reduce_aggregate(&mut self, call: &Call, scope: &Scope<'_>) -> Result<TypedExpr> {
        let inputs =
            Call { arguments: call.arguments.iter().take(1).cloned().collect(), ..call.clone() };
        let gathered = self.aggregate_call(&inputs, scope)?;
        self.call_with_lambdas("$reduce_agg", &call.arguments, vec![Some(gathered)], scope)
    }

    /// `arguments` has the first ones, if they have been planned.
    fn call_with_lambdas(
        &mut self,
        name: &str,
        written: &[ast::Expr],
        mut arguments: Vec<Option<TypedExpr>>,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        for it in &written[arguments.len()..] {
            arguments.push((!is_lambda(it)).then(|| self.expr(it, scope)).transpose()?);
        }
        let depth = scope.outwards().count();
        lakebinder_sql_functions::call_with_lambdas(
            name,
            arguments,
            scope.groups,
            &mut |position, kinds| {
                let lambda = &written[position];
                let (names, body) = match &*lambda.kind {
                    ExprKind::Lambda(names, body) if names.len() == kinds.len() => (names, body),
                    _ => {
                        return ErrorCode::TypeMismatch
                            .err(format!("The lambda must take {} arguments", kinds.len()))
                            .at(lambda.at);
                    }
                };
                let columns: Vec<Expr> = (0..names.len())
                    .map(|at| column(&format!("{LAMBDA_PARAMETER}{depth}_{at}")))
                    .collect();
                let values = columns
                    .iter()
                    .zip(kinds)
                    .map(|(expr, kind)| TypedExpr { expr: expr.clone(), kind: kind.clone() });
                let fields: Vec<_> = names
                    .iter()
                    .zip(values)
                    .map(|(name, value)| Field::new(Some(name.clone()), value))
                    .collect();
                let inside = Scope {
                    fields: &fields,
                    layer: Layer::Lambda,
                    behind: Some(scope),
                    ..scope.plain("A lambda")
                };
                Ok((columns, self.expr(body, &inside)?))
            },
        )
    }

    pub(super) fn aggregate_call(&mut self, call: &Call, scope: &Scope<'_>) -> Result<TypedExpr> {
        let name = call.name.as_str();
        let inside = match (&call.over, scope.behind) {
            (None, _) if aggregates::needs_window(name) => {
                return ErrorCode::Syntax.err(format!("The window function {name} needs OVER"));
            }
            (Some(_), _) if scope.takes_windows => {
                Scope { takes_windows: false, clause: "A window function", ..*scope }
            }
            (None, Some(source)) if scope.takes_aggregates && scope.layer == Layer::Output => {
                source.plain("An aggregate")
            }
            (None, _) if scope.takes_aggregates => scope.plain("An aggregate"),
            _ => {
                return ErrorCode::NotScalar.err(format!(
                    "{} cannot contain aggregations or window functions: {name}",
                    scope.clause
                ));
            }
        };
        let inside = if call.over.is_some() { inside } else { Scope { groups: &[], ..inside } };
        if call.over.is_some() && (call.is_distinct || !call.order.is_empty()) {
            return unsupported("DISTINCT or ORDER BY inside a window function's arguments");
        } else if call.ignores_nulls
            && !["lag", "lead", "first_value", "last_value", "nth_value"].contains(&name)
        {
            return ErrorCode::Syntax.err(format!("{name} cannot ignore NULLs on request"));
        }
        let mut aggregation = Aggregation {
            is_distinct: call.is_distinct,
            filter: call.filter.as_ref().map(|it| self.truth(it, &inside)).transpose()?,
            order: self.sort_keys(&call.order, &inside)?.into_iter().map(|(key, _)| key).collect(),
            ignores_nulls: call.ignores_nulls,
            over: call.over.as_ref().map(|window| self.window(window, &inside)).transpose()?,
        };
        let mut arguments = self.exprs(&call.arguments, &inside)?;
        for argument in arguments.iter_mut().filter(|it| call.is_distinct && has_doubles(&it.kind))
        {
            let plain = identity(argument.clone());
            let keys = aggregation.order.iter_mut().filter(|key| key.expr == argument.expr);
            keys.for_each(|key| key.expr = plain.clone());
            argument.expr = plain;
        }
        match self.is_redshift() {
            true => self.redshift_aggregation(aggregation, name, arguments),
            false => aggregation.call(name, arguments),
        }
    }
}

fn is_lambda(expr: &ast::Expr) -> bool {
    matches!(*expr.kind, ExprKind::Lambda(..))
}
