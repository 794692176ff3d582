//! Turns a filter's regions into ranges of the partition indexes.

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::filter::PartitionFilter;

use super::regions::{Region, Span, regions, union};
use super::terms::{EncodedValues, Range, TermEncoder, keys_in_term};

/// How many ranges the `IN` lists of neighbouring keys may be multiplied into.
const MAX_MULTIPLIED_RANGES: usize = 4096;

/// Sorted, disjoint ranges to scan in each index. Indexes are scanned in order.
pub(super) struct Plan(pub BTreeMap<usize, Vec<Range>>);

/// The plans for one filter. They follow from the filter alone, so a later page can rebuild the
/// first page's plan from the index that it preferred.
pub(super) struct Planner<'a> {
    encoder: &'a TermEncoder,
    regions: Vec<Region>,
}

impl<'a> Planner<'a> {
    pub fn new(encoder: &'a TermEncoder, filter: &PartitionFilter) -> Self {
        Self { encoder, regions: regions(filter) }
    }

    /// The indexes worth preferring. Empty if every region has an index that bounds all its keys.
    pub fn choices(&self) -> BTreeSet<usize> {
        let open = self.regions.iter().filter(|region| self.exact_index(region).is_none());
        open.flat_map(|region| self.usable_indexes(region)).collect()
    }

    pub fn plan(&self, preferred: usize) -> Plan {
        let mut scans = BTreeMap::<usize, Vec<Span>>::new();
        for region in &self.regions {
            let index = self.exact_index(region).or_else(|| {
                self.usable_indexes(region)
                    .max_by_key(|index| (*index == preferred, self.bounds(region, *index).len()))
            });
            let Some(index) = index else {
                return Plan(BTreeMap::from([(0, vec![self.encoder.everything()])]));
            };
            let spans = self
                .ranges(region, index)
                .into_iter()
                .map(|range| Span { range: range.cut(), is_point: false });
            scans.entry(index).or_default().extend(spans);
        }
        let merged = |spans| union(spans).into_iter().map(|span| span.range).collect();
        Plan(scans.into_iter().map(|(index, spans)| (index, merged(spans))).collect())
    }

    fn usable_indexes(&self, region: &Region) -> impl Iterator<Item = usize> {
        region.keys().copied().filter(|position| *position < self.encoder.index_count())
    }

    fn exact_index(&self, region: &Region) -> Option<usize> {
        self.usable_indexes(region).find(|index| self.bounds(region, *index).len() == region.len())
    }

    /// The spans that narrow a scan of `index`: those of its own key, and of each following key
    /// for as long as the ones before are single values.
    fn bounds<'r>(&self, region: &'r Region, index: usize) -> Vec<&'r [Span]> {
        let max_ranges = MAX_MULTIPLIED_RANGES / self.regions.len();
        let (mut bounds, mut ranges) = (Vec::new(), 1_usize);
        for position in keys_in_term(index, self.encoder.types.len()) {
            let Some(spans) = region.get(&position) else { break };
            if ranges > 1 && spans.len() > 1 && ranges.saturating_mul(spans.len()) > max_ranges {
                break;
            }
            ranges *= spans.len().max(1);
            bounds.push(spans.as_slice());
            if !spans.iter().all(|span| span.is_point) {
                break;
            }
        }
        bounds
    }

    fn ranges(&self, region: &Region, index: usize) -> Vec<Range> {
        let narrow = |ranges: Vec<Range>, spans: &[Span]| {
            let within = |outer: &Range, span: &Span| Range {
                start: [&outer.start[..], &span.range.start].concat(),
                end: [&outer.start[..], &span.range.end].concat(),
            };
            ranges
                .iter()
                .flat_map(|outer| spans.iter().map(move |span| within(outer, span)))
                .collect()
        };
        self.bounds(region, index).into_iter().fold(vec![self.encoder.everything()], narrow)
    }
}

impl Plan {
    pub fn has_scans_before(&self, index: usize) -> bool {
        self.0.range(..index).next().is_some()
    }

    /// Whether the scan of an earlier index finds this partition, and so is the one to return it.
    pub fn is_scanned_before(&self, index: usize, partition: &EncodedValues<'_>, id: i64) -> bool {
        self.0.range(..index).any(|(earlier, ranges)| {
            let term = partition.term(*earlier, id);
            let candidate = ranges.partition_point(|range| range.end <= term);
            ranges.get(candidate).is_some_and(|range| range.start <= term)
        })
    }
}

#[cfg(test)]
mod tests {
    use lakebinder_model::{Column, KeyType};

    use super::*;

    /// How many of 1,000 partitions the best plan reads, and how many match.
    fn read_and_matched(text: &str) -> (usize, usize) {
        let key = |(name, kind): (&str, &str)| Column {
            name: name.into(),
            r#type: Some(kind.into()),
            ..Column::default()
        };
        let keys = [("a", "int"), ("b", "string"), ("c", "int")].map(key);
        let encoder = TermEncoder::new(1, keys.iter().map(KeyType::of).collect());
        let filter = PartitionFilter::parse(text, &keys).unwrap();
        let all: Vec<_> = (0..1000)
            .map(|n| [(n / 100).to_string(), format!("v{}x", n / 10 % 10), (n % 10).to_string()])
            .collect();
        let planner = Planner::new(&encoder, &filter);
        let read = |preferred| {
            let plan = planner.plan(preferred);
            all.iter()
                .filter(|values| plan.is_scanned_before(3, &encoder.encode_values(&values[..]), 1))
                .count()
        };
        let matched = all.iter().filter(|values| {
            filter.matches(&lakebinder_model::read_values(&encoder.types, &values[..]))
        });
        (planner.choices().into_iter().map(read).min().unwrap_or_else(|| read(0)), matched.count())
    }

    #[test]
    fn everyday_filters_read_only_their_matches() {
        let cases = [
            ("a = 3", 100),
            ("c = 3", 100),
            ("c in (1, 5) and a = 2", 20),
            ("b like 'v4%'", 100),
            ("c between 2 and 3", 200),
            ("a = 1 and b = 'v1x' and c > 6", 3),
            ("a = 1 or c = 1", 190),
            ("(a = 1 and c = 2) or (a = 3 and c = 4)", 20),
            ("not (c < 9)", 100),
            ("a = 1 and a = 2", 0),
        ];
        for (text, matches) in cases {
            assert_eq!(read_and_matched(text), (matches, matches), "{text}");
        }
    }

    #[test]
    fn of_two_ranges_the_narrower_can_be_read() {
        assert_eq!(read_and_matched("a > 0 and c > 8"), (100, 90));
    }

    #[test]
    fn a_filter_too_complex_to_expand_still_finds_everything() {
        let clauses: Vec<_> = (10..400)
            .map(|n| {
                format!("(a < {n} and c = 1 or c < {n} and b = 'v1x' or a = 1 and b <> 'v{n}')")
            })
            .collect();
        let (read, matched) = read_and_matched(&clauses.join(" and "));
        assert_eq!(matched, 271);
        assert!(read >= matched);
    }
}
