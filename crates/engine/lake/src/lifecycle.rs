//! S3's lifecycle rules: what they may say, and what they do to an object.

use std::collections::BTreeSet;

use lakebinder_model::{BucketSetting, Timestamp, excerpt};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::objects::{Object, ObjectError, OpenUpload, Outcome, STORAGE_CLASS};
use crate::tags::{Tag, Tags};
use crate::xml::{malformed, request};

const DAY_MILLIS: i64 = 24 * 3600 * 1000;
/// These two are S3's own.
const MAX_RULES: usize = 1000;
const MIN_TRANSITION_BYTES: u64 = 128 << 10;
/// An object moves only towards the end of this list.
const TRANSITIONS: [&str; 6] =
    ["STANDARD_IA", "INTELLIGENT_TIERING", "ONEZONE_IA", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"];

/// The enabled rules of a bucket.
pub struct Lifecycle {
    rules: Vec<Rule>,
    archives_small_objects: bool,
}

/// An element that is not understood is refused, since without it a rule could delete too much.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Configuration {
    #[serde(rename = "@xmlns")]
    _namespace: Option<IgnoredAny>,
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Rule {
    #[serde(rename = "ID")]
    id: Option<String>,
    status: String,
    prefix: Option<String>,
    filter: Option<Filter>,
    expiration: Option<When>,
    #[serde(default)]
    transition: Vec<When>,
    abort_incomplete_multipart_upload: Option<Abort>,
    /// These two never apply, since a bucket has no versions.
    noncurrent_version_expiration: Option<IgnoredAny>,
    #[serde(default)]
    noncurrent_version_transition: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Filter {
    prefix: Option<String>,
    #[serde(default)]
    tag: Vec<Tag>,
    object_size_greater_than: Option<u64>,
    object_size_less_than: Option<u64>,
    and: Option<Box<Filter>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct When {
    days: Option<u32>,
    date: Option<String>,
    expired_object_delete_marker: Option<bool>,
    storage_class: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Abort {
    days_after_initiation: u32,
}

/// S3 rounds up to the next midnight in UTC.
fn has_passed(start: Timestamp, days: u32, now: Timestamp) -> bool {
    start.0.div_euclid(DAY_MILLIS) + i64::from(days) < now.0.div_euclid(DAY_MILLIS)
}

fn rank(class: Option<&String>) -> Option<usize> {
    TRANSITIONS.iter().position(|it| Some(*it) == class.map(String::as_str))
}

impl Lifecycle {
    pub const TRANSITION_MINIMUMS: [&str; 2] =
        ["all_storage_classes_128K", "varies_by_storage_class"];

    pub fn parse(setting: &BucketSetting) -> Outcome<Self> {
        let Configuration { rule: mut rules, .. } =
            request("LifecycleConfiguration", &setting.document)?;
        if rules.len() > MAX_RULES {
            return Err(malformed(format!("it has over {MAX_RULES} rules")));
        }
        let mut ids = BTreeSet::new();
        for (rule, number) in rules.iter().zip(1..) {
            let is_repeated = rule.id.as_ref().is_some_and(|id| !ids.insert(id));
            if let Some(why) = rule.fault().or(is_repeated.then_some("has the ID of another")) {
                let name = rule.id.as_deref().map_or(number.to_string(), excerpt);
                let message = format!("The lifecycle rule {name} {why}.");
                return Err(ObjectError::new("InvalidArgument", message));
            }
        }
        rules.retain(|it| it.status == "Enabled");
        let minimum = setting.transition_minimum.as_deref();
        Ok(Self { rules, archives_small_objects: minimum == Some(Self::TRANSITION_MINIMUMS[1]) })
    }

    /// The first prefix that has rules for objects, and can have keys after this one.
    pub(crate) fn prefix_after(&self, key: &str) -> Option<&str> {
        let rules =
            self.rules.iter().filter(|it| it.expiration.is_some() || !it.transition.is_empty());
        rules.map(Rule::prefix).filter(|prefix| *Self::end_of(prefix) > *key).min()
    }

    pub(crate) fn end_of(prefix: &str) -> String {
        format!("{prefix}{}", char::MAX)
    }

    pub(crate) fn expires(&self, key: &str, object: &Object, now: Timestamp) -> bool {
        let rules = self.rules.iter().filter(|it| it.selects(key, object));
        rules.flat_map(|it| &it.expiration).any(|it| it.is_due(object, now))
    }

    pub(crate) fn new_class(&self, key: &str, object: &Object, now: Timestamp) -> Option<&str> {
        let rules = self.rules.iter().filter(|it| it.selects(key, object));
        let due = rules
            .flat_map(|rule| rule.transition.iter().map(move |it| (rule, it)))
            .filter_map(|(rule, transition)| {
                let rank = rank(transition.storage_class.as_ref())?;
                let is_large_enough = object.size >= MIN_TRANSITION_BYTES
                    || rule.conditions().is_some_and(Filter::has_size)
                    || (self.archives_small_objects && Object::is_archive(TRANSITIONS[rank]));
                (is_large_enough && transition.is_due(object, now)).then_some(rank)
            });
        let present = rank(object.headers.get(STORAGE_CLASS));
        due.max().filter(|it| Some(*it) > present).map(|it| TRANSITIONS[it])
    }

    pub(crate) fn aborts(&self, upload: &OpenUpload, now: Timestamp) -> bool {
        let rules = self.rules.iter().filter(|it| upload.key.starts_with(it.prefix()));
        let mut aborts = rules.flat_map(|it| &it.abort_incomplete_multipart_upload);
        aborts.any(|it| has_passed(upload.started_at, it.days_after_initiation, now))
    }
}

impl Rule {
    fn conditions(&self) -> Option<&Filter> {
        self.filter.as_ref().map(|it| it.and.as_deref().unwrap_or(it))
    }

    fn prefix(&self) -> &str {
        self.conditions().map_or(&self.prefix, |it| &it.prefix).as_deref().unwrap_or_default()
    }

    fn selects(&self, key: &str, object: &Object) -> bool {
        key.starts_with(self.prefix())
            && self.conditions().is_none_or(|filter| {
                filter.object_size_greater_than.is_none_or(|it| object.size > it)
                    && filter.object_size_less_than.is_none_or(|it| object.size < it)
                    && filter.tag.iter().all(|it| Tags::of_object(object).has(it))
            })
    }

    fn fault(&self) -> Option<&'static str> {
        let abort = self.abort_incomplete_multipart_upload.as_ref();
        let has_action = self.expiration.is_some()
            || abort.is_some()
            || self.noncurrent_version_expiration.is_some()
            || self.transition.len() + self.noncurrent_version_transition.len() > 0;
        let is_ambiguous = self.filter.as_ref().is_some_and(|it| {
            it.condition_count() > 1 || it.and.as_ref().is_some_and(|inner| inner.and.is_some())
        });
        let is_by_object = self.conditions().is_some_and(|it| !it.tag.is_empty() || it.has_size());
        let is_bad_expiration = |it: &When| {
            let only_markers =
                it.expired_object_delete_marker.is_some() && it.days.is_none() && it.date.is_none();
            it.days == Some(0) || it.storage_class.is_some() || !(only_markers || it.is_valid())
        };
        let is_bad_transition =
            |it: &When| !it.is_valid() || rank(it.storage_class.as_ref()).is_none();
        let faults = [
            (
                !["Enabled", "Disabled"].contains(&&*self.status),
                "needs the Status Enabled or Disabled",
            ),
            (self.prefix.is_some() == self.filter.is_some(), "needs either a Filter or a Prefix"),
            (is_ambiguous, "has several conditions in its Filter, which belong in one And"),
            (!has_action, "has no action"),
            (
                self.expiration.as_ref().is_some_and(is_bad_expiration),
                "needs an Expiration with either Days above 0 or a Date at midnight UTC",
            ),
            (
                self.transition.iter().any(is_bad_transition),
                "needs a known StorageClass in each Transition, and either Days or a Date at midnight UTC",
            ),
            (
                abort.is_some_and(|it| it.days_after_initiation == 0),
                "needs DaysAfterInitiation above 0",
            ),
            (abort.is_some() && is_by_object, "cannot abort uploads by tags or sizes"),
        ];
        faults.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }
}

impl Filter {
    fn has_size(&self) -> bool {
        self.object_size_greater_than.or(self.object_size_less_than).is_some()
    }

    fn condition_count(&self) -> usize {
        let sizes = self.object_size_greater_than.iter().chain(&self.object_size_less_than);
        self.prefix.iter().len() + self.tag.len() + self.and.iter().len() + sizes.count()
    }
}

impl When {
    fn date(&self) -> Option<Timestamp> {
        Timestamp::parse(self.date.as_ref()?.trim())
    }

    fn is_valid(&self) -> bool {
        match self.date {
            Some(_) => self.days.is_none() && self.date().is_some_and(|it| it.0 % DAY_MILLIS == 0),
            None => self.days.is_some(),
        }
    }

    fn is_due(&self, object: &Object, now: Timestamp) -> bool {
        self.days.is_some_and(|days| has_passed(object.modified_at, days, now))
            || self.date().is_some_and(|date| date <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rule: &str) -> Outcome<Lifecycle> {
        let document = format!(
            "<LifecycleConfiguration xmlns=\"s3\"><Rule><Status>Enabled</Status>{rule}</Rule></LifecycleConfiguration>"
        );
        Lifecycle::parse(&BucketSetting { document, ..Default::default() })
    }

    fn at(time: &str) -> Timestamp {
        Timestamp::parse(time).unwrap()
    }

    #[test]
    fn days_count_to_the_next_midnight() {
        let rules = parse("<Prefix>a </Prefix><Expiration><Days>3</Days></Expiration>").unwrap();
        let object = Object { modified_at: at("2014-01-15T10:30:00Z"), ..Object::default() };
        assert!(!rules.expires("a b", &object, at("2014-01-18T23:59:59Z")));
        assert!(rules.expires("a b", &object, at("2014-01-19T00:00:00Z")));
        assert!(!rules.expires("ab", &object, at("2014-01-19T00:00:00Z")));
    }

    #[test]
    fn an_object_moves_only_to_a_colder_class_and_only_if_it_is_large() {
        let step = |days, class| {
            format!(
                "<Transition><Days>{days}</Days><StorageClass>{class}</StorageClass></Transition>"
            )
        };
        let rules = parse(&format!("<Filter/>{}{}", step(90, "GLACIER"), step(30, "STANDARD_IA")));
        let (rules, mut object) = (rules.unwrap(), Object { size: 1 << 20, ..Object::default() });
        let class =
            |object: &Object, day| rules.new_class("a", object, Timestamp(day * DAY_MILLIS));
        assert_eq!(
            [30, 31, 91].map(|it| class(&object, it)),
            [None, Some("STANDARD_IA"), Some("GLACIER")]
        );
        assert_eq!(class(&Object::default(), 91), None);
        object.headers.insert(STORAGE_CLASS.into(), "DEEP_ARCHIVE".into());
        assert_eq!(class(&object, 91), None);
    }

    #[test]
    fn a_rule_that_could_be_misread_is_refused() {
        let expiration = "<Expiration><Days>1</Days></Expiration>";
        for rule in [
            expiration.to_owned(),
            format!("<Filter><Suffix>.tmp</Suffix></Filter>{expiration}"),
            format!("<Filter><Prefix>a</Prefix><And><Prefix>b</Prefix></And></Filter>{expiration}"),
            format!("<Prefix>a</Prefix><Filter/>{expiration}"),
            "<Filter/>".to_owned(),
            "<Filter/><Expiration><Days>0</Days></Expiration>".to_owned(),
            "<Filter/><Expiration><Date>2030-01-01T10:00:00Z</Date></Expiration>".to_owned(),
            "<Filter/><Transition><Days>1</Days><StorageClass>COLD</StorageClass></Transition>"
                .to_owned(),
        ] {
            assert!(parse(&rule).is_err(), "{rule}");
        }
    }
}
