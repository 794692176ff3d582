//! ORC's timestamps, which count from the start of 2015 in their writer's zone. The crate gives them
//! as decimals, since as nanoseconds they end in the year 2262, and as if that zone were UTC.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, FieldRef, TimestampMicrosecondType};
use lakebinder_model::excerpt;
use lakebinder_sql_functions::time::{SECOND, Zone};

use crate::readers::ReadError;

const START_OF_2015: i64 = 1_420_070_400 * SECOND;

/// The short names that Java still takes for a zone, and the time zone database does not.
const JAVA_ZONES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

fn zone_named(name: &str) -> Result<Zone, ReadError> {
    let known = JAVA_ZONES.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
    let zone = if name.is_empty() { Some(Zone::UTC) } else { Zone::parse(known) };
    zone.ok_or_else(|| format!("its writer's time zone {} is not known", excerpt(name)).into())
}

pub(super) fn as_decimals(field: &FieldRef) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Timestamp(..) => DataType::Decimal128(38, 9),
        DataType::List(item) => DataType::List(as_decimals(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(as_decimals(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(as_decimals).collect()),
        DataType::Union(fields, mode) => {
            DataType::Union(fields.iter().map(|(id, it)| (id, as_decimals(it))).collect(), *mode)
        }
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

/// Converts the decimals from [`as_decimals`] back to the timestamps that `kind` has.
pub(super) fn restored(
    array: &ArrayRef,
    kind: &DataType,
    zone: &str,
) -> Result<ArrayRef, ReadError> {
    let inner: Vec<&FieldRef> = match kind {
        _ if array.data_type() == kind => return Ok(Arc::clone(array)),
        DataType::Timestamp(_, of_instants) => {
            let zone = if of_instants.is_some() { Zone::UTC } else { zone_named(zone)? };
            let shift = zone.instant_of(START_OF_2015) - START_OF_2015;
            let nanos = array.as_primitive::<Decimal128Type>();
            let times = nanos.unary::<_, TimestampMicrosecondType>(|it| match zone {
                Zone::UTC => micros(it),
                _ => local(micros(it), zone, shift),
            });
            return Ok(Arc::new(times.with_timezone_opt(of_instants.clone())));
        }
        DataType::List(inner) | DataType::Map(inner, _) => vec![inner],
        DataType::Struct(fields) => fields.iter().collect(),
        DataType::Union(fields, _) => fields.iter().map(|(_, it)| it).collect(),
        _ => return Ok(Arc::clone(array)),
    };
    let data = array.to_data();
    let children = data.child_data().iter().zip(inner).map(|(child, field)| {
        Ok(restored(&make_array(child.clone()), field.data_type(), zone)?.to_data())
    });
    let children = children.collect::<Result<_, ReadError>>()?;
    Ok(make_array(data.into_builder().data_type(kind.clone()).child_data(children).build()?))
}

/// Arrow writes a time before 1970 with a negative fraction. The ORC crate reads that as unsigned, which can be
/// detected in the last digits.
fn micros(nanos: i128) -> i64 {
    const WRAPPED: i128 = (1 << 64) - 1_000_000_000;
    let is_wrapped = (WRAPPED / 2..WRAPPED).contains(&nanos) && nanos % 1000 == WRAPPED % 1000;
    (nanos - WRAPPED * i128::from(is_wrapped)).div_euclid(1000) as i64
}

/// Writers round an instant before 1970 up to a whole second. The ORC crate has undone that, but relative to 1970 in
/// the wrong time zone.
fn local(time: i64, zone: Zone, shift: i64) -> i64 {
    let rounding = |time: i64| if time < 0 && time.rem_euclid(SECOND) >= 1000 { SECOND } else { 0 };
    let written = (time + rounding(time)).saturating_add(shift);
    let instant = written.saturating_sub(rounding(written));
    instant.saturating_add(zone.offset_at(instant))
}
