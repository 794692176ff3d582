//! The Iceberg REST catalog.

use lakebinder_testkit::{Client, QUERY_ACTIONS, Response, TestServer, Value, json, pluck};

const TABLES: &str = "namespaces/db/tables";
const TABLE: &str = "namespaces/db/tables/t";

fn create(client: &Client, name: &str) -> Response {
    let field = json!({"id": 1, "name": "id", "type": "long", "required": false});
    let table = json!({"name": name, "schema": {"type": "struct", "fields": [field]}});
    client.iceberg("POST", TABLES).json(&table).send()
}

fn get(client: &Client, path: &str) -> Value {
    client.iceberg("GET", path).send().ok().json()
}

/// A commit that sets a property if the table's schema has this id.
fn change(name: &str, schema_id: u32) -> Value {
    json!({
        "identifier": {"namespace": ["db"], "name": name},
        "requirements": [{"type": "assert-current-schema-id", "current-schema-id": schema_id}],
        "updates": [{"action": "set-properties", "updates": {"team": "sales"}}],
    })
}

#[track_caller]
fn assert_refused(response: Response, status: u16, code: &str) {
    let error = response.error();
    assert_eq!((error.status, &*error.code), (status, code), "{error}");
}

#[test]
fn a_namespace_is_a_glue_database() {
    let server = TestServer::start();
    let root = server.root();
    assert_eq!(get(&root, "config")["overrides"]["prefix"], "catalogs/000000000000");
    let namespace = json!({"namespace": ["db"], "properties": {"comment": "Ours"}});
    let create = || root.iceberg("POST", "namespaces").json(&namespace).send();
    create().ok();
    assert_refused(create(), 409, "AlreadyExistsException");
    let database = root.call("glue:GetDatabase", &json!({"Name": "db"}));
    assert_eq!(database["Database"]["Description"], "Ours");
    assert_eq!(get(&root, "catalogs/000000000000/namespaces")["namespaces"], json!([["db"]]));
    root.iceberg("DELETE", "namespaces/db").send().ok();
    for path in ["namespaces/db", TABLES] {
        assert_refused(root.iceberg("GET", path).send(), 404, "NoSuchNamespaceException");
    }
}

#[test]
fn a_table_is_shared_with_sql_renamed_and_purged() {
    let server = TestServer::start();
    let root = server.create_database("db");
    create(&root, "t").ok();
    assert_refused(create(&root, "t"), 409, "AlreadyExistsException");
    root.run("INSERT INTO t VALUES (1), (2)");
    assert_eq!(get(&root, TABLE)["metadata"]["snapshots"][0]["summary"]["total-records"], "2");

    let named = |name| json!({"namespace": ["db"], "name": name});
    let rename = json!({"source": named("t"), "destination": named("u")});
    root.iceberg("POST", "tables/rename").json(&rename).send().ok();
    assert_refused(root.iceberg("GET", TABLE).send(), 404, "NoSuchTableException");
    assert_eq!(root.run("SELECT sum(id) FROM u"), ["3"]);
    root.iceberg("DELETE", &format!("{TABLES}/u?purgeRequested=true")).send().ok();
    assert_eq!(server.lake().files("db"), [""; 0]);
}

#[test]
fn a_list_pages_and_leaves_out_hive_tables() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.run("CREATE EXTERNAL TABLE b (id int)");
    for name in ["a", "c", "d"] {
        create(&root, name).ok();
    }
    let first = get(&root, &format!("{TABLES}?pageSize=2&pageToken="));
    let token = first["next-page-token"].as_str().unwrap();
    let second = get(&root, &format!("{TABLES}?pageSize=2&pageToken={token}"));
    assert_eq!(pluck(&first["identifiers"], "/name"), ["a", "c"]);
    assert_eq!(pluck(&second["identifiers"], "/name"), ["d"]);
    assert_refused(root.iceberg("GET", &format!("{TABLES}/b")).send(), 404, "NoSuchTableException");
}

#[test]
fn a_commit_whose_requirement_fails_changes_no_table() {
    let server = TestServer::start();
    let root = server.create_database("db");
    create(&root, "t").ok();
    create(&root, "u").ok();
    let state = || (get(&root, TABLE), server.lake().files("db"));
    let before = state();
    let commit = |path, body: Value| root.iceberg("POST", path).json(&body).send();
    let both = |id| json!({"table-changes": [change("t", 0), change("u", id)]});
    assert_refused(commit(TABLE, change("t", 9)), 409, "CommitFailedException");
    assert_refused(commit("transactions/commit", both(9)), 409, "CommitFailedException");
    assert_refused(
        commit(TABLE, json!({"updates": [{"action": "shine"}]})),
        400,
        "BadRequestException",
    );
    assert_eq!(state(), before);
    commit("transactions/commit", both(0)).ok();
    for name in ["t", "u"] {
        assert_eq!(
            get(&root, &format!("{TABLES}/{name}"))["metadata"]["properties"]["team"],
            "sales"
        );
    }
}

#[test]
fn loading_needs_the_whole_table_and_committing_needs_more() {
    let server = TestServer::start();
    server.govern();
    let root = server.create_database("db");
    root.run("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id, 2 AS secret");
    let user = root.create_user("ann", QUERY_ACTIONS);
    let id =
        json!({"TableWithColumns": {"DatabaseName": "db", "Name": "t", "ColumnNames": ["id"]}});
    root.grant(&user, &["SELECT"], &id);
    assert_refused(user.iceberg("GET", TABLE).send(), 403, "ForbiddenException");
    root.revoke(&user, &["SELECT"], &id);
    root.grant(&user, &["SELECT"], &json!({"Table": {"DatabaseName": "db", "Name": "t"}}));
    assert_eq!(get(&user, TABLE)["metadata"], get(&root, TABLE)["metadata"]);
    assert_refused(
        user.iceberg("POST", TABLE).json(&change("t", 0)).send(),
        403,
        "ForbiddenException",
    );
    assert_refused(user.iceberg("DELETE", TABLE).send(), 403, "ForbiddenException");
}

#[test]
fn an_oauth_token_holds_as_long_as_its_key() {
    let server = TestServer::start();
    let key = server.root().create_user("ann", QUERY_ACTIONS).credentials;
    let ask = |secret| {
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &key.id),
            ("client_secret", secret),
        ];
        server.request("POST", "/iceberg/v1/oauth/tokens").form(&form).send()
    };
    let status = |token: &str| {
        let request = server.request("GET", "/iceberg/v1/namespaces");
        request.header("authorization", &format!("Bearer {token}")).send().status
    };
    assert_eq!(ask("wrong").json()["error"], "invalid_client");
    let reply = ask(&key.secret).ok().json();
    let token = reply["access_token"].as_str().unwrap();
    assert_eq!([status(token), status("made-up")], [200, 401]);
    server.root().call("iam:DeleteAccessKey", &json!({"UserName": "ann", "AccessKeyId": key.id}));
    assert_eq!(status(token), 401);
}
