//! The sorted names of the large folders that were listed lately, so that a page does not read its whole folder.
//!
//! The server's own changes keep an index current. Another program's change shows in the folder's change time, and
//! the folder is then read again.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::{Bound, ControlFlow};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_model::unescape_dots;

use super::Buckets;
use super::paths::{self, Kind};

/// A smaller folder is simply read.
const MIN_INDEXED_NAMES: usize = 256;
/// The oldest indexes go once all have this many names together.
const MAX_INDEXED_NAMES: usize = 1_000_000;
/// A change time misses another program's change that is in the same tick of the clock as the one before.
const MAX_AGE: Duration = Duration::from_secs(60);

/// By bucket and key prefix, as in `lake/a/b/`.
#[derive(Default)]
pub(super) struct Indexes(HashMap<String, Index>);

struct Index {
    path: PathBuf,
    stamp: Option<Stamp>,
    made_at: Instant,
    names: Arc<Names>,
}

/// A folder's inode and change time.
type Stamp = (u64, i64, i64);

/// The segments in a folder, with a `/` after those of folders. Some may be gone by now.
#[derive(Default)]
pub(super) struct Names {
    sorted: Mutex<BTreeSet<String>>,
    filled: OnceLock<io::Result<()>>,
}

fn stamp(folder: &Path) -> Option<Stamp> {
    folder.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
}

fn name_of(segment: &str, kind: Kind) -> String {
    [unescape_dots(segment), if kind == Kind::Folder { "/" } else { "" }].concat()
}

/// `None` if there are more than `max`.
fn read(folder: &Path, max: usize) -> io::Result<Option<BTreeSet<String>>> {
    let mut names = Vec::new();
    let flow = paths::each_child(folder, &mut |named, _| {
        names.extend(named.map(|(segment, kind)| name_of(&segment, kind)));
        Ok(if names.len() > max { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(flow.is_continue().then(|| names.into_iter().collect()))
}

impl Names {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.sorted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn first_from(&self, start: &str) -> Option<String> {
        self.lock().range::<str, _>((Bound::Included(start), Bound::Unbounded)).next().cloned()
    }
}

impl Buckets {
    pub(super) fn names_in(
        &self,
        bucket: &str,
        prefix: &str,
        path: &Path,
    ) -> io::Result<Arc<Names>> {
        if let Some(few) = read(path, MIN_INDEXED_NAMES)? {
            return Ok(Arc::new(Names { sorted: few.into(), filled: Ok(()).into() }));
        }
        let folder = format!("{bucket}/{prefix}");
        // It is registered before the folder is read, so that it gets the changes that are made meanwhile.
        let names = self.lock().indexes.current(&folder, path);
        let filled = names.filled.get_or_init(|| {
            let mut all = read(path, usize::MAX)?.unwrap_or_default();
            names.lock().append(&mut all);
            Ok(())
        });
        if let Err(error) = filled {
            self.lock().indexes.0.remove(&folder);
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        Ok(names)
    }
}

impl Indexes {
    fn current(&mut self, folder: &str, path: &Path) -> Arc<Names> {
        let stamp = stamp(path);
        let is_current = |it: &&Index| it.stamp == stamp && it.made_at.elapsed() < MAX_AGE;
        if let Some(index) = self.0.get(folder).filter(is_current) {
            return Arc::clone(&index.names);
        }
        self.0.remove(folder);
        self.evict();
        let (path, made_at, names) = (path.to_owned(), Instant::now(), Arc::<Names>::default());
        self.0.insert(folder.to_owned(), Index { path, stamp, made_at, names: Arc::clone(&names) });
        names
    }

    pub fn evict(&mut self) {
        let mut all = Vec::from_iter(self.0.drain());
        all.sort_unstable_by_key(|(_, index)| std::cmp::Reverse(index.made_at));
        let mut newer_names = 0;
        self.0.extend(all.into_iter().take_while(|(_, index)| {
            let has_room = newer_names < MAX_INDEXED_NAMES;
            newer_names += index.names.lock().len();
            has_room && index.made_at.elapsed() < MAX_AGE
        }));
    }

    /// Runs `change`, which adds or removes the file of a key, and perhaps folders around it.
    pub fn changing<T>(&mut self, bucket: &str, key: &str, change: impl FnOnce() -> T) -> T {
        let (mut folder, mut indexed) = (format!("{bucket}/"), Vec::new());
        for (segment, kind) in paths::segments(key) {
            let index = self.0.remove_entry(&folder).filter(|(_, it)| it.stamp == stamp(&it.path));
            indexed.extend(index.map(|index| (index, segment, kind)));
            folder.extend([unescape_dots(segment), "/"]);
        }
        let outcome = change();
        for ((folder, index), segment, kind) in indexed {
            match paths::child(&index.path, segment, kind).is_ok_and(|it| it.exists()) {
                true => index.names.lock().insert(name_of(segment, kind)),
                false => index.names.lock().remove(&name_of(segment, kind)),
            };
            let stamp = stamp(&index.path);
            self.0.extend(stamp.is_some().then(|| (folder, Index { stamp, ..index })));
        }
        outcome
    }
}
