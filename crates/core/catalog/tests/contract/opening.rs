use lakebinder_catalog::Settings;

use crate::fixture::*;

fn refusal(store: &TestStore, key: &str, settings: Settings) -> String {
    store.open(key, settings).err().unwrap().to_string()
}

#[test]
fn a_store_opens_only_with_its_own_key_and_account() {
    let store = TestStore::new();
    let account = |id: &str| Settings { account: id.parse().ok(), ..Settings::default() };
    store.open(KEY, account("123456789012")).unwrap();
    assert_eq!(
        store.open(KEY, Settings::default()).unwrap().first_account().to_string(),
        "123456789012"
    );
    assert!(refusal(&store, &KEY.to_uppercase(), Settings::default()).contains("master key"));
    assert!(
        refusal(&store, KEY, account("000000000000")).contains("belongs to account 123456789012")
    );
}

#[test]
fn a_store_from_a_newer_release_is_refused() {
    let lake = Lake::new();
    lake.store.sql("INSERT INTO migrations SELECT MAX(number) + 1 FROM migrations");
    assert!(refusal(&lake.store, KEY, Settings::default()).contains("newer release"));
}

#[test]
fn a_store_from_before_the_first_release_is_refused() {
    let lake = Lake::new();
    lake.store.sql("DELETE FROM migrations WHERE number > 7");
    assert!(refusal(&lake.store, KEY, Settings::default()).contains("before the first release"));
}
