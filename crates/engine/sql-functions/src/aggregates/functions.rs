//! Aggregate and window functions as data.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::functions_window::all_default_window_functions;
use datafusion::logical_expr::{AggregateUDF, WindowUDF};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use lakebinder_sql_syntax::{ErrorCode, Result};
use serde::{Deserialize, Serialize};

use super::frames::{FramedAggregate, framed, over_columns};
use super::lead_lag::{LeadLag, shift};
use super::partition::PartitionAggregate;
use super::sketch::all_sketches;
use super::sum::exact_sum;

/// The name says all about an aggregate.
pub(crate) fn aggregate_named(name: &str) -> Result<Arc<AggregateUDF>> {
    let mut all = all_default_aggregate_functions()
        .into_iter()
        .filter(|it| it.name() != "array_agg")
        .chain([super::array_agg::array_agg(), exact_sum()])
        .chain(all_sketches());
    all.find(|it| it.name() == name)
        .ok_or_else(|| ErrorCode::Internal.because(format!("There is no aggregate {name}")))
}

/// The aggregate that one of our window functions computes, whose arguments have these types.
pub fn aggregate_of_window(
    function: &WindowUDF,
    mut kinds: Vec<DataType>,
) -> Option<AggregateFunctionExpr> {
    let framed = function
        .inner()
        .downcast_ref::<FramedAggregate>()
        .map(|it| (&it.aggregate, it.is_distinct));
    let whole = function
        .inner()
        .downcast_ref::<PartitionAggregate>()
        .map(|it| (&it.aggregate, it.is_distinct));
    let (aggregate, is_distinct) = framed.or(whole)?;
    // The last is the filter.
    kinds.pop();
    over_columns(aggregate, is_distinct, kinds).ok()
}

#[derive(Serialize, Deserialize)]
pub(crate) enum WindowSpec {
    OfDataFusion(String),
    Framed { aggregate: String, is_distinct: bool, is_short: bool },
    Partition { aggregate: String, is_distinct: bool, is_shared: bool },
    Shift { looks_back: bool, ignores_nulls: bool },
}

impl WindowSpec {
    pub fn of(function: &WindowUDF) -> Self {
        let function = function.inner();
        if let Some(&FramedAggregate { ref aggregate, is_distinct, is_short, .. }) =
            function.downcast_ref()
        {
            Self::Framed { aggregate: aggregate.name().into(), is_distinct, is_short }
        } else if let Some(&PartitionAggregate { ref aggregate, is_distinct, is_shared, .. }) =
            function.downcast_ref()
        {
            Self::Partition { aggregate: aggregate.name().into(), is_distinct, is_shared }
        } else if let Some(&LeadLag { looks_back, ignores_nulls, .. }) = function.downcast_ref() {
            Self::Shift { looks_back, ignores_nulls }
        } else {
            Self::OfDataFusion(function.name().into())
        }
    }

    pub fn function(self) -> Result<Arc<WindowUDF>> {
        Ok(match self {
            Self::Framed { aggregate, is_distinct, is_short } => {
                framed(aggregate_named(&aggregate)?, is_distinct, is_short)
            }
            Self::Partition { aggregate, is_distinct, is_shared } => {
                PartitionAggregate::of(aggregate_named(&aggregate)?, is_distinct, is_shared)
            }
            Self::Shift { looks_back, ignores_nulls } => shift(looks_back, ignores_nulls),
            Self::OfDataFusion(name) => {
                let found = all_default_window_functions().into_iter().find(|it| it.name() == name);
                found.ok_or_else(|| {
                    ErrorCode::Internal.because(format!("There is no window function {name}"))
                })?
            }
        })
    }
}
