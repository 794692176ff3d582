//! Types, as Trino and as Hive spell them.

use lakebinder_formats::HiveType;
use lakebinder_model::excerpt;

use super::Parser;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::lexer::Kind;
use crate::types::{Encoded, RowField, Type};

impl Parser<'_> {
    pub(super) fn trino_type(&mut self) -> Result<Type> {
        let at = self.at();
        let name = self.lower_word()?;
        let kind = match name.as_str() {
            "array" => Type::array(self.type_arguments(Self::trino_type)?),
            "map" => self.type_arguments(|parser| {
                let key = parser.trino_type()?;
                parser.expect(",")?;
                Ok(Type::map(key, parser.trino_type()?))
            })?,
            "row" => Type::Row(self.enclosed_list(Self::member)?.into()),
            "interval" if self.peek(0).kind == Kind::End => Type::INTERVAL,
            "interval" => match self.expect_any(&["day to second", "year to month"])? {
                "day to second" => Type::Millis,
                _ => Type::Months,
            },
            _ => self.scalar_type(&name).at(at)?,
        };
        kind.checked().at(at)
    }

    fn type_arguments<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.take("<") {
            return self.enclosed(rule);
        }
        let inside = self.nested(rule)?;
        self.expect(">").map(|()| inside)
    }

    fn member(&mut self) -> Result<RowField> {
        let is_named = matches!(self.peek(1).kind, Kind::Word | Kind::Quoted(_))
            && !self.sees("double precision")
            && !self.sees_at(1, "with");
        let name = is_named.then(|| self.word()).transpose()?;
        Ok(RowField { name, kind: self.trino_type()? })
    }

    fn scalar_type(&mut self, name: &str) -> Result<Type> {
        let sizes: Vec<u32> = if self.sees("(") && name != "qdigest" {
            self.enclosed_list(Self::integer)?
        } else {
            Vec::new()
        };
        let digits = |precision: Option<&u32>| match precision.copied().unwrap_or(3) {
            digits @ 0..=6 => Ok(digits as u8),
            _ => unsupported("A time with over 6 digits after the second"),
        };
        Ok(match (name, &sizes[..]) {
            ("boolean", []) => Type::Boolean,
            ("tinyint", []) => Type::TinyInt,
            ("smallint", []) => Type::SmallInt,
            ("integer" | "int", []) => Type::Integer,
            ("bigint", []) => Type::BigInt,
            ("real" | "float", []) => Type::Real,
            ("double", []) => {
                self.take("precision");
                Type::Double
            }
            ("decimal", []) => Type::Decimal(38, 0),
            ("decimal", &[precision @ 1..=38]) => Type::Decimal(precision as u8, 0),
            ("decimal", &[precision @ 1..=38, scale]) if scale <= precision => {
                Type::Decimal(precision as u8, scale as u8)
            }
            ("varchar" | "string", []) => Type::TEXT,
            ("varchar", &[length]) => {
                Type::Varchar(Some(length).filter(|it| *it < i32::MAX as u32))
            }
            ("char", []) => Type::Char(1),
            ("char", &[length @ 0..=Type::MAX_CHAR_LENGTH]) => Type::Char(length),
            ("varbinary", []) => Type::Binary,
            ("json", []) => Type::Json,
            ("uuid", []) => Type::Uuid,
            ("date", []) => Type::Date,
            ("time", _) if self.sees("with time zone") => {
                return unsupported("TIME WITH TIME ZONE");
            }
            ("time", [] | [_]) => Type::Time(digits(sizes.first())?),
            ("timestamp", [] | [_]) => {
                match self.take_any(&["with time zone", "without time zone"]) {
                    Some("with time zone") => Type::TimestampTz(digits(sizes.first())?),
                    _ => Type::Timestamp(digits(sizes.first())?),
                }
            }
            ("qdigest" | "setdigest" | "p4hyperloglog" | "color", _) => {
                return unsupported(format!("The type {name}"));
            }
            (_, []) => Type::Encoded(Encoded::named(name).ok_or_else(|| {
                ErrorCode::TypeMismatch.because(format!("Unknown type: {}", excerpt(name)))
            })?),
            _ => {
                return ErrorCode::TypeMismatch
                    .err(format!("Unknown type: {}{sizes:?}", excerpt(name)));
            }
        })
    }

    /// Parses a Hive type, and returns the canonical spelling that Hive stores.
    pub(super) fn hive_type(&mut self) -> Result<String> {
        if self.is_redshift()
            && let Some(kind) = self.external_type()?
        {
            return Ok(kind);
        }
        let (at, mut text, mut open) = (self.at(), self.lower_word()?, 0_usize);
        self.take("precision");
        while open > 0 || self.sees("<") || self.sees("(") {
            match self.take_any(&["<", "(", ">", ")", ",", ":", ">>"]) {
                Some(">>") => {
                    open = open.saturating_sub(2);
                    text += ">>";
                }
                Some(symbol) => {
                    open = open + usize::from("<(".contains(symbol))
                        - usize::from(">)".contains(symbol));
                    text += symbol;
                }
                None if self.peek(0).kind == Kind::Number => {
                    text += &self.integer::<u32>()?.to_string()
                }
                None if self.sees_at(1, ":") => text += &self.word()?,
                None => text += &self.lower_word()?,
            }
        }
        match HiveType::parse(&text).filter(|kind| Type::of_hive(kind).is_some()) {
            Some(kind) => Ok(kind.to_string()),
            None => {
                let advice = hive_spelling(&text).map(|it| format!(". Write {it} here"));
                let (text, advice) = (excerpt(&text), advice.unwrap_or_default());
                ErrorCode::Syntax.err(format!("'{text}' is not a Hive type{advice}")).at(at)
            }
        }
    }
}

/// For a type with a part that is spelt as in queries or in another database.
fn hive_spelling(text: &str) -> Option<&'static str> {
    let parts = text.split_inclusive(['<', '>', ',', ':', '(', ')']);
    parts.map(|it| it.trim_end_matches(['>', ',', ')'])).find_map(|part| {
        Some(match part {
            "varchar" | "text" | "json" | "uuid" => "string",
            "real" => "float",
            "varbinary" => "binary",
            "long" => "bigint",
            "bool" => "boolean",
            "datetime" | "timestamp(" => "timestamp",
            "array(" => "array<...>",
            "map(" => "map<..., ...>",
            "row(" | "row<" => "struct<name: ...>",
            _ => return None,
        })
    })
}
