//! Reads the files of folders, and sorts those of each into groups.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakebinder_formats::{Field, FileVersion, HiveType, SAMPLED, Source, Unreadable};
use lakebinder_lake::{File, Folder};
use lakebinder_model::Result;

use super::{Content, FileGroup, TargetListing, Totals, Walker, are_similar, merged};
use crate::monitor::CrawlMonitor;
use crate::names::looks_like_partition;

/// The most entries in each list that is kept about one folder.
pub(super) const MAX_FOLDER_ENTRIES: usize = 1000;
const MAX_WARNINGS: usize = 10;
/// These two limit the files that one thread takes at a time.
const MAX_PART_FILES: usize = 32;
const MAX_PART_BYTES: u64 = 8 << 20;
const NO_PERMISSION: &str = "the server may not read it";

/// A folder whose files have changed.
pub(super) struct Unread<'a> {
    pub folder: Folder<'a>,
    pub files: Vec<File>,
    /// What its listing showed.
    pub content: Content,
}

/// Lets a crawl stop in the middle of a large file.
struct CancellableSource<'a>(Box<dyn Source>, &'a CrawlMonitor);

impl Source for CancellableSource<'_> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.1.check().map_err(|error| io::Error::other(error.to_string()))?;
        self.0.read(range)
    }
}

fn parts(files: &[File]) -> impl Iterator<Item = &[File]> {
    let (mut count, mut bytes) = (0, 0);
    files.chunk_by(move |last, _| {
        (count, bytes) = (count + 1, bytes + last.size);
        let has_room = count < MAX_PART_FILES && bytes < MAX_PART_BYTES;
        if !has_room {
            (count, bytes) = (0, 0);
        }
        has_room
    })
}

/// Delimited text whose first row was taken for data, and that has nothing but text.
fn may_hide_header(group: &FileGroup) -> bool {
    let is_unnamed_text = |(position, field): (usize, &Field)| {
        field.kind == HiveType::String && field.name == format!("col{position}")
    };
    group.shape.is_positional() && group.shape.fields.iter().enumerate().all(is_unnamed_text)
}

impl Walker<'_> {
    pub(super) fn read(
        &self,
        threads: usize,
        unread: &[Unread<'_>],
        listing: &mut TargetListing,
    ) -> Result<()> {
        self.read_with_neighbours(threads, &Vec::from_iter(unread), &[], listing)?;
        // In a file with only text columns the header may look like a row, but other files' headers can identify it.
        let is_doubtful = |it: &&Unread<'_>| {
            let content = listing.tree.get(it.folder.location());
            content.is_some_and(|it| it.fingerprint != 0 && it.groups.iter().any(may_hide_header))
        };
        let doubtful = Vec::from_iter(unread.iter().filter(is_doubtful));
        if doubtful.is_empty() {
            return Ok(());
        }
        let shapes =
            listing.tree.values().flat_map(|content| &content.groups).map(|group| &group.shape);
        let shapes = HashMap::<_, _>::from_iter(
            shapes.filter(|it| it.is_by_header()).map(|it| (Arc::as_ptr(it), it)),
        );
        let named = HashSet::<_>::from_iter(shapes.values().flat_map(|shape| &shape.fields));
        match Vec::from_iter(named.into_iter().cloned()) {
            neighbours if neighbours.is_empty() => Ok(()),
            neighbours => self.read_with_neighbours(threads, &doubtful, &neighbours, listing),
        }
    }

    fn read_with_neighbours(
        &self,
        threads: usize,
        unread: &[&Unread<'_>],
        neighbours: &[Field],
        listing: &mut TargetListing,
    ) -> Result<()> {
        let sample = |files: &[File]| files.len().min(self.sample_size.unwrap_or(usize::MAX));
        let all_parts =
            Vec::from_iter(unread.iter().flat_map(|Unread { folder, files, .. }| {
                parts(&files[..sample(files)]).map(move |some| (folder, some))
            }));
        self.monitor.update(|progress| {
            progress.files_to_read +=
                all_parts.iter().map(|(_, files)| files.len() as i64).sum::<i64>()
        });
        let read = self.monitor.in_parallel(threads, &all_parts, |(folder, files)| {
            let content = self.read_files(folder, files, neighbours);
            self.monitor.update(|progress| progress.files_read += files.len() as i64);
            content
        })?;
        let mut read = read.into_iter();
        for Unread { folder, files, content } in unread {
            let (location, mut content, mut failure) =
                (folder.location().clone(), content.clone(), None);
            let (sampled, others) = files.split_at(sample(files));
            for part in read.by_ref().take(parts(sampled).count()) {
                match part {
                    Ok(more) => content.add(more),
                    Err((name, why)) => failure = Some(format!("{name} cannot be read: {why}")),
                }
            }
            content.finish(others, looks_like_partition(location.name()));
            content.note_versions(sampled);
            if let Some(why) = failure {
                content = Content {
                    fingerprint: 0,
                    has_folders: content.has_folders,
                    ..self.old.get(&location).cloned().unwrap_or_default()
                };
                listing.failures.push((location.clone(), why));
            }
            listing.tree.insert(location, content);
        }
        Ok(())
    }

    /// The error names a file that the storage failed on, which leaves the whole folder unknown.
    fn read_files(
        &self,
        folder: &Folder<'_>,
        files: &[File],
        neighbours: &[Field],
    ) -> Result<Content, (String, String)> {
        let mut content = Content::default();
        for file in files {
            let inspect = || {
                let name = if file.name.is_empty() { folder.location().name() } else { &file.name };
                let source = CancellableSource(self.lake.open(folder, file)?, self.monitor);
                self.inspector.inspect_with_neighbours(name, &source, neighbours)
            };
            // One file must never fail the others, whatever is in it.
            let outcome = catch_unwind(AssertUnwindSafe(inspect)).unwrap_or_else(|_| {
                Err(Unreadable::Content("its reader failed unexpectedly".into()))
            });
            match outcome {
                Ok(found) => {
                    let totals = Totals(1, file.size, found.records);
                    content.add_group(FileGroup {
                        shape: found.shape,
                        totals,
                        files: vec![(file.name.clone(), totals)],
                    });
                    content.warnings.extend(
                        found.warnings.into_iter().map(|warning| (file.name.clone(), warning)),
                    );
                }
                Err(Unreadable::Content(why)) => content.skipped.push((file.name.clone(), why)),
                Err(Unreadable::Io(error)) => match error.kind() {
                    ErrorKind::NotFound => {}
                    ErrorKind::UnexpectedEof => content
                        .skipped
                        .push((file.name.clone(), "it shrank while it was read".into())),
                    ErrorKind::PermissionDenied if folder.location().path().is_some() => {
                        content.skipped.push((file.name.clone(), NO_PERMISSION.into()));
                    }
                    _ => return Err((file.name.clone(), error.to_string())),
                },
            }
        }
        Ok(content)
    }
}

impl Content {
    /// Takes in more files of the same folder.
    pub(super) fn add(&mut self, more: Self) {
        more.groups.into_iter().for_each(|group| self.add_group(group));
        self.skipped.extend(more.skipped);
        self.warnings.extend(more.warnings);
    }

    fn add_group(&mut self, more: FileGroup) {
        let fits = |own: &&mut FileGroup| {
            own.shape == more.shape
                || (are_similar(&own.shape, &more.shape) && own.shape.can_share_folder(&more.shape))
        };
        if let Some(own) = self.groups.iter_mut().find(fits) {
            (own.shape, own.totals) =
                (merged(&own.shape, &more.shape), own.totals.and(more.totals));
            own.files.extend(more.files.into_iter().take(MAX_FOLDER_ENTRIES - own.files.len()));
        } else if self.groups.len() < MAX_FOLDER_ENTRIES {
            self.groups.push(more);
        } else {
            let why = format!("its folder has over {MAX_FOLDER_ENTRIES} different schemas");
            self.skipped.extend(more.files.into_iter().map(|(name, _)| (name, why.clone())));
        }
    }

    /// Counts the files that were left out of a sample with the largest group, and drops what need not be kept.
    pub(super) fn finish(&mut self, unread: &[File], is_partition: bool) {
        if let Some(largest) = self.groups.iter_mut().max_by_key(|group| group.totals.files()) {
            let (read, bytes) = (largest.totals, unread.iter().map(|file| file.size).sum::<u64>());
            let records = read
                .records()
                .map(|records| (records as f64 * bytes as f64 / read.bytes() as f64) as u64);
            largest.totals = read.and(Totals(unread.len() as u64, bytes, records));
        }
        if let [only] = &mut self.groups[..]
            && is_partition
            && !self.has_folders
            && only.files.iter().all(|(name, _)| !name.is_empty())
        {
            only.files = Vec::new();
        }
        if self.skipped.len() > MAX_FOLDER_ENTRIES {
            let more = self.skipped.drain(MAX_FOLDER_ENTRIES..).count();
            self.skipped
                .push((String::new(), format!("{more} more files of this folder cannot be read")));
        }
        // Each file that was only sampled is named, however much else there is to say.
        let (all, mut room) = (self.warnings.len(), 0..MAX_WARNINGS);
        self.warnings.retain(|(_, warning)| warning == SAMPLED || room.next().is_some());
        if let more @ 1.. = all - self.warnings.len() {
            self.warnings.push((
                String::new(),
                format!("there are {more} more warnings about this folder's files"),
            ));
        }
    }

    /// A file that the server may not read gets no version, because its permissions can be fixed without changing it.
    fn note_versions(&mut self, files: &[File]) {
        let skipped =
            self.skipped.iter().filter(|(_, why)| why != NO_PERMISSION).map(|(name, _)| name);
        let groups = self.groups.iter().filter(|_| self.groups.len() > 1);
        let names = HashSet::<_>::from_iter(
            skipped.chain(groups.flat_map(|it| &it.files).map(|(name, _)| name)),
        );
        let named = files.iter().filter(|file| names.contains(&file.name));
        self.versions =
            named.map(|it| (it.name.clone(), FileVersion(it.size, it.modified_at.0))).collect();
    }
}
