//! The transactions of one node write to a table in turn. Between nodes, the later commit fails instead.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex};

use lakebinder_model::ObjectId;
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::lock;
use crate::statement::Statement;

#[derive(Default)]
pub(crate) struct TableLocks {
    state: Mutex<State>,
    released: Condvar,
}

/// A session is named by its pid.
#[derive(Default)]
struct State {
    holders: HashMap<ObjectId, i32>,
    waiters: HashMap<i32, ObjectId>,
}

impl TableLocks {
    pub fn acquire(&self, statement: &Statement, pid: i32, table: ObjectId) -> Result<()> {
        let take = |state: &mut State| {
            let holder = *state.holders.entry(table).or_insert(pid);
            let next = |it: &i32| state.holders.get(state.waiters.get(it)?).copied();
            let mut ahead = std::iter::successors(Some(holder), next).take(state.waiters.len() + 1);
            if holder != pid && ahead.any(|it| it == pid) {
                return ErrorCode::Deadlock
                    .err("deadlock detected: two transactions wait for each other's tables");
            }
            state.waiters.insert(pid, table);
            Ok(holder == pid)
        };
        let outcome = statement.wait(&self.released, lock(&self.state), take).map(drop);
        lock(&self.state).waiters.remove(&pid);
        outcome
    }

    pub fn release_all(&self, pid: i32) {
        lock(&self.state).holders.retain(|_, holder| *holder != pid);
        self.released.notify_all();
    }
}
