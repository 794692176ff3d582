//! Random filters, each with its text and its meaning. Shares no code with the product: values come from lists
//! written in ascending order, and two values are compared by their ranks in the list.

use fastrand::Rng;
use lakebinder_model::HIVE_NULL;

pub const TYPES: [&str; 6] = ["string", "int", "decimal(10,2)", "date", "timestamp", "boolean"];

/// The values of a type from least to greatest, each in its spellings.
fn ordered_values(kind: &str) -> Vec<Vec<String>> {
    // Longer than an index entry, and alike until past its end.
    let long = "z".repeat(600);
    let text = match kind {
        "string" => format!("10|9|B|{HIVE_NULL}|a|a\0|a'b|a-b|a_b|ab|b|{long}|{long}a|{long}b|é"),
        "int" => "-100|-9|-1=-01|0=-0=00|2=02=+2|9|10|11|100|9223372036854775807".into(),
        "decimal(10,2)" => "-10.5|-10|-0.05|0=0.00|0.05=.05|0.5=0.50|1|1.5=1.50|10=1e1".into(),
        "date" => "1969-12-31|2024-01-09=2024-1-9|2024-01-10|2024-02-29|2024-10-01".into(),
        "timestamp" => "2024-01-01 00:00:00=2024-01-01|2024-01-01 00:00:00.05|2024-01-01 00:00:00.5=2024-01-01T00:00:00.500|2024-01-01 10:00:00".into(),
        _ => "false=FALSE|true=True".to_owned(),
    };
    text.split('|').map(|spellings| spellings.split('=').map(str::to_owned).collect()).collect()
}

/// A value's text, and its rank among the values of its type. Null has no rank.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    rank: Option<usize>,
}

impl Value {
    pub fn random(rng: &mut Rng, kind: &str) -> Self {
        if kind != "string" && rng.u8(..10) == 0 {
            Self { text: HIVE_NULL.into(), rank: None }
        } else {
            Self::present(rng, kind)
        }
    }

    fn present(rng: &mut Rng, kind: &str) -> Self {
        let (rank, spellings) = rng.choice(ordered_values(kind).into_iter().enumerate()).unwrap();
        Self { text: rng.choice(spellings).unwrap(), rank: Some(rank) }
    }

    fn quoted(&self) -> String {
        format!("'{}'", self.text.replace('\'', "''"))
    }
}

/// SQL's true, false or unknown for a partition.
type Truth = Box<dyn Fn(&[Value]) -> Option<bool>>;

pub struct Filter {
    pub text: String,
    pub truth: Truth,
}

impl Filter {
    pub fn random(rng: &mut Rng, types: &[&str], depth: u8) -> Self {
        match rng.u8(..if depth == 0 { 1 } else { 6 }) {
            0 => Self::test(rng, types),
            1 => {
                let inner = Self::random(rng, types, depth - 1);
                Self {
                    text: format!("NOT ({})", inner.text),
                    truth: Box::new(move |row| (inner.truth)(row).map(|truth| !truth)),
                }
            }
            pick => {
                let is_or = pick % 2 == 0;
                let parts: Vec<_> =
                    (0..rng.u8(2..4)).map(|_| Self::random(rng, types, depth - 1)).collect();
                let texts: Vec<_> = parts.iter().map(|part| format!("({})", part.text)).collect();
                let truth = move |row: &[Value]| {
                    let truths: Vec<_> = parts.iter().map(|part| (part.truth)(row)).collect();
                    if truths.contains(&Some(is_or)) {
                        Some(is_or)
                    } else {
                        (!truths.contains(&None)).then_some(!is_or)
                    }
                };
                Self {
                    text: texts.join(if is_or { " OR " } else { " and " }),
                    truth: Box::new(truth),
                }
            }
        }
    }

    fn test(rng: &mut Rng, types: &[&str]) -> Self {
        let key = rng.usize(..types.len());
        let [a, b, c] = [(); 3].map(|()| Value::present(rng, types[key]));
        let (x, y, z) = (a.rank, b.rank, c.rank);
        let by_rank = |text: String, test: Box<dyn Fn(Option<usize>) -> bool>| Self {
            text: format!("k{key} {text}"),
            truth: Box::new(move |row| row[key].rank.map(|rank| test(Some(rank)))),
        };
        match rng.u8(..13) {
            0 => by_rank(format!("<> {}", a.quoted()), Box::new(move |v| v != x)),
            1 => by_rank(format!("< {}", a.quoted()), Box::new(move |v| v < x)),
            2 => by_rank(format!("<= {}", a.quoted()), Box::new(move |v| v <= x)),
            3 => by_rank(format!("> {}", a.quoted()), Box::new(move |v| v > x)),
            4 => by_rank(format!(">= {}", a.quoted()), Box::new(move |v| v >= x)),
            5 => by_rank(
                format!("BETWEEN {} AND {}", a.quoted(), b.quoted()),
                Box::new(move |v| x <= v && v <= y),
            ),
            6 | 7 => by_rank(
                format!("IN ({}, {}, {})", a.quoted(), b.quoted(), c.quoted()),
                Box::new(move |v| [x, y, z].contains(&v)),
            ),
            8 => Self {
                text: format!("k{key} IS NULL"),
                truth: Box::new(move |row| Some(row[key].rank.is_none())),
            },
            9 | 10 if types[key] == "string" => {
                let prefix: String = a
                    .text
                    .chars()
                    .take(rng.usize(..=a.text.len()))
                    .take_while(|c| !"_'".contains(*c))
                    .collect();
                Self {
                    text: format!("k{key} LIKE '{prefix}%'"),
                    truth: Box::new(move |row| Some(row[key].text.starts_with(&prefix))),
                }
            }
            _ => by_rank(format!("= {}", a.quoted()), Box::new(move |v| v == x)),
        }
    }
}
