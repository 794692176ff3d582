//! `lakebinder backup`, which asks a running server, and `lakebinder restore`, which fills a store before one starts.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lakebinder_model::Error;
use lakebinder_store::{ArchiveHead, ArchiveReader, PostgresSettings, StoreLocation};
use serde_json::json;

use crate::client::Client;
use crate::data_dir::{self, DataDir};
use crate::keys;
use crate::output::show_progress;

/// A longer reply is the start of an archive, not an error message.
const MAX_ERROR_BYTES: u64 = 4096;

pub const BACKUP_HELP: &str = "\
The archive holds the catalog and the objects of embedded buckets. It is encrypted, and opens only
with the server's master key, which is not in it.

Example:
  lakebinder backup catalog.lkb";

pub const RESTORE_HELP: &str = "\
The master key is the one of the server that was backed up: LAKEBINDER_MASTER_KEY, or --master-key-file.
A server on PostgreSQL has no embedded buckets, so with --store their objects stay in the archive.

Examples:
  lakebinder restore catalog.lkb --data-dir ./new --master-key-file ./old/master.key
  lakebinder restore catalog.lkb --store postgres://lakebinder@db/catalog";

#[derive(clap::Args)]
pub struct BackupOptions {
    /// The archive to write. An existing file is replaced only once the new archive is complete
    file: PathBuf,
    /// Leave out the objects of embedded buckets
    #[arg(long)]
    no_objects: bool,
}

#[derive(clap::Args)]
pub struct RestoreOptions {
    file: PathBuf,
    /// Restore into this data folder, which must have no store yet [default: lakebinder in the user's data folder]
    #[arg(long, env = "LAKEBINDER_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Restore into this empty PostgreSQL database instead
    #[arg(long, env = "LAKEBINDER_STORE", value_name = "postgres://...", hide_env_values = true)]
    store: Option<String>,
    /// Read the master key from this file
    #[arg(long, env = "LAKEBINDER_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,
    /// Restore only the catalog, and not the objects of embedded buckets
    #[arg(long)]
    no_objects: bool,
}

pub fn backup(BackupOptions { file, no_objects }: &BackupOptions) -> Result<()> {
    let client = Client::from_environment()?;
    let unwritten = || format!("{} cannot be written", file.display());
    ensure!(!file.exists() || file.is_file(), "{} is no regular file.", file.display());
    let folder = file.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(unwritten)?;
    show_progress("Waiting for the archive");
    let request = if *no_objects { json!({"ExcludeObjects": true}) } else { json!({}) };
    let downloaded = client.download("CreateBackup", &request, draft.as_file_mut());
    show_progress("");
    if downloaded.is_err() && draft.as_file().metadata()?.len() > MAX_ERROR_BYTES {
        return downloaded
            .context("The archive was broken off, and is not kept. The server's log may say why");
    }
    downloaded?;
    draft.as_file().sync_all().with_context(unwritten)?;
    let bytes = draft.persist(file).with_context(unwritten)?.metadata()?.len();
    File::open(folder).and_then(|it| it.sync_all()).with_context(unwritten)?;
    println!(
        "Wrote {} ({bytes} bytes). Keep the master key too: the archive opens only with it.",
        file.display()
    );
    Ok(())
}

pub fn restore(options: &RestoreOptions) -> Result<()> {
    let file = File::open(&options.file)
        .with_context(|| format!("{} cannot be read", options.file.display()))?;
    let folder =
        options.store.is_none().then(|| DataDir::at(options.data_dir.as_deref())).transpose()?;
    let key = keys::Environment::of_process()
        .existing_master_key(options.master_key_file.as_deref(), folder.as_ref())?;
    let head = ArchiveHead::of(&file, &key)?;
    let folder = folder.map(|it| DataDir::claim(Some(it.path()))).transpose()?;
    let location = match &folder {
        Some(folder) => StoreLocation::Sqlite(folder.file(data_dir::DATABASE)),
        None => StoreLocation::Postgres(
            PostgresSettings::parse(options.store.as_deref().unwrap_or_default(), 1)?.into(),
        ),
    };
    let buckets =
        folder.as_ref().map(|it| it.file(data_dir::BUCKETS)).filter(|_| !options.no_objects);
    let (mut objects, mut has_left_out) = (None, false);
    let mut entries = |archive: &mut ArchiveReader<'_>| {
        match &buckets {
            Some(buckets) => objects = restore_objects(archive, buckets)?,
            None => has_left_out = archive.read_entry()?.is_some(),
        }
        Ok(())
    };
    show_progress("Restoring");
    let rows = lakebinder_store::restore(&file, &head, &location, &key, &mut entries);
    show_progress("");
    // The objects are in place before the store commits, so that no store is ever without them.
    if let (Err(_), Some(_), Some(buckets)) = (&rows, objects, &buckets) {
        std::fs::remove_dir_all(buckets)
            .with_context(|| format!("{} cannot be removed again", buckets.display()))?;
    }
    println!(
        "Restored {} rows and {} objects, made by lakebinder {}. Start the server with the same master key.",
        rows?,
        objects.unwrap_or(0),
        head.release
    );
    if has_left_out && !options.no_objects {
        println!(
            "The archive's embedded buckets were not restored, because a server on PostgreSQL has none. \
             To get their objects, restore it with --data-dir too, and copy them from there to your object store."
        );
    }
    Ok(())
}

fn restore_objects(archive: &mut ArchiveReader<'_>, folder: &Path) -> Result<Option<u64>, Error> {
    lakebinder_lake::restore_buckets(archive, folder).map_err(|cause| {
        Error::invalid(format!(
            "Nothing was restored, because the objects cannot be put in {}: {cause}. --no-objects restores the catalog alone.",
            folder.display()
        ))
    })
}
