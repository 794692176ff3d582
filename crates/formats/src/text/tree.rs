//! The columns of nested records, as JSON and XML have them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{MOST_COLUMNS, names};
use crate::types::merge_fields;
use crate::{Field, HiveType};

/// An object with more keys than this uses them as data, and is a map.
const MOST_STRUCT_FIELDS: usize = 1000;
/// The key of an XML element's own text.
pub(super) const TEXT_KEY: &str = "#text";

#[derive(PartialEq)]
pub(super) enum Value {
    Scalar(HiveType),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
}

/// All that was seen at one place in the records.
#[derive(Default)]
struct Node {
    scalar: Option<HiveType>,
    items: Option<Box<Node>>,
    is_object: bool,
    members: Vec<(String, Node)>,
    positions: HashMap<String, usize>,
    /// The last object that had this member, to tell an element that repeats within one.
    last_object: u64,
    repeats: bool,
}

#[derive(Default)]
pub(super) struct Tree {
    root: Node,
    is_xml: bool,
    objects: u64,
    /// Whether one object had two keys that differ only in case.
    pub is_case_sensitive: bool,
}

/// A key as it is told from others, and whether it is inside a column.
type Place = (String, bool);

impl Tree {
    pub fn for_xml() -> Self {
        Self { is_xml: true, ..Self::default() }
    }

    pub fn add(&mut self, members: Vec<(String, Value)>) {
        let mut root = std::mem::take(&mut self.root);
        self.absorb(&mut root, Value::Object(members));
        self.root = root;
    }

    fn absorb(&mut self, node: &mut Node, value: Value) {
        match value {
            Value::Scalar(kind) => {
                node.scalar = Some(node.scalar.as_ref().unwrap_or(&kind).widen(&kind));
            }
            Value::List(values) => {
                let items = node.items.get_or_insert_default();
                values.into_iter().for_each(|value| self.absorb(items, value));
            }
            Value::Object(members) => {
                self.is_case_sensitive = self.is_case_sensitive || differ_only_in_case(&members);
                self.objects += 1;
                let object = self.objects;
                node.is_object = true;
                for (key, value) in members {
                    let position = *node.positions.entry(key).or_insert_with_key(|key| {
                        node.members.push((key.clone(), Node::default()));
                        node.members.len() - 1
                    });
                    let member = &mut node.members[position].1;
                    member.repeats |= self.is_xml && member.last_object == object;
                    member.last_object = object;
                    self.absorb(member, value);
                }
            }
        }
    }

    /// The columns, and the key that each name of a column or field stands for.
    pub fn finish(mut self) -> Result<(Vec<Field>, BTreeMap<String, String>), String> {
        let mut root = std::mem::take(&mut self.root);
        let mut spellings = BTreeMap::new();
        self.collect_keys(&mut root, false, &mut spellings);
        if spellings.len() > MOST_COLUMNS {
            return Err(too_wide());
        }
        if root.members.is_empty() {
            return Err("its records are all empty".into());
        }
        let names = self.name_keys(&spellings);
        let keys = names.iter().map(|(place, name)| (name.clone(), spellings[place].clone()));
        let fields = self.fields(&root, false, &names);
        if count_fields(&fields) > MOST_COLUMNS {
            return Err(too_wide());
        }
        Ok((fields, keys.collect()))
    }

    fn place(&self, key: &str, is_nested: bool) -> Place {
        (if self.is_case_sensitive { key.to_owned() } else { key.to_lowercase() }, is_nested)
    }

    fn collect_keys(&self, node: &mut Node, is_nested: bool, keys: &mut BTreeMap<Place, String>) {
        if self.is_xml
            && node.is_object
            && let Some(text) = node.scalar.take().filter(|kind| *kind != HiveType::Unknown)
        {
            let text = Node { scalar: Some(text), ..Node::default() };
            node.members.push((TEXT_KEY.to_owned(), text));
        }
        let is_map = is_nested && self.is_map(node);
        for (key, member) in &mut node.members {
            if !is_map {
                keys.entry(self.place(key, is_nested)).or_insert_with(|| key.clone());
            }
            self.collect_keys(member, true, keys);
        }
        if let Some(items) = &mut node.items {
            self.collect_keys(items, true, keys);
        }
    }

    /// A SerDe's mappings hold at every depth, so a name stands for one key in the whole file.
    fn name_keys(&self, spellings: &BTreeMap<Place, String>) -> HashMap<Place, String> {
        let wanted = |(key, is_nested): &Place| {
            let key = match key.as_str() {
                "" => "_",
                TEXT_KEY if self.is_xml => "value",
                key if self.is_xml => key.trim_start_matches('@'),
                key => key,
            };
            let name = if *is_nested { names::field_name(key) } else { names::column_name(key) };
            if name.is_empty() { "_".to_owned() } else { name }
        };
        // Keys that are names already keep them, and the order of a file's keys decides nothing.
        let rank = |place: &Place| {
            let name = wanted(place);
            (name != place.0, Reverse(place.0.clone()), name)
        };
        let ranked: BTreeSet<_> = spellings.keys().map(rank).collect();
        let distinct = names::distinct(ranked.iter().map(|(.., name)| name.clone()).collect());
        let given: BTreeMap<_, _> = ranked.into_iter().zip(distinct).collect();
        spellings.keys().map(|place| (place.clone(), given[&rank(place)].clone())).collect()
    }

    fn is_map(&self, node: &Node) -> bool {
        !self.is_xml && node.members.len() > MOST_STRUCT_FIELDS
    }

    fn fields(&self, node: &Node, is_nested: bool, names: &HashMap<Place, String>) -> Vec<Field> {
        let (mut fields, mut respelt, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (key, member) in &node.members {
            let name = &names[&self.place(key, is_nested)];
            let field = Field { name: name.clone(), kind: self.kind(member, names) };
            if seen.insert(name) { fields.push(field) } else { respelt.push(field) }
        }
        merge_fields(&fields, &respelt, HiveType::widen)
    }

    /// By halves, since widening one by one would copy a wide struct for every member.
    fn common_kind(&self, members: &[(String, Node)], names: &HashMap<Place, String>) -> HiveType {
        match members.split_at(members.len() / 2) {
            ([], []) => HiveType::Unknown,
            ([], [(_, only)]) => self.kind(only, names),
            (left, right) => self.common_kind(left, names).widen(&self.common_kind(right, names)),
        }
    }

    fn kind(&self, node: &Node, names: &HashMap<Place, String>) -> HiveType {
        let mut kind = node.scalar.clone().unwrap_or(HiveType::Unknown);
        if let Some(items) = &node.items {
            kind = kind.widen(&HiveType::Array(self.kind(items, names).into()));
        }
        if self.is_map(node) {
            let value = self.common_kind(&node.members, names);
            kind = kind.widen(&HiveType::Map(HiveType::String.into(), value.into()));
        } else if node.is_object {
            kind = kind.widen(&HiveType::Struct(self.fields(node, true, names)));
        }
        if node.repeats { HiveType::Array(kind.into()) } else { kind }
    }
}

fn differ_only_in_case(members: &[(String, Value)]) -> bool {
    let mut spellings = HashMap::new();
    members.iter().any(|(key, _)| key.chars().any(char::is_uppercase))
        && members.iter().any(|(key, _)| *spellings.entry(key.to_lowercase()).or_insert(key) != key)
}

fn too_wide() -> String {
    format!("it has more than {MOST_COLUMNS} columns and fields")
}

fn count_fields(fields: &[Field]) -> usize {
    fn within(kind: &HiveType) -> usize {
        match kind {
            HiveType::Array(inner) | HiveType::Map(_, inner) => within(inner),
            HiveType::Struct(fields) => count_fields(fields),
            _ => 0,
        }
    }
    fields.iter().map(|field| 1 + within(&field.kind)).sum()
}
