//! One page of the partitions that match a filter.

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Error, ErrorKind, KeyType, KeyValue, Partition, Result, Segment, excerpt, read_values,
};

use super::body::ScannedPartition;
use super::plan::{Plan, Planner};
use super::scan::successor;
use super::templates::TemplateReader;
use super::terms::{Range, TermEncoder};
use crate::sql::CONTINUE;
use crate::{Page, Reader, TableRecord};

/// Plans are compared by counting their rows up to each of these in turn, so that choosing costs
/// little more than running the best.
const COUNTING_LIMITS: [usize; 4] = [256, 2048, 16_384, 131_072];

pub struct PartitionQuery<'a> {
    pub filter: &'a PartitionFilter,
    pub segment: Segment,
    /// From the previous page of the same filter and segment.
    pub after: Option<PartitionCursor>,
    pub limit: usize,
}

#[derive(Clone, Debug)]
pub struct PartitionCursor {
    preferred_index: u8,
    index: u8,
    term: Vec<u8>,
}

impl PartitionCursor {
    pub fn to_bytes(&self) -> Vec<u8> {
        [&[self.preferred_index, self.index], &self.term[..]].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ([preferred_index, index], term) = bytes.split_first_chunk()?;
        Some(Self { preferred_index: *preferred_index, index: *index, term: term.to_vec() })
    }

    /// What is left of an index's ranges.
    fn remaining(&self, index: usize, ranges: &[Range]) -> Vec<Range> {
        let start = match index.cmp(&self.index.into()) {
            std::cmp::Ordering::Less => return Vec::new(),
            std::cmp::Ordering::Equal => successor(&self.term),
            std::cmp::Ordering::Greater => Vec::new(),
        };
        let open = ranges.iter().filter(|range| range.end > start);
        open.map(|range| Range {
            start: (&range.start).max(&start).clone(),
            end: range.end.clone(),
        })
        .collect()
    }
}

impl Reader<'_> {
    /// The page, and where the next one starts if there is one.
    pub fn partitions(
        &self,
        table: &TableRecord,
        query: &PartitionQuery<'_>,
    ) -> Result<(Vec<Partition>, Option<PartitionCursor>)> {
        let encoder = table.encoder();
        let planner = Planner::new(&encoder, query.filter);
        let preferred = match &query.after {
            Some(cursor) if cursor.term.starts_with(&encoder.prefix) => {
                cursor.preferred_index.into()
            }
            Some(_) => {
                return Err(Error::invalid(
                    "Invalid token value: the table's partition keys have changed since it was issued.",
                ));
            }
            None => {
                self.check_values_are_comparable(table, &encoder, query.filter)?;
                self.cheapest(&planner)?
            }
        };
        let found = self.matches(table, &encoder, &planner.plan(preferred), query)?;

        let mut templates = TemplateReader::new(self, table);
        let (mut page, mut last_index) = (Page::new(query.limit), 0);
        page.more = found.more;
        for (index, found) in found.items {
            let (partition, bytes) = found.complete(&mut templates)?;
            if page.offer(partition, bytes).is_break() {
                break;
            }
            last_index = index;
        }
        let cursor = page.resume_after().map(|last| PartitionCursor {
            preferred_index: preferred as u8,
            index: last_index as u8,
            term: encoder.encode_values(&last.definition.values).term(last_index, last.id.0),
        });
        Ok((page.items, cursor))
    }

    /// Each match, with the index that it was found in.
    fn matches(
        &self,
        table: &TableRecord,
        encoder: &TermEncoder,
        plan: &Plan,
        query: &PartitionQuery<'_>,
    ) -> Result<Page<(usize, ScannedPartition)>> {
        let tested_keys = query.filter.keys();
        let mut page = Page::new(query.limit);
        for (&index, ranges) in &plan.0 {
            let ranges = query
                .after
                .as_ref()
                .map_or_else(|| ranges.clone(), |cursor| cursor.remaining(index, ranges));
            let flow = self.scan(
                &format!("k{index}"),
                ranges,
                query.segment,
                page.wanted(),
                |identity, stored| {
                    let found = ScannedPartition::read(encoder, identity, stored)?;
                    if !tested_keys.is_empty() {
                        let values = read_values(&encoder.types, &found.values);
                        if let Some(key) =
                            tested_keys.iter().find(|key| values[**key] == KeyValue::Invalid)
                        {
                            return Err(incomparable(table, *key, &found.values));
                        }
                        let is_repeat = || {
                            plan.has_scans_before(index)
                                && plan.is_scanned_before(
                                    index,
                                    &encoder.encode_values(&found.values),
                                    found.body.id,
                                )
                        };
                        if !query.filter.matches(&values) || is_repeat() {
                            return CONTINUE;
                        }
                    }
                    let bytes = found.bytes;
                    Ok(page.offer((index, found), bytes))
                },
            )?;
            if flow.is_break() {
                break;
            }
        }
        Ok(page)
    }

    /// Which index to prefer.
    fn cheapest(&self, planner: &Planner<'_>) -> Result<usize> {
        let choices = planner.choices();
        let first = choices.first().copied().unwrap_or(0);
        if choices.len() < 2 {
            return Ok(first);
        }
        let plans: Vec<_> = choices.into_iter().map(|index| (index, planner.plan(index))).collect();
        for mut fewest in COUNTING_LIMITS {
            let mut best = None;
            for (preferred, plan) in &plans {
                let mut rows = 0;
                for (index, ranges) in &plan.0 {
                    rows += self.count_up_to(
                        &format!("k{index}"),
                        ranges,
                        fewest.saturating_sub(rows),
                    )?;
                }
                if rows < fewest {
                    (fewest, best) = (rows, Some(*preferred));
                }
            }
            if let Some(best) = best {
                return Ok(best);
            }
        }
        Ok(first)
    }

    /// A filter cannot say whether `n > 5` holds for `foo`. Leaving the partition out would
    /// silently lose its rows, so the call fails, as it does on AWS.
    fn check_values_are_comparable(
        &self,
        table: &TableRecord,
        encoder: &TermEncoder,
        filter: &PartitionFilter,
    ) -> Result<()> {
        for key in filter.keys() {
            if key < encoder.index_count()
                && encoder.types[key] != KeyType::Text
                && let Some(values) =
                    self.partitions_holding(encoder, key, &KeyValue::Invalid, 1)?.first()
            {
                return Err(incomparable(table, key, values));
            }
        }
        Ok(())
    }
}

fn incomparable(table: &TableRecord, position: usize, values: &[String]) -> Error {
    let key = &table.definition.keys()[position];
    let message = format!(
        "Partition [{}] cannot be filtered on '{}': '{}' is not {}. Change or delete that partition.",
        excerpt(&values.join(", ")),
        key.name,
        excerpt(values.get(position).map_or("", String::as_str)),
        KeyType::of(key).expectation()
    );
    Error::new(ErrorKind::InvalidState, message)
}
