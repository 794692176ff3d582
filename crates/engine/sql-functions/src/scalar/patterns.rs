//! LIKE, and Java's regular expressions.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use datafusion::logical_expr::{Expr, Like};
use fancy_regex::{Captures, Regex, RegexBuilder};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{Result, Type, bad_argument};

use super::{Call, Definition, check_size};
use crate::kernel::TypedExpr;
use crate::types::Value;

const MAX_BACKTRACKS: usize = 1_000_000;
const CACHED: usize = 32;

pub(super) static ALL: &[Definition] = &[
    ("$like", "varchar,varchar,[varchar]->boolean", |c| {
        let part = |part| match part {
            Part::AnyRun => ".*".to_owned(),
            Part::AnyOne => ".".to_owned(),
            Part::Exactly(character) => regex::escape(&character.to_string()),
        };
        let pattern: String =
            parts(c.text(1), c.optional(2).map(Value::text))?.into_iter().map(part).collect();
        is_match(c.text(0), &format!(r"(?s)^{pattern}\z"))
    }),
    ("regexp_like", "varchar,varchar->boolean", |c| is_match(c.text(0), c.text(1))),
    ("regexp_count", "varchar,varchar->bigint", |c| Ok(spans(c, 0, usize::MAX)?.len().into())),
    ("regexp_position", "varchar,varchar,[bigint],[bigint]->integer", |c| {
        let [Ok(skipped), Ok(earlier)] = [2, 3]
            .map(|at| usize::try_from(c.optional(at).map_or(1, Value::int).saturating_sub(1)))
        else {
            return bad_argument("The start and the occurrence must be at least 1");
        };
        let starts = c.text(0).char_indices().map(|it| it.0).chain([c.text(0).len()]).nth(skipped);
        let found =
            starts.map(|start| spans(c, start, earlier + 1)).transpose()?.unwrap_or_default();
        let start = found.get(earlier).map(|found| found.start);
        Ok(start.map_or(-1, |at| c.text(0)[..at].chars().count() as i64 + 1).into())
    }),
    ("regexp_extract", "S,varchar,[bigint]->S", |c| Ok(groups(c, 1)?.pop().into())),
    ("regexp_extract_all", "S,varchar,[bigint]->array(S)", |c| {
        groups(c, usize::MAX).map(Value::List)
    }),
    ("regexp_split", "S,varchar->array(S)", |c| {
        Ok(between(c.text(0), &spans(c, 0, usize::MAX)?).collect())
    }),
    ("regexp_replace", "varchar,varchar,[varchar]->varchar", |c| {
        if !c.text(2).contains(['$', '\\']) {
            let found = spans(c, 0, usize::MAX)?;
            return replaced(c.text(0), &found, found.iter().map(|_| Ok(c.text(2))));
        }
        let found = matches(c, usize::MAX)?;
        replaced(
            c.text(0),
            &Vec::from_iter(found.iter().map(whole)),
            found.iter().map(|found| expanded(c.text(2), found)),
        )
    }),
    ("regexp_replace", "varchar,varchar,fn(array(varchar),varchar)->varchar", |c| {
        let found = matches(c, usize::MAX)?;
        let inputs: Vec<_> = found
            .iter()
            .map(|it| [it.iter().skip(1).map(|it| it.map(|it| it.as_str())).collect()])
            .collect();
        let texts = c.apply(0, &inputs)?;
        if texts.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        replaced(
            c.text(0),
            &Vec::from_iter(found.iter().map(whole)),
            texts.iter().map(|it| Ok(it.text())),
        )
    }),
];

enum Part {
    AnyRun,
    AnyOne,
    Exactly(char),
}

fn parts(pattern: &str, escape: Option<&str>) -> Result<Vec<Part>> {
    let Ok(escape) = escape.map(str::parse::<char>).transpose() else {
        return bad_argument("Escape string must be a single character");
    };
    let (mut parts, mut characters) = (Vec::new(), pattern.chars());
    while let Some(character) = characters.next() {
        parts.push(match character {
            _ if Some(character) == escape => match characters.next() {
                Some(next) if matches!(next, '%' | '_') || next == character => Part::Exactly(next),
                _ => return bad_argument("Escape character must be followed by '%', '_' or the escape character itself"),
            },
            '%' => Part::AnyRun,
            '_' => Part::AnyOne,
            _ => Part::Exactly(character),
        });
    }
    Ok(parts)
}

/// Takes the text, the pattern and perhaps an escape.
pub fn like(mut arguments: Vec<TypedExpr>) -> Result<TypedExpr> {
    let constant =
        |it: &TypedExpr| it.value().filter(|value| it.kind.is_text() && !value.is_null());
    let constants: Option<Vec<_>> = arguments[1..].iter().map(constant).collect();
    let Some(constants) = constants.filter(|_| matches!(arguments[0].kind, Type::Varchar(_)))
    else {
        return super::call("$like", arguments);
    };
    let mut pattern = String::new();
    for part in parts(constants[0].text(), constants.get(1).map(Value::text))? {
        pattern.push(match part {
            Part::AnyRun => '%',
            Part::AnyOne => '_',
            // Arrow and DataFusion's optimiser do not agree on escapes.
            Part::Exactly('%' | '_' | '\\') => return super::call("$like", arguments),
            Part::Exactly(character) => character,
        });
    }
    let pattern = TypedExpr::constant(pattern, Type::TEXT)?.expr;
    let like =
        Like::new(false, Box::new(arguments.swap_remove(0).expr), Box::new(pattern), None, false);
    Ok(TypedExpr::boolean(Expr::Like(like)))
}

/// In Trino, `\d`, `\s` and `\w` match only ASCII, and `$` also matches before a final line break.
fn translated(pattern: &str, ends_in_break: bool) -> String {
    let (mut own, mut rest, mut depth) = (String::new(), pattern.chars(), 0);
    while let Some(character) = rest.next() {
        depth = (depth + i32::from(character == '[') - i32::from(character == ']')).max(0);
        match (character, (character == '\\').then(|| rest.next()).flatten()) {
            (_, Some('Q')) => {
                let (quoted, later) =
                    rest.as_str().split_once(r"\E").unwrap_or((rest.as_str(), ""));
                own += &regex::escape(quoted);
                rest = later.chars();
            }
            (_, Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W'))) => {
                own += if class.is_uppercase() { "[^" } else { "[" };
                own += match class {
                    'd' | 'D' => "0-9]",
                    's' | 'S' => r"\t-\r ]",
                    _ => "0-9A-Za-z_]",
                };
            }
            ('$', _) if ends_in_break && depth == 0 => own += r"(?:$|(?=\n\z))",
            (_, escaped) => own.extend([character].into_iter().chain(escaped)),
        }
    }
    own
}

/// The form for a text that ends in a line break is much slower, so only such a text gets it.
fn compiled(pattern: &str, text: &str) -> Result<Rc<Regex>> {
    let ends_in_break = text.ends_with('\n');
    thread_local!(static KNOWN: RefCell<Vec<(String, bool, Rc<Regex>)>> = const { RefCell::new(Vec::new()) });
    KNOWN.with_borrow_mut(|known| {
        if let Some((.., regex)) = known.iter().find(|it| it.0 == pattern && it.1 == ends_in_break)
        {
            return Ok(Rc::clone(regex));
        }
        let regex = match RegexBuilder::new(&translated(pattern, ends_in_break))
            .backtrack_limit(MAX_BACKTRACKS)
            .build()
        {
            Ok(regex) => Rc::new(regex),
            Err(error) => {
                return bad_argument(format!(
                    "Invalid regular expression '{}': {error}",
                    excerpt(pattern)
                ));
            }
        };
        known.truncate(CACHED);
        known.insert(0, (pattern.to_owned(), ends_in_break, Rc::clone(&regex)));
        Ok(regex)
    })
}

fn backtrack_limit_error<T>(error: fancy_regex::Error) -> Result<T> {
    bad_argument(format!("The regular expression takes too many steps: {error}"))
}

fn is_match(text: &str, pattern: &str) -> Result<Value<'static>> {
    compiled(pattern, text)?.is_match(text).map(Value::Bool).or_else(backtrack_limit_error)
}

/// Finding the groups takes much longer than finding only [`spans`].
fn matches<'a>(c: &Call<'a>, max: usize) -> Result<Vec<Captures<'a, str>>> {
    search(c, 0, max, |regex, start| {
        Ok(regex.captures_from_pos(c.text(0), start)?.map(|it| (whole(&it), it)))
    })
}

fn spans(c: &Call<'_>, start: usize, max: usize) -> Result<Vec<Range<usize>>> {
    search(c, start, max, |regex, start| {
        Ok(regex.find_from_pos(c.text(0), start)?.map(|it| (it.range(), it.range())))
    })
}

/// Unlike Rust's, Java's search finds an empty match straight after another.
fn search<T>(
    c: &Call<'_>,
    mut start: usize,
    max: usize,
    find: impl Fn(&Regex, usize) -> fancy_regex::Result<Option<(Range<usize>, T)>>,
) -> Result<Vec<T>> {
    let (regex, text) = (compiled(c.text(1), c.text(0))?, c.text(0));
    let mut all = Vec::new();
    while all.len() < max && start <= text.len() {
        let Some((range, found)) = find(&regex, start).or_else(backtrack_limit_error)? else {
            break;
        };
        start = range.end
            + if range.is_empty() {
                text[range.end..].chars().next().map_or(1, char::len_utf8)
            } else {
                0
            };
        all.push(found);
    }
    Ok(all)
}

fn whole(found: &Captures<'_, str>) -> Range<usize> {
    found.get(0).map_or(0..0, |it| it.range())
}

fn groups<'a>(c: &Call<'a>, max: usize) -> Result<Vec<Value<'a>>> {
    if c.int(2) == 0 {
        return Ok(spans(c, 0, max)?.into_iter().map(|it| c.text(0)[it].into()).collect());
    }
    let count = compiled(c.text(1), c.text(0))?.captures_len();
    let Some(group) = usize::try_from(c.int(2)).ok().filter(|group| *group < count) else {
        return bad_argument(format!(
            "Pattern has {} groups. Cannot access group {}",
            count - 1,
            c.int(2)
        ));
    };
    Ok(matches(c, max)?.iter().map(|found| found.get(group).map(|it| it.as_str()).into()).collect())
}

fn between<'a>(text: &'a str, found: &[Range<usize>]) -> impl Iterator<Item = &'a str> {
    let starts = [0].into_iter().chain(found.iter().map(|it| it.end));
    let ends = found.iter().map(|it| it.start).chain([text.len()]);
    starts.zip(ends).map(move |(start, end)| text.get(start..end).unwrap_or_default())
}

fn replaced(
    text: &str,
    found: &[Range<usize>],
    mut replacements: impl Iterator<Item = Result<impl AsRef<str>>>,
) -> Result<Value<'static>> {
    let mut out = String::with_capacity(text.len());
    for kept in between(text, found) {
        out += kept;
        out += replacements.next().transpose()?.as_ref().map_or("", AsRef::as_ref);
        check_size(out.len())?;
    }
    Ok(out.into())
}

fn expanded(mut template: &str, found: &Captures<'_, str>) -> Result<String> {
    let mut out = String::new();
    while let Some(at) = template.find(['$', '\\']) {
        out += &template[..at];
        let rest = &template[at + 1..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let numbered = (1..=digits)
            .rev()
            .find_map(|it| Some((rest[..it].parse().ok().filter(|it| *it < found.len())?, it)));
        let named = rest.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (text, length) = match (rest.chars().next(), numbered, named) {
            (Some(next), ..) if template[at..].starts_with('\\') => {
                (Some(&rest[..next.len_utf8()]), next.len_utf8())
            }
            (_, Some((group, length)), _) => (found.get(group).map(|it| it.as_str()), length),
            (_, _, Some((name, _))) => (found.name(name).map(|it| it.as_str()), name.len() + 2),
            _ => {
                return bad_argument(format!(
                    "Illegal replacement sequence: {}",
                    excerpt(&template[at..])
                ));
            }
        };
        out += text.unwrap_or_default();
        check_size(out.len())?;
        template = &rest[length..];
    }
    Ok(out + template)
}
