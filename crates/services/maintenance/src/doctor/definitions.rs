//! What can be told from the catalog alone.

use lakebinder_catalog::OpenTable;
use lakebinder_model::{Database, ErrorKind, Location, Name, Result, Table, TableRef, ViewState};

use super::{Findings, counted};
use crate::MaintenanceCall;

const VAGUE_NAMES: [&str; 22] = [
    "copy", "csv", "data", "database", "dataset", "db", "export", "file", "files", "input", "json",
    "new", "old", "out", "output", "parquet", "result", "results", "table", "temp", "test", "tmp",
];

pub(super) fn check_database(database: &Database, findings: &mut Findings<'_>) {
    if is_blank(database.definition.description.as_deref()) {
        findings.add("no-description", "It has no description.");
    }
    check_name(&database.name, findings);
}

pub(super) fn check_table(table: &Table, findings: &mut Findings<'_>) {
    let definition = &table.definition;
    if is_blank(definition.description.as_deref())
        && is_blank(definition.parameter("comment").filter(|it| *it != "Presto View"))
    {
        findings.add("no-description", "It has no description.");
    }
    // Crawlers set the owner to the placeholder "owner".
    if is_blank(definition.owner.as_deref().filter(|it| *it != "owner")) {
        findings.add("no-owner", "It has no owner.");
    }
    check_name(&table.name, findings);
}

fn is_blank(text: Option<&str>) -> bool {
    text.is_none_or(|it| it.trim().is_empty())
}

fn check_name(name: &Name, findings: &mut Findings<'_>) {
    let mut words = name.as_str().split(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty());
    if words.all(|it| VAGUE_NAMES.contains(&it)) {
        findings.add("vague-name", "Its name does not say what it holds.");
    }
}

pub(super) fn check_link(followed: Result<()>, findings: &mut Findings<'_>) -> Result<()> {
    match followed {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::AccessDenied | ErrorKind::InvalidInput
            ) =>
        {
            findings
                .add("dead-link", format!("Its target is gone, or is no longer shared: {error}"));
            Ok(())
        }
        outcome => outcome,
    }
}

impl MaintenanceCall<'_> {
    pub(super) fn check_view(
        &self,
        view: &Table,
        at: &TableRef,
        findings: &mut Findings<'_>,
    ) -> Result<()> {
        let definition = &view.definition;
        for stale in
            definition.view.iter().flat_map(|it| &it.representations).filter(|it| it.is_stale)
        {
            findings.add("stale-view", format!("Its {} text is stale.", stale.dialect.word()));
        }
        if definition.view.is_none()
            && definition.status.as_ref().is_some_and(|it| it.state == ViewState::Failed)
        {
            findings.add("stale-view", "It has never passed its validation.");
        }
        let lineage = self.system.tables().lineage(self.caller, at)?;
        for gone in lineage.missing {
            findings.add(
                "stale-view",
                format!("It reads {}.{}, which does not exist.", gone.database.name, gone.name),
            );
        }
        for source in definition.lineage.iter().flat_map(|it| &it.sources) {
            let is_it =
                |it: &&TableRef| (&it.database.name, &it.name) == (&source.database, &source.name);
            let Some(at) = lineage.sources.iter().map(|it| &it.table).find(is_it) else { continue };
            let open = self.system.files().open_table(self.caller, at)?;
            let is_gone = |name: &&String| {
                !name.starts_with('$')
                    && open.table.definition.all_columns().all(|it| it.name != **name)
            };
            let gone = Vec::from_iter(source.used.iter().flatten().filter(is_gone).cloned());
            if !gone.is_empty()
                && !open.rights.is_limited()
                && open.table.definition.all_columns().next().is_some()
            {
                findings.add(
                    "stale-view",
                    format!(
                        "{}.{} no longer has {} that it reads.",
                        at.database.name,
                        at.name,
                        counted(&gone, "column") + ","
                    ),
                );
            }
        }
        Ok(())
    }

    pub(super) fn check_grants(&self, at: &TableRef, findings: &mut Findings<'_>) -> Result<()> {
        let review = self.system.grants().review_grants(self.caller, at)?;
        for grant in review.outdated {
            findings.add(
                "outdated-grant",
                format!("Its columns have changed, so {grant} gives no data. Grant it anew, update its filter, or tag each open column."),
            );
        }
        if !review.unrestricted_on_aws.is_empty() {
            findings.add(
                "open-on-aws",
                format!(
                    "It is open to IAM_ALLOWED_PRINCIPALS, so AWS would not restrict {}, to the columns or \
                     rows granted. Run: lakebinder access enforce {}",
                    counted(&review.unrestricted_on_aws, "grantee"),
                    at.database.name
                ),
            );
        }
        Ok(())
    }

    pub(super) fn check_overlap(
        &self,
        open: &OpenTable,
        findings: &mut Findings<'_>,
    ) -> Result<()> {
        let Some(location) =
            open.table.definition.location().and_then(|it| Location::parse(it).ok())
        else {
            return Ok(());
        };
        let own = open.table.reference();
        let others = self.system.maintenance().tables_overlapping(self.caller, &location)?;
        let others = others.into_iter().filter(|it| *it != own);
        let names = Vec::from_iter(others.map(|it| format!("{}.{}", it.database.name, it.name)));
        if !names.is_empty() {
            findings.add(
                "overlap",
                format!("Its location overlaps that of {}.", counted(&names, "other table")),
            );
        }
        Ok(())
    }
}
