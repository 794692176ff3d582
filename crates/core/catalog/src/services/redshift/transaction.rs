//! A session's transaction is a list of edits. They are applied again whenever another commit has come first, and
//! stored in one write.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lakebinder_model::redshift::{DatabaseSchema, DatabaseUser, DatabaseVersion, NativeRelation};
use lakebinder_model::{Action, Caller, ObjectId, Result, Subject};
use lakebinder_store::{Record, Writer};

use super::{DatabaseState, Edit, RedshiftApi, folders};

/// It lasts as long as its session, and is empty after each commit or rollback.
#[derive(Clone)]
pub struct DatabaseTransaction {
    user: ObjectId,
    committed: Arc<DatabaseState>,
    /// The session's temporary relations, as of its last commit.
    temporary: Vec<Arc<NativeRelation>>,
    edits: Vec<Edit>,
    state: Arc<DatabaseState>,
}

impl DatabaseTransaction {
    /// With the transaction's own edits.
    pub fn state(&self) -> &Arc<DatabaseState> {
        &self.state
    }

    pub fn edit_count(&self) -> usize {
        self.edits.len()
    }

    pub fn has_temporary_relations(&self) -> bool {
        !self.temporary.is_empty()
    }

    pub fn apply(&mut self, edit: Edit) -> Result<()> {
        Arc::make_mut(&mut self.state).apply(self.user, &edit).map(|()| self.edits.push(edit))
    }

    /// Keeps only the first `count` edits.
    pub fn roll_back_to(&mut self, count: usize) -> Result<()> {
        if count < self.edits.len() {
            self.edits.truncate(count);
            self.state = self.applied_to(&self.committed)?;
        }
        Ok(())
    }

    fn applied_to(&self, committed: &Arc<DatabaseState>) -> Result<Arc<DatabaseState>> {
        let mut state = Arc::clone(committed);
        for relation in &self.temporary {
            Arc::make_mut(&mut state).relations.insert(relation.id, Arc::clone(relation));
        }
        self.edits
            .iter()
            .try_for_each(|edit| Arc::make_mut(&mut state).apply(self.user, edit))
            .map(|()| state)
    }

    fn start_from(&mut self, committed: Arc<DatabaseState>) -> Result<()> {
        (self.state, self.committed) = (self.applied_to(&committed)?, committed);
        Ok(())
    }
}

impl RedshiftApi<'_> {
    fn latest(&self, caller: &Caller) -> Result<Arc<DatabaseState>> {
        let cached = self.look_up(caller, None, |scope| {
            scope.check_signed_in().and_then(|()| scope.cached_database())
        })?;
        cached.map_or_else(
            || {
                self.read_as_user(caller, |scope| scope.database())
                    .inspect(|it| self.databases.insert(caller.account(), Arc::clone(it)))
            },
            Ok,
        )
    }

    pub fn begin(&self, caller: &Caller) -> Result<DatabaseTransaction> {
        let (user, state) =
            (DatabaseUser::of_principal(&caller.principal).id, self.latest(caller)?);
        Ok(DatabaseTransaction {
            user,
            committed: Arc::clone(&state),
            temporary: Vec::new(),
            edits: Vec::new(),
            state,
        })
    }

    /// Comes before each statement. Fails if the caller is no longer signed in, or if an edit no longer holds.
    pub fn refresh(&self, caller: &Caller, transaction: &mut DatabaseTransaction) -> Result<()> {
        let latest = self.latest(caller)?;
        if latest.version == transaction.committed.version {
            Ok(())
        } else {
            transaction.start_from(latest)
        }
    }

    /// The files of a dropped table stay for `grace`, since queries may still be reading them.
    pub fn commit(
        &self,
        caller: &Caller,
        transaction: &mut DatabaseTransaction,
        grace: Duration,
    ) -> Result<()> {
        if transaction.edits.is_empty() {
            return Ok(());
        }
        let (committed, temporary) = self.write(caller, None, |scope, tx| {
            scope.check_signed_in()?;
            tx.lock_redshift(scope.account)?;
            let old = scope.database()?;
            let mut new = Arc::unwrap_or_clone(transaction.applied_to(&old)?);
            let temporary = Vec::from_iter(
                new.relations.extract_if(.., |_, it| it.is_temporary()).map(|it| it.1),
            );
            // Until the first commit, the schema `public` is not stored.
            let none = BTreeMap::new();
            let schemas =
                differences(if old.version == 0 { &none } else { &old.schemas }, &new.schemas);
            let mut names = Vec::new();
            for (schema, is_dropped) in
                schemas.into_iter().filter(|it| it.0.id != DatabaseSchema::TEMPORARY)
            {
                store(tx, &**schema, is_dropped)?;
                names.extend(
                    (old.schemas.get(&schema.id) != Some(schema) || is_dropped)
                        .then(|| schema.name.clone()),
                );
            }
            for (relation, is_dropped) in differences(&old.relations, &new.relations) {
                store(tx, &**relation, is_dropped)?;
                if !relation.is_view() {
                    folders::note_change(tx, relation, is_dropped.then_some(grace))?;
                }
                let schema =
                    new.schemas.get(&relation.schema).or(old.schemas.get(&relation.schema));
                names.extend(schema.map(|it| format!("{}.{}", it.name, relation.name)));
            }
            new.version += 1;
            tx.put_record(&DatabaseVersion { account: scope.account, number: new.version })?;
            let change = (!names.is_empty())
                .then(|| scope.change(Action::Update, Subject::RedshiftObject, None, names));
            Ok(((Arc::new(new), temporary), change))
        })?;
        self.databases.insert(caller.account(), Arc::clone(&committed));
        transaction.edits.clear();
        transaction.temporary = temporary;
        transaction.start_from(committed)
    }
}

/// What is new or changed, and what is dropped.
fn differences<'a, T>(
    old: &'a BTreeMap<ObjectId, Arc<T>>,
    new: &'a BTreeMap<ObjectId, Arc<T>>,
) -> Vec<(&'a Arc<T>, bool)> {
    let changed = new.iter().filter(|(id, it)| old.get(id).is_none_or(|old| !Arc::ptr_eq(old, it)));
    let dropped = old.iter().filter(|(id, _)| !new.contains_key(id));
    changed.map(|it| (it.1, false)).chain(dropped.map(|it| (it.1, true))).collect()
}

fn store(tx: &Writer<'_>, record: &impl Record, is_dropped: bool) -> Result<()> {
    if is_dropped { tx.delete_record(record) } else { tx.put_record(record) }
}
