//! Spark's text is not parsed. This finds only the mistakes that would make it read other tables than
//! the view declares: a base table without its database, or under another one, such as a link.

use lakebinder_model::{BaseTable, Error, Result};

pub(super) fn check_names(text: &str, tables: &[BaseTable]) -> Result<()> {
    let words = words(&text.to_lowercase());
    let is_named_query =
        |name: &str| words.windows(3).any(|it| it[0] == name && it[1] == "as" && it[2] == "(");
    for (position, _) in
        words.iter().enumerate().filter(|(_, word)| matches!(word.as_str(), "from" | "join"))
    {
        let mut parts = Vec::new();
        for pair in words[position + 1..].chunks(2).take(3) {
            parts.push(pair[0].as_str());
            if pair.get(1).is_none_or(|next| next != ".") {
                break;
            }
        }
        let Some(name) = parts.pop() else { continue };
        let mut alike = tables.iter().filter(|table| table.name.as_str() == name).peekable();
        let Some(first) = alike.peek().copied() else { continue };
        let why = match parts.last() {
            None if !is_named_query(name) => format!("names {name} without its database"),
            Some(database) if alike.all(|table| table.database.as_str() != *database) => {
                format!(
                    "names {database}.{name}, which is not among SubObjects; a resource link's name cannot be used"
                )
            }
            _ => continue,
        };
        return Err(Error::invalid(format!("The SPARK text {why}. Write {first}.")));
    }
    Ok(())
}

/// Names and punctuation, without strings and comments.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let is_in_name = |it: char| it.is_alphanumeric() || it == '_';
        let until = |start: usize, end: &str| {
            rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len())
        };
        let length = match first {
            '-' if rest.starts_with("--") => until(2, "\n"),
            '/' if rest.starts_with("/*") => until(2, "*/"),
            '\'' | '"' => {
                let mut is_escaped = false;
                let closes = |it: char| {
                    let closes = it == first && !is_escaped;
                    is_escaped = it == '\\' && !is_escaped;
                    closes
                };
                rest[1..].find(closes).map_or(rest.len(), |at| at + 2)
            }
            _ => {
                let length = match first {
                    '`' => until(1, "`"),
                    _ if is_in_name(first) => rest.find(|it| !is_in_name(it)).unwrap_or(rest.len()),
                    _ => first.len_utf8(),
                };
                words.push(rest[..length].trim_matches('`').to_owned());
                length
            }
        };
        rest = rest[length..].trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use lakebinder_model::Name;

    use super::*;

    #[test]
    fn a_base_table_needs_its_own_database() {
        let name = |text| Name::parse(text).expect("a name");
        let passes = |text| {
            check_names(
                text,
                &[BaseTable { account: Default::default(), database: name("db"), name: name("t") }],
            )
            .is_ok()
        };
        for good in [
            "SELECT * FROM `DB`.`t`",
            "select 'it\\' from t' from c.db.t -- from t",
            "WITH t AS (SELECT 1) SELECT * FROM t",
            "from `é",
            "from",
        ] {
            assert!(passes(good), "{good}");
        }
        for bad in
            ["SELECT * FROM t", "SELECT * FROM db.t a JOIN link.t b", "SELECT * FROM /* db. */ T"]
        {
            assert!(!passes(bad), "{bad}");
        }
    }
}
