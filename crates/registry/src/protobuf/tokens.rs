//! A first pass over the text, which bounds it before the compiler sees it.

use lakebinder_model::Result;

use crate::malformed;

const MOST_DEPTH: usize = 30;
/// Each name holds those of its package and outer messages.
const MOST_NAME_BYTES: usize = 256;

/// The tokens without comments, each followed by a space.
pub(crate) fn canonical(text: &str) -> Result<String> {
    let (mut tokens, mut rest, mut depth) =
        (Vec::<(usize, &str)>::new(), text.trim_start(), 0_usize);
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let (token, after) = rest.split_at(token_length(rest));
        rest = after.trim_start();
        match token {
            "{" | "<" | "[" => depth += 1,
            "}" | ">" | "]" => depth = depth.saturating_sub(1),
            _ if token.starts_with("//") || token.starts_with("/*") && token.ends_with("*/") => {
                continue;
            }
            _ => {}
        }
        tokens.push((offset, token));
        let is_name = |word: &str| word.starts_with(is_in_word);
        let (offset, problem) = match tokens[..] {
            _ if depth > MOST_DEPTH => {
                (offset, format!("it is nested more than {MOST_DEPTH} levels deep"))
            }
            _ if is_name(token) && token.len() > MOST_NAME_BYTES => {
                (offset, format!("a name has at most {MOST_NAME_BYTES} characters"))
            }
            [.., (at, "group"), _, (_, "="), _, (_, "{" | "[")] => {
                (at, "groups are not supported".into())
            }
            [.., (at, "extend"), (_, name), (_, "{")] if is_name(name) => {
                (at, "extensions are not supported".into())
            }
            _ => continue,
        };
        return Err(malformed(text, offset, &problem));
    }
    Ok(tokens.into_iter().flat_map(|(_, token)| [token, " "]).collect())
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.')
}

fn token_length(text: &str) -> usize {
    let end = match text.chars().next() {
        _ if text.starts_with("//") => text.find('\n'),
        _ if text.starts_with("/*") => text[2..].find("*/").map(|end| end + 4),
        Some(quote @ ('"' | '\'')) => {
            let mut is_escaped = false;
            let is_end = |it: char| {
                let is_end = it == '\n' || (it == quote && !is_escaped);
                is_escaped = it == '\\' && !is_escaped;
                is_end
            };
            text[1..].find(is_end).map(|end| end + 2)
        }
        Some(first) if is_in_word(first) => text.find(|it| !is_in_word(it)),
        other => other.map(char::len_utf8),
    };
    end.unwrap_or(text.len())
}
