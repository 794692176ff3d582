//! Statements that make a table or a view again.

use lakebinder_model::{Column, Properties, Table};
use lakebinder_sql_syntax::{ErrorCode, Result};

pub(super) fn name(text: &str) -> String {
    format!("`{}`", text.replace('`', "``"))
}

pub(super) fn string(text: &str) -> String {
    let escaped = |character: char| match character {
        '\\' | '\'' => format!("\\{character}"),
        '\t' => "\\t".into(),
        '\n' => "\\n".into(),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    format!("'{}'", text.chars().map(escaped).collect::<String>())
}

pub(super) fn list(opening: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| format!("{opening}(\n  {})", items.join(",\n  ")))
}

fn properties(opening: &str, all: &Option<Properties>) -> Option<String> {
    let own =
        all.iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "EXTERNAL" | "comment"));
    list(opening, own.map(|(key, value)| format!("{}={}", string(key), string(value))))
}

pub(super) fn column(column: &Column) -> String {
    let comment = column
        .comment
        .as_deref()
        .filter(|it| !it.is_empty())
        .map(|it| format!(" COMMENT {}", string(it)));
    // The type is the one part that goes in unquoted, so it must be a type and nothing more.
    let written = column.r#type.as_deref().unwrap_or_default();
    let kind = if lakebinder_sql_syntax::is_hive_type(written) {
        written.to_owned()
    } else {
        name(written)
    };
    format!("{} {kind}{}", name(&column.name), comment.unwrap_or_default())
}

pub(super) fn table(table: &Table) -> Result<Vec<String>> {
    let definition = &table.definition;
    if definition.is_view() {
        return ErrorCode::NotSupported.err("It is a view; use SHOW CREATE VIEW");
    }
    let layout = definition.storage.clone().unwrap_or_default().layout;
    let serde = layout.serde_info.clone().unwrap_or_default();
    let buckets = layout.bucket_columns.as_ref().filter(|columns| !columns.is_empty());
    let clause =
        |words: &str, text: Option<&str>| text.map(|text| format!("{words}\n  {}", string(text)));
    let clauses = [
        list(
            &format!(
                "CREATE EXTERNAL TABLE {}.{}",
                name(table.database.as_str()),
                name(table.name.as_str())
            ),
            definition.columns().iter().map(column),
        ),
        definition.description.as_deref().map(|text| format!("COMMENT {}", string(text))),
        list("PARTITIONED BY ", definition.keys().iter().map(column)),
        buckets
            .and_then(|all| list("CLUSTERED BY ", all.iter().map(|it| name(it))))
            .map(|it| format!("{it}\nINTO {} BUCKETS", layout.number_of_buckets)),
        clause("ROW FORMAT SERDE", serde.serialization_library.as_deref()),
        properties("WITH SERDEPROPERTIES ", &serde.parameters),
        clause("STORED AS INPUTFORMAT", layout.input_format.as_deref()),
        layout
            .input_format
            .as_ref()
            .and(clause("OUTPUTFORMAT", layout.output_format.as_deref().or(Some("")))),
        clause("LOCATION", definition.location()),
        properties("TBLPROPERTIES ", &definition.parameters),
    ];
    Ok(clauses.iter().flatten().flat_map(|clause| clause.lines()).map(String::from).collect())
}

pub(super) fn view(view: &Table, sql: &str) -> Vec<String> {
    let quoted =
        |name: &lakebinder_model::Name| format!("\"{}\"", name.as_str().replace('"', "\"\""));
    let name = format!("{}.{}", quoted(&view.database), quoted(&view.name));
    let start = match view.definition.view {
        Some(_) => format!("CREATE PROTECTED MULTI DIALECT VIEW {name} SECURITY DEFINER AS"),
        None => format!("CREATE VIEW {name} AS"),
    };
    [start].into_iter().chain(sql.lines().map(String::from)).collect()
}
