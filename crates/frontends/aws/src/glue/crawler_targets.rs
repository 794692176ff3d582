//! A crawler's targets, between Glue's nine lists and the model's three.

use lakebinder_model::{
    CatalogTarget, CrawlerTargets, Error, EventQueues, JdbcTarget, PathTarget, Result, TargetFormat,
};

use super::wire;

const COMMENTS: &str = "COMMENTS";
const RAW_TYPES: &str = "RAWTYPES";

/// Terraform sends an empty string for many members that are not set.
pub(super) fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(super) fn refuse(is_given: bool, what: &str) -> Result<()> {
    if is_given { Err(Error::unsupported(what)) } else { Ok(()) }
}

pub(super) fn parse(given: wire::CrawlerTargets) -> Result<CrawlerTargets> {
    refuse(given.mongo_db_targets.is_some_and(|all| !all.is_empty()), "MongoDBTargets")?;
    refuse(given.dynamo_db_targets.is_some_and(|all| !all.is_empty()), "DynamoDBTargets")?;
    refuse(given.hudi_targets.is_some_and(|all| !all.is_empty()), "HudiTargets")?;
    refuse(given.lineage_targets.is_some_and(|all| !all.is_empty()), "LineageTargets")?;
    let no_connection =
        |name| refuse(non_empty(name).is_some(), "ConnectionName on a target that is not JDBC");
    let queues = |main, dead_letters| EventQueues {
        main: non_empty(main),
        dead_letters: non_empty(dead_letters),
    };
    let needed = |text, what| {
        non_empty(text).ok_or_else(|| Error::invalid(format!("A target needs its {what}.")))
    };

    let mut targets = CrawlerTargets::default();
    for target in given.s3_targets.into_iter().flatten() {
        no_connection(target.connection_name)?;
        targets.paths.push(PathTarget {
            paths: vec![needed(target.path, "Path")?],
            exclusions: target.exclusions.unwrap_or_default(),
            sample_size: target.sample_size,
            queues: queues(target.event_queue_arn, target.dlq_event_queue_arn),
            ..PathTarget::default()
        });
    }
    for target in given.iceberg_targets.into_iter().flatten() {
        no_connection(target.connection_name)?;
        targets.paths.push(PathTarget {
            looks_for: TargetFormat::Iceberg,
            paths: target.paths.unwrap_or_default(),
            exclusions: target.exclusions.unwrap_or_default(),
            depth: target.maximum_traversal_depth,
            ..PathTarget::default()
        });
    }
    for target in given.delta_targets.into_iter().flatten() {
        no_connection(target.connection_name)?;
        let wants_manifest =
            target.write_manifest == Some(true) || target.create_native_delta_table == Some(false);
        refuse(
            wants_manifest,
            "A Delta table with manifests (set WriteManifest to false and CreateNativeDeltaTable to true)",
        )?;
        let paths = target.delta_tables.unwrap_or_default();
        targets.paths.push(PathTarget {
            looks_for: TargetFormat::Delta,
            paths,
            ..PathTarget::default()
        });
    }
    for target in given.jdbc_targets.into_iter().flatten() {
        let has =
            |wanted| target.enable_additional_metadata.iter().flatten().any(|kind| kind == wanted);
        targets.databases.push(JdbcTarget {
            with_comments: has(COMMENTS),
            with_raw_types: has(RAW_TYPES),
            connection: needed(target.connection_name, "ConnectionName")?,
            path: needed(target.path, "Path")?,
            exclusions: target.exclusions.unwrap_or_default(),
        });
    }
    for target in given.catalog_targets.into_iter().flatten() {
        no_connection(target.connection_name)?;
        let queues = queues(target.event_queue_arn, target.dlq_event_queue_arn);
        targets.tables.push(CatalogTarget {
            database: target.database_name,
            tables: target.tables,
            queues,
        });
    }
    Ok(targets)
}

/// As on AWS, a kind that is not used is an empty list.
pub(super) fn render(targets: CrawlerTargets) -> wire::CrawlerTargets {
    let paths = |target_kind| {
        targets.paths.iter().filter(move |target| target.looks_for == target_kind).cloned()
    };
    let s3 = paths(TargetFormat::Anything).map(|mut target| wire::S3Target {
        path: target.paths.pop(),
        exclusions: Some(target.exclusions),
        connection_name: None,
        sample_size: target.sample_size,
        event_queue_arn: target.queues.main,
        dlq_event_queue_arn: target.queues.dead_letters,
    });
    let iceberg = paths(TargetFormat::Iceberg).map(|target| wire::IcebergTarget {
        paths: Some(target.paths),
        connection_name: None,
        exclusions: Some(target.exclusions),
        maximum_traversal_depth: target.depth,
    });
    let delta = paths(TargetFormat::Delta).map(|target| wire::DeltaTarget {
        delta_tables: Some(target.paths),
        connection_name: None,
        write_manifest: Some(false),
        create_native_delta_table: Some(true),
    });
    let jdbc = targets.databases.into_iter().map(|target| {
        let kinds =
            [target.with_comments.then_some(COMMENTS), target.with_raw_types.then_some(RAW_TYPES)];
        wire::JdbcTarget {
            connection_name: Some(target.connection),
            path: Some(target.path),
            exclusions: Some(target.exclusions),
            enable_additional_metadata: Some(
                kinds.into_iter().flatten().map(str::to_owned).collect(),
            ),
        }
    });
    let catalog = targets.tables.into_iter().map(|target| wire::CatalogTarget {
        database_name: target.database,
        tables: target.tables,
        connection_name: None,
        event_queue_arn: target.queues.main,
        dlq_event_queue_arn: target.queues.dead_letters,
    });
    wire::CrawlerTargets {
        s3_targets: Some(s3.collect()),
        jdbc_targets: Some(jdbc.collect()),
        catalog_targets: Some(catalog.collect()),
        delta_targets: Some(delta.collect()),
        iceberg_targets: Some(iceberg.collect()),
        mongo_db_targets: Some(Vec::new()),
        dynamo_db_targets: Some(Vec::new()),
        hudi_targets: Some(Vec::new()),
        lineage_targets: None,
    }
}
