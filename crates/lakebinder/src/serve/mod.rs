//! `lakebinder serve`: opens the store, wires the doors to it, and runs until told to stop.

mod chore;
mod events;
mod hive;
mod listener;
mod logging;
mod operations;
mod options;
mod routes;
mod tls;
mod webhooks;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lakebinder_aws::{Door, DoorSettings};
use lakebinder_catalog::{Catalog, Keyring, PostgresSettings, Settings, StoreLocation};
use lakebinder_console::{Console, ConsoleSettings};
use lakebinder_crawler::{Databases, WorkerSettings, Workers};
use lakebinder_iceberg::Iceberg;
use lakebinder_lake::Lake;
use lakebinder_s3::{S3Door, S3DoorSettings};
use lakebinder_sql::{Engine, EngineSettings};
use tokio::signal::unix::{SignalKind, signal};

pub use options::{KEYS_HELP, Options, location};

use self::listener::Listener;
use self::options::Auth;
use self::routes::Routes;
use crate::data_dir::{self, DataDir};
use crate::demo::Demo;
use crate::env::{ServerFile, program, shell_word};
use crate::keys;

const FIRST_STEPS: &str =
    "  aws glue create-database --database-input Name=sales\n  aws glue get-databases\n";

pub fn run(options: &Options, demo: Option<&Demo>) -> Result<()> {
    ensure!(
        !options.ephemeral || (options.data_dir.is_none() && options.store.is_none()),
        "--ephemeral keeps nothing, so it cannot go with --data-dir or --store."
    );
    ensure!(
        options.store.as_deref() != Some(""),
        "--store or LAKEBINDER_STORE is empty. Give a postgres:// URL, or leave it out for SQLite."
    );
    logging::start(options.log_format, options.log_level);
    let runtime = tokio::runtime::Runtime::new()?;
    // Listening for signals starts first, so that an early one still removes a temporary folder.
    let stop = runtime.block_on(async { stop_signal() })?;

    let folder = match (&options.data_dir, &options.store) {
        _ if options.ephemeral => Some(DataDir::temporary()?),
        (None, Some(_)) => None,
        (path, _) => Some(DataDir::claim(path.as_deref())?),
    };
    let store_folder = folder.as_ref().filter(|_| options.store.is_none());
    let listener = runtime.block_on(Listener::bind(options))?;
    let hive_socket = options.hive.bind()?;
    let root_key = keys::root_key(store_folder)?;
    let (s3_keys, events_token) = (keys::s3_keys()?, keys::events_token()?);
    let temporary_folder = options.spill_dir.clone().unwrap_or_else(std::env::temp_dir);
    let spill_folder =
        temporary_folder.join(format!("lakebinder-spill-{:016x}", fastrand::u64(..)));
    let catalog = Arc::new(open_catalog(options, store_folder, &spill_folder)?.with_root_key(
        &root_key.id,
        &root_key.secret,
        options.auth == Auth::Trust,
    ));
    let databases = Databases(options.database_host.as_slice().into());

    let endpoint = endpoint(listener.address()?, options.tls_cert.is_some());
    if let Some(folder) = &folder {
        let server = ServerFile {
            endpoint: endpoint.clone(),
            region: options.region.clone(),
            access_key_id: root_key.id.clone(),
        };
        // A full disk must not keep the server from starting and answering reads.
        if let Err(error) = folder.write(data_dir::SERVER, &serde_json::to_string_pretty(&server)?)
        {
            tracing::warn!(
                cause = format!("{error:#}"),
                "`lakebinder env` may print an old address"
            );
        }
    }
    let lake = match (Lake::new(options.s3_settings(s3_keys)), &folder) {
        (lake, Some(folder)) if options.keeps_buckets() => {
            lake.with_buckets_in(&folder.file(data_dir::BUCKETS))
        }
        (lake, _) => lake,
    };
    let probed = lake.clone();
    catalog.find_files_with(move |permit| probed.has_files(permit));
    let keyring = Arc::new(Keyring {
        catalog: Arc::clone(&catalog),
        root_key_id: root_key.id,
        root_secret: root_key.secret,
        trusts_strangers: options.auth == Auth::Trust,
    });
    let (is_encrypted, timeout) =
        (options.tls_cert.is_some(), Duration::from_secs(options.client_timeout.into()));
    let s3 = S3Door::new(S3DoorSettings {
        keyring: Arc::clone(&keyring),
        lake: lake.clone(),
        is_encrypted,
        domains: options.s3_domain.iter().map(|it| it.to_ascii_lowercase()).collect(),
        patience: timeout,
    });
    let iceberg = Iceberg::new(Arc::clone(&catalog), lake.clone());
    let queries = EngineSettings {
        memory_bytes: options.query_memory as usize * (1 << 20),
        spill_folder,
        most_running: options.max_queries.into(),
        longest: Duration::from_secs(options.query_timeout.into()),
    };
    let sql = Arc::new(Engine::new(iceberg.clone(), queries));
    let door = Door::new(
        iceberg,
        Arc::clone(&sql),
        DoorSettings {
            keyring: Arc::clone(&keyring),
            is_encrypted,
            queue_length: options.queue_length.into(),
            body_timeout: timeout,
            databases: databases.clone(),
            temporary_folder,
        },
    )?;
    let api = door.api();
    let console = Console::new(ConsoleSettings {
        api: Box::new(move |caller, service, name, request| {
            api.call(caller, service, name, request)
        }),
        keyring,
        is_encrypted,
    });
    let chores = options.operations.start(&catalog, &lake, &door)?;
    let hive = hive_socket
        .map(|it| options.hive.start(it, Arc::clone(&catalog), lake.clone(), timeout))
        .transpose()?;
    let validator = (!options.no_view_validation).then(|| sql.start_validator()).transpose()?;
    let most_crawls = options.max_crawls.into();
    let crawls = Workers::start(
        Arc::clone(&catalog),
        WorkerSettings { lake: lake.clone(), databases, most_crawls },
    )?;
    let next_steps =
        demo.map_or_else(|| Ok(FIRST_STEPS.to_owned()), |demo| demo.prepare(&catalog, &lake))?;
    let hive_line =
        hive.as_ref().map(|it| format!("\nSpark and Trino find it at thrift://{}\n", it.address()));
    let console_line = match demo {
        Some(_) => format!(
            "\nThis link signs you in to the console, once:\n  {endpoint}{}\n",
            console.one_time_link()?
        ),
        None => format!("\nThe console is at {endpoint}{}\n", lakebinder_console::ROOT),
    };
    announce(
        options,
        &endpoint,
        folder.as_ref(),
        &catalog,
        &(next_steps + &console_line + &hive_line.unwrap_or_default()),
    );

    let others = routes::console(console).merge(events::router(Arc::clone(&catalog), events_token));
    runtime.block_on(listener.serve(Routes::new(Arc::clone(&catalog), door, s3, others), stop));
    sql.shut_down();
    catalog.wake_stack_worker();
    drop((hive, crawls, chores, validator, sql));
    if let Err(error) = catalog.store_calls() {
        tracing::warn!(cause = error.for_log(), "the last reads are missing from the audit");
    }
    drop(catalog);
    // This closes the store before its folder goes.
    runtime.shutdown_timeout(Duration::from_secs(5));
    tracing::info!("stopped");
    Ok(())
}

fn open_catalog(
    options: &Options,
    folder: Option<&DataDir>,
    spill_folder: &Path,
) -> Result<Catalog> {
    let (location, shown) = match folder {
        Some(folder) => (
            StoreLocation::Sqlite(folder.file(data_dir::DATABASE)),
            folder.path().display().to_string(),
        ),
        None => {
            let settings = PostgresSettings::parse(
                options.store.as_deref().unwrap_or_default(),
                options.store_connections.into(),
            )?;
            (StoreLocation::Postgres(Box::new(settings)), "PostgreSQL".to_owned())
        }
    };
    let key = keys::master_key(options.master_key_file.as_deref(), folder)?;
    let settings = Settings {
        account: options.account_id,
        region: options.region.clone(),
        most_archived_versions: options.max_archived_versions,
        lake_roots: options.lake.clone(),
        keeps_buckets: options.keeps_buckets(),
        private_places: [
            folder.map(DataDir::path),
            options.master_key_file.as_deref(),
            options.tls_key.as_deref(),
            Some(spill_folder),
        ]
        .into_iter()
        .filter_map(|path| options::location(path?.to_str()?).ok())
        .collect(),
        takes_made_up_roles: options.auth == Auth::Trust,
    };
    Catalog::open(&location, key, settings)
        .with_context(|| format!("The store in {shown} cannot be opened"))
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The URL that a client on this machine uses.
fn endpoint(mut address: SocketAddr, is_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{}://{address}", if is_tls { "https" } else { "http" })
}

fn announce(
    options: &Options,
    endpoint: &str,
    folder: Option<&DataDir>,
    catalog: &Catalog,
    next_steps: &str,
) {
    let (version, account) = (env!("CARGO_PKG_VERSION"), catalog.first_account());
    tracing::info!(version, endpoint, account = %account, region = options.region, "ready");
    if options.auth == Auth::Trust {
        tracing::warn!(listen = %options.listen, "--auth trust: anyone who can reach this address acts as root");
    }
    let store = match folder {
        Some(folder) if options.ephemeral => {
            format!("SQLite in {}, removed on exit", folder.path().display())
        }
        Some(folder) if options.store.is_none() => format!("SQLite in {}", folder.path().display()),
        _ => "PostgreSQL".to_owned(),
    };
    let program = program();
    let set_up = match folder {
        Some(folder) if options.ephemeral || options.data_dir.is_some() => {
            format!(
                "eval \"$({program} env --data-dir {})\"",
                shell_word(&folder.path().to_string_lossy())
            )
        }
        Some(_) => format!("eval \"$({program} env)\""),
        None => format!(
            "export AWS_ENDPOINT_URL={endpoint} AWS_DEFAULT_REGION={} AWS_ACCESS_KEY_ID=\"${}\" AWS_SECRET_ACCESS_KEY=\"${}\"",
            options.region,
            keys::ROOT_KEY_ID,
            keys::ROOT_KEY_SECRET
        ),
    };
    // Nobody may be reading, which is no reason to stop.
    let _ = writeln!(
        std::io::stdout(),
        "lakebinder {version} is listening on {endpoint}\n\
         Account {account} in {}, on {store}\n\n\
         Next, in another shell:\n  {set_up}\n{next_steps}",
        options.region
    );
}
