//! Rewrites what is nearly JSON as JSON.

use super::lexer::{JsonError, Lexer, MAX_DEPTH, number, too_deep, unescaped};

#[derive(Clone, Copy, PartialEq)]
pub enum JsonDialect {
    /// `NaN` is a missing value, as pandas writes one, and a last comma means nothing.
    Crawled,
    /// Keys and texts can have single quotes or none, `=` and `;` separate, and an empty item is null.
    OpenX,
}

/// The first value of `text` as valid JSON, and what follows it.
pub fn strict_json(text: &str, dialect: JsonDialect) -> Result<(String, &str), String> {
    let mut writer = Writer { lexer: Lexer::new(text, true), dialect, json: String::new() };
    match writer.value(0) {
        Ok(()) => Ok((writer.json, &text[writer.lexer.at..])),
        Err(JsonError::Truncated) => Err("it is cut short".into()),
        Err(JsonError::Syntax(why)) => Err(why.into()),
        Err(JsonError::Limit(why)) => Err(why),
    }
}

struct Writer<'a> {
    lexer: Lexer<'a>,
    dialect: JsonDialect,
    json: String,
}

impl Writer<'_> {
    fn takes(&mut self, bytes: &[u8]) -> Result<bool, JsonError> {
        let is_there = bytes.contains(&self.lexer.byte()?);
        self.lexer.at += usize::from(is_there);
        Ok(is_there)
    }

    fn value(&mut self, depth: usize) -> Result<(), JsonError> {
        match self.lexer.byte()? {
            _ if depth > MAX_DEPTH => Err(too_deep(MAX_DEPTH)),
            b'{' => self.object(depth),
            b'[' => self.array(depth),
            b'"' | b'\'' => self.text(),
            _ => self.lexer.bare().map(|word| self.word(word)),
        }
    }

    fn text(&mut self) -> Result<(), JsonError> {
        let text = match self.lexer.byte()? {
            b'"' | b'\'' => unescaped(self.lexer.string()?),
            _ => self.lexer.bare()?.into(),
        };
        self.json += &serde_json::Value::from(text).to_string();
        Ok(())
    }

    fn word(&mut self, word: &str) {
        let lower = word.to_ascii_lowercase();
        let in_base = |start, base| u64::from_str_radix(lower.strip_prefix(start)?, base).ok();
        self.json += &match lower.as_str() {
            "null" | "true" | "false" => lower,
            "nan" if self.dialect == JsonDialect::Crawled => "null".into(),
            _ if number(word.as_bytes()).is_some() => word.into(),
            _ => match in_base("0x", 16).or(in_base("0", 8)) {
                Some(integer) => integer.to_string(),
                None => serde_json::Value::from(word).to_string(),
            },
        };
    }

    fn object(&mut self, depth: usize) -> Result<(), JsonError> {
        self.lexer.at += 1;
        self.json.push('{');
        let mut is_first = true;
        while !self.takes(b"}")? {
            self.json.extend((!std::mem::take(&mut is_first)).then_some(','));
            self.text()?;
            if self.takes(b"=")? {
                self.takes(b">")?;
            } else if !self.takes(b":")? {
                return Err(JsonError::Syntax("expected a colon"));
            }
            self.json.push(':');
            self.value(depth + 1)?;
            if !self.takes(b",;")? && self.lexer.byte()? != b'}' {
                return Err(JsonError::Syntax("expected a comma or a closing bracket"));
            }
        }
        self.json.push('}');
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<(), JsonError> {
        self.lexer.at += 1;
        self.json.push('[');
        let mut has_more = self.lexer.byte()? != b']';
        while has_more {
            match self.lexer.byte()? {
                b',' | b';' | b']' => self.json += "null",
                _ => self.value(depth + 1)?,
            }
            has_more = self.takes(b",;")?
                && (self.dialect == JsonDialect::OpenX || self.lexer.byte()? != b']');
            self.json.extend(has_more.then_some(','));
        }
        if !self.takes(b"]")? {
            return Err(JsonError::Syntax("expected a comma or a closing bracket"));
        }
        self.json.push(']');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_json_is_rewritten() {
        for (dialect, text, expected) in [
            (JsonDialect::OpenX, "{n:300},", r#"{"n":300}"#),
            (JsonDialect::OpenX, r"{'a'=>'it\'s'; b=word /* c */}", r#"{"a":"it's","b":"word"}"#),
            (
                JsonDialect::OpenX,
                "{a:[0x1F;010,,TRUE,NaN,]}",
                r#"{"a":[31,8,null,true,"NaN",null]}"#,
            ),
            (JsonDialect::Crawled, r#"{"a":[NaN,-Infinity,],}"#, r#"{"a":[null,"-Infinity"]}"#),
            (JsonDialect::Crawled, r#"{"\ud83d\ude00\q":1e3}"#, r#"{"😀q":1e3}"#),
        ] {
            assert_eq!(strict_json(text, dialect).unwrap().0, expected);
        }
        for text in ["{a", "{a 1}", "{a:1 b:2}", "[1 2]", &"[".repeat(999)] {
            assert!(strict_json(text, JsonDialect::OpenX).is_err(), "{text}");
        }
    }
}
