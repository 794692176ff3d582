//! Walks a bucket's folders in the order of their keys.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use lakebinder_model::Location;

use super::{Buckets, FOLDER_MARKER, folder_name, is_not_found, open_object, segment_of};
use crate::objects::{Entry, ListQuery, Page};

struct Walk<'a> {
    prefix: &'a str,
    query: &'a ListQuery,
    entries: Vec<Entry>,
    /// The last common prefix. Nothing more that starts with it matters.
    rolled_up: Option<String>,
}

impl Buckets {
    pub(super) fn page(&self, top: &Location, prefix: &str, query: &ListQuery) -> io::Result<Page> {
        self.path_of(top)?;
        let start = top.folder_of_prefix(prefix);
        let mut walk = Walk { prefix, query, entries: Vec::new(), rolled_up: None };
        match self.path_of(&start) {
            Err(error) if error.kind() == ErrorKind::InvalidFilename => {}
            path => walk.folder(&path?, start.bucket_and_prefix().unwrap_or_default().1)?,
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

    fn folder(&mut self, path: &Path, start: &str) -> io::Result<()> {
        for (key, is_folder) in self.children(path, start)? {
            let is_rolled_up =
                |key: &str| self.rolled_up.as_ref().is_some_and(|it| key.starts_with(it));
            if self.is_full() || is_rolled_up(start) {
                break;
            } else if is_rolled_up(&key) {
                continue;
            }
            match &key[start.len()..] {
                name if is_folder => {
                    self.folder(&path.join(folder_name(&name[..name.len() - 1])), &key)?
                }
                "" => self.file(&path.join(FOLDER_MARKER), key)?,
                name => self.file(&path.join(name), key)?,
            }
        }
        Ok(())
    }

    /// The entries that can match the query, in key order. A folder's key ends in `/`.
    fn children(&self, path: &Path, start: &str) -> io::Result<Vec<(String, bool)>> {
        let entries = match fs::read_dir(path) {
            Err(error) if is_not_found(&error) => return Ok(Vec::new()),
            entries => entries?,
        };
        let (after, mut children) = (self.query.after.as_str(), Vec::new());
        for entry in entries {
            let entry = entry?;
            let (Ok(name), kind) = (entry.file_name().into_string(), entry.file_type()?) else {
                continue;
            };
            let key = match name.as_str() {
                name if kind.is_dir() => format!("{start}{}/", segment_of(name)),
                _ if !kind.is_file() => continue,
                FOLDER_MARKER => start.to_owned(),
                name => format!("{start}{name}"),
            };
            let holds = |text: &str| kind.is_dir() && text.starts_with(&key);
            if (key.starts_with(self.prefix) || holds(self.prefix))
                && (key.as_str() > after || holds(after))
            {
                children.push((key, kind.is_dir()));
            }
        }
        children.sort_unstable();
        Ok(children)
    }

    fn file(&mut self, path: &Path, key: String) -> io::Result<()> {
        match self.query.common_prefix(self.prefix, &key) {
            Some(common) => {
                self.entries
                    .extend((common > self.query.after).then(|| Entry::Prefix(common.clone())));
                self.rolled_up = Some(common);
            }
            None => self
                .entries
                .extend(open_object(path)?.map(|(_, object)| Entry::Object(key, object))),
        }
        Ok(())
    }
}
