//! The parts of a definition that have an `$id` of their own. A `$ref` inside one starts there.

use std::collections::HashMap;

use serde_json::Value;

#[derive(Default)]
pub(super) struct Resources<'a> {
    by_id: HashMap<&'a str, &'a Value>,
    around_references: HashMap<*const Value, &'a Value>,
}

impl<'a> Resources<'a> {
    pub fn of(root: &'a Value, id_keyword: &str) -> Self {
        let mut resources = Self::default();
        resources.by_id.extend(id_of(root, id_keyword).map(|id| (id, root)));
        let mut waiting = vec![(root, root)];
        while let Some((value, mut around)) = waiting.pop() {
            if let Some(reference) = value.get("$ref").filter(|it| it.is_string()) {
                resources.around_references.insert(reference, around);
            } else if let Some(id) = id_of(value, id_keyword) {
                resources.by_id.entry(id).or_insert(value);
                around = value;
            }
            let members = value.as_object().into_iter().flat_map(|it| it.values());
            let parts = members.chain(value.as_array().into_iter().flatten());
            waiting.extend(parts.map(|it| (it, around)));
        }
        resources
    }

    /// `file` is what stands before the `#` of `reference`.
    pub fn named(&self, file: &str, reference: &Value) -> Option<&'a Value> {
        match file {
            "" => self.around_references.get(&std::ptr::from_ref(reference)).copied(),
            id => self.by_id.get(id).copied(),
        }
    }
}

fn id_of<'a>(schema: &'a Value, keyword: &str) -> Option<&'a str> {
    Some(
        schema[keyword]
            .as_str()
            .filter(|it| !it.is_empty() && !it.starts_with('#'))?
            .trim_end_matches('#'),
    )
}
