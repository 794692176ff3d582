//! The console, as a browser without scripts uses it.

#![allow(clippy::unwrap_used)]

use lakebinder_testkit::{Client, Request, Response, TestServer, json, pluck};

struct Browser<'a> {
    server: &'a TestServer,
    cookie: String,
    /// Each form of the session carries this.
    token: String,
}

fn send_key(server: &TestServer, path: &str, id: &str, secret: &str) -> Response {
    server
        .request("POST", path)
        .form(&[("form", "sign-in"), ("key", id), ("secret", secret)])
        .send()
}

fn databases(server: &TestServer) -> Vec<String> {
    pluck(&server.root().call("glue:GetDatabases", &json!({}))["DatabaseList"], "/Name")
}

impl<'a> Browser<'a> {
    fn sign_in(server: &'a TestServer, who: &Client) -> Self {
        let key = &who.credentials;
        let response = send_key(server, "/console/sign-in", &key.id, &key.secret);
        let (cookie, attributes) = response.header("set-cookie").unwrap().split_once(';').unwrap();
        assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite=Lax"));
        let browser = Self { server, cookie: cookie.to_owned(), token: String::new() };
        let page = browser.get("/console/role").ok().text();
        let token = page.split_once(r#"name="token" value=""#).unwrap().1.split('"').next();
        Self { token: token.unwrap().to_owned(), ..browser }
    }

    fn get(&self, path: &str) -> Response {
        self.server.request("GET", path).header("cookie", &self.cookie).send()
    }

    fn form(&self, path: &str, name: &str, fields: &[(&str, &str)]) -> Request {
        let fields = [&[("form", name), ("token", &self.token)], fields].concat();
        self.server.request("POST", path).header("cookie", &self.cookie).form(&fields)
    }

    fn is_signed_out(&self) -> bool {
        self.get("/console").header("location").is_some_and(|it| it.starts_with("/console/sign-in"))
    }
}

#[test]
fn signing_in_needs_the_secret_and_leads_only_to_the_console() {
    let server = TestServer::start();
    let key = server.root().credentials;
    let page = server.request("GET", "/console/sql").send();
    assert_eq!(page.header("location"), Some("/console/sign-in?next=%2Fconsole%2Fsql"));
    for (id, secret) in [(&*key.id, "wrong"), ("unknown", &*key.secret)] {
        let refused = send_key(&server, "/console/sign-in", id, secret);
        assert_eq!((refused.status, refused.header("set-cookie")), (422, None));
        assert!(!refused.text().contains(&key.secret));
    }
    for (next, expected) in [("/console/sql", "/console/sql"), ("//elsewhere.invalid", "/console")]
    {
        let entered =
            send_key(&server, &format!("/console/sign-in?next={next}"), &key.id, &key.secret);
        assert_eq!(entered.header("location"), Some(expected));
    }
}

#[test]
fn a_session_ends_with_a_sign_out_or_with_its_key() {
    let server = TestServer::start();
    let user = server.root().create_user("ann", &["glue:*"]);
    let (first, second) = (Browser::sign_in(&server, &user), Browser::sign_in(&server, &user));
    let cookie = second.cookie.replacen('=', "=AAAA", 1);
    assert!(Browser { server: &server, cookie, token: String::new() }.is_signed_out());
    first.form("/console/role", "sign-out", &[]).send();
    assert_eq!([first.is_signed_out(), second.is_signed_out()], [true, false]);
    let key = json!({"UserName": "ann", "AccessKeyId": user.credentials.id});
    server.root().call("iam:DeleteAccessKey", &key);
    assert!(second.is_signed_out());
}

#[test]
fn a_form_needs_its_own_sessions_token_and_the_consoles_origin() {
    let server = TestServer::start();
    let own = Browser::sign_in(&server, &server.root());
    let other = Browser { cookie: own.cookie.clone(), ..Browser::sign_in(&server, &server.root()) };
    let create =
        |browser: &Browser| browser.form("/console", "create-database", &[("name", "shop")]);
    for refused in [
        create(&other),
        create(&own).header("origin", "http://elsewhere.invalid"),
        create(&own).header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(refused.send().status, 403);
    }
    assert_eq!(databases(&server), [""; 0]);
    assert_eq!(create(&own).header("origin", &server.endpoint()).send().status, 303);
    assert_eq!(databases(&server), ["shop"]);
}

#[test]
fn markup_from_the_catalog_or_the_url_stays_text() {
    let server = TestServer::start();
    let root = server.create_database("db");
    let markup = "\"></textarea><img src=x onerror=marker>";
    root.run(&format!("CREATE EXTERNAL TABLE t (id int COMMENT '{markup}') COMMENT '{markup}'"));
    let browser = Browser::sign_in(&server, &root);
    for path in ["database?db=db", "table?db=db&table=t", "database?db=%3Cimg+src%3Dx+marker%3E"] {
        let page = browser.get(&format!("/console/{path}"));
        assert!(page.text().contains("marker") && !page.text().contains("<img src=x"), "{path}");
        assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
    }
}

#[test]
fn a_page_shows_and_changes_only_what_its_user_may() {
    let server = TestServer::start();
    server.govern();
    let root = server.create_database("db");
    root.run("CREATE EXTERNAL TABLE t (surname string, card_number string)");
    let user = root.create_user("ann", &["glue:*"]);
    let columns = json!({"DatabaseName": "db", "Name": "t", "ColumnNames": ["surname"]});
    root.grant(&user, &["SELECT"], &json!({"TableWithColumns": columns}));
    let browser = Browser::sign_in(&server, &user);
    let page = browser.get("/console/table?db=db&table=t").ok().text();
    assert!(page.contains("surname") && !page.contains("card_number"));
    let describe =
        browser.form("/console/table?db=db&table=t", "describe-table", &[("description", "Mine")]);
    assert!(describe.send().text().contains("Insufficient Lake Formation permission"));
    let table = root.call("glue:GetTable", &json!({"DatabaseName": "db", "Name": "t"}));
    assert_eq!(table["Table"]["VersionId"], "0");
}

#[test]
fn every_page_renders() {
    let server = TestServer::start();
    let root = server.create_database("db");
    root.run("CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS n, 'a' AS k");
    let browser = Browser::sign_in(&server, &root);
    let pages = "search crawlers new-crawler registry permissions tags filters shares sql audit";
    let tabs = "schema storage partitions versions statistics sample access lineage history doctor";
    let tabs = tabs.split(' ').map(|tab| format!("table?db=db&table=t&tab={tab}"));
    for path in pages.split(' ').map(String::from).chain(tabs) {
        assert_eq!(browser.get(&format!("/console/{path}")).status, 200, "{path}");
    }
    assert_eq!(browser.get("/console/absent").status, 404);
}
