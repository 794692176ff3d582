//! Crawlers, from files to tables that SQL reads.

use lakebinder_testkit::{Client, TestServer, Value, json, pluck, wait_for};

const CRAWL: &[&str] = &["glue:*", "s3:GetObject", "s3:ListBucket"];

fn named() -> Value {
    json!({"Name": "nightly"})
}

/// Creates a crawler of the folder `db`, whose role may take `actions`.
fn create_crawler(server: &TestServer, actions: &[&str]) -> Client {
    let root = server.create_database("db");
    root.create_role("crawler", actions);
    let target = json!({"Path": server.lake().location("db"), "Exclusions": ["**.bak"]});
    let crawler = json!({
        "Name": "nightly", "Role": "crawler", "DatabaseName": "db", "Targets": {"S3Targets": [target]},
        "SchemaChangePolicy": {"DeleteBehavior": "DELETE_FROM_DATABASE"},
    });
    root.call("glue:CreateCrawler", &crawler);
    root
}

fn last_crawl(root: &Client) -> Value {
    wait_for("the crawl", || {
        let mut crawler = root.call("glue:GetCrawler", &named())["Crawler"].take();
        (crawler["State"] == "READY").then(|| crawler["LastCrawl"].take())
    })
}

#[track_caller]
fn crawl(root: &Client) {
    root.call("glue:StartCrawler", &named());
    let last = last_crawl(root);
    assert_eq!(last["Status"], "SUCCEEDED", "{last}");
}

fn write_two_tables(server: &TestServer) {
    server.lake().write("db/orders/day=1/a.csv", "id,item\n1,tea\n2,jam\n");
    server.lake().write("db/events/a.json", r#"{"kind": "click", "at": {"x": 1}}"#);
}

#[test]
fn a_crawl_creates_tables_and_the_next_follows_their_files() {
    let server = TestServer::start();
    let (root, lake) = (create_crawler(&server, CRAWL), server.lake());
    write_two_tables(&server);
    lake.write("db/orders/day=1/old.bak", "id,item\n9,excluded\n");
    crawl(&root);
    assert_eq!(root.run("SELECT * FROM orders ORDER BY id"), ["1|tea|1", "2|jam|1"]);
    assert_eq!(root.run("SELECT * FROM events"), ["click|{x=1}"]);

    lake.write("db/orders/day=2/a.csv", "item,id,price\npot,3,2.5\n");
    lake.remove("db/events");
    crawl(&root);
    assert_eq!(root.run("SHOW TABLES"), ["orders"]);
    let rows = root.run("SELECT id, item, price, day FROM orders WHERE id > 1 ORDER BY id");
    assert_eq!(rows, ["2|jam|NULL|1", "3|pot|2.5|2"]);
}

#[test]
fn sql_reads_text_files_as_the_crawl_understood_them() {
    let server = TestServer::start();
    let (root, lake) = (create_crawler(&server, CRAWL), server.lake());
    let utf16 = "\u{feff}code\tcity\n1\té\n2\tb\n".encode_utf16().flat_map(u16::to_le_bytes);
    lake.write("db/wide/a.tsv", Vec::from_iter(utf16));
    lake.write("db/report/a.csv", "Report\n\nid;price\n1;2,5\n\n2;N/A\n");
    lake.write("db/quoted/a.csv", "n,note\n1,\"a, \"\"b\"\"\nc\"\n2,d\n");
    lake.write(
        "db/documents/a.json",
        "[\n {\"a\": 1, \"B\": {\"c\": [1, 2]}},\n {\"a\": \"x\"}\n]",
    );
    lake.write(
        "db/tree/a.xml",
        r#"<r><row k="1"><w>a &amp; b</w></row><row k="2"><w>c</w></row></r>"#,
    );
    crawl(&root);
    for (table, rows) in [
        ("wide", ["1|é", "2|b"]),
        ("report", ["1|2.5", "2|NULL"]),
        ("quoted", ["1|a, \"b\"\nc", "2|d"]),
        ("documents", ["1|{c=[1, 2]}", "x|NULL"]),
        ("tree", ["1|a & b", "2|c"]),
    ] {
        assert_eq!(root.run(&format!("SELECT * FROM {table} ORDER BY 1")), rows);
    }
}

#[test]
fn a_started_crawl_holds_its_crawler_until_a_node_runs_it() {
    let mut server = TestServer::builder().flags(&["--max-crawls", "0"]).start();
    let root = create_crawler(&server, CRAWL);
    write_two_tables(&server);
    root.call("glue:StartCrawler", &named());
    for operation in ["glue:StartCrawler", "glue:UpdateCrawler", "glue:DeleteCrawler"] {
        assert_eq!(root.try_call(operation, &named()).unwrap_err().code, "CrawlerRunningException");
    }
    assert_eq!(root.run("SHOW TABLES"), [""; 0]);
    server.restart_with(&[]);
    assert_eq!(last_crawl(&root)["Status"], "SUCCEEDED");
    assert_eq!(root.run("SHOW TABLES"), ["events", "orders"]);
    let crawls = root.call("glue:ListCrawls", &json!({"CrawlerName": "nightly"}));
    assert_eq!(pluck(&crawls["Crawls"], "/State"), ["COMPLETED"]);
}

#[test]
fn a_stopped_crawl_is_cancelled_and_the_crawler_can_run_again() {
    let mut server = TestServer::builder().flags(&["--max-crawls", "0"]).start();
    let root = create_crawler(&server, CRAWL);
    write_two_tables(&server);
    let stop = || root.try_call("glue:StopCrawler", &named());
    assert_eq!(stop().unwrap_err().code, "CrawlerNotRunningException");
    root.call("glue:StartCrawler", &named());
    stop().unwrap();
    assert_eq!(stop().unwrap_err().code, "CrawlerStoppingException");
    server.restart_with(&[]);
    assert_eq!(last_crawl(&root)["Status"], "CANCELLED");
    assert_eq!(root.run("SHOW TABLES"), [""; 0]);
    crawl(&root);
    assert_eq!(root.run("SHOW TABLES"), ["events", "orders"]);
}

#[test]
fn a_crawl_has_only_its_roles_permissions() {
    let server = TestServer::start();
    let root = create_crawler(&server, &["glue:*"]);
    write_two_tables(&server);
    root.call("glue:StartCrawler", &named());
    let last = last_crawl(&root);
    assert_eq!(last["Status"], "FAILED");
    assert!(last["ErrorMessage"].to_string().contains("s3:"), "{last}");
    assert_eq!(root.run("SHOW TABLES"), [""; 0]);
}
