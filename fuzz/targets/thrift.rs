//! Messages of the Hive Metastore port, with each field read as each type.
#![no_main]

#[allow(dead_code, unused_imports, unused_macros, reason = "only its reading is used")]
#[path = "../../crates/frontends/hive/src/thrift/mod.rs"]
mod thrift;

use std::collections::BTreeMap;
use std::time::Duration;

use thrift::{Budget, Fields, Incoming, Message};

fn read(fields: &Fields<'_>) {
    for id in 0..4 {
        let _ = (
            fields.get::<bool>(id),
            fields.get::<i16>(id),
            fields.get::<i32>(id),
            fields.get::<i64>(id),
            fields.get::<f64>(id),
        );
        let _ = (
            fields.get::<String>(id),
            fields.get::<Vec<Vec<String>>>(id),
            fields.get::<BTreeMap<String, String>>(id),
        );
        fields.get::<Fields<'_>>(id).iter().flatten().for_each(read);
        fields.get::<Vec<Fields<'_>>>(id).iter().flatten().flatten().for_each(read);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let budget = Budget::default();
    let mut incoming = Incoming::new(input, &budget, Duration::from_secs(60));
    while incoming.has_next() {
        let Ok(fields) = incoming.read(&mut Message::default()) else { break };
        read(&fields);
    }
});
