use super::{assume_role, caller_identity};
use crate::operations::operations;

operations! {
    "sts" in Query;

    GetCallerIdentity: Lookup => caller_identity,
    AssumeRole: Read => assume_role,
}
