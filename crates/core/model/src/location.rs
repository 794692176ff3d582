//! Where files are, in the normal form that makes locations comparable.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::{Error, ErrorObject, Result, excerpt};

const S3: &str = "s3://";
const FILE: &str = "file://";
const S3_ARN: &str = "arn:aws:s3:::";

/// A folder or an object, as `s3://bucket/a/b/` or `file:///a/b/`. It has no `.` or `..`
/// segment and always ends in `/`, so one lies in another exactly if its text starts with it. Spaces are part of
/// a name, and in S3 a segment can be empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location(String);

impl Location {
    /// Twice S3's limit on a key, and within one PostgreSQL index entry.
    const MAX_BYTES: usize = 2048;

    /// Takes `s3://`, `s3a://`, `s3n://`, an S3 ARN, `file:` and an absolute path. A `%` stays as it
    /// is, because Hive names folders with escapes.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text).map_err(|why| {
            Error::invalid(format!("'{}' is not a usable location: {why}.", excerpt(text)))
                .about(ErrorObject::Location)
        })
    }

    /// Every location that some reader could take `text` to mean: as written, then normalized, with its escapes
    /// decoded, and as a pattern. None if it is of another kind, such as `hdfs://`.
    pub fn readings(text: &str) -> Vec<Self> {
        let mut readings = Vec::from_iter(Self::read(text));
        // Hadoop drops empty segments, and some readers drop spaces at the end.
        if text.trim_end() != text || readings.first().is_some_and(Self::has_empty_segment) {
            readings.extend(Self::read(text.trim_end()).map(|it| it.without_empty_segments()));
        }
        if text.contains('%') {
            readings.extend(
                Self::read(&percent_decode_str(text).decode_utf8_lossy())
                    .map(|it| it.without_empty_segments()),
            );
        }
        // Engines expand wildcards, and URL parsers stop at `?` and `#`.
        if let Some((fixed, _)) = text.split_once(['*', '?', '{', '[', '#']) {
            readings.extend(fixed.rfind('/').and_then(|slash| {
                Some(Self::read(&fixed[..=slash]).ok()?.without_empty_segments())
            }));
        }
        readings.dedup();
        readings
    }

    fn read(text: &str) -> Result<Self, &'static str> {
        let (mut location, path) = split_root(text.trim_start())?;
        let (mut segments, is_key) = (Vec::new(), location.starts_with(S3));
        for segment in path.strip_prefix('/').unwrap_or(path).split_terminator('/') {
            match segment {
                "" if !is_key => {}
                "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        location.extend(segments.into_iter().flat_map(|segment| [segment, "/"]));
        if location.len() > Self::MAX_BYTES || location.contains('\0') {
            return Err("it is over 2,048 bytes long, or holds a NUL character");
        }
        Ok(Self(location))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_empty_segment(&self) -> bool {
        self.0.strip_prefix(S3).is_some_and(|path| path.contains("//"))
    }

    pub fn without_empty_segments(&self) -> Self {
        let Some(path) = self.0.strip_prefix(S3) else { return self.clone() };
        Self(
            path.split('/')
                .filter(|it| !it.is_empty())
                .fold(S3.to_owned(), |location, name| location + name + "/"),
        )
    }

    /// Also true of itself.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// The text of this location and of each that contains it, innermost first.
    pub fn and_ancestors(&self) -> impl Iterator<Item = &str> {
        let ends = self.0.rmatch_indices('/').map(|(slash, _)| &self.0[..=slash]);
        ends.take_while(|location| *location != S3 && *location != FILE)
    }

    /// The file or folder of this name in it. `None` if the name could not be one segment.
    pub fn child(&self, name: &str) -> Option<Self> {
        let is_segment = !matches!(name, "." | "..")
            && !name.contains(['/', '\0'])
            && (!name.is_empty() || self.0.starts_with(S3));
        (is_segment && self.0.len() + name.len() < Self::MAX_BYTES)
            .then(|| Self([&self.0, name, "/"].concat()))
    }

    pub fn parent(&self) -> Option<Self> {
        self.and_ancestors().nth(1).map(|text| Self(text.to_owned()))
    }

    /// The child that is or contains `inner`.
    pub fn step_towards(&self, inner: &Self) -> Option<Self> {
        self.child(inner.0.strip_prefix(&self.0)?.split_once('/')?.0)
    }

    /// Its last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').nth(1).unwrap_or_default()
    }

    /// A bucket is 1, and so is a folder at the top of this machine.
    pub fn depth(&self) -> usize {
        self.0.matches('/').count() - if self.0.starts_with(S3) { 2 } else { 3 }
    }

    /// The path of a location on this machine.
    pub fn path(&self) -> Option<&Path> {
        self.0.strip_prefix(FILE).map(Path::new)
    }

    /// The bucket and key prefix of a location in S3.
    pub fn bucket_and_prefix(&self) -> Option<(&str, &str)> {
        self.0.strip_prefix(S3)?.split_once('/')
    }

    /// How an IAM policy names it: as an S3 ARN, or as its `file:///` URL. Ends in `/`.
    pub fn policy_resource(&self) -> String {
        self.0.strip_prefix(S3).map_or_else(|| self.0.clone(), |path| format!("{S3_ARN}{path}"))
    }
}

/// The text of a location inside `folder`, which may or may not end in a slash.
pub fn join_location(folder: &str, inside: &str) -> String {
    format!("{}/{inside}", folder.strip_suffix('/').unwrap_or(folder))
}

/// The start of the normal form, and the path that follows it.
fn split_root(text: &str) -> Result<(String, &str), &'static str> {
    let in_bucket = |rest: &'_ str| {
        let authority = rest.split('/').next().unwrap_or_default();
        // Hadoop takes `s3a://key:secret@bucket`.
        match authority.rsplit('@').next().unwrap_or_default() {
            "" | "." | ".." => Err("it names no bucket"),
            bucket => Ok((format!("{S3}{}/", bucket.to_ascii_lowercase()), authority.len())),
        }
    };
    let on_disk = |path| Ok((format!("{FILE}/"), path));
    if text.starts_with('/') {
        return on_disk(text);
    }
    let (scheme, rest) = text.split_once(':').unwrap_or_default();
    let bucket_path = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
        ("s3" | "s3a" | "s3n", Some(path)) => path,
        ("arn", _) => text.strip_prefix(S3_ARN).ok_or("it is not the ARN of an S3 location")?,
        ("file", None) if rest.starts_with('/') => return on_disk(rest),
        ("file", Some(rest)) => {
            let path = rest.strip_prefix("localhost").unwrap_or(rest);
            return if path.starts_with('/') { on_disk(path) } else { Err("it names a host") };
        }
        _ => return Err("it must be an s3:// URL, an S3 ARN or a file:/// URL"),
    };
    in_bucket(bucket_path).map(|(root, length)| (root, &bucket_path[length..]))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A location with the text that it was given as, which clients expect back.
#[derive(Clone, Debug, Eq)]
pub struct SpelledLocation {
    pub location: Location,
    pub text: String,
}

impl PartialEq for SpelledLocation {
    fn eq(&self, other: &Self) -> bool {
        self.location == other.location
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn location(text: &str) -> Location {
        Location::parse(text).unwrap()
    }

    #[test]
    fn every_spelling_of_a_location_is_equal() {
        for text in [
            "s3://lake/a/b",
            "S3A://Lake/a/./b/",
            "s3n://key:secret@lake/a/c/../b",
            "arn:aws:s3:::lake/a/b",
            " s3://lake/../../a/b",
        ] {
            assert_eq!(location(text).as_str(), "s3://lake/a/b/", "{text}");
        }
        for text in ["/a/b", "file:/a/b/", "file:///a/b", "file://localhost/a/b", "/../a//b"] {
            assert_eq!(location(text).as_str(), "file:///a/b/", "{text}");
        }
    }

    #[test]
    fn spaces_and_empty_segments_are_part_of_a_key() {
        for text in [
            "s3://lake/p=Paris /",
            "s3://lake//a/",
            "s3://lake/a//b/",
            "s3://lake/a//",
            "file:///a /",
        ] {
            assert_eq!(location(text).as_str(), text);
        }
        assert!(!location("s3://lake/a//b").overlaps(&location("s3://lake/a/b")));
        assert_eq!(
            Location::readings("s3://lake/a//b "),
            [location("s3://lake/a//b /"), location("s3://lake/a/b")]
        );
    }

    #[test]
    fn other_kinds_of_text_are_refused() {
        let long = format!("/{}", "x".repeat(3000));
        for text in ["", "a/b", "hdfs://n/a", "s3://", "s3:///a", "file://host/a", "/a\0", &long] {
            assert!(Location::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn locations_compare_by_whole_segments() {
        assert!(location("s3://lake/t1").contains(&location("s3://lake/t1/part")));
        assert!(!location("s3://lake/t1").overlaps(&location("s3://lake/t10")));
        assert!(!location("s3://lake").overlaps(&location("s3://lakehouse")));
        let ancestors = |text| location(text).and_ancestors().collect::<Vec<_>>().join(" ");
        assert_eq!(ancestors("s3://lake/a"), "s3://lake/a/ s3://lake/");
        assert_eq!(ancestors("/a"), "file:///a/ file:///");
    }

    #[test]
    fn escapes_give_a_second_reading() {
        let readings = Location::readings("s3://lake/mine/%2e%2E%2Ftheirs");
        assert_eq!(
            readings,
            [location("s3://lake/mine/%2e%2E%2Ftheirs"), location("s3://lake/theirs")]
        );
    }
}
