//! Types, as Redshift spells them.

use lakebinder_model::excerpt;

use crate::error::{At, ErrorCode, Result, unsupported};
use crate::parser::Parser;
use crate::redshift::PgType;
use crate::types::Type;

const DEFAULT_LENGTH: u32 = 256;
pub(super) const INTERVAL_UNITS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

impl Parser<'_> {
    /// In a cast, text without a length has no bound.
    pub(super) fn redshift_type(&mut self) -> Result<Type> {
        self.take("pg_catalog .");
        let (at, mut kind) = (self.at(), self.named_type()?);
        while self.take("[ ]") {
            kind = Type::array(kind).checked().at(at)?;
        }
        Ok(kind)
    }

    pub(super) fn column_type(&mut self) -> Result<Type> {
        let (at, is_max) = (self.at(), (2..4).any(|ahead| self.sees_at(ahead, "max )")));
        match self.redshift_type()? {
            Type::Varchar(None) if !is_max => Ok(Type::Varchar(Some(DEFAULT_LENGTH))),
            Type::Array(_) => unsupported("A column of an array type, rather than super,").at(at),
            kind => Ok(kind),
        }
    }

    /// The Hive type of an external table's column, unless it is spelt as only Hive does.
    pub(in crate::parser) fn external_type(&mut self) -> Result<Option<String>> {
        let of_hive = ["string", "binary", "tinyint", "float", "array", "map", "struct"];
        if of_hive.iter().any(|it| self.sees(it))
            || self.sees("double") && !self.sees_at(1, "precision")
        {
            return Ok(None);
        }
        let (at, kind) = (self.at(), self.column_type()?);
        let lacking = || {
            unsupported(format!("An external table's column of type {}", PgType::spelling(&kind)))
        };
        kind.hive().map_or_else(lacking, |it| Ok(Some(it.to_string()))).at(at)
    }

    fn named_type(&mut self) -> Result<Type> {
        let (at, is_quoted) = (self.at(), self.peek(0).written.starts_with('"'));
        let name = match self.take_any(&[
            "character varying",
            "char varying",
            "double precision",
            "binary varying",
        ]) {
            Some(words) => words.to_owned(),
            None => self.lower_word()?,
        };
        let sizes: Vec<u32> = match self.sees("(") && !self.take("( max )") {
            true => self.enclosed_list(Self::integer)?,
            false => Vec::new(),
        };
        let has_zone =
            self.take_any(&["with time zone", "without time zone"]) == Some("with time zone");
        let digits = sizes.first().map_or(6, |it| (*it).min(6) as u8);
        Ok(match (name.as_str(), &sizes[..]) {
            ("boolean" | "bool", []) => Type::Boolean,
            ("smallint" | "int2", []) => Type::SmallInt,
            ("integer" | "int" | "int4", []) => Type::Integer,
            ("bigint" | "int8" | "oid", []) => Type::BigInt,
            ("real" | "float4", []) | ("float", [1..=24]) => Type::Real,
            ("double precision" | "float8" | "float", []) | ("float", [25..=53]) => Type::Double,
            ("decimal" | "numeric" | "dec", []) => Type::Decimal(18, 0),
            ("decimal" | "numeric" | "dec", &[precision @ 1..=38]) => {
                Type::Decimal(precision as u8, 0)
            }
            ("decimal" | "numeric" | "dec", &[precision @ 1..=38, scale]) if scale <= precision => {
                Type::Decimal(precision as u8, scale as u8)
            }
            ("char", []) if is_quoted => Type::TEXT,
            (
                "varchar" | "nvarchar" | "character varying" | "char varying" | "text" | "name"
                | "bpchar",
                [],
            ) => Type::TEXT,
            (
                "varchar" | "nvarchar" | "character varying" | "char varying",
                &[length @ 1..=PgType::MAX_VARCHAR_BYTES],
            ) => Type::Varchar(Some(length)),
            ("char" | "character" | "nchar", []) => {
                Type::Char(if self.previous().written == ")" { 4096 } else { 1 })
            }
            ("char" | "character" | "nchar" | "bpchar", &[length @ 1..=4096]) => Type::Char(length),
            ("varbyte" | "varbinary" | "binary varying" | "bytea", [] | [_]) => Type::Binary,
            ("super", []) => Type::Json,
            ("date", []) => Type::Date,
            ("time", [] | [_]) if !has_zone => Type::Time(digits),
            ("time" | "timetz", _) => return unsupported("TIME WITH TIME ZONE").at(at),
            ("timestamp" | "datetime", [] | [_]) if !has_zone => Type::Timestamp(digits),
            ("timestamp" | "timestamptz", [] | [_]) => Type::TimestampTz(digits),
            ("interval", []) => {
                self.interval_units()?;
                Type::INTERVAL
            }
            ("geometry" | "geography" | "hllsketch", _) => {
                return unsupported(format!("The type {name}")).at(at);
            }
            (_, []) => {
                return ErrorCode::UndefinedObject
                    .err(format!("type \"{}\" does not exist", excerpt(&name)))
                    .at(at);
            }
            _ => {
                let message = format!(
                    "type \"{}\" does not exist, or not with the size {sizes:?}",
                    excerpt(&name)
                );
                return ErrorCode::InvalidArgument.err(message).at(at);
            }
        })
    }

    /// The unit of an interval's number, if it has only one.
    pub(super) fn interval_units(&mut self) -> Result<Option<&'static str>> {
        let Some(first) = self.take_any(&INTERVAL_UNITS) else { return Ok(None) };
        let last = self.after("to", |parser| parser.expect_any(&INTERVAL_UNITS))?;
        Ok(last.is_none().then_some(first))
    }
}
