//! The row expressions of data cells filters: columns against constants, checked by type.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Parsed};
use super::lexer::{self, Backslash, Kind};
use super::{Comparison, KeyPredicate, LikePattern, ParseError, PartitionFilter};
use crate::{Column, Decimal, Error, ErrorObject, KeyType, KeyValue, Result, excerpt};

const MAX_CHARACTERS: usize = 2047;

/// Has SQL's meaning, with its three truth values: a row passes only if this is true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowFilter {
    /// With no parts, this is `TRUE`.
    All(Vec<RowFilter>),
    Any(Vec<RowFilter>),
    Not(Box<RowFilter>),
    /// A test of a column, or of a struct's field by the path to it.
    Field(Vec<String>, RowPredicate),
}

/// Constants are text that reads as the column's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowPredicate {
    Compare(Comparison, String),
    In(Vec<String>),
    Like(String),
    IsNull,
}

impl RowFilter {
    pub const EVERY_ROW: Self = Self::All(Vec::new());

    pub fn parse(text: &str, columns: &[Column], keys: &[Column]) -> Result<Self> {
        let parse = || {
            if text.chars().count() > MAX_CHARACTERS {
                return Err(ParseError::new(
                    0,
                    format!("it is over {MAX_CHARACTERS} characters long"),
                ));
            }
            let tokens = lexer::tokens(text, Backslash::Plain)?;
            let mut parser = Parser { at: Cursor::new(&tokens), columns, keys };
            let filter = parser.disjunction(0)?;
            parser.at.expect(&Kind::End, "AND, OR or the end").map(|()| filter)
        };
        parse().map_err(|error| {
            Error::invalid(format!("Invalid row filter expression. {}", error.explain(text)))
                .about(ErrorObject::RowFilter)
        })
    }

    /// The columns that it reads.
    pub fn columns(&self) -> BTreeSet<&str> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Not(inner) => inner.columns(),
            Self::Field(path, _) => path.iter().take(1).map(String::as_str).collect(),
        }
    }

    /// Whether it tests a date or a timestamp.
    pub fn tests_time(&self, columns: &[&Column]) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|it| it.tests_time(columns)),
            Self::Not(inner) => inner.tests_time(columns),
            Self::Field(path, _) => {
                let column = columns.iter().find(|it| Some(&it.name) == path.first());
                let declared = column.and_then(|it| it.r#type.as_deref()).and_then(|outer| {
                    path.iter().skip(1).try_fold(outer, |outer, name| field_type(outer, name))
                });
                matches!(declared.map(KeyType::named), Some(KeyType::Date | KeyType::Timestamp))
            }
        }
    }

    /// The columns that it tests for NULL.
    pub fn null_tested(&self) -> BTreeSet<&str> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::null_tested).collect()
            }
            Self::Not(inner) => inner.null_tested(),
            Self::Field(_, RowPredicate::IsNull) => self.columns(),
            Self::Field(..) => BTreeSet::new(),
        }
    }

    /// The partitions whose keys alone show that all their rows pass.
    pub fn on_keys(&self, keys: &[Column]) -> PartitionFilter {
        self.known_to_be(true, keys)
    }

    fn known_to_be(&self, truth: bool, keys: &[Column]) -> PartitionFilter {
        let each = |parts: &[Self]| parts.iter().map(|it| it.known_to_be(truth, keys)).collect();
        match (self, truth) {
            (Self::All(parts), true) | (Self::Any(parts), false) => {
                PartitionFilter::All(each(parts))
            }
            (Self::All(parts), false) | (Self::Any(parts), true) => {
                PartitionFilter::Any(each(parts))
            }
            (Self::Not(inner), _) => inner.known_to_be(!truth, keys),
            (Self::Field(path, test), _) => {
                let position = keys.iter().position(|key| *path == [key.name.as_str()]);
                let found =
                    position.and_then(|at| Some(PartitionFilter::Key(at, test.of_key(&keys[at])?)));
                found.map_or(PartitionFilter::Any(Vec::new()), |it| {
                    if truth { it } else { it.negated() }
                })
            }
        }
    }
}

impl RowPredicate {
    fn of_key(&self, key: &Column) -> Option<KeyPredicate> {
        let read = |text: &String| {
            Some(KeyType::of(key).read(text))
                .filter(|it| !matches!(it, KeyValue::Invalid | KeyValue::Null))
        };
        Some(match self {
            Self::Compare(comparison, text) => KeyPredicate::Compare(*comparison, read(text)?),
            Self::In(texts) => KeyPredicate::In(texts.iter().map(read).collect::<Option<_>>()?),
            Self::Like(pattern) => KeyPredicate::Like(LikePattern::parse(pattern, None)?),
            Self::IsNull => KeyPredicate::IsNull,
        })
    }
}

struct Parser<'a> {
    at: Cursor<'a>,
    columns: &'a [Column],
    keys: &'a [Column],
}

struct Field<'a> {
    path: Vec<String>,
    declared: &'a str,
    is_key: bool,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self, depth: usize) -> Parsed<RowFilter> {
        self.joined("or", RowFilter::Any, |parser| {
            parser.joined("and", RowFilter::All, |parser| parser.factor(depth))
        })
    }

    fn joined(
        &mut self,
        keyword: &str,
        many: fn(Vec<RowFilter>) -> RowFilter,
        part: impl Fn(&mut Self) -> Parsed<RowFilter>,
    ) -> Parsed<RowFilter> {
        let mut parts = vec![part(self)?];
        while self.at.take_keyword(keyword) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { many(parts) })
    }

    fn factor(&mut self, depth: usize) -> Parsed<RowFilter> {
        self.at.check_depth(depth)?;
        if self.at.take_keyword("not") {
            Ok(RowFilter::Not(self.factor(depth + 1)?.into()))
        } else if self.at.take_keyword("true") {
            Ok(RowFilter::EVERY_ROW)
        } else if self.at.take(&Kind::Open) {
            let inner = self.disjunction(depth + 1)?;
            self.at.expect(&Kind::Close, "')'").map(|()| inner)
        } else {
            self.predicate()
        }
    }

    fn predicate(&mut self) -> Parsed<RowFilter> {
        let field = self.field()?;
        let test = |test| RowFilter::Field(field.path.clone(), test);
        if let Kind::Compare(comparison) = self.at.peek(0).kind {
            self.at.skip(1);
            return Ok(test(RowPredicate::Compare(comparison, self.constant(&field)?)));
        }
        let is_null_test = self.at.take_keyword("is");
        let is_negated = self.at.take_keyword("not");
        let filter = if is_null_test && field.is_key {
            return Err(self.at.error("a partition key cannot be tested for NULL".into()));
        } else if is_null_test {
            self.at.expect_keyword("NULL")?;
            test(RowPredicate::IsNull)
        } else if self.at.take_keyword("in") {
            self.at.expect(&Kind::Open, "'('")?;
            let mut constants = vec![self.constant(&field)?];
            while self.at.take(&Kind::Comma) {
                constants.push(self.constant(&field)?);
            }
            self.at.expect(&Kind::Close, "',' or ')'")?;
            test(RowPredicate::In(constants))
        } else if self.at.take_keyword("between") {
            let low = RowPredicate::Compare(Comparison::GreaterOrEqual, self.constant(&field)?);
            self.at.expect_keyword("AND")?;
            let high = RowPredicate::Compare(Comparison::LessOrEqual, self.constant(&field)?);
            RowFilter::All(vec![test(low), test(high)])
        } else if self.at.take_keyword("like") {
            if KeyType::named(field.declared) != KeyType::Text {
                return Err(self.at.error("LIKE needs a string column".into()));
            }
            test(RowPredicate::Like(self.constant(&field)?))
        } else {
            return Err(self.at.expected("a comparison, IN, BETWEEN, LIKE or IS NULL"));
        };
        Ok(if is_negated { RowFilter::Not(filter.into()) } else { filter })
    }

    fn field(&mut self) -> Parsed<Field<'a>> {
        let offset = self.at.peek(0).offset;
        let path = self.path()?;
        let error =
            |why: &str| ParseError::new(offset, format!("'{}' {why}", excerpt(&path.join("."))));
        let find = |columns: &'a [Column]| columns.iter().find(|column| column.name == path[0]);
        let key = find(self.keys);
        let column = key.or_else(|| find(self.columns)).ok_or_else(|| {
            let is_call = self.at.peek(0).kind == Kind::Open;
            error(if is_call { "is a function, and none is allowed" } else { "is not a column" })
        })?;
        let declared = path[1..]
            .iter()
            .try_fold(column.r#type.as_deref().unwrap_or_default(), |outer, name| {
                field_type(outer, name)
            })
            .ok_or_else(|| error("is not a field of a struct"))?;
        if KeyType::named(declared) == KeyType::Opaque {
            return Err(error("is not a string, number, boolean, date or timestamp"));
        }
        Ok(Field { path, declared, is_key: key.is_some() })
    }

    /// Names joined by dots, each plain or in double quotes. The lexer takes a dot as part of a word.
    fn path(&mut self) -> Parsed<Vec<String>> {
        let (mut path, mut needs_name) = (Vec::new(), true);
        loop {
            match &self.at.peek(0).kind {
                Kind::DoubleQuoted(name) if needs_name => {
                    path.push(name.to_lowercase());
                    needs_name = false;
                }
                Kind::Word(word) if word.starts_with('.') != needs_name => {
                    let names: Vec<_> = word.split('.').skip((!needs_name).into()).collect();
                    needs_name = word.ends_with('.');
                    let names = &names[..names.len() - usize::from(needs_name)];
                    if !names.iter().all(|name| is_plain_name(name)) {
                        return Err(self.at.expected("a column, in double quotes if need be"));
                    }
                    path.extend(names.iter().map(|name| name.to_lowercase()));
                }
                _ if needs_name => return Err(self.at.expected("a column")),
                _ => return Ok(path),
            }
            self.at.skip(1);
        }
    }

    fn constant(&mut self, field: &Field<'_>) -> Parsed<String> {
        let kind = KeyType::named(field.declared);
        let constant = match (&self.at.peek(0).kind, kind) {
            (Kind::SingleQuoted(text), KeyType::Text | KeyType::Date | KeyType::Timestamp) => {
                Some(text)
            }
            (Kind::Word(word), KeyType::Integer | KeyType::Fractional) => {
                Decimal::parse(word).map(|_| word)
            }
            (Kind::Word(word), KeyType::Boolean) => Some(word),
            _ => None,
        };
        let is_valid =
            |text: &&String| !matches!(kind.read(text), KeyValue::Invalid | KeyValue::Null);
        let constant = constant.filter(is_valid).ok_or_else(|| {
            let is_quoted = matches!(kind, KeyType::Text | KeyType::Date | KeyType::Timestamp);
            self.at.error(format!(
                "'{}' must be compared with {}{}",
                excerpt(&field.path.join(".")),
                kind.expectation(),
                if is_quoted { " in single quotes" } else { "" }
            ))
        })?;
        self.at.skip(1);
        Ok(constant.clone())
    }
}

/// Engines read the expression too, and to them `a-b` is a subtraction.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

/// The type of `field` in a Hive type such as `struct<a:int,b:map<string,int>>`.
fn field_type<'a>(declared: &'a str, field: &str) -> Option<&'a str> {
    let (kind, members) = declared.trim().strip_suffix('>')?.split_once('<')?;
    let mut depth = 0;
    let ends_member = |character| {
        depth +=
            i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    };
    let mut members = members.split(ends_member).filter_map(|member| member.split_once(':'));
    let (_, declared) =
        members.find(|(name, _)| name.trim().trim_matches('`').to_lowercase() == field)?;
    kind.trim().eq_ignore_ascii_case("struct").then_some(declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<RowFilter> {
        let column = |(name, kind): (&str, &str)| Column {
            name: name.into(),
            r#type: Some(kind.into()),
            ..Column::default()
        };
        let columns = [
            ("n", "bigint"),
            ("price", "decimal(9,2)"),
            ("name", "varchar(9)"),
            ("a-b", "boolean"),
            ("list", "array<int>"),
            ("home", "struct<at:map<string,int>,Zip:struct<code:int,d:decimal(3,1)>>"),
        ];
        RowFilter::parse(text, &columns.map(column), &[column(("day", "date"))])
    }

    #[test]
    fn and_binds_tighter_than_or_and_not_tighter_still() {
        let n = |value: &str| {
            RowFilter::Field(
                vec!["n".into()],
                RowPredicate::Compare(Comparison::Equal, value.into()),
            )
        };
        let both = RowFilter::All(vec![RowFilter::Not(n("2").into()), n("-3")]);
        assert_eq!(
            parse("N = 1 or not n = 2 AND n=-3").unwrap(),
            RowFilter::Any(vec![n("1"), both])
        );
        assert_eq!(parse(" (TRUE) ").unwrap(), RowFilter::EVERY_ROW);
    }

    #[test]
    fn every_form_names_the_column_that_it_reads() {
        for (text, column) in [
            ("price NOT BETWEEN 1 AND 2.5", "price"),
            ("name in ('it''s', 'a\\')", "name"),
            ("name NOT LIKE 'a%'", "name"),
            ("name IS NOT NULL", "name"),
            ("\"a-b\" <> false", "a-b"),
            ("home.zip.code >= 1", "home"),
            ("\"home\".\"Zip\".d < 1.5", "home"),
            ("home.\"zip\".code != 1", "home"),
            ("day > '2024-01-31'", "day"),
        ] {
            assert_eq!(Vec::from_iter(parse(text).unwrap().columns()), [column], "{text}");
        }
    }

    #[test]
    fn a_wrong_expression_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "position 1: expected a column"),
            ("nn = 1", "'nn' is not a column"),
            ("n = '1'", "position 5: 'n' must be compared with an integer"),
            ("n = 1.5", "an integer"),
            ("price = NaN", "a number"),
            ("name = 1", "text in single quotes"),
            ("name = \"x\"", "text in single quotes"),
            ("n = price", "an integer"),
            ("day = '2024-02-30'", "a date"),
            ("lower(name) = 'a'", "is a function"),
            ("a-b = true", "double quotes"),
            ("list = 1", "is not a string, number"),
            ("home.at.x = 1", "not a field"),
            ("home..zip = 1", "expected a column"),
            ("n LIKE '1%'", "string column"),
            ("day IS NULL", "partition key"),
            ("n = 1) OR (n = 2", "AND, OR or the end"),
            ("n = 1 -- and more", "AND, OR or the end"),
            ("name = 'a", "never closed"),
            (&"(".repeat(300), "nested"),
            (&"n = 1 OR ".repeat(300), "2047 characters"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
