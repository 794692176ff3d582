//! Searching a whole catalog for tables. Links are found as they are, never followed.

mod candidates;
mod criteria;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use lakebinder_model::filter::Comparison;
use lakebinder_model::{AccountId, Caller, Database, ObjectId, Result, Table};
use lakebinder_store::{Page, Reader, SortKey, TableOrder};

use self::candidates::Candidates;
use self::criteria::Criteria;
use crate::{Catalog, Listing, PageRequest};

const LEAST_CANDIDATES_AT_ONCE: usize = 32;

/// A table must meet the text and every filter.
#[derive(Clone, Debug, Default)]
pub struct TableSearch {
    /// Whole words to find anywhere or, in quotes, one exact value.
    pub text: String,
    pub filters: Vec<SearchFilter>,
    pub order: Option<TableOrder>,
}

#[derive(Clone, Debug)]
pub struct SearchFilter {
    pub key: String,
    pub value: String,
    /// Applies only to times.
    pub comparison: Comparison,
}

impl Catalog {
    pub fn search_tables(
        &self,
        caller: &Caller,
        catalog: Option<AccountId>,
        search: &TableSearch,
        page: &PageRequest,
    ) -> Result<Listing<Table>> {
        let criteria = Criteria::parse(search)?;
        let words = criteria.required_words();
        self.read(caller, catalog, |scope| {
            let order = search.order.map(|order| (order.field as u8, order.descending));
            let pager = self.pager(
                format_args!("search of {} for {words:?} by {order:?}", scope.account),
                page,
            )?;
            let candidates =
                Candidates::choose(scope.tx, scope.account, words.clone(), search.order)?;
            let found = fill(
                scope.tx,
                &candidates,
                &criteria,
                pager.after_text(parse_position)?,
                page.limit,
            )?;
            Ok(pager.listing(found, |last| position(&candidates.key_of(last))))
        })
    }
}

fn fill(
    tx: &Reader<'_>,
    candidates: &Candidates<'_>,
    criteria: &Criteria,
    mut after: Option<SortKey>,
    limit: usize,
) -> Result<Page<Table>> {
    let mut page = Page::new(limit);
    let mut databases = HashMap::<ObjectId, Option<Database>>::new();
    loop {
        let wanted = page.wanted().max(LEAST_CANDIDATES_AT_ONCE);
        let keys = candidates.after(after.as_ref(), wanted)?;
        // Read as a page of their own, which bounds the memory that large tables can take.
        let mut batch = Page::new(wanted);
        tx.each_table(&keys.iter().map(|key| key.id).collect::<Vec<_>>(), |record| {
            let bytes = record.bytes;
            batch.offer(record, bytes)
        })?;
        let is_last = !batch.more && keys.len() < wanted;
        after = batch
            .resume_after()
            .map(|last| candidates.key_of(last))
            .or_else(|| keys.into_iter().next_back());
        for record in batch.items {
            let database = match databases.entry(record.database_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(tx.database_by_id(record.database_id)?),
            };
            let is_match =
                database.as_ref().is_some_and(|database| criteria.accept(&record, database));
            if is_match && page.offer(record.table, record.bytes).is_break() {
                return Ok(page);
            }
        }
        if is_last {
            return Ok(page);
        }
    }
}

fn position(key: &SortKey) -> String {
    format!("{} {} {}", key.time, key.id.0, key.name)
}

fn parse_position(text: &str) -> Option<SortKey> {
    let (time, rest) = text.split_once(' ')?;
    let (id, name) = rest.split_once(' ')?;
    Some(SortKey {
        time: time.parse().ok()?,
        name: name.to_owned(),
        id: ObjectId(id.parse().ok()?),
    })
}
