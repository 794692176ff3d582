use super::{describe_groups, describe_streams, filter_events, get_events};
use crate::operations::operations;

operations! {
    "logs" in Json;

    DescribeLogGroups: Read => describe_groups,
    DescribeLogStreams: Read => describe_streams,
    GetLogEvents: Files => get_events,
    FilterLogEvents: Files => filter_events,
}
