//! The columns of nested records, as JSON and XML have them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::discriminant;

use super::dates::{DateCounts, DateFormat};
use super::{MAX_COLUMNS, names};
use crate::types::merge_fields;
use crate::{Field, HiveType};

/// An object with more keys than this uses them as data, and is a map.
const MAX_STRUCT_FIELDS: usize = 1000;
/// The limit for a whole file, including the keys of objects that turn out to be maps.
const MAX_KEYS: usize = 100_000;
/// The key of an XML element's own text.
pub(super) const TEXT_KEY: &str = "#text";

/// Everything that was seen at one path in the records.
#[derive(Default)]
pub(super) struct Node {
    pub dates: DateCounts,
    scalar: Option<HiveType>,
    /// Whether it has had both texts and other scalars.
    is_mixed: bool,
    items: Option<Box<Node>>,
    is_object: bool,
    members: Vec<(String, Node)>,
    positions: HashMap<String, usize>,
    /// For each key in lower case, the position of the first member that has it in any case.
    first_spellings: HashMap<String, usize>,
    /// That position among its parent's members, for this member.
    first_spelling: usize,
    /// The last object that had this key in any case, and the member that it had.
    last_spelling: (u64, usize),
    /// The last object that had this member, to tell an element that repeats within one.
    last_object: u64,
    repeats: bool,
}

/// What holds for all the nodes of a tree.
#[derive(Default)]
pub(super) struct TreeState {
    is_xml: bool,
    objects: u64,
    keys: usize,
    /// Whether one object had two keys that differ only in case.
    pub is_case_sensitive: bool,
}

/// One object, while its members are added.
pub(super) struct Object {
    number: u64,
    /// Records mostly have their keys in one order, which saves looking them up.
    next_position: usize,
}

#[derive(Default)]
pub(super) struct Tree {
    pub root: Node,
    pub state: TreeState,
}

pub(super) struct Columns {
    pub fields: Vec<Field>,
    /// The key that each name of a column or field stands for.
    pub keys: BTreeMap<String, String>,
    pub dates: BTreeMap<Vec<String>, DateFormat>,
    pub warnings: Vec<String>,
}

/// A key, in lower case unless case matters, and whether it is nested inside a column.
type ScopedKey = (String, bool);

impl Node {
    #[inline]
    pub fn add_scalar(&mut self, kind: &HiveType) {
        // Scalars have no parts, so this is all that equality would compare.
        if self.scalar.as_ref().is_none_or(|own| discriminant(own) != discriminant(kind)) {
            let own = self.scalar.as_ref().unwrap_or(kind);
            let both = own.widen(kind);
            self.is_mixed |= both == HiveType::String
                && own != kind
                && ![own, kind].contains(&&HiveType::Unknown);
            self.scalar = Some(both);
        }
    }

    pub fn items(&mut self) -> &mut Self {
        self.items.get_or_insert_default()
    }

    pub fn open_object(&mut self, state: &mut TreeState) -> Object {
        self.is_object = true;
        state.objects += 1;
        Object { number: state.objects, next_position: 0 }
    }

    #[inline]
    pub fn member(
        &mut self,
        key: &str,
        object: &mut Object,
        state: &mut TreeState,
    ) -> Result<&mut Self, String> {
        let position = match self.members.get(object.next_position) {
            Some((expected, _)) if expected == key => object.next_position,
            _ => self.position_of(key, state)?,
        };
        object.next_position = position + 1;
        let first = self.members[position].1.first_spelling;
        let last =
            std::mem::replace(&mut self.members[first].1.last_spelling, (object.number, position));
        state.is_case_sensitive |= last.0 == object.number && last.1 != position;
        let member = &mut self.members[position].1;
        member.repeats |= state.is_xml && member.last_object == object.number;
        member.last_object = object.number;
        Ok(member)
    }

    fn position_of(&mut self, key: &str, state: &mut TreeState) -> Result<usize, String> {
        let new = self.members.len();
        match self.positions.get(key) {
            Some(position) => return Ok(*position),
            // It is a map by now, or too wide, so further keys need not be told apart.
            None if new > MAX_COLUMNS => return Ok(new - 1),
            None if state.keys >= MAX_KEYS => return Err(too_wide()),
            None => state.keys += 1,
        }
        let first_spelling = *self.first_spellings.entry(key.to_lowercase()).or_insert(new);
        self.positions.insert(key.to_owned(), new);
        self.members.push((key.to_owned(), Self { first_spelling, ..Self::default() }));
        Ok(new)
    }
}

impl Tree {
    pub fn for_xml() -> Self {
        Self { state: TreeState { is_xml: true, ..TreeState::default() }, ..Self::default() }
    }

    pub fn finish(mut self) -> Result<Columns, String> {
        let mut root = std::mem::take(&mut self.root);
        let mut spellings = BTreeMap::new();
        self.collect_keys(&mut root, false, &mut spellings);
        if spellings.len() > MAX_COLUMNS {
            return Err(too_wide());
        }
        if root.members.is_empty() {
            return Err("its records are all empty".into());
        }
        let names = self.name_keys(&spellings);
        let keys =
            names.iter().map(|(scoped_key, name)| (name.clone(), spellings[scoped_key].clone()));
        let fields = self.fields(&root, false, &names);
        if count_fields(&fields) > MAX_COLUMNS {
            return Err(too_wide());
        }
        let mut dates = BTreeMap::new();
        self.collect_dates(&root, &mut Vec::new(), &names, &mut dates);
        let warnings = root.members.iter().filter(|(_, column)| column.is_mixed).map(|(key, _)| {
            format!(
                "column '{}' is string because its values are of several types",
                names[&self.scoped_key(key, false)]
            )
        });
        Ok(Columns { fields, keys: keys.collect(), dates, warnings: warnings.collect() })
    }

    /// A path has the names of a column and its fields, and passes through arrays.
    fn collect_dates(
        &self,
        node: &Node,
        path: &mut Vec<String>,
        names: &HashMap<ScopedKey, String>,
        dates: &mut BTreeMap<Vec<String>, DateFormat>,
    ) {
        dates.extend(node.dates.spelling().map(|spelling| (path.clone(), spelling)));
        if let Some(items) = &node.items {
            self.collect_dates(items, path, names, dates);
        }
        let is_nested = !path.is_empty();
        for (key, member) in node.members.iter().filter(|_| !is_nested || !self.is_map(node)) {
            path.push(names[&self.scoped_key(key, is_nested)].clone());
            self.collect_dates(member, path, names, dates);
            path.pop();
        }
    }

    fn scoped_key(&self, key: &str, is_nested: bool) -> ScopedKey {
        (if self.state.is_case_sensitive { key.to_owned() } else { key.to_lowercase() }, is_nested)
    }

    fn collect_keys(
        &self,
        node: &mut Node,
        is_nested: bool,
        keys: &mut BTreeMap<ScopedKey, String>,
    ) {
        if self.state.is_xml
            && node.is_object
            && let Some(text) = node.scalar.take().filter(|kind| *kind != HiveType::Unknown)
        {
            let text = Node { scalar: Some(text), ..Node::default() };
            node.members.push((TEXT_KEY.to_owned(), text));
        }
        let is_map = is_nested && self.is_map(node);
        for (key, member) in &mut node.members {
            if !is_map {
                keys.entry(self.scoped_key(key, is_nested)).or_insert_with(|| key.clone());
            }
            self.collect_keys(member, true, keys);
        }
        if let Some(items) = &mut node.items {
            self.collect_keys(items, true, keys);
        }
    }

    /// A SerDe's mappings hold at every depth, so a name stands for one key in the whole file.
    fn name_keys(&self, spellings: &BTreeMap<ScopedKey, String>) -> HashMap<ScopedKey, String> {
        let wanted = |(key, is_nested): &ScopedKey| {
            let key = match key.as_str() {
                "" => "_",
                TEXT_KEY if self.state.is_xml => "value",
                key if self.state.is_xml => key.trim_start_matches('@'),
                key => key,
            };
            let name = if *is_nested { names::field_name(key) } else { names::column_name(key) };
            if name.is_empty() { "_".to_owned() } else { name }
        };
        // Keys that are names already keep them, and the order of a file's keys decides nothing.
        let rank = |scoped_key: &ScopedKey| {
            let name = wanted(scoped_key);
            (name != scoped_key.0, Reverse(scoped_key.0.clone()), name)
        };
        let ranked: BTreeSet<_> = spellings.keys().map(rank).collect();
        let distinct = names::distinct(ranked.iter().map(|(.., name)| name.clone()).collect());
        let given: BTreeMap<_, _> = ranked.into_iter().zip(distinct).collect();
        spellings
            .keys()
            .map(|scoped_key| (scoped_key.clone(), given[&rank(scoped_key)].clone()))
            .collect()
    }

    fn is_map(&self, node: &Node) -> bool {
        !self.state.is_xml && node.members.len() > MAX_STRUCT_FIELDS
    }

    fn fields(
        &self,
        node: &Node,
        is_nested: bool,
        names: &HashMap<ScopedKey, String>,
    ) -> Vec<Field> {
        let (mut fields, mut case_variants, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (key, member) in &node.members {
            let name = &names[&self.scoped_key(key, is_nested)];
            let field = Field { name: name.clone(), kind: self.kind(member, names) };
            if seen.insert(name) { fields.push(field) } else { case_variants.push(field) }
        }
        merge_fields(&fields, &case_variants, HiveType::widen)
    }

    /// Merges by halves, since widening one by one would copy a wide struct for every member.
    fn common_kind(
        &self,
        members: &[(String, Node)],
        names: &HashMap<ScopedKey, String>,
    ) -> HiveType {
        match members.split_at(members.len() / 2) {
            ([], []) => HiveType::Unknown,
            ([], [(_, only)]) => self.kind(only, names),
            (left, right) => self.common_kind(left, names).widen(&self.common_kind(right, names)),
        }
    }

    fn kind(&self, node: &Node, names: &HashMap<ScopedKey, String>) -> HiveType {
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

fn too_wide() -> String {
    format!("it has more than {MAX_COLUMNS} columns and fields")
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
