use std::collections::BTreeSet;

use super::cursor::{Cursor, Parsed};
use super::lexer::{Kind, Token};
use super::{Comparison, KeyPredicate, LikePattern, ParseError, PartitionFilter};
use crate::{Column, Decimal, KeyType, KeyValue, excerpt};

pub(super) fn parse(tokens: &[Token], keys: &[Column], is_hive: bool) -> Parsed<PartitionFilter> {
    let mut parser = Parser { at: Cursor::new(tokens), keys, is_hive };
    let filter = parser.disjunction(0)?;
    parser.at.expect(&Kind::End, "AND, OR or the end")?;
    Ok(filter)
}

struct Parser<'a> {
    at: Cursor<'a>,
    keys: &'a [Column],
    is_hive: bool,
}

#[derive(Clone, Copy)]
struct Key<'a> {
    position: usize,
    name: &'a str,
    kind: KeyType,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self, depth: usize) -> Parsed<PartitionFilter> {
        let mut parts = vec![self.conjunction(depth)?];
        while self.at.take_keyword("or") {
            parts.push(self.conjunction(depth)?);
        }
        Ok(combine(parts, PartitionFilter::Any))
    }

    fn conjunction(&mut self, depth: usize) -> Parsed<PartitionFilter> {
        let mut parts = vec![self.factor(depth)?];
        while self.at.take_keyword("and") {
            parts.push(self.factor(depth)?);
        }
        Ok(combine(parts, PartitionFilter::All))
    }

    fn factor(&mut self, depth: usize) -> Parsed<PartitionFilter> {
        self.at.check_depth(depth)?;
        let is_key_named_not = matches!(self.at.peek(1).kind, Kind::Compare(_));
        if !is_key_named_not && self.at.take_keyword("not") {
            return Ok(self.factor(depth + 1)?.negated());
        }
        if self.at.peek(0).kind == Kind::Open && !self.at_parenthesised_operand() {
            self.at.skip(1);
            let inner = self.disjunction(depth + 1)?;
            self.at.expect(&Kind::Close, "')'")?;
            return Ok(inner);
        }
        self.predicate()
    }

    /// Hive writes `(a) IN (…)`.
    fn at_parenthesised_operand(&self) -> bool {
        self.at.peek(0).kind == Kind::Open && self.at.peek(2).kind == Kind::Close
    }

    fn predicate(&mut self) -> Parsed<PartitionFilter> {
        let left = self.operand()?;
        if let Kind::Compare(comparison) = self.at.peek(0).kind {
            self.at.skip(1);
            let right = self.operand()?;
            return self.comparison(left, comparison, right);
        }
        let key = self.key(left)?;
        let is_null_test = self.at.take_keyword("is");
        let negated = self.at.take_keyword("not");
        let filter = if is_null_test {
            self.at.expect_keyword("NULL")?;
            PartitionFilter::Key(key.position, KeyPredicate::IsNull)
        } else if self.at.take_keyword("in") {
            self.list(key)?
        } else if self.at.take_keyword("between") {
            let low = key.compare(Comparison::GreaterOrEqual, self.operand()?)?;
            self.at.expect_keyword("AND")?;
            PartitionFilter::All(vec![low, key.compare(Comparison::LessOrEqual, self.operand()?)?])
        } else if self.at.take_keyword("like") {
            self.like(key)?
        } else {
            return Err(self.at.expected("a comparison, IN, BETWEEN, LIKE or IS NULL"));
        };
        Ok(if negated { filter.negated() } else { filter })
    }

    /// Double quotes may hold a key or a string, so an unquoted key on either side wins.
    fn comparison(
        &self,
        left: &Token,
        comparison: Comparison,
        right: &Token,
    ) -> Parsed<PartitionFilter> {
        let certainty = |token: &Token| match (self.position_of(token), &token.kind) {
            (None, _) => 0,
            (Some(_), Kind::DoubleQuoted(_)) => 1,
            (Some(_), _) => 2,
        };
        let is_unknown_name =
            |token: &Token| certainty(token) == 0 && literal_text(token).is_none();
        if !is_unknown_name(left)
            && (certainty(right) > certainty(left)
                || is_unknown_name(right) && certainty(left) == 0)
        {
            self.key(right)?.compare(comparison.mirrored(), left)
        } else {
            self.key(left)?.compare(comparison, right)
        }
    }

    fn list(&mut self, key: Key<'_>) -> Parsed<PartitionFilter> {
        self.at.expect(&Kind::Open, "'('")?;
        let mut literals = BTreeSet::from([key.literal(self.operand()?)?]);
        while self.at.take(&Kind::Comma) {
            literals.insert(key.literal(self.operand()?)?);
        }
        self.at.expect(&Kind::Close, "',' or ')'")?;
        let null = literals.remove(&KeyValue::Null).then_some(KeyPredicate::IsNull);
        let tests = null.into_iter().chain([KeyPredicate::In(literals)]);
        Ok(combine(
            tests.map(|test| PartitionFilter::Key(key.position, test)).collect(),
            PartitionFilter::Any,
        ))
    }

    fn like(&mut self, key: Key<'_>) -> Parsed<PartitionFilter> {
        if key.kind != KeyType::Text {
            return Err(self
                .at
                .error(format!("LIKE needs a string key, and '{}' is not one", key.name)));
        }
        let offset = self.at.peek(0).offset;
        let text = self.string()?;
        if self.is_hive {
            let pattern = LikePattern::parse_hive(text)
                .ok_or_else(|| ParseError::new(offset, "the regular expression is too large"))?;
            return Ok(PartitionFilter::Key(key.position, KeyPredicate::Like(pattern)));
        }
        let mut escape = None;
        if self.at.take_keyword("escape") {
            let mut characters = self.string()?.chars();
            escape = characters.next();
            if escape.is_none() || characters.next().is_some() {
                return Err(ParseError::new(offset, "ESCAPE takes exactly one character"));
            }
        }
        let pattern = LikePattern::parse(text, escape)
            .ok_or_else(|| ParseError::new(offset, "the pattern ends in its escape character"))?;
        Ok(PartitionFilter::Key(key.position, KeyPredicate::Like(pattern)))
    }

    fn string(&mut self) -> Parsed<&'a str> {
        let (Kind::SingleQuoted(text) | Kind::DoubleQuoted(text)) = &self.at.peek(0).kind else {
            return Err(self.at.expected("a quoted string"));
        };
        self.at.skip(1);
        Ok(text)
    }

    /// A key or a literal.
    fn operand(&mut self) -> Parsed<&'a Token> {
        let parenthesised = self.at_parenthesised_operand();
        self.at.skip(usize::from(parenthesised));
        // The key's type decides, so the word in `DATE '2024-01-31'` adds nothing.
        if matches!(self.at.peek(1).kind, Kind::SingleQuoted(_)) && !self.at.take_keyword("date") {
            self.at.take_keyword("timestamp");
        }
        let token = self.at.peek(0);
        if text_of(token).is_none() {
            return Err(self.at.expected("a partition key or a value"));
        }
        self.at.skip(1 + usize::from(parenthesised));
        Ok(token)
    }

    fn position_of(&self, token: &Token) -> Option<usize> {
        let (Kind::Word(name) | Kind::DoubleQuoted(name) | Kind::Backquoted(name)) = &token.kind
        else {
            return None;
        };
        let name = name.to_lowercase();
        self.keys.iter().position(|key| key.name == name)
    }

    fn key(&self, token: &Token) -> Parsed<Key<'a>> {
        let Some(position) = self.position_of(token) else {
            let names: Vec<_> = self.keys.iter().map(|key| key.name.as_str()).collect();
            let (text, names) =
                (excerpt(text_of(token).unwrap_or_default()), excerpt(&names.join(", ")));
            return Err(ParseError::new(
                token.offset,
                format!("'{text}' is not a partition key; the keys are [{names}]"),
            ));
        };
        let column = &self.keys[position];
        match KeyType::of(column) {
            KeyType::Opaque => {
                let declared = excerpt(column.r#type.as_deref().unwrap_or_default());
                Err(ParseError::new(
                    token.offset,
                    format!(
                        "key '{}' has type '{declared}', which cannot be filtered",
                        column.name
                    ),
                ))
            }
            kind => Ok(Key { position, name: &column.name, kind }),
        }
    }
}

impl Key<'_> {
    fn compare(self, comparison: Comparison, literal: &Token) -> Parsed<PartitionFilter> {
        let test = match (comparison, self.literal(literal)?) {
            (Comparison::Equal, KeyValue::Null) => KeyPredicate::IsNull,
            (Comparison::NotEqual, KeyValue::Null) => KeyPredicate::IsNotNull,
            (_, KeyValue::Null) => {
                return Err(ParseError::new(
                    literal.offset,
                    "the null partition has no order; use = or IS NULL",
                ));
            }
            (_, value) => KeyPredicate::Compare(comparison, value),
        };
        Ok(PartitionFilter::Key(self.position, test))
    }

    fn literal(self, token: &Token) -> Parsed<KeyValue> {
        let error = |reason: String| {
            let text = excerpt(text_of(token).unwrap_or_default());
            ParseError::new(token.offset, format!("'{text}' {reason}"))
        };
        // On a string key, `7d` is far likelier to be text than the number 7 with a suffix.
        let is_whole = |text: &&str| self.kind != KeyType::Text || Some(*text) == text_of(token);
        let text = literal_text(token)
            .filter(is_whole)
            .ok_or_else(|| error("is not a value; text needs quotes".into()))?;
        match self.kind.read(text) {
            KeyValue::Invalid => Err(error(format!(
                "is not {}, as key '{}' needs",
                self.kind.expectation(),
                self.name
            ))),
            value => Ok(value),
        }
    }
}

fn combine(
    mut parts: Vec<PartitionFilter>,
    many: fn(Vec<PartitionFilter>) -> PartitionFilter,
) -> PartitionFilter {
    if parts.len() == 1 { parts.remove(0) } else { many(parts) }
}

fn text_of(token: &Token) -> Option<&str> {
    match &token.kind {
        Kind::Word(text)
        | Kind::SingleQuoted(text)
        | Kind::DoubleQuoted(text)
        | Kind::Backquoted(text) => Some(text),
        Kind::Compare(_) | Kind::Open | Kind::Close | Kind::Comma | Kind::End => None,
    }
}

fn literal_text(token: &Token) -> Option<&str> {
    match &token.kind {
        Kind::SingleQuoted(text) | Kind::DoubleQuoted(text) => Some(text),
        Kind::Word(word) => unquoted_literal(word),
        _ => None,
    }
}

/// A boolean, a date, a timestamp, or a number without Hive's type suffix (`10L`, `1.5BD`).
fn unquoted_literal(word: &str) -> Option<&str> {
    let reads_as = |kind: KeyType| matches!(kind.read(word), KeyValue::Text(_));
    if reads_as(KeyType::Boolean) || reads_as(KeyType::Timestamp) {
        return Some(word);
    }
    let number = word.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let suffix = word[number.len()..].to_ascii_uppercase();
    let has_known_suffix = matches!(suffix.as_str(), "" | "L" | "S" | "Y" | "D" | "F" | "BD");
    (has_known_suffix && Decimal::parse(number).is_some()).then_some(number)
}
