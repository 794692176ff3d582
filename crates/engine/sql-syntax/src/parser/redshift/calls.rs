//! Calls of functions, also those that have a syntax of their own.

use super::queries::{ROW_FUNCTIONS, unnested_name};
use crate::ast::{Call, Expr, ExprKind};
use crate::error::{At, Result, unsupported};
use crate::parser::Parser;

const WITHOUT_PARENTHESES: [&str; 13] = [
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "sysdate",
    "current_user",
    "current_user_id",
    "session_user",
    "user",
    "current_catalog",
    "current_schema",
    "current_aws_account",
];

/// Their first argument can be a bare word, such as `day`.
const WITH_DATE_PART: [&str; 6] =
    ["dateadd", "datediff", "date_add", "date_diff", "date_part", "pgdate_part"];

impl Parser<'_> {
    /// Takes the name of a function and the parenthesis after it, if they come next.
    pub(super) fn function_name(&mut self) -> Result<Option<String>> {
        let has_schema = self.sees("pg_catalog .") || self.sees("information_schema .");
        let ahead = if has_schema { 2 } else { 0 };
        let is_name = self.sees_identifier(ahead)
            || ["left", "right", "cast", "isnull"].iter().any(|it| self.sees_at(ahead, it));
        if !is_name || !self.sees_at(ahead + 1, "(") {
            return Ok(None);
        }
        self.next += ahead;
        let name = self.lower_word()?;
        self.expect("(").map(|()| Some(name))
    }

    pub(super) fn redshift_call(&mut self) -> Result<Option<ExprKind>> {
        let at = self.at();
        let is_approximate = self.sees_at(2, "(") && self.take("approximate");
        let Some(name) = self.function_name()? else {
            let name =
                (!self.sees_at(1, ".")).then(|| self.take_any(&WITHOUT_PARENTHESES)).flatten();
            return Ok(name.map(|name| ExprKind::call(name, Vec::new())));
        };
        let mut form = match name.as_str() {
            "cast" | "try_cast" => {
                let value = self.expression()?;
                self.expect("as")?;
                self.cast_of(value, name == "try_cast")?
            }
            "convert" => {
                let to = self.redshift_type()?;
                self.expect(",")?;
                ExprKind::Cast { value: self.expression()?, to, is_try: false }
            }
            "exists" => ExprKind::Exists(self.query()?),

            "row" => ExprKind::Row(self.list(Self::expression)?),
            "extract" => {
                let part = self.date_part()?;
                self.expect("from")?;
                ExprKind::call(&name, vec![part, self.expression()?])
            }
            "position" => {
                let needle = self.nested(Self::redshift_value)?;
                self.expect("in")?;
                ExprKind::call(&name, vec![needle, self.expression()?])
            }
            "trim" => self.trim()?,
            _ => ExprKind::Call(self.redshift_arguments(name)?),
        };
        self.expect(")")?;
        let ExprKind::Call(call) = &mut form else { return Ok(Some(form)) };
        let ignores_nulls = call.ignores_nulls;
        self.call_suffixes(call)?;
        call.ignores_nulls |= ignores_nulls;
        if is_approximate && call.name == "count" && call.is_distinct {
            (call.name, call.is_distinct) = ("approximate count".into(), false);
        } else if ROW_FUNCTIONS.contains(&call.name.as_str()) {
            let Some(unnested) = &mut self.gathered.unnested else {
                return unsupported(format!("{} outside FROM and the select list", call.name))
                    .at(at);
            };
            unnested.push(form.at(at));
            return Ok(Some(ExprKind::Name(unnested_name(unnested.len()))));
        }
        Ok(Some(form))
    }

    fn date_part(&mut self) -> Result<Expr> {
        let at = self.at();
        let part = if self.sees_string(0) { self.string()? } else { self.lower_word()? };
        Ok(ExprKind::Text(part).at(at))
    }

    fn redshift_arguments(&mut self, name: String) -> Result<Call> {
        let mut call = Call { name, ..Call::default() };
        if self.sees(")") || self.take("*") {
            return Ok(call);
        } else if WITH_DATE_PART.contains(&call.name.as_str())
            && self.sees_identifier(0)
            && self.sees_at(1, ",")
        {
            call.arguments.push(self.date_part()?);
            self.expect(",")?;
        }
        call.is_distinct = self.take_any(&["distinct", "all"]) == Some("distinct");
        call.arguments.extend(self.list(Self::expression)?);
        if call.name == "substring" {
            let (at, start) = (self.at(), self.after("from", Self::expression)?);
            let length = self.after("for", Self::expression)?;
            let start = start.or(length.as_ref().map(|_| ExprKind::Number("1".into()).at(at)));
            call.arguments.extend(start.into_iter().chain(length));
        }
        call.ignores_nulls =
            self.take_any(&["ignore nulls", "respect nulls"]) == Some("ignore nulls");
        call.order = self.order()?;
        Ok(call)
    }
}
