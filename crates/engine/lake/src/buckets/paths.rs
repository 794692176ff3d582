//! Which file holds a key. This is part of the stored format.
//!
//! A segment is a file or folder of its own name wherever that is possible. It has an alias if it is too long for a
//! name, if its name is reserved, or if a file has the name that a folder needs, or the reverse. Nothing is ever moved,
//! so whichever comes second gets the alias.

use std::fs::{self, DirEntry};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use lakebinder_model::escape_dots;

use super::{is_not_found, unusable};
use crate::storage::FOLDER_MARKER;

/// The folder of an empty segment.
const EMPTY_SEGMENT: &str = ".lakebinder-empty";
/// The longest file name that file systems allow.
const MAX_NAME_BYTES: usize = 255;
/// These endings have a control character, which no key has.
const FILE_ALIAS: &str = "\u{7f}file";
const FOLDER_ALIAS: &str = "\u{7f}folder";
/// Ends the name of a folder that holds the rest of a long segment.
const CONTINUED: &str = "\u{7f}more";
const PIECE_BYTES: usize = 240;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
}

/// Each segment of a key. The last one is empty if the key marks a folder.
pub(super) fn segments(key: &str) -> impl Iterator<Item = (&str, Kind)> {
    let (folders, name) = key.split_at(key.rfind('/').map_or(0, |slash| slash + 1));
    folders.split_terminator('/').map(|it| (it, Kind::Folder)).chain([(name, Kind::File)])
}

/// Where a segment is, or else where it would be made. No link is followed, so the path stays inside `folder`.
pub(super) fn child(folder: &Path, segment: &str, kind: Kind) -> io::Result<PathBuf> {
    let through_link = || unusable("it leads through a link");
    let (segment, mut free) = (escape_dots(segment), None);
    if let Some(plain) = plain_name(segment, kind).map(|name| folder.join(name)) {
        match plain.symlink_metadata() {
            Ok(found) if found.is_symlink() => return Err(through_link()),
            Ok(found) if found.is_dir() == (kind == Kind::Folder) => return Ok(plain),
            Ok(_) => {}
            Err(_) => free = Some(plain),
        }
    }
    let alias = alias(folder, segment, kind);
    match free {
        Some(plain) if alias.symlink_metadata().is_err() => Ok(plain),
        _ if alias.ancestors().take_while(|it| *it != folder).any(Path::is_symlink) => {
            Err(through_link())
        }
        _ => Ok(alias),
    }
}

fn plain_name(segment: &str, kind: Kind) -> Option<&str> {
    match (segment, kind) {
        ("", Kind::File) => Some(FOLDER_MARKER),
        ("", Kind::Folder) => Some(EMPTY_SEGMENT),
        (FOLDER_MARKER | EMPTY_SEGMENT, _) => None,
        _ if [FILE_ALIAS, FOLDER_ALIAS, CONTINUED].iter().any(|it| segment.ends_with(it)) => None,
        _ => (segment.len() <= MAX_NAME_BYTES).then_some(segment),
    }
}

fn alias(folder: &Path, mut segment: &str, kind: Kind) -> PathBuf {
    let mut path = folder.to_owned();
    while segment.len() > PIECE_BYTES {
        let piece;
        (piece, segment) = segment.split_at(segment.floor_char_boundary(PIECE_BYTES));
        path.push([piece, CONTINUED].concat());
    }
    path.join([segment, if kind == Kind::File { FILE_ALIAS } else { FOLDER_ALIAS }].concat())
}

/// Is given an entry, with its segment as a location spells it, unless no key can name it.
type Visitor<'a> = dyn FnMut(Option<(String, Kind)>, DirEntry) -> io::Result<ControlFlow<()>> + 'a;

/// Visits what is directly in a folder, in no order. A missing folder is empty.
pub(super) fn each_child(folder: &Path, visit: &mut Visitor<'_>) -> io::Result<ControlFlow<()>> {
    each_continuing("", folder, visit)
}

fn each_continuing(
    start: &str,
    folder: &Path,
    visit: &mut Visitor<'_>,
) -> io::Result<ControlFlow<()>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_not_found(&error) => return Ok(ControlFlow::Continue(())),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let named = |rest: &str, kind| Some(([start, rest].concat(), kind));
        let flow = match name.to_str() {
            Some(EMPTY_SEGMENT) if kind.is_dir() => visit(named("", Kind::Folder), entry)?,
            Some(FOLDER_MARKER) if kind.is_file() => visit(named("", Kind::File), entry)?,
            Some(name) if kind.is_file() => {
                visit(named(name.strip_suffix(FILE_ALIAS).unwrap_or(name), Kind::File), entry)?
            }
            Some(name) if kind.is_dir() => match name.strip_suffix(CONTINUED) {
                Some(piece) => each_continuing(&[start, piece].concat(), &entry.path(), visit)?,
                None => {
                    let segment = name.strip_suffix(FOLDER_ALIAS).unwrap_or(name);
                    visit(named(segment, Kind::Folder), entry)?
                }
            },
            _ => visit(None, entry)?,
        };
        if flow.is_break() {
            return Ok(flow);
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// Whether there is an object in a folder, at any depth.
pub(super) fn has_object(folder: &Path) -> io::Result<bool> {
    let found = each_child(folder, &mut |named, entry| {
        let is_found = match named {
            Some((_, Kind::Folder)) => has_object(&entry.path())?,
            other => other.is_some(),
        };
        Ok(if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    Ok(found?.is_break())
}
