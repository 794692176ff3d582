use lakebinder_catalog::Settings;

use lakebinder_catalog::{FileAction, LakeRoot, NewRegistration};
use lakebinder_model::Location;

use crate::fixture::*;
use crate::governed::*;

fn refusal(place: &Place, key: &str, settings: Settings) -> String {
    place.open(key, settings).err().unwrap().to_string()
}

#[test]
fn a_store_opens_only_with_its_own_key_and_account() {
    let place = Place::new();
    let account = |id: &str| Settings { account: id.parse().ok(), ..settings() };
    place.open(KEY, account("123456789012")).unwrap();
    assert_eq!(place.open(KEY, settings()).unwrap().first_account().to_string(), "123456789012");
    assert!(refusal(&place, &KEY.to_uppercase(), settings()).contains("master key"));
    assert!(
        refusal(&place, KEY, account("000000000000")).contains("belongs to account 123456789012")
    );
}

#[test]
fn a_store_from_a_newer_release_is_refused() {
    let lake = Lake::new();
    lake.place.sql("INSERT INTO migrations SELECT MAX(number) + 1 FROM migrations");
    assert!(refusal(&lake.place, KEY, settings()).contains("newer release"));
}

#[test]
fn a_store_of_format_1_gets_the_default_grants_and_its_claims() {
    let old = Lake::new();
    let names = Vec::from_iter((0..5).map(|number| format!("t{number}")));
    for name in &names {
        old.create_table(
            &old.root,
            &table(name),
            with_columns(&["a"], &format!("s3://lake/{name}")),
            &[],
        )
        .unwrap();
    }
    for added in [
        "policy_stamp",
        "records",
        "grants",
        "claims",
        "crawlers",
        "crawls",
        "crawl_notes",
        "crawl_events",
        "query_results",
        "queries",
        "view_validations",
        "dependents",
        "schema_versions",
        "outbox",
        "webhooks",
        "stacks",
    ] {
        old.place.sql(&format!("DROP TABLE {added}"));
    }
    old.place.sql("DROP INDEX changes_by_event");
    old.place.sql("ALTER TABLE changes DROP COLUMN last_event");
    old.place.sql("DROP INDEX changes_by_time");
    old.place.sql("ALTER TABLE changes DROP COLUMN kind");
    old.place.sql("DELETE FROM migrations WHERE number > 1");

    let lake_roots =
        vec![LakeRoot { account: None, location: Location::parse("s3://lake").unwrap() }];
    let lake = Lake::open(old.place, Settings { lake_roots, ..settings() });
    let role = lake.add_role(&lake.root, "role", EVERYTHING);
    lake.register_location(
        &lake.root,
        &NewRegistration { location: "s3://lake".into(), ..Default::default() },
    )
    .unwrap();
    for name in &names {
        lake.permit(&role, &format!("s3://lake/{name}"), FileAction::Write, Some(&table(name)))
            .unwrap();
    }
    lake.create_table(&role, &table("new"), keyed(&[]), &[]).unwrap();
}
