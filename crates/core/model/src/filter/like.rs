use regex::{Regex, RegexBuilder};

/// A filter can have thousands of patterns.
const MAX_COMPILED_BYTES: usize = 64 << 10;
const REGEX_SYMBOLS: [char; 10] = ['|', '(', '[', '\\', '+', '?', '{', '*', '^', '$'];

/// The pattern of a `LIKE`.
#[derive(Clone, Debug, PartialEq)]
pub struct LikePattern(Vec<Piece>, Option<Alternative>);

/// A second reading, which matches too.
#[derive(Clone, Debug)]
struct Alternative(Regex);

impl PartialEq for Alternative {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Character(char),
    AnyOne,
    AnyRun,
}

impl LikePattern {
    /// `None` if the pattern ends in its escape character.
    pub(super) fn parse(text: &str, escape: Option<char>) -> Option<Self> {
        if let Some(pattern) = escape.is_none().then(|| Self::from_spark(text)).flatten() {
            return Some(pattern);
        }
        let mut pieces = Vec::new();
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            pieces.push(match character {
                _ if Some(character) == escape => Piece::Character(characters.next()?),
                '%' => Piece::AnyRun,
                '_' => Piece::AnyOne,
                _ => Piece::Character(character),
            });
        }
        pieces.dedup_by(|a, b| *a == Piece::AnyRun && *b == Piece::AnyRun);
        Some(Self(pieces, None))
    }

    /// Hive's is a regular expression. But Spark does not escape what it puts before or after `.*`,
    /// so the other symbols also match as themselves. `None` if it is too large.
    pub(super) fn parse_hive(text: &str) -> Option<Self> {
        let piece = |it| if it == '.' { Piece::AnyOne } else { Piece::Character(it) };
        let runs =
            Vec::from_iter(text.split(".*").map(|run| Vec::from_iter(run.chars().map(piece))));
        let pieces = runs.join(&Piece::AnyRun);
        if !text.replace(".*", "").contains(REGEX_SYMBOLS) {
            return Some(Self(pieces, None));
        }
        let compile = |text: &str| RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
        // Compiled bare first, or `a)|(b` would be balanced by the wrapping.
        match compile(text).and_then(|_| compile(&format!("^(?s:{text})$"))) {
            Err(regex::Error::CompiledTooBig(_)) => None,
            regex => Some(Self(pieces, regex.ok().map(Alternative))),
        }
    }

    /// Spark writes starts-with, ends-with and contains as `abc.*`, `.*abc` and `.*abc.*`. Read as
    /// SQL those would match nothing, and Spark would silently lose rows.
    fn from_spark(text: &str) -> Option<Self> {
        let (open_start, rest) = text.strip_prefix(".*").map_or((false, text), |rest| (true, rest));
        let (open_end, rest) = rest.strip_suffix(".*").map_or((false, rest), |rest| (true, rest));
        if !(open_start || open_end) {
            return None;
        }
        let start = open_start.then_some(Piece::AnyRun).into_iter();
        let end = open_end.then_some(Piece::AnyRun);
        Some(Self(start.chain(rest.chars().map(Piece::Character)).chain(end).collect(), None))
    }

    /// Text that every match starts with.
    pub fn prefix(&self) -> String {
        let character = |piece: &Piece| match piece {
            Piece::Character(character) => Some(*character),
            Piece::AnyOne | Piece::AnyRun => None,
        };
        self.0.iter().take_while(|_| self.1.is_none()).map_while(character).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.fits(text) || self.1.as_ref().is_some_and(|it| it.0.is_match(text))
    }

    /// Backs up only to the latest `%`, so no pattern can take exponential time.
    fn fits(&self, text: &str) -> bool {
        let (mut pieces, mut rest) = (self.0.as_slice(), text.chars());
        let mut latest_run = None;
        loop {
            if let [Piece::AnyRun, after @ ..] = pieces {
                pieces = after;
                latest_run = Some((after, rest.clone()));
                continue;
            }
            match (pieces, rest.next()) {
                ([], None) => return true,
                (_, None) => return false,
                ([Piece::AnyOne, after @ ..], _) => pieces = after,
                ([Piece::Character(wanted), after @ ..], Some(found)) if *wanted == found => {
                    pieces = after
                }
                _ => {
                    let Some((after_run, resume)) = &mut latest_run else { return false };
                    resume.next();
                    (pieces, rest) = (*after_run, resume.clone());
                }
            }
        }
    }
}
