//! The style sheet and the script, which are part of the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

const FILES: [(&str, &str, &str); 3] = [
    ("/console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// A hash of the assets. It is part of their URLs, so browsers can cache them indefinitely.
pub(crate) static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    hasher.finish()
});

/// Returns an asset's content type and text.
pub(crate) fn at(path: &str) -> Option<(&'static str, &'static str)> {
    FILES.iter().find(|it| it.0 == path).map(|it| (it.1, it.2))
}
