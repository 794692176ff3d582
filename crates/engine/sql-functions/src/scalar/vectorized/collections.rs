//! Functions of arrays, maps and rows. A lambda runs once on the items of all rows.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, StructArray, UInt32Array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::kernels::cmp::eq;
use datafusion::arrow::compute::{filter, take};
use lakebinder_sql_syntax::Type;

use super::Batch;
use crate::kernel::Operand;
use crate::scalar::Lambda;
use crate::types::ToArrow;
use crate::types::arrays::list_of;

/// With more items in a batch, a lambda takes one row's at a time.
const MAX_LAMBDA_ITEMS: usize = 1 << 20;

/// The arrays of a batch, without the items that no row has.
struct Lists<'a> {
    all: &'a ListArray,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
}

impl<'a> Lists<'a> {
    /// `None` also if a NULL has items, on which no lambda may run.
    fn of(array: &'a ArrayRef) -> Option<Self> {
        let all = array.as_list_opt::<i32>()?;
        let (first, end) = (all.offsets()[0], all.offsets()[all.len()]);
        let hides_items = all
            .nulls()
            .is_some_and(|it| it.iter().zip(all.offsets().lengths()).any(|it| !it.0 && it.1 > 0));
        let offsets = if first == 0 {
            all.offsets().clone()
        } else {
            OffsetBuffer::from_lengths(all.offsets().lengths())
        };
        (!hides_items).then(|| Self {
            all,
            offsets,
            items: all.values().slice(first as usize, (end - first) as usize),
        })
    }

    /// The positions of each row's items.
    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|it| it[0] as usize..it[1] as usize)
    }

    fn with_items(&self, items: ArrayRef) -> ArrayRef {
        list_of(self.offsets.clone(), items, self.all.nulls().cloned())
    }

    /// For each row, whether one of its items has the verdict `wanted`. Unknown if only a NULL could be that.
    fn any(&self, verdicts: &BooleanArray, wanted: bool) -> impl Iterator<Item = Option<bool>> {
        self.ranges().enumerate().map(move |(row, mut own)| {
            let is_there =
                own.clone().any(|it| verdicts.value(it) == wanted && verdicts.is_valid(it));
            (self.all.is_valid(row) && (is_there || own.all(|it| verdicts.is_valid(it))))
                .then_some(is_there)
        })
    }

    fn applied(&self, batch: Batch<'_>) -> Option<ArrayRef> {
        let Lambda { body, captures, .. } =
            batch.lambdas.first().filter(|_| (1..MAX_LAMBDA_ITEMS).contains(&self.items.len()))?;
        let mut operands = vec![Operand::from(Arc::clone(&self.items))];
        for captured in &batch.operands[captures.clone()] {
            operands.push(match captured.is_constant {
                true => captured.clone(),
                // It would be copied for each item.
                false if captured.array.data_type().is_nested() => return None,
                false => {
                    let rows =
                        (0..).zip(self.ranges()).flat_map(|(row, own)| own.map(move |_| row));
                    take(&captured.array, &UInt32Array::from(Vec::from_iter(rows)), None)
                        .ok()?
                        .into()
                }
            });
        }
        body.run(&operands, self.items.len()).ok()
    }
}

/// Whether Arrow's equality is SQL's.
fn is_plain(kind: &Type) -> bool {
    kind.is_integer() || matches!(kind, Type::Varchar(_) | Type::Date)
}

pub(super) fn run(batch: Batch<'_>) -> Option<ArrayRef> {
    if batch.names == "row" && !batch.types.is_empty() {
        let members =
            (0..batch.types.len()).map(|at| batch.column(at).cloned()).collect::<Option<_>>()?;
        return Some(Arc::new(
            StructArray::try_new(batch.result.arrow_fields(), members, None).ok()?,
        ));
    }
    let lists = Lists::of(batch.column(0)?)?;
    let truths = |all: &mut dyn Iterator<Item = Option<bool>>| {
        Some(Arc::new(BooleanArray::from_iter(all)) as ArrayRef)
    };
    let made: ArrayRef = match (batch.names, batch.types) {
        ("cardinality", _) => Arc::new(Int64Array::new(
            lists.ranges().map(|it| it.len() as i64).collect(),
            lists.all.nulls().cloned(),
        )),
        ("$subscript" | "element_at", [Type::Array(_), _]) => {
            let skipped = usize::try_from(batch.constant(1)?.int().checked_sub(1)?).ok()?;
            let items =
                UInt32Array::from_iter(lists.ranges().map(|mut it| Some(it.nth(skipped)? as u32)));
            (batch.names == "element_at" || items.null_count() == lists.all.null_count())
                .then_some(())?;
            take(&lists.items, &items, None).ok()?
        }
        ("$subscript" | "element_at", [Type::Map(_), key]) if is_plain(key) => {
            let entries = lists.items.as_struct();
            let is_it =
                eq(entries.column(0), batch.constant(1).and(batch.operands.get(1))?).ok()?;
            let items = lists.ranges().map(|mut own| Some(own.find(|it| is_it.value(*it))? as u32));
            take(entries.column(1), &UInt32Array::from_iter(items), None).ok()?
        }
        ("contains", [_, item]) if is_plain(item) => truths(
            &mut lists
                .any(&eq(&lists.items, batch.constant(1).and(batch.operands.get(1))?).ok()?, true),
        )?,
        ("transform", _) => lists.with_items(lists.applied(batch)?),
        ("filter", _) => {
            let verdicts = lists.applied(batch)?;
            let verdicts = verdicts.as_boolean_opt()?;
            let lengths = lists
                .ranges()
                .map(|own| own.filter(|it| verdicts.value(*it) && verdicts.is_valid(*it)).count());
            list_of(
                OffsetBuffer::from_lengths(lengths),
                filter(&lists.items, verdicts).ok()?,
                lists.all.nulls().cloned(),
            )
        }
        ("any_match" | "none_match" | "all_match", _) => {
            let verdicts = lists.applied(batch)?;
            let found = lists.any(verdicts.as_boolean_opt()?, batch.names != "all_match");
            truths(&mut found.map(|it| Some(it? == (batch.names == "any_match"))))?
        }
        ("zip_with_ordinality", [_]) => {
            let numbers = Int64Array::from(Vec::from_iter(
                lists.ranges().flat_map(|it| 1..it.len() as i64 + 1),
            ));
            let items = StructArray::try_new(
                batch.result.item().arrow_fields(),
                vec![lists.items, Arc::new(numbers)],
                None,
            );
            list_of(lists.offsets, Arc::new(items.ok()?), None)
        }
        _ => return None,
    };
    Some(made).filter(|it| *it.data_type() == batch.result.arrow())
}
