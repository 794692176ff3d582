//! Tables, views and partitions.

use std::time::{Duration, Instant};

use lakebinder_model::{Error, Location, Properties, Result, compacted_in};
use serde_json::{Value, json};

use super::{Calls, Kind, no_attributes, only, with};
use crate::{items, members, text};

const VALIDATION_TIMEOUT: Duration = Duration::from_secs(120);
const ICEBERG_PARAMETERS: [&str; 3] =
    ["table_type", "metadata_location", "previous_metadata_location"];

pub(super) const TABLE: Kind = Kind {
    name: "AWS::Glue::Table",
    properties: &["CatalogId", "DatabaseName", "OpenTableFormatInput", "TableInput"],
    required: &["/DatabaseName", "/TableInput"],
    names: &["/TableInput/Name"],
    identity: &["/CatalogId", "/DatabaseName"],
    create,
    update,
    delete: |calls, it| calls.glue("DeleteTable", named(it)),
};

fn named(properties: &Value) -> Value {
    with(
        only(properties, &["CatalogId", "DatabaseName"]),
        json!({"Name": properties["TableInput"]["Name"]}),
    )
}

fn dialects(properties: &Value) -> impl Iterator<Item = &Value> {
    items(&properties["TableInput"]["ViewDefinition"]["Representations"])
        .iter()
        .map(|it| &it["Dialect"])
}

fn create(calls: &Calls<'_>, properties: &Value) -> Result<Properties> {
    calls.glue("CreateTable", properties.clone())?;
    if dialects(properties).next().is_some() {
        // A view that fails validation still occupies its name, so it is deleted.
        wait_for_validation(calls, properties)
            .inspect_err(|_| drop(calls.glue("DeleteTable", named(properties))))?;
    }
    Ok(Properties::new())
}

fn update(calls: &Calls<'_>, old: &Value, new: &Value) -> Result<()> {
    let mut request = only(new, &["CatalogId", "DatabaseName", "TableInput"]);
    if [old, new].iter().any(|it| it.get("OpenTableFormatInput").is_some()) {
        return update_iceberg(calls, request, old, new);
    }
    if dialects(new).next().is_none() {
        let now = calls.call("glue", "GetTable", named(new))?;
        keep_compacted(&mut request["TableInput"], &now["Table"]);
        return calls.glue("UpdateTable", request);
    }
    calls.glue(
        "UpdateTable",
        with(request.clone(), json!({"ViewUpdateAction": "ADD_OR_REPLACE", "Force": true})),
    )?;
    wait_for_validation(calls, new)?;
    for gone in dialects(old).filter(|it| !dialects(new).any(|kept| kept == *it)) {
        let input = json!({"Name": new["TableInput"]["Name"], "ViewDefinition": {"Representations": [{"Dialect": gone}]}});
        calls.glue(
            "UpdateTable",
            with(request.clone(), json!({"ViewUpdateAction": "DROP", "TableInput": input})),
        )?;
        wait_for_validation(calls, new)?;
    }
    Ok(())
}

/// Keeps the current location during a compaction, when the template names a folder that the files have left.
fn keep_compacted(input: &mut Value, now: &Value) {
    let parse_location = |text: &str| Location::parse(text).ok();
    let (wanted, present) =
        (text(&input["StorageDescriptor"]["Location"]), &now["StorageDescriptor"]["Location"]);
    let folders = compacted_in(text(present)).and_then(parse_location).zip(parse_location(wanted));
    if folders.is_some_and(|(table, wanted)| table.contains(&wanted)) {
        for pointer in
            ["/StorageDescriptor/Location", "/StorageDescriptor/SerdeInfo/Parameters/path"]
        {
            input.pointer_mut(pointer).into_iter().for_each(|it| it.clone_from(present));
        }
    }
}

/// The template knows nothing of the table's commits, which a plain update would drop.
fn update_iceberg(calls: &Calls<'_>, mut request: Value, old: &Value, new: &Value) -> Result<()> {
    let fixed =
        ["/OpenTableFormatInput", "/TableInput/StorageDescriptor", "/TableInput/PartitionKeys"];
    if fixed.iter().any(|it| old.pointer(it) != new.pointer(it)) {
        return Err(Error::unsupported(
            "A change by a stack to the format, columns or location of an Iceberg table",
        ));
    }
    let now = calls.call("glue", "GetTable", named(new))?["Table"].take();
    let was_given = |key: &String| old["TableInput"]["Parameters"].get(key).is_some();
    let kept = members(&now["Parameters"])
        .filter(|(key, _)| !was_given(key))
        .map(|(key, it)| (key.clone(), it.clone()));
    let parameters = with(
        with(kept.collect(), new["TableInput"]["Parameters"].clone()),
        only(&now["Parameters"], &ICEBERG_PARAMETERS),
    );
    let own =
        with(only(&now, &["StorageDescriptor", "TableType"]), json!({"Parameters": parameters}));
    request["TableInput"] = with(request["TableInput"].take(), own);
    calls.glue("UpdateTable", with(request, only(&now, &["VersionId"])))
}

fn wait_for_validation(calls: &Calls<'_>, properties: &Value) -> Result<()> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    while started.elapsed() < VALIDATION_TIMEOUT {
        let reply = calls.call(
            "glue",
            "GetTable",
            with(named(properties), json!({"IncludeStatusDetails": true})),
        )?;
        let status = &reply["Table"]["Status"];
        match text(&status["State"]) {
            "QUEUED" | "IN_PROGRESS" => (calls.check_lease)()?,
            "FAILED" => {
                return Err(Error::invalid(format!(
                    "The view is not valid: {}",
                    text(&status["Error"]["ErrorMessage"])
                )));
            }
            _ => return Ok(()),
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Err(Error::invalid("No node validated the view within two minutes."))
}

pub(super) const PARTITION: Kind = Kind {
    name: "AWS::Glue::Partition",
    properties: &["CatalogId", "DatabaseName", "PartitionInput", "TableName"],
    required: &["/DatabaseName", "/TableName", "/PartitionInput/Values"],
    names: &[],
    identity: &["/CatalogId", "/DatabaseName", "/TableName", "/PartitionInput/Values"],
    create: |calls, it| calls.glue("CreatePartition", it.clone()).map(no_attributes),
    update: |calls, _, it| {
        let mut request =
            with(it.clone(), json!({"PartitionValueList": it["PartitionInput"]["Values"]}));
        let now = calls.call("glue", "GetPartition", partition_named(it))?;
        keep_compacted(&mut request["PartitionInput"], &now["Partition"]);
        calls.glue("UpdatePartition", request)
    },
    delete: |calls, it| calls.glue("DeletePartition", partition_named(it)),
};

fn partition_named(properties: &Value) -> Value {
    let values = &properties["PartitionInput"]["Values"];
    with(properties.clone(), json!({"PartitionValues": values, "PartitionInput": null}))
}
