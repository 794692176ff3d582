//! Which of DataFusion's aggregations become ours. Grouping sets and DISTINCT take two steps each.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_expr::expressions::{CaseExpr, Column, Literal};
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateMode, PhysicalGroupBy, aggregate_expressions, evaluate_group_by,
};
use lakebinder_sql_functions::arrays::batch_of;

use super::{Call, Expression, GroupByExec, Grouping, OutputColumn};
use crate::execution::Plan;
use crate::execution::operators::keys::GroupKeys;
use crate::execution::operators::tasks::unordered;

/// With more, the tables of all sets together would take too much memory.
const MAX_GROUPING_SETS: usize = 64;

/// An aggregation, whichever steps compute it.
struct Aggregation {
    input: Plan,
    keys: Vec<Expression>,
    calls: Vec<Call>,
    output: SchemaRef,
    threads: usize,
}

impl GroupByExec {
    /// `None` unless the step is the last half of an aggregation that this can compute.
    pub fn like(step: &Plan, threads: usize) -> Result<Option<Plan>> {
        let last = step.downcast_ref::<AggregateExec>().filter(|it| it.limit_options().is_none());
        let first = last.and_then(|it| it.input().downcast_ref::<AggregateExec>());
        let Some(first) = first.filter(|it| *it.mode() == AggregateMode::Partial) else {
            return Ok(None);
        };
        let (functions, sets, input) = (first.aggr_expr(), first.group_expr(), first.input());
        let arguments = aggregate_expressions(functions, first.mode(), 0)?;
        let calls = functions.iter().zip(arguments).zip(first.filter_expr()).map(
            |((function, arguments), filter)| Call {
                function: Arc::clone(function),
                arguments,
                empty_state: None,
                filter: filter.clone(),
            },
        );
        let (input, calls) = (Arc::clone(input), Vec::from_iter(calls));
        let all =
            Aggregation { input, keys: sets.input_exprs(), calls, output: step.schema(), threads };
        let is_key = |it: &Expression| {
            it.data_type(&all.input.schema()).is_ok_and(|it| GroupKeys::takes(&it))
        };
        // These ignore NULLs, so the rows of other groupings change nothing.
        let can_deduplicate = |it: &Call| {
            matches!(it.function.fun().name(), "count" | "sum" | "avg" | "min" | "max")
                && matches!(&it.arguments[..], [only] if is_key(only))
        };
        let fits = |it: &Call| match it.function.is_distinct() {
            true => can_deduplicate(it) && !sets.has_grouping_set(),
            false => it.function.fun().name() != "array_agg",
        };
        if !all.keys.iter().all(is_key)
            || !all.calls.iter().all(fits)
            || sets.groups().len() > MAX_GROUPING_SETS
        {
            Ok(None)
        } else if sets.has_grouping_set() {
            all.with_grouping_sets(sets).map(Some)
        } else if all.calls.iter().any(|it| it.function.is_distinct()) {
            all.with_distinct().map(Some)
        } else {
            Ok((!all.keys.is_empty())
                .then(|| all.plain(Arc::clone(&all.input), all.keys.clone(), all.calls.clone())))
        }
    }
}

fn own_columns(count: usize) -> Vec<OutputColumn> {
    (0..count).map(OutputColumn::Own).collect()
}

fn null_of(field: &Field) -> Result<OutputColumn> {
    ScalarValue::try_new_null(field.data_type()).map(OutputColumn::Constant)
}

/// The columns between two steps.
#[derive(Default)]
struct Intermediate(Vec<Field>);

impl Intermediate {
    fn add(&mut self, kind: DataType) -> Expression {
        let name = format!("_{}", self.0.len());
        self.0.push(Field::new(&name, kind, true));
        Arc::new(Column::new(&name, self.0.len() - 1))
    }

    fn add_all(&mut self, exprs: &[Expression], input: &Schema) -> Result<Vec<Expression>> {
        exprs.iter().map(|it| Ok(self.add(it.data_type(input)?))).collect()
    }

    /// Gives the call that merges the states.
    fn add_state(&mut self, call: &Call, input: &Schema) -> Result<Call> {
        let states = call.function.state_fields()?;
        let arguments = states.iter().map(|it| self.add(it.data_type().clone())).collect();
        Ok(Call {
            function: Arc::clone(&call.function),
            arguments,
            empty_state: Some(call.state_without_rows(input)?),
            filter: None,
        })
    }

    fn schema(&self) -> SchemaRef {
        Schema::new(self.0.clone()).into()
    }
}

impl Aggregation {
    fn step(&self, input: Plan, groupings: Vec<Grouping>, output: SchemaRef) -> Plan {
        GroupByExec::over(
            input,
            groupings.into_iter().map(Arc::new).collect(),
            unordered(output, self.threads),
        )
    }

    fn plain(&self, input: Plan, keys: Vec<Expression>, calls: Vec<Call>) -> Plan {
        let output = own_columns(keys.len() + calls.len());
        let only = Grouping { input: input.schema(), keys, calls, gives_states: false, output };
        self.step(input, vec![only], Arc::clone(&self.output))
    }

    /// A grouping of the input that gives states.
    fn first(
        &self,
        keys: Vec<Expression>,
        calls: Vec<Call>,
        output: Vec<OutputColumn>,
    ) -> Grouping {
        Grouping { input: self.input.schema(), keys, calls, gives_states: true, output }
    }

    /// Groups by all keys, and makes each set from those groups.
    fn with_grouping_sets(&self, sets: &PhysicalGroupBy) -> Result<Plan> {
        let mut between = Intermediate::default();
        let keys = between.add_all(&self.keys, &self.input.schema())?;
        let calls = self
            .calls
            .iter()
            .map(|it| between.add_state(it, &self.input.schema()))
            .collect::<Result<Vec<_>>>()?;
        let finest =
            self.first(self.keys.clone(), self.calls.clone(), own_columns(between.0.len()));
        let finest = self.step(Arc::clone(&self.input), vec![finest], between.schema());

        let mut groupings = Vec::new();
        for (is_left_out, id) in sets.groups().iter().zip(grouping_ids(sets)?) {
            let (mut own, mut output) = (Vec::new(), Vec::new());
            for ((key, field), is_left_out) in keys.iter().zip(&between.0).zip(is_left_out) {
                output.push(if *is_left_out {
                    null_of(field)?
                } else {
                    OutputColumn::Own(own.len())
                });
                own.extend((!is_left_out).then(|| Arc::clone(key)));
            }
            output.push(OutputColumn::Constant(id));
            output.extend((own.len()..).take(calls.len()).map(OutputColumn::Own));
            groupings.push(Grouping {
                input: between.schema(),
                keys: own,
                calls: calls.clone(),
                gives_states: false,
                output,
            });
        }
        Ok(self.step(finest, groupings, Arc::clone(&self.output)))
    }

    /// Groups by the keys and each distinct argument in turn, and by the keys alone for the other calls. Each grouping
    /// has NULL in the columns of the others.
    fn with_distinct(&self) -> Result<Plan> {
        let (mut between, input) = (Intermediate::default(), self.input.schema());
        let keys = between.add_all(&self.keys, &input)?;
        let has_states = between.add(DataType::Boolean);
        // For each grouping, its further key, its calls, and the positions of its columns after the keys.
        let (mut distinct, mut others) =
            (Vec::<(Expression, usize)>::new(), (Vec::new(), Vec::new()));
        let mut calls = Vec::new();
        for call in &self.calls {
            let position = between.0.len();
            if !call.function.is_distinct() {
                calls.push(Call {
                    filter: Some(Arc::clone(&has_states)),
                    ..between.add_state(call, &input)?
                });
                others.0.push(call.clone());
                others.1.extend(position..between.0.len());
                continue;
            }
            let mut value = Arc::clone(&call.arguments[0]);
            if let Some(filter) = call.filter.clone() {
                value = Arc::new(CaseExpr::try_new(None, vec![(filter, value)], None)?);
            }
            let arguments = vec![between.add(value.data_type(&input)?)];
            let function =
                AggregateExprBuilder::new(call.function.fun().clone().into(), arguments.clone());
            let function =
                function.alias(call.function.name()).schema(between.schema()).build()?.into();
            calls.push(Call { function, arguments, empty_state: None, filter: None });
            distinct.push((value, position));
        }

        let output = |positions: &[usize], has_states: bool| -> Result<Vec<OutputColumn>> {
            let mut output = between.0.iter().map(null_of).collect::<Result<Vec<_>>>()?;
            for (own, position) in (0..keys.len()).chain(positions.iter().copied()).enumerate() {
                output[position] = OutputColumn::Own(own);
            }
            output[keys.len()] = OutputColumn::Constant(has_states.into());
            Ok(output)
        };
        let mut groupings = Vec::new();
        for (value, position) in distinct {
            groupings.push(self.first(
                [&self.keys[..], &[value]].concat(),
                Vec::new(),
                output(&[position], false)?,
            ));
        }
        if !others.0.is_empty() {
            groupings.push(self.first(self.keys.clone(), others.0, output(&others.1, true)?));
        }
        let first = self.step(Arc::clone(&self.input), groupings, between.schema());
        Ok(self.plain(first, keys, calls))
    }
}

/// What DataFusion calls each set, from which it works out GROUPING.
fn grouping_ids(sets: &PhysicalGroupBy) -> Result<Vec<ScalarValue>> {
    let nothing =
        vec![(Arc::new(Literal::new(ScalarValue::Null)) as _, String::new()); sets.expr().len()];
    let alike = PhysicalGroupBy::new(nothing.clone(), nothing, sets.groups().to_vec(), true);
    let row: RecordBatch = batch_of(Schema::empty().into(), Vec::new(), 1)?;
    let each = evaluate_group_by(&alike, &row)?;
    each.iter().map(|it| ScalarValue::try_from_array(&it[sets.expr().len()], 0)).collect()
}
