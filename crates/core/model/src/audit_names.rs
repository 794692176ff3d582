//! Names audit events after the equivalent AWS call, whichever frontend caused them.

use crate::{Action, AuditEvent, CallRecord, Change, RequestContext, Subject};

impl Change {
    /// The service and the name of the single call that makes it, where other calls make it too.
    fn call(&self) -> Option<(&'static str, String)> {
        let glue = |noun: &str| Some(("glue", format!("{:?}{noun}", self.action)));
        let lake = |name: &str| Some(("lakeformation", name.to_owned()));
        match (self.subject, self.action) {
            (Subject::Database, _) => glue("Database"),
            (Subject::Table, _) => glue("Table"),
            (Subject::TableVersion, _) => glue("TableVersion"),
            (Subject::Partition, _) => glue("Partition"),
            (Subject::PartitionIndex, _) => glue("PartitionIndex"),
            (Subject::Function, _) => glue("UserDefinedFunction"),
            (Subject::Statistics, _) if self.partitions.is_empty() => {
                glue("ColumnStatisticsForTable")
            }
            (Subject::Statistics, _) => glue("ColumnStatisticsForPartition"),
            (Subject::ViewValidation, Action::Create) => Some(("glue", "UpdateTable".into())),
            (Subject::PreparedStatement, action) => {
                Some(("athena", format!("{action:?}PreparedStatement")))
            }
            (Subject::Grant, Action::Delete) => lake("RevokePermissions"),
            (Subject::Grant, _) => lake("GrantPermissions"),
            (Subject::LakeSettings, _) => lake("PutDataLakeSettings"),
            _ => None,
        }
    }

    /// As in `glue:DeleteTable`. `None` if `request` is that very call, or its batch form.
    pub fn action_under(&self, request: &RequestContext) -> Option<String> {
        let (service, name) = self.call()?;
        let is_own = request.service == service && without_batch(&request.operation) == name;
        let is_batch = self.subject == Subject::Partition && self.partitions.len() > 1;
        (!is_own).then(|| format!("{service}:{}{name}", if is_batch { "Batch" } else { "" }))
    }
}

impl CallRecord {
    /// Its service and its name.
    pub fn name(&self) -> (&str, &str) {
        let own = self.action.as_deref().and_then(|it| it.split_once(':'));
        own.unwrap_or((&self.request.service, &self.request.operation))
    }

    /// In every frontend, the names of read operations start with one of these words.
    pub fn is_read(&self) -> bool {
        const READ_PREFIXES: [&str; 17] = [
            "get",
            "head",
            "list",
            "describe",
            "search",
            "batchget",
            "query",
            "check",
            "lookup",
            "load",
            "explain",
            "validate",
            "show",
            "fetch",
            "assumerole",
            "set_ugi",
            "partition_name",
        ];
        let name = self.name().1;
        let starts_with =
            |start: &&str| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        READ_PREFIXES.iter().any(starts_with) || name.ends_with("Exists")
    }
}

impl AuditEvent {
    /// The services and names that it is found by: its own, and those of the call that caused it.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let ((service, name), request) = (self.call.name(), &self.call.request);
        let is_caused = self.call.action.is_some();
        // The start of a query has a record of its own.
        let cause = (is_caused && request.service != "athena")
            .then_some((request.service.as_str(), request.operation.as_str()));
        let single = is_caused.then(|| (service, without_batch(name)));
        [Some((service, name)), single, cause].into_iter().flatten()
    }
}

fn without_batch(name: &str) -> &str {
    name.strip_prefix("Batch").unwrap_or(name)
}
