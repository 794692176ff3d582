//! Commits, and the Glue table that mirrors an Iceberg table.

use lakebinder_testkit::{Client, TestServer, Value, json, pluck};

const CREATE: &str = "CREATE TABLE t (id int, who string) TBLPROPERTIES ('table_type' = 'ICEBERG')";

fn glue_table(root: &Client) -> Value {
    root.call("glue:GetTable", &json!({"DatabaseName": "db", "Name": "t"}))["Table"].take()
}

#[test]
fn concurrent_appends_all_commit_in_one_line_of_snapshots() {
    let server = TestServer::start();
    let root = &server.create_database("db");
    root.run(CREATE);
    std::thread::scope(|scope| {
        for id in 1..=4 {
            scope.spawn(move || root.run(&format!("INSERT INTO t (id) VALUES ({id})")));
        }
    });
    assert_eq!(root.run("SELECT id FROM t ORDER BY id"), ["1", "2", "3", "4"]);
    assert_eq!(root.run(r#"SELECT count(*) FROM "t$history" WHERE is_current_ancestor"#), ["4"]);
}

#[test]
fn the_glue_table_follows_each_commit() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.run(CREATE);
    let before = glue_table(&root)["Parameters"].take();
    root.run("ALTER TABLE t CHANGE id key bigint");
    let after = glue_table(&root);
    let columns = &after["StorageDescriptor"]["Columns"];
    assert_eq!(pluck(columns, "/Name"), ["key", "who"]);
    assert_eq!(pluck(columns, "/Type"), ["bigint", "string"]);
    assert_eq!(pluck(columns, "/Parameters/iceberg.field.id"), ["1", "2"]);
    assert_eq!(after["Parameters"]["previous_metadata_location"], before["metadata_location"]);
    assert_ne!(after["Parameters"]["metadata_location"], before["metadata_location"]);
}

#[test]
fn a_missing_data_file_fails_only_the_queries_that_need_it() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.run(CREATE);
    root.run("INSERT INTO t VALUES (1, 'ann')");
    root.run("INSERT INTO t VALUES (2, 'bo')");
    let file = root.run(r#"SELECT "$path" FROM t WHERE id = 2"#).remove(0);
    std::fs::remove_file(file.trim_start_matches("file://")).unwrap();
    assert_eq!(root.run("SELECT who FROM t WHERE id = 1"), ["ann"]);
    root.try_run("SELECT who FROM t").unwrap_err().assert_is("HIVE_BAD_DATA", "Cannot read");
}
