//! A type that is read must read the same once it has been written.
#![no_main]

use lakebinder_formats::HiveType;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let kinds = Vec::from_iter(input.lines().take(2).filter_map(HiveType::parse));
    for kind in &kinds {
        assert_eq!(HiveType::parse(&kind.to_string()).as_ref(), Some(kind));
        kind.widen(&kinds[0]).with_new_fields(kind);
    }
});
