//! Calls of functions, also those that have a syntax of their own, and windows.

use super::Parser;
use crate::ast::{Bound, Call, Expr, ExprKind, FrameUnits, Window};
use crate::error::{At, Result, unsupported};

const WITHOUT_PARENTHESES: [&str; 8] = [
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "current_user",
    "current_catalog",
    "current_schema",
];

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<Option<ExprKind>> {
        if !self.sees_at(1, "(") {
            return Ok(self
                .take_any(&WITHOUT_PARENTHESES)
                .map(|name| ExprKind::call(name, Vec::new())));
        }
        let is_keyword = ["cast", "exists", "extract", "grouping"].iter().any(|it| self.sees(it));
        if !is_keyword && !self.sees_identifier(0) {
            return Ok(None);
        }
        let name = self.lower_word()?;
        self.expect("(")?;
        let mut form = match name.as_str() {
            "cast" | "try_cast" => {
                let value = self.expression()?;
                self.expect("as")?;
                ExprKind::Cast { value, to: self.trino_type()?, is_try: name == "try_cast" }
            }
            "exists" => ExprKind::Exists(self.query()?),
            "row" => ExprKind::Row(self.list(Self::expression)?),
            "extract" => {
                let part = self.lower_word()?;
                self.expect("from")?;
                ExprKind::call(&part, vec![self.expression()?])
            }
            "position" => {
                let needle = self.nested(Self::value)?;
                self.expect("in")?;
                ExprKind::call("strpos", vec![self.expression()?, needle])
            }
            "trim" => self.trim()?,
            "json_exists" | "json_value" | "json_query" | "json_array" | "json_object" => {
                self.json_function(&name)?
            }
            "normalize" => {
                let (text, at) = (self.expression()?, self.at());
                let forms = ["nfc", "nfd", "nfkc", "nfkd"];
                let form = self.after(",", |parser| parser.expect_any(&forms))?.unwrap_or("nfc");
                ExprKind::call(&name, vec![text, ExprKind::Text(form.into()).at(at)])
            }
            _ => ExprKind::Call(self.arguments(name)?),
        };
        self.expect(")")?;
        if let ExprKind::Call(call) = &mut form {
            self.call_suffixes(call)?;
        }
        Ok(Some(form))
    }

    fn arguments(&mut self, name: String) -> Result<Call> {
        let mut call = Call { name, ..Call::default() };
        if self.sees(")") || self.take("*") {
            return Ok(call);
        }
        let is_all = self.sees("all") && !self.sees_at(1, ")") && !self.sees_at(1, ",");
        self.next += usize::from(is_all);
        call.is_distinct = self.take("distinct");
        call.arguments = self.list(Self::expression)?;
        if call.name == "substring" {
            call.arguments.extend(self.after("from", Self::expression)?);
            call.arguments.extend(self.after("for", Self::expression)?);
        }
        if call.name == "listagg" && self.take("on overflow") && !self.take("error") {
            call.arguments.extend(self.overflow_filler()?);
        }
        call.order = self.order()?;
        Ok(call)
    }

    /// What `listagg` puts in the place of the values that do not fit, and whether it adds their number.
    fn overflow_filler(&mut self) -> Result<[Expr; 2]> {
        self.expect("truncate")?;
        let at = self.at();
        let filler = if self.sees_string(0) { self.string()? } else { "...".to_owned() };
        let has_count = self.expect_any(&["with count", "without count"])? == "with count";
        Ok([ExprKind::Text(filler).at(at), ExprKind::Boolean(has_count).at(at)])
    }

    pub(super) fn trim(&mut self) -> Result<ExprKind> {
        let name = match self.take_any(&["leading", "trailing", "both"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "trim",
        };
        let mut arguments =
            if self.sees("from") { Vec::new() } else { self.list(Self::expression)? };
        if let Some(text) = self.after("from", Self::expression)? {
            arguments.insert(0, text);
        }
        Ok(ExprKind::call(name, arguments))
    }

    pub(super) fn call_suffixes(&mut self, call: &mut Call) -> Result<()> {
        if self.take("within group") {
            call.order = self.enclosed(Self::order)?;
        }
        if self.take("filter ( where") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        call.ignores_nulls =
            self.take_any(&["ignore nulls", "respect nulls"]) == Some("ignore nulls");
        if self.sees("over (") {
            call.over = self.after("over", |parser| parser.enclosed(Self::window))?;
        } else if self.sees_identifier(1) && self.take("over") {
            call.over = Some(Window { extends: Some(self.lower_word()?), ..Window::default() });
        }
        Ok(())
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        const UNITS: [&str; 3] = ["rows", "range", "groups"];
        let is_named = self.sees_identifier(0)
            && !UNITS.iter().chain(&["partition by", "measures"]).any(|words| self.sees(words));
        let extends = is_named.then(|| self.lower_word()).transpose()?;
        let partition: Option<Vec<Expr>> =
            self.after("partition by", |parser| parser.list(Self::expression))?;
        let order = self.order()?;
        if self.sees("measures") {
            return unsupported("Row pattern recognition in a window").at(self.at());
        }
        let units = self.take_any(&UNITS).map(|word| match word {
            "rows" => FrameUnits::Rows,
            "range" => FrameUnits::Range,
            _ => FrameUnits::Groups,
        });
        let frame = match units {
            Some(units) if self.take("between") => {
                let start = self.bound()?;
                self.expect("and")?;
                Some((units, start, self.bound()?))
            }
            Some(units) => Some((units, self.bound()?, Bound::CurrentRow)),
            None => None,
        };
        if ["after match", "initial", "seek", "pattern"].iter().any(|it| self.sees(it)) {
            return unsupported("Row pattern recognition in a window").at(self.at());
        }
        Ok(Window { extends, partition: partition.unwrap_or_default(), order, frame })
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.take("current row") {
            return Ok(Bound::CurrentRow);
        }
        let distance = (!self.take("unbounded")).then(|| self.nested(Self::value)).transpose()?;
        Ok(match self.expect_any(&["preceding", "following"])? {
            "preceding" => Bound::Preceding(distance),
            _ => Bound::Following(distance),
        })
    }
}
