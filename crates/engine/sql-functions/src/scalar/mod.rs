//! Trino's scalar functions. Each has a signature, and a body that takes the values of one row.

/// Defines the functions before the `@` once for each of two types of their first argument.
macro_rules! of_either_type {
    ($one:literal $other:literal; $(($names:literal, $rest:literal, $run:expr),)* @ $($plain:expr,)*) => {
        &[$(($names, concat!($one, $rest), $run), ($names, concat!($other, $rest), $run),)* $($plain,)*]
    };
}

mod bytes;
pub(crate) mod collections;
pub(crate) mod dates;
mod format;
mod geospatial;
mod helpers;
mod json;
mod lambdas;
mod math;
mod patterns;
pub(crate) mod redshift;
pub(crate) mod signature;
mod sql_json;
mod statistics;
mod strings;
mod units;
mod urls;
mod vectorized;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::logical_expr::Expr;
use lakebinder_sql_syntax::json::JsonFunction;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};
use serde::{Deserialize, Serialize};

pub(crate) use self::geospatial::Tile;
pub use self::helpers::Helper;
pub use self::patterns::like;
use self::signature::{Bindings, Pattern, Signature};
pub use self::sql_json::json_function;
use self::vectorized::Batch;
pub(crate) use self::vectorized::cast_dates;
use crate::compiled::CompiledExpr;
use crate::kernel::{KernelCall, Operand, Operation, TypedExpr};
use crate::names::no_such_function;
use crate::operators;
use crate::repeats::once_per_value;
use crate::types::Value;
use crate::types::arrays::{Builder, Reader, build};
use crate::types::time::Moment;

/// The most that one string, array or map may hold, where a function could make it grow.
const MAX_VALUE_BYTES: usize = 32 << 20;

static MAX_COLUMN_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub type Run = for<'a> fn(&'a Call<'a>) -> Result<Value<'a>>;

/// A function's names, its signature and its body. A signature that starts with `?` sees NULLs, where any
/// other gives NULL for them; one with `!` gives another value each time.
pub(crate) type Definition = (&'static str, &'static str, Run);

struct Function {
    written: &'static str,
    signature: Signature,
    /// Its position in [`DEFINITIONS`].
    definition: usize,
}

static FUNCTIONS: LazyLock<HashMap<&str, Vec<Function>>> = LazyLock::new(|| {
    let mut functions = HashMap::<_, Vec<_>>::new();
    for (definition, &(names, written, _)) in DEFINITIONS.iter().enumerate() {
        for name in names.split(' ') {
            let signature = Signature::parse(written.trim_start_matches(['?', '!']));
            functions.entry(name).or_default().extend(signature.map(|signature| Function {
                written,
                signature,
                definition,
            }));
        }
    }
    functions
});

/// The tables of definitions, under their headings in the manual.
pub(crate) static TOPICS: [(&str, &[&[Definition]]); 11] = [
    ("Numbers and bits", &[math::ALL]),
    ("Text and URLs", &[strings::ALL, urls::ALL]),
    ("Bytes, encodings and hashes", &[bytes::ALL]),
    ("Regular expressions", &[patterns::ALL]),
    ("Dates and times", &[dates::ALL]),
    ("Durations and sizes", &[units::ALL]),
    ("JSON", &[json::ALL]),
    ("Arrays and maps", &[collections::ALL]),
    ("Lambdas", &[lambdas::ALL]),
    ("Statistics and sketches", &[statistics::ALL]),
    ("Geospatial", &geospatial::TABLES),
];

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    TOPICS.iter().flat_map(|topic| topic.1.concat()).chain(redshift::TABLES.concat()).collect()
});

/// One row's arguments, without the lambdas.
pub struct Call<'a> {
    pub values: &'a [Value<'a>],
    pub types: &'a [Type],
    pub result: &'a Type,
    function: &'a RowFunction,
    operands: &'a [Operand],
    row: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Lambda {
    body: Arc<CompiledExpr>,
    parameters: Vec<Type>,
    result: Type,
    /// Which of the kernel's operands it has captured.
    captures: std::ops::Range<usize>,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn value(&self, position: usize) -> &'a Value<'a> {
        self.values.get(position).unwrap_or(&Value::Null)
    }

    fn optional(&self, position: usize) -> Option<&'a Value<'a>> {
        self.values.get(position)
    }

    pub(crate) fn int(&self, position: usize) -> i64 {
        self.value(position).int()
    }

    fn double(&self, position: usize) -> f64 {
        self.value(position).double()
    }

    fn text(&self, position: usize) -> &'a str {
        self.value(position).text()
    }

    #[inline]
    pub fn list(&self, position: usize) -> &'a [Value<'a>] {
        self.value(position).list()
    }

    fn moment(&self, position: usize) -> Result<Moment> {
        Moment::of(self.value(position), &self.types[position])
    }

    /// Applies a lambda to each of `inputs`, which are lists of its arguments.
    fn apply<'b>(
        &self,
        lambda: usize,
        inputs: &[impl AsRef<[Value<'b>]>],
    ) -> Result<Vec<Value<'static>>> {
        let Lambda { body, parameters, result, captures } = &self.function.lambdas[lambda];
        if inputs.is_empty() {
            return Ok(Vec::new());
        }
        let own = parameters.iter().enumerate().map(|(at, kind)| {
            build(kind, inputs.iter().map(|it| &it.as_ref()[at])).map(Operand::from)
        });
        let captured = self.operands[captures.clone()].iter().map(|it| Ok(it.at(self.row)));
        let array = body.run(&own.chain(captured).collect::<Result<Vec<_>>>()?, inputs.len())?;
        let reader = Reader::new(&array, result);
        Ok((0..inputs.len()).map(|row| reader.get(row).into_owned()).collect())
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    match bytes > MAX_VALUE_BYTES {
        true => bad_argument(format!("The result would be over {} MiB", MAX_VALUE_BYTES >> 20)),
        false => Ok(()),
    }
}

/// Sets how many bytes a function may give for one batch of several rows. It holds for the whole process.
pub fn limit_column_bytes(bytes: usize) {
    MAX_COLUMN_BYTES.store(bytes, Ordering::Relaxed);
}

/// What a kernel may give for one batch. It is no more than one value may hold, so a kernel need not check each.
fn max_batch_bytes() -> usize {
    MAX_COLUMN_BYTES.load(Ordering::Relaxed).min(MAX_VALUE_BYTES / 2)
}

/// A function whose body takes one row.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowFunction {
    body: Body,
    lambdas: Vec<Lambda>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Body {
    /// By its position in [`DEFINITIONS`].
    Defined(usize),
    Helper(Helper),
    Json(Arc<JsonFunction>),
}

impl RowFunction {
    /// Its names, whether it sees NULLs, and its body.
    fn definition(&self) -> (&'static str, bool, Run) {
        match self.body {
            Body::Defined(at) => {
                (DEFINITIONS[at].0, DEFINITIONS[at].1.starts_with('?'), DEFINITIONS[at].2)
            }
            Body::Helper(helper) => (helper.definition().0, true, helper.definition().1),
            Body::Json(_) => ("", true, sql_json::run as Run),
        }
    }

    pub(crate) fn run(
        &self,
        operands: &[Operand],
        types: &[Type],
        result: &Type,
        rows: usize,
        is_volatile: bool,
    ) -> Result<ArrayRef> {
        let (names, sees_nulls, _) = self.definition();
        let batch = Batch { names, operands, types, result, lambdas: &self.lambdas, rows };
        let run = |batch: Batch<'_>| batch.run().map_or_else(|| self.row_by_row(batch), Ok);
        let mut columns = operands.iter().enumerate().filter(|it| !it.1.is_constant);
        if let (Some((at, only)), None) = (columns.next(), columns.next())
            && at < types.len()
            && !(sees_nulls || is_volatile || result.is_nested())
        {
            let of_distinct = |values: ArrayRef| {
                let (rows, mut operands) = (values.len(), operands.to_vec());
                operands[at] = values.into();
                run(Batch { operands: &operands, rows, ..batch })
            };
            if let Some(all) =
                once_per_value(&only.array, vectorized::resolution(batch).unwrap_or(1), of_distinct)
            {
                return Ok(all);
            }
        }
        run(batch)
    }

    fn row_by_row(
        &self,
        Batch { operands, types, result, rows, .. }: Batch<'_>,
    ) -> Result<ArrayRef> {
        let (_, sees_nulls, run) = self.definition();
        let mut readers = Vec::from_iter(
            operands.iter().zip(types).map(|(it, kind)| Reader::new(&it.array, kind)).enumerate(),
        );
        let mut values = Vec::from_iter(
            readers
                .iter()
                .map(|(at, it)| if operands[*at].is_constant { it.get(0) } else { Value::Null }),
        );
        readers.retain(|(at, _)| !operands[*at].is_constant);
        let (mut builder, max_bytes) =
            (Builder::new(result), MAX_COLUMN_BYTES.load(Ordering::Relaxed));
        for row in 0..rows {
            if builder.bytes() > max_bytes {
                return ErrorCode::BatchSize.err(format!(
                    "A function gives over {} MiB for one batch of rows, which is more than --query-memory allows",
                    max_bytes >> 20
                ));
            }
            readers.iter().for_each(|(at, reader)| values[*at] = reader.get(row));
            if !sees_nulls && values.iter().any(Value::is_null) {
                builder.push(&Value::Null)?;
                continue;
            }
            match &run(&Call { values: &values, types, result, function: self, operands, row }) {
                Ok(value) => builder.push(value)?,
                Err(error) => return Err(error.clone()),
            }
        }
        Ok(builder.finish())
    }
}

/// Plans the lambda at a position among the arguments, for parameters of these types. Gives those
/// parameters, and its body.
pub type PlanLambda<'a> = dyn FnMut(usize, &[Type]) -> Result<(Vec<Expr>, TypedExpr)> + 'a;

pub fn call(name: &str, arguments: Vec<TypedExpr>) -> Result<TypedExpr> {
    let no_lambda = &mut |_, _: &[Type]| ErrorCode::Internal.err("There is no lambda");
    call_with_lambdas(name, arguments.into_iter().map(Some).collect(), &[], no_lambda)
}

/// A lambda's position among the arguments is `None`.
pub fn call_with_lambdas(
    name: &str,
    mut arguments: Vec<Option<TypedExpr>>,
    groups: &[Expr],
    plan_lambda: &mut PlanLambda<'_>,
) -> Result<TypedExpr> {
    let Some((wider, result)) = math::decimal_types(name, &arguments) else {
        return resolve(name, arguments, groups, plan_lambda);
    };
    arguments[0] = arguments[0].take().map(|number| operators::cast(number, &wider)).transpose()?;
    operators::cast(resolve(name, arguments, groups, plan_lambda)?, &result)
}

fn resolve(
    name: &str,
    arguments: Vec<Option<TypedExpr>>,
    groups: &[Expr],
    plan_lambda: &mut PlanLambda<'_>,
) -> Result<TypedExpr> {
    let overloads = FUNCTIONS.get(name).ok_or_else(|| no_such_function(name, "function"))?;
    let fitting = overloads.iter().find_map(|function| {
        let (patterns, mut bindings) =
            (function.signature.patterns(arguments.len())?, Bindings::default());
        for (pattern, argument) in patterns.iter().zip(&arguments) {
            match (pattern.lambda(), argument) {
                (None, Some(argument)) => bindings.bind(pattern, &argument.kind)?,
                (Some(_), None) => {}
                _ => return None,
            }
        }
        Some((function, patterns, bindings))
    });
    let Some((function, patterns, mut bindings)) = fitting else {
        let given = arguments
            .iter()
            .map(|it| it.as_ref().map_or("<function>".into(), |it| it.kind.to_string()));
        let name = name.trim_start_matches('$');
        let taken = overloads.iter().map(|it| signature::parameters(it.written));
        return ErrorCode::FunctionNotFound.err(format!(
            "Unexpected parameters ({}) for function {name}. Expected: {name}({})",
            given.collect::<Vec<_>>().join(", "),
            taken.collect::<Vec<_>>().join(&format!("), {name}("))
        ));
    };
    let bodies = plan_lambdas(&patterns, &mut bindings, plan_lambda)?;
    let mut call =
        KernelCall::new(name, Vec::new(), bindings.resolve(&function.signature.result).checked()?);
    call.is_volatile = function.written.starts_with('!');
    for (pattern, argument) in patterns.iter().zip(arguments) {
        call.arguments.extend(
            argument.map(|it| operators::cast(it, &bindings.resolve(pattern))).transpose()?,
        );
    }
    let mut lambdas = Vec::new();
    for (parameters, columns, body) in bodies {
        let (compiled, captures) = CompiledExpr::new(body.expr, &columns, groups)?;
        let start = call.arguments.len() + call.captures.len();
        call.name += &compiled.label();
        call.is_volatile |= compiled.is_volatile();
        lambdas.push(Lambda {
            body: compiled.into(),
            parameters,
            result: body.kind,
            captures: start..start + captures.len(),
        });
        call.captures.extend(captures);
    }
    Ok(call
        .of(Operation::Function(RowFunction { body: Body::Defined(function.definition), lambdas })))
}

/// A lambda's parameter types, their columns, and its body.
type PlannedLambda = (Vec<Type>, Vec<Expr>, TypedExpr);

/// A body can widen a type that the parameters have too, as in `reduce`. Then they are planned again.
fn plan_lambdas(
    patterns: &[&Pattern],
    bindings: &mut Bindings,
    plan_lambda: &mut PlanLambda<'_>,
) -> Result<Vec<PlannedLambda>> {
    'attempts: for _ in 0..3 {
        let mut bodies = Vec::new();
        for (position, pattern) in patterns.iter().enumerate() {
            let Some((result, parameters)) = pattern.lambda() else { continue };
            let resolved = |bindings: &Bindings| {
                parameters.iter().map(|it| bindings.resolve(it)).collect::<Vec<_>>()
            };
            let types = resolved(bindings);
            let (columns, body) = plan_lambda(position, &types)?;
            if bindings.bind(result, &body.kind).is_none() {
                return ErrorCode::TypeMismatch.err(format!(
                    "The lambda gives {}, not {}",
                    body.kind,
                    bindings.resolve(result)
                ));
            } else if resolved(bindings) != types {
                continue 'attempts;
            }
            bodies.push((types, columns, operators::cast(body, &bindings.resolve(result))?));
        }
        return Ok(bodies);
    }
    ErrorCode::TypeMismatch
        .err("The lambda widens the type of its own parameter at each step; cast its result")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_parses() {
        let names = DEFINITIONS.iter().map(|(names, ..)| names.split(' ').count());
        assert_eq!(FUNCTIONS.values().flatten().count(), names.sum::<usize>());
    }
}
