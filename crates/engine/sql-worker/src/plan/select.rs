//! SELECT, from FROM to ORDER BY.

use std::collections::{BTreeSet, HashSet};

use datafusion::logical_expr::Expr;
use lakebinder_sql_functions::TypedExpr;
use lakebinder_sql_functions::operators::member;
use lakebinder_sql_syntax::ast::{self, ExprKind, Item, Select, SortKey};
use lakebinder_sql_syntax::{At, ErrorCode, Result};

use super::aggregation::{Groups, replace_all};
use super::limits::Order;
use super::scope::{Layer, Scope};
use super::{Field, Planner, Relation, filtered, one_row, redshift};

/// PostgreSQL's limit. Planning a select list takes time that grows faster than its length.
const MAX_REDSHIFT_ITEMS: usize = 1664;

const MAX_GROUPING_SETS: usize = 2048;

impl Planner<'_> {
    pub(super) fn select(
        &mut self,
        select: &Select,
        order: Order<'_>,
        outer: Option<&Scope<'_>>,
    ) -> Result<Relation> {
        if self.is_redshift() && select.items.len() > MAX_REDSHIFT_ITEMS {
            return ErrorCode::Limit
                .err(format!("target lists can have at most {MAX_REDSHIFT_ITEMS} entries"));
        }
        let Relation { mut plan, fields: source } = match &select.from {
            Some(from) => self.relation(from, outer)?,
            None => Relation { plan: one_row()?, fields: Vec::new() },
        };
        let rows = Scope {
            windows: &select.windows,
            aliases: if self.is_redshift() { &select.items } else { &[] },
            ..Scope::new(&source, outer, "WHERE")
        };
        if let Some(condition) = &select.filter {
            plan = filtered(plan, self.condition(condition, &rows)?)?;
        }
        let groups = self.groups(select, &rows.plain("GROUP BY"))?;
        let grouped: Vec<_> = groups
            .keys
            .iter()
            .map(|key| key.expr.clone())
            .filter(|it| it.as_literal().is_none())
            .collect();
        let having = Scope { groups: &grouped, takes_aggregates: true, clause: "HAVING", ..rows };
        let listed = Scope { takes_windows: true, ..having };
        let mut fields = self.items(&select.items, &listed)?;
        let keys = self.order_keys(order.keys, &fields, &listed)?;
        let (keys, kinds): (Vec<_>, Vec<_>) = keys.into_iter().map(|it| (it.expr, it.kind)).unzip();

        let mut exprs: Vec<_> = fields.iter().map(|it| it.value.expr.clone()).chain(keys).collect();
        let qualifying = Scope { clause: "QUALIFY", ..listed };
        exprs
            .extend(select.qualify.as_ref().map(|it| self.condition(it, &qualifying)).transpose()?);
        exprs.extend(select.having.as_ref().map(|it| self.condition(it, &having)).transpose()?);
        let is_one_group = select.having.is_some() && groups.sets.is_empty();
        plan = self.aggregate(
            plan,
            &source,
            if is_one_group { Groups::by_all([]) } else { groups },
            &mut exprs,
        )?;
        if let Some(condition) = exprs.pop_if(|_| select.having.is_some()) {
            plan = filtered(plan, condition)?;
        }
        plan = self.apply_windows(plan, &mut exprs)?;
        if let Some(condition) = exprs.pop_if(|_| select.qualify.is_some()) {
            plan = filtered(plan, condition)?;
        }
        let mut keys = exprs.split_off(fields.len());
        fields.iter_mut().zip(&exprs).for_each(|(field, expr)| field.value.expr = expr.clone());

        // From here on, a sort key that is also listed is not worked out twice.
        let mut columns = exprs.clone();
        plan = self.extend(plan, &mut columns)?;
        fields
            .iter_mut()
            .zip(&columns)
            .for_each(|(field, column)| field.value.expr = column.clone());
        replace_all(&mut keys, &exprs.into_iter().zip(columns).collect::<Vec<_>>())?;
        let mut relation = Relation { plan, fields };
        if select.is_distinct {
            relation = self.distinct(relation, &mut keys)?;
        }
        self.sorted(
            relation,
            order,
            keys.into_iter().zip(kinds).map(|(expr, kind)| TypedExpr { expr, kind }).collect(),
        )
    }

    pub(super) fn distinct(
        &mut self,
        Relation { plan, mut fields }: Relation,
        keys: &mut [Expr],
    ) -> Result<Relation> {
        let groups = Groups::by_all(fields.iter().map(|field| field.value.clone()));
        let mut exprs: Vec<_> =
            fields.iter().map(|it| it.value.expr.clone()).chain(keys.iter().cloned()).collect();
        let plan = self.aggregate(plan, &[], groups, &mut exprs)?;
        if !exprs.iter().flat_map(Expr::column_refs).all(|column| plan.schema().has_column(column))
        {
            return ErrorCode::NotAggregate
                .err("For SELECT DISTINCT, ORDER BY expressions must appear in select list");
        }
        keys.clone_from_slice(&exprs[fields.len()..]);
        fields.iter_mut().zip(exprs).for_each(|(field, expr)| field.value.expr = expr);
        Ok(Relation { plan, fields })
    }

    pub(super) fn order_keys(
        &mut self,
        order: &[SortKey],
        outputs: &[Field],
        source: &Scope<'_>,
    ) -> Result<Vec<TypedExpr>> {
        let scope = Scope {
            fields: outputs,
            layer: Layer::Output,
            behind: Some(source),
            clause: "ORDER BY",
            ..*source
        };
        let key = |key: &SortKey| match ordinal(&key.expr, outputs.len())? {
            Some(position) => Ok(outputs[position].value.clone()),
            None => self.expr(&key.expr, &scope),
        };
        order.iter().map(key).collect()
    }

    fn items(&mut self, items: &[Item], scope: &Scope<'_>) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        for (position, item) in items.iter().enumerate() {
            match item {
                Item::One(expr, alias) => {
                    let written = match &*expr.kind {
                        _ if self.is_redshift() => Some(redshift::column_name(expr)),
                        ExprKind::Name(name) | ExprKind::Field(_, name) => Some(name.clone()),
                        _ => None,
                    };
                    let earlier = Scope {
                        aliases: scope.aliases.get(..position).unwrap_or_default(),
                        ..*scope
                    };
                    fields.push(Field::new(alias.clone().or(written), self.expr(expr, &earlier)?));
                }
                Item::All(of) => fields.extend(self.all_of(of.as_ref(), scope)?),
            }
        }
        self.spend(fields.len(), 0).map(|()| fields)
    }

    fn all_of(&mut self, owner: Option<&ast::Expr>, scope: &Scope<'_>) -> Result<Vec<Field>> {
        let qualifier = owner.map_or(Some(Vec::new()), ast::Expr::path);
        let is_meant = |field: &&Field| {
            (!field.is_hidden || field.needs_qualifier && owner.is_some())
                && field.qualifier != [ast::UNNESTED]
                && qualifier.as_ref().is_some_and(|it| field.qualifier.ends_with(it))
        };
        let columns: Vec<_> = scope
            .fields
            .iter()
            .filter(is_meant)
            .map(|it| Field::new(it.name.clone(), it.value.clone()))
            .collect();
        match owner {
            _ if !columns.is_empty() => Ok(columns),
            None => ErrorCode::ColumnNotFound.err("SELECT * needs a relation that has columns"),
            Some(owner) => {
                let row = self.expr(owner, scope)?;
                if row.kind.members().is_empty() {
                    return ErrorCode::TypeMismatch
                        .err(format!("Only a row has fields, and this is {}", row.kind))
                        .at(owner.at);
                }
                let members = row.kind.members().iter().enumerate();
                members
                    .map(|(at, it)| Ok(Field::new(it.name.clone(), member(self.copy(&row)?, at))))
                    .collect()
            }
        }
    }

    fn groups(&mut self, select: &Select, scope: &Scope<'_>) -> Result<Groups> {
        let Some(elements) = &select.groups else { return Ok(Groups::default()) };
        let mut groups = Groups::by_all([]);
        for element in elements {
            if groups.sets.len() * element.len() > MAX_GROUPING_SETS {
                return ErrorCode::TooComplex
                    .err(format!("GROUP BY has over {MAX_GROUPING_SETS} grouping sets"));
            }
            let mut sets = Vec::new();
            for set in element {
                let keys = set
                    .iter()
                    .map(|key| self.group_key(key, select, scope))
                    .collect::<Result<Vec<_>>>()?;
                let keys: Vec<_> = keys.into_iter().map(|key| groups.position(key)).collect();
                for earlier in &groups.sets {
                    let all: BTreeSet<_> = earlier.iter().chain(&keys).copied().collect();
                    sets.push(all.into_iter().collect());
                }
            }
            groups.sets = sets;
        }
        let mut seen = HashSet::new();
        groups.sets.retain(|set| !select.has_distinct_sets || seen.insert(set.clone()));
        Ok(groups)
    }

    fn group_key(
        &mut self,
        key: &ast::Expr,
        select: &Select,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        if !matches!(*key.kind, ExprKind::Number(_)) {
            return self.expr(key, scope);
        }
        let mut listed = Vec::new();
        for item in &select.items {
            match item {
                Item::One(expr, _) => listed.push(Err(expr)),
                Item::All(of) => listed
                    .extend(self.all_of(of.as_ref(), scope)?.into_iter().map(|it| Ok(it.value))),
            }
        }
        let chosen =
            ordinal(key, listed.len())?.map_or(Err(key), |position| listed.swap_remove(position));
        chosen.or_else(|expr| self.expr(expr, scope))
    }
}

/// The position from 0 that the expression names, if it is a whole number.
fn ordinal(expr: &ast::Expr, count: usize) -> Result<Option<usize>> {
    let ExprKind::Number(written) = &*expr.kind else { return Ok(None) };
    match written.parse::<usize>() {
        Ok(number) if (1..=count).contains(&number) => Ok(Some(number - 1)),
        Ok(number) => ErrorCode::ColumnNotFound
            .err(format!("Position {number} is not in select list"))
            .at(expr.at),
        Err(_) => Ok(None),
    }
}
