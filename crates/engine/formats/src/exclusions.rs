//! Globs for what a crawl leaves out, relative to its target.

use globset::{GlobBuilder, GlobSet};
use lakebinder_model::{Error, ErrorObject, Result, excerpt};

const MAX_GLOBS: usize = 1000;
const MAX_GLOB_BYTES: usize = 1024;

#[derive(Default)]
pub struct Exclusions(GlobSet);

impl Exclusions {
    pub fn parse(globs: &[String]) -> Result<Self> {
        if globs.len() > MAX_GLOBS
            || globs
                .iter()
                .any(|glob| glob.len() > MAX_GLOB_BYTES || glob.matches("**").count() > 4)
        {
            return Err(Error::invalid(format!(
                "A target takes {MAX_GLOBS} exclusions, each of {MAX_GLOB_BYTES} bytes and with four ** at most."
            )).about(ErrorObject::Exclusion));
        }
        let mut set = GlobSet::builder();
        for glob in globs {
            for form in forms(glob) {
                let built = GlobBuilder::new(&form)
                    .literal_separator(true)
                    .backslash_escape(true)
                    .empty_alternates(true)
                    .build();
                set.add(built.map_err(|error| {
                    Error::invalid(format!(
                        "The exclusion '{}' is not a glob: {}.",
                        excerpt(glob),
                        error.kind()
                    ))
                    .about(ErrorObject::Exclusion)
                })?);
            }
        }
        set.build().map(Self).map_err(|error| {
            Error::invalid(format!("The exclusions cannot be used: {}.", error.kind()))
                .about(ErrorObject::Exclusion)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A folder is excluded without being listed if its path matches, or if everything in it would match.
    pub fn has_folder(&self, path: &str) -> bool {
        self.has_file(path)
            || ["\0", "\0/\0"].iter().all(|inside| self.has_file(&format!("{path}/{inside}")))
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

/// Glue's `**` crosses folders anywhere, even inside a name, but `globset` needs it between slashes. So each one is
/// expanded into two globs: one that stays within a name, and one that spans folders.
fn forms(glob: &str) -> Vec<String> {
    let Some((before, after)) = glob.split_once("**") else { return vec![glob.to_owned()] };
    let star = if before.ends_with('\\') { "**" } else { "*" };
    let rests = forms(after.trim_start_matches('*'));
    let both =
        |rest: &String| [format!("{before}{star}{rest}"), format!("{before}{star}/**/*{rest}")];
    // People write `**/x` for an `x` anywhere, also at the top.
    let at_top = after.strip_prefix('/').filter(|_| before.is_empty()).map(forms);
    rests.iter().flat_map(both).chain(at_top.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_glues_do() {
        for (glob, excluded, kept) in [
            ("*.csv", "a.csv", "d/a.csv"),
            ("**.csv", "d/e/a.csv", "d/a.csv.gz"),
            ("**.csv", "a.csv", "csv"),
            ("**/tmp/**", "tmp/a", "a/tmpx/b"),
            ("2015/0[!1]/**", "2015/02/d/a", "2015/01/a"),
            ("{a,b}?/*", "ax/f", "cx/f"),
            ("a\\*", "a*", "ab"),
            ("logs**old", "logs1/x/2old", "x/logsold"),
        ] {
            let exclusions = Exclusions::parse(&[glob.into()]).unwrap();
            assert!(exclusions.has_file(excluded) && !exclusions.has_file(kept), "{glob}");
        }
        let exclusions = Exclusions::parse(&["a/**".into(), "b/*".into(), "c".into()]).unwrap();
        assert_eq!(
            ["a", "b", "c", "d"].map(|name| exclusions.has_folder(name)),
            [true, false, true, false]
        );
        assert!(Exclusions::parse(&["[a".into()]).is_err());
    }
}
