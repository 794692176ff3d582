//! Join reordering. The smaller side of each join becomes the build side, which is held in memory.

use std::collections::BTreeMap;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinConstraint, NullEquality};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection};
use lakebinder_sql_syntax::Result;

use super::equalities::with_final_keys;
use super::estimates::{DEFAULT_SELECTIVITY, Estimates};

/// A set of the relations of one join, with a bit for each.
type Relations = u64;

struct Part {
    plan: LogicalPlan,
    rows: f64,
}

pub(super) fn reorder_joins(plan: LogicalPlan) -> Result<LogicalPlan> {
    match super::has_joins(&plan)? {
        true => Ok(reorder(plan, &mut Estimates::default())?.plan),
        false => Ok(plan),
    }
}

pub(super) fn estimated_rows(plan: &LogicalPlan, estimates: &mut Estimates) -> Result<f64> {
    Ok(reorder(plan.clone(), estimates)?.rows)
}

/// The plan keeps its columns, in their order.
fn reorder(plan: LogicalPlan, estimates: &mut Estimates) -> Result<Part> {
    let LogicalPlan::Join(join) = &plan else {
        let mut inputs = Vec::new();
        let plan = plan
            .map_subqueries(|subquery| Ok(Transformed::yes(reorder(subquery, estimates)?.plan)))?
            .data;
        let plan = plan.map_children(|input| {
            let Part { plan, rows } = reorder(input, estimates)?;
            inputs.push(rows);
            Ok(Transformed::yes(plan))
        })?;
        return Ok(Part { rows: estimates.rows(&plan.data, &inputs)?, plan: plan.data });
    };
    let mut graph = JoinGraph::default();
    graph.add(&plan);
    let part = match graph.can_reorder() {
        true => graph.joined(estimates)?,
        false => {
            let sides = [
                reorder(LogicalPlan::clone(&join.left), estimates)?,
                reorder(LogicalPlan::clone(&join.right), estimates)?,
            ];
            let rows = rows_of(join, &sides, estimates);
            joined_like(join, sides, rows)?
        }
    };
    let columns = plan.schema().columns().into_iter().map(Expr::Column).collect();
    Ok(Part {
        plan: LogicalPlan::Projection(Projection::try_new(columns, part.plan.into())?),
        ..part
    })
}

fn rows_of(join: &Join, [left, right]: &[Part; 2], estimates: &Estimates) -> f64 {
    let values =
        estimates.key_values(&join.on.iter().collect::<Vec<_>>(), left.rows.min(right.rows));
    let pairs = left.rows * right.rows / values
        * join.filter.as_ref().map_or(1.0, |it| estimates.selectivity(it));
    match join.join_type {
        JoinType::Inner => pairs,
        JoinType::Left => pairs.max(left.rows),
        JoinType::Right => pairs.max(right.rows),
        JoinType::Full => pairs.max(left.rows + right.rows),
        JoinType::LeftSemi => pairs.min(left.rows),
        JoinType::LeftAnti => left.rows * DEFAULT_SELECTIVITY,
        _ => left.rows,
    }
}

/// DataFusion holds the left side in memory.
fn joined_like(model: &Join, [mut left, mut right]: [Part; 2], rows: f64) -> Result<Part> {
    let (mut on, mut kind) = (model.on.clone(), model.join_type);
    if right.rows < left.rows {
        (left, right, kind) = (right, left, kind.swap());
        on.iter_mut().for_each(|(left, right)| std::mem::swap(left, right));
    }
    let (left, right, filter) = (left.plan.into(), right.plan.into(), model.filter.clone());
    let join = Join::try_new(
        left,
        right,
        on,
        filter,
        kind,
        JoinConstraint::On,
        model.null_equality,
        false,
    )?;
    Ok(Part { plan: LogicalPlan::Join(with_final_keys(join)?), rows: rows.max(1.0) })
}

/// Inner joins, which may run in any order, and the semi and anti joins that filter their rows.
#[derive(Default)]
struct JoinGraph<'a> {
    relations: Vec<&'a LogicalPlan>,
    keys: Vec<&'a (Expr, Expr)>,
    filters: Vec<&'a Expr>,
    semi_joins: Vec<&'a Join>,
}

impl<'a> JoinGraph<'a> {
    fn add(&mut self, plan: &'a LogicalPlan) {
        let may_move = |join: &Join| {
            let mut tests =
                join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter);
            !tests.any(Expr::is_volatile)
        };
        match plan {
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner && may_move(join) => {
                self.add(&join.left);
                self.add(&join.right);
                self.keys.extend(&join.on);
                self.filters.extend(join.filter.iter().flat_map(split_conjunction));
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                    && may_move(join) =>
            {
                self.add(&join.left);
                self.semi_joins.push(join);
            }
            LogicalPlan::Projection(step)
                if step.expr.iter().all(|it| it.try_as_col().is_some()) =>
            {
                self.add(&step.input)
            }
            _ => self.relations.push(plan),
        }
    }

    /// Whether there is something to order, and each column belongs to one relation.
    fn can_reorder(&self) -> bool {
        let mut names = std::collections::HashSet::new();
        let inputs =
            self.relations.iter().copied().chain(self.semi_joins.iter().map(|it| &*it.right));
        (2..=Relations::BITS as usize).contains(&self.relations.len())
            && inputs.flat_map(|it| it.schema().fields()).all(|it| names.insert(it.name()))
    }

    fn used_by(&self, expr: &Expr) -> Relations {
        let columns = expr.column_refs();
        let is_used =
            |at: &usize| columns.iter().any(|it| self.relations[*at].schema().has_column(it));
        (0..self.relations.len()).filter(is_used).fold(0, |all, at| all | 1 << at)
    }

    /// Greedily joins the two parts that give the fewest rows. Cross joins come last.
    fn joined(&self, estimates: &mut Estimates) -> Result<Part> {
        let (mut parts, mut semi_joins) = (Vec::new(), Vec::new());
        for (at, plan) in self.relations.iter().enumerate() {
            parts.push((1 << at, reorder(LogicalPlan::clone(plan), estimates)?));
        }
        for semi_join in &self.semi_joins {
            let needed = semi_join
                .on
                .iter()
                .map(|it| &it.0)
                .chain(&semi_join.filter)
                .fold(0, |all, it| all | self.used_by(it));
            semi_joins.push((
                needed,
                *semi_join,
                reorder(LogicalPlan::clone(&semi_join.right), estimates)?,
            ));
        }
        let mut edges = Edges::of(self, &parts, estimates);
        loop {
            // A semi or anti join whose subquery is larger than its input runs last, when the input is smallest.
            let is_last = parts.len() == 1;
            for (own, mut part) in std::mem::take(&mut parts) {
                while let Some(at) = semi_joins.iter().position(|(needed, _, other)| {
                    needed & !own == 0 && (is_last || other.rows < part.rows)
                }) {
                    let (_, semi_join, other) = semi_joins.remove(at);
                    let sides = [part, other];
                    let rows = rows_of(semi_join, &sides, estimates);
                    part = joined_like(semi_join, sides, rows)?;
                }
                parts.push((own, part));
            }
            let pairs =
                (0..parts.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
            let costs = pairs.map(|(earlier, later)| {
                (edges.cost(&parts[earlier], &parts[later]), earlier, later)
            });
            let Some(((_, rows), earlier, later)) =
                costs.min_by(|a, b| a.0.0.cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1)))
            else {
                return Ok(parts.remove(0).1);
            };
            let (right, left) = (parts.remove(later), parts.remove(earlier));
            let model = edges.take(&left, &right)?;
            parts.push((left.0 | right.0, joined_like(&model, [left.1, right.1], rows)?));
        }
    }
}

/// The conditions that no join has taken yet.
struct Edges<'a>(Vec<Edge<'a>>);

struct Edge<'a> {
    /// The relations that each side of the keys refers to. A filter uses only the first.
    sides: [Relations; 2],
    keys: Vec<&'a (Expr, Expr)>,
    filter: Option<&'a Expr>,
    selectivity: f64,
}

impl Edge<'_> {
    fn applies_to(&self, relations: Relations) -> bool {
        (self.sides[0] | self.sides[1]) & !relations == 0
    }

    fn leads(&self, from: Relations, to: Relations) -> bool {
        !self.keys.is_empty() && self.sides[0] & !from == 0 && self.sides[1] & !to == 0
    }
}

impl<'a> Edges<'a> {
    fn of(graph: &JoinGraph<'a>, parts: &[(Relations, Part)], estimates: &Estimates) -> Self {
        let mut by_sides = BTreeMap::<_, Vec<_>>::new();
        for key in &graph.keys {
            by_sides.entry([graph.used_by(&key.0), graph.used_by(&key.1)]).or_default().push(*key);
        }
        let of_keys = by_sides.into_iter().map(|(sides, keys)| {
            let linked = parts.iter().filter(|(own, _)| own & (sides[0] | sides[1]) != 0);
            let selectivity = estimates
                .key_values(&keys, linked.map(|(_, it)| it.rows).fold(f64::MAX, f64::min))
                .recip();
            Edge { sides, keys, filter: None, selectivity }
        });
        let of_filter = |filter: &&'a Expr| Edge {
            sides: [graph.used_by(filter), 0],
            keys: Vec::new(),
            filter: Some(filter),
            selectivity: estimates.selectivity(filter),
        };
        Self(of_keys.chain(graph.filters.iter().map(of_filter)).collect())
    }

    /// Returns whether the join would have no equality keys, and its estimated row count.
    fn cost(&self, left: &(Relations, Part), right: &(Relations, Part)) -> (bool, f64) {
        let has_keys =
            self.0.iter().any(|it| it.leads(left.0, right.0) || it.leads(right.0, left.0));
        let selectivity = self
            .0
            .iter()
            .filter(|it| it.applies_to(left.0 | right.0))
            .map(|it| it.selectivity)
            .product::<f64>();
        (!has_keys, left.1.rows * right.1.rows * selectivity)
    }

    fn take(&mut self, left: &(Relations, Part), right: &(Relations, Part)) -> Result<Join> {
        let (mut on, mut filters) = (Vec::new(), Vec::new());
        for edge in self.0.extract_if(.., |it| it.applies_to(left.0 | right.0)) {
            filters.extend(edge.filter.cloned());
            for (own, other) in edge.keys.iter().copied().cloned() {
                if edge.leads(left.0, right.0) {
                    on.push((own, other));
                } else if edge.leads(right.0, left.0) {
                    on.push((other, own));
                } else {
                    filters.push(own.eq(other));
                }
            }
        }
        let [left, right] = [left, right].map(|(_, part)| part.plan.clone().into());
        Ok(Join::try_new(
            left,
            right,
            on,
            conjunction(filters),
            JoinType::Inner,
            JoinConstraint::On,
            NullEquality::NullEqualsNothing,
            false,
        )?)
    }
}
