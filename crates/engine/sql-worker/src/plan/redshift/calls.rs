//! Calls of scalar functions, and the operators that the parser has made into calls.

use std::mem::replace;

use datafusion::logical_expr::lit;
use lakebinder_model::excerpt;
use lakebinder_model::filter::Comparison;
use lakebinder_sql_functions::{Helper, TypedExpr, Value, call};
use lakebinder_sql_syntax::ast::Call;
use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{
    Dialect, ErrorCode, Result, SqlError, Type, did_you_mean, parse_condition, unsupported,
};

use super::conversions::{int, is_interval, is_loose, is_moment, text};
use super::{aggregates, functions};
use crate::plan::expressions::choice;
use crate::plan::scope::{Layer, Scope};
use crate::plan::{Field, Planner};

/// Those that take any number of arguments, or that only the planner can make.
const SPECIAL: &str = "array coalesce concat decode greatest grouping isnull json_build_object json_extract_path_text least mod nullif nvl nvl2 \
    object pg_typeof unnest";

fn all_names() -> impl Iterator<Item = &'static str> {
    let own = functions::ALL.iter().map(|it| it.0);
    own.chain([SPECIAL, aggregates::FRAMED, aggregates::OTHERS]).flat_map(|it| it.split(' '))
}

impl Planner<'_> {
    pub(super) fn redshift_call(&mut self, written: &Call, scope: &Scope<'_>) -> Result<TypedExpr> {
        let name = written.name.as_str();
        if aggregates::is_aggregate(name) {
            return self.redshift_aggregate(written, scope);
        }
        let arguments = self.exprs(&written.arguments, scope)?;
        let kinds = Vec::from_iter(arguments.iter().map(|it| PgType::of(&it.kind).title));
        let is_plain = !written.is_distinct
            && written.over.is_none()
            && written.filter.is_none()
            && written.order.is_empty();
        if is_plain && let Some(value) = self.redshift_special(name, &arguments, scope)? {
            return Ok(value);
        }
        let mut overloads =
            functions::ALL.iter().filter(|it| is_plain && it.0.split(' ').any(|it| it == name));
        let Some((_, parameters, body)) = overloads.find(|it| fits(it.1, &arguments)) else {
            let advice = if all_names().any(|it| it == name) {
                String::new()
            } else {
                did_you_mean(name, all_names())
            };
            let message =
                format!("function {}({}) does not exist{advice}", excerpt(name), kinds.join(", "));
            return ErrorCode::FunctionNotFound.err(message);
        };
        let (mut given, mut values) = (arguments.into_iter(), Vec::new());
        for parameter in parameters.split_terminator(',') {
            let (class, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value =
                given.next().map_or_else(|| self.expanded(default, Vec::new(), scope), Ok)?;
            values.push(self.argument(class, value)?);
        }
        let digits = match (name, values.get(1).and_then(TypedExpr::value)) {
            ("round" | "trunc", Some(Value::Int(digits))) => Some(digits),
            ("to_number", Some(Value::Text(pattern))) => Some(
                pattern
                    .split_once(['.', 'D', 'd'])
                    .map_or(0, |it| it.1.matches(['9', '0']).count() as i64),
            ),
            _ => None,
        };
        match (self.expanded(body, values, scope)?, digits) {
            // The result has no more digits than were asked for.
            (value @ TypedExpr { kind: Type::Decimal(precision, scale), .. }, Some(digits)) => {
                self.convert(value, &Type::Decimal(precision, digits.clamp(0, scale.into()) as u8))
            }
            (value, _) => Ok(value),
        }
    }

    fn argument(&mut self, class: &str, value: TypedExpr) -> Result<TypedExpr> {
        match class {
            // A pattern is matched with the blanks that fill a `char(n)`.
            "padded" => match value.kind {
                Type::Char(length) => {
                    let text_only = self.convert(value, &Type::TEXT)?;
                    call("rpad", vec![text_only, int(length.into())?, text(" ")?])
                }
                _ => self.argument("text", value),
            },
            "text" if matches!(value.kind, Type::Varchar(Some(_))) => Ok(value),
            "text" => self.convert(value, &Type::TEXT),
            "int" if value.kind.is_integer() => Ok(value),
            "int" => self.convert(value, &Type::BigInt),
            "number" if !is_loose(&value.kind) => Ok(value),
            "number" | "float" => self.convert(value, &Type::Double),
            "bool" => self.convert(value, &Type::Boolean),
            "json" if value.kind == Type::Json => call("json_format", vec![value]),
            "json" => self.convert(value, &Type::TEXT),
            "super" => self.convert(value, &Type::Json),
            "interval" => self.convert(value, &Type::INTERVAL),
            "time" | "zoned" => self.with_time_of_day(value),
            _ => Ok(value),
        }
    }

    /// Plans an expression in Athena's dialect, in which `a`, `b` and so on are the values, and `z` is the session's zone.
    pub(super) fn expanded(
        &mut self,
        body: &str,
        values: Vec<TypedExpr>,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        let named = ('a'..).zip(values).chain([('z', self.zone_number()?), ('t', self.now()?)]);
        let fields =
            Vec::from_iter(named.map(|(name, value)| Field::new(Some(name.into()), value)));
        let inside = Scope {
            groups: scope.groups,
            layer: Layer::Lambda,
            ..Scope::new(&fields, None, scope.clause)
        };
        let dialect = replace(&mut self.dialect, Dialect::Athena);
        let value = parse_condition(body).and_then(|it| self.expr(&it, &inside));
        self.dialect = dialect;
        value.map_err(|error| SqlError { position: None, ..error })
    }

    pub(super) fn now(&self) -> Result<TypedExpr> {
        TypedExpr::constant(
            Value::TimestampTz(self.session.started_at.0 * 1000, self.zone),
            Type::TimestampTz(6),
        )
    }

    pub(super) fn concatenated(&mut self, values: Vec<TypedExpr>) -> Result<TypedExpr> {
        let parts = values.into_iter().map(|it| self.convert(it, &Type::TEXT));
        call("concat", parts.collect::<Result<_>>()?)
    }

    fn redshift_special(
        &mut self,
        name: &str,
        arguments: &[TypedExpr],
        scope: &Scope<'_>,
    ) -> Result<Option<TypedExpr>> {
        let null = || TypedExpr::constant(Value::Null, Type::Unknown);
        Ok(Some(match (name, arguments) {
            ("||", [first, _, ..]) if matches!(first.kind, Type::Array(_)) => {
                call("concat", self.alike(arguments.to_vec())?)?
            }
            ("json_build_object", _) => return self.redshift_special("object", arguments, scope),
            ("||" | "concat", [_, _, ..]) => self.concatenated(arguments.to_vec())?,
            ("coalesce" | "nvl" | "isnull", [_, ..]) => {
                let values = self.alike(arguments.to_vec())?;
                return self.special("coalesce", &values, scope);
            }
            ("grouping", _) => return self.special(name, arguments, scope),
            ("greatest" | "least", [_, ..]) => {
                let values = self.comparable(arguments.to_vec())?;
                if values.iter().any(|it| it.kind == Type::Json) {
                    return unsupported(format!("{name} of supers that are not cast"));
                }
                call(&format!("${name}"), values)?
            }
            ("nullif", [value, other]) => {
                let copy = self.copy(value)?;
                choice(
                    None,
                    vec![self.compare(Comparison::Equal, copy, other.clone())?],
                    vec![null()?, value.clone()],
                )?
            }
            ("nvl2", [value, results @ ..]) if results.len() == 2 => {
                choice(None, vec![value.expr.clone().is_not_null()], self.alike(results.to_vec())?)?
            }
            ("decode", [value, rest @ ..]) if rest.len() >= 2 => {
                let (pairs, otherwise) = rest.as_chunks::<2>();
                let mut conditions = Vec::new();
                for [wanted, _] in pairs {
                    let copy = self.copy(value)?;
                    let (value, wanted) = self.pair_for_comparison(copy, wanted.clone())?;
                    conditions.push(
                        self.expanded("a IS NOT DISTINCT FROM b", vec![value, wanted], scope)?.expr,
                    );
                }
                choice(
                    None,
                    conditions,
                    self.alike(pairs.iter().map(|it| &it[1]).chain(otherwise).cloned().collect())?,
                )?
            }
            // Athena's own functions for these parts are faster.
            ("extract", [part, value])
                if matches!(value.kind, Type::Date | Type::Timestamp(_))
                    && let Some(Value::Text(part)) = part.value()
                    && matches!(&*part, "year" | "quarter" | "month" | "day") =>
            {
                call(&part, vec![value.clone()])?
            }
            ("mod", [left, right]) => self.redshift_arithmetic('%', left.clone(), right.clone())?,
            ("= any", [value, array]) => self.among(value.clone(), array.clone(), scope)?,
            ("unnest", [items]) => match &items.kind {
                Type::Json => call("$super_items", vec![items.clone()])?,
                Type::Map(_) => super::tables::entries(items.clone())?,
                _ => items.clone(),
            },
            ("pg_typeof", [value]) => text(PgType::of(&value.kind).title)?,
            ("json_extract_path_text", [json, rest @ ..]) if !rest.is_empty() => {
                let (is_lenient, keys) = match rest.split_last() {
                    Some((last, keys)) if last.kind == Type::Boolean => (last.clone(), keys),
                    _ => (TypedExpr::boolean(lit(false)), rest),
                };
                let json = self.argument("json", json.clone())?;
                let texts =
                    [&json].into_iter().chain(keys).map(|it| self.convert(it.clone(), &Type::TEXT));
                let mut values = texts.collect::<Result<Vec<_>>>()?;
                values.insert(1, is_lenient);
                call("$json_path_text", values)?
            }
            ("array" | "object", _) if name == "array" || arguments.len().is_multiple_of(2) => {
                let kind = |at: usize| {
                    if name == "object" && at.is_multiple_of(2) { Type::TEXT } else { Type::Json }
                };
                let values = arguments
                    .iter()
                    .enumerate()
                    .map(|(at, it)| self.convert(it.clone(), &kind(at)));
                let values = values.collect::<Result<Vec<_>>>()?;
                let list = |start, step, kind| {
                    Helper::Array.call(
                        values.iter().skip(start).step_by(step).cloned().collect(),
                        Type::array(kind),
                    )
                };
                let whole = match name {
                    "array" => list(0, 1, Type::Json),
                    _ => call("map", vec![list(0, 2, Type::TEXT), list(1, 2, Type::Json)])?,
                };
                self.convert(whole, &Type::Json)?
            }
            ("current_user" | "session_user" | "user", []) => text(&self.session.user)?,
            ("current_database" | "current_catalog", []) => text(&self.session.catalog)?,
            ("current_schema", []) => {
                self.expanded("nullif(a, '')", vec![text(&self.session.database)?], scope)?
            }
            ("current_time", _) => return unsupported("TIME WITH TIME ZONE"),
            _ => return Ok(None),
        }))
    }

    /// `value = ANY (array)`
    fn among(
        &mut self,
        value: TypedExpr,
        mut array: TypedExpr,
        scope: &Scope<'_>,
    ) -> Result<TypedExpr> {
        let item = match (&value.kind, array.kind.item()) {
            (Type::Decimal(..), _) => Type::Decimal(38, 10),
            _ if value.kind.is_text() => Type::TEXT,
            (own, _) => own.clone(),
        };
        if is_loose(&array.kind) || array.kind.item().is_text() {
            array = self.convert(array, &Type::array(item))?;
        }
        let value = match array.kind.item() {
            Type::Varchar(_) => {
                array = self.expanded("transform(a, it -> rtrim(it, ' '))", vec![array], scope)?;
                self.for_comparison(vec![value, text("")?])?.remove(0)
            }
            item if is_loose(&value.kind) => self.convert(value, &item.clone())?,
            _ => value,
        };
        self.expanded("cardinality(b) > 0 AND contains(b, a)", vec![value, array], scope)
    }
}

fn fits(parameters: &str, arguments: &[TypedExpr]) -> bool {
    let parameters = Vec::from_iter(parameters.split_terminator(','));
    let takes = |(at, parameter): (usize, &&str)| {
        let Some(TypedExpr { kind, .. }) = arguments.get(at) else {
            return parameter.contains('=');
        };
        match parameter.split('=').next().unwrap_or_default() {
            "int" => {
                kind.is_integer() || kind.digits().is_some() && kind.scale() == 0 || is_loose(kind)
            }
            "number" | "float" => kind.is_number() || is_loose(kind),
            "bool" => *kind == Type::Boolean || is_loose(kind),
            "time" => is_moment(kind) || is_loose(kind),
            "zoned" => matches!(kind, Type::TimestampTz(_)),
            "interval" => is_interval(kind),
            "bytes" => *kind == Type::Binary,
            "array" => matches!(kind, Type::Array(_)),
            "text" | "padded" | "json" => !kind.is_nested(),
            "oid" => kind.is_integer(),
            _ => true,
        }
    };
    arguments.len() <= parameters.len() && parameters.iter().enumerate().all(takes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_function() {
        let manual = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../../docs/redshift-sql.md"
        ))
        .unwrap();
        let is_listed = |name: &&str| {
            manual.contains(&format!("`{name}`")) || !name.starts_with(char::is_alphabetic)
        };
        assert_eq!(Vec::from_iter(super::all_names().filter(|it| !is_listed(it))), [""; 0]);
    }
}
