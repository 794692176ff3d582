//! Finds the Python, Spark and Java of a run, and the folders that they are installed in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::options::{RunOptions, spark_dir};

/// The newest comes first.
pub const SPARK_VERSIONS: [&str; 2] = ["4.1", "3.5"];
const WHERE_PYTHON_IS: &str =
    "import json, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix]))";

#[derive(Clone)]
pub struct Installation {
    pub python: PathBuf,
    pub spark_submit: Option<PathBuf>,
    pub java_home: Option<PathBuf>,
    pub folders: Vec<PathBuf>,
}

/// Remembers what each Python has said about itself.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<PathBuf, Installation>>);

impl Programs {
    pub fn for_shell(&self, options: &RunOptions) -> Result<Installation> {
        let installed = || SPARK_VERSIONS.iter().find_map(|it| installed_spark(options, it));
        self.python(
            options
                .job_python
                .clone()
                .or_else(|| Some(installed()?.join("bin/python")))
                .unwrap_or("python3".into()),
        )
    }

    pub fn for_spark(&self, options: &RunOptions, glue_version: &str) -> Result<Installation> {
        let (mut found, submit) = match &options.spark_submit {
            Some(submit) => (
                self.python(options.job_python.clone().unwrap_or("python3".into()))?,
                find(submit)?,
            ),
            None => {
                let version =
                    SPARK_VERSIONS[usize::from(glue_version.parse().is_ok_and(|it: f32| it < 6.0))];
                let folder = installed_spark(options, version).with_context(|| {
                    format!(
                        "Glue {glue_version} needs Spark {version}, which is not set up where the job runner is. \
                         Run `lakebinder job setup --spark {version}` there."
                    )
                })?;
                (self.python(folder.join("bin/python"))?, folder.join("bin/spark-submit"))
            }
        };
        let java = std::env::var_os("JAVA_HOME")
            .map_or("java".into(), |it| Path::new(&it).join("bin/java"));
        let home_of = |program: &Path| program.ancestors().nth(2).map(Path::to_owned);
        found.java_home =
            home_of(&find(&java).context("Spark needs Java 17 where the job runner is")?);
        found.folders.extend(found.java_home.clone().into_iter().chain(home_of(&submit)));
        Ok(Installation { spark_submit: Some(submit), ..found })
    }

    fn python(&self, program: PathBuf) -> Result<Installation> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.get(&program) {
            return Ok(found.clone());
        }
        let unusable = || {
            format!(
                "The job runner cannot start the Python {}; --job-python names another",
                program.display()
            )
        };
        let output = Command::new(&program)
            .args(["-I", "-c", WHERE_PYTHON_IS])
            .output()
            .with_context(unusable)?;
        ensure!(
            output.status.success(),
            "{}: {}",
            unusable(),
            String::from_utf8_lossy(&output.stderr)
        );
        let [python, prefix, base]: [PathBuf; 3] =
            serde_json::from_slice(&output.stdout).with_context(unusable)?;
        let found = Installation {
            python,
            spark_submit: None,
            java_home: None,
            folders: vec![prefix, base],
        };
        Ok(known.entry(program).or_insert(found).clone())
    }
}

/// The set-up writes this file last.
fn installed_spark(options: &RunOptions, version: &str) -> Option<PathBuf> {
    Some(spark_dir(options.spark_dir.as_ref()).ok()?.join(version))
        .filter(|it| it.join("ready").exists())
}

/// The real path of a program, which may be on the `PATH`.
pub fn find(program: &Path) -> Result<PathBuf> {
    let found =
        which::which(program).with_context(|| format!("{} is not found", program.display()))?;
    Ok(found.canonicalize()?)
}
