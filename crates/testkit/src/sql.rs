//! Runs SQL through Athena's API.

use serde_json::{Value, json};

use crate::{ApiError, Client, wait_for};

/// What a statement returned.
#[derive(Debug, Default)]
pub struct QueryResult {
    /// The names of the columns.
    pub names: Vec<String>,
    /// The types of the columns, such as `bigint` or `decimal(5,2)`.
    pub types: Vec<String>,
    /// The rows, without a header. NULL is `None`.
    pub rows: Vec<Vec<Option<String>>>,
}

impl QueryResult {
    /// Each row as one line, such as `1|tea|NULL`.
    pub fn lines(&self) -> Vec<String> {
        let line = |row: &Vec<Option<String>>| {
            Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or("NULL"))).join("|")
        };
        self.rows.iter().map(line).collect()
    }
}

impl Client {
    /// The same principal, with a default database for its SQL. Its new users and roles inherit that.
    #[must_use]
    pub fn in_database(&self, name: &str) -> Client {
        Client { database: Some(name.to_owned()), ..self.clone() }
    }

    /// Runs a statement, and returns its [lines](QueryResult::lines). Panics if it fails.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        match self.try_run(sql) {
            Ok(result) => result.lines(),
            Err(error) => panic!("{sql} failed with {error}"),
        }
    }

    /// Runs a statement to its end, and reads every page of its result.
    pub fn try_run(&self, sql: &str) -> Result<QueryResult, ApiError> {
        let mut input = json!({"QueryString": sql});
        if let Some(database) = &self.database {
            input["QueryExecutionContext"] = json!({"Database": database});
        }
        let id = self.try_call("athena:StartQueryExecution", &input)?;
        let status = wait_for("the query to end", || {
            let mut output = self.call("athena:GetQueryExecution", &id);
            let status = output["QueryExecution"]["Status"].take();
            (status["State"] != "QUEUED" && status["State"] != "RUNNING").then_some(status)
        });
        if status["State"] == "SUCCEEDED" {
            return self.results(id);
        }
        let reason = text(&status["StateChangeReason"]).unwrap_or_default();
        let (code, message) = reason.split_once(": ").unwrap_or(("", &reason));
        Err(ApiError { status: 200, code: code.to_owned(), message: message.to_owned() })
    }

    fn results(&self, mut input: Value) -> Result<QueryResult, ApiError> {
        let mut result = QueryResult::default();
        loop {
            let page = self.try_call("athena:GetQueryResults", &input)?;
            let columns = &page["ResultSet"]["ResultSetMetadata"]["ColumnInfo"];
            result.names = items(columns).filter_map(|it| text(&it["Name"])).collect();
            result.types = items(columns).filter_map(type_name).collect();
            let cells =
                |row: &Value| items(&row["Data"]).map(|it| text(&it["VarCharValue"])).collect();
            result.rows.extend(items(&page["ResultSet"]["Rows"]).map(cells));
            match page.get("NextToken") {
                Some(token) => input["NextToken"] = token.clone(),
                None => break,
            }
        }
        // The result of a SELECT starts with a header, and that of a SHOW does not.
        let header = Vec::from_iter(result.names.iter().cloned().map(Some));
        if result.rows.first() == Some(&header) {
            result.rows.remove(0);
        }
        Ok(result)
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn type_name(column: &Value) -> Option<String> {
    Some(match column["Type"].as_str()? {
        "decimal" => format!("decimal({},{})", column["Precision"], column["Scale"]),
        name => name.to_owned(),
    })
}
