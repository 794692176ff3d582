//! Reports on who may do what. They ask the same checks that a real call passes.

pub(super) mod effective;
pub(super) mod explain;
mod lists;

use crate::facade::facade;
pub use effective::EffectiveAccess;
pub use explain::{ExplainedColumn, ExplainedRight, Explanation};

facade! {
    /// Reports on who may do what, and why.
    access_reports: AccessReportsApi;
}
