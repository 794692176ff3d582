//! Parquet: only the wanted columns, of the row groups whose statistics allow a wanted row.

mod chunks;
mod flat;
mod group;
mod plain;
mod runs;
mod selection;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use lakebinder_formats::check_parquet_footer;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_syntax::Type;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader, RowGroupMetaData};
use quick_cache::sync::Cache;
use roaring::RoaringTreemap;

use self::chunks::Chunks;
use self::group::{Group, ReadPlan};
use super::columnar::{MatchedColumns, cause};
use super::{BATCH_ROWS, Batches, ReadError, ReadRequest, properties};
use crate::Table;
use crate::conform::{conform, is_named, natural_type};
use crate::files::DataFile;
use crate::pruning::Range;
use crate::pushdown::PushdownPredicate;
use crate::table::ColumnSource;

const MAX_CACHE_BYTES: usize = 64 << 20;

/// Parquet footers, keyed by a file's URL, size and fingerprint, and the names that its columns were given.
pub struct FooterCache(Cache<(String, [u64; 3]), ArrowReaderMetadata, MemorySize>);

#[derive(Clone)]
struct MemorySize;

impl quick_cache::Weighter<(String, [u64; 3]), ArrowReaderMetadata> for MemorySize {
    fn weight(&self, _: &(String, [u64; 3]), footer: &ArrowReaderMetadata) -> u64 {
        footer.metadata().memory_size() as u64
    }
}

impl FooterCache {
    /// `memory_bytes` is the limit for all queries.
    pub fn new(memory_bytes: usize) -> Self {
        Self(Cache::with_weighter(64, MAX_CACHE_BYTES.min(memory_bytes / 16) as u64, MemorySize))
    }
}

pub(crate) fn footer(table: &Table, file: &DataFile) -> Result<ArrowReaderMetadata, ReadError> {
    let names = file.handle().field_names();
    let key =
        (file.url.clone(), [file.size, file.fingerprint, names.map_or(0, |it| it.fingerprint)]);
    table.context.footers.0.get_or_insert_with(&key, || {
        let bytes = check_parquet_footer(&*file.open(&table.context)?).map_err(cause)?;
        let renamed = names
            .map(|names| names.apply(&*ParquetMetaDataReader::decode_schema(&bytes)?))
            .transpose()?;
        let renamed =
            renamed.map(|schema| ParquetMetaDataOptions::new().with_schema(schema.into()));
        let metadata = Arc::new(ParquetMetaDataReader::decode_metadata_with_options(
            &bytes,
            renamed.as_ref(),
        )?);
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(Arc::clone(&metadata), options.clone())?;
        let mut is_int96 = plain
            .parquet_schema()
            .columns()
            .iter()
            .map(|it| it.physical_type() == parquet::basic::Type::INT96);
        let fields: Vec<_> =
            plain.schema().fields().iter().map(|field| as_wanted(field, &mut is_int96)).collect();
        Ok(ArrowReaderMetadata::try_new(
            metadata,
            options.with_schema(Arc::new(Schema::new(fields))),
        )
        .unwrap_or(plain))
    })
}

/// Reads text as views, which need no copy, and INT96 as microseconds, which reach the year 9999.
fn as_wanted(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let kind = match field.data_type() {
        DataType::List(item) => DataType::List(as_wanted(item, is_int96)),
        DataType::Map(entries, is_sorted) => {
            DataType::Map(as_wanted(entries, is_int96), *is_sorted)
        }
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| as_wanted(it, is_int96)).collect())
        }
        leaf => match (leaf, is_int96.next()) {
            (_, Some(true)) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// The column's range in each row group. `None` if the statistics do not use the sort order of the table's type.
pub(crate) fn ranges(
    footer: &ArrowReaderMetadata,
    groups: &[&RowGroupMetaData],
    name: &str,
    kind: &Type,
) -> Option<Vec<Range<'static>>> {
    let Some(field) = footer.schema().fields().iter().find(|it| is_named(it.name(), name)) else {
        return Some(vec![Range::of(&Value::Null); groups.len()]);
    };
    let natural = natural_type(field.data_type())?;
    let converter =
        StatisticsConverter::try_new(field.name(), footer.schema(), footer.parquet_schema())
            .ok()?
            .with_missing_null_counts_as_zero(false);
    let (leaf, each) = (converter.parquet_column_index()?, || groups.iter().copied());
    // Early writers used signed comparison for bytes and for unsigned numbers.
    let is_signed = footer.parquet_schema().column(leaf).sort_order().is_signed()
        && !field.data_type().is_decimal();
    let is_sound = is_signed
        || each()
            .all(|it| it.column(leaf).statistics().is_none_or(|it| !it.is_min_max_deprecated()));
    let is_alike = natural.name() == kind.name()
        || natural.is_number() && kind.is_number()
        || matches!((&natural, kind), (Type::Timestamp(_), Type::TimestampTz(_)));
    if !is_sound || !is_alike {
        return None;
    }
    let [least, greatest] = [converter.row_group_mins(each()), converter.row_group_maxes(each())]
        .map(|it| conform(&it.ok()?, kind).ok());
    let (least, greatest, nulls) =
        (least?, greatest?, converter.row_group_null_counts(each()).ok()?);
    let (least, greatest) = (Reader::new(&least, kind), Reader::new(&greatest, kind));
    let range = |(at, nulls): (usize, Option<u64>)| Range {
        least: least.get(at).into_owned(),
        greatest: greatest.get(at).into_owned(),
        has_nulls: nulls != Some(0),
        has_values: nulls != Some(groups[at].num_rows() as u64),
    };
    Some(nulls.iter().enumerate().map(range).collect())
}

/// Gives the first `wanted` columns, of the rows that pass the pushdown predicates.
pub(super) fn open(
    request: &ReadRequest<'_>,
    wanted: usize,
    pushdowns: Vec<(usize, PushdownPredicate)>,
    deleted: Arc<RoaringTreemap>,
) -> Result<Batches, ReadError> {
    properties::check(request)?;
    let (table, file) = (request.table, &request.split.file);
    let ignores_statistics = properties::property(request, properties::IGNORE_STATISTICS)
        .is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let footer = footer(table, file)?;
    let start = |group: &RowGroupMetaData| {
        group.columns().first().map_or(0, |it| it.byte_range().0).min(file.size - 1)
    };
    let groups = footer.metadata().row_groups().iter().enumerate();
    let (mut numbers, groups): (Vec<_>, Vec<_>) = groups
        .filter(|(_, it)| it.num_rows() > 0 && request.split.bytes.contains(&start(it)))
        .unzip();
    let names = names_of(&footer);
    // A column that the file lacks need not be NULL, if it has a default.
    let is_by_name = |column: &usize| {
        file.partition.storage_format.mapping != lakebinder_model::ColumnMapping::Position
            && (!file.handle().has_column_defaults()
                || names.contains(&&*table.columns[*column].name))
    };
    let keys = Vec::from_iter(pushdowns.iter().filter_map(|(_, it)| Some((it.column, it.keys()?))));
    let tested = request.predicate.columns().into_iter().chain(keys.iter().map(|it| it.0)).filter(
        |column| {
            !ignores_statistics
                && *column < table.first_key()
                && !groups.is_empty()
                && is_by_name(column)
        },
    );
    let ranges: BTreeMap<_, _> = tested
        .filter_map(|at| {
            Some((at, ranges(&footer, &groups, &table.columns[at].name, &table.columns[at].kind)?))
        })
        .collect();
    let mut verdicts = (0..groups.len()).map(|group| {
        let range = |column| Some(ranges.get(&column)?[group].clone());
        request.predicate.may_match(&range)
            && keys
                .iter()
                .all(|(column, keys)| range(*column).is_none_or(|it| keys.may_overlap(&it)))
    });
    numbers.retain(|_| verdicts.next() == Some(true));
    if numbers.is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }

    let mut matched = MatchedColumns::new(request, &names)?;
    if file.handle().has_column_defaults() {
        let absent = Vec::from_iter(
            matched.indexes_in_file().enumerate().filter(|(_, index)| index.is_none()),
        );
        for (at, position) in absent.into_iter().map(|(at, _)| (at, request.columns[at])) {
            let value = file.handle().column_default(position).ok_or_else(|| {
                let name = &table.columns[position].name;
                format!(
                    "it lacks the column {name}, whose default or partition value cannot be read"
                )
            })?;
            matched.constants.extend((!value.is_null()).then_some((at, value)));
        }
    }
    read_groups(
        table,
        file,
        footer,
        numbers,
        ReadPlan {
            matched: matched.into(),
            columns: wanted,
            pushdowns,
            deleted,
            row_position: request
                .each_column()
                .position(|it| it.origin == ColumnSource::RowPosition),
            batch_rows: request.batch_rows,
            first_leaves: Vec::new(),
        },
    )
}

/// All rows of columns that the file must have.
pub(crate) fn whole_columns(
    table: &Table,
    file: &DataFile,
    columns: &[(&str, &Type)],
) -> Result<Batches, ReadError> {
    let footer = footer(table, file)?;
    let names = names_of(&footer);
    let indexes =
        Vec::from_iter(columns.iter().map(|(name, _)| names.iter().position(|it| it == name)));
    if indexes.contains(&None) {
        return Err("it lacks one of its columns".into());
    }
    let matched = MatchedColumns::at(columns.iter().copied(), indexes).into();
    let groups = footer.metadata().row_groups().iter().enumerate();
    let numbers = groups.filter(|(_, it)| it.num_rows() > 0).map(|(number, _)| number).collect();
    read_groups(
        table,
        file,
        footer,
        numbers,
        ReadPlan {
            matched,
            columns: columns.len(),
            pushdowns: Vec::new(),
            deleted: Arc::default(),
            row_position: None,
            batch_rows: BATCH_ROWS,
            first_leaves: Vec::new(),
        },
    )
}

fn names_of(footer: &ArrowReaderMetadata) -> Vec<&str> {
    footer.schema().fields().iter().map(|it| it.name().as_str()).collect()
}

fn read_groups(
    table: &Table,
    file: &DataFile,
    footer: ArrowReaderMetadata,
    numbers: Vec<usize>,
    mut wanted: ReadPlan,
) -> Result<Batches, ReadError> {
    let schema = footer.parquet_schema();
    wanted.first_leaves = vec![0; footer.schema().fields().len()];
    for leaf in (0..schema.num_columns()).rev() {
        wanted.first_leaves[schema.get_column_root_idx(leaf)] = leaf;
    }
    let mask =
        ProjectionMask::roots(footer.parquet_schema(), wanted.matched.in_file.iter().copied());
    let source = file.open(&table.context)?;
    let (buffer_bytes, batch_bytes) = (table.context.buffer_bytes(), table.context.batch_bytes());
    let read_group = move |number: usize| -> Result<Batches, ReadError> {
        let group = footer.metadata().row_group(number);
        let columns =
            group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
        let columns = Vec::from_iter(columns.map(|(_, column)| column));
        let bytes = columns
            .iter()
            .map(|it| it.uncompressed_size().max(it.num_values().saturating_mul(8)) as f64);
        let row_bytes = (bytes.sum::<f64>() / group.num_rows() as f64).max(1.0);
        let batch_rows = ((batch_bytes as f64 / row_bytes) as usize).clamp(1, wanted.batch_rows);
        let chunks = Chunks::fetch(&source, &columns, buffer_bytes as u64)?;
        Ok(Box::new(Group::new(&footer, number, chunks, &wanted, batch_rows)?))
    };
    Ok(Box::new(numbers.into_iter().flat_map(move |number| {
        read_group(number).unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
    })))
}
