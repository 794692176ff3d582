//! Everyday changes and bad definitions, as tables.
#![allow(clippy::unwrap_used)]

mod avro;
mod json;
mod protobuf;

use lakebinder_model::SchemaFormat;
use lakebinder_registry::{Parsed, columns};

/// An old definition, a new one, and what breaks backward and forward: nothing, or these words.
type Change<'a> = (&'a str, &'a str, &'a str, &'a str);

fn assert_verdicts(format: SchemaFormat, wrap: impl Fn(&str) -> String, changes: &[Change<'_>]) {
    let mut wrong = Vec::new();
    for (old_text, new_text, backward, forward) in changes {
        let [old, new] = [old_text, new_text].map(|it| {
            Parsed::new(format, &wrap(it)).unwrap_or_else(|error| panic!("{it}: {error}"))
        });
        let verdicts =
            [(new.reads(&old), *backward), (new.is_read_by(&old), *forward), (new.reads(&new), "")];
        for (index, (verdict, expected)) in verdicts.into_iter().enumerate() {
            let found =
                verdict.err().map(|it| format!("{}: {}", it.path(), it.rule)).unwrap_or_default();
            if found.is_empty() != expected.is_empty() || !found.contains(expected) {
                wrong.push(format!(
                    "{old_text} -> {new_text}\n  {index}: '{found}', not '{expected}'"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_refused(format: SchemaFormat, cases: &[(&str, &str)]) {
    let refusal =
        |text| Parsed::new(format, text).err().map(|it| it.to_string()).unwrap_or_default();
    let wrong = cases.iter().filter(|(text, expected)| !refusal(text).contains(expected));
    assert_eq!(Vec::from_iter(wrong.map(|(text, expected)| (refusal(text), expected))), []);
}

fn listed_columns(format: SchemaFormat, text: &str) -> String {
    match columns(format, text) {
        Ok(all) => {
            Vec::from_iter(all.into_iter().map(|it| format!("{} {}", it.name, it.r#type.unwrap())))
                .join(", ")
        }
        Err(error) => error.to_string(),
    }
}

/// Uses the same stack size as the server's threads.
fn on_a_large_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap();
}
