use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, Error, Result, WorkGroup, WorkGroupSettings};

use super::{ENGINE, checked_engine, encryption, engine_version, tags, wire};
use crate::members::page;
use crate::wire::Seconds;

fn refuse_if_on(requester_pays: Option<bool>) -> Result<()> {
    if requester_pays == Some(true) {
        Err(Error::unsupported("RequesterPaysEnabled"))
    } else {
        Ok(())
    }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateWorkGroupInput,
) -> Result<wire::CreateWorkGroupOutput> {
    let given = request.configuration.unwrap_or_default();
    refuse_if_on(given.requester_pays_enabled)?;
    let (results, kept) =
        (given.result_configuration.unwrap_or_default(), given.managed_query_results_configuration);
    let settings = WorkGroupSettings {
        description: request.description,
        is_disabled: false,
        output_location: results.output_location,
        is_enforced: given.enforce_work_group_configuration.unwrap_or(true),
        keeps_results: kept.as_ref().is_some_and(|it| it.enabled),
        max_scanned_bytes: given.bytes_scanned_cutoff_per_query,
        publishes_metrics: given.publish_cloud_watch_metrics_enabled.unwrap_or(true),
        selected_engine: checked_engine(
            given.engine_version.and_then(|it| it.selected_engine_version),
        )?,
        encryption: encryption::parse(results.encryption_configuration.as_ref())?,
        is_encryption_minimum: given.enable_minimum_encryption_configuration,
        kept_results_key: kept.and_then(|it| Some(it.encryption_configuration?.kms_key)),
    };
    catalog
        .athena()
        .create_work_group(
            caller,
            &request.name,
            &settings,
            &tags::parse(request.tags.unwrap_or_default())?,
        )
        .map(|()| Default::default())
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetWorkGroupInput,
) -> Result<wire::GetWorkGroupOutput> {
    let WorkGroup { name, created_at, settings, .. } =
        catalog.athena().get_work_group(caller, &request.work_group)?;
    let state = state(&settings);
    let configuration = wire::WorkGroupConfiguration {
        result_configuration: Some(wire::ResultConfiguration {
            output_location: settings.output_location,
            encryption_configuration: encryption::render(settings.encryption),
            ..Default::default()
        }),
        managed_query_results_configuration: settings.keeps_results.then_some(
            wire::ManagedQueryResultsConfiguration {
                enabled: true,
                encryption_configuration: settings
                    .kept_results_key
                    .map(|kms_key| wire::ManagedQueryResultsEncryptionConfiguration { kms_key }),
            },
        ),
        enforce_work_group_configuration: Some(settings.is_enforced),
        publish_cloud_watch_metrics_enabled: Some(settings.publishes_metrics),
        bytes_scanned_cutoff_per_query: settings.max_scanned_bytes,
        requester_pays_enabled: Some(false),
        engine_version: Some(engine_version(settings.selected_engine)),
        enable_minimum_encryption_configuration: Some(settings.is_encryption_minimum == Some(true)),
        ..Default::default()
    };
    let group = wire::WorkGroup {
        name,
        state,
        configuration: Some(configuration),
        description: settings.description,
        creation_time: Some(Seconds(created_at)),
    };
    Ok(wire::GetWorkGroupOutput { work_group: Some(group) })
}

fn state(settings: &WorkGroupSettings) -> Option<String> {
    Some(if settings.is_disabled { "DISABLED" } else { "ENABLED" }.into())
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListWorkGroupsInput,
) -> Result<wire::ListWorkGroupsOutput> {
    let listing = catalog
        .athena()
        .list_work_groups(caller, &page(request.next_token, request.max_results, 50))?;
    let summary = |WorkGroup { name, created_at, settings, .. }| wire::WorkGroupSummary {
        name: Some(name),
        state: state(&settings),
        description: settings.description,
        creation_time: Some(Seconds(created_at)),
        engine_version: Some(engine_version(settings.selected_engine)),
    };
    Ok(wire::ListWorkGroupsOutput {
        work_groups: Some(listing.items.into_iter().map(summary).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateWorkGroupInput,
) -> Result<wire::UpdateWorkGroupOutput> {
    let updates = request.configuration_updates.as_ref();
    let engine = checked_engine(
        updates.and_then(|it| it.engine_version.as_ref()?.selected_engine_version.clone()),
    )?;
    refuse_if_on(updates.and_then(|it| it.requester_pays_enabled))?;
    let results = updates.and_then(|it| it.result_configuration_updates.as_ref());
    let encryption =
        encryption::parse(results.and_then(|it| it.encryption_configuration.as_ref()))?;
    let change = |settings: &mut WorkGroupSettings| {
        settings.description = request.description.clone().or(settings.description.take());
        settings.is_disabled =
            request.state.as_ref().map_or(settings.is_disabled, |state| state == "DISABLED");
        settings.selected_engine = engine.clone().or(settings.selected_engine.take());
        let Some(updates) = updates else { return };
        settings.is_enforced =
            updates.enforce_work_group_configuration.unwrap_or(settings.is_enforced);
        settings.publishes_metrics =
            updates.publish_cloud_watch_metrics_enabled.unwrap_or(settings.publishes_metrics);
        let managed = updates.managed_query_results_configuration_updates.as_ref();
        settings.keeps_results =
            managed.and_then(|it| it.enabled).unwrap_or(settings.keeps_results);
        if let Some(managed) = managed {
            let key = managed.encryption_configuration.as_ref().map(|it| it.kms_key.clone());
            settings.kept_results_key = (key.or(settings.kept_results_key.take()))
                .filter(|_| managed.remove_encryption_configuration != Some(true));
        }
        settings.is_encryption_minimum =
            updates.enable_minimum_encryption_configuration.or(settings.is_encryption_minimum);
        let cutoff = updates.bytes_scanned_cutoff_per_query.or(settings.max_scanned_bytes);
        settings.max_scanned_bytes =
            cutoff.filter(|_| updates.remove_bytes_scanned_cutoff_per_query != Some(true));
        if let Some(results) = results {
            settings.encryption = (encryption.clone().or(settings.encryption.take()))
                .filter(|_| results.remove_encryption_configuration != Some(true));
            let location = results.output_location.clone().or(settings.output_location.take());
            settings.output_location =
                location.filter(|_| results.remove_output_location != Some(true));
        }
    };
    catalog
        .athena()
        .update_work_group(caller, &request.work_group, change)
        .map(|()| Default::default())
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteWorkGroupInput,
) -> Result<wire::DeleteWorkGroupOutput> {
    catalog
        .athena()
        .delete_work_group(
            caller,
            &request.work_group,
            request.recursive_delete_option == Some(true),
        )
        .map(|()| Default::default())
}

pub(super) fn engine_versions(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListEngineVersionsInput,
) -> Result<wire::ListEngineVersionsOutput> {
    catalog.iam().authorise(caller)?;
    let listing = catalog.page_of(
        "engine versions",
        ["AUTO", ENGINE],
        &page(request.next_token, request.max_results, 10),
        |it| (*it).to_owned(),
    )?;
    let versions = listing.items.into_iter().map(|it| engine_version(Some(it.into())));
    Ok(wire::ListEngineVersionsOutput {
        engine_versions: Some(versions.collect()),
        next_token: listing.next_token,
    })
}
