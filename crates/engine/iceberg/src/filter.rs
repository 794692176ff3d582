//! Tests that tell, from partitions and statistics, which files cannot hold a wanted row.

use std::cmp::Ordering;
use std::mem::discriminant;

use iceberg::spec::{Datum, PartitionSpec, PrimitiveLiteral, PrimitiveType, Transform};
use lakebinder_model::filter::Comparison;

use crate::partition_value;

/// True of every wanted row, and perhaps of more. Columns are by field id.
#[derive(Clone, Debug)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Compare(i32, Comparison, Datum),
    IsNull(i32),
    IsNotNull(i32),
}

/// What is known of a column in some rows.
pub(crate) struct Bounds {
    pub least: Option<PrimitiveLiteral>,
    pub greatest: Option<PrimitiveLiteral>,
    pub has_nulls: bool,
    pub has_values: bool,
}

impl Bounds {
    pub fn of(value: Option<&PrimitiveLiteral>) -> Self {
        let (least, greatest) = (value.cloned(), value.cloned());
        Self { least, greatest, has_nulls: value.is_none(), has_values: value.is_some() }
    }

    fn may_hold(&self, comparison: Comparison, value: &PrimitiveLiteral) -> bool {
        // A writer that met a NaN may have got the other bound wrong too.
        let has_nan = [&self.least, &self.greatest].into_iter().flatten().any(|it| it.is_nan());
        let order = |bound: &Option<PrimitiveLiteral>| {
            let bound =
                bound.as_ref().filter(|it| !has_nan && discriminant(*it) == discriminant(value));
            bound?.partial_cmp(value)
        };
        let possible = order(&self.least).unwrap_or(Ordering::Less)
            ..=order(&self.greatest).unwrap_or(Ordering::Greater);
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        self.has_values
            && orders.into_iter().any(|it| possible.contains(&it) && comparison.holds(it))
    }
}

/// Gives the bounds of a column, with its values in this type if it has values to compare.
pub(crate) type Know<'a> = dyn Fn(i32, Option<&PrimitiveType>) -> Option<Bounds> + 'a;

impl Filter {
    pub const ANYTHING: Self = Self::All(Vec::new());

    pub(crate) fn may_hold(&self, know: &Know<'_>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_hold(know)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(know)),
            Self::Compare(id, comparison, value) => know(*id, Some(value.data_type()))
                .is_none_or(|it| it.may_hold(*comparison, value.literal())),
            Self::IsNull(id) => know(*id, None).is_none_or(|it| it.has_nulls),
            Self::IsNotNull(id) => know(*id, None).is_none_or(|it| it.has_values),
        }
    }

    /// The same test of a partition, whose fields are by position.
    pub(crate) fn of_partitions(&self, spec: &PartitionSpec) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.of_partitions(spec)).collect();
        let source = match self {
            Self::All(parts) => return Self::All(each(parts)),
            Self::Any(parts) => return Self::Any(each(parts)),
            Self::Compare(id, ..) | Self::IsNull(id) | Self::IsNotNull(id) => *id,
        };
        let fields = (0..).zip(spec.fields()).filter(|(_, field)| field.source_id == source);
        Self::All(
            fields
                .filter_map(|(position, field)| self.through(field.transform, position))
                .collect(),
        )
    }

    fn through(&self, transform: Transform, position: i32) -> Option<Self> {
        let (comparison, value) = match self {
            _ if matches!(transform, Transform::Void | Transform::Unknown) => return None,
            Self::Compare(_, comparison, value) => (*comparison, value),
            Self::IsNull(_) => return Some(Self::IsNull(position)),
            _ => return Some(Self::IsNotNull(position)),
        };
        let comparison = match (transform, comparison) {
            (Transform::Identity, _) => {
                return Some(Self::Compare(position, comparison, value.clone()));
            }
            (_, Comparison::Equal) => comparison,
            (Transform::Bucket(_), _) | (_, Comparison::NotEqual) => return None,
            (_, Comparison::Less | Comparison::LessOrEqual) => Comparison::LessOrEqual,
            (_, Comparison::Greater | Comparison::GreaterOrEqual) => Comparison::GreaterOrEqual,
        };
        let image = partition_value(transform, value).ok()??;
        let is_sound = match transform {
            Transform::Bucket(_) => true,
            // Near the least number it wraps around.
            Transform::Truncate(_) => image.literal() <= value.literal(),
            // Early writers were off by one before 1970.
            _ => *image.literal() >= PrimitiveLiteral::Int(0),
        };
        // So the least numbers lie in a partition beyond all others.
        let wrapped = match (transform, value.literal(), comparison) {
            (Transform::Truncate(_), PrimitiveLiteral::Int(_), Comparison::LessOrEqual) => {
                Some(Datum::int(i32::MIN))
            }
            (Transform::Truncate(_), PrimitiveLiteral::Long(_), Comparison::LessOrEqual) => {
                Some(Datum::long(i64::MIN))
            }
            _ => None,
        };
        let wrapped = wrapped
            .and_then(|least| partition_value(transform, &least).ok()?)
            .map(|it| Self::Compare(position, Comparison::Equal, it));
        is_sound.then(|| {
            Self::Any(
                [Self::Compare(position, comparison, image)].into_iter().chain(wrapped).collect(),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No filter that a value passes may rule out that value's partition.
    #[test]
    fn no_partition_of_a_wanted_row_is_pruned() {
        use Comparison::*;
        let (mut random, mut pruned) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..20_000 {
            let (transform, datum, scale): (_, fn(i64) -> Datum, i64) = match random.u8(..7) {
                0 => (Transform::Identity, Datum::long::<i64>, 1),
                1 => (Transform::Bucket(4), Datum::long::<i64>, 1),
                2 => (Transform::Truncate(10), Datum::long::<i64>, 1),
                3 => (Transform::Truncate(2), Datum::string::<i64>, 7),
                4 => (Transform::Hour, Datum::timestamp_micros, 900_000_000),
                5 => (Transform::Day, Datum::timestamptz_micros, 21_600_000_000),
                _ => (Transform::Month, |days| Datum::date(days as i32), 9),
            };
            let [value, constant] = [(); 2].map(|()| datum(random.i64(-30..30) * scale));
            let comparison =
                [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual][random.usize(..6)];
            let is_wanted = comparison.holds(value.partial_cmp(&constant).expect("one type"));
            let partition =
                partition_value(transform, &value).ok().flatten().expect("a fitting type");
            let filter = Filter::Compare(1, comparison, constant).through(transform, 0);
            let stays = filter
                .is_none_or(|it| it.may_hold(&|_, _| Some(Bounds::of(Some(partition.literal())))));
            assert!(stays || !is_wanted, "{transform} of {value}, {comparison:?}");
            pruned += usize::from(!stays);
        }
        assert!(pruned > 4000, "{pruned}");
    }
}
