//! The expected signatures are those of the examples in AWS's documentation.

use http::request::Parts;

use super::*;

const SECRET: &str = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
const S3_SECRET: &str = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY";
const S3_TIME: &str = "20130524T000000Z";
const S3_SCOPE: &str = "20130524/us-east-1/s3/aws4_request";
const S3_HOST: (&str, &str) = ("host", "examplebucket.s3.amazonaws.com");

fn head(uri: &str, headers: &[(&str, &str)]) -> Parts {
    let request = headers.iter().fold(http::Request::get(uri), |it, (k, v)| it.header(*k, *v));
    request.body(()).unwrap().into_parts().0
}

fn header(scope: &str, names: &str, signature: &str) -> String {
    format!("{ALGORITHM} Credential=KEY/{scope}, SignedHeaders={names}, Signature={signature}")
}

fn verify(head: &Parts, header: &str, secret: &str, payload: &str) -> Result<(), SignatureError> {
    let claim = Authorization::of_header(header, head.headers["x-amz-date"].to_str().unwrap())?;
    claim.verify(head, payload, &claim.signing_key(secret))
}

fn presigned(time: &str, seconds: &str, signature: &str) -> Vec<(String, String)> {
    let credential = format!("AKIAIOSFODNN7EXAMPLE/{}/us-east-1/s3/aws4_request", &time[..8]);
    let parameters = [
        ("Algorithm", ALGORITHM),
        ("Credential", &credential),
        ("Date", time),
        ("Expires", seconds),
        ("SignedHeaders", "host"),
        ("Signature", signature),
    ];
    parameters.map(|(name, value)| (format!("X-Amz-{name}"), value.to_owned())).into()
}

fn minutes_ago(minutes: i64) -> String {
    let time = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
    time.strftime("%Y%m%dT%H%M%SZ").to_string()
}

#[test]
fn the_iam_example_verifies_whatever_the_order_of_its_query_and_the_spaces_in_its_headers() {
    let header = header(
        "20150830/us-east-1/iam/aws4_request",
        "content-type;host;x-amz-date",
        "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7",
    );
    for (uri, spaces) in [
        ("/?Action=ListUsers&Version=2010-05-08", " "),
        ("/?Version=2010-05-08&Action=List%55sers", "   "),
    ] {
        let kind = format!("application/x-www-form-urlencoded;{spaces}charset=utf-8");
        let (host, time) = (("host", "iam.amazonaws.com"), ("x-amz-date", "20150830T123600Z"));
        let head = head(uri, &[("content-type", &kind), host, time]);
        assert_eq!(verify(&head, &header, SECRET, &sha256_hex(b"")), Ok(()));
    }
}

#[test]
fn the_s3_example_verifies_until_anything_in_it_changes() {
    let empty = sha256_hex(b"");
    let header = header(
        S3_SCOPE,
        "host;range;x-amz-content-sha256;x-amz-date",
        "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
    );
    let check = |uri, range, secret, payload: &str| {
        let hash = ("x-amz-content-sha256", empty.as_str());
        let head = head(uri, &[S3_HOST, ("range", range), hash, ("x-amz-date", S3_TIME)]);
        verify(&head, &header, secret, payload)
    };
    assert_eq!(check("/test.txt", "bytes=0-9", S3_SECRET, &empty), Ok(()));
    for altered in [
        check("/other.txt", "bytes=0-9", S3_SECRET, &empty),
        check("/test.txt?acl", "bytes=0-9", S3_SECRET, &empty),
        check("/test.txt", "bytes=0-99", S3_SECRET, &empty),
        check("/test.txt", "bytes=0-9", SECRET, &empty),
        check("/test.txt", "bytes=0-9", S3_SECRET, &sha256_hex(b"body")),
    ] {
        assert_eq!(altered, Err(SignatureError::mismatch()));
    }
}

#[test]
fn the_presigned_example_verifies_and_has_expired() {
    let signature = "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404";
    let query = presigned(S3_TIME, "86400", signature);
    let pairs = Vec::from_iter(query.iter().map(|(name, value)| format!("{name}={value}")));
    let head = head(&format!("/test.txt?{}", pairs.join("&")), &[S3_HOST]);
    let claim = Authorization::of_query(&query).unwrap();
    assert_eq!(claim.verify(&head, "UNSIGNED-PAYLOAD", &claim.signing_key(S3_SECRET)), Ok(()));
    assert!(matches!(claim.check_time(), Err(SignatureError::Expired(_))));
}

#[test]
fn only_s3_takes_two_spellings_of_a_path_for_the_same() {
    let text = |path, scope| text_to_sign(&head(path, &[S3_HOST]), [S3_TIME, scope], "host", "");
    let glue = "20130524/us-east-1/glue/aws4_request";
    assert_eq!(text("/a%24b", S3_SCOPE), text("/a$b", S3_SCOPE));
    assert_ne!(text("/a%24b", glue), text("/a$b", glue));
}

#[test]
fn a_signed_request_names_its_key_scope_and_headers() {
    let mut head = head("/a%20b?z=1&a", &[S3_HOST, ("x-amz-target", "AWSGlue.GetTable")]);
    let key = AccessKey { id: "KEY".into(), secret: SECRET.into() };
    sign(&mut head, "hash", &key, "eu-west-1", "glue").unwrap();
    let [header, time] =
        ["authorization", "x-amz-date"].map(|it| head.headers[it].to_str().unwrap());
    let claim = Authorization::of_header(header, time).unwrap();
    assert_eq!((claim.access_key_id, claim.region, claim.service), ("KEY", "eu-west-1", "glue"));
    assert_eq!(verify(&head, header, SECRET, "hash").and(claim.check_time()), Ok(()));
    assert_eq!(claim.check_covers("x-amz-target"), Ok(()));
    assert!(matches!(claim.check_covers("x-amz"), Err(SignatureError::Incomplete(_))));
}

#[test]
fn a_clock_may_be_fifteen_minutes_off() {
    let check = |time: &str, date: &str| {
        let header = header(&format!("{date}/us-east-1/glue/aws4_request"), "host", "00");
        Authorization::of_header(&header, time).unwrap().check_time()
    };
    for (minutes, is_skewed) in [(-20, true), (-10, false), (10, false), (20, true)] {
        let time = minutes_ago(minutes);
        let outcome =
            check(&time, &time[..8]).map_err(|it| matches!(it, SignatureError::Skewed(_)));
        assert_eq!(outcome, if is_skewed { Err(true) } else { Ok(()) }, "{minutes}");
    }
    assert!(matches!(check(&minutes_ago(0), "20130524"), Err(SignatureError::Wrong(_))));
    assert!(matches!(check("soon", "soon"), Err(SignatureError::Incomplete(_))));
}

#[test]
fn a_presigned_url_holds_as_long_as_it_says_and_at_most_seven_days() {
    let check = |seconds| {
        Authorization::of_query(&presigned(&minutes_ago(60), seconds, "00"))?.check_time()
    };
    assert_eq!(check("604800"), Ok(()));
    assert!(matches!(check("3000"), Err(SignatureError::Expired(_))));
    for seconds in ["0", "604801", "soon"] {
        assert!(matches!(check(seconds), Err(SignatureError::Incomplete(_))), "{seconds}");
    }
}

#[test]
fn a_header_that_lacks_a_part_is_incomplete() {
    let whole = header(S3_SCOPE, "host", "00");
    for part in
        [ALGORITHM, "Credential", "/us-east-1", "aws4_request", "SignedHeaders", "Signature"]
    {
        let outcome = Authorization::of_header(&whole.replace(part, ""), S3_TIME).map(drop);
        assert!(matches!(outcome, Err(SignatureError::Incomplete(_))), "{part}");
    }
}
