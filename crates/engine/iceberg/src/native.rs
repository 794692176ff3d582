//! Redshift's native tables. Their pointers are in a session's transaction, and not in the Data Catalog.

use iceberg::spec::Schema;
use lakebinder_catalog::OpenTable;
use lakebinder_model::{Caller, Result, Timestamp};

use crate::definition::Mirrored;
use crate::document::Refs;
use crate::{Document, Iceberg, IcebergTable, NewTable, TableFiles, updates_to_schema};

impl Iceberg {
    /// Writes the metadata of an empty table, and returns its URL.
    pub fn create_native(
        &self,
        caller: &Caller,
        open: OpenTable,
        schema: Schema,
    ) -> Result<String> {
        let mut new = NewTable::new(schema);
        new.properties.insert("write.metadata.previous-versions-max".into(), "1".into());
        let location = open.table.definition.location().unwrap_or_default().to_owned();
        let metadata = new.metadata(location, uuid::Uuid::new_v4(), Timestamp::now())?;
        let url = Mirrored::of(&metadata).next_file(&open.table.definition);
        let files = TableFiles::of_stored(self, caller, open, None);
        let mut written = files.nothing_written();
        files.write(
            &url,
            Document::of_table(&url, &metadata, &Refs::new())?.json.as_bytes(),
            &mut written,
        )?;
        written.keep();
        Ok(url)
    }
}

impl IcebergTable {
    /// Writes the metadata of a native table with other columns, and returns its URL.
    pub fn with_native_schema(&self, schema: Schema) -> Result<String> {
        let updates = Vec::from_iter(updates_to_schema(self.document.table()?, schema));
        Ok(self.files.iceberg.finish_commit(self.draft(&updates)?).file.clone())
    }
}
