//! What particular drivers need.

use bytes::BufMut;

/// What Redshift's drivers say of themselves at the start. They ask for nothing unless the server offers it.
pub(crate) const STARTUP_FACTS: [&str; 5] = [
    "client_protocol_version",
    "driver_version",
    "driver_discovery_version",
    "os_version",
    "plugin_name",
];

/// Drivers know this error by the routine that PostgreSQL names with it, and prepare the statement again.
pub(crate) const CHANGED_COLUMNS: &str = "cached plan must not change result type";

const OID_ARRAY: u32 = 1028;
/// asyncpg's question about array types, without its parts for domains, ranges and composite types, which cannot exist.
const ARRAY_TYPES: &str = "SELECT t.oid, 'pg_catalog' AS ns, t.typname AS name, t.typtype AS kind, NULL::bigint AS basetype, \
    t.typelem AS elemtype, t.typdelim AS elemdelim, NULL::bigint AS range_subtype, NULL AS attrtypoids, NULL AS attrnames, \
    NULL AS basetype_name, format_type(t.typelem, NULL) AS elemtype_name, NULL AS range_subtype_name \
    FROM pg_catalog.pg_type t WHERE t.oid = ANY ($1)";

/// The text and the parameter types to prepare. The planner takes no recursion in a correlated subquery.
pub(crate) fn statement(text: String, oids: Vec<u32>) -> (String, Vec<u32>) {
    match text.starts_with("WITH RECURSIVE typeinfo_tree(")
        && text.contains("range_subtype::regtype::text AS range_subtype_name")
    {
        true => (ARRAY_TYPES.into(), vec![OID_ARRAY]),
        false => (text, oids),
    }
}

pub(crate) fn is_redshift_python(startup: &crate::sign_in::Parameters) -> bool {
    startup.get("driver_version").is_some_and(|it| it.starts_with("Redshift Python Driver"))
}

/// `AuthenticationSASL`. Redshift's Python driver takes the zero that ends the list for one more mechanism, and fails.
pub(crate) fn sasl_offer(mechanisms: &[&str], is_python: bool) -> Vec<u8> {
    let list = mechanisms.join("\0") + if is_python { "\0" } else { "\0\0" };
    let mut message = vec![b'R'];
    message.put_u32(8 + list.len() as u32);
    message.put_u32(10);
    [message, list.into_bytes()].concat()
}
