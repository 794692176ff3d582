//! The S3 endpoint, on the server's own buckets.

use lakebinder_testkit::{Client, QUERY_ACTIONS, Response, TestServer, json};

/// A server with the bucket `lake`, which holds these keys. Each object's content is its key.
fn bucket_with(keys: &[&str]) -> (TestServer, Client) {
    let server = TestServer::start();
    let root = server.root();
    root.s3("PUT", "/lake").send().ok();
    for key in keys {
        root.s3("PUT", &format!("/lake/{key}")).body(key).send().ok();
    }
    (server, root)
}

fn read(client: &Client, key: &str) -> String {
    client.s3("GET", &format!("/lake/{key}")).send().ok().text()
}

fn list(client: &Client, query: &str) -> Response {
    client.s3("GET", &format!("/lake?list-type=2&{query}")).send().ok()
}

#[test]
fn an_object_keeps_its_content_and_metadata_until_it_is_deleted() {
    let (mut server, root) = bucket_with(&[]);
    let path = "/lake/a%20b/c%2Bd%26%C3%A4.txt";
    let put = root.s3("PUT", path).header("content-type", "text/csv").header("x-amz-meta-a", "b");
    put.body("abc").send().ok();
    server.restart();
    let got = root.s3("GET", path).send().ok();
    assert_eq!(got.text(), "abc");
    assert_eq!(
        ["etag", "content-type", "x-amz-meta-a"].map(|name| got.header(name)),
        ["\"900150983cd24fb0d6963f7d28e17f72\"", "text/csv", "b"].map(Some)
    );
    root.s3("PUT", "/lake/copy").header("x-amz-copy-source", path).send().ok();
    assert_eq!(list(&root, "").xml("Key"), ["a b/c+d&ä.txt", "copy"]);
    root.s3("DELETE", path).send().ok();
    assert_eq!(root.s3("GET", path).send().error().code, "NoSuchKey");
    assert_eq!(root.s3("GET", "/absent/a").send().error().code, "NoSuchBucket");
    assert_eq!(read(&root, "copy"), "abc");
}

#[test]
fn a_range_selects_bytes() {
    let (_server, root) = bucket_with(&["0123456789"]);
    let get = |range| root.s3("GET", "/lake/0123456789").header("range", range).send();
    for (range, content, span) in [
        ("bytes=2-4", "234", "bytes 2-4/10"),
        ("bytes=7-", "789", "bytes 7-9/10"),
        ("bytes=-2", "89", "bytes 8-9/10"),
        ("bytes=8-99", "89", "bytes 8-9/10"),
    ] {
        let got = get(range);
        assert_eq!(
            (got.status, &*got.text(), got.header("content-range")),
            (206, content, Some(span))
        );
    }
    assert_eq!(get("bytes=10-").status, 416);
}

#[test]
fn a_put_that_is_refused_replaces_nothing() {
    let (_server, root) = bucket_with(&["old"]);
    let put =
        |name, value: &str| root.s3("PUT", "/lake/old").header(name, value).body("new").send();
    for (name, value, code) in [
        ("if-none-match", "*", "PreconditionFailed"),
        ("if-match", "\"other\"", "PreconditionFailed"),
        ("content-md5", "AAAAAAAAAAAAAAAAAAAAAA==", "BadDigest"),
        ("x-amz-checksum-crc32", "AAAAAQ==", "BadDigest"),
        ("x-amz-content-sha256", &"0".repeat(64), "XAmzContentSHA256Mismatch"),
        ("x-amz-tagging", "a=b&a=c", "InvalidTag"),
        ("x-amz-acl", "public-read", "NotImplemented"),
    ] {
        assert_eq!(put(name, value).error().code, code, "{name}");
    }
    let got = root.s3("GET", "/lake/old").send();
    assert_eq!(got.text(), "old");
    let etag = got.header("etag").unwrap();
    assert_eq!(root.s3("GET", "/lake/old").header("if-none-match", etag).send().status, 304);
    put("if-match", etag).ok();
    assert_eq!(read(&root, "old"), "new");
    assert_eq!(root.s3("PUT", "/lake/a%01").send().error().code, "InvalidArgument");
}

#[test]
fn a_listing_is_in_key_order_and_pages() {
    let keys = ["a-b", "a/1", "a/2/x", "a0", "b/1"];
    let (_server, root) = bucket_with(&keys);
    let mut page = list(&root, "max-keys=2");
    let mut pages = vec![page.xml("Key")];
    while let Some(token) = page.xml("NextContinuationToken").pop() {
        let token = String::from_iter(token.bytes().map(|byte| format!("%{byte:02X}")));
        page = list(&root, &format!("max-keys=2&continuation-token={token}"));
        pages.push(page.xml("Key"));
    }
    assert_eq!(pages, Vec::from_iter(keys.chunks(2)));
    let folder = list(&root, "prefix=a/&delimiter=/");
    assert_eq!(folder.xml("Key"), ["a/1"]);
    assert!(folder.xml("Prefix").contains(&"a/2/".to_owned()));
    assert_eq!(list(&root, "start-after=a/2").xml("Key"), keys[2..]);
}

#[test]
fn a_multipart_upload_appears_whole_and_survives_refusals() {
    let (_server, root) = bucket_with(&[]);
    let start = || {
        let id = root.s3("POST", "/lake/big?uploads").send().ok().xml("UploadId").remove(0);
        format!("/lake/big?uploadId={id}")
    };
    let upload = start();
    let part = |number: u32, body: &str| {
        let put = root.s3("PUT", &format!("{upload}&partNumber={number}")).body(body).send().ok();
        let etag = put.header("etag").unwrap();
        format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
    };
    let complete = |parts: [&str; 2]| {
        let body = format!("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", parts.concat());
        root.s3("POST", &upload).body(body).send()
    };
    let (last, small) = (part(2, "end"), part(1, "small"));
    assert_eq!(complete([&small, &last]).error().code, "EntityTooSmall");
    let content = "x".repeat(5 << 20);
    let first = part(1, &content);
    assert_eq!(complete([&small, &last]).error().code, "InvalidPart");
    assert_eq!(complete([&last, &first]).error().code, "InvalidPartOrder");
    assert_eq!(list(&root, "").xml("Key"), [""; 0]);
    assert!(complete([&first, &last]).ok().xml("ETag")[0].ends_with("-2\""));
    assert!(read(&root, "big") == content + "end");

    let aborted = start();
    root.s3("DELETE", &aborted).send().ok();
    assert_eq!(root.s3("GET", &aborted).send().error().code, "NoSuchUpload");
}

#[test]
fn iam_decides_outside_registered_locations() {
    let (_server, root) = bucket_with(&["a"]);
    let mut reader = root.create_user("reader", &["s3:GetObject"]);
    assert_eq!(read(&reader, "a"), "a");
    for (method, path) in
        [("PUT", "/lake/a"), ("DELETE", "/lake/a"), ("GET", "/lake"), ("PUT", "/new")]
    {
        let error = reader.s3(method, path).send().error();
        assert_eq!((error.status, &*error.code), (403, "AccessDenied"), "{method} {path}");
    }
    reader.credentials.secret.push('x');
    assert_eq!(reader.s3("GET", "/lake/a").send().error().code, "SignatureDoesNotMatch");
    reader.credentials.id.push('X');
    assert_eq!(reader.s3("GET", "/lake/a").send().error().code, "InvalidAccessKeyId");
}

#[test]
fn a_registered_file_opens_only_to_a_grant_on_its_whole_table() {
    let (server, root) = bucket_with(&["db/t1/f", "db/t10/f", "open/f"]);
    server.govern();
    let location = json!({"ResourceArn": "arn:aws:s3:::lake/db", "UseServiceLinkedRole": true});
    root.call("lakeformation:RegisterResource", &location);
    root.run("CREATE DATABASE db LOCATION 's3://lake/db'");
    root.run("CREATE EXTERNAL TABLE db.t1 (id int, card string)");
    let role = root.create_role("analyst", &[QUERY_ACTIONS, &["s3:*"]].concat());
    let status = |method, key| role.s3(method, &format!("/lake/{key}")).send().status;
    assert_eq!([status("GET", "open/f"), status("GET", "db/t1/f")], [200, 403]);
    let copy = role.s3("PUT", "/lake/open/copy").header("x-amz-copy-source", "lake/db/t1/f");
    assert_eq!(copy.send().error().code, "AccessDenied");

    let id =
        json!({"TableWithColumns": {"DatabaseName": "db", "Name": "t1", "ColumnNames": ["id"]}});
    root.grant(&role, &["SELECT"], &id);
    assert_eq!(status("GET", "db/t1/f"), 403);
    assert_eq!(list(&role, "").xml("Key"), ["open/f"]);

    root.revoke(&role, &["SELECT"], &id);
    root.grant(&role, &["SELECT"], &json!({"Table": {"DatabaseName": "db", "Name": "t1"}}));
    let statuses = [status("GET", "db/t1/f"), status("PUT", "db/t1/f"), status("GET", "db/t10/f")];
    assert_eq!(statuses, [200, 403, 403]);
    assert_eq!(list(&role, "").xml("Key"), ["db/t1/f", "open/f"]);
}

#[test]
fn s3_control_changes_the_tags_of_a_bucket() {
    let (_server, root) = bucket_with(&[]);
    let control = |method, rest: &str| {
        let path = format!("/v20180820/tags/arn%3Aaws%3As3%3A%3A%3A{rest}");
        root.s3(method, &path).header("x-amz-account-id", lakebinder_testkit::ACCOUNT)
    };
    for key in ["a", "b", "c"] {
        let tag = format!("<Tag><Key>{key}</Key><Value>1</Value></Tag>");
        control("POST", "lake")
            .body(format!("<TagResourceRequest><Tags>{tag}</Tags></TagResourceRequest>"))
            .send()
            .ok();
    }
    control("DELETE", "lake?tagKeys=a&tagKeys=c").send().ok();
    assert_eq!(control("GET", "lake").send().ok().xml("Key"), ["b"]);
    assert_eq!(root.s3("GET", "/lake?tagging").send().ok().xml("Key"), ["b"]);
    let refusal = control("GET", "absent").send().text();
    assert!(refusal.starts_with("<ErrorResponse><Error><Code>NoSuchBucket"), "{refusal}");
}

#[test]
fn a_setting_that_is_too_large_or_too_deep_is_refused() {
    let (_server, root) = bucket_with(&[]);
    let put = |inside: String| {
        let body = format!(
            "<LifecycleConfiguration><Rule><Filter>{inside}</Filter></Rule></LifecycleConfiguration>"
        );
        root.s3("PUT", "/lake?lifecycle").body(body).send().error().code
    };
    assert_eq!(put(" ".repeat(1 << 20)), "MaxMessageLengthExceeded");
    assert_eq!(put("<And>".repeat(50_000) + &"</And>".repeat(50_000)), "MalformedXML");
}
