//! The lines are a URI, an `Authorization` header and a time. What the fuzzer signs never holds, and what we sign does.
#![no_main]

use lakebinder_sigv4::{AccessKey, Authorization, sign};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut lines = input.lines();
    let [uri, header, time] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let Ok(request) =
        http::Request::get(uri).header("host", "lake").header("x-amz-meta-a", time).body(())
    else {
        return;
    };
    let (mut head, ()) = request.into_parts();
    let query = Vec::from_iter(
        form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned(),
    );
    for claimed in [Authorization::of_header(header, time), Authorization::of_query(&query)]
        .into_iter()
        .flatten()
    {
        let _ = (claimed.check_time(), claimed.check_covers("host"));
        assert!(claimed.verify(&head, "", &claimed.signing_key("secret")).is_err());
    }
    for service in ["s3", "glue"] {
        head.headers.remove("authorization");
        sign(
            &mut head,
            "",
            &AccessKey { id: "id".into(), secret: "secret".into() },
            "region",
            service,
        )
        .unwrap();
        let [text, time] =
            ["authorization", "x-amz-date"].map(|name| head.headers[name].to_str().unwrap());
        let own = Authorization::of_header(text, time).unwrap();
        assert_eq!(own.check_time().and(own.verify(&head, "", &own.signing_key("secret"))), Ok(()));
    }
});
