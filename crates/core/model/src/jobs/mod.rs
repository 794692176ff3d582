//! Glue's jobs, triggers and workflows, with their runs, bookmarks and logs.

mod job;
mod logs;
mod run;
mod workflow;

pub use job::*;
pub use logs::*;
pub use run::*;
pub use workflow::*;
