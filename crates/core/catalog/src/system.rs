//! The server's own work, which has no caller.

use std::ops::Deref;
use std::sync::Arc;

use lakebinder_model::Result;
use lakebinder_tasks::TaskQueue;

use crate::Catalog;

/// The catalog as the server itself may use it, without authorisation. Only whoever opened the catalog can
/// make one. It goes to the services that run background work, and never to a frontend.
#[derive(Clone)]
pub struct System(Arc<Catalog>);

impl System {
    pub fn new(catalog: Catalog) -> Self {
        Self(Arc::new(catalog))
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.0
    }

    pub fn tasks(&self) -> &TaskQueue {
        &self.0.tasks
    }

    pub fn check_ready(&self) -> Result<()> {
        self.store.ping()
    }
}

impl Deref for System {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.0
    }
}
