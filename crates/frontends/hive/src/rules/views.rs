//! A multi-dialect view for two engines at once: Trino reads the original text, and Spark the expanded one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lakebinder_model::{Dialect, Error, ErrorKind, Result, Table, TableRef};
use serde_json::json;

use crate::Call;

pub(super) const PRESTO_COMMENT: &str = "Presto View";

impl Call<'_> {
    pub(super) fn show_dialects(
        &self,
        at: &TableRef,
        Table { definition, .. }: &mut Table,
    ) -> Result<()> {
        let Some(view) = definition.view.clone() else {
            let invalid = || {
                Error::new(
                    ErrorKind::InvalidState,
                    format!("The view {} has not passed its validation.", at.name),
                )
            };
            return definition.status.as_ref().map_or(Ok(()), |_| Err(invalid()));
        };
        let usable =
            |dialect| view.representations.iter().find(|it| it.dialect == dialect && !it.is_stale);
        let spark = usable(Dialect::Spark).map(|it| {
            it.expanded_text
                .clone()
                .filter(|text| !text.is_empty())
                .unwrap_or(it.original_text.clone())
        });
        // An engine quotes the text that it cannot parse.
        let spark = spark.unwrap_or("/* Dialect [SPARK] is not present, or is stale */".into());
        definition.view_original_text = Some(spark.clone());
        definition.view_expanded_text = Some(spark);
        if let Some((athena, plan)) =
            usable(Dialect::Athena).and_then(|it| Some((it, it.plan.as_ref()?)))
        {
            let columns = definition
                .columns()
                .iter()
                .zip(&plan.types)
                .map(|(it, kind)| json!({ "name": it.name, "type": kind }));
            let presto = json!({
                "originalSql": athena.original_text,
                "catalog": self.settings.trino_catalog,
                "schema": plan.database,
                "columns": Vec::from_iter(columns),
                "runAsInvoker": true,
            });
            definition.view_original_text =
                Some(format!("/* Presto View: {} */", BASE64_STANDARD.encode(presto.to_string())));
            let marks = [("presto_view", "true"), ("comment", PRESTO_COMMENT)];
            definition
                .parameters
                .get_or_insert_default()
                .extend(marks.map(|(key, value)| (key.into(), value.into())));
        }
        Ok(())
    }
}
