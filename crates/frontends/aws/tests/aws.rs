//! The AWS APIs: signatures, Glue's calls, the audit, validation of views, and events.

#![allow(clippy::unwrap_used)]

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lakebinder_testkit::{Client, QUERY_ACTIONS, TestServer, Value, json, pluck, wait_for};

const WEBHOOK_SECRET: &str = "a-secret-of-the-receiver";

fn table(description: &str) -> Value {
    let keys = [json!({"Name": "day", "Type": "int"})];
    let input = json!({"Name": "t", "Description": description, "PartitionKeys": keys});
    json!({"DatabaseName": "db", "TableInput": input})
}

fn named(name: &str) -> Value {
    json!({"DatabaseName": "db", "Name": name})
}

fn add_partition(client: &Client, day: &str) {
    let input =
        json!({"DatabaseName": "db", "TableName": "t", "PartitionInput": {"Values": [day]}});
    client.call("glue:CreatePartition", &input);
}

fn audit(root: &Client, search: Value) -> Value {
    root.call("lakebinder:SearchAudit", &search)["Records"].take()
}

#[test]
fn a_table_keeps_its_versions_and_partitions_through_a_restart() {
    let mut server = TestServer::start();
    let root = server.create_database("db");
    root.call("glue:CreateTable", &table("first"));
    let mut update = table("second");
    update["VersionId"] = "0".into();
    root.call("glue:UpdateTable", &update);
    let stale = root.try_call("glue:UpdateTable", &update).unwrap_err();
    assert_eq!(stale.code, "ConcurrentModificationException");
    ["2", "9", "10"].iter().for_each(|day| add_partition(&root, day));
    server.restart();

    let mut input = json!({"DatabaseName": "db", "TableName": "t"});
    let versions = root.call("glue:GetTableVersions", &input);
    assert_eq!(pluck(&versions["TableVersions"], "/Table/Description"), ["second", "first"]);
    input["Expression"] = "day > 2".into();
    let mut days = pluck(&root.call("glue:GetPartitions", &input)["Partitions"], "/Values/0");
    days.sort();
    assert_eq!(days, ["10", "9"]);
}

#[test]
fn a_wrong_call_is_refused_by_name() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.call("glue:CreateTable", &table("first"));
    let input = |table: Value| json!({"DatabaseName": "db", "TableInput": table});
    for (operation, input, code, text) in [
        ("CreateTable", table("again"), "AlreadyExists", ""),
        ("GetTable", named("absent"), "EntityNotFound", ""),
        ("GetTable", json!({"Name": "t"}), "Validation", "databaseName"),
        (
            "CreateTable",
            input(json!({"Name": "u", "Retention": "soon"})),
            "Serialization",
            "retention",
        ),
        ("CreateTable", input(json!({"Name": "u", "Colour": "red"})), "InvalidInput", "colour"),
        ("Shine", json!({}), "UnknownOperation", "Shine"),
    ] {
        let error = root.try_call(&format!("glue:{operation}"), &input).unwrap_err();
        error.assert_is(&format!("{code}Exception"), text);
    }
    assert_eq!(root.run("SHOW TABLES"), ["t"]);
}

#[test]
fn a_request_needs_a_known_key_and_cannot_be_altered() {
    let server = TestServer::start();
    let (root, db) = (server.create_database("db"), json!({"Name": "db"}));
    let (mut unknown_key, mut wrong_secret) = (root.clone(), root.clone());
    (unknown_key.credentials.id, wrong_secret.credentials.secret) =
        ("UNKNOWN".into(), "wrong".into());
    let signed = |client: &Client| client.api_request("glue:GetDatabase", &db).signed();
    let delete = "AWSGlue.DeleteDatabase";
    for (request, code) in [
        (signed(&unknown_key), "UnrecognizedClient"),
        (signed(&wrong_secret), "InvalidSignature"),
        (signed(&root).body(r#"{"Name":"xy"}"#), "InvalidSignature"),
        (signed(&root).header("x-amz-target", delete), "InvalidSignature"),
        (
            server.request("POST", "/").header("x-amz-target", delete).json(&db),
            "MissingAuthenticationToken",
        ),
    ] {
        assert_eq!(request.send().error().code, format!("{code}Exception"));
    }
    assert_eq!(signed(&root).send().ok().json()["Database"]["Name"], "db");
}

#[test]
fn a_call_needs_both_iam_and_a_grant() {
    let server = TestServer::start();
    server.govern();
    let root = server.create_database("db");
    root.call("glue:CreateTable", &table("first"));
    let (granted, allowed) = (root.create_user("ann", &[]), root.create_role("bo", &["glue:*"]));
    let refusal = |client: &Client| client.try_call("glue:GetTable", &named("t")).unwrap_err();
    root.grant(&granted, &["DESCRIBE"], &json!({"Table": named("t")}));
    refusal(&granted).assert_is("AccessDeniedException", "glue:GetTable");
    refusal(&allowed).assert_is("AccessDeniedException", "Lake Formation");
    root.grant(&allowed, &["DESCRIBE"], &json!({"Table": named("t")}));
    assert_eq!(allowed.call("glue:GetTable", &named("t"))["Table"]["Description"], "first");
}

#[test]
fn the_audit_has_changes_and_denials_with_their_callers() {
    let server = TestServer::start();
    let root = server.create_database("db");
    let (ann, bo) = (root.create_user("ann", &["glue:*"]), root.create_user("bo", &[]));
    ann.call("glue:CreateTable", &table("first"));
    bo.try_call("glue:DeleteTable", &named("t")).unwrap_err();
    root.run("DROP TABLE t");
    let changes = audit(&root, json!({"Resource": "db.t", "OnlyChanges": true}));
    assert_eq!(pluck(&changes, "/eventName"), ["DeleteTable", "CreateTable"]);
    assert_eq!(pluck(&changes, "/userIdentity/arn"), [&*root.arn, &ann.arn]);
    let denial = wait_for("the denial's record", || {
        audit(&root, json!({"Principal": "user/bo", "OnlyErrors": true})).get(0).cloned()
    });
    assert_eq!(
        [&denial["eventName"], &denial["errorCode"]],
        ["DeleteTable", "AccessDeniedException"]
    );
}

#[test]
fn a_querys_result_pages_and_is_only_its_callers() {
    let server = TestServer::start();
    let [ann, bo] = ["ann", "bo"].map(|name| server.root().create_user(name, QUERY_ACTIONS));
    let numbers = ann.run("SELECT x FROM UNNEST(sequence(1, 2500)) t(x) ORDER BY x");
    assert_eq!(numbers, Vec::from_iter((1..=2500).map(|it| it.to_string())));
    let id = ann.call("athena:ListQueryExecutions", &json!({}))["QueryExecutionIds"][0].take();
    let refused = bo.try_call("athena:GetQueryResults", &json!({"QueryExecutionId": id}));
    assert_eq!(refused.unwrap_err().code, "AccessDeniedException");
}

#[test]
fn a_view_waits_for_a_node_that_validates_it() {
    let mut server = TestServer::builder().flags(&["--no-view-validation"]).start();
    server.govern();
    let root = server.create_database("db");
    root.run("CREATE TABLE people AS SELECT 7 AS id");
    let definer = root.create_role("definer", QUERY_ACTIONS);
    root.grant(&definer, &["CREATE_TABLE"], &json!({"Database": {"Name": "db"}}));
    let grant = json!({
        "Principal": {"DataLakePrincipalIdentifier": definer.arn}, "Resource": {"Table": named("people")},
        "Permissions": ["SELECT"], "PermissionsWithGrantOption": ["SELECT"],
    });
    root.call("lakeformation:GrantPermissions", &grant);
    let connection = json!({
        "Name": "checker", "ConnectionType": "VIEW_VALIDATION_ATHENA",
        "ConnectionProperties": {"WORKGROUP_NAME": "primary"},
    });
    root.call("glue:CreateConnection", &json!({"ConnectionInput": connection}));
    for (name, text) in [("good", "SELECT id FROM db.people"), ("bad", "SELECT di FROM db.people")]
    {
        let athena = json!({
            "Dialect": "ATHENA", "DialectVersion": "3", "ViewOriginalText": text, "ValidationConnection": "checker",
        });
        let view = json!({"Name": name, "ViewDefinition": {"Representations": [athena]}});
        definer.call("glue:CreateTable", &json!({"DatabaseName": "db", "TableInput": view}));
    }
    let state =
        |name| definer.call("glue:GetTable", &named(name))["Table"]["Status"]["State"].take();
    assert_eq!(state("good"), "QUEUED");
    assert_eq!(definer.try_run("SELECT * FROM good").unwrap_err().code, "INVALID_VIEW");

    server.restart_with(&[]);
    let outcome = |name| {
        wait_for("the validation", || {
            Some(state(name)).filter(|it| it != "QUEUED" && it != "IN_PROGRESS")
        })
    };
    assert_eq!([outcome("good"), outcome("bad")], ["SUCCESS", "FAILED"]);
    assert_eq!(definer.run("SELECT * FROM good"), ["7"]);
}

/// Takes one request, checks its signature, and answers with `status`.
fn receive(receiver: &TcpListener, status: u16) -> Value {
    let (stream, _) = wait_for("an event", || receiver.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty());
    let headers: HashMap<_, _> = lines
        .filter_map(|it| {
            it.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()))
        })
        .collect();
    let body =
        std::io::read_to_string(reader.take(headers["content-length"].parse().unwrap())).unwrap();
    let signed = format!("{}.{}.{body}", headers["webhook-id"], headers["webhook-timestamp"]);
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes()),
        signed.as_bytes(),
    );
    assert_eq!(headers["webhook-signature"], format!("v1,{}", BASE64_STANDARD.encode(tag)));
    let answer = format!("HTTP/1.1 {status} -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    (&stream).write_all(answer.as_bytes()).unwrap();
    serde_json::from_str(&body).unwrap()
}

#[test]
fn a_webhook_gets_signed_events_in_order_and_a_refused_one_again() {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    receiver.set_nonblocking(true).unwrap();
    let server = TestServer::builder()
        .flags(&["--webhook", &format!("http://{}/hook", receiver.local_addr().unwrap())])
        .variable("LAKEBINDER_WEBHOOK_SECRET", WEBHOOK_SECRET)
        .start();
    let root = server.create_database("db");
    root.call("glue:CreateTable", &table("first"));
    add_partition(&root, "1");
    root.call("glue:DeleteTable", &named("t"));

    let refused = receive(&receiver, 500);
    let mut events = Vec::new();
    // Delivery is at least once, so an event may come twice.
    while events.len() < 4 {
        events.push(receive(&receiver, 200));
        events.dedup();
    }
    assert_eq!(events[0], refused);
    let changes = pluck(&events.into(), "/detail/typeOfChange");
    assert_eq!(changes, ["CreateDatabase", "CreateTable", "CreatePartition", "DeleteTable"]);
}
