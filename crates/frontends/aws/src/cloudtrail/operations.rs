use super::lookup_events;
use crate::operations::operations;

operations! {
    "cloudtrail" in Json;

    LookupEvents: Files => lookup_events,
}
