//! The tags of objects and buckets, in a header and in XML.

use lakebinder_model::{Properties, excerpt};
use lakebinder_sigv4::RESERVED;
use percent_encoding::utf8_percent_encode;
use quick_xml::escape::escape;
use serde::Deserialize;

use crate::objects::{Object, ObjectError, Outcome};
use crate::xml::request;

/// These two are S3's own limits.
const MAX_KEY_CHARACTERS: usize = 128;
const MAX_VALUE_CHARACTERS: usize = 256;

#[derive(Clone, Default)]
pub struct Tags(pub Properties);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(crate) struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TagList {
    #[serde(default)]
    tag: Vec<Tag>,
}

/// S3 and S3 Control have different names for the list.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tagging {
    #[serde(alias = "Tags")]
    tag_set: TagList,
}

fn invalid(message: String) -> ObjectError {
    ObjectError::new("InvalidTag", message)
}

impl TagList {
    pub fn into_tags(self) -> Outcome<Tags> {
        Tags::of_pairs(self.tag.into_iter().map(|it| (it.key, it.value)))
    }
}

impl Tags {
    pub const HEADER: &str = "x-amz-tagging";
    pub const COUNT_HEADER: &str = "x-amz-tagging-count";
    pub const MAX_OF_OBJECT: usize = 10;
    pub const MAX_OF_BUCKET: usize = 50;

    pub fn of_header(text: &str) -> Outcome<Self> {
        Self::of_pairs(form_urlencoded::parse(text.as_bytes()).into_owned())
    }

    pub fn of_document(root: &str, document: &str) -> Outcome<Self> {
        request::<Tagging>(root, document)?.tag_set.into_tags()
    }

    /// Only an embedded object has its tags among its headers.
    pub(crate) fn of_object(object: &Object) -> Self {
        let header = object.headers.get(Self::HEADER);
        header.and_then(|it| Self::of_header(it).ok()).unwrap_or_default()
    }

    fn of_pairs(pairs: impl Iterator<Item = (String, String)>) -> Outcome<Self> {
        let mut tags = Properties::new();
        for (key, value) in pairs {
            let shown = excerpt(&key);
            if tags.insert(key, value).is_some() {
                return Err(invalid(format!("The tag '{shown}' is given twice.")));
            }
        }
        Ok(Self(tags))
    }

    /// For tags that a client sets.
    pub fn checked(self, max: usize) -> Outcome<Self> {
        if self.0.len() > max {
            return Err(invalid(format!("There can be at most {max} tags.")));
        }
        for (key, value) in &self.0 {
            let why = if !(1..=MAX_KEY_CHARACTERS).contains(&key.chars().count()) {
                format!("needs a key of 1 to {MAX_KEY_CHARACTERS} characters")
            } else if value.chars().count() > MAX_VALUE_CHARACTERS {
                format!("has a value of over {MAX_VALUE_CHARACTERS} characters")
            } else if key.starts_with("aws:") {
                "starts with aws:, which is reserved".to_owned()
            } else if key.chars().chain(value.chars()).any(char::is_control) {
                "holds a control character".to_owned()
            } else {
                continue;
            };
            return Err(invalid(format!("The tag '{}' {why}.", excerpt(key))));
        }
        Ok(self)
    }

    pub(crate) fn has(&self, tag: &Tag) -> bool {
        self.0.get(&tag.key) == Some(&tag.value)
    }

    pub fn to_header(&self) -> String {
        let encoded = |text| utf8_percent_encode(text, RESERVED);
        let pairs =
            self.0.iter().map(|(key, value)| format!("{}={}", encoded(key), encoded(value)));
        Vec::from_iter(pairs).join("&")
    }

    pub fn to_elements(&self) -> String {
        let element = |(key, value): (&String, &String)| {
            format!("<Tag><Key>{}</Key><Value>{}</Value></Tag>", escape(key), escape(value))
        };
        self.0.iter().map(element).collect()
    }

    pub fn to_document(&self) -> String {
        format!("<Tagging><TagSet>{}</TagSet></Tagging>", self.to_elements())
    }
}
