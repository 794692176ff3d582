//! What becomes of a trust policy when a user or role that it names is gone.

use lakebinder_model::{IdentityKind, IdentityName};
use serde_json::Value;

/// Whether this is what [`without_trust_in`] leaves in the place of an ARN.
pub(super) fn is_unique_id(text: &str) -> bool {
    let id = text.split(':').next().unwrap_or_default();
    let digits = id.strip_prefix("AIDA").or_else(|| id.strip_prefix("AROA"));
    digits.is_some_and(|it| it.len() == 17 && it.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The document with the unique id of `who` wherever it allows its ARN or one of its sessions, as
/// AWS shows it. `None` if it allows none. A deny keeps the ARN, and so holds for a successor too.
pub fn without_trust_in(document: &str, who: &IdentityName) -> Option<String> {
    // Only an escape can hide the name.
    if !document.contains(&who.name) && !document.contains('\\') {
        return None;
    }
    let mut policy: Value = serde_json::from_str(document).ok()?;
    let (arn, sessions) =
        (who.arn(), format!("arn:aws:sts::{}:assumed-role/{}/", who.account, who.name));
    let replacement = |text: &str| match text.strip_prefix(&sessions) {
        Some(name) if who.kind == IdentityKind::Role => Some(format!("{}:{name}", who.unique_id())),
        _ => (text == arn).then(|| who.unique_id()),
    };
    let mut has_changed = false;
    let allows =
        items(policy.get_mut("Statement")?).iter_mut().filter(|it| it["Effect"] == "Allow");
    for trustee in allows.filter_map(|it| it.pointer_mut("/Principal/AWS")).flat_map(items) {
        if let Some(id) = trustee.as_str().and_then(replacement) {
            (*trustee, has_changed) = (id.into(), true);
        }
    }
    has_changed.then(|| policy.to_string())
}

/// Wherever a policy takes a list, one item may stand alone.
fn items(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(all) => all,
        one => std::slice::from_mut(one),
    }
}
