//! URLs of pages. Names go in the query, where any text is safe.

use std::fmt;

use serde_json::Value;

use crate::ROOT;
use crate::json::Json;

#[derive(Clone)]
pub(crate) struct Link {
    path: String,
    query: Vec<(String, String)>,
}

impl Link {
    pub fn to(path: &str) -> Self {
        Self { path: path.to_owned(), query: Vec::new() }
    }

    /// An empty value takes the parameter out.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.query.retain(|(own, _)| own != name);
        self.query.extend(Some((name.to_owned(), value.to_string())).filter(|it| !it.1.is_empty()));
        self
    }

    /// Takes a database or a table in any of the API's shapes.
    pub fn to_object(named: &Value) -> Self {
        let table = Some(named.text("TableName"))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| named.text("Name"));
        match named.text("DatabaseName") {
            database if database.is_empty() => Self::to("/database").with("db", table),
            database if table.is_empty() => Self::to("/database").with("db", database),
            database => Self::to("/table").with("db", database).with("table", table),
        }
        .with("catalog", named.text("CatalogId") + &named.text("TableCatalogId"))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        write!(f, "{ROOT}{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}
