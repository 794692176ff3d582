//! Pruning predicates. They use partitions and statistics to find the files that cannot hold a matching row.

use std::cmp::Ordering;
use std::mem::discriminant;

use iceberg::spec::{Datum, PartitionSpec, PrimitiveLiteral, PrimitiveType, Transform};
use lakebinder_model::filter::Comparison;

use crate::partition_value;

/// True for every matching row, and perhaps for others. Columns are identified by field id.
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
    pub min: Option<PrimitiveLiteral>,
    pub max: Option<PrimitiveLiteral>,
    pub has_nulls: bool,
    pub has_values: bool,
}

impl Bounds {
    pub fn of(value: Option<&PrimitiveLiteral>) -> Self {
        let (min, max) = (value.cloned(), value.cloned());
        Self { min, max, has_nulls: value.is_none(), has_values: value.is_some() }
    }

    fn might_match(&self, comparison: Comparison, value: &PrimitiveLiteral) -> bool {
        // A writer that met a NaN may have got the other bound wrong too.
        let has_nan = [&self.min, &self.max].into_iter().flatten().any(|it| it.is_nan());
        let order = |bound: &Option<PrimitiveLiteral>| {
            let bound =
                bound.as_ref().filter(|it| !has_nan && discriminant(*it) == discriminant(value));
            bound?.partial_cmp(value)
        };
        let possible = order(&self.min).unwrap_or(Ordering::Less)
            ..=order(&self.max).unwrap_or(Ordering::Greater);
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        self.has_values
            && orders.into_iter().any(|it| possible.contains(&it) && comparison.holds(it))
    }
}

/// Gives the bounds of a column, with its values in this type if it has values to compare.
pub(crate) type BoundsLookup<'a> = dyn Fn(i32, Option<&PrimitiveType>) -> Option<Bounds> + 'a;

impl Filter {
    pub const ANYTHING: Self = Self::All(Vec::new());

    pub(crate) fn might_match(&self, bounds_of: &BoundsLookup<'_>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.might_match(bounds_of)),
            Self::Any(parts) => parts.iter().any(|part| part.might_match(bounds_of)),
            Self::Compare(id, comparison, value) => bounds_of(*id, Some(value.data_type()))
                .is_none_or(|it| it.might_match(*comparison, value.literal())),
            Self::IsNull(id) => bounds_of(*id, None).is_none_or(|it| it.has_nulls),
            Self::IsNotNull(id) => bounds_of(*id, None).is_none_or(|it| it.has_values),
        }
    }

    /// Projects the predicate onto a partition spec, whose fields are identified by position.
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
                .filter_map(|(position, field)| self.project(field.transform, position))
                .collect(),
        )
    }

    fn project(&self, transform: Transform, position: i32) -> Option<Self> {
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
        let transformed = partition_value(transform, value).ok()??;
        let is_sound = match transform {
            Transform::Bucket(_) => true,
            // Truncation wraps around near the minimum integer.
            Transform::Truncate(_) => transformed.literal() <= value.literal(),
            // Early writers were off by one before 1970.
            _ => *transformed.literal() >= PrimitiveLiteral::Int(0),
        };
        // Because truncation wraps around, the lowest integers are in a partition above all others.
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
            .and_then(|min| partition_value(transform, &min).ok()?)
            .map(|it| Self::Compare(position, Comparison::Equal, it));
        is_sound.then(|| {
            Self::Any(
                [Self::Compare(position, comparison, transformed)]
                    .into_iter()
                    .chain(wrapped)
                    .collect(),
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
            let filter = Filter::Compare(1, comparison, constant).project(transform, 0);
            let stays = filter.is_none_or(|it| {
                it.might_match(&|_, _| Some(Bounds::of(Some(partition.literal()))))
            });
            assert!(stays || !is_wanted, "{transform} of {value}, {comparison:?}");
            pruned += usize::from(!stays);
        }
        assert!(pruned > 4000, "{pruned}");
    }
}
