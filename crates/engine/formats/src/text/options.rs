//! The user's settings for a whole crawl, for what the files leave ambiguous.

use serde::Deserialize;

use super::dates::DateOrder;
use super::encoding;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct TextOptions {
    /// Whether SQL gives dates of other spellings as ISO text.
    pub convert_dates: Option<bool>,
    pub date_order: Option<DateOrder>,
    pub decimal_separator: Option<char>,
    /// The encoding of files that are not UTF-8 and have no byte order mark.
    pub encoding: Option<String>,
}

impl TextOptions {
    pub fn check(&self) -> Result<(), String> {
        if self.decimal_separator.is_some_and(|it| !matches!(it, '.' | ',')) {
            return Err("DecimalSeparator must be . or ,".into());
        }
        self.encoding.iter().try_for_each(|label| encoding::named(label).map(drop))
    }
}
