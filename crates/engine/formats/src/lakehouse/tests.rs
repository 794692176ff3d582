use std::io::Read;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use super::*;
use crate::Unreadable;
use crate::binary::testing::{damaged, refused};

struct Folder(Vec<(String, Vec<u8>)>);

impl MetadataFolder for Folder {
    fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
    fn open(&self, name: &str) -> io::Result<Box<dyn Source + '_>> {
        Ok(Box::new(self.0.iter().find(|file| file.0 == name).unwrap().1.clone()))
    }
}

fn described(columns: &[Column]) -> String {
    let columns = columns.iter().map(|it| format!("{}:{}", it.name, it.r#type.as_ref().unwrap()));
    columns.collect::<Vec<_>>().join(" ")
}

fn iceberg_metadata() -> Vec<u8> {
    let list = json!({"type": "list", "element-id": 3, "element": "decimal(9, 2)"});
    let fields = json!([
        {"id": 1, "name": "At", "required": true, "type": "timestamptz", "doc": "two\nlines"},
        {"id": 2, "name": "prices", "required": false, "type": list},
    ]);
    let schemas = json!([{"schema-id": 0, "fields": []}, {"schema-id": 1, "fields": fields}]);
    json!({"format-version": 2, "location": "s3://other", "current-schema-id": 1, "schemas": schemas})
        .to_string()
        .into()
}

fn iceberg_of(names: &[&str], hint: &str) -> Result<Option<TableDefinition>, Unreadable> {
    let file = |name: &&str| {
        let mut bytes = iceberg_metadata();
        if name.contains(".gz") {
            let plain = std::mem::take(&mut bytes);
            let mut encoder = flate2::read::GzEncoder::new(&*plain, Default::default());
            encoder.read_to_end(&mut bytes).unwrap();
        }
        (format!("{name}.metadata.json"), bytes)
    };
    let hint = ("version-hint.text".into(), hint.into());
    iceberg("s3://b/t", &Folder(names.iter().map(file).chain([hint]).collect()))
}

#[test]
fn the_highest_iceberg_version_is_current() {
    for (names, hint, expected) in [
        (["v9", "v10"], "9\n", "v10"),
        (["00002-a.gz", "00001-b"], "", "00002-a.gz"),
        (["00002-a", "00002-b"], "00002-a", "00002-a"),
    ] {
        let table = iceberg_of(&names, hint).unwrap().unwrap();
        assert_eq!(
            table.parameters.unwrap()["metadata_location"],
            format!("s3://b/t/metadata/{expected}.metadata.json")
        );
        let storage = table.storage.unwrap();
        assert_eq!(storage.location.as_deref(), Some("s3://b/t"));
        assert_eq!(described(storage.columns()), "at:timestamp prices:array<decimal(9,2)>");
        let first = &storage.columns()[0];
        assert_eq!(first.comment.as_deref(), Some("two lines"));
        assert_eq!(first.parameters.as_ref().unwrap()["iceberg.field.optional"], "false");
    }
    assert_eq!(iceberg_of(&["notes"], "").unwrap(), None);
    assert!(refused(iceberg_of(&["00002-a", "00002-b"], "2")).contains("both claim"));
    assert!(refused(iceberg_of(&["v1"], "2")).contains("missing"));
}

fn delta_schema(column: &str) -> String {
    let fields = json!([{"name": "Day", "type": "date"}, {"name": column, "type": "short"}]);
    json!({"type": "struct", "fields": fields}).to_string()
}

fn commit(version: u64, column: Option<&str>) -> (String, Vec<u8>) {
    let action = match column {
        Some(column) => {
            json!({"metaData": {"schemaString": delta_schema(column), "partitionColumns": ["Day"]}})
        }
        None => json!({"add": {"path": "metaData"}}),
    };
    (format!("{version:020}.json"), format!("{{\"commitInfo\":{{}}}}\n{action}\n").into())
}

fn checkpoint(version: u64, part: &str, column: Option<&str>) -> (String, Vec<u8>) {
    let schema = "message m { optional group metaData { optional binary schemaString (STRING);
        optional group partitionColumns (LIST) { repeated group list { optional binary element (STRING); } } } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (value, level) in [(column.map(delta_schema), 2), (column.map(|_| "Day".into()), 4)] {
        let values: Vec<ByteArray> = value.iter().map(|text| text.as_str().into()).collect();
        let levels = [0, if column.is_some() { level } else { 0 }];
        let mut writer = group.next_column().unwrap().unwrap();
        writer.typed::<ByteArrayType>().write_batch(&values, Some(&levels), Some(&[0, 0])).unwrap();
        writer.close().unwrap();
    }
    group.close().unwrap();
    (format!("{version:020}.checkpoint{part}.parquet"), file.into_inner().unwrap())
}

#[test]
fn the_newest_delta_metadata_is_current() {
    let broken = (checkpoint(1, "", None).0, b"PAR1".to_vec());
    for files in [
        vec![commit(0, Some("old")), commit(1, Some("new")), commit(2, None)],
        vec![checkpoint(5, "", Some("new")), commit(6, None)],
        vec![checkpoint(5, "", Some("old")), commit(6, Some("new"))],
        vec![
            checkpoint(5, ".0000000001.0000000002", None),
            checkpoint(5, ".0000000002.0000000002", Some("new")),
        ],
        vec![commit(0, Some("new")), commit(1, None), broken],
    ] {
        let table = delta("s3://b/t", &Folder(files)).unwrap();
        assert_eq!(described(table.storage.unwrap().columns()), "new:smallint");
        assert_eq!(described(&table.partition_keys.unwrap()), "day:date");
        assert_eq!(table.parameters.unwrap()["spark.sql.sources.provider"], "delta");
    }
}

#[test]
fn an_incomplete_delta_log_is_refused() {
    for (files, cause) in [
        (vec![], "no commits"),
        (vec![commit(0, None)], "no commit has"),
        (vec![commit(0, Some("old")), commit(2, None)], "commit 1 is missing"),
    ] {
        assert!(refused(delta("s3://b/t", &Folder(files))).contains(cause), "{cause}");
    }
}

#[test]
fn damage_never_panics() {
    let metadata = ("v1.metadata.json".to_owned(), iceberg_metadata());
    for (name, bytes) in [metadata, commit(0, Some("a")), checkpoint(0, "", Some("a"))] {
        for bytes in damaged(&bytes) {
            let folder = Folder(vec![(name.clone(), bytes)]);
            assert!(!matches!(iceberg("t", &folder), Err(Unreadable::Io(_))));
            assert!(!matches!(delta("t", &folder), Err(Unreadable::Io(_))));
        }
    }
}
