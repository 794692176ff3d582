//! Whole folders, as Hive makes, moves and removes them. S3 has no empty ones.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use lakebinder_catalog::{FileAction, Permit};
use lakebinder_model::Location;

use crate::storage::FOLDER_MARKER;
use crate::{File, Folder, Lake, disk};

/// What is in a folder, at any depth. A link counts as a file, and is never followed.
#[derive(Default)]
struct Tree {
    files: Vec<Location>,
    /// Each before those inside it.
    folders: Vec<Location>,
}

/// A folder that has been copied. Either the original or the copy must still be removed.
pub struct Copied<'a> {
    lake: &'a Lake,
    originals: Tree,
    copies: Tree,
}

fn require(permit: &Permit, action: FileAction) -> io::Result<()> {
    (permit.action() == action).then_some(()).ok_or(ErrorKind::PermissionDenied.into())
}

fn path_of(location: &Location) -> Option<&Path> {
    location.path().map(|path| path.components().as_path())
}

impl Lake {
    /// For a root that lies within another. That one is not made, since it may only be unmounted.
    pub fn make_root(&self, root: &Location) -> io::Result<()> {
        match root.path().map(std::fs::create_dir) {
            Some(Err(error)) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }

    pub fn make_folder(&self, permit: &Permit, location: &Location) -> io::Result<()> {
        require(permit, FileAction::Write)?;
        let real = permit.resolve(location).map_err(io::Error::other)?;
        let Some(path) = real.path() else { return Ok(()) };
        disk::check_root(&Folder::of(permit))?;
        fs::create_dir_all(path)
    }

    /// Removes the folder and everything in it, except the locations that the permit excludes.
    pub fn remove_folder(&self, permit: &Permit) -> io::Result<()> {
        require(permit, FileAction::Delete)?;
        self.remove(&self.tree(permit)?)
    }

    /// Removes `location` and then its parents while they are empty, stopping below the permit's own folder.
    pub fn remove_empty_folders(&self, permit: &Permit, location: &Location) {
        let around = std::iter::successors(Some(location.clone()), Location::parent);
        let mut inside = around
            .map_while(|it| permit.resolve(&it).ok())
            .take_while(|it| it != permit.location());
        inside.all(|it| remove_if_empty(permit, &it));
    }

    pub fn remove_empty_folder(&self, permit: &Permit) {
        remove_if_empty(permit, permit.location());
    }

    /// Copies a folder to an empty location. On a disk, files are hard-linked where possible. The source needs both a
    /// read permit and a delete permit.
    pub fn copy_folder(&self, [read, delete]: [&Permit; 2], to: &Permit) -> io::Result<Copied<'_>> {
        require(read, FileAction::Read)?;
        require(delete, FileAction::Delete)?;
        require(to, FileAction::Write)?;
        let (source, target) = (read.location(), to.location());
        if [read, delete, to].iter().any(|it| it.has_exclusions()) || source != delete.location() {
            return Err(io::Error::other("another table lies in it"));
        } else if source.overlaps(target) || source.path().is_some() != target.path().is_some() {
            return Err(io::Error::other(
                "the new location overlaps it, or is in another kind of storage",
            ));
        } else if self
            .tree(to)?
            .files
            .iter()
            .any(|it| it.name() != FOLDER_MARKER && !it.name().ends_with("_$folder$"))
        {
            return Err(io::Error::new(
                ErrorKind::AlreadyExists,
                "the new location already holds files",
            ));
        }
        self.make_folder(to, target)?;
        let mut copied =
            Copied { lake: self, originals: self.tree(read)?, copies: Tree::default() };
        match copied.fill(source, target) {
            Ok(()) => Ok(copied),
            Err(error) => copied.undo().and(Err(error)),
        }
    }

    /// Copies within one store. An existing file of that name is assumed to be the copy.
    pub fn copy_file(
        &self,
        from: &Folder<'_>,
        file: &File,
        to: &Folder<'_>,
        name: &str,
    ) -> io::Result<()> {
        require(to.permit, FileAction::Write)?;
        let (source, target) =
            (from.resolve(file)?, to.child(name).map_err(io::Error::other)?.location);
        let Some(((original, copy), folder)) =
            path_of(&source).zip(path_of(&target)).zip(to.location.path())
        else {
            return self
                .storage()
                .copy(&source, &target)?
                .then_some(())
                .ok_or(ErrorKind::NotFound.into());
        };
        disk::make_durable_folders(folder)?;
        match fs::hard_link(original, copy) {
            Ok(()) => fs::File::open(folder)?.sync_all(),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            Err(_) => {
                let mut upload = self.create(to, name)?;
                io::copy(&mut disk::open_plain(original)?, &mut upload)?;
                upload.finish().map(drop)
            }
        }
    }

    fn tree(&self, permit: &Permit) -> io::Result<Tree> {
        let (mut tree, top) = (Tree::default(), permit.location());
        if top.path().is_none() {
            tree.files = self.storage().objects_under(top)?;
            tree.files.retain(|file| !permit.excludes(file));
            return Ok(tree);
        }
        disk::check_root(&Folder::of(permit))?;
        let mut pending = vec![top.clone()];
        while let Some(folder) = pending.pop() {
            let entries = match fs::read_dir(path_of(&folder).ok_or(ErrorKind::InvalidInput)?) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                entries => entries?,
            };
            for entry in entries {
                let entry = entry?;
                let child = entry.file_name().to_str().and_then(|name| folder.child(name));
                let child = child
                    .ok_or_else(|| io::Error::other("a name in it is too long, or is not UTF-8"))?;
                if !permit.excludes(&child) {
                    if entry.file_type()?.is_dir() { &mut pending } else { &mut tree.files }
                        .push(child);
                }
            }
            tree.folders.push(folder);
        }
        Ok(tree)
    }

    /// A folder stays if something else is in it.
    fn remove(&self, tree: &Tree) -> io::Result<()> {
        if tree.folders.is_empty() {
            return self.storage().delete_all(&tree.files);
        }
        let files = tree.files.iter().filter_map(path_of).map(fs::remove_file);
        let folders = tree.folders.iter().rev().filter_map(path_of).map(fs::remove_dir);
        let is_harmless = |it: &io::Error| {
            matches!(it.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty)
        };
        let failures = files.chain(folders).filter_map(Result::err).filter(|it| !is_harmless(it));
        // One failure does not stop the rest.
        Vec::from_iter(failures).pop().map_or(Ok(()), Err)
    }
}

fn remove_if_empty(permit: &Permit, location: &Location) -> bool {
    let may = permit.action() == FileAction::Delete && location != permit.root();
    may && location.path().is_some_and(|path| {
        fs::remove_dir(path).err().is_none_or(|it| it.kind() == ErrorKind::NotFound)
    })
}

impl Copied<'_> {
    /// Removes the originals that were copied, and no file that has come since.
    pub fn finish(self) -> io::Result<()> {
        self.lake.remove(&self.originals)
    }

    pub fn undo(self) -> io::Result<()> {
        self.lake.remove(&self.copies)
    }

    fn fill(&mut self, source: &Location, target: &Location) -> io::Result<()> {
        let moved = |location: &Location| {
            let rest = location.as_str().strip_prefix(source.as_str()).unwrap_or_default();
            let new =
                rest.split_terminator('/').try_fold(target.clone(), |at, name| at.child(name));
            new.ok_or_else(|| io::Error::other("a new name would be too long"))
        };
        for folder in &self.originals.folders {
            let copy = moved(folder)?;
            path_of(&copy).map(fs::create_dir_all).transpose()?;
            self.copies.folders.push(copy);
        }
        for file in &self.originals.files {
            let copy = moved(file)?;
            let is_made = match path_of(file).zip(path_of(&copy)) {
                Some((from, to)) => link_or_copy(from, to).map(|()| true)?,
                None => self.lake.storage().copy(file, &copy)?,
            };
            self.copies.files.extend(is_made.then_some(copy));
        }
        let folders = self.copies.folders.iter().cloned().chain(target.parent());
        folders
            .into_iter()
            .try_for_each(|it| path_of(&it).map_or(Ok(()), |path| fs::File::open(path)?.sync_all()))
    }
}

pub(crate) fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            let (mut original, mut copy) = (disk::open_plain(from)?, fs::File::create_new(to)?);
            io::copy(&mut original, &mut copy).and_then(|_| copy.sync_all())
        }
        linked => linked,
    }
}
