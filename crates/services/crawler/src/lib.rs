//! Turns folders, buckets and databases into tables.
//!
//! A crawl lists the files, groups their folders into tables, plans how each differs from the
//! catalog, and applies each plan as one transaction. It is a caller like any other.

mod configuration;
mod events;
mod grouping;
mod jdbc;
mod listing;
mod monitor;
mod names;
mod plan;
pub mod report;
mod run;
mod selection;
mod targets;
mod task;
mod writing;

use lakebinder_formats::{Exclusions, Inspector};
use lakebinder_model::{ClassifierDefinition, CrawlerDefinition, Result};

pub use events::changed_folders;
pub use jdbc::{DatabaseHost, Databases};
pub use task::CrawlHandler;

/// Refuses what only a crawl would otherwise find to be wrong.
pub fn check_crawler(definition: &CrawlerDefinition) -> Result<()> {
    configuration::Configuration::parse(definition.configuration.as_deref())?;
    let targets = &definition.targets;
    let exclusions = targets
        .paths
        .iter()
        .map(|it| &it.exclusions)
        .chain(targets.databases.iter().map(|it| &it.exclusions));
    exclusions.into_iter().try_for_each(|globs| Exclusions::parse(globs).map(drop))?;
    targets.paths.iter().try_for_each(targets::check_limits)?;
    targets.databases.iter().try_for_each(|target| jdbc::Selection::parse(&target.path).map(drop))
}

pub fn check_classifier(definition: &ClassifierDefinition) -> Result<()> {
    Inspector::new(std::slice::from_ref(definition)).map(drop)
}
