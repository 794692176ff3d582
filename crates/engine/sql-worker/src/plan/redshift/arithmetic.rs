//! Arithmetic on numbers, dates and intervals.

use lakebinder_sql_functions::operators::{
    self, cast, finite_arithmetic, inapplicable, redshift_quotient,
};
use lakebinder_sql_functions::{TypedExpr, call};
use lakebinder_sql_syntax::{Result, Type};

use super::conversions::{int, is_interval, is_loose, is_moment, text};
use crate::plan::Planner;

impl Planner<'_> {
    pub(super) fn redshift_arithmetic(
        &mut self,
        sign: char,
        left: TypedExpr,
        right: TypedExpr,
    ) -> Result<TypedExpr> {
        let (own, other) = (left.kind.clone(), right.kind.clone());
        if is_moment(&other) && !is_moment(&own) && sign == '+'
            || is_interval(&other) && !is_interval(&own) && sign == '*'
        {
            return self.redshift_arithmetic(sign, right, left);
        }
        match sign {
            _ if [&own, &other].iter().all(|it| it.is_number() || is_loose(it)) => {
                self.on_numbers(sign, left, right)
            }
            '+' if own.is_text() && is_interval(&other) => {
                let left = self.convert(left, &Type::Timestamp(6))?;
                self.redshift_arithmetic(sign, left, right)
            }
            '+' | '-' if is_interval(&own) => {
                let [left, right] =
                    [self.convert(left, &Type::INTERVAL)?, self.signed_interval(sign, right)?];
                call("$plus_interval", vec![left, right])
            }
            '*' | '/' if is_interval(&own) => {
                let mut factor = self.convert(right, &Type::Double)?;
                if sign == '/' {
                    factor = self.on_numbers('/', int(1)?, factor)?;
                }
                call("$times", vec![self.convert(left, &Type::INTERVAL)?, factor])
            }
            '+' | '-' if is_moment(&own) || is_moment(&other) => self.on_moment(sign, left, right),
            _ => Err(inapplicable(&own, &sign.to_string(), &other)),
        }
    }

    fn on_numbers(&mut self, sign: char, left: TypedExpr, right: TypedExpr) -> Result<TypedExpr> {
        if sign == '+' && left.kind.is_text() && right.kind.is_text() {
            return self.concatenated(vec![left, right]);
        } else if [&left, &right].iter().any(|it| it.kind == Type::Json) {
            let mut values = vec![text(&sign.to_string())?];
            for side in [left, right] {
                let side = if side.kind.is_text() {
                    self.as_number(side, &Type::Decimal(38, 0))?
                } else {
                    side
                };
                values.push(self.convert(side, &Type::Json)?);
            }
            return call("$super_arithmetic", values);
        }
        let firm = [&left, &right]
            .into_iter()
            .find(|it| !is_loose(&it.kind))
            .map_or(Type::Double, |it| it.kind.clone());
        let (left, mut right) = (self.as_number(left, &firm)?, self.as_number(right, &firm)?);
        let kind = left.kind.unify(&right.kind).unwrap_or(Type::Double);
        if kind.is_floating() {
            let kind = if left.kind == right.kind { kind } else { Type::Double };
            if matches!(sign, '/' | '%') {
                right = call("$divisor", vec![cast(right, &Type::Double)?])?;
            }
            return Ok(finite_arithmetic(sign, cast(left, &kind)?, cast(right, &kind)?));
        } else if sign == '/' && matches!(kind, Type::Decimal(..)) {
            let [left, right] = [left, right].map(|side| {
                let (precision, scale) = side.kind.digits().unwrap_or_default();
                cast(side, &Type::Decimal(precision, scale))
            });
            return Ok(redshift_quotient(left?, right?));
        }
        operators::arithmetic(sign, left, right)
    }

    fn signed_interval(&mut self, sign: char, value: TypedExpr) -> Result<TypedExpr> {
        let interval = self.convert(value, &Type::INTERVAL)?;
        if sign == '-' { call("$times", vec![interval, int(-1)?]) } else { Ok(interval) }
    }

    /// A whole number counts days.
    fn on_moment(&mut self, sign: char, left: TypedExpr, right: TypedExpr) -> Result<TypedExpr> {
        let (own, other) = (left.kind.clone(), right.kind.clone());
        let is_difference =
            sign == '-' && (is_moment(&other) || own == Type::Date && is_loose(&other));
        if is_difference {
            let mut sides = self.comparable(vec![left, right])?;
            return match sides.iter().all(|it| matches!(it.kind, Type::Date | Type::Unknown)) {
                true => cast(
                    call("$datediff", vec![text("day")?, sides.remove(1), sides.remove(0)])?,
                    &Type::Integer,
                ),
                false => call("$time_between", sides),
            };
        } else if other.is_integer() && !matches!(own, Type::Time(_))
            || own == Type::Date && is_loose(&other)
        {
            let days = self.as_number(right, &Type::Integer)?;
            let days = operators::arithmetic(sign, int(0)?, days)?;
            return call("$dateadd", vec![text("day")?, days, self.in_session_zone(left)?]);
        }
        let right = match other {
            Type::Time(_) if own == Type::Date => {
                call("$time_between", vec![right, TypedExpr::constant(0_i64, Type::Time(6))?])?
            }
            _ if is_interval(&other) || is_loose(&other) => self.signed_interval(sign, right)?,
            _ => return Err(inapplicable(&own, &sign.to_string(), &other)),
        };
        call("$plus_interval", vec![self.with_time_of_day(left)?, right])
    }

    /// A moment to the microsecond, in the session's zone. A date becomes a timestamp, and so does text.
    pub(super) fn with_time_of_day(&mut self, value: TypedExpr) -> Result<TypedExpr> {
        let kind = match value.kind {
            Type::Time(_) => Type::Time(6),
            Type::TimestampTz(_) => Type::TimestampTz(6),
            _ => Type::Timestamp(6),
        };
        self.convert(value, &kind).and_then(|it| self.in_session_zone(it))
    }
}
