//! The Hive Metastore's port. The messages are written here by hand, apart from the crate's codec.

#![allow(clippy::unwrap_used)]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use lakebinder_testkit::{TestServer, Value, json};

const LISTEN: [&str; 2] = ["--hms-listen", "127.0.0.1:0"];

/// In its JSON, a Thrift struct or map is an object, and a struct's keys are its field ids.
struct Metastore(TcpStream);

impl Metastore {
    fn connect(server: &TestServer) -> Self {
        let stream = TcpStream::connect(server.hive_address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Self(stream)
    }

    /// Field 0 of the reply is the result, and any other field is an exception.
    fn call(&mut self, method: &str, arguments: &Value) -> Value {
        let (name, arguments) = (encode(&method.into()).1, encode(arguments).1);
        let message = [&[0x80, 1, 0, 1][..], &name, &[0, 0, 0, 1], &arguments].concat();
        self.0.write_all(&message).unwrap();
        assert_eq!(
            (self.number(4) >> 16, self.read(11), self.number(4)),
            (0x8001, method.into(), 1)
        );
        self.read(12)
    }

    fn bytes(&mut self, count: u64) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn number(&mut self, width: u64) -> u64 {
        self.bytes(width).iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    fn read(&mut self, kind: u64) -> Value {
        match kind {
            2 => (self.number(1) == 1).into(),
            8 => self.number(4).into(),
            10 => self.number(8).into(),
            11 => {
                let length = self.number(4);
                String::from_utf8(self.bytes(length)).unwrap().into()
            }
            12 => std::iter::from_fn(|| {
                let kind = Some(self.number(1)).filter(|it| *it != 0)?;
                Some((self.number(2).to_string(), self.read(kind)))
            })
            .collect(),
            13 => {
                let (key, value, count) = (self.number(1), self.number(1), self.number(4));
                let entry = |_| (self.read(key).as_str().unwrap().to_owned(), self.read(value));
                (0..count).map(entry).collect()
            }
            15 => {
                let (item, count) = (self.number(1), self.number(4));
                (0..count).map(|_| self.read(item)).collect()
            }
            _ => panic!("These tests do not know the Thrift type {kind}."),
        }
    }
}

/// Returns the Thrift type and the bytes.
fn encode(value: &Value) -> (u8, Vec<u8>) {
    if let Some(text) = value.as_str() {
        return (11, [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat());
    }
    let field = |(id, value): (&String, &Value)| {
        let (kind, bytes) = encode(value);
        [kind, 0, id.parse().unwrap()].into_iter().chain(bytes)
    };
    (12, value.as_object().unwrap().iter().flat_map(field).chain([0]).collect())
}

#[test]
fn hive_and_glue_see_one_catalog() {
    let server = TestServer::builder().flags(&LISTEN).start();
    let (root, mut hive) = (server.create_database("db"), Metastore::connect(&server));
    root.run("CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS n, 'a/b' AS k");
    let table = json!({"1": "db", "2": "t"});
    let found = hive.call("get_table", &table)["0"].take();
    assert_eq!([&found["7"]["1"][0]["1"], &found["8"][0]["1"]], ["n", "k"]);
    assert_eq!(hive.call("get_partition_names", &table), json!({"0": ["k=a%2Fb"]}));

    assert_eq!(
        hive.call("create_database", &json!({"1": {"1": "Made", "2": "By Hive"}})),
        json!({})
    );
    let made = root.call("glue:GetDatabase", &json!({"Name": "made"}));
    assert_eq!(made["Database"]["Description"], "By Hive");
    assert_eq!(hive.call("drop_table", &table), json!({}));
    assert_eq!(root.run("SHOW TABLES"), [""; 0]);
}

#[test]
fn an_error_leaves_the_connection_open() {
    let server = TestServer::builder().flags(&LISTEN).start();
    let mut hive = Metastore::connect(&server);
    assert_eq!(hive.call("open_txns", &json!({}))["1"], "Invalid method name: 'open_txns'");
    let no_such_object = &hive.call("get_table", &json!({"1": "default", "2": "absent"}))["2"];
    assert!(no_such_object["1"].as_str().unwrap().contains("absent"));
    assert_eq!(hive.call("get_all_databases", &json!({})), json!({"0": ["default"]}));
}

#[test]
fn the_port_has_only_its_roles_permissions() {
    let mut server = TestServer::start();
    server.govern();
    let root = server.create_database("db");
    let role = root.create_role("spark", &["glue:*"]);
    for name in ["granted", "hidden"] {
        root.run(&format!("CREATE EXTERNAL TABLE {name} (id int)"));
    }
    root.grant(&role, &["SELECT"], &json!({"Table": {"DatabaseName": "db", "Name": "granted"}}));
    server.restart_with(&[LISTEN, ["--hms-role", "spark"]].concat());
    let mut hive = Metastore::connect(&server);
    assert_eq!(hive.call("get_all_tables", &json!({"1": "db"})), json!({"0": ["granted"]}));
    assert_ne!(hive.call("drop_table", &json!({"1": "db", "2": "granted"})), json!({}));
    assert_eq!(root.run("SHOW TABLES"), ["granted", "hidden"]);
}
