//! Regular expressions. The options are `i` to ignore case, and `e` to give the first group.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Regex};
use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, bad_argument};

use crate::scalar::{Call, Definition, check_size};
use crate::types::{Value, text};

const CACHED: usize = 16;

/// Each takes the text, the pattern, the options, and the position to start at.
pub(super) static ALL: &[Definition] = &[
    ("$regexp_like", "varchar,varchar,varchar,bigint->boolean", |c| {
        Ok((!matches(c, 1)?.1.is_empty()).into())
    }),
    ("$regexp_count", "varchar,varchar,varchar,bigint->integer", |c| {
        Ok(matches(c, usize::MAX)?.1.len().into())
    }),
    ("$regexp_substr", "varchar,varchar,varchar,bigint,bigint->varchar", |c| {
        Ok(nth(c)?.map_or("", |it| &c.text(0)[it]).into())
    }),
    ("$regexp_instr", "varchar,varchar,varchar,bigint,bigint,bigint->integer", |c| {
        let end = nth(c)?.map(|it| if c.int(5) == 0 { it.start } else { it.end });
        Ok(end.map_or(0, |end| c.text(0)[..end].chars().count() + 1).into())
    }),
    ("$regexp_replace", "varchar,varchar,varchar,bigint,varchar->varchar", replace),
    ("$similar_pattern", "varchar,varchar->varchar", |c| {
        let (mut out, mut rest, mut is_in_class) = (String::from("^(?:"), c.text(0).chars(), false);
        while let Some(character) = rest.next() {
            match character {
                _ if c.text(1).starts_with(character) => {
                    out += &regex::escape(&String::from_iter(rest.next()))
                }
                '%' if !is_in_class => out += ".*",
                '_' if !is_in_class => out.push('.'),
                '.' | '^' | '$' | '\\' if !is_in_class => out.extend(['\\', character]),
                _ => out.push(character),
            }
            is_in_class = character == '[' || is_in_class && character != ']';
        }
        Ok((out + ")$").into())
    }),
];

fn compiled(pattern: &str, options: &str) -> Result<Rc<Regex>> {
    thread_local!(static KNOWN: RefCell<Vec<(String, bool, Rc<Regex>)>> = const { RefCell::new(Vec::new()) });
    if options.contains(|it| !"ciep".contains(it)) {
        return bad_argument(format!(
            "\"{}\" is not made of the options c, i, e and p",
            excerpt(options)
        ));
    }
    let ignores_case = options.contains('i');
    KNOWN.with_borrow_mut(|known| {
        if let Some((.., regex)) = known.iter().find(|it| it.0 == pattern && it.1 == ignores_case) {
            return Ok(Rc::clone(regex));
        }
        let invalid = |error| {
            bad_argument(format!("invalid regular expression \"{}\": {error}", excerpt(pattern)))
        };
        let regex = Regex::new(&format!("(?s{}){pattern}", if ignores_case { "i" } else { "" }));
        let regex = Rc::new(regex.or_else(invalid)?);
        known.truncate(CACHED);
        known.insert(0, (pattern.to_owned(), ignores_case, Rc::clone(&regex)));
        Ok(regex)
    })
}

/// Also gives the number of bytes before the start, from which the matches' positions count.
fn matches<'a>(c: &Call<'a>, max: usize) -> Result<(usize, Vec<Captures<'a, str>>)> {
    if c.int(3) < 1 {
        return bad_argument("The position to start at must be at least 1");
    }
    let skipped = text::truncated(c.text(0), (c.int(3) - 1).min(u32::MAX.into()) as u32).len();
    let regex = compiled(c.text(1), c.text(2))?;
    let found = regex.captures_iter(&c.text(0)[skipped..]).take(max).collect::<Result<_, _>>();
    let too_hard = |error| {
        ErrorCode::InvalidArgument.because(format!("The regular expression failed: {error}"))
    };
    Ok((skipped, found.map_err(too_hard)?))
}

fn nth(c: &Call<'_>) -> Result<Option<std::ops::Range<usize>>> {
    let number = c.int(4).max(1) as usize;
    let (skipped, all) = matches(c, number)?;
    let part = all
        .get(number - 1)
        .and_then(|it| it.get(usize::from(c.text(2).contains('e') && it.len() > 1)));
    Ok(part.map(|it| skipped + it.start()..skipped + it.end()))
}

/// In the replacement, `\1` is the first group.
fn replace<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (skipped, all) = matches(c, usize::MAX)?;
    let (mut out, mut done) = (String::new(), 0);
    for (found, whole) in all.iter().filter_map(|it| Some((it, it.get(0)?))) {
        out += &c.text(0)[done..skipped + whole.start()];
        done = skipped + whole.end();
        let mut rest = c.text(4).chars();
        while let Some(character) = rest.next() {
            match (character == '\\').then(|| rest.next()).flatten() {
                Some(digit @ '0'..='9') => {
                    out += found.get(digit as usize - '0' as usize).map_or("", |it| it.as_str())
                }
                escaped => out.push(escaped.unwrap_or(character)),
            }
            check_size(out.len())?;
        }
    }
    Ok((out + &c.text(0)[done..]).into())
}
