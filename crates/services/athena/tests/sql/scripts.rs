//! Each case of `scripts/` is a query, a line `----`, and its types and rows or its error's name.
//! `scripts/interop against_trino` holds the same answers to a real Trino's.

use crate::fixture::Deployment;

fn answer(deployment: &Deployment, sql: &str) -> (String, String) {
    let (columns, rows) = match deployment.run(&deployment.root(), sql) {
        Ok(found) => found,
        Err(error) => return (format!("! {}", error.split(':').next().unwrap()), error),
    };
    let kinds = columns.iter().map(|it| match it.kind.as_str() {
        "decimal" => format!("decimal({},{})", it.precision, it.scale),
        plain => plain.to_owned(),
    });
    let line = |row: &Vec<Option<String>>| {
        row.iter().map(|it| it.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
    };
    let mut lines: Vec<_> =
        rows.iter().map(|row| format!("|{}|", line(row).replace('\n', "\\n"))).collect();
    if !sql.rsplit(')').next().unwrap().contains("ORDER BY") {
        lines.sort();
    }
    ([vec![kinds.collect::<Vec<_>>().join(", ")], lines].concat().join("\n"), String::new())
}

#[test]
fn scripts_give_their_answers() {
    let (deployment, mut wrong, mut count) = (Deployment::new(), Vec::new(), 0);
    for script in std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../engine/sql-engine/tests/scripts"
    ))
    .unwrap()
    {
        for case in std::fs::read_to_string(script.unwrap().path()).unwrap().trim().split("\n\n") {
            let (sql, expected) = case.split_once("\n----\n").expect(case);
            let (found, detail) = answer(&deployment, sql);
            wrong
                .extend((found != expected).then(|| {
                    format!("{sql}\n-- expected\n{expected}\n-- found\n{found} {detail}")
                }));
            count += 1;
        }
    }
    assert!(
        count > 0 && wrong.is_empty(),
        "{} of {count} are wrong:\n\n{}",
        wrong.len(),
        wrong.join("\n\n")
    );
}
