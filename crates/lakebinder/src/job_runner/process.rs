//! The processes of one run. The first is `awsglue`'s supervisor, which starts the script, and kills all that descends
//! from it once its own input closes or falls silent.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lakebinder_aws::shapes::ClaimedRun;
use lakebinder_sigv4::AccessKey;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use serde_json::json;

use super::programs::Installation;
use super::{Runner, Settings, folders, sandbox};

const MAX_LINE_BYTES: usize = 64 << 10;
/// So that a key which straddles the cut of a line is still found.
const LONGEST_KEY_BYTES: usize = 8000;
const KILL_TIMEOUT: Duration = Duration::from_secs(2);
/// What a script without a sandbox keeps of the runner's variables, by the start of their names.
const KEPT_VARIABLES: [&str; 7] =
    ["HOME", "PATH", "LD_LIBRARY_PATH", "PIP_", "SSL_CERT_", "REQUESTS_CA_", "AWS_CA_BUNDLE"];

pub enum Line {
    Output(String),
    Error(String),
}

/// How the thread that talks to the server steers the one that has the process.
#[derive(Default)]
pub struct Control {
    pub must_stop: AtomicBool,
    pub is_renewed: AtomicBool,
}

pub fn scrubbed(run: &ClaimedRun, text: &str) -> String {
    run.keys.iter().flatten().fold(text.to_owned(), |text, key| text.replace(key, "***"))
}

fn python(
    settings: &Settings,
    installation: &Installation,
    shared: &Path,
    run: &Path,
) -> Result<Command> {
    let mut command = match settings.is_sandboxed {
        true => sandbox::command(settings, installation, shared, run)?,
        false => Command::new(&installation.python),
    };
    command.env_clear().current_dir(run).process_group(0);
    if settings.is_sandboxed {
        command
            .env("PYTHONPATH", sandbox::SHARED_FOLDER)
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.env("HOME", Path::new(sandbox::RUN_FOLDER).join("work"));
        command.envs(
            std::env::vars_os()
                .filter(|it| it.0 == "AWS_CA_BUNDLE" && settings.options.job_network),
        );
    } else {
        let is_kept = |name: &str| KEPT_VARIABLES.iter().any(|it| name.starts_with(it));
        command
            .envs(std::env::vars_os().filter(|it| it.0.to_str().is_some_and(is_kept)))
            .env("PYTHONPATH", shared);
    }
    command.envs(installation.java_home.iter().map(|it| ("JAVA_HOME", it))).env("LANG", "C.UTF-8");
    command.envs(settings.options.job_env.iter().cloned());
    Ok(command)
}

/// Fails unless a script could start.
pub fn check(runner: &Runner) -> Result<()> {
    let (folder, installation) =
        (runner.folder()?, runner.programs.for_shell(&runner.settings.options)?);
    let run = folder.new_run()?;
    let mut command = python(&runner.settings, &installation, &folder.shared(), run.path())?;
    let output = command.args(["-c", "import awsglue._supervisor"]).output()?;
    ensure!(
        output.status.success(),
        "No script can start: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

/// Returns when no process of the run is left. The error is the run's `ErrorMessage`.
pub fn execute(
    runner: &Runner,
    run: &ClaimedRun,
    lines: &SyncSender<Line>,
    control: &Control,
) -> Result<()> {
    let (settings, options) = (&runner.settings, &runner.settings.options);
    let installation = match run.is_spark {
        true => runner.programs.for_spark(options, run.glue_version.as_deref().unwrap_or_default()),
        false => runner.programs.for_shell(options),
    }?;
    let home = runner.folder()?;
    let folder = home.new_run()?;
    let [id, secret, token] =
        run.keys.clone().unwrap_or(["job".into(), "job".into(), String::new()]);
    let (key, token) = (AccessKey { id, secret }, Some(token).filter(|it| !it.is_empty()));
    folders::fetch(
        &settings.client.with_key(key.clone(), token.clone(), &run.region),
        run,
        folder.path(),
    )?;

    let is_isolated = settings.is_sandboxed && !options.job_network;
    let endpoint = match is_isolated {
        true => format!("http://{}:{}", sandbox::relay_host(settings), sandbox::RELAY_PORT),
        false => settings.client.http().url().to_string().trim_end_matches('/').to_owned(),
    };
    let description = json!({
        "run_id": run.run_id,
        "job_name": run.job_name,
        "job_run_id": run.job_run_id,
        "arguments": run.arguments,
        "workflow": run.workflow,
        "spark_submit": installation.spark_submit,
        "spark_master": options.spark_master,
        "spark_conf": options.spark_conf,
        "is_sandboxed": settings.is_sandboxed,
        "relay": is_isolated.then(|| (sandbox::RELAY_PORT, format!("{}/server", sandbox::SHARED_FOLDER))),
        // The script must be gone before the server gives the run up.
        "silence_seconds": run.timeout_millis as f64 * 0.0007,
    });
    std::fs::write(folder.path().join("run.json"), description.to_string())?;
    // It is opened now, because the script could put a link to any other file in its place.
    let mut error_file = File::create_new(folder.path().join("error"))?;

    let mut command = python(settings, &installation, &home.shared(), folder.path())?;
    command.envs([
        ("AWS_ACCESS_KEY_ID", &key.id),
        ("AWS_SECRET_ACCESS_KEY", &key.secret),
        ("AWS_ENDPOINT_URL", &endpoint),
    ]);
    command.envs([("AWS_REGION", &run.region), ("AWS_DEFAULT_REGION", &run.region)]);
    command.envs(token.iter().map(|it| ("AWS_SESSION_TOKEN", it)));
    command
        .args(["-m", "awsglue._supervisor"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    ensure!(
        !control.must_stop.load(Ordering::SeqCst),
        "The run was stopped before its script began."
    );
    let mut child = command.spawn().context("The script cannot be started")?;
    let output = child.stdout.take().map(|it| forward(it, lines.clone(), Line::Output));
    let errors = child.stderr.take().map(|it| forward(it, lines.clone(), Line::Error));
    let status = wait(
        &mut child,
        || control.must_stop.load(Ordering::SeqCst) || runner.is_stopping(),
        control,
    )?;
    // Without a sandbox, a process that has got away can keep the pipes open.
    let ended = Instant::now();
    while output.iter().chain(&errors).any(|it| !it.is_finished()) && ended.elapsed() < KILL_TIMEOUT
    {
        std::thread::sleep(Duration::from_millis(1));
    }

    let mut why = Vec::new();
    (&mut error_file).take(MAX_LINE_BYTES as u64).read_to_end(&mut why)?;
    match why.is_empty() {
        _ if status.success() => Ok(()),
        _ if runner.is_stopping() => bail!("The job runner was stopped during the run."),
        true => bail!("The script's process ended with {status}. Its logs may have the cause."),
        false => bail!("{}", String::from_utf8_lossy(&why)),
    }
}

fn wait(child: &mut Child, must_stop: impl Fn() -> bool, control: &Control) -> Result<ExitStatus> {
    let (id, mut input, mut closed_at) = (Pid::from_child(child), child.stdin.take(), None);
    input.iter().try_for_each(|it| rustix::io::ioctl_fionbio(it, true))?;
    // It is not reaped yet, so that no other process can get the id of its group.
    let has_ended = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while rustix::process::waitid(WaitId::Pid(id), has_ended).is_ok_and(|it| it.is_none())
        && closed_at.is_none_or(|it: Instant| it.elapsed() < KILL_TIMEOUT)
    {
        if must_stop() && input.take().is_some() {
            closed_at = Some(Instant::now());
        } else if let Some(input) =
            input.as_mut().filter(|_| control.is_renewed.swap(false, Ordering::SeqCst))
        {
            let _ = input.write(b".");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = rustix::process::kill_process_group(id, Signal::KILL);
    Ok(child.wait()?)
}

fn forward(
    pipe: impl Read + Send + 'static,
    lines: SyncSender<Line>,
    kind: fn(String) -> Line,
) -> std::thread::JoinHandle<()> {
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        let limit = (MAX_LINE_BYTES + LONGEST_KEY_BYTES) as u64;
        while (&mut pipe).take(limit).read_until(b'\n', &mut line).is_ok_and(|it| it > 0) {
            if line.pop_if(|it| *it == b'\n').is_none() {
                let _ = pipe.skip_until(b'\n');
            }
            if lines.send(kind(String::from_utf8_lossy(&line).into_owned())).is_err() {
                return;
            }
            line.clear();
        }
    })
}

/// Without the run's keys, and cut to the longest that is kept.
pub fn for_log(run: &ClaimedRun, line: &str) -> String {
    let (mut text, is_long) = (scrubbed(run, line), line.len() > MAX_LINE_BYTES);
    if is_long {
        // What is left of a key at the very end is cut off too.
        text.truncate(
            text.floor_char_boundary(text.len().saturating_sub(line.len() - MAX_LINE_BYTES)),
        );
        text += " [cut]";
    }
    text
}
