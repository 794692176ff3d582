//! Lists a prefix of an external store once, where that takes fewer requests than listing each folder under it.

use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_model::Location;

use crate::{Folder, Lake, Listing};

/// The pages of one listing come one after another, while this many folders are listed at once.
pub const CONCURRENT_LISTINGS: usize = 32;

/// By the URL of each folder that has something in it.
#[derive(Default)]
pub(crate) struct Prelisted(HashMap<String, Listing>);

impl Prelisted {
    pub fn get(&self, folder: &Location) -> Option<Listing> {
        self.0.get(folder.as_str()).cloned()
    }

    /// The listing of the folder that has the object at `key` under `top`. The folders above it get to know it.
    pub fn folder_of(&mut self, top: &Location, key: &str) -> &mut Listing {
        let mut url = top.as_str().to_owned();
        for name in key.rsplit_once('/').into_iter().flat_map(|it| it.0.split('/')) {
            let inner = format!("{url}{name}/");
            if !self.0.contains_key(&inner) {
                self.0.insert(inner.clone(), Listing::default());
                self.0.entry(url).or_default().folders.push(name.to_owned());
            }
            url = inner;
        }
        self.0.entry(url).or_default()
    }
}

impl Lake {
    /// The same lake, for a caller that is about to list `count` folders under `top`. Each of those listings is checked
    /// against its permit as usual. If the prefix has too many objects, or cannot be listed, nothing changes.
    pub fn prelisting(&self, top: &Folder<'_>, count: usize) -> Self {
        let (max_pages, is_external) =
            (count / CONCURRENT_LISTINGS, top.location.path().is_none() && self.buckets.is_none());
        let listed =
            (is_external && max_pages > 0).then(|| self.store.list_tree(&top.location, max_pages));
        Self { prelisted: listed.and_then(Result::ok).flatten().map(Arc::new), ..self.clone() }
    }
}
