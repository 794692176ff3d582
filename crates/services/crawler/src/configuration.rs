//! A crawler's `Configuration`. As on AWS, a key that is not known is refused.

use lakebinder_formats::TextOptions;
use lakebinder_model::{Error, Result};
use serde::Deserialize;

#[derive(Debug)]
pub(crate) struct Configuration {
    pub only_adds_columns: bool,
    pub partitions_inherit: bool,
    pub max_tables: Option<usize>,
    pub combines: bool,
    /// How deep tables are, with the bucket as 1.
    pub table_level: Option<usize>,
    pub makes_index: bool,
    pub text: TextOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
struct Document {
    version: Option<f64>,
    crawler_output: Output,
    grouping: Grouping,
    create_partition_index: Option<bool>,
    /// Not on AWS.
    text_files: TextOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
struct Output {
    tables: Tables,
    partitions: Partitions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Tables {
    add_or_update_behavior: Option<TableBehavior>,
    table_threshold: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Partitions {
    add_or_update_behavior: Option<PartitionBehavior>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Grouping {
    table_grouping_policy: Option<GroupingPolicy>,
    table_level_configuration: Option<std::num::NonZeroUsize>,
}

#[derive(Deserialize)]
enum TableBehavior {
    MergeNewColumns,
}

#[derive(Deserialize)]
enum PartitionBehavior {
    InheritFromTable,
}

#[derive(Deserialize)]
enum GroupingPolicy {
    CombineCompatibleSchemas,
}

impl Configuration {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("Crawler configuration not valid: {cause}."))
        };
        let document: Document = text
            .map_or(Ok(Document::default()), serde_json::from_str)
            .map_err(|error| invalid(&error))?;
        if document.version.is_some_and(|version| version != 1.0) {
            return Err(invalid(&"Version must be 1.0"));
        }
        document.text_files.check().map_err(|why| invalid(&why))?;
        let (output, grouping) = (document.crawler_output, document.grouping);
        Ok(Self {
            only_adds_columns: output.tables.add_or_update_behavior.is_some(),
            partitions_inherit: output.partitions.add_or_update_behavior.is_some(),
            max_tables: output.tables.table_threshold,
            combines: grouping.table_grouping_policy.is_some(),
            table_level: grouping.table_level_configuration.map(Into::into),
            makes_index: document.create_partition_index != Some(false),
            text: document.text_files,
        })
    }
}
