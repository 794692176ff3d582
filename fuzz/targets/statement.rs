//! DDL and queries.
#![no_main]

use lakebinder_sql_engine::{Refusal, check_preparable, split_statements};

libfuzzer_sys::fuzz_target!(|input: &str| {
    assert!(matches!(check_preparable(input), Ok(()) | Err(Refusal::Malformed(_))));
    let (statements, rest) = split_statements(input);
    assert!(statements.concat().len() + rest.len() <= input.len());
});
