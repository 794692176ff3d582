//! Creates and replaces views. Their other calls are those of tables.

use std::collections::HashMap;

use lakebinder_iceberg::{NewView, ViewCommit, ViewUpdate, from_json, parse_schema};
use lakebinder_model::Result;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::call::{Call, Reply, new_name};
use crate::tables::loaded;

pub(crate) fn create(call: &Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Request {
        name: String,
        location: Option<String>,
        schema: Value,
        view_version: Value,
        properties: Option<HashMap<String, String>>,
    }
    let request: Request = call.body()?;
    let at = call.database()?.table(new_name(&request.name)?);
    let new = NewView {
        location: request.location,
        schema: parse_schema(&request.schema)?,
        version: from_json("The view version", &request.view_version)?,
        properties: request.properties.unwrap_or_default(),
    };
    loaded(call, &*call.iceberg.create_view(&call.caller, &at, new)?, None)
}

pub(crate) fn commit(call: &Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(tag = "type", rename_all = "kebab-case")]
    enum Requirement {
        AssertViewUuid { uuid: Uuid },
    }
    #[derive(Deserialize)]
    struct Request {
        requirements: Option<Vec<Requirement>>,
        updates: Vec<Value>,
    }
    let Request { requirements, updates } = call.body()?;
    let update = |json: &Value| match json["action"].as_str() {
        Some("add-schema") => Ok(ViewUpdate::AddSchema {
            schema: parse_schema(&json["schema"])?,
            last_column_id: None,
        }),
        _ => from_json("An update", json),
    };
    let commit = ViewCommit {
        expected_uuids: requirements
            .into_iter()
            .flatten()
            .map(|Requirement::AssertViewUuid { uuid }| uuid)
            .collect(),
        updates: updates.iter().map(update).collect::<Result<_>>()?,
    };
    loaded(call, &*call.iceberg.commit_view(&call.caller, &call.table()?, &commit)?, None)
}
