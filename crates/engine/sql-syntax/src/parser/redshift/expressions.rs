//! Expressions, from the loosest operator to the tightest.

use lakebinder_model::filter::Comparison;

use crate::ast::{Body, Call, Expr, ExprKind, Item};
use crate::error::{At, ErrorCode, Position, Result, unsupported};
use crate::lexer::Kind;
use crate::parser::Parser;
use crate::redshift::bytea_as_hex;
use crate::types::Type;

/// The most that the protocol can bind.
const MAX_PARAMETERS: usize = 65_535;
const OTHER_OPERATORS: [&str; 14] =
    ["||", "~", "~*", "!~", "!~*", "~~", "~~*", "!~~", "!~~*", "&", "|", "#", "<<", ">>"];
const TYPED_LITERALS: [&str; 6] =
    ["date", "time", "timestamp", "timestamptz", "interval", "double"];

fn negated_if(is_negated: bool, form: ExprKind, at: Position) -> Expr {
    if is_negated { ExprKind::Not(form.at(at)).at(at) } else { form.at(at) }
}

impl Parser<'_> {
    /// All that binds tighter than `NOT`.
    pub(in crate::parser) fn redshift_predicate(&mut self) -> Result<Expr> {
        let (depth, mut left) = (self.depth, self.compared()?);
        while let Some(word) = self.take_any(&["isnull", "notnull", "is"]) {
            let at = self.previous().at;
            self.deepen()?;
            let is_negated = word == "notnull" || word == "is" && self.take("not");
            let tests = ["null", "unknown", "distinct from", "true", "false"];
            left = match if word == "is" { self.expect_any(&tests)? } else { "null" } {
                "null" | "unknown" => negated_if(is_negated, ExprKind::IsNull(left), at),
                "distinct from" => {
                    negated_if(is_negated, ExprKind::DistinctFrom(left, self.compared()?), at)
                }
                truth => {
                    let truth = ExprKind::Boolean(truth == "true").at(at);
                    negated_if(!is_negated, ExprKind::DistinctFrom(left, truth), at)
                }
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn compared(&mut self) -> Result<Expr> {
        let (left, at) = (self.tested()?, self.at());
        let is_wrapped = self.take("operator ( pg_catalog .");
        let Some(comparison) = self.comparison() else {
            return if is_wrapped { self.mismatch("<operator>") } else { Ok(left) };
        };
        if is_wrapped {
            self.expect(")")?;
        }
        let quantifier =
            self.sees_at(1, "(").then(|| self.take_any(&["any", "some", "all"])).flatten();
        let Some(is_all) = quantifier.map(|it| it == "all") else {
            return Ok(ExprKind::Compare(comparison, left, self.tested()?).at(at));
        };
        let is_not_in = is_all && comparison == Comparison::NotEqual;
        if self.encloses_query() {
            let query = self.enclosed(Self::query)?;
            return Ok(match is_all {
                _ if is_not_in => {
                    negated_if(true, ExprKind::Any(Comparison::Equal, left, query), at)
                }
                true => ExprKind::All(comparison, left, query).at(at),
                false => ExprKind::Any(comparison, left, query).at(at),
            });
        } else if !is_not_in && (is_all || comparison != Comparison::Equal) {
            return unsupported("A comparison with an array, other than = ANY and <> ALL,").at(at);
        }
        let array = self.enclosed(Self::expression)?;
        Ok(negated_if(is_not_in, ExprKind::call("= any", vec![left, array]), at))
    }

    fn tested(&mut self) -> Result<Expr> {
        let (left, at) = (self.redshift_value()?, self.at());
        let tests = ["between", "in", "like", "ilike", "similar to"];
        let is_negated = tests.iter().any(|it| self.sees_at(1, it)) && self.take("not");
        let form = match self.take_any(&tests) {
            None => return Ok(left),
            Some("between") => {
                let low = self.redshift_value()?;
                self.expect("and")?;
                ExprKind::Between(left, low, self.redshift_value()?)
            }
            Some("in") if self.encloses_query() => {
                ExprKind::Any(Comparison::Equal, left, self.enclosed(Self::query)?)
            }
            Some("in") => ExprKind::InList(left, self.enclosed_list(Self::expression)?),
            Some(words) => {
                let mut arguments = vec![left, self.redshift_value()?];
                arguments.extend(self.after("escape", Self::redshift_value)?);
                let name = match words {
                    "like" => "~~",
                    "ilike" => "~~*",
                    _ => "~similar",
                };
                ExprKind::call(name, arguments)
            }
        };
        Ok(negated_if(is_negated, form, at))
    }

    fn other_operator(&mut self) -> Option<&'static str> {
        let is_wrapped = |sign: &&str| self.sees(&format!("operator ( pg_catalog . {sign} )"));
        let wrapped =
            self.sees("operator (").then(|| OTHER_OPERATORS.into_iter().find(is_wrapped)).flatten();
        self.next += if wrapped.is_some() { 6 } else { 0 };
        wrapped.or_else(|| self.take_any(&OTHER_OPERATORS))
    }

    pub(in crate::parser) fn redshift_value(&mut self) -> Result<Expr> {
        let sum = |parser: &mut Self| {
            parser.chain(&["+", "-"], |parser| parser.chain(&["*", "/", "%"], Self::power))
        };
        let (depth, mut left) = (self.depth, sum(self)?);
        while let (at, Some(sign)) = (self.at(), self.other_operator()) {
            let right = sum(self)?;
            match &mut *left.kind {
                // A long chain of these does not nest.
                ExprKind::Call(call) if sign == "||" && call.name == sign => {
                    call.arguments.push(right)
                }
                _ => {
                    self.deepen()?;
                    let call = ExprKind::call(sign.trim_start_matches('!'), vec![left, right]);
                    left = negated_if(sign.starts_with('!'), call, at);
                }
            }
        }
        self.depth = depth;
        Ok(left)
    }

    fn power(&mut self) -> Result<Expr> {
        let (depth, mut left) = (self.depth, self.in_zone()?);
        while self.take("^") {
            let at = self.previous().at;
            self.deepen()?;
            left = ExprKind::call("^", vec![left, self.in_zone()?]).at(at);
        }
        self.depth = depth;
        Ok(left)
    }

    fn in_zone(&mut self) -> Result<Expr> {
        let (depth, mut left) = (self.depth, self.prefixed()?);
        loop {
            let at = self.at();
            if self.take("at time zone") {
                self.deepen()?;
                left = ExprKind::call("timezone", vec![self.prefixed()?, left]).at(at);
            } else if self.take("collate") {
                self.take("pg_catalog .");
                // Text is always compared by its bytes.
                if !matches!(self.lower_word()?.as_str(), "default" | "c" | "case_sensitive") {
                    return unsupported("This collation").at(at);
                }
            } else {
                self.depth = depth;
                return Ok(left);
            }
        }
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let at = self.at();
        match self.take_any(&["-", "+", "@", "~", "|/", "||/"]) {
            Some("-") if self.peek(0).kind == Kind::Number && !self.sees_at(1, "::") => {
                self.next += 1;
                Ok(ExprKind::Number(format!("-{}", self.previous().written)).at(at))
            }
            Some(sign) => Ok(ExprKind::call(sign, vec![self.nested(Self::prefixed)?]).at(at)),
            None => {
                let (depth, expr) = (self.depth, self.with_suffixes());
                self.depth = depth;
                expr
            }
        }
    }

    fn with_suffixes(&mut self) -> Result<Expr> {
        let at = self.at();
        let mut expr = self.redshift_primary()?.at(at);
        loop {
            let form = if self.sees_member() {
                self.member_access(expr)?
            } else if self.take("::") {
                self.cast_of(expr, false)?
            } else {
                return Ok(expr);
            };
            self.deepen()?;
            expr = form.at(at);
        }
    }

    /// Reads the type. One such as `regclass` stands for a lookup in a system table.
    pub(super) fn cast_of(&mut self, mut value: Expr, is_try: bool) -> Result<ExprKind> {
        self.take("pg_catalog .");
        Ok(match self.take_any(&["regclass", "regtype", "regnamespace", "regproc"]) {
            Some(name) => ExprKind::call(name, vec![value]),
            None => {
                if let (true, ExprKind::Text(text)) = (self.sees("bytea"), &mut *value.kind) {
                    *text = bytea_as_hex(text).at(value.at)?;
                }
                ExprKind::Cast { value, to: self.redshift_type()?, is_try }
            }
        })
    }

    /// `ARRAY(SELECT x …)` is the `array_agg` of its one item.
    fn array_of_query(&mut self) -> Result<ExprKind> {
        let at = self.at();
        self.expect("array")?;
        let mut query = self.enclosed(Self::query)?;
        let (order, is_whole) =
            (std::mem::take(&mut query.order), query.limit.is_none() && query.offset.is_none());
        let is_plain = is_whole && order.iter().all(|it| it.expr.path().is_some());
        let items = match &mut *query.body {
            Body::Select(select) if is_plain && !select.is_distinct && select.groups.is_none() => {
                &mut select.items[..]
            }
            _ => &mut [],
        };
        let [Item::One(item, _)] = items else {
            return unsupported(
                "ARRAY of a query that groups, limits, or sorts by other than columns",
            )
            .at(at);
        };
        let all = ExprKind::Call(Call {
            name: "array_agg".into(),
            arguments: vec![item.clone()],
            order,
            ..Call::default()
        });
        *item =
            ExprKind::call("coalesce", vec![all.at(at), ExprKind::Array(Vec::new()).at(at)]).at(at);
        Ok(ExprKind::Subquery(query))
    }

    fn redshift_primary(&mut self) -> Result<ExprKind> {
        if let Some(literal) = self.redshift_literal()? {
            Ok(literal)
        } else if self.encloses_query() {
            Ok(ExprKind::Subquery(self.enclosed(Self::query)?))
        } else if self.take("(") {
            let mut parts = self.list(Self::expression)?;
            self.expect(")")?;
            Ok(if parts.len() == 1 { *parts.remove(0).kind } else { ExprKind::Row(parts) })
        } else if self.sees("array ( select") {
            self.array_of_query()
        } else if self.take("array [") {
            let items = if self.sees("]") { Vec::new() } else { self.list(Self::expression)? };
            self.expect("]").map(|()| ExprKind::Array(items))
        } else if self.take("case") {
            self.case()
        } else if let Some(call) = self.redshift_call()? {
            Ok(call)
        } else if self.sees_identifier(0) {
            self.word().map(ExprKind::Name)
        } else {
            self.mismatch("<expression>")
        }
    }

    fn redshift_literal(&mut self) -> Result<Option<ExprKind>> {
        let (at, written) = (self.at(), self.peek(0).written);
        let literal = match self.peek(0).kind.clone() {
            Kind::Text(text) => ExprKind::Text(text),
            Kind::Number => ExprKind::Number(written.to_owned()),
            Kind::Parameter => ExprKind::Parameter(self.parameter_number(written).at(at)?),
            Kind::Word if self.sees("null") => ExprKind::Null,
            Kind::Word if self.sees("default") => ExprKind::Default,
            Kind::Word if self.sees("true") || self.sees("false") => {
                ExprKind::Boolean(self.sees("true"))
            }
            Kind::Word
                if self.sees_string(1) && self.sees_identifier(0)
                    || TYPED_LITERALS.iter().any(|it| self.sees(it)) =>
            {
                return Ok(self.typed_literal());
            }
            _ => return Ok(None),
        };
        self.next += 1;
        Ok(Some(literal))
    }

    /// As in `timestamp with time zone '...'`. The same words can also start with a column's name.
    fn typed_literal(&mut self) -> Option<ExprKind> {
        let start = self.next;
        let read = |parser: &mut Self| {
            let to = parser.redshift_type().ok().filter(|_| parser.sees_string(0))?;
            let (at, mut text) = (parser.at(), parser.string().ok()?);
            if to == Type::INTERVAL
                && let Some(unit) = parser.interval_units().ok()?
            {
                text = format!("{text} {unit}");
            }
            Some(ExprKind::Cast { value: ExprKind::Text(text).at(at), to, is_try: false })
        };
        let literal = read(self);
        self.next = if literal.is_some() { self.next } else { start };
        literal
    }

    fn parameter_number(&mut self, written: &str) -> Result<usize> {
        let names = &mut self.gathered.parameter_names;
        let number = match written.strip_prefix(':') {
            Some(name) => Some(names.iter().position(|it| it == name).unwrap_or_else(|| {
                names.push(name.to_owned());
                names.len() - 1
            })),
            None => written[1..].parse::<usize>().ok().and_then(|it| it.checked_sub(1)),
        };
        let missing = || {
            ErrorCode::InvalidParameters
                .because(format!("Parameters go from $1 to ${MAX_PARAMETERS}"))
        };
        let number = number.filter(|it| *it < MAX_PARAMETERS).ok_or_else(missing)?;
        self.placeholders = self.placeholders.max(number + 1);
        Ok(number)
    }
}
