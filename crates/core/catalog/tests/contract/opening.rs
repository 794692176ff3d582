use lakebinder_catalog::Settings;

use crate::fixture::*;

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
fn a_store_from_before_the_first_release_is_refused() {
    let lake = Lake::new();
    lake.place.sql("DELETE FROM migrations WHERE number > 7");
    assert!(refusal(&lake.place, KEY, settings()).contains("before the first release"));
}
