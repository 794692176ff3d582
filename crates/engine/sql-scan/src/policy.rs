//! The caller's effective policy on a table, as a step that every batch of its rows goes through.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::compute::{self, FilterBuilder};
use datafusion::common::Column;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, lit};
use lakebinder_catalog::{Cells, OpenTable};
use lakebinder_model::Permissions;
use lakebinder_model::filter::{Comparison, RowFilter, RowPredicate};
use lakebinder_sql_functions::operators::{self, balanced};
use lakebinder_sql_functions::{CompiledExpr, TypedExpr, like, text, time};
use lakebinder_sql_syntax::{ErrorCode, Result, Type};
use serde::{Deserialize, Serialize};

use crate::PruningPredicate;
use crate::pushdown::{PushdownPredicate, pushable_column};
use crate::table::{ColumnSource, TableColumn, TableSpec};

/// Whether the caller may read some rows, and not all.
pub fn hides_rows(open: &OpenTable) -> bool {
    let cells = &open.rights.held.cells;
    !cells.is_empty() && cells.iter().all(|cells| !cells.rows.is_empty())
}

pub fn sees_every_cell(open: &OpenTable) -> bool {
    let whole = open.rights.held.whole_columns();
    open.rights.has(Permissions::SELECT)
        && !hides_rows(open)
        && open.table.definition.all_columns().all(|column| whole.has(&column.name))
}

/// Columns are by their position in the table.
pub(crate) struct Policy {
    /// The conjuncts of a single row filter that the readers apply first. They are not repeated in `grants`.
    pub pushdowns: Vec<PushdownPredicate>,
    /// One condition for each grant with a row filter, which is true of the rows that the grant covers.
    grants: Vec<CompiledExpr>,
    inputs: Vec<usize>,
    hides_rows: bool,
    /// The columns that are NULL in some of the rows that show, with the grants that cover them.
    masked: BTreeMap<usize, Vec<usize>>,
    /// True of every visible row.
    pub predicate: PruningPredicate,
}

/// A policy as data.
#[derive(Serialize, Deserialize)]
pub(crate) struct PolicySpec {
    hides_rows: bool,
    /// The row filters of each grant that has some.
    grants: Vec<Vec<RowFilter>>,
    masked: BTreeMap<usize, Vec<usize>>,
}

impl PolicySpec {
    pub fn new(open: &OpenTable, columns: &[TableColumn]) -> Self {
        let (hides_rows, whole) = (hides_rows(open), open.rights.held.whole_columns());
        let by_rows: Vec<_> =
            open.rights.held.cells.iter().filter(|cells| !cells.rows.is_empty()).collect();
        let mut masked = BTreeMap::new();
        for (position, column) in
            columns.iter().enumerate().filter(|(_, it)| it.is_readable && !whole.has(&it.name))
        {
            let covering: Vec<_> = (0..by_rows.len())
                .filter(|grant| by_rows[*grant].columns.has(&column.name))
                .collect();
            masked.extend(
                (!hides_rows || covering.len() < by_rows.len()).then_some((position, covering)),
            );
        }
        let needed = if hides_rows || !masked.is_empty() { &by_rows[..] } else { &[] };
        let filters = |cells: &&Cells| cells.rows.iter().map(|rows| rows.filter.clone()).collect();
        Self { hides_rows, grants: needed.iter().map(filters).collect(), masked }
    }
}

impl Policy {
    pub fn new(table: &TableSpec) -> Result<Self> {
        let (PolicySpec { hides_rows, grants: needed, masked }, columns) =
            (&table.policy, &table.columns);
        let (hides_rows, masked) = (*hides_rows, masked.clone());
        let condition = |filters: &Vec<RowFilter>| {
            let parts = filters.iter().map(|it| condition(it, table)).collect::<Result<_>>()?;
            Ok(balanced(parts, Expr::and).unwrap_or(lit(true)))
        };
        // The cause could name a hidden column.
        let unusable = |_| {
            ErrorCode::Denied
                .because(format!("A row filter on {} does not fit the table's columns", table.name))
        };
        let mut conditions =
            needed.iter().map(condition).collect::<Result<Vec<_>>>().map_err(unusable)?;
        let find = |name: &str| {
            name.parse().ok().map(|position: usize| (position, &columns[position].kind))
        };
        let each = conditions
            .iter()
            .map(|condition| PruningPredicate::of(std::slice::from_ref(condition), &find));
        let predicate = if hides_rows {
            PruningPredicate::Any(each.collect())
        } else {
            PruningPredicate::ANYTHING
        };
        let mut pushdowns = Vec::new();
        if let Some(only) =
            conditions.pop_if(|_| hides_rows && masked.is_empty() && needed.len() == 1)
        {
            let mut rest = Vec::new();
            for part in split_conjunction_owned(only) {
                let column =
                    pushable_column(&part, true).and_then(|name| name.parse::<usize>().ok());
                match column.filter(|at| matches!(columns[*at].origin, ColumnSource::Data(_))) {
                    Some(column) => pushdowns.push(PushdownPredicate::of_condition(column, part)?),
                    None => rest.push(part),
                }
            }
            conditions.extend(balanced(rest, Expr::and));
        }
        let hides_rows = hides_rows && (pushdowns.is_empty() || !conditions.is_empty());
        let inputs: BTreeSet<usize> = conditions
            .iter()
            .flat_map(Expr::column_refs)
            .filter_map(|it| it.name.parse().ok())
            .collect();
        let parameters: Vec<_> = inputs.iter().copied().map(input).collect();
        let grants = conditions
            .into_iter()
            .map(|it| Ok(CompiledExpr::new(it, &parameters, &[])?.0))
            .collect::<Result<_>>()?;
        Ok(Self {
            pushdowns,
            grants,
            inputs: inputs.into_iter().collect(),
            hides_rows,
            masked,
            predicate,
        })
    }

    /// The columns that it reads, hidden or not.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn masks(&self, column: usize) -> bool {
        self.masked.contains_key(&column)
    }

    /// Gives the `wanted` columns of the rows that show, and how many those are.
    pub fn apply(
        &self,
        column: impl Fn(usize) -> Result<ArrayRef>,
        rows: usize,
        wanted: &[usize],
    ) -> Result<(Vec<ArrayRef>, usize)> {
        let inputs: Vec<_> = self.inputs.iter().map(|it| column(*it)).collect::<Result<_>>()?;
        let covers = |grant: &CompiledExpr| {
            let truths = grant.evaluate(inputs.clone(), rows)?;
            Ok(match truths.nulls() {
                Some(_) => compute::prep_null_mask_filter(truths.as_boolean()),
                None => truths.as_boolean().clone(),
            })
        };
        let covered: Vec<BooleanArray> = self.grants.iter().map(covers).collect::<Result<_>>()?;
        let by_any = |grants: &mut dyn Iterator<Item = &BooleanArray>| {
            let none = || datafusion::arrow::buffer::BooleanBuffer::new_unset(rows);
            grants
                .map(|it| it.values().clone())
                .reduce(|any, more| &any | &more)
                .unwrap_or_else(none)
        };
        let shown = self
            .hides_rows
            .then(|| FilterBuilder::new(&by_any(&mut covered.iter()).into()).optimize().build());
        let redacted = |position: &usize| {
            let known =
                self.inputs.iter().position(|input| input == position).map(|at| inputs[at].clone());
            let mut values = known.map_or_else(|| column(*position), Ok)?;
            if let Some(grants) = self.masked.get(position) {
                // A null bitmap alone would leave the values in the buffer, where a kernel could fail on them.
                let is_covered = by_any(&mut grants.iter().map(|grant| &covered[*grant]));
                let nothing = datafusion::arrow::array::new_null_array(values.data_type(), 1);
                let picks: Vec<_> = is_covered
                    .iter()
                    .enumerate()
                    .map(|(row, is_covered)| if is_covered { (0, row) } else { (1, 0) })
                    .collect();
                values = compute::interleave(&[&values, &nothing], &picks)?;
            }
            Ok(shown.as_ref().map_or(Ok(values.clone()), |shown| shown.filter(&values))?)
        };
        Ok((
            wanted.iter().map(redacted).collect::<Result<_>>()?,
            shown.as_ref().map_or(rows, |shown| shown.count()),
        ))
    }
}

fn input(position: usize) -> Expr {
    Expr::Column(Column::new_unqualified(position.to_string()))
}

fn condition(filter: &RowFilter, table: &TableSpec) -> Result<Expr> {
    let columns = &table.columns;
    let each = |parts: &[RowFilter]| {
        parts.iter().map(|part| condition(part, table)).collect::<Result<Vec<_>>>()
    };
    let (path, predicate) = match filter {
        RowFilter::All(parts) => return Ok(balanced(each(parts)?, Expr::and).unwrap_or(lit(true))),
        RowFilter::Any(parts) => return Ok(balanced(each(parts)?, Expr::or).unwrap_or(lit(false))),
        RowFilter::Not(inner) => return Ok(!condition(inner, table)?),
        RowFilter::Field(path, predicate) => (path, predicate),
    };
    let missing = || ErrorCode::ColumnNotFound.because("");
    let position = columns
        .iter()
        .rposition(|column| column.name == path[0] && column.kind != Type::Unknown)
        .ok_or_else(missing)?;
    let mut value = TypedExpr { expr: input(position), kind: columns[position].kind.clone() };
    if let Some((_, declared)) = table.uncut.iter().find(|it| it.0 == path[0]) {
        value = operators::cast(value, declared)?;
    }
    for name in &path[1..] {
        let member = value
            .kind
            .members()
            .iter()
            .position(|it| it.name.as_ref() == Some(name))
            .ok_or_else(missing)?;
        value = operators::member(value, member);
    }
    let compare = |comparison, text: &String| {
        operators::compare(comparison, value.clone(), constant(text, &value.kind)?)
    };
    match predicate {
        RowPredicate::Compare(comparison, text) => compare(*comparison, text),
        RowPredicate::In(texts) => {
            let each =
                texts.iter().map(|text| compare(Comparison::Equal, text)).collect::<Result<_>>()?;
            Ok(balanced(each, Expr::or).unwrap_or(lit(false)))
        }
        RowPredicate::Like(pattern) => {
            Ok(like(vec![value.clone(), TypedExpr::constant(pattern.as_str(), Type::TEXT)?])?.expr)
        }
        RowPredicate::IsNull => Ok(value.expr.clone().is_null()),
    }
}

/// A constant of the column's own type, unless that type would cut or round it.
fn constant(written: &str, column: &Type) -> Result<TypedExpr> {
    let wide = match column {
        Type::Varchar(_) | Type::Char(_) => Type::TEXT,
        Type::Timestamp(_) => {
            let moment = time::parse_timestamp(written, &[' ', 'T'])
                .ok_or_else(|| ErrorCode::InvalidLiteral.because(""))?
                .0;
            return TypedExpr::constant(moment.value(&Type::Timestamp(6)), Type::Timestamp(6));
        }
        Type::Decimal(_, scale) => Type::Decimal(
            38,
            written.split_once('.').map_or(0, |it| it.1.len().min(38) as u8).max(*scale),
        ),
        _ if column.is_integer() => Type::BigInt,
        _ => column.clone(),
    };
    let value = text::parse(written, &wide).ok_or_else(|| ErrorCode::InvalidLiteral.because(""))?;
    let is_exact = wide.scale() == column.scale()
        && text::parse(written, column).is_some_and(|own| own == value);
    TypedExpr::constant(value, if is_exact { column.clone() } else { wide })
}
