//! The sandbox of a script: namespaces of its own, made by bubblewrap. It sees the system's programs, its own folder
//! and its own processes. Its network has only a relay to the server.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Settings;
use super::programs::{Installation, find};

/// Where a script finds its own folder and the shared one.
pub const RUN_FOLDER: &str = "/job";
pub const SHARED_FOLDER: &str = "/opt/lakebinder";
/// Where the supervisor relays to the server. Every sandbox has a loopback interface of its own.
pub const RELAY_PORT: u16 = 7480;

const SYSTEM: [&str; 13] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
];
/// The starts of the names in `/etc` that programs need. Others can hold secrets.
const SETTINGS: [&str; 12] = [
    "alternatives",
    "crypto-policies",
    "fonts",
    "group",
    "java",
    "ld.so.",
    "localtime",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "python3",
];
const CERTIFICATES: [&str; 4] =
    ["/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs"];
const NAME_SERVICE: [&str; 3] = ["/etc/hosts", "/etc/resolv.conf", "/etc/gai.conf"];

/// The server's name inside the sandbox. A proxy in front of the server may route by it.
pub fn relay_host(settings: &Settings) -> &str {
    let host = settings.client.http().url().host().unwrap_or_default();
    if host.starts_with('[') || host.parse::<std::net::IpAddr>().is_ok() {
        "127.0.0.1"
    } else {
        host
    }
}

/// The command that runs `installation`'s Python in a sandbox.
pub fn command(
    settings: &Settings,
    installation: &Installation,
    shared: &Path,
    run: &Path,
) -> Result<Command> {
    let bubblewrap = find(Path::new("bwrap"))
        .context("The sandbox for scripts needs Linux and the package bubblewrap")?;
    let mut command = Command::new(bubblewrap);
    command.args([
        "--unshare-user",
        "--unshare-pid",
        "--unshare-ipc",
        "--unshare-cgroup-try",
        "--cap-drop",
        "ALL",
    ]);
    command.args(["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]);
    command
        .arg("--bind")
        .args([run, Path::new(RUN_FOLDER)])
        .arg("--bind")
        .args([&run.join("tmp"), Path::new("/tmp")]);
    command.arg("--ro-bind").args([shared, Path::new(SHARED_FOLDER)]);

    let is_needed = |it: &std::fs::DirEntry| {
        SETTINGS.iter().any(|start| it.file_name().to_string_lossy().starts_with(start))
    };
    let mut visible =
        Vec::from_iter(std::fs::read_dir("/etc")?.flatten().filter(is_needed).map(|it| it.path()));
    visible.extend(SYSTEM.into_iter().chain(CERTIFICATES).map(PathBuf::from));
    // What a Python there needs is among the system's folders, and the rest can be anything.
    let is_own = |it: &&PathBuf| {
        !["/", "/usr", "/usr/local"].iter().any(|wide| it.as_path() == Path::new(wide))
    };
    visible.extend(installation.folders.iter().filter(is_own).cloned());
    for path in &settings.options.job_path {
        visible.push(
            path.canonicalize()
                .with_context(|| format!("--job-path {} cannot be used", path.display()))?,
        );
    }
    if settings.options.job_network {
        visible.extend(
            NAME_SERVICE
                .map(PathBuf::from)
                .into_iter()
                .chain(std::env::var_os("AWS_CA_BUNDLE").map(PathBuf::from)),
        );
    } else {
        let hosts = run.join("hosts");
        std::fs::write(&hosts, format!("127.0.0.1 localhost {}\n", relay_host(settings)))?;
        command
            .args(["--unshare-net", "--unshare-uts", "--hostname", "localhost", "--ro-bind"])
            .arg(hosts)
            .arg("/etc/hosts");
    }
    for path in &visible {
        command.arg("--ro-bind-try").args([path, path]);
    }
    // The folder above this runner's has those of other runners.
    let runners = shared.ancestors().nth(2).map(Path::to_owned);
    for hidden in settings.hidden.iter().chain(&runners).filter_map(|it| it.canonicalize().ok()) {
        let inside =
            |it: &PathBuf| Some(it.join(hidden.strip_prefix(it.canonicalize().ok()?).ok()?));
        for path in visible.iter().filter_map(inside) {
            if hidden.is_dir() {
                command.arg("--tmpfs")
            } else {
                command.args(["--ro-bind", "/dev/null"])
            }
            .arg(path);
        }
    }
    command.args(["--remount-ro", "/", "--chdir", RUN_FOLDER, "--"]).arg(&installation.python);
    Ok(command)
}
