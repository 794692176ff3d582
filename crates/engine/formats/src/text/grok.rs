//! Lines that are parsed with a grok pattern.

use std::collections::HashMap;

use fancy_regex::{Regex, RegexBuilder};
use lakebinder_model::{GrokClassifier, excerpt};
use serde::{Deserialize, Serialize};

use super::extent::Extent;
use super::format::{Settings, Syntax};
use super::stream::Text;
use super::{MAX_COLUMNS, Mismatch, ReadContext, Table, checked_classification, names};
use crate::{Field, HiveType};

const SERDE: &str = "com.amazonaws.glue.serde.GrokSerDe";
/// The prefix of a field's capture group. The field's own name may not be valid in a regex.
const GROUP: &str = "grok_field_";
const MAX_EXPANDED_BYTES: usize = 256 << 10;
const MAX_REFERENCES: usize = 10_000;
const MAX_BACKTRACKS: usize = 100_000;
const MAX_LINES: usize = 100;
/// Glue's names for patterns that the library has since renamed.
const OLDER_NAMES: [(&str, &str); 3] = [
    ("COMMONAPACHELOG", "%{HTTPD_COMMONLOG}"),
    ("COMBINEDAPACHELOG", "%{HTTPD_COMBINEDLOG}"),
    ("HOST", "%{HOSTNAME}"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct GrokFormat {
    classification: String,
    pattern: String,
    custom_patterns: Option<String>,
}

pub struct Grok {
    format: GrokFormat,
    regex: Regex,
    /// The same regex without anchors, to match part of a line.
    unanchored: Regex,
    fields: Vec<Field>,
    /// For each field, the groups of the regex that can hold it.
    groups: Vec<Vec<usize>>,
}

impl Grok {
    pub fn new(classifier: &GrokClassifier) -> Result<Self, String> {
        let classification = checked_classification(&classifier.classification)?;
        let mut expansion = Expansion::default();
        expansion.library.extend(OLDER_NAMES.iter().chain(grok::patterns()).copied());
        let custom = classifier.custom_patterns.as_deref().unwrap_or_default();
        for line in custom.lines().map(str::trim_start) {
            if !line.is_empty() && !line.starts_with('#') {
                let (name, pattern) = line.split_once([' ', '\t']).ok_or_else(|| {
                    format!("CustomPatterns: '{}' needs a name, then a pattern", excerpt(line))
                })?;
                expansion.library.insert(name, pattern.trim_start());
            }
        }
        expansion.expand(&classifier.grok_pattern).map_err(|why| format!("GrokPattern {why}"))?;
        if expansion.fields.is_empty() {
            return Err("GrokPattern names no field; write %{PATTERN:field}".into());
        }
        let build = |regex: &str| {
            let built = RegexBuilder::new(regex)
                .oniguruma_mode(true)
                .backtrack_limit(MAX_BACKTRACKS)
                .build();
            built.map_err(|error| {
                format!("GrokPattern is not valid: {}", excerpt(&error.to_string()))
            })
        };
        let (regex, unanchored) =
            (build(&format!("^(?:{})$", expansion.regex))?, build(&expansion.regex)?);
        let format = GrokFormat {
            classification,
            pattern: classifier.grok_pattern.clone(),
            custom_patterns: classifier.custom_patterns.clone().filter(|it| !it.is_empty()),
        };
        let mut groups = vec![Vec::new(); expansion.fields.len()];
        for (group, name) in
            regex.capture_names().enumerate().filter_map(|(at, name)| Some((at, name?)))
        {
            let numbered =
                name.strip_prefix(GROUP).and_then(|it| it.split('_').next()?.parse().ok());
            let named =
                || expansion.fields.iter().position(|it| it.name == names::column_name(name));
            if let Some(groups) =
                numbered.or_else(named).and_then(|field: usize| groups.get_mut(field))
            {
                groups.push(group);
            }
        }
        Ok(Self { format, regex, unanchored, fields: expansion.fields, groups })
    }

    /// Each field's text, in order. All are `None` if no part of the line matches.
    pub fn split<'a>(&self, line: &'a str) -> Result<Vec<Option<&'a str>>, String> {
        let whole = self.regex.captures(line).transpose();
        let found = whole.or_else(|| self.unanchored.captures(line).transpose()).transpose();
        let found = found.map_err(|error| error.to_string())?;
        let text = |groups: &Vec<usize>| {
            Some(groups.iter().find_map(|it| found.as_ref()?.get(*it))?.as_str())
        };
        Ok(self.groups.iter().map(text).collect())
    }

    pub(super) fn read(
        &self,
        mut text: Text<'_>,
        context: &ReadContext<'_>,
    ) -> Result<Table, Mismatch> {
        let (mut lines, mut missed, mut example, mut is_whole) = (0, 0, None, false);
        while !is_whole && text.position() <= context.max_bytes && missed * 2 < MAX_LINES {
            match text.next_line()? {
                None => is_whole = true,
                Some(line) if line.trim().is_empty() => {}
                Some(line) => {
                    lines += 1;
                    if lines <= MAX_LINES && !self.regex.is_match(line).unwrap_or(false) {
                        missed += 1;
                        example.get_or_insert_with(|| excerpt(line));
                    }
                }
            }
        }
        let tried = lines.min(MAX_LINES);
        let warning = example.map(|line| {
            format!("{missed} of its first {tried} lines do not match the grok pattern, such as '{line}'")
        });
        if missed * 2 >= tried {
            return Err(warning.unwrap_or_else(|| "it has no lines".into()).into());
        }
        Ok(Table {
            syntax: Syntax::Grok(self.format.clone()),
            fields: self.fields.clone(),
            dates: Default::default(),
            extent: Extent::of(&text, lines as u64, is_whole),
            warnings: warning.into_iter().collect(),
        })
    }
}

/// Patterns are expanded here and not by the `grok` crate, to keep the order of fields and to limit the size.
#[derive(Default)]
struct Expansion<'a> {
    library: HashMap<&'a str, &'a str>,
    within: Vec<&'a str>,
    references: usize,
    regex: String,
    fields: Vec<Field>,
}

impl<'a> Expansion<'a> {
    fn expand(&mut self, mut pattern: &'a str) -> Result<(), String> {
        while let Some((before, rest)) = pattern.split_once("%{") {
            self.literal(before)?;
            let (reference, after) = rest.split_once('}').ok_or("has a %{ without its }")?;
            self.reference(reference)?;
            pattern = after;
        }
        self.literal(pattern)
    }

    fn literal(&mut self, regex: &str) -> Result<(), String> {
        for group in regex.split("(?<").skip(1).filter(|it| !it.starts_with(['=', '!'])) {
            self.field(group.split('>').next().unwrap_or_default(), "string")?;
        }
        self.regex += regex;
        if self.regex.len() > MAX_EXPANDED_BYTES {
            return Err("expands to more than 256 KiB".into());
        }
        Ok(())
    }

    fn reference(&mut self, reference: &'a str) -> Result<(), String> {
        let mut parts = reference.splitn(3, ':');
        let name = parts.next().unwrap_or_default();
        let pattern = *self.library.get(name).ok_or_else(|| {
            format!("uses {}, which is neither a standard nor a custom pattern", excerpt(name))
        })?;
        if self.within.contains(&name) {
            return Err(format!("uses {}, which refers to itself", excerpt(name)));
        }
        self.references += 1;
        if self.within.len() >= HiveType::MAX_DEPTH || self.references > MAX_REFERENCES {
            return Err("refers to too many other patterns".into());
        }
        let field = parts.next().map(|field| self.field(field, parts.next().unwrap_or("string")));
        self.within.push(name);
        self.regex += &match field.transpose()? {
            Some(position) => format!("(?<{GROUP}{position}_{}>", self.references),
            None => "(?:".to_owned(),
        };
        self.expand(pattern)?;
        self.regex += ")";
        self.within.pop();
        Ok(())
    }

    /// Returns its position.
    fn field(&mut self, name: &str, kind: &str) -> Result<usize, String> {
        let kind = match &*kind.to_lowercase() {
            "string" => HiveType::String,
            "boolean" => HiveType::Boolean,
            "byte" => HiveType::TinyInt,
            "short" => HiveType::SmallInt,
            "int" => HiveType::Int,
            "long" => HiveType::BigInt,
            "float" => HiveType::Float,
            "double" => HiveType::Double,
            _ => {
                return Err(format!(
                    "has the type '{}', not string, boolean, byte, short, int, long, float or double",
                    excerpt(kind)
                ));
            }
        };
        let (name, is_full) = (names::column_name(name), self.fields.len() >= MAX_COLUMNS);
        let position = self.fields.iter().take_while(|field| field.name != name).count();
        match self.fields.get_mut(position) {
            Some(field) => field.kind = field.kind.widen(&kind),
            None if name.is_empty() => return Err("has a field without a name".into()),
            None if is_full => return Err(format!("has more than {MAX_COLUMNS} fields")),
            None => self.fields.push(Field { name, kind }),
        }
        Ok(position)
    }
}

impl GrokFormat {
    pub fn family(&self) -> String {
        format!("{} matching {}", self.classification, excerpt(&self.pattern))
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new(&self.classification, Some(SERDE));
        settings.set_on_table("grokPattern", &self.pattern);
        settings.set_on_serde("input.format", &self.pattern);
        if let Some(custom) = &self.custom_patterns {
            settings.set_on_table("grokCustomPatterns", custom);
            settings.set_on_serde("input.grokCustomPatterns", custom);
        }
        settings.warn_if(true, "Spark and older versions of Trino have no GrokSerDe");
        settings
    }
}
