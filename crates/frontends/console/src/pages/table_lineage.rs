//! What a table was made from and what was made from it, as a graph from left to right.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::table::about;
use crate::context::PageContext;
use crate::json::Json;

const WIDTH: usize = 220;
const HEIGHT: usize = 36;
const STEP_X: usize = 280;
const STEP_Y: usize = 50;
const MAX_NODES: usize = 60;
const MAX_CHARACTERS: usize = 27;

struct Node<'a> {
    name: &'a Value,
    class: &'static str,
    column: usize,
    y: usize,
}

impl Node<'_> {
    fn x(&self) -> usize {
        1 + self.column * STEP_X
    }

    fn title(&self) -> String {
        format!("{}.{}", self.name.text("DatabaseName"), self.name.text("TableName"))
    }

    fn label(&self) -> String {
        let title = self.title();
        title
            .char_indices()
            .nth(MAX_CHARACTERS)
            .map_or(title.clone(), |(end, _)| format!("{}…", &title[..end]))
    }
}

fn curve(from: &Node<'_>, to: &Node<'_>) -> String {
    let ((x1, y1), (x2, y2)) =
        ((from.x() + WIDTH, from.y + HEIGHT / 2), (to.x() - 4, to.y + HEIGHT / 2));
    let middle = (x1 + x2) / 2;
    format!("M{x1} {y1} C{middle} {y1} {middle} {y2} {x2} {y2} m-6 -4 l6 4 l-6 4")
}

pub(super) fn tab(context: &PageContext, _: &Value) -> Result<String> {
    let found = context.call("lakebinder:GetLineage", about(context, json!({})))?;
    let class = |it: &Value| if it.has("IsView") { "view" } else { "" };
    let node = |name, class, column| Node { name, class, column, y: 0 };
    let sources = found.list("Sources").iter().map(|it| node(it.at("Table"), class(it), 0));
    let mut nodes = Vec::from_iter(
        sources
            .chain(found.list("MissingSources").iter().map(|it| node(it, "missing", 0)))
            .take(MAX_NODES),
    );
    let own = nodes.len();
    let mut edges = Vec::from_iter((0..own).map(|it| (it, own)));
    nodes.push(node(found.at("Table"), "own", usize::from(own > 0)));
    for dependent in found.list("Dependents").iter().take(MAX_NODES) {
        let from = nodes.iter().rposition(|it| it.name == dependent.at("Through")).unwrap_or(own);
        edges.push((from, nodes.len()));
        nodes.push(node(dependent.at("Table"), class(dependent), nodes[from].column + 1));
    }
    let mut counts = vec![0; nodes.iter().map(|it| it.column).max().unwrap_or(0) + 1];
    for it in &mut nodes {
        it.y = counts[it.column] * STEP_Y;
        counts[it.column] += 1;
    }
    let tallest = counts.iter().copied().max().unwrap_or(1);
    nodes.iter_mut().for_each(|it| it.y += 1 + (tallest - counts[it.column]) * STEP_Y / 2);
    render!(
        "table/lineage.html",
        context,
        curves: Vec<String> = edges.iter().map(|(from, to)| curve(&nodes[*from], &nodes[*to])).collect(),
        size: (usize, usize) = ((counts.len() - 1) * STEP_X + WIDTH + 2, (tallest - 1) * STEP_Y + HEIGHT + 2),
        nodes: Vec<Node<'a>> = nodes,
        found: &'a Value = &found,
    )
}
