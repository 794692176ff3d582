use lakebinder_model::{Error, Properties, Result, excerpt};
use regex::RegexBuilder;
use serde_json::Value;

use crate::template::{check_members, malformed};
use crate::{Template, items, text};

/// Stands for the value of a parameter with `NoEcho`.
pub const MASK: &str = "****";

const MEMBERS: [&str; 11] = [
    "AllowedPattern",
    "AllowedValues",
    "ConstraintDescription",
    "Default",
    "Description",
    "MaxLength",
    "MaxValue",
    "MinLength",
    "MinValue",
    "NoEcho",
    "Type",
];

pub struct Declared<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub default: Option<&'a str>,
    pub description: Option<&'a str>,
    pub is_secret: bool,
    rules: &'a Value,
}

pub struct GivenParameter {
    pub name: String,
    /// `None` keeps the stack's current value.
    pub value: Option<String>,
}

impl<'a> Declared<'a> {
    pub(crate) fn new(name: &'a str, rules: &'a Value) -> Result<Self> {
        check_members(rules, &MEMBERS, name)?;
        let kind = text(&rules["Type"]);
        if !["String", "Number", "CommaDelimitedList", "List<Number>"].contains(&kind) {
            return Err(Error::unsupported(&format!(
                "The type '{}' of the parameter {name}",
                excerpt(kind)
            )));
        }
        let (default, description) = (rules["Default"].as_str(), rules["Description"].as_str());
        Ok(Self {
            name,
            kind,
            default,
            description,
            is_secret: text(&rules["NoEcho"]).eq_ignore_ascii_case("true"),
            rules,
        })
    }

    fn check(&self, value: &str) -> Result<()> {
        let pattern = self.rules["AllowedPattern"].as_str();
        let pattern = pattern
            .map(|it| RegexBuilder::new(&format!("^(?:{it})$")).size_limit(1 << 20).build())
            .transpose();
        let pattern = pattern.map_err(|_| {
            malformed(format_args!("the AllowedPattern of {} cannot be used", self.name))
        })?;
        let limit = |name: &str| text(&self.rules[name]).parse::<f64>().ok();
        let is_within = |number: f64, measure: &str| {
            limit(&format!("Min{measure}")).is_none_or(|it| number >= it)
                && limit(&format!("Max{measure}")).is_none_or(|it| number <= it)
        };
        let allowed = items(&self.rules["AllowedValues"]);
        let violated_rule = |one: &str| match () {
            () if !allowed.is_empty() && !allowed.iter().any(|it| it == one) => {
                Some("be one of AllowedValues")
            }
            () if pattern.as_ref().is_some_and(|it| !it.is_match(one)) => {
                Some("match AllowedPattern")
            }
            () if !is_within(one.chars().count() as f64, "Length") => {
                Some("be within MinLength and MaxLength")
            }
            () if self.kind.contains("Number")
                && !one.parse().is_ok_and(|it| is_within(it, "Value")) =>
            {
                Some("be a number, within any MinValue and MaxValue")
            }
            () => None,
        };
        let found = if self.kind.contains("List") {
            value.split(',').find_map(|it| violated_rule(it.trim()))
        } else {
            violated_rule(value)
        };
        found.map_or(Ok(()), |rule| {
            let hint = text(&self.rules["ConstraintDescription"]);
            Err(Error::invalid(format!("Parameter '{}' must {rule}. {hint}", self.name).trim_end()))
        })
    }
}

pub(crate) fn resolve(
    template: &Template,
    given: &[GivenParameter],
    previous: &Properties,
) -> Result<Properties> {
    let declared = template.parameters()?;
    if let Some(unknown) = given.iter().find(|it| !declared.iter().any(|own| own.name == it.name)) {
        return Err(Error::invalid(format!(
            "Parameters: [{}] do not exist in the template",
            excerpt(&unknown.name)
        )));
    }
    let resolve = |own: &Declared<'_>| {
        let value = match given.iter().rfind(|it| it.name == own.name) {
            Some(given) => given.value.as_ref().or(previous.get(own.name)).map(String::as_str),
            None => own.default,
        };
        let value = value.ok_or_else(|| {
            Error::invalid(format!("Parameters: [{}] must have values", own.name))
        })?;
        own.check(value).map(|()| (own.name.to_owned(), value.to_owned()))
    };
    declared.iter().map(resolve).collect()
}

/// Masks the values of `NoEcho` parameters in `message`.
pub(crate) fn redact_secrets(message: &str, template: &Template, values: &Properties) -> String {
    let declared = template.parameters().unwrap_or_default();
    let secrets = declared.iter().filter(|it| it.is_secret).filter_map(|it| values.get(it.name));
    secrets
        .filter(|it| !it.is_empty())
        .fold(message.into(), |message, secret| message.replace(secret, MASK))
}
