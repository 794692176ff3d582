//! A type that is read and written can be read again, and is then written the same.
#![no_main]

use lakebinder_formats::HiveType;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let kinds = Vec::from_iter(input.lines().take(2).filter_map(HiveType::parse));
    for kind in &kinds {
        let written = kind.to_string();
        assert_eq!(HiveType::parse(&written).map(|it| it.to_string()), Some(written));
        kind.widen(&kinds[0]).with_new_fields(kind);
    }
});
