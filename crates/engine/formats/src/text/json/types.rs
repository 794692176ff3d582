//! Notes the types of a JSON value in a tree, without building the value.

use super::lexer::{JsonError, Lexer, Word, too_deep};
use crate::HiveType;
use crate::text::tree::{Node, TreeState};

pub(super) fn note(
    lexer: &mut Lexer<'_>,
    node: &mut Node,
    state: &mut TreeState,
    depth: usize,
) -> Result<(), JsonError> {
    match lexer.byte()? {
        b'"' => {
            let text = lexer.string()?;
            node.add_scalar(&HiveType::String);
            // Some writers escape each slash.
            match text.len() < 48 && text.as_bytes().contains(&b'\\') {
                true => node.dates.add(&text.replace("\\/", "/")),
                false => node.dates.add(text),
            }
        }
        b'{' | b'[' if depth >= HiveType::MAX_DEPTH => return Err(too_deep(HiveType::MAX_DEPTH)),
        b'{' => {
            lexer.at += 1;
            let (mut object, mut is_first) = (node.open_object(state), true);
            while lexer.has_next(b'}', std::mem::take(&mut is_first))? {
                let member =
                    node.member(&lexer.key()?, &mut object, state).map_err(JsonError::Limit)?;
                note(lexer, member, state, depth + 1)?;
            }
        }
        b'[' => {
            lexer.at += 1;
            let (items, mut is_first) = (node.items(), true);
            while lexer.has_next(b']', std::mem::take(&mut is_first))? {
                note(lexer, items, state, depth + 1)?;
            }
        }
        _ => node.add_scalar(&match lexer.word()? {
            (Word::Null, _) => HiveType::Unknown,
            (Word::Boolean, _) => HiveType::Boolean,
            (Word::Fraction, _) => HiveType::Double,
            (Word::Integer, text) if text.len() < 10 || text.parse::<i32>().is_ok() => {
                HiveType::Int
            }
            (Word::Integer, text) => {
                text.parse::<i64>().map_or(HiveType::String, |_| HiveType::BigInt)
            }
        }),
    }
    Ok(())
}
