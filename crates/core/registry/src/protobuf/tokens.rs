//! A first pass over the text, which bounds it before the compiler sees it.

use lakebinder_model::Result;

use crate::malformed;

const MAX_DEPTH: usize = 30;
/// Each name holds those of its package and outer messages.
const MAX_NAME_BYTES: usize = 256;

/// The tokens without comments, each followed by a space.
pub(crate) fn canonical(text: &str) -> Result<String> {
    let (mut tokens, mut rest, mut depth) =
        (Vec::<(usize, &str)>::new(), text.trim_start(), 0_usize);
    let (mut statement, mut name_bytes) = (0, 0);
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
        // Spaces and parentheses can stand between the parts of a name.
        let last = tokens.last().map_or("", |it| it.1);
        let goes_on = token.starts_with(['.', ')']) || last.ends_with(['.', '(']);
        name_bytes =
            if goes_on { name_bytes } else { 0 } + if is_name(token) { token.len() } else { 0 };
        tokens.push((offset, token));
        let words = &tokens[statement..];
        if matches!(token, ";" | "{" | "}") {
            statement = tokens.len();
        }
        let (offset, problem) = match *words {
            _ if depth > MAX_DEPTH => {
                (offset, format!("it is nested more than {MAX_DEPTH} levels deep"))
            }
            _ if name_bytes > MAX_NAME_BYTES => {
                (offset, format!("a name has at most {MAX_NAME_BYTES} characters"))
            }
            [.., (at, "#")] => (at, "a comment starts with // or /*".into()),
            [.., (at, "group"), _, (_, "="), _, (_, "{" | "[")] => {
                (at, "groups are not supported".into())
            }
            [(at, first), ref name @ .., (_, "{")]
                if (first.starts_with("extend.") || first == "extend" && !name.is_empty())
                    && name.iter().all(|it| is_name(it.1)) =>
            {
                (at, "extensions are not supported".into())
            }
            _ => continue,
        };
        return Err(malformed(text, offset, &problem));
    }
    Ok(tokens.into_iter().flat_map(|(_, token)| [token, " "]).collect())
}

fn is_name(token: &str) -> bool {
    token.starts_with(is_in_word)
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
