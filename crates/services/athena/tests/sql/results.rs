//! Athena's records, result files and pages.

use std::time::Duration;

use lakebinder_catalog::PageRequest;
use lakebinder_model::{Query, QueryRequest, QueryState, WorkGroup};

use crate::fixture::Deployment;

/// Runs in the database `shop`, with results in the lake's folder `out`.
fn run(deployment: &Deployment, sql: &str) -> Query {
    let request = QueryRequest {
        text: sql.to_owned(),
        work_group: WorkGroup::PRIMARY.into(),
        database: Some("`Shop`".into()),
        output_location: Some(format!("file://{}/out/", deployment.lake.display())),
        ..QueryRequest::default()
    };
    let id = deployment.athena.start(&deployment.root(), &request, None).unwrap();
    loop {
        match deployment.system.queries().get_query(&deployment.root(), &id).unwrap() {
            query if query.state.has_ended() => return query,
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn file(deployment: &Deployment, name: String) -> Option<String> {
    let bytes = std::fs::read(deployment.lake.join("out").join(name)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn a_select_writes_csv_and_its_metadata() {
    let deployment = Deployment::new();
    let Query { id, kind, subkind, .. } =
        run(&deployment, "SELECT current_schema AS s, NULL AS n, '' AS e");
    assert_eq!([kind, subkind], ["DML", "SELECT"]);
    assert_eq!(
        file(&deployment, format!("{id}.csv")).unwrap(),
        "\"s\",\"n\",\"e\"\n\"shop\",,\"\"\n"
    );
    assert!(file(&deployment, format!("{id}.csv.metadata")).unwrap().contains(&id));
}

#[test]
fn a_write_lists_its_files_in_a_manifest() {
    let deployment = Deployment::new();
    let created = run(&deployment, "CREATE DATABASE shop");
    assert_eq!([created.kind, created.subkind], ["DDL", "CREATE_DATABASE"]);
    let Query { id, subkind, outcome, .. } =
        run(&deployment, "CREATE TABLE t AS SELECT * FROM (VALUES 1, 2) v(n)");
    assert_eq!((subkind.as_str(), outcome.update_count), ("CREATE_TABLE_AS_SELECT", Some(2)));
    assert_eq!(
        file(&deployment, format!("tables/{id}-manifest.csv")).unwrap(),
        format!("file://{}/out/tables/{id}/{id}-table-00000.parquet\n", deployment.lake.display())
    );

    let described = run(&deployment, "DESCRIBE t");
    let page = PageRequest { token: None, limit: 10 };
    let page = deployment.athena.results(&deployment.root(), &described.id, false, &page).unwrap();
    assert_eq!(page.columns.len(), 3);
    assert_eq!(page.rows, [[Some(format!("{:<20}\t{:<20}\t{:<20}", "n", "int", ""))]]);
}

#[test]
fn a_failed_query_has_an_error_type_and_leaves_no_result_file() {
    let deployment = Deployment::new();
    let Query { id, outcome, .. } = run(&deployment, "DROP DATABASE missing");
    let failure = outcome.failure.unwrap();
    assert_eq!((failure.name.as_str(), failure.number), ("NOT_FOUND", 1301));
    assert_eq!(file(&deployment, format!("{id}.txt")), None);
    let Query { id, .. } = run(&deployment, "DROP DATABASE IF EXISTS missing");
    assert_eq!(file(&deployment, format!("{id}.txt")).unwrap(), "");
}

#[test]
fn execute_takes_the_type_of_the_prepared_statement() {
    let deployment = Deployment::new();
    let prepared = run(&deployment, "PREPARE p FROM SELECT ? + 1 AS n");
    assert_eq!((prepared.kind.as_str(), prepared.state), ("UTILITY", QueryState::Succeeded));
    let Query { id, subkind, .. } = run(&deployment, "EXECUTE p USING 2");
    assert_eq!(subkind, "SELECT");
    assert_eq!(file(&deployment, format!("{id}.csv")).unwrap(), "\"n\"\n\"3\"\n");
    assert_eq!(
        run(&deployment, "EXECUTE p").outcome.failure.unwrap().name,
        "INVALID_PARAMETER_USAGE"
    );
    assert_eq!(run(&deployment, "DEALLOCATE PREPARE p").state, QueryState::Succeeded);
    assert_eq!(run(&deployment, "DEALLOCATE PREPARE p").state, QueryState::Failed);
}
