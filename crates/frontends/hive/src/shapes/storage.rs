//! Columns and storage descriptors.

use std::collections::BTreeMap;

use lakebinder_model::{
    Column, Layout, Properties, Result, SerDe, Skew, SortColumn, StorageDescriptor,
};

use crate::thrift::{Fields, Get, Put, Record, STRUCT, put_fields, record};

pub(super) static NO_PROPERTIES: Properties = Properties::new();

pub(super) fn or_empty(properties: &Option<Properties>) -> &Properties {
    properties.as_ref().unwrap_or(&NO_PROPERTIES)
}

impl Get<'_> for Column {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &[u8]) -> Result<Self> {
        let sent = <Fields as Get>::get(input)?;
        let name = sent.need::<&str>(1, "the name of a column")?.to_lowercase();
        Ok(Self { name, r#type: sent.get(2)?, comment: sent.get(3)?, parameters: None })
    }
}

impl Put for Column {
    const KIND: u8 = STRUCT;

    fn put(&self, out: &mut Vec<u8>) {
        put_fields!(out, 1 => self.name, 2 => self.r#type.as_deref().unwrap_or("string"), 3 => self.comment);
    }
}

impl Get<'_> for StorageDescriptor {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &[u8]) -> Result<Self> {
        let sent = <Fields as Get>::get(input)?;
        let serde = |it: Fields<'_>| {
            Ok(SerDe {
                name: it.get(1)?,
                serialization_library: it.get(2)?,
                parameters: it.get(3)?,
            })
        };
        let sorted = |it: Fields<'_>| {
            Ok(SortColumn { column: it.or_default(1)?, sort_order: it.or_default(2)? })
        };
        let layout = Layout {
            columns: sent.get(1)?,
            input_format: sent.get(3)?,
            output_format: sent.get(4)?,
            compressed: sent.or_default(5)?,
            number_of_buckets: sent.or_default(6)?,
            serde_info: sent.get(7)?.map(serde).transpose()?,
            bucket_columns: sent.get(8)?,
            sort_columns: sent
                .or_default::<Vec<_>>(9)?
                .into_iter()
                .map(sorted)
                .collect::<Result<_>>()?,
            skewed_info: read_skew(&sent.or_default(11)?)?,
            stored_as_sub_directories: sent.or_default(12)?,
            schema_reference: None,
        };
        let location = sent.get::<String>(2)?.filter(|it| !it.is_empty());
        Ok(Self {
            location,
            additional_locations: None,
            parameters: sent.get(10)?,
            layout: layout.into(),
        })
    }
}

/// A descriptor as it is shown, which for a partition can have parts of its table's.
pub(super) struct StorageView<'a> {
    pub columns: &'a [Column],
    pub location: Option<&'a str>,
    pub layout: &'a Layout,
    pub parameters: &'a Properties,
}

impl Put for StorageView<'_> {
    const KIND: u8 = STRUCT;

    fn put(&self, out: &mut Vec<u8>) {
        let (layout, no_serde) = (self.layout, SerDe::default());
        let serde = layout.serde_info.as_ref().unwrap_or(&no_serde);
        let sorted =
            layout.sort_columns.iter().map(|it| record![1 => it.column, 2 => it.sort_order]);
        put_fields!(out,
            1 => self.columns,
            2 => self.location,
            3 => layout.input_format,
            4 => layout.output_format,
            5 => layout.compressed,
            6 => layout.number_of_buckets,
            7 => record![1 => serde.name, 2 => serde.serialization_library, 3 => or_empty(&serde.parameters)],
            8 => layout.bucket_columns.as_deref().unwrap_or_default(),
            9 => Vec::from_iter(sorted),
            10 => self.parameters,
            11 => encode_skew(layout.skewed_info.as_ref().unwrap_or(&Skew::default())),
            12 => layout.stored_as_sub_directories,
        );
    }
}

fn read_skew(sent: &Fields<'_>) -> Result<Option<Skew>> {
    let names: Vec<String> = sent.or_default(1)?;
    let (values, locations): (Vec<Vec<&str>>, BTreeMap<Vec<&str>, String>) =
        (sent.or_default(2)?, sent.or_default(3)?);
    Ok((!names.is_empty()).then(|| Skew {
        skewed_column_names: Some(names),
        skewed_column_values: Some(values.iter().map(|it| joined(it)).collect()),
        skewed_column_value_location_maps: Some(
            locations.into_iter().map(|(it, location)| (joined(&it), location)).collect(),
        ),
    }))
}

/// The skewed columns, their values, and the location of each value.
type SkewParts<'a> = (&'a [String], Vec<Vec<&'a str>>, BTreeMap<Vec<&'a str>, &'a String>);

fn skew_parts(skew: &Skew) -> SkewParts<'_> {
    let locations = or_empty(&skew.skewed_column_value_location_maps).iter();
    (
        skew.skewed_column_names.as_deref().unwrap_or_default(),
        Vec::from_iter(skew.skewed_column_values.iter().flatten().map(|it| split(it))),
        BTreeMap::from_iter(locations.map(|(values, location)| (split(values), location))),
    )
}

fn encode_skew(skew: &Skew) -> Record {
    let (names, values, locations) = skew_parts(skew);
    record![1 => names, 2 => values, 3 => locations]
}

/// Compares two skews in Hive's representation.
pub(crate) fn is_same_skew(one: &Skew, other: &Skew) -> bool {
    skew_parts(one) == skew_parts(other)
}

/// Glue has one text for a list of values. AWS's Hive client writes each as its length, `$` and itself.
fn joined(values: &[&str]) -> String {
    values.iter().map(|it| format!("{}${it}", it.chars().count())).collect()
}

/// Any other text is one value.
fn split(text: &str) -> Vec<&str> {
    let (mut values, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let next = rest.split_once('$').and_then(|(length, after)| {
            let mut ends = after.char_indices().map(|(at, _)| at).chain([after.len()]);
            Some(after.split_at(ends.nth(length.parse().ok()?)?))
        });
        let Some((value, after)) = next else { return vec![text] };
        values.push(value);
        rest = after;
    }
    values
}
