//! A page of a statement's rows.

use lakebinder_model::redshift::ResultColumn;
use lakebinder_model::{Caller, Result};
use lakebinder_redshift::ResultPage;

use super::split_id;
use crate::generated::redshift_data as wire;
use crate::operations::Backend;
use crate::wire::{Blob, Double};

fn metadata(columns: Vec<ResultColumn>) -> Vec<wire::ColumnMetadata> {
    let render = |ResultColumn { name, type_name, precision, scale }| wire::ColumnMetadata {
        is_case_sensitive: Some(matches!(type_name.as_str(), "varchar" | "bpchar" | "super")),
        is_currency: Some(false),
        is_signed: Some(matches!(
            type_name.as_str(),
            "int2" | "int4" | "int8" | "float4" | "float8" | "numeric"
        )),
        label: Some(name.clone()),
        name: Some(name),
        nullable: Some(1),
        precision: Some(precision),
        scale: Some(scale),
        schema_name: Some(String::new()),
        table_name: Some(String::new()),
        type_name: Some(type_name),
        length: Some(0),
        column_default: None,
    };
    columns.into_iter().map(render).collect()
}

fn field((cell, column): (Option<String>, &ResultColumn)) -> wire::Field {
    let mut field = wire::Field::default();
    match (cell, column.type_name.as_str()) {
        (None, _) => field.is_null = Some(true),
        (Some(text), "bool") => field.boolean_value = Some(text == "t"),
        (Some(text), "int2" | "int4" | "int8") => field.long_value = text.parse().ok(),
        (Some(text), "float4" | "float8") => field.double_value = text.parse().ok().map(Double),
        (Some(text), "bytea") => {
            field.blob_value =
                hex::decode(text.trim_start_matches("\\x")).ok().map(|it| Blob(it.into()))
        }
        (text, _) => field.string_value = text,
    }
    field
}

pub(super) fn as_fields(
    backend: &Backend,
    caller: &Caller,
    request: wire::GetStatementResultRequest,
) -> Result<wire::GetStatementResultResponse> {
    let ResultPage { columns, rows, total_rows, next_token } = backend.redshift.statement_result(
        caller,
        split_id(&request.id),
        request.next_token.as_deref(),
        false,
    )?;
    Ok(wire::GetStatementResultResponse {
        records: rows
            .into_iter()
            .map(|row| row.into_iter().zip(&columns).map(field).collect())
            .collect(),
        column_metadata: Some(metadata(columns)),
        total_num_rows: Some(total_rows),
        next_token,
    })
}

/// NULL is an empty field, and an empty text is quoted. The first page starts with the names of the columns.
pub(super) fn as_csv(
    backend: &Backend,
    caller: &Caller,
    request: wire::GetStatementResultV2Request,
) -> Result<wire::GetStatementResultV2Response> {
    let ResultPage { columns, rows, total_rows, next_token } = backend.redshift.statement_result(
        caller,
        split_id(&request.id),
        request.next_token.as_deref(),
        true,
    )?;
    let quoted = |text: String| {
        if text.is_empty() || text.contains([',', '"', '\r', '\n']) {
            format!("\"{}\"", text.replace('"', "\"\""))
        } else {
            text
        }
    };
    let line = |row: Vec<Option<String>>| {
        Vec::from_iter(row.into_iter().map(|it| it.map(quoted).unwrap_or_default())).join(",")
            + "\r\n"
    };
    let header = request
        .next_token
        .is_none()
        .then(|| columns.iter().map(|it| Some(it.name.clone())).collect());
    Ok(wire::GetStatementResultV2Response {
        records: vec![wire::QueryRecords {
            csv_records: Some(header.into_iter().chain(rows).map(line).collect()),
        }],
        column_metadata: Some(metadata(columns)),
        total_num_rows: Some(total_rows),
        result_format: Some("CSV".into()),
        next_token,
    })
}
