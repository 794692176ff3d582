//! Our own hash join, aggregation and window, which take the place of DataFusion's where they can.
//!
//! All three number their keys with [`keys::GroupKeys`]. Aggregations and windows cut their input into buckets by the
//! hash of its keys, so that each piece fits the processor's cache, can spill, and can be finished on any core.

pub(super) mod buckets;
mod group_by;
mod hash_join;
mod keys;
pub(super) mod tasks;
mod window;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

pub(super) use self::group_by::GroupByExec;
pub(super) use self::hash_join::JoinExec;
pub(super) use self::window::BucketWindowExec;
use super::{Plan, is_local};

/// DataFusion's own steps stay in a plan for several machines, which shuffles rows between their halves.
#[derive(Debug)]
pub(super) struct LocalOperators;

impl PhysicalOptimizerRule for LocalOperators {
    fn name(&self) -> &str {
        "LocalOperators"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        if !is_local(options) {
            return Ok(plan);
        }
        let threads = options.execution.target_partitions;
        let replace = |step: Plan| {
            let own = match GroupByExec::like(&step, threads)? {
                None => BucketWindowExec::like(&step, threads)?,
                own => own,
            };
            Ok(own.map_or(Transformed::no(step), Transformed::yes))
        };
        Ok(plan.transform_up(replace)?.data)
    }
}
