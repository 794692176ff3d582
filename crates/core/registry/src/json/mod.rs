//! JSON Schema, drafts 4, 6 and 7. A reader is compatible if it accepts every value that the
//! writer does. That is proved, so a pair may be refused that is compatible, but not the reverse.

mod cases;
mod collections;
mod drafts;
mod inclusion;
mod number;
mod parse;
mod pattern;
mod resources;
mod scalars;
mod shapes;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde_json::Value;

pub(crate) use inclusion::accepts;
pub(crate) use parse::parse;
pub(crate) use shapes::columns;

use number::{Bound, Number};
use pattern::Pattern;

/// An index into [`Schema::nodes`].
type Id = usize;
const ANYTHING: Id = 0;
const ROOT: Id = 1;

pub(crate) struct Schema {
    nodes: Vec<Node>,
}

/// The classes of value. Draft 4 tells `1` from `1.0`.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Null,
    Boolean,
    Integer,
    WholeFloat,
    Fraction,
    String,
    Array,
    Object,
}

const KINDS: [Kind; 8] = [
    Kind::Object,
    Kind::Array,
    Kind::String,
    Kind::Fraction,
    Kind::Integer,
    Kind::WholeFloat,
    Kind::Boolean,
    Kind::Null,
];

/// One subschema. The default accepts anything, and a `$ref` is an `allOf` of one.
#[derive(Default)]
struct Node {
    /// A bit for each [`Kind`].
    refused_kinds: u8,
    values: Option<Vec<Value>>,

    minimum: Option<Bound>,
    maximum: Option<Bound>,
    multiple_of: Option<Number>,

    length: Size,
    pattern: Option<Pattern>,
    format: Option<String>,

    first_items: Vec<Id>,
    other_items: Id,
    item_count: Size,
    has_unique_items: bool,
    contains: Option<Id>,

    properties: BTreeMap<String, Id>,
    pattern_properties: Vec<(Pattern, Id)>,
    other_properties: Id,
    required: BTreeSet<String>,
    property_count: Size,
    property_names: Id,
    dependencies: Vec<(String, Id)>,

    all_of: Vec<Id>,
    any_of: Vec<Id>,
    one_of: Vec<Id>,
    not: Option<Id>,
    /// If, then and else.
    condition: Option<[Id; 3]>,

    /// Two nodes mean the same if their signatures are equal, and their children mean the same.
    signature: String,
    children: Vec<Id>,

    description: Option<String>,
    /// Where it is written, if that was asked for.
    offset: usize,
}

#[derive(Clone, Copy, Default)]
struct Size {
    min: u64,
    max: Option<u64>,
}

/// A node with the schema that it is in.
#[derive(Clone, Copy)]
struct NodeRef<'a> {
    schema: &'a Schema,
    node: &'a Node,
}

impl Schema {
    fn at(&self, id: Id) -> NodeRef<'_> {
        NodeRef { schema: self, node: &self.nodes[id] }
    }
}

impl Deref for NodeRef<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl<'a> NodeRef<'a> {
    fn to(self, id: Id) -> Self {
        self.schema.at(id)
    }

    fn address(self) -> usize {
        std::ptr::from_ref(self.node).addr()
    }

    fn item(self, position: usize) -> Self {
        self.to(self.first_items.get(position).copied().unwrap_or(self.other_items))
    }

    /// The schemas that apply to a property, and whether they are known: a pattern may not run.
    fn property(self, name: &str) -> (Vec<Self>, bool) {
        let mut ids = Vec::from_iter(self.properties.get(name).copied());
        let mut is_known = true;
        for (pattern, id) in &self.pattern_properties {
            let matches = pattern.matches(name);
            is_known &= matches.is_some();
            ids.extend((matches == Some(true)).then_some(*id));
        }
        if ids.is_empty() && is_known {
            ids.push(self.other_properties);
        }
        (ids.into_iter().map(|id| self.to(id)).collect(), is_known)
    }
}

impl Node {
    fn allows(&self, kind: Kind) -> bool {
        self.refused_kinds & kind.bit() == 0
    }

    fn is_anything(&self) -> bool {
        self.signature.is_empty()
    }

    /// The subschemas that apply to the value itself, not to a part of it.
    fn in_place(&self) -> impl Iterator<Item = Id> {
        let listed = self.all_of.iter().chain(&self.any_of).chain(&self.one_of).copied();
        let dependent = self.dependencies.iter().map(|it| it.1);
        listed.chain(self.not).chain(self.condition.into_iter().flatten()).chain(dependent)
    }
}

impl Kind {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if !number.is_f64() => Self::Integer,
            Value::Number(number) if Number::from(number).is_whole() => Self::WholeFloat,
            Value::Number(_) => Self::Fraction,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }

    fn words(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::WholeFloat => "a number such as 1.0, which is no integer in draft 4",
            Self::Fraction => "a number with a fraction",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        }
    }
}

impl Size {
    /// What all of them allow.
    fn of_all(sizes: impl Iterator<Item = Self>) -> Self {
        sizes.fold(Self::default(), |all, one| Self {
            min: all.min.max(one.min),
            max: all.max.into_iter().chain(one.max).min(),
        })
    }

    fn holds(self, size: usize) -> bool {
        (self.min..=self.max.unwrap_or(u64::MAX)).contains(&(size as u64))
    }

    fn is_empty(self) -> bool {
        self.max.is_some_and(|max| max < self.min)
    }
}
