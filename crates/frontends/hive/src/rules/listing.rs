//! The tables of a database, by pattern, type or filter.

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Column, DatabaseRef, Error, KeyType, KeyValue, Name, Result, Table, excerpt,
};

use super::{from_all_pages, name_pattern, or_none, table_type};
use crate::Call;
use crate::shapes::{CATALOG, seconds};
use crate::thrift::{Record, record};

const FIELD: &str = "hive_filter_field_";
const MAX_FIELDS: usize = 100;

impl Call<'_> {
    pub(super) fn listed_tables<T>(
        &self,
        at: &DatabaseRef,
        pattern: &str,
        keep: impl Fn(Table) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (caller, pattern) = (self.caller.doing(&["glue:GetTables"]), name_pattern(pattern)?);
        or_none(from_all_pages(
            |page| self.catalog.tables().list_tables(&caller, at, Some(&pattern), page),
            keep,
        ))
    }

    pub fn table_names(
        &self,
        at: &DatabaseRef,
        pattern: &str,
        kind: Option<&str>,
    ) -> Result<Vec<String>> {
        self.listed_tables(at, pattern, |it| {
            kind.is_none_or(|kind| kind == table_type(&it.definition)).then(|| it.name.into())
        })
    }

    pub fn table_summaries(
        &self,
        databases: &str,
        tables: &str,
        kinds: &[&str],
    ) -> Result<Vec<Record>> {
        let mut all = Vec::new();
        for database in self.database_names(databases)? {
            let summary = |Table { name, definition, .. }| {
                let kind = table_type(&definition);
                let comment = if definition.view.is_some() {
                    Some(super::views::PRESTO_COMMENT)
                } else {
                    definition.parameter("comment")
                };
                (kinds.is_empty() || kinds.contains(&kind)).then(|| record![1 => database, 2 => name.as_str(), 3 => kind, 4 => comment, 5 => CATALOG])
            };
            all.extend(self.listed_tables(
                &DatabaseRef { catalog: None, name: Name::parse(&database)? },
                tables,
                summary,
            )?);
        }
        Ok(all)
    }

    /// The grammar is that of partition filters, on names such as `hive_filter_field_params__comment`.
    pub fn filtered_table_names(
        &self,
        at: &DatabaseRef,
        filter: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let lower_case = filter.to_lowercase();
        let words =
            lower_case.split(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '.' | '-'));
        let fields = std::collections::BTreeSet::from_iter(
            words.filter_map(|word| word.strip_prefix(FIELD)),
        );
        if fields.len() > MAX_FIELDS {
            return Err(Error::over_limit(format!(
                "A filter on tables names at most {MAX_FIELDS} fields."
            )));
        }
        let column = |field: &&str| {
            let kind = match *field {
                "last_access__" => "int",
                "owner__" | "tablename__" | "tabletype__" => "string",
                _ if field.starts_with("params__") => "string",
                _ => {
                    return Err(Error::invalid(format!(
                        "Invalid key name in filter: {}",
                        excerpt(field)
                    )));
                }
            };
            Ok(Column {
                name: format!("{FIELD}{field}"),
                r#type: Some(kind.into()),
                ..Column::default()
            })
        };
        let columns = fields.iter().map(column).collect::<Result<Vec<_>>>()?;
        let filter = PartitionFilter::parse_hive(filter, &columns)?;
        let mut names = self.listed_tables(at, "*", |mut table| {
            let _ = self.show_dialects(&table.reference(), &mut table);
            let value = |(field, column)| {
                value_of(&table, field)
                    .map_or(KeyValue::Missing, |it| KeyType::of(column).read(&it))
            };
            filter
                .matches(&Vec::from_iter(fields.iter().copied().zip(&columns).map(value)))
                .then(|| table.name.into())
        })?;
        names.truncate(limit);
        Ok(names)
    }
}

fn value_of(Table { name, definition, .. }: &Table, field: &str) -> Option<String> {
    match field {
        "last_access__" => Some(definition.last_access_time.map_or(0, seconds).to_string()),
        "owner__" => definition.owner.clone(),
        "tablename__" => Some(name.to_string()),
        "tabletype__" => Some(table_type(definition).into()),
        _ => definition.parameter(field.strip_prefix("params__")?).map(str::to_owned),
    }
}
