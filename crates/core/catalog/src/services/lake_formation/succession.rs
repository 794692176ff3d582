//! A table that takes the name of another, or is created on its files, inherits that table's restrictions but none of
//! its grants.

use std::collections::BTreeSet;

use lakebinder_model::{
    Anchor, AssignedTags, Claim, ColumnHints, ColumnHistory, FormerTable, Grantee, Location, Name,
    Result, Table, TableDefinition,
};
use lakebinder_store::{Key, Writer};

use crate::files::{is_emptied, resolve, table_locations};
use crate::transaction::Scope;

/// dbt builds the next `orders` as `orders__dbt_tmp` or `orders__ha`.
const STAGING_MARK: &str = "__";

/// What a table's predecessors restricted, as it will be stored on the table.
pub(crate) struct Inheritance {
    tags: AssignedTags,
    opt_ins: Vec<Grantee>,
}

impl Scope<'_> {
    /// For `new`, before it is stored or claims a location. It may add to the history of its columns.
    pub(in crate::services) fn inheritance(
        &self,
        tx: &Writer<'_>,
        old: Option<&Table>,
        new: &mut Table,
    ) -> Result<Option<Inheritance>> {
        let predecessors = self.predecessors(tx, old, new)?;
        if predecessors.is_empty() {
            return Ok(None);
        }
        self.inheritance_from(tx, predecessors, old, new).map(Some)
    }

    /// Before `table` is dropped, the other tables on its files become its successors.
    pub(in crate::services) fn pass_on_restrictions(
        &self,
        tx: &Writer<'_>,
        table: &Table,
    ) -> Result<()> {
        let mut former = tx.as_former(table)?;
        if !former.has_restrictions() {
            return Ok(());
        } else if !former.tags.is_empty() {
            self.opt_in_limited_by_tags(tx, table)?;
            former = tx.as_former(table)?;
        }
        let mut others = BTreeSet::new();
        for own in tx.claims_of(table.id)?.into_iter().filter(|it| it.left_at.is_none()) {
            if self.governance_of(&own.location, table.account)?.is_governed() {
                let claims = tx.claims_overlapping(&own.location)?.into_iter();
                let is_bound = |it: &Claim| {
                    it.anchor.is_table()
                        && it.anchor.account == table.account
                        && it.anchor.object != table.id
                        && own.binds(it)
                };
                others.extend(claims.filter(is_bound).map(|it| it.anchor.object));
            }
        }
        for id in others {
            let Some(old) = self.lock_table(id)? else { continue };
            // Rights are cached by table version, so the version must change.
            let mut new = Table { version: old.version + 1, ..old.table.clone() };
            self.inheritance_from(tx, vec![(former.clone(), true)], Some(&old), &mut new)?
                .store(*self, tx)?;
            tx.update_table(&old, &new)?;
        }
        Ok(())
    }

    fn inheritance_from(
        &self,
        tx: &Writer<'_>,
        predecessors: Vec<(FormerTable, bool)>,
        old: Option<&Table>,
        new: &mut Table,
    ) -> Result<Inheritance> {
        // Tagging reads and writes the same record.
        tx.lock_policy()?;
        let anchor = Anchor::of_table(new);
        let mut tags =
            AssignedTags { anchor, ..self.assigned_tags(old.map_or(anchor, Anchor::of_table))? };
        let mut opt_ins = Vec::new();
        for (former, shares_files) in predecessors {
            keep_tags(&former, shares_files, &mut new.definition, &mut tags);
            for grant in former.limited_grantees() {
                opt_ins
                    .extend(self.has_same_grantee(&former, grant)?.then(|| grant.grantee.clone()));
            }
        }
        // A tag or value may have been deleted since.
        for kept in tags.kept_on_columns.values_mut().chain([&mut tags.kept]) {
            for (key, values) in kept.iter_mut() {
                let defined = tx
                    .record(&Key::tag(anchor.account, key))?
                    .map(|it| it.values)
                    .unwrap_or_default();
                values.retain(|value| defined.contains(value));
            }
        }
        tags.kept.retain(|_, values| !values.is_empty());
        Ok(Inheritance { tags, opt_ins })
    }

    /// Each predecessor, and whether the new table shares its files.
    fn predecessors(
        &self,
        tx: &Writer<'_>,
        old: Option<&Table>,
        new: &Table,
    ) -> Result<Vec<(FormerTable, bool)>> {
        let (mut all, locations) = (Vec::new(), table_locations(&new.definition));
        let left_name =
            |name: &str| tx.record(&Key::former_table(new.account, &new.database, name));
        if let Some(former) = left_name(new.name.as_str())? {
            tx.delete_record(&former)?;
            all.push(former);
        }
        if old.is_none_or(|old| (old.database_id, &old.name) != (new.database_id, &new.name)) {
            for (end, _) in new.name.as_str().match_indices(STAGING_MARK) {
                let Ok(name) = Name::parse(&new.name.as_str()[..end]) else { continue };
                let live =
                    self.in_account(new.account).locate_named(Some(&new.database), Some(&name))?;
                all.extend(
                    live.as_ref()
                        .and_then(|it| it.table())
                        .map(|it| tx.as_former(it))
                        .transpose()?,
                );
                all.extend(left_name(name.as_str())?);
            }
        }
        let overlaps = |own: &Location| locations.iter().any(|it| it.overlaps(own));
        let shares_files = |it: &FormerTable| table_locations(&it.definition).iter().any(overlaps);
        let mut all = Vec::from_iter(all.into_iter().map(|it| (it.clone(), shares_files(&it))));
        let before = old.map(|old| table_locations(&old.definition)).unwrap_or_default();
        let added = locations.iter().filter(|it| !before.iter().any(|outer| outer.contains(it)));
        let mut owners = BTreeSet::new();
        for location in added.filter_map(|it| resolve(it).ok()) {
            // In an ungoverned location no file is served, and any number of tables can share a dummy location.
            let claims = match self.governance_of(&location, new.account)?.is_governed() {
                true => tx.claims_overlapping(&location)?,
                false => tx.left_claims_overlapping(&location)?,
            };
            let holds_files = |it: &Claim| {
                it.anchor.is_table() && it.left_at.is_none() && !is_emptied(it, &location)
            };
            owners.extend(claims.into_iter().filter(holds_files).map(|it| it.anchor.object));
        }
        for id in owners {
            let former = match self.locate_table(id)?.as_ref().and_then(|it| it.table()) {
                Some(live) => Some(tx.as_former(live)?),
                None => tx.dropped_table(id)?,
            };
            all.extend(former.map(|it| (it, true)));
        }
        all.retain(|(it, _)| {
            it.has_restrictions() && it.anchor.account == new.account && it.anchor.object != new.id
        });
        Ok(all)
    }
}

impl Inheritance {
    /// Whoever was given only a part is opted in, so that `IAM_ALLOWED_PRINCIPALS` does not give it the rest.
    pub fn store(self, scope: Scope<'_>, tx: &Writer<'_>) -> Result<()> {
        for grantee in &self.opt_ins {
            scope.opt_in_on_table(tx, self.tags.anchor, grantee)?;
        }
        scope.store_assignment(tx, self.tags)
    }
}

/// A key that someone has already put on the new table or column is left alone.
fn keep_tags(
    former: &FormerTable,
    shares_files: bool,
    table: &mut TableDefinition,
    tags: &mut AssignedTags,
) {
    let of_table = former.tags.own.iter().map(|(key, value)| (key.clone(), [value.clone()].into()));
    for (key, values) in
        of_table.chain(former.tags.kept.clone()).filter(|it| !tags.own.contains_key(&it.0))
    {
        tags.kept.entry(key).or_default().extend(values);
    }
    let hints = ColumnHints { has_other_files: !shares_files, ..ColumnHints::default() };
    let joint = ColumnHistory::after(&former.definition, table, &hints);
    let (holders, mut history) = (joint.holders(), ColumnHistory::of(table).into_owned());
    for key in former.tags.column_keys() {
        let values = former.tags.column_values(&joint, key);
        let known = holders.iter().filter_map(|(name, all)| Some((*name, *all.last()?)));
        let known = known
            .filter(|(_, it)| !joint.columns[*it].is_key || joint.columns[*it].replaces.is_some());
        // A tag can wait under a name for a column that the predecessor never had.
        let waiting = former.tags.columns.keys().chain(former.tags.kept_on_columns.keys());
        let waiting = waiting.filter(|id| joint.columns.iter().all(|it| it.id != **id));
        let waiting = waiting
            .filter_map(|name| Some((name.as_str(), None, former.tags.values_on(name, key)?)));
        for (name, index, mut values) in
            known.map(|(name, it)| (name, Some(it), values[it].clone())).chain(waiting)
        {
            if values.is_empty() {
                continue;
            }
            let position = joint.positions.iter().position(|it| Some(*it) == index);
            let id = history.restrictable(name, shares_files && index.is_some(), position);
            if tags.columns.get(&id).is_none_or(|own| !own.contains_key(key)) {
                let inherited = history.columns.iter().zip(tags.column_values(&history, key));
                values.extend(inherited.filter(|(it, _)| it.id == id).flat_map(|it| it.1));
                values.extend(tags.values_on(&id, key).into_iter().flatten());
                tags.kept_on_columns.entry(id).or_default().insert(key.clone(), values);
            }
        }
    }
    history.keep_in(table);
}
