//! The folder of a runner, and in it one for each run, with the run's script and files.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result, ensure};
use lakebinder_aws::shapes::ClaimedRun;
use tempfile::TempDir;

use super::{Runner, Settings, library};
use crate::client::Client;

const PREFIX: &str = "lakebinder-jobs-";
const LOCK: &str = "lock";
/// The arguments that name files, and the folder of the run that those go to.
const EXTRAS: [(&str, &str); 3] =
    [("--extra-py-files", "python"), ("--extra-jars", "jars"), ("--extra-files", "files")];

pub struct RunnerFolder {
    folder: TempDir,
    _lock: File,
}

impl Runner {
    pub(super) fn folder(&self) -> Result<Arc<RunnerFolder>> {
        let mut known = self.folder.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = match known.take() {
            Some(folder) => folder,
            None => RunnerFolder::new(&self.settings)
                .context("The job runner has no folder to work in; --job-dir names one")?
                .into(),
        };
        Ok(Arc::clone(known.insert(folder)))
    }
}

impl RunnerFolder {
    fn new(settings: &Settings) -> Result<Self> {
        let parent =
            settings.options.job_dir.clone().unwrap_or_else(std::env::temp_dir).canonicalize()?;
        remove_abandoned(&parent);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // It gets its name only when it is locked, so that no other runner takes this folder for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let made = Self { _lock: lock.persist(folder.path().join(LOCK))?, folder };
        library::write_to(&made.shared())?;
        if settings.is_sandboxed && !settings.options.job_network {
            // A socket's path can have only about 100 bytes.
            let shared = File::open(made.shared())?;
            let path = format!("/proc/self/fd/{}/server", shared.as_raw_fd());
            settings.client.http().relay(UnixListener::bind(path)?)?;
        }
        Ok(made)
    }

    /// What every run can read.
    pub fn shared(&self) -> PathBuf {
        self.folder.path().join("shared")
    }

    pub fn new_run(&self) -> Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(&self.folder)?;
        for name in ["script", "modules", "work", "tmp"].into_iter().chain(EXTRAS.map(|it| it.1)) {
            fs::create_dir(folder.path().join(name))?;
        }
        Ok(folder)
    }
}

/// The folders of runners that were killed.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_free = || File::open(entry.path().join(LOCK)).is_ok_and(|it| it.try_lock().is_ok());
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_free() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Fetches the run's files with its own keys.
pub fn fetch(client: &Client, run: &ClaimedRun, folder: &Path) -> Result<()> {
    let listed = |argument| {
        run.arguments.get(argument).into_iter().flat_map(|it| it.split(',')).map(str::trim)
    };
    let extras =
        EXTRAS.into_iter().flat_map(|(argument, to)| listed(argument).map(move |url| (url, to)));
    let modules = listed("--additional-python-modules")
        .filter(|it| it.starts_with("s3://"))
        .map(|url| (url, "modules"));
    for (url, to) in extras
        .chain(modules)
        .filter(|it| !it.0.is_empty())
        .chain([(&*run.script_location, "script")])
    {
        let name = url.rsplit('/').next().unwrap_or_default();
        ensure!(!matches!(name, "" | "." | ".."), "{url} is not the URL of a file.");
        let fetch = || {
            client.call_s3("GET", url, Vec::new(), &mut File::create(folder.join(to).join(name))?)
        };
        fetch().with_context(|| format!("The job's role cannot fetch {url}"))?;
    }
    Ok(())
}
