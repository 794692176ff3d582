//! Writes down what a crawl left out of a table, so that SQL leaves it out too.

use lakebinder_formats::{FileSelection, FileVersion, TargetExclusions};
use lakebinder_model::{Location, Result};

use crate::grouping::Leaf;
use crate::listing::{Tree, subtree};
use crate::names::is_hidden;

/// The value of a table's parameter, if there are any `globs`.
pub(crate) fn exclusions_parameter(target: &Location, globs: &[String]) -> Option<String> {
    let recorded = TargetExclusions { path: target.to_string(), exclusions: globs.to_vec() };
    serde_json::to_string(&recorded).ok().filter(|_| !globs.is_empty())
}

/// Records the entries that each leaf skips. A leaf already names the files that do not match its other files.
pub(crate) fn note_skipped<'a>(
    leaves: impl Iterator<Item = &'a mut Leaf>,
    tree: &Tree,
    exclusions: Option<&str>,
) -> Result<()> {
    let selection = FileSelection::of_table(exclusions)?;
    for Leaf { location, skipped, totals, .. } in leaves {
        let Some(content) = tree.get(location) else { continue };
        let files = std::mem::take(skipped)
            .into_keys()
            .chain(content.skipped.iter().map(|it| it.0.clone()));
        skipped.extend(
            files.filter_map(|name| content.versions.get(&name).map(|it| (name, Some(*it)))),
        );

        let is_excluded = |name: &str| {
            !selection.has(location, name, None)
                || !selection.has(location, name, Some(FileVersion(0, 0)))
        };
        let inaccessible =
            content.unseen.iter().filter(|it| !it.is_empty() && !is_hidden(it) && !is_excluded(it));
        skipped.extend(inaccessible.map(|name| (name.clone(), None)));
        // The files of a subfolder belong to another table, or to none.
        let with_data = subtree(tree, location).skip(1).filter(|(_, inner)| inner.has_data());
        let children = with_data.filter_map(|(inner, _)| location.step_towards(inner));
        // The exception is object keys with a doubled slash, if they were counted as the leaf's own.
        let has_double_slash_files =
            totals.files() > content.groups.iter().map(|it| it.totals.files()).sum();
        let children =
            children.filter(|child| !(has_double_slash_files && child.name().is_empty()));
        skipped.extend(children.map(|child| (child.name().to_owned(), None)));
    }
    Ok(())
}
