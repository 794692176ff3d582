//! A query's whole result as a file for a spreadsheet, a page at a time.

use std::sync::Arc;

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::sql::{cells, data_rows, is_numeric};
use crate::context::{PageContext, Reply};
use crate::json::Json;

/// Without it, Excel takes the file for a local encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn cell(text: Option<&str>, is_number: bool) -> String {
    let Some(text) = text else { return String::new() };
    let could_run = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = is_number && text.parse::<f64>().is_ok_and(f64::is_finite);
    format!("\"{}{}\"", if could_run && !is_number { "'" } else { "" }, text.replace('"', "\"\""))
}

fn lines(page: &Value, is_first: bool) -> String {
    let columns = page.list("ResultSet.ResultSetMetadata.ColumnInfo");
    // Readers pass over an empty line.
    let line = |cells: Vec<String>| {
        if cells == [""] { "\"\"\r\n".into() } else { cells.join(",") + "\r\n" }
    };
    let header = is_first.then(|| {
        BYTE_ORDER_MARK.to_owned()
            + &line(columns.iter().map(|it| cell(it["Name"].as_str(), false)).collect())
    });
    let row = |row: &Value| {
        line(
            cells(row, columns.len())
                .iter()
                .zip(columns)
                .map(|(it, column)| cell(it["VarCharValue"].as_str(), is_numeric(column)))
                .collect(),
        )
    };
    header.into_iter().chain(data_rows(page, is_first).iter().map(row)).collect()
}

pub(crate) fn download(context: &PageContext) -> Result<Reply> {
    let (console, caller, id) =
        (Arc::clone(&context.console), context.caller()?, context.get("id").to_owned());
    let fetch = move |token: Value| {
        console.call(
            &caller,
            "athena:GetQueryResults",
            json!({"QueryExecutionId": id, "NextToken": token}),
        )
    };
    let mut first = fetch(Value::Null)?;
    let mut token = first["NextToken"].take();
    let rest = std::iter::from_fn(move || {
        let page = fetch(Some(token.take()).filter(|it| !it.is_null())?);
        Some(page.map(|mut page| {
            token = page["NextToken"].take();
            lines(&page, false)
        }))
    });
    Ok(Reply::Csv(Box::new(std::iter::once(Ok(lines(&first, true))).chain(rest))))
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn a_cell_is_quoted_and_cannot_run_as_a_formula() {
        assert_eq!(cell(Some("a \"b\", c"), false), r#""a ""b"", c""#);
        assert_eq!((cell(None, false).as_str(), cell(Some(""), false).as_str()), ("", "\"\""));
        for formula in ["=1+1", " @a", "-1", "\tx", "＝1"] {
            assert_eq!(cell(Some(formula), false), format!("\"'{formula}\""));
        }
        assert_eq!(cell(Some("-1.5"), true), "\"-1.5\"");
        assert_eq!(cell(Some("-Infinity"), true), "\"'-Infinity\"");
    }
}
