//! Reads the API's replies for a page. A path is member names joined by dots, and what is absent is empty.

use serde_json::Value;

use crate::link::Link;

pub(crate) trait Json {
    fn at(&self, path: &str) -> &Value;

    fn has(&self, path: &str) -> bool {
        !matches!(self.at(path), Value::Null | Value::Bool(false))
            && self.at(path) != ""
            && !self.lacks(path)
    }

    fn text(&self, path: &str) -> String {
        match self.at(path) {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(items) => Vec::from_iter(items.iter().map(|it| it.text(""))).join(", "),
            other => other.to_string(),
        }
    }

    fn list(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    /// Whether it is a list that is known to be empty.
    fn lacks(&self, path: &str) -> bool {
        self.at(path).as_array().is_some_and(Vec::is_empty)
    }

    fn pairs(&self, path: &str) -> Vec<(String, String)> {
        let members = self.at(path).as_object().into_iter().flatten();
        members.map(|(name, value)| (name.clone(), value.text(""))).collect()
    }

    /// Parameters hold numbers as text.
    fn number(&self, path: &str) -> Option<f64> {
        self.text(path).parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
    }

    fn count(&self, path: &str) -> String {
        let digits = self.number(path).map(|it| format!("{it:.0}")).unwrap_or_default();
        Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
    }

    fn bytes(&self, path: &str) -> String {
        self.number(path).map(format_size).unwrap_or_default()
    }

    /// In UTC, from seconds or from ISO 8601.
    fn time(&self, path: &str) -> String {
        let time = match self.at(path) {
            Value::String(text) => text.parse::<jiff::Timestamp>().ok(),
            other => other.as_f64().and_then(|it| jiff::Timestamp::from_second(it as i64).ok()),
        };
        time.map(|it| it.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
    }

    /// A link to the database or table that is named at `path`.
    fn link(&self, path: &str) -> Link {
        Link::to_object(self.at(path))
    }

    /// A state, in words.
    fn state(&self, path: &str) -> String {
        self.text(path).to_lowercase().replace('_', " ")
    }

    /// The class of a state's badge.
    fn tone(&self, path: &str) -> &'static str {
        match self.state(path).as_str() {
            "succeeded" | "success" | "completed" | "available" | "accepted" | "active"
            | "created" => "good",
            "failed" | "failure" | "rejected" | "deleted" => "bad",
            "running" | "queued" | "in progress" | "pending" | "stopping" | "updated"
            | "deprecated" => "busy",
            _ => "",
        }
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        path.split_terminator('.').fold(self, |value, name| &value[name])
    }
}

pub(crate) fn format_size(bytes: f64) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let step = (bytes.max(1.0).log2() / 10.0).clamp(0.0, 5.0) as usize;
    format!("{:.*} {}", usize::from(step > 0), bytes / 1024_f64.powi(step as i32), UNITS[step])
}

/// So that a request can say `None` for a member that it leaves out.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, it| !it.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
