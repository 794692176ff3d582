//! `lakebinder backup`, which asks a running server, and `lakebinder restore`, which fills a store before one starts.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lakebinder_store::{ArchiveHead, PostgresSettings, StoreLocation};

use crate::client::Client;
use crate::data_dir::{self, DataDir};
use crate::keys;
use crate::output::show_progress;

pub const BACKUP_HELP: &str = "\
The archive opens only with the server's master key, which is not in it.

Example:
  lakebinder backup catalog.lkb";

pub const RESTORE_HELP: &str = "\
The master key is the one of the server that was backed up: LAKEBINDER_MASTER_KEY, or --master-key-file.

Examples:
  lakebinder restore catalog.lkb --data-dir ./new --master-key-file ./old/master.key
  lakebinder restore catalog.lkb --store postgres://lakebinder@db/catalog";

#[derive(clap::Args)]
pub struct BackupOptions {
    /// It is replaced only once the new archive is whole
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreOptions {
    file: PathBuf,
    /// A data folder without a store [default: lakebinder in the user's data folder]
    #[arg(long, env = "LAKEBINDER_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// An empty PostgreSQL database instead
    #[arg(long, env = "LAKEBINDER_STORE", value_name = "postgres://...", hide_env_values = true)]
    store: Option<String>,
    /// Read the master key from this file
    #[arg(long, env = "LAKEBINDER_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,
}

pub fn backup(BackupOptions { file }: &BackupOptions) -> Result<()> {
    let client = Client::from_environment()?.patient();
    let unwritten = || format!("{} cannot be written", file.display());
    ensure!(!file.exists() || file.is_file(), "{} is no regular file.", file.display());
    let folder = file.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(unwritten)?;
    show_progress("Waiting for the archive");
    let downloaded = client.download("CreateBackup", draft.as_file_mut());
    show_progress("");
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
    let key = keys::existing_master_key(options.master_key_file.as_deref(), folder.as_ref())?;
    let head = ArchiveHead::of(&file, &key)?;
    let folder = folder.map(|it| DataDir::claim(Some(it.path()))).transpose()?;
    let location = match &folder {
        Some(folder) => StoreLocation::Sqlite(folder.file(data_dir::DATABASE)),
        None => StoreLocation::Postgres(
            PostgresSettings::parse(options.store.as_deref().unwrap_or_default(), 1)?.into(),
        ),
    };
    show_progress("Restoring");
    let rows = lakebinder_store::restore(&file, &head, &location, &key);
    show_progress("");
    println!(
        "Restored {} rows, made by lakebinder {}. Start the server with the same master key.",
        rows?, head.release
    );
    Ok(())
}
