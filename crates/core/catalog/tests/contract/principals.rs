//! What real clients cannot show: time passing, service roles, and policies that change under a call.

use std::sync::atomic::{AtomicBool, Ordering};

use lakebinder_catalog::{NamedFilter, Settings, TableUpdate, TagPair, only};
use lakebinder_model::*;

use crate::fixture::*;
use crate::governed::*;

const GLUE: &str = "glue.amazonaws.com";

#[test]
fn a_session_ends_at_its_time() {
    let lake = Lake::new();
    let role = lake.add_role(&lake.root, "role", EVERYTHING);
    lake.databases().get_database(&role, &database("db")).unwrap();
    let session = role.principal.session().unwrap().clone();
    assert!((session.expires_at.0 - Timestamp::now().0 - 3_600_000).abs() < 600_000);
    let late =
        caller(Principal::Session(Session { expires_at: Timestamp::now(), ..session }.into()));
    assert_eq!(
        lake.databases().get_database(&late, &database("db")).unwrap_err().kind(),
        ErrorKind::SessionExpired
    );
    assert_eq!(lake.iam().check_signed_in(&late).unwrap_err().kind(), ErrorKind::SessionExpired);
}

#[test]
fn a_service_acts_as_a_role_that_was_passed_and_trusts_it() {
    for accepts_unknown_roles in [false, true] {
        let lake = Lake::with(Settings { accepts_unknown_roles, ..Settings::default() });
        let (root, other) = (&lake.root, &lake.add_account(OTHER));
        let only_glue = format!(
            r#"{{"Effect": "Allow", "Action": "iam:PassRole", "Resource": "*", "Condition": {{"StringEquals": {{"iam:PassedToService": "{GLUE}"}}}}}}"#
        );
        let passer = &lake.add_role(root, "passer", &only_glue);
        let (own, foreign) = (
            passer.principal.identity_arn(),
            lake.add_role(other, "foreign", EVERYTHING).principal.identity_arn(),
        );

        let acting = caller(lake.iam().pass_role(passer, &own, GLUE).unwrap());
        assert_denied(
            lake.databases().get_database(&acting, &database("db")),
            "assumed-role/passer/",
        );
        assert_denied(lake.iam().pass_role(passer, &own, "athena.amazonaws.com"), "iam:PassRole");
        assert!(
            lake.iam()
                .pass_role(root, &own, "athena.amazonaws.com")
                .unwrap_err()
                .message()
                .contains("trust policy")
        );
        assert_denied(lake.iam().pass_role(root, &foreign, GLUE), "across accounts");
        for made_up in
            ["arn:aws:iam::000000000000:role/none", "arn:aws:iam::123456789012:role/none"]
        {
            assert_eq!(
                lake.iam().pass_role(root, made_up, GLUE).ok(),
                accepts_unknown_roles.then(|| root.principal.clone())
            );
        }
    }
}

/// The grant and the tag are never there together, but a reader that mixed two moments would see both.
#[test]
fn no_call_is_decided_by_a_mix_of_two_policies() {
    let lake = Lake::new();
    let (root, role) = (&lake.root, &lake.add_role(&lake.root, "role", EVERYTHING));
    lake.close(root, &[]);
    lake.add_database("closed");
    let (at, own) = (database("closed").table(name("t")), lake.add_table("own", &[]));
    lake.tables().create_table(root, &at, keyed(&[]), &[]).unwrap();
    lake.lf_tags().create_lf_tag(root, None, "x", &["1".into()]).unwrap();
    let selector = TagSelector::Inline([("x".into(), ["1".into()].into())].into());
    let (policy, table) = (
        on(root, None, None, Target::TagPolicy(TaggedKind::Table, selector)),
        on(root, Some("closed"), Some("t"), Target::Table),
    );
    let (tag, is_done) = (
        [TagPair { catalog: None, key: "x".into(), values: vec!["1".into()] }],
        AtomicBool::new(false),
    );
    let until_done = |call: &dyn Fn()| {
        while !is_done.load(Ordering::Relaxed) {
            call();
        }
    };
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                until_done(&|| assert_denied(lake.tables().get_table(role, &at), "on t"))
            });
        }
        // A write that is allowed throughout must not fail for the changes around it.
        threads.spawn(|| {
            until_done(&|| lake.tables().update_table(role, &own, TableUpdate::default()).unwrap())
        });
        let changes = threads.spawn(|| {
            for _ in 0..60 {
                lake.give(role, &policy, Permissions::SELECT);
                lake.take(role, &policy, Permissions::SELECT);
                only(lake.lf_tags().assign_lf_tags(root, &table, &tag)).unwrap();
                only(lake.lf_tags().unassign_lf_tags(root, &table, &tag)).unwrap();
            }
        });
        let outcome = changes.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn a_dropped_table_takes_its_grants_tags_filters_and_claims_with_it() {
    let lake = Lake::new();
    let (root, role) = (&lake.root, &lake.add_role(&lake.root, "role", EVERYTHING));
    lake.close(root, &[]);
    lake.lf_tags().create_lf_tag(root, None, "x", &["1".into()]).unwrap();
    let counts = || ["grants", "records", "claims"].map(|table| lake.store.rows(table));
    let (before, at) = (counts(), database("closed").table(name("t")));
    lake.add_database("closed");
    for drops_database in [false, true] {
        lake.tables().create_table(root, &at, with_columns(&["a"], "s3://lake/t"), &[]).unwrap();
        assert_denied(lake.tables().get_table(role, &at), "on t");
        let table = on(root, Some("closed"), Some("t"), Target::Table);
        lake.give(role, &table, Permissions::SELECT);
        lake.give(role, &on(root, Some("closed"), None, Target::Database), Permissions::DESCRIBE);
        only(lake.lf_tags().assign_lf_tags(
            root,
            &table,
            &[TagPair { catalog: None, key: "x".into(), values: vec!["1".into()] }],
        ))
        .unwrap();
        let filter = NamedFilter {
            table: at.clone(),
            name: "f".into(),
            columns: ColumnChoice::ALL,
            rows: None,
            version: None,
        };
        lake.filters().create_filter(root, &filter).unwrap();
        if drops_database {
            lake.databases().delete_database(root, &at.database).unwrap();
        } else {
            only(lake.tables().delete_tables(root, &at.database, &[name("t")])).unwrap();
        }
    }
    while lake.sweep().unwrap() | lake.sweep_dropped_tables().unwrap() {}
    // One record waits under the name, with what a successor is to keep.
    let [grants, records, claims] = counts();
    assert_eq!([grants, records - 1, claims], before);
    assert_eq!(lake.store.rows("dropped_tables"), 0);
}
