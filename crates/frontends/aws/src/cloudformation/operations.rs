use super::{change_sets, stacks, templates};
use crate::operations::operations;

operations! {
    "cloudformation" in Query;

    CreateStack: Files => stacks::create,
    UpdateStack: Files => stacks::update,
    DeleteStack: Files => stacks::delete,
    DescribeStacks: Read => stacks::describe,
    ListStacks: Read => stacks::list,
    DescribeStackEvents: Read => stacks::events,
    DescribeStackResources: Read => stacks::resources,

    CreateChangeSet: Files => change_sets::create,
    DescribeChangeSet: Read => change_sets::describe,
    ListChangeSets: Read => change_sets::list,
    ExecuteChangeSet: Files => change_sets::execute,
    DeleteChangeSet: Files => change_sets::delete,

    GetTemplate: Read => templates::get,
    GetTemplateSummary: Read => templates::summary,
    ValidateTemplate: Read => templates::validate,
}
