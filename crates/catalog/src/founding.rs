//! Sets up the first account of a store that has none: a new store, or one of format 1.

#![allow(clippy::disallowed_methods)]

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Account, AccountId, Anchor, Claim, Database, Location, Permissions, Result, Segment, Timestamp,
    Warrant,
};
use lakebinder_store::{Key, Page, PartitionQuery, Store, TableRecord, Writer};

use crate::files::{partition_locations, put_claims, resolve, table_locations};
use crate::lake_formation::defaults::{open_catalog, open_object, table_defaults};

pub(crate) fn found_first_account(store: &Store) -> Result<()> {
    let id = store.first_account();
    if store.look_up(|tx| tx.record(&Key::account(id)))?.is_some() {
        return Ok(());
    }
    store.write(|tx| {
        tx.renew_policy_stamp()?;
        if tx.record(&Key::account(id))?.is_some() {
            return Ok(());
        }
        let name = "management".to_owned();
        tx.put_record(&Account {
            id,
            name,
            email: None,
            created_at: Timestamp::now(),
            is_in_organization: false,
        })?;
        open_catalog(tx, id)?;
        let next = |last: Option<&Database>, wanted| {
            tx.databases(id, last.map_or("", |it| it.name.as_str()), wanted)
        };
        Page::<()>::gather(1, next, |database| adopt_database(tx, id, database).map(|()| None))
            .map(drop)
    })
}

/// Gives what root made before there were grants the defaults that it would get today.
fn adopt_database(tx: &Writer<'_>, owner: AccountId, database: &Database) -> Result<()> {
    let adopt = |anchor, permissions: Permissions, locations: Vec<Location>| {
        open_object(tx, anchor, permissions)?;
        let (author, warrant) = (owner.root_arn(), Some(Warrant { owner, covers_writing: true }));
        let claim =
            |location| Claim { anchor, location, author: author.clone(), number: 0, warrant };
        put_claims(tx, locations.iter().filter_map(|it| resolve(it).ok()).map(claim).collect())
    };
    let locations =
        database.definition.location_uri.iter().flat_map(|text| Location::readings(text));
    adopt(Anchor::of_database(database), Permissions::ALL, locations.collect())?;
    let defaults = table_defaults(&database.definition).unwrap_or_default();
    let next = |last: Option<&TableRecord>, wanted| {
        tx.tables(database, None, last.map_or("", |it| it.name.as_str()), wanted, |_| true)
    };
    let adopt_table = |table: &TableRecord| {
        let own = table_locations(&table.definition);
        let mut query = PartitionQuery {
            filter: &PartitionFilter::EVERYTHING,
            segment: Segment::default(),
            after: None,
            limit: 1000,
        };
        loop {
            let (partitions, cursor) = tx.partitions(table, &query)?;
            let outside = partitions
                .iter()
                .flat_map(|partition| partition_locations(&partition.definition, &own));
            adopt(Anchor::of_table(table), Permissions::NONE, outside.collect())?;
            query.after = cursor;
            if query.after.is_none() {
                return adopt(Anchor::of_table(table), defaults, Vec::from_iter(own))
                    .map(|()| None);
            }
        }
    };
    Page::<()>::gather(1, next, adopt_table).map(drop)
}
