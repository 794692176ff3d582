use super::{cancel, describe, execute, execute_batch, list, results};
use crate::operations::operations;

operations! {
    "redshift-data" in Json;

    ExecuteStatement: Write => execute,
    BatchExecuteStatement: Write => execute_batch,
    DescribeStatement: Read => describe,
    CancelStatement: Write => cancel,
    ListStatements: Read => list,
    GetStatementResult: Files => results::as_fields,
    GetStatementResultV2: Files => results::as_csv,
}
