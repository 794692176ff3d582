//! The files that a definition can import. All are built in.

use protox::Error;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::FILE;

/// Those of `google/type`, by the name of the file.
const COMMON_TYPES: [(&str, &str); 9] = [
    ("date", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "dayofweek",
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; \
         THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    ("decimal", "message Decimal { string value = 1; }"),
    ("fraction", "message Fraction { int64 numerator = 1; int64 denominator = 2; }"),
    (
        "interval",
        "import 'google/protobuf/timestamp.proto'; message Interval { \
         google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }",
    ),
    ("latlng", "message LatLng { double latitude = 1; double longitude = 2; }"),
    ("money", "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"),
    (
        "postal_address",
        "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3; \
         string postal_code = 4; string sorting_code = 5; string administrative_area = 6; \
         string locality = 7; string sublocality = 8; repeated string address_lines = 9; \
         repeated string recipients = 10; string organization = 11; }",
    ),
    (
        "timeofday",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub(super) struct Resolver {
    text: String,
}

impl Resolver {
    pub fn new(text: &str) -> Self {
        Self { text: text.into() }
    }
}

impl FileResolver for Resolver {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        if name == FILE {
            return File::from_source(name, &self.text);
        }
        match COMMON_TYPES.iter().find(|(file, _)| name == format!("google/type/{file}.proto")) {
            Some((_, body)) => {
                File::from_source(name, &format!("syntax = 'proto3'; package google.type; {body}"))
            }
            None => GoogleFileResolver::new().open_file(name),
        }
    }
}
