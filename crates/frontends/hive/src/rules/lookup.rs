//! Partitions by their values, their names, a part of their values, or a filter. Hive orders them by name.

use std::cell::RefCell;

use lakebinder_catalog::PartitionScan;
use lakebinder_model::filter::{Comparison, KeyPredicate, PartitionFilter};
use lakebinder_model::{
    Column, Error, ErrorKind, KeyType, KeyValue, Partition, Result, Table, TableRef,
};

use super::hidden_as_missing;
use crate::Call;
use crate::exceptions::meta;
use crate::shapes::{encode_partition, name_parts, partition_name};
use crate::thrift::Record;

const MAX_REPLY_BYTES: usize = 512 << 20;

pub(crate) enum PartitionSelector<'a> {
    All,
    /// Values for the leading partition keys. An empty value matches anything.
    Spec(Vec<String>),
    Filter(&'a str),
}

pub(crate) enum PartitionIds<'a> {
    Values(Vec<String>),
    Name(&'a str),
    /// Names that match no partition are skipped.
    Names(Vec<&'a str>),
}

#[derive(Default)]
pub(super) struct ReplySize(usize);

impl ReplySize {
    pub fn count(&mut self, record: Record) -> Result<Record> {
        self.add(record.0.len()).map(|()| record)
    }

    fn add(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes;
        match self.0 > MAX_REPLY_BYTES {
            true => Err(Error::over_limit(format!(
                "The reply would have over {} MiB. Ask for fewer at once.",
                MAX_REPLY_BYTES >> 20
            ))),
            false => Ok(()),
        }
    }
}

pub(super) fn check_value_count(keys: &[Column], values: &[String]) -> Result<()> {
    match keys.len() == values.len() && !keys.is_empty() {
        true => Ok(()),
        false => Err(meta(format!(
            "Invalid partition key & values: the table has {} keys, and {} values were sent.",
            keys.len(),
            values.len()
        ))),
    }
}

pub(super) fn values_in(keys: &[Column], name: &str) -> Result<Vec<String>> {
    let mut parts = name_parts(name)?;
    let mut value = |key: &Column| {
        Some(parts.swap_remove(parts.iter().position(|(own, _)| *own == key.name)?).1)
    };
    let values: Option<Vec<_>> = keys.iter().map(&mut value).collect();
    values
        .filter(|_| parts.is_empty())
        .ok_or_else(|| Error::not_found("The name of a partition must have each key of its table."))
}

impl PartitionIds<'_> {
    pub(super) fn values(&self, keys: &[Column]) -> Result<Vec<Vec<String>>> {
        match self {
            Self::Values(values) => check_value_count(keys, values).map(|()| vec![values.clone()]),
            Self::Name(name) => Ok(vec![values_in(keys, name)?]),
            Self::Names(names) => {
                let distinct = std::collections::BTreeSet::from_iter(
                    names.iter().filter_map(|it| values_in(keys, it).ok()),
                );
                Ok(Vec::from_iter(distinct))
            }
        }
    }
}

impl PartitionSelector<'_> {
    /// For a spec, the filter only narrows the scan, since `02` and `2` compare equal but are different partitions.
    fn filter(&self, keys: &[Column], uses_types: bool) -> Result<PartitionFilter> {
        let values = match self {
            Self::All => return Ok(PartitionFilter::EVERYTHING),
            Self::Filter(text) => {
                return PartitionFilter::parse_hive(text, keys)
                    .map_err(|error| meta(error.message()));
            }
            Self::Spec(values) if (1..=keys.len()).contains(&values.len()) => values,
            Self::Spec(values) => {
                return Err(meta(format!(
                    "Incorrect number of partition values. numPartKeys={}, part_val={}",
                    keys.len(),
                    values.len()
                )));
            }
        };
        let test = |(position, (key, text)): (usize, (&Column, &String))| {
            let kind = KeyType::of(key);
            let is_usable = !text.is_empty()
                && (kind == KeyType::Text || (uses_types && kind != KeyType::Opaque));
            let value = Some(kind.read(text))
                .filter(|it| is_usable && matches!(it, KeyValue::Text(_) | KeyValue::Number(_)))?;
            Some(PartitionFilter::Key(position, KeyPredicate::Compare(Comparison::Equal, value)))
        };
        Ok(PartitionFilter::All(keys.iter().zip(values).enumerate().filter_map(test).collect()))
    }

    fn takes(&self, values: &[String]) -> bool {
        let Self::Spec(wanted) = self else { return true };
        wanted
            .iter()
            .enumerate()
            .all(|(at, wanted)| wanted.is_empty() || values.get(at) == Some(wanted))
    }
}

impl Call<'_> {
    /// `show` also says how many bytes it made.
    fn scan<T>(
        &self,
        at: &TableRef,
        selector: &PartitionSelector<'_>,
        limit: usize,
        show: impl Fn(&Table, &Partition) -> (T, usize),
    ) -> Result<Vec<T>> {
        let (caller, size) =
            (self.caller.doing(&["glue:GetPartitions"]), RefCell::new(ReplySize::default()));
        let keep = |table: &Table, partition: Partition| {
            let shown =
                selector.takes(&partition.definition.values).then(|| show(table, &partition));
            shown.map(|(shown, bytes)| size.borrow_mut().add(bytes).map(|()| shown)).transpose()
        };
        let scan = |uses_types| {
            let filter = &|table: &Table| selector.filter(table.definition.keys(), uses_types);
            self.catalog.metastore().scan_partitions(
                &caller,
                at,
                &PartitionScan { filter, keep: &keep, limit },
            )
        };
        match scan(true) {
            // Some value is not of its key's type.
            Err(error)
                if error.kind() == ErrorKind::InvalidState
                    && matches!(selector, PartitionSelector::Spec(_)) =>
            {
                scan(false)
            }
            outcome => outcome,
        }
        .map_err(hidden_as_missing)
    }

    pub fn partitions(
        &self,
        at: &TableRef,
        selector: &PartitionSelector<'_>,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let show = |table: &Table, partition: &Partition| {
            let (name, record) = named(at, table, partition);
            let bytes = record.0.len();
            ((name, record), bytes)
        };
        self.scan(at, selector, limit, show).map(in_order)
    }

    pub fn partition_names(
        &self,
        at: &TableRef,
        selector: &PartitionSelector<'_>,
        limit: usize,
    ) -> Result<Vec<String>> {
        let mut names = self.scan(at, selector, limit, |table, it| {
            let name = partition_name(table.definition.keys(), &it.definition.values);
            let bytes = name.len() + size_of::<String>();
            (name, bytes)
        })?;
        names.sort_unstable();
        Ok(names)
    }

    pub fn count_partitions(&self, at: &TableRef, selector: &PartitionSelector<'_>) -> Result<i32> {
        Ok(self.scan(at, selector, i32::MAX as usize, |_, _| ((), 0))?.len() as i32)
    }

    pub fn exact_partitions(&self, at: &TableRef, ids: &PartitionIds<'_>) -> Result<Vec<Record>> {
        let caller = self.caller.doing(&["glue:BatchGetPartition", "glue:GetPartition"]);
        let found = self
            .catalog
            .metastore()
            .whole_partitions(&caller, at, |table| ids.values(table.definition.keys()));
        let ((table, partitions), mut size) =
            (found.map_err(hidden_as_missing)?, ReplySize::default());
        let shown = partitions
            .iter()
            .map(|it| named(at, &table, it))
            .map(|(name, record)| Ok((name, size.count(record)?)));
        shown.collect::<Result<_>>().map(in_order)
    }
}

fn named(
    at: &TableRef,
    table: &Table,
    Partition { definition, created_at, .. }: &Partition,
) -> (String, Record) {
    (
        partition_name(table.definition.keys(), &definition.values),
        encode_partition(at, table, definition, *created_at),
    )
}

fn in_order(mut named: Vec<(String, Record)>) -> Vec<Record> {
    named.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    named.into_iter().map(|(_, record)| record).collect()
}
