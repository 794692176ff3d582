//! The removal of what is no longer needed.

use lakebinder_model::Result;

use crate::System;

impl System {
    /// Removes a little of what dropped objects and old queries left behind. False if nothing was left.
    pub fn sweep(&self) -> Result<bool> {
        Ok(self.sweep_queries()? | self.sweep_webhooks()? | self.store.sweep()?)
    }
}
