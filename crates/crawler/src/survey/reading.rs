//! Reads the files of one folder, and sorts them into groups.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lakebinder_formats::{Inspector, Unreadable};
use lakebinder_lake::{File, Folder, Lake};

use super::{Content, FileGroup, Totals, are_similar, merged};

/// Of each list about one folder.
pub(super) const MOST_NAMED: usize = 1000;
const MOST_WARNINGS: usize = 10;

/// The error names a file that the storage failed on, which leaves the whole folder unknown.
pub(super) fn read_files(
    lake: &Lake,
    inspector: &Inspector,
    folder: &Folder<'_>,
    files: &[File],
) -> Result<Content, (String, String)> {
    let mut content = Content::default();
    for file in files {
        let inspect = || {
            inspector.inspect(
                if file.name.is_empty() { folder.location().name() } else { &file.name },
                &*lake.open(folder, file)?,
            )
        };
        // One file must never fail the others, whatever is in it.
        let outcome = catch_unwind(AssertUnwindSafe(inspect))
            .unwrap_or_else(|_| Err(Unreadable::Content("its reader failed unexpectedly".into())));
        match outcome {
            Ok(found) => {
                let totals = Totals(1, file.size, found.records);
                content.add_group(FileGroup {
                    shape: found.shape,
                    totals,
                    files: vec![(file.name.clone(), totals)],
                });
                content
                    .warnings
                    .extend(found.warnings.into_iter().map(|warning| (file.name.clone(), warning)));
            }
            Err(Unreadable::Content(why)) => content.skipped.push((file.name.clone(), why)),
            Err(Unreadable::Io(error)) => match error.kind() {
                ErrorKind::NotFound => {}
                ErrorKind::UnexpectedEof => {
                    content.skipped.push((file.name.clone(), "it shrank while it was read".into()))
                }
                ErrorKind::PermissionDenied if folder.location().path().is_some() => {
                    content.skipped.push((file.name.clone(), "the server may not read it".into()));
                }
                _ => return Err((file.name.clone(), error.to_string())),
            },
        }
    }
    Ok(content)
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
            own.files.extend(more.files.into_iter().take(MOST_NAMED - own.files.len()));
        } else if self.groups.len() < MOST_NAMED {
            self.groups.push(more);
        } else {
            let why = format!("its folder has over {MOST_NAMED} different schemas");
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
        if self.skipped.len() > MOST_NAMED {
            let more = self.skipped.drain(MOST_NAMED..).count();
            self.skipped
                .push((String::new(), format!("{more} more files of this folder cannot be read")));
        }
        self.warnings.truncate(MOST_WARNINGS);
    }
}
