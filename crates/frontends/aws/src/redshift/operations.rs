use super::credentials;
use crate::operations::operations;

operations! {
    "redshift" in Query;

    GetClusterCredentialsWithIAM: Write => credentials,
}
