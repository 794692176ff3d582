//! The versions of what a job has read.

use lakebinder_model::jobs::{Bookmark, Job, RunKey};
use lakebinder_model::{Action, Caller, Error, ErrorKind, Properties, Result, Subject, excerpt};
use lakebinder_store::{Key, Reader, Writer};

use super::{JobsApi, lifecycle};

const MAX_VERSIONS: i32 = 30;
const MAX_BYTES: usize = 24 << 20;

/// What a run is to read.
#[derive(Default)]
pub struct RunBookmark {
    pub version: i32,
    /// What it skips.
    pub read: Properties,
    /// With `--job-bookmark-to`, all that it may read.
    pub until: Option<Properties>,
}

impl JobsApi<'_> {
    /// The latest, or the one that a run saved.
    pub fn get_bookmark(
        &self,
        caller: &Caller,
        name: &str,
        run_id: Option<&str>,
    ) -> Result<Bookmark> {
        self.read(caller, None, |scope| existing(scope.tx, &scope.named(name)?, run_id))
    }

    /// Empties it, or takes it back to what a run saved.
    pub fn reset_bookmark(
        &self,
        caller: &Caller,
        name: &str,
        run_id: Option<&str>,
    ) -> Result<Bookmark> {
        self.change(caller, |scope, tx| {
            let job = scope.named(name)?;
            let version = existing(tx, &job, None)?.version + 1;
            let old = run_id.map_or(Ok(empty(&job)), |id| existing(tx, &job, Some(id)))?;
            let new = Bookmark { version, ..old };
            put(tx, &new)?;
            Ok((new, scope.change_of(Action::Delete, Subject::JobBookmark, name)))
        })
    }

    pub fn bookmark_for_run(&self, caller: &Caller, key: &RunKey) -> Result<RunBookmark> {
        self.read(caller, None, |scope| {
            let run = scope.own_run(key)?;
            let job = lifecycle::job_of(scope.tx, &run)?.ok_or_else(deleted)?;
            let saved_by = |id| Ok::<_, Error>(existing(scope.tx, &job, Some(id))?.contexts);
            match ["--job-bookmark-from", "--job-bookmark-to"].map(|it| run.arguments.get(it)) {
                [Some(from), Some(to)] => Ok(RunBookmark {
                    version: 0,
                    read: saved_by(from)?,
                    until: Some(saved_by(to)?),
                }),
                [None, None] => {
                    Ok(find(scope.tx, &job, None)?.map_or_else(RunBookmark::default, |it| {
                        RunBookmark { version: it.version, read: it.contexts, until: None }
                    }))
                }
                _ => Err(Error::invalid(
                    "--job-bookmark-from and --job-bookmark-to go only together.",
                )),
            }
        })
    }

    /// Saves these contexts, unless one of them has changed since version `basis`. Returns the new version.
    pub fn commit_bookmark(
        &self,
        caller: &Caller,
        key: &RunKey,
        basis: i32,
        contexts: &Properties,
    ) -> Result<i32> {
        self.write(caller, None, |scope, tx| {
            tx.lock_jobs(key.account)?;
            let run = scope.own_run(key)?;
            let job = lifecycle::job_of(tx, &run)?.ok_or_else(deleted)?;
            let mut new = find(tx, &job, None)?.unwrap_or(empty(&job));
            let seen = tx.record(&Key::bookmark(job.account, job.id, basis))?.unwrap_or(empty(&job)).contexts;
            // The same commit can come twice, if its answer was lost.
            let is_own = new.run_id.as_ref() == Some(&key.id);
            let is_changed = |(name, value): &(&String, &String)| {
                let now = new.contexts.get(*name);
                now != seen.get(*name) && !(is_own && now == Some(value))
            };
            if let Some((name, _)) = contexts.iter().find(is_changed) {
                let why = format!(
                    "The bookmark of '{}' was reset, or saved by another run, after this run had read it.",
                    excerpt(name)
                );
                return Err(Error::new(ErrorKind::StaleVersion, why));
            }
            if !is_own {
                (new.run, new.attempt) = (new.run + 1, key.attempt().1);
                new.previous_run_id = new.run_id.replace(key.id.clone());
            }
            new.version += 1;
            new.contexts.extend(contexts.clone());
            if new.contexts.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_BYTES {
                return Err(Error::over_limit(format!("A bookmark can have at most {} MiB.", MAX_BYTES >> 20)));
            }
            put(tx, &new)?;
            Ok((new.version, scope.in_account(job.account).change_of(Action::Update, Subject::JobBookmark, &job.name)))
        })
    }
}

fn empty(job: &Job) -> Bookmark {
    let (account, job, contexts) = (job.account, job.id, Properties::new());
    Bookmark {
        account,
        job,
        version: 0,
        run: 0,
        attempt: 0,
        run_id: None,
        previous_run_id: None,
        contexts,
    }
}

fn find(tx: &Reader<'_>, job: &Job, run_id: Option<&str>) -> Result<Option<Bookmark>> {
    let is_it = |it: &Bookmark| run_id.is_none() || it.run_id.as_deref() == run_id;
    Ok(tx.records(&Key::history_of(job.account, job.id), "", 1, is_it)?.items.pop())
}

fn existing(tx: &Reader<'_>, job: &Job, run_id: Option<&str>) -> Result<Bookmark> {
    let of_run = run_id.map(|it| format!(" from the run '{}'", excerpt(it))).unwrap_or_default();
    find(tx, job, run_id)?
        .ok_or_else(|| Error::not_found(format!("The job '{}' has no bookmark{of_run}.", job.name)))
}

fn put(tx: &Writer<'_>, new: &Bookmark) -> Result<()> {
    tx.put_record(new)?;
    let version = (new.version - MAX_VERSIONS).max(0);
    tx.delete_record(&Bookmark {
        version,
        contexts: Properties::new(),
        run_id: None,
        previous_run_id: None,
        ..*new
    })
}

fn deleted() -> Error {
    Error::not_found("The job has been deleted.")
}
