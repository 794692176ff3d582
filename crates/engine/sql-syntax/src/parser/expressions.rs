//! Expressions, from the loosest operator to the tightest.

use lakebinder_model::filter::Comparison;

use super::Parser;
use crate::ast::{Expr, ExprKind};
use crate::error::Result;
use crate::lexer::Kind;

const UNITS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            parser.joined("or", ExprKind::Or, |parser| {
                parser.joined("and", ExprKind::And, Self::negation)
            })
        })
    }

    fn joined(
        &mut self,
        word: &str,
        form: fn(Vec<Expr>) -> ExprKind,
        part: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut parts = vec![part(self)?];
        let at = self.at();
        while self.take(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { form(parts).at(at) })
    }

    fn negation(&mut self) -> Result<Expr> {
        let at = self.at();
        if self.take("not") {
            return Ok(ExprKind::Not(self.nested(Self::negation)?).at(at));
        }
        if self.is_redshift() {
            return self.redshift_predicate();
        }
        let left = self.value()?;
        self.predicate(left)
    }

    pub(super) fn comparison(&mut self) -> Option<Comparison> {
        Some(match self.take_any(&["=", "<>", "!=", "<", "<=", ">", ">="])? {
            "=" => Comparison::Equal,
            "<" => Comparison::Less,
            "<=" => Comparison::LessOrEqual,
            ">" => Comparison::Greater,
            ">=" => Comparison::GreaterOrEqual,
            _ => Comparison::NotEqual,
        })
    }

    fn predicate(&mut self, left: Expr) -> Result<Expr> {
        let at = self.at();
        let (is_negated, form) = if let Some(comparison) = self.comparison() {
            let is_quantified = self.sees_query(1);
            match is_quantified.then(|| self.take_any(&["any", "some", "all"])).flatten() {
                Some("all") if comparison == Comparison::NotEqual => {
                    (true, ExprKind::Any(Comparison::Equal, left, self.enclosed(Self::query)?))
                }
                Some("all") => {
                    (false, ExprKind::All(comparison, left, self.enclosed(Self::query)?))
                }
                Some(_) => (false, ExprKind::Any(comparison, left, self.enclosed(Self::query)?)),
                None => (false, ExprKind::Compare(comparison, left, self.value()?)),
            }
        } else if self.take("is") {
            let is_negated = self.take("not");
            match self.expect_any(&["null", "distinct from", "true", "false"])? {
                "null" => (is_negated, ExprKind::IsNull(left)),
                "distinct from" => (is_negated, ExprKind::DistinctFrom(left, self.value()?)),
                truth => (
                    !is_negated,
                    ExprKind::DistinctFrom(left, ExprKind::Boolean(truth == "true").at(at)),
                ),
            }
        } else if ["not", "between", "in", "like"].iter().any(|word| self.sees(word)) {
            (self.take("not"), self.range_test(left)?)
        } else {
            return Ok(left);
        };
        Ok(if is_negated { ExprKind::Not(form.at(at)).at(at) } else { form.at(at) })
    }

    fn range_test(&mut self, left: Expr) -> Result<ExprKind> {
        Ok(match self.expect_any(&["between", "in", "like"])? {
            "between" => {
                let low = self.value()?;
                self.expect("and")?;
                ExprKind::Between(left, low, self.value()?)
            }
            "like" => ExprKind::Like(left, self.value()?, self.after("escape", Self::value)?),
            _ if self.encloses_query() => {
                ExprKind::Any(Comparison::Equal, left, self.enclosed(Self::query)?)
            }
            _ => ExprKind::InList(left, self.enclosed_list(Self::expression)?),
        })
    }

    pub(super) fn value(&mut self) -> Result<Expr> {
        if self.is_redshift() {
            return self.redshift_value();
        }
        let concatenation = |parts| ExprKind::call("concat", parts);
        self.joined("||", concatenation, |parser| {
            parser.chain(&["+", "-"], |parser| parser.chain(&["*", "/", "%"], Self::signed))
        })
    }

    pub(super) fn chain(
        &mut self,
        signs: &[&'static str],
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let depth = self.depth;
        let mut left = operand(self)?;
        while let Some(sign) = self.take_any(signs) {
            let at = self.previous().at;
            self.deepen()?;
            left = ExprKind::Arithmetic(sign.as_bytes()[0].into(), left, operand(self)?).at(at);
        }
        self.depth = depth;
        Ok(left)
    }

    fn signed(&mut self) -> Result<Expr> {
        let at = self.at();
        match self.take_any(&["-", "+"]) {
            Some("-") if self.peek(0).kind == Kind::Number => {
                self.next += 1;
                Ok(ExprKind::Number(format!("-{}", self.previous().written)).at(at))
            }
            Some(sign) => Ok(ExprKind::call(sign, vec![self.nested(Self::signed)?]).at(at)),
            None => {
                let depth = self.depth;
                let expr = self.suffixed();
                self.depth = depth;
                expr
            }
        }
    }

    pub(super) fn sees_member(&self) -> bool {
        self.sees("[") || self.sees(".") && !self.sees(". *")
    }

    /// Reads `[index]` or `.name`.
    pub(super) fn member_access(&mut self, of: Expr) -> Result<ExprKind> {
        if self.take(".") {
            return Ok(ExprKind::Field(of, self.word()?));
        }
        self.expect("[")?;
        let index = self.expression()?;
        self.expect("]")?;
        Ok(ExprKind::Subscript(of, index))
    }

    fn suffixed(&mut self) -> Result<Expr> {
        let at = self.at();
        let mut expr = self.primary()?.at(at);
        loop {
            let form = if self.sees_member() {
                self.member_access(expr)?
            } else if self.take("at time zone") {
                let zone_at = self.at();
                ExprKind::call("at_timezone", vec![expr, self.nested(Self::primary)?.at(zone_at)])
            } else {
                return Ok(expr);
            };
            self.deepen()?;
            expr = form.at(at);
        }
    }

    fn primary(&mut self) -> Result<ExprKind> {
        if let Some(literal) = self.literal()? {
            Ok(literal)
        } else if let Some(lambda) = self.lambda()? {
            Ok(lambda)
        } else if self.encloses_query() {
            Ok(ExprKind::Subquery(self.enclosed(Self::query)?))
        } else if self.take("(") {
            let mut parts = self.list(Self::expression)?;
            self.expect(")")?;
            Ok(if parts.len() == 1 { *parts.remove(0).kind } else { ExprKind::Row(parts) })
        } else if self.take("array [") {
            let items = if self.sees("]") { Vec::new() } else { self.list(Self::expression)? };
            self.expect("]").map(|()| ExprKind::Array(items))
        } else if self.take("case") {
            self.case()
        } else if let Some(call) = self.call()? {
            Ok(call)
        } else if self.sees_identifier(0) {
            self.names += 1;
            self.word().map(ExprKind::Name)
        } else {
            self.mismatch("<expression>")
        }
    }

    fn literal(&mut self) -> Result<Option<ExprKind>> {
        let is_signed = self.sees_at(1, "-") || self.sees_at(1, "+");
        Ok(Some(match self.peek(0).kind {
            Kind::Text(_) => ExprKind::Text(self.string()?),
            Kind::Number => {
                self.next += 1;
                ExprKind::Number(self.previous().written.to_owned())
            }
            Kind::Word if let Some(number) = other_number(self.peek(0).written) => {
                self.next += 1;
                ExprKind::Number(number.to_string())
            }
            _ if self.sees("interval") && self.sees_string(1 + usize::from(is_signed)) => {
                self.next += 1;
                let sign = self.take_any(&["-", "+"]).filter(|sign| *sign == "-");
                let (amount, first) = (self.string()?, self.expect_any(&UNITS)?);
                let last = self.after("to", |parser| parser.expect_any(&UNITS))?.unwrap_or(first);
                let amount = format!("{}{}", sign.unwrap_or_default(), amount.trim());
                ExprKind::Interval(amount.replace("--", ""), first.into(), last.into())
            }
            Kind::Word if self.sees_identifier(0) && self.sees_string(1) => {
                ExprKind::Typed(self.lower_word()?, self.string()?)
            }
            _ => match self.take_any(&["null", "true", "false", "?"]) {
                Some("null") => ExprKind::Null,
                Some("?") => {
                    self.placeholders += 1;
                    ExprKind::Parameter(self.placeholders - 1)
                }
                Some(truth) => ExprKind::Boolean(truth == "true"),
                None => return Ok(None),
            },
        }))
    }

    fn lambda(&mut self) -> Result<Option<ExprKind>> {
        let is_list = || {
            let last = (1..).step_by(2).find(|name| !self.sees_at(name + 1, ","));
            last.is_some_and(|last| self.sees_at(last + 1, ") ->"))
        };
        let names = if self.sees_at(1, "->") {
            vec![self.lower_word()?]
        } else if self.sees("(") && is_list() {
            self.enclosed_list(Self::lower_word)?
        } else {
            return Ok(None);
        };
        self.expect("->")?;
        Ok(Some(ExprKind::Lambda(names, self.expression()?)))
    }

    pub(super) fn case(&mut self) -> Result<ExprKind> {
        let subject = (!self.sees("when")).then(|| self.expression()).transpose()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.sees("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = self.after("else", Self::expression)?;
        self.expect("end").map(|()| ExprKind::Case { subject, branches, otherwise })
    }
}

/// An integer such as `0x1F`, `0o17`, `0b101` or `1_000`, which the lexer takes for a word.
fn other_number(word: &str) -> Option<u128> {
    let (radix, digits) = match word.to_ascii_lowercase().as_bytes() {
        [b'0', b'x', ..] => (16, &word[2..]),
        [b'0', b'o', ..] => (8, &word[2..]),
        [b'0', b'b', ..] => (2, &word[2..]),
        _ => (10, word),
    };
    let parts = Vec::from_iter(digits.split('_'));
    u128::from_str_radix(&parts.concat(), radix).ok().filter(|_| !parts.contains(&""))
}
