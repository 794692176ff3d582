//! Tables and partitions that point into the hidden folder though no compaction is at work on them, as format 8
//! left every one that it compacted. They are brought home, where files that came later are waiting.

use lakebinder_catalog::FileAction;
use lakebinder_formats::is_hidden;
use lakebinder_lake::File;
use lakebinder_model::{
    COMPACTED_FOLDER, Compaction, CompactionPhase, Error, KeyType, Location, Result, compacted_in,
    join_location, partition_of, partition_path,
};

use super::finish::input_of;
use super::folder::Job;
use crate::MaintenanceCall;
use crate::locations::{ReadableFolder, storage_failure};

/// What format 8 called its merged files.
const MERGED: &str = "part-";

impl Job<'_> {
    /// Starts the move back home, which any node can finish. Home files that were merged are kept in the hidden folder.
    pub fn bring_home(&self) -> Result<()> {
        let MaintenanceCall { system, caller, .. } = self.call;
        let (away, text) = (self.permits.at(self.location)?, self.home_text()?);
        let (home, listed) = (self.permits.at(&text)?, system.write_log().snapshot()?);
        let at_home = self.files_in(&home, listed)?;
        let writing = self.own_folder(&text, FileAction::Write)?;
        self.own_folder(self.location, FileAction::Write)?;
        let compaction = Compaction {
            home_text: Some(text),
            staging_text: self.location.to_owned(),
            inputs: self.merged_among(&home, at_home, &away)?.iter().map(input_of).collect(),
            phase: CompactionPhase::Away,
            ..self.record(&home.location, Some(&away.location))?
        };
        system.maintenance().begin_compaction(caller, self.open, &writing, &compaction).map(drop)
    }

    /// The folder that has the partition's values, however it spells them.
    fn home_text(&self) -> Result<String> {
        let top = compacted_in(self.location).unwrap_or(self.location);
        let inside = self.location[top.len()..].trim_matches('/').split('/').count();
        let (keys, Some(partition)) =
            (self.open.table.definition.keys(), self.partition.filter(|_| inside > 2))
        else {
            return Ok(top.to_owned());
        };
        let mut text = top.to_owned();
        for (key, value) in keys.iter().zip(&partition.values) {
            let (readable, kind) = (self.permits.at(&text)?, KeyType::of(key));
            let is_it = |name: &String| {
                let (own_key, own) = partition_of(name);
                !is_hidden(name)
                    && own_key.is_none_or(|it| it == key.name)
                    && kind.read(&own) == kind.read(value)
            };
            let usual = partition_path(std::slice::from_ref(key), std::slice::from_ref(value))
                .trim_end_matches('/')
                .to_owned();
            let folders = self.call.list(&readable.folder(&readable.location)?)?.folders;
            let found =
                (!folders.contains(&usual)).then(|| folders.into_iter().find(is_it)).flatten();
            text = join_location(&text, &found.unwrap_or(usual));
        }
        Ok(text)
    }

    /// The oldest files at home, if their rows add up to those of a merge that came after them.
    fn merged_among(
        &self,
        home: &ReadableFolder,
        mut files: Vec<File>,
        away: &ReadableFolder,
    ) -> Result<Vec<File>> {
        files.sort_by_key(|it| it.modified_at);
        let at_home = self.inputs(&home.folder(&home.location)?, &files)?;
        // A store may keep times only to the second.
        let is_before = |file: &File, merged: &[File]| {
            merged.iter().any(|it| file.modified_at.0 / 1000 <= it.modified_at.0 / 1000)
        };
        let (listed, mut merges) =
            (self.call.system.write_log().snapshot()?, vec![away.location.clone()]);
        let mut has_older_files = false;
        while let Some(location) = merges.pop() {
            let readable = self.permits.at(location.as_str())?;
            let mut merged = self.files_in(&readable, listed)?;
            merged.retain(|it| it.name.starts_with(MERGED));
            let rows: i64 = self
                .inputs(&readable.folder(&readable.location)?, &merged)?
                .iter()
                .map(|it| it.rows)
                .sum();
            let older = at_home.iter().take_while(|it| is_before(&it.file, &merged));
            let sums = Vec::from_iter(
                older.scan(0, |sum, it| Some(*sum + it.rows).inspect(|it| *sum = *it)),
            );
            if let Some(last) = sums.iter().rposition(|it| *it == rows) {
                files.truncate(last + 1);
                return Ok(files);
            } else if location == away.location {
                let is_older =
                    |file: &File| merged.iter().all(|it| file.modified_at < it.modified_at);
                has_older_files = files.first().is_some_and(is_older);
                merges =
                    if has_older_files { self.earlier_merges(&away.location)? } else { Vec::new() };
            }
        }
        if has_older_files {
            return Err(Error::invalid(format!(
                "{} holds files from before its compaction whose rows do not add up to the merged ones. \
                 Move away those that were merged, and try again.",
                home.location
            )));
        }
        Ok(Vec::new())
    }

    /// The folders that compactions before the last have left of the same partition.
    fn earlier_merges(&self, last: &Location) -> Result<Vec<Location>> {
        let (top, rest) =
            last.as_str().split_once(&format!("/{COMPACTED_FOLDER}/")).unwrap_or_default();
        let (own, path) = rest.split_once('/').unwrap_or_default();
        let hidden = self.permits.at(&format!("{top}/{COMPACTED_FOLDER}"))?;
        let others = self
            .call
            .list(&hidden.folder(&hidden.location)?)?
            .folders
            .into_iter()
            .filter(|it| it != own);
        others.map(|name| Location::parse(&format!("{}{name}/{path}", hidden.location))).collect()
    }

    /// Deletes the folders that such compactions have left in the table's. No partition may point there.
    pub fn delete_earlier_merges(&self) -> Result<()> {
        let hidden = self.permits.at(&join_location(self.location, COMPACTED_FOLDER))?;
        let is_of_format_8 =
            |name: &String| name.len() == 16 && name.bytes().all(|it| it.is_ascii_hexdigit());
        for name in self
            .call
            .list(&hidden.folder(&hidden.location)?)?
            .folders
            .into_iter()
            .filter(is_of_format_8)
        {
            let permit =
                self.own_folder(&format!("{}{name}", hidden.location), FileAction::Delete)?;
            self.call
                .lake
                .remove_folder(&permit)
                .map_err(|cause| storage_failure(permit.location(), cause))?;
        }
        Ok(())
    }
}
