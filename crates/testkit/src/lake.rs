//! The folder that a test's server has as its lake root.

use std::fs;
use std::path::{Path, PathBuf};

/// A temporary lake root. Its methods take paths inside it, such as `shop/orders/a.csv`.
pub struct LakeFolder(pub(crate) PathBuf);

impl LakeFolder {
    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.0
    }

    /// The absolute path of a file or folder, as a location in the catalog.
    pub fn location(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }

    /// Writes a file, and creates the folders above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.0)).expect("the folder can be created");
        fs::write(path, content).expect("the file can be written");
    }

    /// Removes a folder with everything in it.
    pub fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.0.join(folder)).expect("the folder can be removed");
    }

    /// The files under a folder at any depth, sorted, and named from that folder.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let top = self.0.join(folder);
        let (mut files, mut pending) = (Vec::new(), vec![top.clone()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(path);
                } else {
                    files.extend(path.strip_prefix(&top).map(|name| name.display().to_string()));
                }
            }
        }
        files.sort();
        files
    }
}
