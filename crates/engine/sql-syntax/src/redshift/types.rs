//! PostgreSQL's names and numbers for types, which Redshift shares.

use crate::types::{Encoded, Type};

#[derive(Debug, PartialEq)]
pub struct PgType {
    pub oid: u32,
    /// As in `pg_type`.
    pub name: &'static str,
    /// As `format_type` gives it.
    pub title: &'static str,
    /// In bytes, or -1 where it varies.
    pub length: i16,
    pub array_oid: u32,
}

const fn pg(
    oid: u32,
    name: &'static str,
    title: &'static str,
    length: i16,
    array_oid: u32,
) -> PgType {
    PgType { oid, name, title, length, array_oid }
}

pub static PG_TYPES: [PgType; 20] = [
    pg(16, "bool", "boolean", 1, 1000),
    pg(17, "bytea", "bytea", -1, 1001),
    pg(18, "char", "\"char\"", 1, 1002),
    pg(19, "name", "name", 64, 1003),
    pg(20, "int8", "bigint", 8, 1016),
    pg(21, "int2", "smallint", 2, 1005),
    pg(23, "int4", "integer", 4, 1007),
    pg(25, "text", "text", -1, 1009),
    pg(26, "oid", "oid", 4, 1028),
    pg(700, "float4", "real", 4, 1021),
    pg(701, "float8", "double precision", 8, 1022),
    pg(1042, "bpchar", "character", -1, 1014),
    pg(1043, "varchar", "character varying", -1, 1015),
    pg(1082, "date", "date", 4, 1182),
    pg(1083, "time", "time without time zone", 8, 1183),
    pg(1114, "timestamp", "timestamp without time zone", 8, 1115),
    pg(1184, "timestamptz", "timestamp with time zone", 8, 1185),
    pg(1186, "interval", "interval", 16, 1187),
    pg(1700, "numeric", "numeric", -1, 1231),
    pg(4000, "super", "super", -1, 0),
];

impl PgType {
    pub const VARCHAR: u32 = 1043;
    const SUPER: u32 = 4000;
    /// What a type's modifier adds to its length.
    const HEADER: i32 = 4;
    pub const MAX_VARCHAR_BYTES: u32 = 65_535;

    pub fn with_oid(oid: u32) -> Option<&'static Self> {
        PG_TYPES.iter().find(|it| it.oid == oid)
    }

    /// The type of the items of an array type.
    pub fn in_array(oid: u32) -> Option<&'static Self> {
        PG_TYPES.iter().find(|it| it.array_oid == oid && oid != 0)
    }

    /// As the system tables show it. All that is nested is a `super`.
    pub fn of(kind: &Type) -> &'static Self {
        let oid = match kind {
            Type::Boolean => 16,
            Type::TinyInt | Type::SmallInt => 21,
            Type::Integer => 23,
            Type::BigInt => 20,
            Type::Real => 700,
            Type::Double => 701,
            Type::Decimal(..) => 1700,
            Type::Char(_) => 1042,
            Type::Binary => 17,
            Type::Date => 1082,
            Type::Time(_) => 1083,
            Type::Timestamp(_) => 1114,
            Type::TimestampTz(_) => 1184,
            Type::Months | Type::Millis | Type::Encoded(Encoded::Interval) => 1186,
            Type::Json | Type::Array(_) | Type::Map(_) | Type::Row(_) => Self::SUPER,
            Type::Unknown | Type::Varchar(_) | Type::Uuid | Type::Encoded(_) => Self::VARCHAR,
        };
        Self::with_oid(oid).unwrap_or(&PG_TYPES[0])
    }

    /// The type under which a value is sent. PostgreSQL's clients know no `super`, so it is sent as text.
    pub fn sent_oid(kind: &Type) -> u32 {
        match (kind, Self::of(kind.item()).array_oid) {
            (Type::Array(_), array @ 1..) => array,
            _ if Self::of(kind).oid == Self::SUPER => Self::VARCHAR,
            _ => Self::of(kind).oid,
        }
    }

    /// A `numeric` has the widest precision, and no scale.
    pub fn sql_type(&self) -> Type {
        match self.oid {
            16 => Type::Boolean,
            17 => Type::Binary,
            20 | 26 => Type::BigInt,
            21 => Type::SmallInt,
            23 => Type::Integer,
            700 => Type::Real,
            701 => Type::Double,
            1082 => Type::Date,
            1083 => Type::Time(6),
            1114 => Type::Timestamp(6),
            1184 => Type::TimestampTz(6),
            1186 => Type::INTERVAL,
            1700 => Type::Decimal(38, 0),
            Self::SUPER => Type::Json,
            _ => Type::TEXT,
        }
    }

    pub fn modifier(kind: &Type) -> i32 {
        match kind {
            Type::Varchar(length) => {
                length.unwrap_or(Self::MAX_VARCHAR_BYTES).cast_signed().saturating_add(Self::HEADER)
            }
            Type::Char(length) => length.cast_signed() + Self::HEADER,
            Type::Decimal(precision, scale) => {
                (i32::from(*precision) << 16 | i32::from(*scale)) + Self::HEADER
            }
            _ => -1,
        }
    }

    pub fn formatted(&self, modifier: i32) -> String {
        match (self.oid, modifier.saturating_sub(Self::HEADER)) {
            (1700, size @ 0..) => format!("numeric({},{})", size >> 16, size & 0xffff),
            (1042 | Self::VARCHAR, size @ 0..) => format!("{}({size})", self.title),
            _ => self.title.to_owned(),
        }
    }

    /// As in `character varying(20)`.
    pub fn spelling(kind: &Type) -> String {
        Self::of(kind).formatted(Self::modifier(kind))
    }
}
