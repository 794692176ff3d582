//! Athena's two grammars: Trino's for queries and views, and Hive's for other definitions. Redshift's shares most of both.

mod calls;
mod changes;
mod definitions;
mod expressions;
mod iceberg;
mod json;
mod json_path;
mod queries;
pub(crate) mod redshift;
mod statements;
mod types;
mod views;

use lakebinder_model::excerpt;

use crate::Dialect;
use crate::ast::{Expr, ExprKind, ObjectName, PartitionTerm, Query, SortTerm, Statement};
use crate::error::{At, ErrorCode, Position, Result, SqlError};
use crate::lexer::{self, Kind, Token};
use crate::spelling::nearest;
use crate::types::Type;

/// Parentheses, operators and joins inside one another.
pub(crate) const MAX_DEPTH: usize = 256;

const RESERVED: &str = "alter and as between by case cast constraint create cross cube deallocate \
    delete describe distinct drop else end escape except execute exists extract false for from full \
    group grouping having in inner insert intersect into is join left like natural not null on or \
    order outer prepare recursive right rollup select table then true union unnest using values \
    when where with";

/// The keywords that can stand where an alias can.
const AFTER_ALIAS: &str = "CROSS EXCEPT FROM FULL GROUP HAVING INNER INTERSECT JOIN LEFT LIMIT OFFSET \
    ORDER RIGHT UNION USING WHERE";

#[derive(Debug)]
pub struct ParsedStatement {
    pub statement: Statement,
    /// The number of `?` in it.
    pub placeholders: usize,
}

/// Parses one statement, which may end in semicolons.
pub fn parse_statement(text: &str) -> Result<ParsedStatement> {
    whole(text, |parser| {
        let statement = parser.statement()?;
        while parser.take(";") {}
        if parser.peek(0).kind != Kind::End && parser.previous().written == ";" {
            return ErrorCode::Syntax.err("Only one sql statement is allowed").at(parser.at());
        }
        Ok(ParsedStatement { statement, placeholders: parser.placeholders })
    })
}

/// Checks that a statement parses, and is of a kind that `PREPARE` takes.
pub fn check_preparable(text: &str) -> Result<()> {
    whole(text, |parser| parser.preparable().map(|_| while parser.take(";") {}))
}

/// Parses a query alone, such as the text of a view.
pub fn parse_query(dialect: Dialect, text: &str) -> Result<Query> {
    whole_in(dialect, text, |parser| parser.query().inspect(|_| while parser.take(";") {}))
}

/// Parses a type as Trino spells it.
pub fn parse_type(text: &str) -> Result<Type> {
    whole(text, Parser::trino_type)
}

/// Parses one entry of an Iceberg table's `partitioning`.
pub fn parse_partition_term(text: &str) -> Result<PartitionTerm> {
    whole(text, Parser::partition_term)
}

/// Parses an Iceberg table's `sorted_by`, whose terms are separated by commas.
pub fn parse_sort_order(text: &str) -> Result<Vec<SortTerm>> {
    whole(text, |parser| parser.list(Parser::sort_term))
}

/// Parses a condition by itself, as it would follow `WHERE`.
pub fn parse_condition(text: &str) -> Result<Expr> {
    whole(text, Parser::expression)
}

pub fn is_hive_type(text: &str) -> bool {
    !text.contains(['-', '/']) && whole(text, Parser::hive_type).is_ok()
}

/// An execution parameter is an expression if it names no column, and otherwise a string.
pub fn parse_parameter(text: &str) -> Expr {
    let constant = whole(text, |parser| {
        let expr = parser.expression()?;
        Ok((parser.names + parser.placeholders == 0).then_some(expr))
    });
    let as_text = || ExprKind::Text(text.to_owned()).at(Position { line: 1, column: 1 });
    constant.ok().flatten().unwrap_or_else(as_text)
}

/// The statements that a `;` ends, and what follows the last of them. Each keeps the blank lines before it, which the
/// position of an error counts.
pub fn split_statements(text: &str) -> (Vec<&str>, &str) {
    let (mut statements, mut start) = (Vec::new(), 0);
    for (end, _) in text.match_indices(';') {
        // A semicolon inside a quote or a comment is no token of its own.
        if let Ok([before @ .., last, _]) =
            lexer::tokens(Dialect::Athena, &text[start..=end]).as_deref()
            && start + last.offset == end
        {
            statements.extend((!before.is_empty()).then(|| text[start..end].trim_end()));
            let rest = text[end + 1..].trim_start_matches([' ', '\t', '\r']);
            start = text.len() - rest.strip_prefix('\n').unwrap_or(rest).len();
        }
    }
    let is_blank =
        lexer::tokens(Dialect::Athena, &text[start..]).is_ok_and(|tokens| tokens.len() == 1);
    (statements, if is_blank { "" } else { &text[start..] })
}

fn whole<'a, T>(text: &'a str, rule: impl FnOnce(&mut Parser<'a>) -> Result<T>) -> Result<T> {
    whole_in(Dialect::Athena, text, rule)
}

fn whole_in<'a, T>(
    dialect: Dialect,
    text: &'a str,
    rule: impl FnOnce(&mut Parser<'a>) -> Result<T>,
) -> Result<T> {
    let tokens = lexer::tokens(dialect, text)?;
    let mut parser = Parser {
        dialect,
        gathered: redshift::Gathered::default(),
        text,
        tokens,
        next: 0,
        depth: 0,
        placeholders: 0,
        names: 0,
        last_bare_alias: None,
    };
    let parsed = rule(&mut parser).and_then(|parsed| match parser.peek(0) {
        Token { kind: Kind::End, .. } => Ok(parsed),
        _ if parser.is_redshift() => parser.mismatch("the end of the statement"),
        Token { written, at, .. } => ErrorCode::Syntax
            .err(format!("extraneous input '{}'. Expecting: <EOF>", excerpt(written)))
            .at(*at),
    });
    parsed.map_err(|error| {
        parser.misspelt_keyword().filter(|_| error.code == ErrorCode::Syntax).unwrap_or(error)
    })
}

struct Parser<'a> {
    dialect: Dialect,
    gathered: redshift::Gathered,
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    placeholders: usize,
    /// How many references to columns and tables there were.
    names: usize,
    /// The position among the tokens of the last alias without `AS`.
    last_bare_alias: Option<usize>,
}

impl<'a> Parser<'a> {
    fn is_redshift(&self) -> bool {
        self.dialect == Dialect::Redshift
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn previous(&self) -> &Token<'a> {
        &self.tokens[self.next.saturating_sub(1)]
    }

    fn at(&self) -> Position {
        self.peek(0).at
    }

    /// What was written from the token at `start` up to the next.
    fn written_since(&self, start: usize) -> String {
        let last = self.previous();
        self.text[self.tokens[start].offset..last.offset + last.written.len()].to_owned()
    }

    /// Whether these words and symbols come next, after `ahead` others.
    fn sees_at(&self, ahead: usize, words: &str) -> bool {
        let mut words = words.split(' ').enumerate();
        words.all(|(more, word)| self.peek(ahead + more).written.eq_ignore_ascii_case(word))
    }

    fn sees(&self, words: &str) -> bool {
        self.sees_at(0, words)
    }

    fn take(&mut self, words: &str) -> bool {
        let is_there = self.sees(words);
        self.next += if is_there { words.split(' ').count() } else { 0 };
        is_there
    }

    fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.take(words))
    }

    fn expect(&mut self, words: &str) -> Result<()> {
        words.split(' ').try_for_each(|word| self.expect_any(&[word]).map(drop))
    }

    fn expect_any<'b>(&mut self, choices: &[&'b str]) -> Result<&'b str> {
        choices.iter().copied().find(|words| self.take(words)).map_or_else(
            || {
                let (all, found) = (choices.join("', '"), self.peek(0).written);
                let near = nearest(found, choices.iter().copied()).map(str::to_uppercase);
                let advice = near.map(|it| format!(". Did you mean {it}?")).unwrap_or_default();
                self.mismatch(&format!("'{}'{advice}", all.to_uppercase()))
            },
            Ok,
        )
    }

    fn mismatch<T>(&self, expected: &str) -> Result<T> {
        let token = self.peek(0);
        let found = if token.kind == Kind::End { "<EOF>".into() } else { excerpt(token.written) };
        let start = match self.dialect {
            Dialect::Athena => format!("mismatched input '{found}'"),
            Dialect::Redshift if token.kind == Kind::End => "syntax error at end of input".into(),
            Dialect::Redshift => format!("syntax error at or near \"{found}\""),
        };
        ErrorCode::Syntax.err(format!("{start}. Expecting: {expected}")).at(token.at)
    }

    /// A misspelt keyword passes for an alias, so that the parser fails only at what follows it.
    fn misspelt_keyword(&self) -> Option<SqlError> {
        let position = self.last_bare_alias?;
        let (alias, between) = (&self.tokens[position], self.tokens.get(position + 1..self.next)?);
        let is_in_list = between.first().is_none_or(|it| it.written == "(")
            && between.iter().all(|it| it.written != ")");
        let keyword = nearest(alias.written, AFTER_ALIAS.split(' '));
        let keyword = keyword.filter(|_| is_in_list && alias.kind == Kind::Word)?;
        let message = format!("mismatched input '{}'. Did you mean {keyword}?", alias.written);
        Some(SqlError { position: Some(alias.at), ..ErrorCode::Syntax.because(message) })
    }

    /// What `rule` reads, if these words come first.
    fn after<T>(
        &mut self,
        words: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(words).then(|| rule(self)).transpose()
    }

    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.take(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn enclosed<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = self.nested(rule)?;
        self.expect(")").map(|()| inside)
    }

    fn enclosed_list<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.enclosed(|parser| parser.list(rule))
    }

    /// Counts one level more, until the innermost [`Self::nested`] ends.
    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("The statement nests over {MAX_DEPTH} levels deep");
            return ErrorCode::TooComplex.err(message).at(self.at());
        }
        Ok(())
    }

    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| rule(self));
        self.depth = depth;
        parsed
    }

    fn sees_identifier(&self, ahead: usize) -> bool {
        let Token { kind, written, .. } = self.peek(ahead);
        let reserved = if self.is_redshift() { redshift::RESERVED } else { RESERVED };
        let is_reserved = || reserved.split(' ').any(|word| word.eq_ignore_ascii_case(written));
        matches!(kind, Kind::Quoted(_)) || *kind == Kind::Word && !is_reserved()
    }

    fn identifier(&mut self) -> Result<String> {
        if self.sees_identifier(0) { self.word() } else { self.mismatch("<identifier>") }
    }

    /// An identifier where no keyword could stand.
    fn word(&mut self) -> Result<String> {
        let word = match &self.peek(0).kind {
            Kind::Quoted(name) if !name.is_empty() => name.clone(),
            Kind::Word if self.is_redshift() => self.peek(0).written.to_lowercase(),
            Kind::Word => self.peek(0).written.to_owned(),
            _ => return self.mismatch("<identifier>"),
        };
        self.next += 1;
        Ok(word)
    }

    fn lower_word(&mut self) -> Result<String> {
        self.word().map(|word| word.to_lowercase())
    }

    fn sees_string(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead).kind, Kind::Text(_))
    }

    /// Hive also takes double quotes.
    fn string(&mut self) -> Result<String> {
        let (Kind::Text(text) | Kind::Quoted(text)) = self.peek(0).kind.clone() else {
            return self.mismatch("<string>");
        };
        self.next += 1;
        Ok(text)
    }

    fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let number = self.peek(0).written.parse().or_else(|_| self.mismatch("<integer>"))?;
        self.next += 1;
        Ok(number)
    }

    fn object_name(&mut self) -> Result<ObjectName> {
        let at = self.at();
        let mut parts = vec![self.identifier()?.to_lowercase()];
        while self.take(".") {
            parts.push(self.lower_word()?);
        }
        self.names += 1;
        Ok(ObjectName { parts, at })
    }

    /// Hive also takes `database.table` within one pair of backticks.
    fn hive_name(&mut self) -> Result<ObjectName> {
        let is_in_backticks = self.peek(0).written.starts_with('`');
        let mut name = self.object_name()?;
        if let [only] = &name.parts[..]
            && is_in_backticks
        {
            name.parts = only.split('.').map(String::from).collect();
        }
        Ok(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let text = "SELECT ';' -- one; two\n; ; /* ; */ SELECT \";\"; SELECT 'open;";
        let expected = vec!["SELECT ';' -- one; two", "/* ; */ SELECT \";\""];
        assert_eq!(split_statements(text), (expected, "SELECT 'open;"));
        assert_eq!(split_statements("SELECT 1; -- done"), (vec!["SELECT 1"], ""));
    }

    #[test]
    fn no_part_of_a_statement_panics() {
        let statements = [
            "WITH a(x) AS (VALUES 1.5e3, -.5) SELECT DISTINCT é, sum(x) FILTER (WHERE x > 0) OVER (ORDER BY x ROWS 1 PRECEDING), CAST(x AS row(a map(int, varchar(3)))) FROM a LEFT JOIN UNNEST(ARRAY[1]) WITH ORDINALITY b ON true GROUP BY CUBE (x)",
            "SELECT json_value(a, 'lax $.b[0 to last]?((@ > $c) is unknown).abs()' PASSING 1 AS c DEFAULT 1 ON ERROR), json_object(KEY U&'\\00e9' VALUE 1) FROM t, LATERAL (SELECT 1) GROUP BY DISTINCT a ORDER BY 1 FETCH FIRST ROW WITH TIES",
            "MERGE INTO a.b t USING (SELECT 1 x) s ON t.x = s.x WHEN MATCHED AND t.y THEN UPDATE SET y = 1, z = 2 WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (x) VALUES (s.x)",
            "CREATE EXTERNAL TABLE `a.b` (c struct<d:array<decimal(3,1)>> COMMENT 'é\\u00e9\\001\\é') ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' LOCATION \"s3://x\"",
        ];
        for text in statements {
            assert!(parse_statement(text).is_ok(), "{text}");
            for (cut, _) in text.char_indices() {
                for part in [&text[..cut], &text[cut..]] {
                    assert!(
                        parse_statement(part).err().is_none_or(|error| error.position.is_some())
                    );
                }
            }
        }
    }
}
