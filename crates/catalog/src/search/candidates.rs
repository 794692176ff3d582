//! The cheapest way to list, in the order asked for, tables that might match.

use std::collections::BTreeSet;

use lakebinder_model::{AccountId, ObjectId, Result, Table};
use lakebinder_store::{Reader, SortField, SortKey, TableOrder};

/// Words are compared by counting their tables up to each of these in turn. The tables of a word
/// below the last are sorted in memory; those of a commoner one are met soon enough in any order.
const COUNTING_LIMITS: [usize; 3] = [16, 256, 4096];
/// Longer words tend to be rarer, so of a long text only the longest are counted.
const MOST_COUNTED_WORDS: usize = 12;

const BY_NAME: TableOrder = TableOrder { field: SortField::Name, descending: false };

pub(super) struct Candidates<'a> {
    tx: &'a Reader<'a>,
    account: AccountId,
    source: Source,
}

enum Source {
    /// The tables that hold a word, oldest first.
    Word(String),
    /// The few tables that hold a word, already in order.
    Few(TableOrder, Vec<SortKey>),
    All(TableOrder),
}

impl<'a> Candidates<'a> {
    pub fn choose(
        tx: &'a Reader<'a>,
        account: AccountId,
        words: BTreeSet<String>,
        order: Option<TableOrder>,
    ) -> Result<Self> {
        let mut words = Vec::from_iter(words);
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        words.truncate(MOST_COUNTED_WORDS);
        let source = match (words.as_slice(), order) {
            ([], _) => Source::All(order.unwrap_or(BY_NAME)),
            ([only], None) => Source::Word(only.clone()),
            ([first, ..], None) => {
                Source::Word(rarest(tx, account, &words)?.map_or(first, |(word, _)| word).clone())
            }
            (_, Some(order)) => match rarest(tx, account, &words)? {
                Some((_, ids)) => {
                    let mut keys = tx.sort_keys(order.field, &ids)?;
                    keys.sort_by(|a, b| if order.descending { b.cmp(a) } else { a.cmp(b) });
                    Source::Few(order, keys)
                }
                None => Source::All(order),
            },
        };
        Ok(Self { tx, account, source })
    }

    pub fn after(&self, after: Option<&SortKey>, limit: usize) -> Result<Vec<SortKey>> {
        match &self.source {
            Source::Word(word) => {
                let ids = self.tx.tables_with_word(
                    self.account,
                    word,
                    after.map_or(ObjectId(0), |key| key.id),
                    limit,
                )?;
                Ok(ids.into_iter().map(by_age).collect())
            }
            Source::Few(order, keys) => {
                let is_done = |key: &SortKey| {
                    after.is_some_and(
                        |after| if order.descending { key >= after } else { key <= after },
                    )
                };
                Ok(keys[keys.partition_point(is_done)..].iter().take(limit).cloned().collect())
            }
            Source::All(order) => self.tx.tables_in_order(self.account, *order, after, limit),
        }
    }

    pub fn key_of(&self, table: &Table) -> SortKey {
        match &self.source {
            Source::Word(_) => by_age(table.id),
            Source::Few(order, _) | Source::All(order) => order.field.key_of(table),
        }
    }
}

fn by_age(id: ObjectId) -> SortKey {
    SortKey { time: 0, name: String::new(), id }
}

/// The word with the fewest tables, and those tables. `None` if every word is common.
fn rarest<'w>(
    tx: &Reader<'_>,
    account: AccountId,
    words: &'w [String],
) -> Result<Option<(&'w String, Vec<ObjectId>)>> {
    for limit in COUNTING_LIMITS {
        let holders =
            |word: &'w String| Ok((word, tx.tables_with_word(account, word, ObjectId(0), limit)?));
        let all: Vec<_> = words.iter().map(holders).collect::<Result<_>>()?;
        if let Some(rarest) =
            all.into_iter().filter(|(_, ids)| ids.len() < limit).min_by_key(|(_, ids)| ids.len())
        {
            return Ok(Some(rarest));
        }
    }
    Ok(None)
}
