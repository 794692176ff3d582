//! DDL and queries, in both dialects.
#![no_main]

use lakebinder_sql_syntax::redshift::parse_commands;
use lakebinder_sql_syntax::{check_preparable, parse_statement, split_statements};

/// The server also parses on a deep stack.
const STACK_BYTES: usize = 128 << 20;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let parse = || {
        (
            parse_statement(input).is_ok(),
            check_preparable(input).is_ok(),
            parse_commands(input).is_ok(),
        )
    };
    std::thread::scope(|threads| {
        let parser = std::thread::Builder::new().stack_size(STACK_BYTES);
        assert!(parser.spawn_scoped(threads, parse).expect("a thread").join().is_ok());
    });
    let (statements, rest) = split_statements(input);
    assert!(statements.concat().len() + rest.len() <= input.len());
});
