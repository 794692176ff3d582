//! Merges the small Parquet files of a table, one folder at a time.
//!
//! New files go to a new hidden folder, and one transaction then points the partition there. So at
//! any moment readers see all of the old files or all of the new.

mod folder;
mod merge;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use lakebinder_catalog::{OpenTable, PageRequest, PartitionSelection};
use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    DatabaseRef, Error, ErrorKind, Location, Name, PartitionDefinition, Permissions, Result,
    StorageDescriptor, partition_path,
};
use serde::{Deserialize, Serialize};

use self::folder::Job;
use crate::places::{Places, is_projected, location_of, logged_format};
use crate::{TURN, Upkeep};

const PARTITIONS_AT_ONCE: usize = 10;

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
    /// Why the old files are still there, though they were to be deleted.
    pub warning: Option<String>,
}

impl Upkeep<'_> {
    pub fn compact(&self, request: &CompactRequest) -> Result<Compacted> {
        self.catalog.authorise(self.caller)?;
        let at = DatabaseRef { catalog: None, name: Name::parse(&request.database_name)? }
            .table(Name::parse(&request.table_name)?);
        let open = self.catalog.open_table(self.caller, &at)?;
        check(&open, request)?;
        let _turn = MERGING.lock().unwrap_or_else(PoisonError::into_inner);
        let (table, places, mut done) =
            (&open.table.definition, Places::new(*self, &open), Compacted::default());
        let users =
            if request.delete_old { self.partitions_by_place(&open)? } else { HashMap::new() };
        let mut compact = |partition: Option<&PartitionDefinition>| {
            let location = partition
                .map_or(table.location().map(String::from), |it| location_of(table, it))
                .unwrap_or_default();
            let is_shared = Location::parse(&location)
                .is_ok_and(|it| users.get(&it).is_some_and(|count| *count > 1));
            let job = Job {
                upkeep: *self,
                open: &open,
                places: &places,
                request,
                partition,
                location: &location,
                is_shared,
            };
            let name =
                partition.map(|it| partition_path(table.keys(), &it.values)).unwrap_or_default();
            let outcome = match job.run() {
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
            done.folders.extend(
                outcome.map(|it| CompactedFolder {
                    partition: name.trim_end_matches('/').into(),
                    ..it
                }),
            );
            Ok(())
        };
        if table.keys().is_empty() {
            return compact(None).map(|()| done);
        }
        let selection = PartitionSelection {
            expression: request.expression.clone().unwrap_or_default(),
            ..Default::default()
        };
        let (mut page, started) = (
            PageRequest { token: request.next_token.clone(), limit: PARTITIONS_AT_ONCE },
            Instant::now(),
        );
        loop {
            let found = self.catalog.list_partitions(
                &self.caller.doing(&["glue:GetPartitions"]),
                &at,
                &selection,
                &page,
            )?;
            found.items.iter().try_for_each(|it| compact(Some(&it.definition)))?;
            page.token = found.next_token;
            if page.token.is_none() || started.elapsed() > TURN {
                return Ok(Compacted { next_token: page.token, ..done });
            }
        }
    }

    /// How many partitions read each place, also by reading one around it.
    fn partitions_by_place(&self, open: &OpenTable) -> Result<HashMap<Location, usize>> {
        let mut own = HashMap::<Location, usize>::new();
        self.catalog.each_partition(self.caller, open, &PartitionFilter::EVERYTHING, |page| {
            let places = page.iter().filter_map(|it| {
                Location::parse(&location_of(&open.table.definition, &it.definition)?).ok()
            });
            places.for_each(|it| *own.entry(it).or_default() += 1);
            Ok::<_, Error>(())
        })?;
        let around = |place: &Location| {
            std::iter::successors(Some(place.clone()), Location::parent)
                .filter_map(|it| own.get(&it))
                .sum()
        };
        Ok(own.keys().map(|place| (place.clone(), around(place))).collect())
    }
}

fn is_parquet(storage: &StorageDescriptor) -> Option<bool> {
    let serde = storage.layout.serde_info.as_ref().and_then(|it| it.serialization_library.as_ref());
    serde.or(storage.layout.input_format.as_ref()).map(|it| it.to_lowercase().contains("parquet"))
}

fn check(open: &OpenTable, request: &CompactRequest) -> Result<()> {
    let (table, rights) = (&open.table.definition, &open.rights);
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
