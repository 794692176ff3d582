//! A definition as a table's columns.

use std::collections::HashSet;

use lakebinder_model::{Column, Result};

use super::cases::{Case, accept_nothing};
use super::{KINDS, Kind, NodeRef, ROOT, Schema};
use crate::columns::{Member, Shape, columns_of, scalar};
use crate::search::Budget;

pub(crate) fn columns(schema: &Schema) -> Result<Vec<Column>> {
    let budget = Budget::default();
    let columns = columns_of(&vec![schema.at(ROOT)], |schemas| shape(schemas, &budget))?;
    let too_complex =
        |_| lakebinder_model::Error::invalid("The schema is too complex to give columns.");
    budget.spend(0).map(|()| columns).map_err(too_complex)
}

/// The type of the values that pass any of `schemas`. Those of mixed kinds are read as text.
fn shape<'a>(schemas: &[NodeRef<'a>], budget: &Budget) -> Shape<Vec<NodeRef<'a>>> {
    let cases = Vec::from_iter(
        schemas.iter().flat_map(|it| Case::default().with(&[*it], budget)).flatten(),
    );
    let occurs =
        |kind: &Kind| *kind != Kind::Null && cases.iter().any(|it| !it.is_empty(*kind, budget));
    let kinds = Vec::from_iter(KINDS.into_iter().filter(occurs));
    let nodes = || cases.iter().flat_map(|it| it.0.iter().copied());
    let constraining = |all: &mut dyn Iterator<Item = NodeRef<'a>>| {
        Vec::from_iter(all.filter(|it| !it.is_anything() && !accept_nothing(&[*it], budget)))
    };
    // Schemas often leave out `type` beside `properties`.
    let is_struct = nodes().any(|it| !it.properties.is_empty());
    match kinds[..] {
        [Kind::Object] | [Kind::Object, _, _, _, _, _, _] if is_struct => {
            let mut all = Vec::from_iter(nodes().flat_map(|at| {
                at.node.properties.iter().map(move |(name, id)| (name, at.to(*id)))
            }));
            all.sort_by_key(|it| it.1.offset);
            let mut seen = HashSet::new();
            let member = |(name, first): (&String, NodeRef<'a>)| Member {
                name: name.clone(),
                comment: first.description.clone(),
                kind: constraining(
                    &mut nodes().filter_map(|at| Some(at.to(*at.properties.get(name)?))),
                ),
            };
            Shape::Struct(all.into_iter().filter(|it| seen.insert(it.0)).map(member).collect())
        }
        [Kind::Object] => {
            let values = |at: NodeRef<'a>| {
                at.node
                    .pattern_properties
                    .iter()
                    .map(|it| it.1)
                    .chain([at.other_properties])
                    .map(move |id| at.to(id))
            };
            Shape::StringMap(constraining(&mut nodes().flat_map(values)))
        }
        [Kind::Array] => {
            let items =
                |at: NodeRef<'a>| (0..=at.first_items.len()).map(move |position| at.item(position));
            Shape::Generic("array", vec![constraining(&mut nodes().flat_map(items))])
        }
        [Kind::Boolean] => scalar("boolean"),
        [Kind::Integer] | [Kind::Integer, Kind::WholeFloat] => scalar("bigint"),
        [Kind::Fraction] | [Kind::Fraction, Kind::Integer, Kind::WholeFloat] => scalar("double"),
        _ => scalar("string"),
    }
}
