//! Merges the small Parquet files of a table, one folder at a time.
//!
//! The merged files are written to a hidden folder, and one transaction points the partition there. Once no
//! query reads the partition's own folder, they take the place of the old files in it, and another transaction
//! points it home. So at any moment readers see all of the old files or all of the new.

mod finish;
mod folder;
mod merge;
mod stranded;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_catalog::{OpenTable, PageRequest, PartitionSelection};
use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    DatabaseRef, Error, ErrorKind, Location, Name, PartitionDefinition, Permissions, Result,
    StorageDescriptor, compacted_in, partition_path,
};
use serde::{Deserialize, Serialize};

pub use self::finish::CompactionHandler;
use self::folder::Job;
use crate::locations::{Places, is_projected, location_of, logged_format};
use crate::{MaintenanceCall, TURN};

const PARTITIONS_AT_ONCE: usize = 10;
/// Of one table. Each takes room for a second copy of its rows.
const MAX_UNFINISHED: usize = 200;
const POLLING: Duration = Duration::from_millis(100);
/// The tokens of a run that waits for earlier compactions, and for its own. Others are of a page of partitions.
const BEFORE: &str = "before";
const AFTER: &str = "after";

/// A merge holds a few hundred MiB, so a node runs one at a time.
static MERGING: Mutex<()> = Mutex::new(());

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct CompactRequest {
    pub database_name: String,
    pub table_name: String,
    /// Which partitions, as in `GetPartitions`.
    pub expression: Option<String>,
    pub target_bytes: u64,
    #[serde(default)]
    pub delete_old: bool,
    #[serde(default)]
    pub dry_run: bool,
    pub next_token: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Compacted {
    pub folders_checked: usize,
    /// Those that had files to merge, or could not be looked at.
    pub folders: Vec<CompactedFolder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CompactedFolder {
    /// Empty for a table without partitions.
    pub partition: String,
    pub files_before: usize,
    pub files_after: usize,
    pub rows: i64,
    pub location: Option<String>,
    /// Why it was left as it was.
    pub failure: Option<String>,
    /// Why it is not finished yet. The server goes on trying.
    pub warning: Option<String>,
}

impl MaintenanceCall<'_> {
    pub fn compact(&self, request: &CompactRequest) -> Result<Compacted> {
        self.catalog.iam().authorise(self.caller)?;
        let at = DatabaseRef { catalog: None, name: Name::parse(&request.database_name)? }
            .table(Name::parse(&request.table_name)?);
        let open = self.catalog.files().open_table(self.caller, &at)?;
        check(&open, request)?;
        let token = request.next_token.as_deref();
        let mut done = Compacted {
            next_token: Some(token.unwrap_or(BEFORE).to_owned()),
            ..Compacted::default()
        };
        let is_between = token.is_some_and(|it| ![BEFORE, AFTER].contains(&it));
        if !request.dry_run
            && !self.await_compactions(
                &open,
                if is_between { MAX_UNFINISHED } else { 0 },
                &mut done,
            )?
        {
            return Ok(done);
        } else if token == Some(AFTER) {
            return Ok(Compacted::default());
        }
        let _turn = MERGING.lock().unwrap_or_else(PoisonError::into_inner);
        let open = self.catalog.files().open_table(self.caller, &at)?;
        let (table, places, users) =
            (&open.table.definition, Places::new(*self, &open), self.partitions_by_place(&open)?);
        if !is_between && request.delete_old && !request.dry_run && request.expression.is_none() {
            self.delete_earlier_merges(&open, &places, &users)?;
        }
        let mut compact = |partition: Option<&PartitionDefinition>| {
            let location = partition
                .map_or(table.location().map(String::from), |it| location_of(table, it))
                .unwrap_or_default();
            let job = Job {
                upkeep: *self,
                open: &open,
                places: &places,
                partition,
                location: &location,
                is_shared: is_shared(&users, &location),
            };
            let outcome = match compacted_in(&location) {
                Some(_) if request.dry_run => Ok(None),
                Some(_) => job.bring_home().map(|()| None),
                None => job.run(request),
            };
            let outcome = match outcome {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::OutcomeUnknown | ErrorKind::Unavailable | ErrorKind::Internal
                    ) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    Some(CompactedFolder { failure: Some(error.to_string()), ..Default::default() })
                }
                Ok(outcome) => outcome,
            };
            done.folders_checked += 1;
            done.folders.extend(outcome.map(|it| CompactedFolder {
                partition: name_of(&open, partition.map(|it| &it.values)),
                ..it
            }));
            Ok(())
        };
        let selection = PartitionSelection {
            expression: request.expression.clone().unwrap_or_default(),
            ..Default::default()
        };
        let token = token.filter(|_| is_between).map(String::from);
        let (mut page, started) =
            (PageRequest { token, limit: PARTITIONS_AT_ONCE }, Instant::now());
        if table.keys().is_empty() {
            compact(None)?;
        }
        while !table.keys().is_empty() {
            let found = self.catalog.partitions().list_partitions(
                &self.caller.doing(&["glue:GetPartitions"]),
                &at,
                &selection,
                &page,
            )?;
            found.items.iter().try_for_each(|it| compact(Some(&it.definition)))?;
            page.token = found.next_token;
            if page.token.is_none() || started.elapsed() > TURN {
                break;
            }
        }
        Ok(Compacted {
            next_token: page.token.or((!request.dry_run).then(|| AFTER.to_owned())),
            ..done
        })
    }

    /// False if the table still has over `most` that are unfinished. If one of those is failing, `done` says so and ends the run.
    fn await_compactions(
        &self,
        open: &OpenTable,
        most: usize,
        done: &mut Compacted,
    ) -> Result<bool> {
        let started = Instant::now();
        loop {
            let unfinished = self.catalog.compactions_of(open)?;
            if unfinished.len() <= most {
                return Ok(true);
            } else if started.elapsed() < TURN {
                std::thread::sleep(POLLING);
                continue;
            }
            for (compaction, failure) in
                unfinished.iter().filter_map(|it| Some((it, it.failure.as_ref()?)))
            {
                let warning =
                    Some(format!("It is not finished, and the server goes on trying. {failure}"));
                done.folders.push(CompactedFolder {
                    partition: name_of(open, compaction.partition.as_ref()),
                    warning,
                    ..Default::default()
                });
                done.next_token = None;
            }
            return Ok(false);
        }
    }

    /// Brings home the table or those of its partitions that point into the hidden folder, if `fixes`.
    /// Returns the name of each, with why it could not be brought.
    pub(crate) fn stranded(
        &self,
        open: &OpenTable,
        fixes: bool,
    ) -> Result<Vec<(String, Option<Error>)>> {
        let (table, mut found) = (&open.table.definition, Vec::new());
        let is_away = |location: Option<&str>| location.and_then(compacted_in).is_some();
        if table.keys().is_empty() {
            found.extend(is_away(table.location()).then_some(None));
        } else {
            self.catalog.files().each_partition(
                self.caller,
                open,
                &PartitionFilter::EVERYTHING,
                |page| {
                    let partitions = page.into_iter().map(|it| it.definition);
                    found.extend(
                        partitions
                            .filter(|it| is_away(location_of(table, it).as_deref()))
                            .map(Some),
                    );
                    Ok::<_, Error>(())
                },
            )?;
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let at_work = self.catalog.compactions_of(open)?;
        found.retain(|it| {
            at_work.iter().all(|other| other.partition.as_ref() != it.as_ref().map(|it| &it.values))
        });
        let (places, users) = (Places::new(*self, open), self.partitions_by_place(open)?);
        let bring = |partition: Option<&PartitionDefinition>| {
            check_rights(open)?;
            let location = partition
                .map_or(table.location().map(String::from), |it| location_of(table, it))
                .unwrap_or_default();
            Job {
                upkeep: *self,
                open,
                places: &places,
                partition,
                location: &location,
                is_shared: is_shared(&users, &location),
            }
            .bring_home()
        };
        let outcome = |it: &Option<PartitionDefinition>| {
            (
                name_of(open, it.as_ref().map(|it| &it.values)),
                fixes.then(|| bring(it.as_ref()).err()).flatten(),
            )
        };
        let outcomes = Vec::from_iter(found.iter().map(outcome));
        let (started, mut failing) = (Instant::now(), Compacted::default());
        while fixes
            && started.elapsed() < 10 * TURN
            && failing.folders.is_empty()
            && !self.await_compactions(open, 0, &mut failing)?
        {}
        Ok(outcomes)
    }

    fn delete_earlier_merges(
        &self,
        open: &OpenTable,
        places: &Places<'_>,
        users: &Users,
    ) -> Result<()> {
        let Some(location) = open
            .table
            .definition
            .location()
            .filter(|it| !it.is_empty() && compacted_in(it).is_none())
        else {
            return Ok(());
        };
        // What a partition that is still away has left tells which of the files at home were merged.
        let is_any_away = users.keys().any(|it| compacted_in(it.as_str()).is_some());
        let job = Job { upkeep: *self, open, places, partition: None, location, is_shared: false };
        if is_any_away { Ok(()) } else { job.delete_earlier_merges() }
    }

    /// How many partitions point at each place.
    fn partitions_by_place(&self, open: &OpenTable) -> Result<Users> {
        let mut users = Users::new();
        if !open.table.definition.keys().is_empty() {
            self.catalog.files().each_partition(
                self.caller,
                open,
                &PartitionFilter::EVERYTHING,
                |page| {
                    let places = page.iter().filter_map(|it| {
                        Location::parse(&location_of(&open.table.definition, &it.definition)?).ok()
                    });
                    places.for_each(|it| *users.entry(it).or_default() += 1);
                    Ok::<_, Error>(())
                },
            )?;
        }
        Ok(users)
    }
}

type Users = BTreeMap<Location, usize>;

/// Whether more than one partition reads a place, also by reading one around it.
fn is_shared(users: &Users, location: &str) -> bool {
    let around = std::iter::successors(Location::parse(location).ok(), Location::parent);
    around.filter_map(|it| users.get(&it)).sum::<usize>() > 1
}

/// Empty for a table without partitions.
fn name_of(open: &OpenTable, values: Option<&Vec<String>>) -> String {
    let path =
        values.map(|it| partition_path(open.table.definition.keys(), it)).unwrap_or_default();
    path.trim_end_matches('/').to_owned()
}

fn is_parquet(storage: &StorageDescriptor) -> Option<bool> {
    let serde = storage.layout.serde_info.as_ref().and_then(|it| it.serialization_library.as_ref());
    serde.or(storage.layout.input_format.as_ref()).map(|it| it.to_lowercase().contains("parquet"))
}

fn check_rights(open: &OpenTable) -> Result<()> {
    let rights = &open.rights;
    if rights.is_limited()
        || [Permissions::SELECT, Permissions::INSERT, Permissions::ALTER]
            .iter()
            .any(|it| !rights.has(*it))
    {
        return Err(Error::denied(format!(
            "Insufficient Lake Formation permission(s): a compaction takes Alter, Insert, and Select on all of {}",
            open.at.name
        )));
    }
    Ok(())
}

fn check(open: &OpenTable, request: &CompactRequest) -> Result<()> {
    check_rights(open)?;
    let table = &open.table.definition;
    let is_bucketed = table.storage.as_ref().is_some_and(|it| it.layout.number_of_buckets > 0);
    let is_sparks =
        table.parameter("spark.sql.sources.provider").is_some() && !table.keys().is_empty();
    let why = match logged_format(table) {
        Some(format) => format!("it is a {format} table, whose own log lists its files"),
        None if table.storage.as_ref().and_then(is_parquet) != Some(true) || table.is_view() => {
            "it is no Parquet table".into()
        }
        None if is_bucketed || table.parameter("spark.sql.sources.schema.numBuckets").is_some() => {
            "it has buckets".into()
        }
        None if is_projected(table)
            || (is_sparks && table.parameter("spark.sql.partitionProvider") != Some("catalog")) =>
        {
            "its readers find partitions by their folders, and would not follow one that has moved"
                .into()
        }
        None if table.keys().is_empty() && request.expression.is_some() => {
            "it has no partitions to choose from".into()
        }
        None if !(1..=1 << 30).contains(&request.target_bytes) => {
            "the target size must be between 1 byte and 1 GiB".into()
        }
        None => return Ok(()),
    };
    Err(Error::invalid(format!("{} cannot be compacted: {why}.", open.at.name)))
}
