//! Which tables and databases point at which locations. Those of a dropped one stay until it is swept,
//! or for as long as they guard its files.

use std::cell::RefCell;

use lakebinder_model::{Claim, Location, ObjectId, Result};

use crate::codec::encode;
use crate::sql::params;
use crate::{Reader, Writer};

const SET_ASIDE: &str = "INSERT INTO trashed_claims SELECT object_id, location, body FROM claims \
                         WHERE location = ?1 AND object_id = ?2 AND EXISTS (SELECT 1 FROM trash WHERE id = ?2) ON CONFLICT DO NOTHING";
const DELETE: &str = "DELETE FROM claims WHERE location = ?1 AND object_id = ?2";

/// The claims that overlap the location that a read last asked about. A permit for each action asks the same again.
#[derive(Default)]
pub(crate) struct LastOverlapping(RefCell<Option<(Location, Vec<Claim>)>>);

impl LastOverlapping {
    fn get(&self, location: &Location) -> Option<Vec<Claim>> {
        self.0.borrow().as_ref().filter(|it| it.0 == *location).map(|it| it.1.clone())
    }
}

impl Reader<'_> {
    /// Those of one table or database that contain `location`, innermost first.
    pub fn claims_over(&self, object: ObjectId, location: &Location) -> Result<Vec<Claim>> {
        if let Some(mut known) = self.last_overlapping.and_then(|it| it.get(location)) {
            known.retain(|it| it.anchor.object == object && it.location.contains(location));
            return Ok(known);
        }
        let sql = "SELECT body FROM claims WHERE location = ?1 AND object_id = ?2";
        let runs: Vec<_> =
            location.and_ancestors().map(|ancestor| params![ancestor, object]).collect();
        self.sql.all_of_each(sql, &runs, |row| row.record(0))
    }

    pub fn claims_of(&self, object: ObjectId) -> Result<Vec<Claim>> {
        self.sql.all("SELECT body FROM claims WHERE object_id = ?1", params![object], |row| {
            row.record(0)
        })
    }

    /// All that contain `location`, innermost first.
    pub fn claims_around(&self, location: &Location) -> Result<Vec<Claim>> {
        let runs: Vec<_> = location.and_ancestors().map(|ancestor| params![ancestor]).collect();
        self.sql
            .all_of_each("SELECT body FROM claims WHERE location = ?1", &runs, |row| row.record(0))
    }

    /// All that contain `location` or lie in it.
    pub fn claims_overlapping(&self, location: &Location) -> Result<Vec<Claim>> {
        let Some(last) = self.last_overlapping else { return self.overlapping(location, "") };
        if let Some(known) = last.get(location) {
            return Ok(known);
        }
        let claims = self.overlapping(location, "")?;
        last.0.replace(Some((location.clone(), claims.clone())));
        Ok(claims)
    }

    /// The same among those that their tables have left.
    pub fn left_claims_overlapping(&self, location: &Location) -> Result<Vec<Claim>> {
        self.overlapping(location, "AND is_left = 1")
    }

    fn overlapping(&self, location: &Location, condition: &str) -> Result<Vec<Claim>> {
        // Each location ends with `/`, and `0` is the character after that.
        let text = location.as_str();
        let (first, last) = (format!("{text}\u{1}"), format!("{}0", &text[..text.len() - 1]));
        let around = location.and_ancestors().map(|ancestor| params![ancestor, ancestor]);
        let runs: Vec<_> = around.chain([params![first.as_str(), last.as_str()]]).collect();
        let sql = format!("SELECT body FROM claims WHERE location BETWEEN ?1 AND ?2 {condition}");
        self.sql.all_of_each(&sql, &runs, |row| row.record(0))
    }
}

impl Writer<'_> {
    /// Makes other transactions that would check and claim a location wait until this one ends.
    pub fn hold_claims(&self) -> Result<()> {
        self.sql.exclude_others("claims")
    }

    /// Replaces any claim of the same object on the same location.
    pub fn put_claim(&self, claim: &Claim) -> Result<()> {
        let sql = "INSERT INTO claims VALUES (?1, ?2, ?3, ?4) \
                   ON CONFLICT (location, object_id) DO UPDATE SET body = excluded.body, is_left = excluded.is_left";
        let is_left = i64::from(claim.left_at.is_some() || !claim.emptied.is_empty());
        self.sql
            .execute(
                sql,
                params![claim.location.as_str(), claim.anchor.object, encode(claim), is_left],
            )
            .map(drop)
    }

    /// Marks the claims of a table that is being dropped. False if it has none.
    pub(crate) fn mark_claims_left(&self, table: ObjectId) -> Result<bool> {
        Ok(self
            .sql
            .execute("UPDATE claims SET is_left = 1 WHERE object_id = ?1", params![table])?
            > 0)
    }

    pub fn delete_claim(&self, object: ObjectId, location: &Location) -> Result<()> {
        self.sql.execute(SET_ASIDE, params![location.as_str(), object])?;
        self.sql.execute(DELETE, params![location.as_str(), object]).map(drop)
    }

    /// Removes some claims of an object that is gone, and returns how many.
    pub(crate) fn sweep_claims(&self, object: ObjectId, limit: usize) -> Result<usize> {
        let sql = "SELECT location FROM claims WHERE object_id = ?1 LIMIT ?2";
        let locations =
            self.sql.all(sql, params![object, limit], |row| Ok(row.text(0)?.to_owned()))?;
        let runs: Vec<_> =
            locations.iter().map(|location| params![location.as_str(), object]).collect();
        self.sql.execute_each(SET_ASIDE, &runs)?;
        Ok(self.sql.execute_each(DELETE, &runs)?.len())
    }
}
