//! Text with `*` and `?`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token {
    Exactly(char),
    One,
    Any,
}

impl Token {
    pub fn of(character: char) -> Self {
        match character {
            '*' => Self::Any,
            '?' => Self::One,
            other => Self::Exactly(other),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Glob {
    tokens: Vec<Token>,
    ignores_case: bool,
}

impl Glob {
    pub fn new(tokens: Vec<Token>) -> Self {
        Self { tokens, ignores_case: false }
    }

    pub fn of_action(text: &str) -> Self {
        Self { tokens: text.chars().map(Token::of).collect(), ignores_case: true }
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut rest = text.chars();
        // Only the latest `*` is ever tried again, which bounds the work by the two lengths.
        let (mut next, mut retry) = (0, None);
        loop {
            let token = self.tokens.get(next);
            next += 1;
            if token == Some(&Token::Any) {
                if next == self.tokens.len() {
                    return true;
                }
                retry = Some((next, rest.clone()));
                continue;
            }
            match (token, rest.next(), &mut retry) {
                (None, None, _) => return true,
                (Some(token), Some(character), _) if self.fits(*token, character) => {}
                (_, Some(_), Some((after_star, skipped))) => {
                    skipped.next();
                    (next, rest) = (*after_star, skipped.clone());
                }
                _ => return false,
            }
        }
    }

    pub fn matches_all_under(&self, prefix: &str) -> bool {
        self.tokens.last() == Some(&Token::Any) && self.matches(prefix)
    }

    pub fn matches_some_under(&self, prefix: &str) -> bool {
        let mut tokens = self.tokens.iter();
        for character in prefix.chars() {
            match tokens.next() {
                Some(Token::Any) => return true,
                Some(token) if self.fits(*token, character) => {}
                _ => return false,
            }
        }
        true
    }

    fn fits(&self, token: Token, character: char) -> bool {
        match token {
            Token::Exactly(own) if self.ignores_case => own.eq_ignore_ascii_case(&character),
            Token::Exactly(own) => own == character,
            Token::One | Token::Any => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|at| by_definition(rest, &text[at..])),
            ([wanted, rest @ ..], [found, after @ ..]) => {
                (*wanted == b'?' || wanted == found) && by_definition(rest, after)
            }
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    fn all_texts(alphabet: &str, max_length: usize) -> Vec<String> {
        let shorter =
            if max_length == 0 { Vec::new() } else { all_texts(alphabet, max_length - 1) };
        let longer =
            shorter.iter().flat_map(|text| alphabet.chars().map(move |c| format!("{text}{c}")));
        longer.chain([String::new()]).collect()
    }

    #[test]
    fn every_short_pattern_matches_as_defined() {
        for pattern in all_texts("ab*?", 4) {
            let glob = Glob::new(pattern.chars().map(Token::of).collect());
            let holds = |text: &str| by_definition(pattern.as_bytes(), text.as_bytes());
            for text in all_texts("ab", 5) {
                assert_eq!(glob.matches(&text), holds(&text), "{pattern} {text}");
            }
            for prefix in all_texts("ab", 2) {
                let under: Vec<_> = all_texts("ab", 4)
                    .iter()
                    .map(|rest| holds(&format!("{prefix}{rest}")))
                    .collect();
                assert_eq!(glob.matches_some_under(&prefix), under.contains(&true), "{pattern}");
                assert!(!(glob.matches_all_under(&prefix) && under.contains(&false)), "{pattern}");
            }
        }
    }
}
