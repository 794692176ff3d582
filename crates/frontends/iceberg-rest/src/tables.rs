//! Tables, and what views have in common with them.

use std::borrow::Cow;
use std::collections::HashMap;

use lakebinder_iceberg::spec::{SortOrder, UnboundPartitionSpec};
use lakebinder_iceberg::{Commit, Document, NewTable, from_json, parse_schema, parse_update};
use lakebinder_model::{Error, IcebergKind, Result, TableRef};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::{Call, Identifier, Reply, new_name, reply};
use crate::storage::{self, Access};

#[derive(Deserialize)]
struct CommitRequest {
    identifier: Option<Identifier>,
    requirements: Option<Vec<Value>>,
    updates: Vec<Value>,
}

impl CommitRequest {
    fn of(&self, at: TableRef) -> Result<Commit> {
        let requirements =
            self.requirements.iter().flatten().map(|it| from_json("A requirement", it));
        let updates = self.updates.iter().map(parse_update).collect::<Result<_>>()?;
        Ok(Commit { at, requirements: requirements.collect::<Result<_>>()?, updates })
    }
}

/// The metadata goes in as its file has it.
pub(crate) fn loaded(call: &Call, document: &Document, access: Option<Access>) -> Reply {
    let metadata = match call.query("snapshots").filter(|_| call.found.route.method == "GET") {
        Some("refs") => Cow::Owned(document.json_of_refs()?),
        None | Some("all") => Cow::Borrowed(&document.json),
        Some(_) => return Err(Error::invalid("snapshots must be all or refs.")),
    };
    let Access { config, credentials } = access.unwrap_or_default();
    let mut rest = json!({ "config": config });
    if !document.file.is_empty() {
        rest["metadata-location"] = document.file.as_str().into();
    }
    if !credentials.is_empty() {
        rest["storage-credentials"] = credentials.into();
    }
    Ok([r#"{"metadata":"#, &metadata, ",", &rest.to_string()[1..]].concat().into_bytes())
}

pub(crate) fn list(call: &Call) -> Reply {
    let at = call.database()?;
    let page = call.page(
        |page| call.iceberg.catalog.tables().list_tables(&call.caller, &at, None, page),
        |table| {
            let is_of_kind = table.definition.iceberg_kind() == Some(call.kind());
            is_of_kind
                .then(|| json!({ "namespace": [at.name.as_str()], "name": table.name.as_str() }))
        },
    )?;
    reply(&json!({ "identifiers": page.items, "next-page-token": page.next_token }))
}

pub(crate) fn create(call: &Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Request {
        name: String,
        location: Option<String>,
        schema: Value,
        partition_spec: Option<UnboundPartitionSpec>,
        write_order: Option<SortOrder>,
        stage_create: Option<bool>,
        properties: Option<HashMap<String, String>>,
    }
    let request: Request = call.body()?;
    let at = call.database()?.table(new_name(&request.name)?);
    let new = NewTable {
        location: request.location,
        spec: request.partition_spec.unwrap_or_default(),
        order: request.write_order.unwrap_or_else(SortOrder::unsorted_order),
        properties: request.properties.unwrap_or_default(),
        ..NewTable::new(parse_schema(&request.schema)?)
    };
    if request.stage_create != Some(true) {
        return created(call, &at, &*call.iceberg.create(&call.caller, &at, &new)?);
    }
    let staged = call.iceberg.stage(&call.caller, &at, &new)?;
    staged.files.check_may_be_staged()?;
    loaded(call, &staged.document, storage::access(call, &at, &staged)?)
}

/// The table exists now, so nothing that follows may fail the call.
fn created(call: &Call, at: &TableRef, document: &Document) -> Reply {
    let access =
        || storage::access(call, at, &call.iceberg.load(&call.caller, at, IcebergKind::Table)?);
    loaded(call, document, storage::is_wanted(call).then(access).and_then(Result::ok).flatten())
}

pub(crate) fn register(call: &Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Request {
        name: String,
        metadata_location: String,
        overwrite: Option<bool>,
    }
    let Request { name, metadata_location, overwrite } = call.body()?;
    let (at, replaces) = (call.database()?.table(new_name(&name)?), overwrite == Some(true));
    created(
        call,
        &at,
        &*call.iceberg.register(&call.caller, &at, &metadata_location, call.kind(), replaces)?,
    )
}

pub(crate) fn load(call: &Call) -> Reply {
    let at = call.table()?;
    let table = match storage::is_wanted(call) {
        true => call.iceberg.load_with_permits(&call.caller, &at)?,
        false => call.iceberg.load(&call.caller, &at, call.kind())?,
    };
    loaded(call, &table.document, storage::access(call, &at, &table)?)
}

pub(crate) fn load_if_cached(call: &Call) -> Result<Option<Vec<u8>>> {
    if storage::is_wanted(call) || call.query("snapshots") == Some("refs") {
        return Ok(None);
    }
    let document = call.iceberg.load_if_cached(&call.caller, &call.table()?, call.kind())?;
    document.map(|document| loaded(call, &document, None)).transpose()
}

pub(crate) fn exists(call: &Call) -> Reply {
    call.iceberg.find(&call.caller, &call.table()?, call.kind()).map(|_| Vec::new())
}

pub(crate) fn commit(call: &Call) -> Reply {
    let (at, sent) = (call.table()?, call.body::<CommitRequest>()?);
    new_name(at.name.as_str())?;
    let documents = call.iceberg.commit(&call.caller, &[sent.of(at)?])?;
    documents.first().map_or(Ok(Vec::new()), |document| loaded(call, document, None))
}

pub(crate) fn commit_all(call: &Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Request {
        table_changes: Vec<CommitRequest>,
    }
    let commit = |sent: &CommitRequest| {
        let identifier = sent.identifier.as_ref();
        sent.of(call.table_named(
            identifier.ok_or_else(|| Error::invalid("Each change needs an identifier."))?,
        )?)
    };
    let commits =
        call.body::<Request>()?.table_changes.iter().map(commit).collect::<Result<Vec<_>>>()?;
    if commits.is_empty() {
        return Err(Error::invalid("table-changes is empty."));
    }
    call.iceberg.commit(&call.caller, &commits).map(|_| Vec::new())
}

pub(crate) fn drop(call: &Call) -> Reply {
    let (Call { iceberg, caller, .. }, at) = (call, call.table()?);
    let purges = call.query("purgeRequested").filter(|_| call.kind() == IcebergKind::Table);
    match purges.map(str::to_lowercase).as_deref() {
        Some("true") => iceberg.purge(caller, &at),
        None | Some("false") => iceberg.drop(caller, &at, call.kind()),
        Some(_) => Err(Error::invalid("purgeRequested must be true or false.")),
    }?;
    Ok(Vec::new())
}

pub(crate) fn rename(call: &Call) -> Reply {
    #[derive(Deserialize)]
    struct Request {
        source: Identifier,
        destination: Identifier,
    }
    let Request { source, destination } = call.body()?;
    let (from, to) = (call.table_named(&source)?, call.table_named(&destination)?);
    call.iceberg.find(&call.caller, &from, call.kind())?;
    call.iceberg.catalog.tables().rename_table(&call.caller, &from, &to).map(|()| Vec::new())
}
