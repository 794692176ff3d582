//! FROM: joins and UNNEST.

use ::lakebinder_sql_functions;
use datafusion::common::{Column, UnnestOptions};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, lit};
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::operators::{balanced, cast, member};
use lakebinder_sql_functions::{Helper, TypedExpr, Value};
use lakebinder_sql_syntax::ast::{self, Alias, ExprKind, Join, JoinKind};
use lakebinder_sql_syntax::{At, ErrorCode, Result, Type, unsupported};

use super::expressions::choice;
use super::queries::aliased;
use super::scope::Scope;
use super::{Field, Planner, Relation, column, filtered, one_row};

struct Unnest<'a> {
    collections: &'a [ast::Expr],
    has_ordinality: bool,
    alias: Option<&'a Alias>,
}

impl<'a> Unnest<'a> {
    fn of(relation: &'a ast::Relation) -> Option<Self> {
        match relation {
            ast::Relation::Unnest { collections, has_ordinality } => {
                Some(Self { collections, has_ordinality: *has_ordinality, alias: None })
            }
            ast::Relation::Aliased(inner, alias) => {
                Some(Self { alias: Some(alias), ..Self::of(inner)? })
            }
            _ => None,
        }
    }
}

impl Planner<'_> {
    pub(super) fn relation(
        &mut self,
        relation: &ast::Relation,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        self.spend(0, 1)?;
        if let Some(unnest) = Unnest::of(relation) {
            return self.unnest(
                Relation { plan: one_row()?, fields: Vec::new() },
                &unnest,
                false,
                outer,
            );
        }
        match relation {
            ast::Relation::Table(name) => self.table(name).at(name.at),
            ast::Relation::AsOf { name, is_by_time, point } => {
                self.table_as_of(name, *is_by_time, point).at(name.at)
            }
            ast::Relation::Query(query) | ast::Relation::Lateral(query) => self.query(query, outer),
            ast::Relation::Aliased(inner, alias) => {
                let relation = self.relation(inner, outer)?;
                self.tracer.add_alias(&relation, alias);
                aliased(relation, alias)
            }
            ast::Relation::Join(join) => self.join(join, outer).at(join.at),
            ast::Relation::Sample(inner, percentage) => {
                self.is_volatile = true;
                let Relation { plan, fields } = self.relation(inner, outer)?;
                let Some(Value::Double(percent @ 0.0..=100.0)) =
                    cast(self.constant(percentage)?, &Type::Double)?.value()
                else {
                    return ErrorCode::OutOfRange
                        .err("A sample's percentage must be from 0 to 100")
                        .at(percentage.at);
                };
                Ok(Relation {
                    plan: filtered(
                        plan,
                        lakebinder_sql_functions::call("random", Vec::new())?
                            .expr
                            .lt(lit(percent / 100.0)),
                    )?,
                    fields,
                })
            }
            ast::Relation::Unnest { .. } => ErrorCode::Internal.err("UNNEST was passed over"),
        }
    }

    fn join(&mut self, join: &Join, outer: Option<&Scope<'_>>) -> Result<Relation> {
        let left = self.relation(&join.left, outer)?;
        let nested = self.nested_relation(&left, &join.right);
        if let Some(unnest) = Unnest::of(nested.as_ref().unwrap_or(&join.right)) {
            let is_always = join.using.is_empty()
                && join.on.as_ref().is_none_or(|on| matches!(*on.kind, ExprKind::Boolean(true)));
            if !(join.kind == JoinKind::Left && is_always
                || join.kind == JoinKind::Inner && join.using.is_empty())
            {
                return unsupported(
                    "This join with UNNEST, other than CROSS, INNER, and LEFT ON TRUE,",
                );
            }
            let Relation { mut plan, fields } =
                self.unnest(left, &unnest, join.kind == JoinKind::Left, outer)?;
            if let Some(on) = &join.on {
                plan = filtered(plan, self.condition(on, &Scope::new(&fields, outer, "ON"))?)?;
            }
            return Ok(Relation { plan, fields });
        }
        // `execution/subqueries` makes a plain join of one whose right side uses its left.
        let beside = Scope::new(&left.fields, outer, "LATERAL");
        let sees_left =
            is_lateral(&join.right) && matches!(join.kind, JoinKind::Inner | JoinKind::Left);
        let right = self.relation(&join.right, if sees_left { Some(&beside) } else { outer })?;
        let (mut sides, mut conditions, mut shared) =
            ([left.fields, right.fields], Vec::new(), Vec::new());
        for name in &join.using {
            let [own, other] =
                sides.each_mut().map(|fields| take_named(fields, name, self.is_redshift()));
            let (own, other) = (own?, other?);
            self.tracer.add_name(&own.expr);
            self.tracer.add_name(&other.expr);
            conditions.push(self.compare(Comparison::Equal, own.clone(), other.clone())?);
            let is_own = if matches!(join.kind, JoinKind::Inner | JoinKind::Left) {
                lit(true)
            } else {
                own.expr.clone().is_not_null()
            };
            shared.push(Field::new(
                Some(name.clone()),
                choice(None, vec![is_own], self.alike(vec![own, other])?)?,
            ));
        }
        let fields: Vec<_> = shared.into_iter().chain(sides.into_iter().flatten()).collect();
        if let Some(on) = &join.on {
            let scope = Scope::new(&fields, outer, "ON");
            conditions.push(if join.kind == JoinKind::Inner {
                self.condition(on, &scope)?
            } else {
                self.truth(on, &scope)?
            });
        }
        let (builder, condition) =
            (LogicalPlanBuilder::from(left.plan), balanced(conditions, Expr::and));
        let plan = match join.kind {
            JoinKind::Inner => condition
                .into_iter()
                .try_fold(builder.cross_join(right.plan)?, LogicalPlanBuilder::filter),
            JoinKind::Left => builder.join_on(right.plan, JoinType::Left, condition),
            JoinKind::Right => builder.join_on(right.plan, JoinType::Right, condition),
            JoinKind::Full => builder.join_on(right.plan, JoinType::Full, condition),
        }?
        .build()?;
        if join.using.is_empty() {
            Ok(Relation { plan, fields })
        } else {
            self.project(plan, fields)
        }
    }

    fn unnest(
        &mut self,
        left: Relation,
        unnest: &Unnest<'_>,
        keeps_empty: bool,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        let collections =
            self.exprs(unnest.collections, &Scope::new(&left.fields, outer, "UNNEST"))?;
        let at = unnest.collections[0].at;
        if let Some(other) =
            collections.iter().find(|it| !matches!(it.kind, Type::Array(_) | Type::Map(_)))
        {
            return ErrorCode::TypeMismatch
                .err(format!("Cannot unnest type: {}", other.kind))
                .at(at);
        }
        let items = collections.iter().map(|it| it.kind.item().clone());
        let kind = Type::array(Type::row(items.chain([Type::BigInt])));
        let numbered = Helper::ZipWithOrdinality.call(collections.clone(), kind);
        let (plan, row) = self.unnest_one(left.plan, numbered, keeps_empty)?;
        // Athena leaves an array's rows whole if the alias has one name for each collection.
        let named = unnest.alias.and_then(|it| it.columns.as_ref()).map(Vec::len);
        let whole = collections
            .iter()
            .map(|it| if matches!(it.kind, Type::Map(_)) { 2 } else { 1 })
            .sum::<usize>();
        let widened =
            collections.iter().map(|it| it.kind.item().members().len().max(1)).sum::<usize>();
        let spreads_rows =
            whole == widened || named != Some(whole + usize::from(unnest.has_ordinality));
        let mut fields = Vec::new();
        for (position, collection) in collections.iter().enumerate() {
            let (item, members) = (member(row.clone(), position), collection.kind.item().members());
            if matches!(collection.kind, Type::Map(_)) || spreads_rows && !members.is_empty() {
                fields.extend(
                    members
                        .iter()
                        .enumerate()
                        .map(|(at, it)| Field::new(it.name.clone(), member(item.clone(), at))),
                );
            } else {
                fields.push(Field::new(None, item));
            }
        }
        fields.extend(
            unnest.has_ordinality.then(|| Field::new(None, member(row, collections.len()))),
        );
        let mut added = Relation { plan, fields };
        if let Some(alias) = unnest.alias {
            added = aliased(added, alias)?;
        }
        self.project(added.plan, [left.fields, added.fields].concat())
    }

    /// Gives each row once for each item of the array, and that item.
    pub(super) fn unnest_one(
        &mut self,
        input: LogicalPlan,
        array: TypedExpr,
        keeps_empty: bool,
    ) -> Result<(LogicalPlan, TypedExpr)> {
        let (name, kind) = (self.symbol("item"), array.kind.item().clone());
        let array = match keeps_empty {
            true => Helper::NullIfEmpty.call(vec![array.clone()], array.kind),
            false => array,
        };
        let exprs = input
            .schema()
            .columns()
            .into_iter()
            .map(Expr::Column)
            .chain([array.expr.alias(&name)])
            .collect();
        let plan = LogicalPlanBuilder::from(LogicalPlan::Projection(Projection::try_new(
            exprs,
            input.into(),
        )?))
        .unnest_columns_with_options(
            vec![Column::new_unqualified(&name)],
            UnnestOptions::new().with_preserve_nulls(keeps_empty),
        )?;
        Ok((plan.build()?, TypedExpr { expr: column(&name), kind }))
    }
}

fn is_lateral(relation: &ast::Relation) -> bool {
    match relation {
        ast::Relation::Aliased(inner, _) | ast::Relation::Sample(inner, _) => is_lateral(inner),
        other => matches!(other, ast::Relation::Lateral(_)),
    }
}

/// Removes a USING column from one side's fields, since in Trino it then belongs to neither side.
fn take_named(fields: &mut Vec<Field>, name: &str, stays_qualified: bool) -> Result<TypedExpr> {
    let lower = name.to_lowercase();
    let is_meant = |field: &Field| field.is_named(&lower) && !field.needs_qualifier;
    let found = Vec::from_iter(fields.iter().filter(|it| is_meant(it)).map(|it| it.value.clone()));
    match stays_qualified {
        true => fields
            .iter_mut()
            .filter(|it| is_meant(it))
            .for_each(|it| (it.is_hidden, it.needs_qualifier) = (true, true)),
        false => fields.retain(|it| !is_meant(it)),
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => ErrorCode::ColumnNotFound
            .err(format!("Column '{name}' of USING is missing from a side of the join")),
        _ => ErrorCode::AmbiguousName.err(format!("Column '{name}' of USING is ambiguous")),
    }
}
