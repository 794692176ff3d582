//! Files in each kind of storage: a folder, an embedded bucket, and an external object store.

use std::os::unix::fs::symlink;

use lakebinder_testkit::{Client, TestServer};

/// Writes and reads a Hive table and an Iceberg table in a new database at `location`.
fn write_and_read(root: &Client, location: &str) {
    let root = root.in_database("db");
    root.run(&format!("CREATE DATABASE db LOCATION '{location}'"));
    root.run("CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT * FROM (VALUES (1, 'a b'), (2, 'c/é')) v(n, k)");
    root.run("INSERT INTO t VALUES (3, 'a b')");
    root.run(&format!(
        "CREATE EXTERNAL TABLE u (n int) PARTITIONED BY (k string) STORED AS PARQUET LOCATION '{location}/t'"
    ));
    root.run("MSCK REPAIR TABLE u");
    root.run("CREATE TABLE i WITH (table_type = 'ICEBERG') AS SELECT * FROM u");
    assert_eq!(root.run("SELECT * FROM i ORDER BY n"), ["1|a b", "2|c/é", "3|a b"]);
}

/// The first server's bucket `lake` is the external store of the second, which may use `inside/`.
fn store_and_server() -> (TestServer, TestServer) {
    let store = TestServer::start();
    store.root().s3("PUT", "/lake").send().ok();
    let key = store.root().create_user("server", &["s3:*"]).credentials;
    let server = TestServer::builder()
        .flags(&["--lake", "s3://lake/inside", "--s3-endpoint", &store.endpoint()])
        .flags(&["--sts-endpoint", "off"])
        .variable("LAKEBINDER_S3_ACCESS_KEY_ID", &key.id)
        .variable("LAKEBINDER_S3_SECRET_ACCESS_KEY", &key.secret)
        .start();
    (store, server)
}

#[test]
fn tables_live_in_a_folder() {
    let server = TestServer::start();
    write_and_read(&server.root(), &server.lake().location("db"));
    assert_eq!(server.lake().files("db/t").len(), 3);
}

#[test]
fn tables_live_in_an_embedded_bucket() {
    let server = TestServer::start();
    server.root().s3("PUT", "/lake").send().ok();
    write_and_read(&server.root(), "s3://lake/db");
    assert_eq!(server.root().s3("GET", "/lake?prefix=db/t/").send().xml("Key").len(), 3);
}

#[test]
fn tables_live_in_an_external_store() {
    let (store, server) = store_and_server();
    write_and_read(&server.root(), "s3://lake/inside/db");
    assert_eq!(store.root().s3("GET", "/lake?prefix=inside/db/t/").send().xml("Key").len(), 3);
}

#[test]
fn objects_of_an_external_store_are_reached_only_under_the_lake_root() {
    let (store, server) = store_and_server();
    let (direct, through) = (store.root(), server.root());
    direct.s3("PUT", "/lake/inside-not/a").body("private").send().ok();
    through.s3("PUT", "/lake/inside/a").body("0123").send().ok();
    assert_eq!(direct.s3("GET", "/lake/inside/a").send().text(), "0123");
    assert_eq!(
        through.s3("GET", "/lake/inside/a").header("range", "bytes=1-2").send().text(),
        "12"
    );
    assert_eq!(through.s3("GET", "/lake?prefix=inside/").send().xml("Key"), ["inside/a"]);
    for method in ["GET", "PUT", "DELETE"] {
        assert_eq!(through.s3(method, "/lake/inside-not/a").send().error().code, "AccessDenied");
    }
    through.s3("DELETE", "/lake/inside/a").send().ok();
    assert_eq!(direct.s3("GET", "/lake").send().xml("Key"), ["inside-not/a"]);
}

#[test]
fn a_link_is_followed_only_inside_the_lake() {
    let (server, other) = (TestServer::start(), TestServer::start());
    let (root, lake) = (server.create_database("db"), server.lake());
    lake.write("db/t/a", "own");
    symlink(lake.location("db/t/a"), lake.location("db/t/b")).unwrap();
    root.run("CREATE EXTERNAL TABLE t (line string)");
    assert_eq!(root.run("SELECT * FROM t"), ["own", "own"]);

    other.lake().write("private", "secret");
    symlink(other.lake().location("private"), lake.location("db/t/c")).unwrap();
    assert_eq!(root.try_run("SELECT * FROM t").unwrap_err().code, "PERMISSION_DENIED");
}

#[test]
fn a_missing_folder_is_empty_but_a_missing_lake_root_is_an_error() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.run("CREATE EXTERNAL TABLE t (line string)");
    assert_eq!(root.run("SELECT count(*) FROM t"), ["0"]);
    server.lake().remove("");
    let error = root.try_run("SELECT count(*) FROM t").unwrap_err();
    assert!(error.message.contains("does not exist"), "{error}");
}
