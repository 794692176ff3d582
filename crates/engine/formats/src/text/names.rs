//! Names that a catalog and a Hive type can hold.

use std::collections::HashSet;

/// Glue takes 255 bytes; the rest is room for a suffix.
const MAX_NAME_BYTES: usize = 230;

/// Readers pass column names around joined by commas.
pub(super) fn column_name(written: &str) -> String {
    let words = written.split(|it: char| it.is_whitespace() || it.is_control() || it == '\u{feff}');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    shortened(words.join(" ").to_lowercase().replace(',', "_"))
}

/// For a field of a struct, whose name is written unquoted inside the type.
pub(super) fn field_name(written: &str) -> String {
    shortened(written.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "_"))
}

fn shortened(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    name
}

/// An empty name becomes `col` and its position, and a repeated one gets `_2`, `_3` and so on.
pub(super) fn distinct(names: Vec<String>) -> Vec<String> {
    let written: HashSet<_> = names.iter().cloned().collect();
    let mut taken = HashSet::new();
    let rename = |(position, own): (usize, String)| {
        let base = if own.is_empty() { format!("col{position}") } else { own.clone() };
        let (mut name, mut number) = (base.clone(), 1);
        while taken.contains(&name) || name != own && written.contains(&name) {
            number += 1;
            name = format!("{base}_{number}");
        }
        taken.insert(name.clone());
        name
    };
    names.into_iter().enumerate().map(rename).collect()
}
