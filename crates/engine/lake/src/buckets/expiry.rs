//! Applies a bucket's lifecycle rules, one page of keys at a time.

use std::io::{self, ErrorKind};

use lakebinder_catalog::{FileAction, Permit};
use lakebinder_model::Timestamp;

use super::set_header;
use crate::Lake;
use crate::lifecycle::Lifecycle;
use crate::objects::{Entry, ListQuery, Object, STORAGE_CLASS};

const KEYS_PER_STEP: usize = 500;

pub struct LifecycleStep {
    pub expired: Vec<String>,
    /// The key after which the next step goes on, unless the bucket is done.
    pub next: Option<String>,
}

impl Lake {
    /// The permit is to delete in a whole embedded bucket.
    pub fn apply_lifecycle(
        &self,
        permit: &Permit,
        lifecycle: &Lifecycle,
        after: &str,
    ) -> io::Result<LifecycleStep> {
        let (Some(own), FileAction::Delete, Some((bucket, ""))) =
            (&self.buckets, permit.action(), permit.location().bucket_and_prefix())
        else {
            return Err(ErrorKind::PermissionDenied.into());
        };
        let now = Timestamp::now();
        let Some(prefix) = lifecycle.prefix_after(after) else {
            own.discard_uploads(bucket, |upload| lifecycle.aborts(upload, now))?;
            return Ok(LifecycleStep { expired: Vec::new(), next: None });
        };
        let query = ListQuery { delimiter: None, after: after.to_owned(), limit: KEYS_PER_STEP };
        let page = own.page(bucket, prefix, &query)?;
        let last = page.entries.last().filter(|_| page.has_more).map(|it| it.key().to_owned());
        let mut expired = Vec::new();
        for entry in page.entries {
            let Entry::Object(key, object) = entry else { continue };
            if lifecycle.expires(&key, &object, now) {
                expired.push(key);
            } else if lifecycle.new_class(&key, &object, now).is_some() {
                let transition = |object: &mut Object| {
                    if let Some(class) = lifecycle.new_class(&key, object, now) {
                        set_header(&mut object.headers, STORAGE_CLASS, class.to_owned());
                    }
                };
                if let Err(error) = own.change_headers(bucket, &key, transition) {
                    tracing::warn!(bucket, cause = %error, "an object keeps its storage class");
                }
            }
        }
        // A key may have been written again since it was listed.
        let keys = expired.iter().map(|key| (bucket, key.as_str()));
        let removed = own.remove(keys, |key, object| lifecycle.expires(key, object, now))?;
        removed.into_iter().collect::<io::Result<()>>()?;
        Ok(LifecycleStep { expired, next: last.or_else(|| Some(Lifecycle::end_of(prefix))) })
    }
}
