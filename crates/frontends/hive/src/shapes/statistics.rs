//! Column statistics.

use lakebinder_model::{
    BinaryStatistics, BooleanStatistics, ColumnStatistics, Error, HiveStatistics, RangeStatistics,
    Result, ScaledNumber, StatisticsData, StringStatistics, TableRef, Timestamp,
};

use super::CATALOG;
use crate::thrift::{Binary, Fields, Get, Put, Record, STRUCT, put_fields, record};

const DAY_MILLIS: i64 = 86_400_000;
/// The members of Hive's union, by Glue's names for them. Glue has timestamps as `LONG`.
const KINDS: [&str; 8] =
    ["BOOLEAN", "LONG", "DOUBLE", "STRING", "BINARY", "DECIMAL", "DATE", "LONG"];
const TIMESTAMPS: i16 = 8;

pub(crate) struct ThriftStatistics {
    pub at: TableRef,
    pub partition_name: Option<String>,
    pub columns: Vec<ColumnStatistics>,
}

impl Get<'_> for ThriftStatistics {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &[u8]) -> Result<Self> {
        let sent = <Fields as Get>::get(input)?;
        let subject = sent.need::<Fields<'_>>(1, "what the statistics are of")?;
        let time = subject
            .get::<i64>(5)?
            .filter(|it| *it > 0)
            .and_then(|it| Timestamp::from_seconds(it as f64));
        let columns = sent.or_default::<Vec<Fields<'_>>>(2)?;
        Ok(Self {
            at: subject.in_catalog(6)?.table(2, 3)?,
            partition_name: if subject.or_default(1)? {
                None
            } else {
                Some(subject.need(4, "the name of a partition")?)
            },
            columns: columns
                .iter()
                .map(|it| read_column(it, time.unwrap_or_else(Timestamp::this_second)))
                .collect::<Result<_>>()?,
        })
    }
}

pub(crate) fn read_column(sent: &Fields<'_>, analyzed_time: Timestamp) -> Result<ColumnStatistics> {
    let union = sent.need::<Fields<'_>>(3, "the data of statistics")?;
    let found = (1..).zip(KINDS).find(|(id, _)| union.has(*id));
    let (id, kind) =
        found.ok_or_else(|| Error::invalid("The statistics have no data of a known kind."))?;
    let (it, mut data) = (
        union.or_default::<Fields<'_>>(id)?,
        StatisticsData { kind: kind.into(), ..StatisticsData::default() },
    );
    let number_of_nulls = it.or_default(3)?;
    match kind {
        "BOOLEAN" => {
            data.boolean = Some(BooleanStatistics {
                number_of_trues: it.or_default(1)?,
                number_of_falses: it.or_default(2)?,
                number_of_nulls,
            })
        }
        "LONG" if id == TIMESTAMPS => {
            data.long = read_range(&it, |time: Fields<'_>| time.or_default(1))?
        }
        "LONG" => data.long = read_range(&it, Ok)?,
        "DOUBLE" => data.double = read_range(&it, Ok)?,
        "DECIMAL" => data.decimal = read_range(&it, read_decimal)?,
        "DATE" => data.date = read_range(&it, read_date)?,
        "STRING" => {
            let (maximum_length, average_length) = (it.or_default(1)?, it.or_default(2)?);
            data.string = Some(StringStatistics {
                maximum_length,
                average_length,
                number_of_nulls,
                number_of_distinct_values: it.or_default(4)?,
            });
        }
        _ => {
            data.binary = Some(BinaryStatistics {
                maximum_length: it.or_default(1)?,
                average_length: it.or_default(2)?,
                number_of_nulls,
            })
        }
    }
    let sketch = it
        .get::<Binary<'_>>(if matches!(kind, "BOOLEAN" | "BINARY") { 4 } else { 5 })?
        .map(|it| it.0.into());
    Ok(ColumnStatistics {
        column_name: sent.need::<&str>(1, "the name of a column")?.to_lowercase(),
        column_type: sent.or_default(2)?,
        analyzed_time,
        data,
        hive: Some(HiveStatistics { sketch, is_of_timestamps: id == TIMESTAMPS }),
    })
}

fn read_range<'a, S: Get<'a>, T>(
    sent: &Fields<'a>,
    bound: impl Fn(S) -> Result<T>,
) -> Result<Option<RangeStatistics<T>>> {
    Ok(Some(RangeStatistics {
        minimum_value: sent.get(1)?.map(&bound).transpose()?,
        maximum_value: sent.get(2)?.map(&bound).transpose()?,
        number_of_nulls: sent.or_default(3)?,
        number_of_distinct_values: sent.or_default(4)?,
    }))
}

fn read_decimal(sent: Fields<'_>) -> Result<ScaledNumber> {
    Ok(ScaledNumber {
        unscaled_value: sent.need::<Binary<'_>>(1, "the digits of a decimal")?.0.into(),
        scale: sent.or_default::<i16>(3)?.into(),
    })
}

fn read_date(sent: Fields<'_>) -> Result<Timestamp> {
    let time = Timestamp::from_seconds(sent.or_default::<i64>(1)? as f64 * 86_400.0);
    time.ok_or_else(|| Error::invalid("A date in statistics must lie in the years 1 to 9999."))
}

impl Put for ColumnStatistics {
    const KIND: u8 = STRUCT;

    fn put(&self, out: &mut Vec<u8>) {
        let (data, hive) = (&self.data, self.hive.as_ref());
        let sketch = hive.and_then(|it| it.sketch.as_deref()).map(Binary);
        let decimal =
            |it: &ScaledNumber| record![1 => Binary(&it.unscaled_value), 3 => it.scale as i16];
        let (id, member): (i16, _) = match data.kind.as_str() {
            "BOOLEAN" => (1, data.boolean.as_ref().map(|it| record![1 => it.number_of_trues, 2 => it.number_of_falses, 3 => it.number_of_nulls, 4 => sketch])),
            "LONG" if hive.is_some_and(|it| it.is_of_timestamps) => (TIMESTAMPS, encode_range(&data.long, sketch, |it| record![1 => it])),
            "LONG" => (2, encode_range(&data.long, sketch, |it| *it)),
            "DOUBLE" => (3, encode_range(&data.double, sketch, |it| *it)),
            "STRING" => (4, data.string.as_ref().map(|it| record![1 => it.maximum_length, 2 => it.average_length, 3 => it.number_of_nulls, 4 => it.number_of_distinct_values, 5 => sketch])),
            "DECIMAL" => (6, encode_range(&data.decimal, sketch, decimal)),
            "DATE" => (7, encode_range(&data.date, sketch, |it| record![1 => it.0.div_euclid(DAY_MILLIS)])),
            _ => (5, data.binary.as_ref().map(|it| record![1 => it.maximum_length, 2 => it.average_length, 3 => it.number_of_nulls, 4 => sketch])),
        };
        put_fields!(out, 1 => self.column_name, 2 => self.column_type, 3 => record![id => member]);
    }
}

fn encode_range<T, S: Put>(
    range: &Option<RangeStatistics<T>>,
    sketch: Option<Binary<'_>>,
    bound: impl Fn(&T) -> S,
) -> Option<Record> {
    let it = range.as_ref()?;
    let [low, high] =
        [&it.minimum_value, &it.maximum_value].map(|value| value.as_ref().map(&bound));
    Some(
        record![1 => low, 2 => high, 3 => it.number_of_nulls, 4 => it.number_of_distinct_values, 5 => sketch],
    )
}

pub(crate) fn statistics_of(
    at: &TableRef,
    partition_name: Option<&str>,
    column: &ColumnStatistics,
) -> Record {
    let subject = record![
        1 => partition_name.is_none(),
        2 => at.database.name.as_str(),
        3 => at.name.as_str(),
        4 => partition_name,
        5 => column.analyzed_time.0 / 1000,
        6 => CATALOG,
    ];
    record![1 => subject, 2 => vec![column]]
}
