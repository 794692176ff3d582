//! `format`, whose patterns are those of Java's `Formatter`.

use chrono::{Datelike, Timelike};
use lakebinder_sql_syntax::{Result, Type, bad_argument};

use super::{Call, check_size};
use crate::date_formats::DateFormat;
use crate::types::time::{self, Moment};
use crate::types::{Value, decimal, text};

const FLAGS: &str = "-0,+ (#<";

/// `%[position$][flags][width][.precision]conversion`
struct Specifier<'a> {
    position: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<u16>,
    conversion: char,
    /// The letter that follows `t`.
    part: char,
}

fn invalid<T>(why: impl std::fmt::Display) -> Result<T> {
    bad_argument(format!("Invalid format string: {why}"))
}

impl<'a> Specifier<'a> {
    /// Takes what follows a `%`, and leaves the rest.
    fn take(text: &mut &'a str) -> Result<Self> {
        let is_option = |it: char| it.is_ascii_digit() || "$.".contains(it) || FLAGS.contains(it);
        let (options, rest) = text.split_at(text.find(|it| !is_option(it)).unwrap_or(text.len()));
        let (position, options) = options.split_once('$').unwrap_or(("", options));
        let (options, precision) = options.split_once('.').unwrap_or((options, ""));
        let (flags, width) =
            options.split_at(options.find(|it| !FLAGS.contains(it)).unwrap_or(options.len()));
        let number = |digits: &str| match digits {
            "" => Ok(None),
            _ => digits
                .parse::<u16>()
                .map(Some)
                .or_else(|_| invalid("a width, precision or position is out of range")),
        };
        let mut rest = rest.chars();
        let conversion = rest.next().unwrap_or(' ');
        let part = matches!(conversion, 't' | 'T').then(|| rest.next()).flatten().unwrap_or(' ');
        *text = rest.as_str();
        let (position, width) =
            (number(position)?.map(usize::from), number(width)?.unwrap_or(0).into());
        Ok(Self { position, flags, width, precision: number(precision)?, conversion, part })
    }

    fn padded(&self, text: &str) -> String {
        let gap = self.width.saturating_sub(text.chars().count());
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+', ' ', '('])));
        match self.flags {
            flags if flags.contains('-') => text.to_owned() + &" ".repeat(gap),
            flags if flags.contains('0') => [sign, &"0".repeat(gap), digits].concat(),
            _ => " ".repeat(gap) + text,
        }
    }

    fn converted(&self, value: &Value<'_>, kind: &Type) -> Result<String> {
        let (shown, prefix) =
            (text::render(value, kind), |text| if self.flags.contains('#') { text } else { "" });
        let cut = |text: &str| {
            text::truncated(text, self.precision.map_or(u32::MAX, u32::from)).to_owned()
        };
        let is_fraction = kind.is_number() && !kind.is_integer();
        let places = self.precision.unwrap_or(6);
        Ok(match self.conversion.to_ascii_lowercase() {
            'b' => cut(if matches!(value, Value::Null | Value::Bool(false)) {
                "false"
            } else {
                "true"
            }),
            's' => cut(&java_text(value, kind)?),
            'd' | 'x' | 'o' | 'f' | 'e' | 'g' | 't' if value.is_null() => shown.into_owned(),
            'f' | 'e' | 'g' if !value.double().is_finite() => shown.into_owned(),
            'x' if kind.is_integer() => format!("{}{:x}", prefix("0x"), value.int()),
            'o' if kind.is_integer() => format!("{}{:o}", prefix("0"), value.int()),
            'd' if kind.is_integer() => self.signed(&shown),
            'f' if is_fraction => self.signed(&fixed(&shown, places)),
            'e' if is_fraction => self.signed(&scientific(&shown, places)),
            'g' if is_fraction => {
                let text = scientific(&shown, places.max(1) - 1);
                let (digits, exponent) = (i32::from(places.max(1)), exponent_of(&text));
                self.signed(&if (-4..digits).contains(&exponent) {
                    fixed(&shown, (digits - 1 - exponent) as u16)
                } else {
                    text
                })
            }
            't' if matches!(
                kind,
                Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_)
            ) =>
            {
                date_part(self.part, Moment::of(value, kind)?, kind)?
            }
            _ => return invalid(format!("%{} does not go with {kind}", self.conversion)),
        })
    }

    fn signed(&self, number: &str) -> String {
        let mut digits = number.trim_start_matches('-').to_owned();
        if self.flags.contains(',') {
            let whole = digits.find(|it: char| !it.is_ascii_digit()).unwrap_or(digits.len());
            (3..whole).step_by(3).for_each(|back| digits.insert(whole - back, ','));
        }
        match number.starts_with('-') {
            true if self.flags.contains('(') => format!("({digits})"),
            true => format!("-{digits}"),
            false => self
                .flags
                .chars()
                .filter(|it| "+ ".contains(*it))
                .take(1)
                .chain(digits.chars())
                .collect(),
        }
    }
}

pub fn format<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (mut out, mut rest, mut next, mut last) = (String::new(), c.text(0), 1.., 0);
    while let Some((before, after)) = rest.split_once('%') {
        rest = after;
        let specifier = Specifier::take(&mut rest)?;
        let text = match specifier.conversion {
            '%' => "%".to_owned(),
            'n' => "\n".to_owned(),
            conversion => {
                let again = specifier.flags.contains('<').then_some(last);
                last = again.or(specifier.position).or_else(|| next.next()).unwrap_or(0);
                if !(1..c.values.len()).contains(&last) {
                    return invalid("it has more specifiers than there are arguments");
                }
                let text = specifier.converted(c.value(last), &c.types[last])?;
                if conversion.is_uppercase() { text.to_uppercase() } else { text }
            }
        };
        out.extend([before, &specifier.padded(&text)]);
        check_size(out.len())?;
    }
    Ok((!c.value(0).is_null()).then(|| out + rest).into())
}

/// Rounds half up the shortest digits of a number.
fn fixed(shown: &str, places: u16) -> String {
    let rounded = u8::try_from(places)
        .ok()
        .and_then(|it| Some(decimal::to_text(decimal::parse(shown, it)?, it)));
    rounded.unwrap_or_else(|| format!("{:.*}", places.into(), shown.parse().unwrap_or(f64::NAN)))
}

fn exponent_of(text: &str) -> i32 {
    text.split_once('e').and_then(|it| it.1.parse().ok()).unwrap_or(0)
}

fn scientific(shown: &str, places: u16) -> String {
    let text = format!("{:e}", shown.parse().unwrap_or(f64::NAN));
    let (mut digits, mut exponent) =
        (fixed(text.split('e').next().unwrap_or_default(), places), exponent_of(&text));
    if digits.trim_start_matches('-').starts_with("10") {
        (digits, exponent) = (digits.replacen("10", "1", 1), exponent + 1);
    }
    format!("{digits}e{exponent:+03}")
}

/// Java leaves out the seconds of a time if they are 0, and writes their fraction in groups of three digits.
fn java_text(value: &Value<'_>, kind: &Type) -> Result<String> {
    if value.is_null() || !matches!(kind, Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_))
    {
        return Ok(text::render(value, kind).into_owned());
    }
    let moment = Moment::of(value, kind)?;
    let mut clock = moment.text(&Type::Time(6));
    clock.truncate(match (moment.local.second(), moment.local.nanosecond() / 1000) {
        (0, 0) => 5,
        (_, 0) => 8,
        (_, micros) if micros % 1000 == 0 => 12,
        _ => 15,
    });
    let (date, zone) = (moment.text(&Type::Date), moment.zone);
    let offset =
        if moment.offset == 0 { "Z".into() } else { time::offset_text(moment.offset, ":") };
    Ok(match kind {
        Type::Time(_) => clock,
        Type::Timestamp(_) => format!("{date}T{clock}"),
        _ if zone.region().is_none() && moment.offset != 0 => format!("{date}T{clock}{offset}"),
        _ => format!("{date}T{clock}{offset}[{zone}]"),
    })
}

fn date_part(letter: char, moment: Moment, kind: &Type) -> Result<String> {
    let is_there = match kind {
        Type::Date => "BbhAaCYyjmdeDF".contains(letter),
        Type::Time(_) => "HIklMSLNpRTr".contains(letter),
        Type::Timestamp(_) => !"zZsQc".contains(letter),
        _ => true,
    };
    let pattern = match letter {
        _ if !is_there => return invalid(format!("%t{letter} does not go with {kind}")),
        'N' => return Ok(format!("{:09}", moment.local.nanosecond())),
        'p' => return Ok(if moment.local.hour() < 12 { "am" } else { "pm" }.to_owned()),
        'C' => return Ok(format!("{:02}", moment.local.year() / 100)),
        's' => return Ok(moment.instant().div_euclid(time::SECOND).to_string()),
        'Q' => return Ok(moment.instant().div_euclid(1000).to_string()),
        'H' => "HH",
        'I' => "hh",
        'k' => "H",
        'l' => "h",
        'M' => "mm",
        'S' => "ss",
        'L' => "SSS",
        'z' => "Z",
        'Z' => "z",
        'B' => "MMMM",
        'b' | 'h' => "MMM",
        'A' => "EEEE",
        'a' => "EEE",
        'Y' => "yyyy",
        'y' => "yy",
        'j' => "DDD",
        'm' => "MM",
        'd' => "dd",
        'e' => "d",
        'R' => "HH:mm",
        'T' => "HH:mm:ss",
        'r' => "hh:mm:ss a",
        'D' => "MM/dd/yy",
        'F' => "yyyy-MM-dd",
        'c' => "EEE MMM dd HH:mm:ss z yyyy",
        _ => return invalid(format!("there is no %t{letter}")),
    };
    Ok(DateFormat::java(pattern)?.text(moment))
}
