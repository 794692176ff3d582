//! A workflow as a graph of its triggers, jobs and crawlers.

use std::collections::BTreeSet;

use lakebinder_catalog::WorkflowRunView;
use lakebinder_model::ObjectId;
use lakebinder_model::jobs::{Node, NodeRun, NodeWork, RunState, Trigger, node_id};

use super::crawls::LOG_GROUP;
use super::{job_runs, triggers, wire};
use crate::wire::Seconds;

pub(super) fn graph(
    workflow: ObjectId,
    all: &[Trigger],
    view: Option<&WorkflowRunView>,
) -> wire::WorkflowGraph {
    let (mut nodes, mut edges, mut others) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for trigger in all {
        let id = node_id(workflow, "trigger", &trigger.name);
        for node in trigger.definition.conditions.iter().map(|it| &it.node) {
            edges.insert((node.unique_id(workflow), id.clone()));
            others.insert(node);
        }
        for node in trigger.definition.actions.iter().map(|it| &it.node) {
            edges.insert((id.clone(), node.unique_id(workflow)));
            others.insert(node);
        }
        nodes.push(wire::Node {
            r#type: Some("TRIGGER".into()),
            name: Some(trigger.name.clone()),
            unique_id: Some(id),
            trigger_details: Some(wire::TriggerNodeDetails {
                trigger: Some(triggers::render(trigger.clone())),
            }),
            ..wire::Node::default()
        });
    }
    nodes.extend(
        others
            .into_iter()
            .map(|it| wire::Node { unique_id: Some(it.unique_id(workflow)), ..details(it, view) }),
    );
    let edge = |(source, destination)| wire::Edge {
        source_id: Some(source),
        destination_id: Some(destination),
    };
    wire::WorkflowGraph { nodes: Some(nodes), edges: Some(edges.into_iter().map(edge).collect()) }
}

/// The newest run or crawl comes first.
fn details(node: &Node, view: Option<&WorkflowRunView>) -> wire::Node {
    match node {
        Node::Job(name) => {
            let runs = view
                .iter()
                .flat_map(|it| it.job_runs.iter().rev())
                .filter(|it| it.job_name == *name);
            let job_runs = Some(Vec::from_iter(runs.cloned().map(job_runs::render)))
                .filter(|it| !it.is_empty());
            let job_details = Some(wire::JobNodeDetails { job_runs });
            wire::Node {
                r#type: Some("JOB".into()),
                name: Some(name.clone()),
                job_details,
                ..wire::Node::default()
            }
        }
        Node::Crawler(name) => {
            let runs = view
                .iter()
                .flat_map(|it| it.run.nodes.iter().rev())
                .filter(|it| it.action.node == *node);
            let crawls =
                Some(Vec::from_iter(runs.map(|it| crawl(name, it)))).filter(|it| !it.is_empty());
            let crawler_details = Some(wire::CrawlerNodeDetails { crawls });
            wire::Node {
                r#type: Some("CRAWLER".into()),
                name: Some(name.clone()),
                crawler_details,
                ..wire::Node::default()
            }
        }
    }
}

fn crawl(crawler: &str, node: &NodeRun) -> wire::Crawl {
    let (ended_at, error_message) = match &node.work {
        NodeWork::Crawl(_, crawl) => (crawl.ended_at, crawl.error.clone()),
        NodeWork::Refused(why) => (Some(node.started_at), Some(why.clone())),
        NodeWork::JobRuns(_) => (None, None),
    };
    wire::Crawl {
        state: Some(triggers::crawl_word(node.outcome.unwrap_or(RunState::Running)).into()),
        started_on: Some(Seconds(node.started_at)),
        completed_on: ended_at.map(Seconds),
        error_message,
        log_group: Some(LOG_GROUP.into()),
        log_stream: Some(crawler.to_owned()),
    }
}
