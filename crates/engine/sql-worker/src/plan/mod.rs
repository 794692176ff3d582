//! Turns a query into DataFusion's logical plan, with Trino's names, types and meaning, or with Redshift's.
//!
//! Every column of a plan has a name of its own, and every expression is exactly typed, so that
//! DataFusion has nothing to resolve or coerce.

mod aggregation;
mod calls;
mod change;
mod expressions;
mod insert;
mod limits;
mod lineage;
mod literals;
mod queries;
mod redshift;
mod relations;
mod scope;
mod select;
mod sets;
mod subqueries;
mod tables;
mod views;
mod windows;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use lakebinder_sql_functions::TypedExpr;
use lakebinder_sql_functions::operators::cast;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_scan::ScanContext;
use lakebinder_sql_syntax::{Dialect, ErrorCode, Result, Type, ast};

pub(crate) use self::change::exact_predicate;
use self::lineage::LineageTracer;
use self::queries::Named;
use self::scope::{Field, Scope};
use crate::link::Link;
use crate::protocol::{Session, UsedSource};

/// Views and named queries count wherever they are used.
const MAX_EXPRESSIONS: usize = 500_000;
const MAX_RELATIONS: usize = 5_000;
const MAX_QUERY_DEPTH: usize = 256;

pub(crate) struct Relation {
    pub plan: LogicalPlan,
    pub fields: Vec<Field>,
}

pub(crate) struct Planner<'a> {
    session: &'a Session,
    link: &'a Arc<Link>,
    scans: &'a Arc<ScanContext>,
    /// The server's number for the rights and the current database under which a name is resolved.
    scope: usize,
    /// That of the statement, or of the view whose text is being planned.
    dialect: Dialect,
    zone: Zone,
    /// The types that parameters without one have been converted to.
    pub parameter_types: BTreeMap<usize, Type>,
    /// The symbols of the columns of system tables.
    system_columns: HashSet<String>,
    parameters: &'a [ast::Expr],
    symbols: HashSet<String>,
    /// The entries of WITH that can be seen, the nearest last.
    named: Vec<Rc<Named>>,
    tracer: LineageTracer,
    expressions: usize,
    relations: usize,
    depth: usize,
    /// Whether the query asks for the time or for random values.
    pub is_volatile: bool,
}

impl<'a> Planner<'a> {
    pub fn new(session: &'a Session, link: &'a Arc<Link>, scans: &'a Arc<ScanContext>) -> Self {
        Self {
            session,
            link,
            scans,
            scope: 0,
            dialect: session.dialect,
            zone: session.zone,
            parameter_types: BTreeMap::new(),
            system_columns: HashSet::new(),
            parameters: &session.parameters,
            symbols: HashSet::new(),
            named: Vec::new(),
            tracer: LineageTracer::default(),
            expressions: 0,
            relations: 0,
            depth: 0,
            is_volatile: false,
        }
    }

    /// The plan's columns are the fields, in their order.
    pub fn plan(&mut self, query: &ast::Query, scope: usize, is_view: bool) -> Result<Relation> {
        (self.scope, self.parameters) = (scope, if is_view { &[] } else { self.parameters });
        self.query(query, None)
    }

    /// The lineage of the query that was planned, as a table or view whose columns have these names.
    pub fn lineage(&self, relation: &Relation, names: &[String]) -> Result<Vec<UsedSource>> {
        self.tracer.lineage(relation, names.iter())
    }

    pub fn constant(&mut self, expr: &ast::Expr) -> Result<TypedExpr> {
        self.expr(expr, &Scope::new(&[], None, "A constant"))
    }

    /// Casts each column to its type in `kinds`.
    pub fn cast_all(&mut self, relation: Relation, kinds: &[Type]) -> Result<Relation> {
        let cast =
            |(field, kind): (Field, &Type)| Ok(Field { value: cast(field.value, kind)?, ..field });
        let fields = relation.fields.into_iter().zip(kinds).map(cast).collect::<Result<_>>()?;
        self.project(relation.plan, fields)
    }

    /// A name that no other column of the plan has.
    fn symbol(&mut self, hint: &str) -> String {
        let plain =
            |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '_' };
        let mut name: String = hint.chars().take(40).map(plain).collect();
        // DataFusion's own names start with an underscore.
        name = name.trim_start_matches('_').to_owned();
        while name.is_empty() || !self.symbols.insert(name.clone()) {
            name += &format!("_{}", self.symbols.len());
        }
        name
    }

    /// Projects the fields' values, and returns fields that refer to the projected columns.
    pub fn project(&mut self, input: LogicalPlan, mut fields: Vec<Field>) -> Result<Relation> {
        let (mut exprs, mut kept) = (Vec::new(), HashSet::new());
        for field in &mut fields {
            let expr = field.value.expr.clone();
            if expr.try_as_col().is_some_and(|column| kept.insert(column.clone())) {
                exprs.push(expr);
            } else {
                let name = self.symbol(field.name.as_deref().unwrap_or("expr"));
                field.value.expr = column(&name);
                exprs.push(expr.alias(name));
            }
        }
        Ok(Relation { plan: projected(input, exprs)?, fields })
    }

    /// Adds a column for each of `exprs` that is not one, and puts the column in its place.
    fn extend(&mut self, input: LogicalPlan, exprs: &mut [Expr]) -> Result<LogicalPlan> {
        let mut all: Vec<_> = input.schema().columns().into_iter().map(Expr::Column).collect();
        for expr in exprs.iter_mut().filter(|expr| expr.try_as_col().is_none()) {
            let name = self.symbol("expr");
            all.push(std::mem::replace(expr, column(&name)).alias(name));
        }
        if all.len() == input.schema().fields().len() {
            return Ok(input);
        }
        Ok(LogicalPlan::Projection(Projection::try_new(all, input.into())?))
    }

    fn spend(&mut self, expressions: usize, relations: usize) -> Result<()> {
        self.expressions += expressions;
        self.relations += relations;
        if self.expressions > MAX_EXPRESSIONS || self.relations > MAX_RELATIONS {
            return ErrorCode::TooComplex.err(format!(
                "With its views and named queries written out, the query has over {MAX_EXPRESSIONS} expressions or {MAX_RELATIONS} relations"
            ));
        }
        Ok(())
    }

    /// Clones an expression and counts it against the limit, since nested copies double at each level.
    fn copy(&mut self, value: &TypedExpr) -> Result<TypedExpr> {
        let mut size = 0;
        value.expr.apply(|_| {
            size += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.spend(size, 0).map(|()| value.clone())
    }
}

fn column(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

/// Does without a projection where it can, since DataFusion searches all columns for each one that a projection names.
fn projected(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    use LogicalPlan::{Filter, Limit, Sort};
    let mut columns = input.schema().columns().into_iter().enumerate();
    let position = |expr: &Expr| Some(columns.find(|it| Some(&it.1) == expr.try_as_col())?.0);
    let in_order: Option<Vec<_>> = exprs.iter().map(position).collect();
    let is_all = in_order.is_some() && exprs.len() == input.schema().fields().len();
    Ok(match (input, in_order) {
        (
            input @ (LogicalPlan::TableScan(_)
            | LogicalPlan::Projection(_)
            | Filter(_)
            | Limit(_)
            | Sort(_)),
            _,
        ) if is_all => input,
        (LogicalPlan::TableScan(scan), Some(kept)) if scan.projection.is_none() => {
            LogicalPlanBuilder::scan(scan.table_name, scan.source, Some(kept))?.build()?
        }
        (input, _) => LogicalPlan::Projection(Projection::try_new(exprs, input.into())?),
    })
}

fn one_row() -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::empty(true).build()?)
}

fn filtered(input: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::from(input).filter(condition)?.build()?)
}
