//! The arguments of jobs and runs, and those among them that the service reads.

use lakebinder_model::jobs::{Job, RunSettings};
use lakebinder_model::{Error, Properties, Result, excerpt};

use super::SERVICE;
use crate::transaction::Scope;

/// AWS's own limit.
const MAX_BYTES: usize = 260 << 10;
const MAX_TIMEOUT_MINUTES: i32 = 7 * 24 * 60;
/// Whoever sets one of these chooses the code that the job's role runs.
const CHOOSING_CODE: [&str; 7] = [
    "--scriptLocation",
    "--extra-py-files",
    "--extra-jars",
    "--extra-files",
    "--additional-python-modules",
    "--python-modules-installer-option",
    "--conf",
];

pub(super) fn check_size<'a>(
    what: &str,
    pairs: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Result<()> {
    match pairs.into_iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_BYTES {
        true => Err(Error::invalid(format!("{what} can have at most {} KiB.", MAX_BYTES >> 10))),
        false => Ok(()),
    }
}

pub(super) fn check_arguments(arguments: Option<&Properties>) -> Result<()> {
    check_size("The arguments", arguments.into_iter().flatten())?;
    for (key, value) in arguments.into_iter().flatten() {
        let is_group = |it: char| it.is_ascii_alphanumeric() || "_-/.#".contains(it);
        let needed = match key.as_str() {
            "--job-language" if !value.eq_ignore_ascii_case("python") => {
                return Err(Error::unsupported(&format!("The --job-language {}", excerpt(value))));
            }
            "--job-bookmark-option"
                if !matches!(
                    value.strip_prefix("job-bookmark-"),
                    Some("enable" | "disable" | "pause")
                ) =>
            {
                "job-bookmark-enable, job-bookmark-disable or job-bookmark-pause"
            }
            "--custom-logGroup-prefix"
                if !(1..=500).contains(&value.len()) || !value.chars().all(is_group) =>
            {
                "1 to 500 letters, digits and characters of _-/.#"
            }
            _ => continue,
        };
        return Err(Error::invalid(format!("{key} must be {needed}.")));
    }
    Ok(())
}

/// The job's non-overridable arguments beat those of the run, which beat the job's defaults.
pub(super) fn merged(job: &Job, own: Option<&Properties>) -> Properties {
    let (defaults, fixed) =
        (&job.definition.default_arguments, &job.definition.non_overridable_arguments);
    [defaults.as_ref(), own, fixed.as_ref()]
        .into_iter()
        .flatten()
        .flat_map(Properties::clone)
        .collect()
}

pub(super) fn chooses_code(arguments: Option<&Properties>) -> bool {
    arguments.is_some_and(|all| CHOOSING_CODE.iter().any(|it| all.contains_key(*it)))
}

impl Scope<'_> {
    /// To run other code than the job's own takes the right to pass its role.
    pub(super) fn check_may_give(&self, job: &Job, arguments: Option<&Properties>) -> Result<()> {
        let (usual, given) = (merged(job, None), merged(job, arguments));
        let Some(key) = CHOOSING_CODE.iter().find(|it| usual.get(**it) != given.get(**it)) else {
            return Ok(());
        };
        self.check_may_pass(&job.role_arn, SERVICE).map_err(|error| {
            Error::new(
                error.kind(),
                format!("{key} changes the code that the job's role runs. {error}"),
            )
            .about(error.object())
        })
    }

    pub(super) fn check_run_settings(&self, settings: &RunSettings) -> Result<()> {
        if settings.timeout_minutes.is_some_and(|it| it > MAX_TIMEOUT_MINUTES) {
            return Err(Error::invalid(format!(
                "Timeout can be at most {MAX_TIMEOUT_MINUTES} minutes."
            )));
        }
        settings
            .security_configuration
            .iter()
            .try_for_each(|name| self.security_configuration(name).map(drop))
    }
}
