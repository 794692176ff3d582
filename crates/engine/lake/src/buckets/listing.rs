//! Walks a bucket's folders in the order of their keys.

use std::io::{self, ErrorKind};
use std::path::Path;

use lakebinder_model::ObjectName;

use super::paths::{self, Kind};
use super::{Buckets, open_object};
use crate::objects::{Entry, ListQuery, Page};

struct Walk<'a> {
    buckets: &'a Buckets,
    bucket: &'a str,
    prefix: &'a str,
    query: &'a ListQuery,
    entries: Vec<Entry>,
    /// No key before this one matters any more.
    position: String,
}

impl Buckets {
    pub(super) fn page(&self, bucket: &str, prefix: &str, query: &ListQuery) -> io::Result<Page> {
        self.bucket_path(bucket)?;
        let start = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let position = prefix.max(&query.after).to_owned();
        let mut walk = Walk { buckets: self, bucket, prefix, query, entries: Vec::new(), position };
        match self.folder_of(bucket, start) {
            _ if !start.is_empty() && ObjectName::new(bucket, start).is_err() => {}
            Err(error) if error.kind() == ErrorKind::InvalidFilename => {}
            path => walk.folder(&path?, start)?,
        }
        let has_more = walk.is_full();
        walk.entries.truncate(query.limit);
        Ok(Page { entries: walk.entries, has_more })
    }
}

impl Walk<'_> {
    fn is_full(&self) -> bool {
        self.entries.len() > self.query.limit
    }

    /// `start` is what the folder's keys start with.
    fn folder(&mut self, path: &Path, start: &str) -> io::Result<()> {
        let (names, mut next) = (self.buckets.names_in(self.bucket, start, path)?, String::new());
        while !self.is_full()
            && let Some(first) = self.position_in(start)
            && let Some(name) = names.first_from(first.max(&next))
        {
            let key = [start, &name].concat();
            if !key.starts_with(self.prefix) {
                break;
            }
            let (segment, kind) =
                name.strip_suffix('/').map_or((&*name, Kind::File), |it| (it, Kind::Folder));
            match paths::child(path, segment, kind) {
                Err(error) if error.kind() == ErrorKind::InvalidFilename => {}
                child => self.child(&child?, key, kind)?,
            }
            next = name + "\0";
        }
        Ok(())
    }

    /// The first name of a folder that still matters, or `None` if the walk is past the folder.
    fn position_in(&self, start: &str) -> Option<&str> {
        match self.position.strip_prefix(start) {
            Some(rest) => Some(rest.split_inclusive('/').next().unwrap_or_default()),
            None => (*self.position < *start).then_some(""),
        }
    }

    fn child(&mut self, path: &Path, key: String, kind: Kind) -> io::Result<()> {
        match (self.query.common_prefix(self.prefix, &key), kind) {
            (Some(common), _) => {
                let is_new = common > self.query.after
                    && self.entries.last().is_none_or(|last| last.key() != common);
                let is_there = || match kind {
                    Kind::File => Ok(path.is_file()),
                    Kind::Folder => paths::has_object(path),
                };
                if !is_new || is_there()? {
                    self.position = format!("{common}{}", char::MAX);
                    self.entries.extend(is_new.then_some(Entry::Prefix(common)));
                }
            }
            (None, Kind::Folder) => self.folder(path, &key)?,
            (None, Kind::File) if key > self.query.after => self
                .entries
                .extend(open_object(path)?.map(|(_, object)| Entry::Object(key, object))),
            (None, Kind::File) => {}
        }
        Ok(())
    }
}
