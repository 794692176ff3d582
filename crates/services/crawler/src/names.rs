//! What tables and partition keys are called.

pub(crate) use lakebinder_formats::is_hidden;
pub(crate) use lakebinder_model::partition_of;

const MAX_TABLE_NAME_CHARS: usize = 128;

/// `day=1`, `2024` and `2024-01-31T10Z` are, but `orders`, `05_orders` and `v2` are not.
pub(crate) fn looks_like_partition(folder: &str) -> bool {
    let is_number_or_time = folder.starts_with(|first: char| first.is_ascii_digit())
        && folder.chars().filter(|it| it.is_alphabetic()).count() <= 2;
    is_number_or_time || folder.find('=').is_some_and(|position| position > 0)
}

/// Whether folders with these keys can be a table's. A plain folder fits any name.
pub(crate) fn keys_agree(keys: &[Option<String>], names: &[String]) -> bool {
    keys.len() == names.len()
        && keys
            .iter()
            .zip(key_names(keys))
            .zip(names)
            .all(|((key, own), name)| key.is_none() || own == *name)
}

/// Gives each partition key a distinct name. Plain folders have no key name, so they get `partition_N`.
pub(crate) fn key_names(keys: &[Option<String>]) -> Vec<String> {
    let mut names = Vec::new();
    for (depth, key) in keys.iter().enumerate() {
        let mut name = key.clone().unwrap_or_else(|| format!("partition_{depth}"));
        while names.contains(&name) {
            name += &format!("_{depth}");
        }
        names.push(name);
    }
    names
}

pub(crate) fn table_name(prefix: &str, folder: &str) -> String {
    let name = format!("{prefix}{folder}")
        .to_lowercase()
        .replace(|character: char| !character.is_alphanumeric(), "_");
    if name.is_empty() { "root".into() } else { name.chars().take(MAX_TABLE_NAME_CHARS).collect() }
}

/// Makes a taken name unique. The suffix is FNV-1a of the location, so it is the same in every release.
pub(crate) fn with_suffix(name: &str, location: &str) -> String {
    let hash = location
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}_{hash:08x}", name.chars().take(MAX_TABLE_NAME_CHARS - 9).collect::<String>())
}
