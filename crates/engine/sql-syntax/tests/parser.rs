//! What the parser makes of statements, and where it says that they are wrong.

#![allow(clippy::unwrap_used)]

use lakebinder_sql_syntax::ast::{Body, ExprKind, Item, PartitionTransform, Statement};
use lakebinder_sql_syntax::*;

fn failure(text: &str) -> (ErrorCode, u32, u32) {
    let error = parse_statement(text).unwrap_err();
    let Position { line, column } = error.position.unwrap();
    (error.code, line, column)
}

#[test]
fn multiplication_binds_tighter_than_addition() {
    let Body::Select(select) =
        *parse_query(lakebinder_sql_syntax::Dialect::Athena, "SELECT a + b * c").unwrap().body
    else {
        panic!()
    };
    let Item::One(expr, None) = &select.items[0] else { panic!() };
    let ExprKind::Arithmetic('+', left, right) = &*expr.kind else { panic!("{expr:?}") };
    assert_eq!(left.path(), Some(vec!["a".to_owned()]));
    assert!(matches!(*right.kind, ExprKind::Arithmetic('*', ..)));
}

#[test]
fn placeholders_are_counted_outside_strings() {
    assert_eq!(parse_statement("SELECT ?, '?' FROM t WHERE a = ?").unwrap().placeholders, 2);
}

#[test]
fn errors_have_a_code_and_a_position() {
    assert_eq!(failure("SELECT 1\nFROM WHERE"), (ErrorCode::Syntax, 2, 6));
    assert_eq!(failure("SELECT 1; SELECT 2"), (ErrorCode::Syntax, 1, 11));
    assert_eq!(failure("SELECT CAST(1 AS nothing)"), (ErrorCode::TypeMismatch, 1, 18));
    assert_eq!(failure("  GRANT ALL ON t TO u"), (ErrorCode::NotSupported, 1, 3));
    assert_eq!(
        failure("CREATE EXTERNAL TABLE t (a int) STORED AS RCFILE"),
        (ErrorCode::UnsupportedFormat, 1, 43)
    );
}

#[test]
fn stored_as_chooses_the_serde() {
    let parsed = parse_statement("CREATE EXTERNAL TABLE `D.T` (a INT) STORED AS ORC").unwrap();
    let Statement::CreateTable(create) = parsed.statement else { panic!() };
    assert_eq!(create.name.parts, ["d", "t"]);
    let serde = create.layout.serde_info.unwrap().serialization_library.unwrap();
    assert_eq!(serde, "org.apache.hadoop.hive.ql.io.orc.OrcSerde");
}

#[test]
fn a_bucket_takes_its_count_on_either_side() {
    for text in ["bucket(16, id)", "bucket(id, 16)"] {
        let term = parse_partition_term(text).unwrap();
        assert_eq!((term.column.as_str(), term.transform), ("id", PartitionTransform::Bucket(16)));
    }
}

#[test]
fn types_print_as_they_parse() {
    for text in [
        "decimal(10,2)",
        "timestamp(6) with time zone",
        "map(varchar(3), array(row(a integer, \"b c\" date)))",
    ] {
        assert_eq!(parse_type(text).unwrap().to_string(), text);
    }
}

#[test]
fn the_common_type_holds_both() {
    let common =
        |a, b| parse_type(a).unwrap().unify(&parse_type(b).unwrap()).map(|it| it.to_string());
    assert_eq!(common("integer", "decimal(3,2)").unwrap(), "decimal(12,2)");
    assert_eq!(common("array(tinyint)", "array(double)").unwrap(), "array(double)");
    assert_eq!(common("integer", "varchar"), None);
}
