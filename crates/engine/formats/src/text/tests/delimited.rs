use super::*;

#[test]
fn ordinary_ways_to_write_one_table_give_the_same_columns() {
    for (text, skipped) in [
        ("id,name,price\n1,Ann,2.5\n2,Bo,3\n", 1),
        ("id\tname\tprice\r\n1\tAnn\t2.5\r\n2\tBo\t3", 1),
        ("id|name|price\r1|Ann|2.5\r2|Bo|3\r", 1),
        ("id\u{1}name\u{1}price\n1\u{1}Ann\u{1}2.5\n2\u{1}Bo\u{1}3\n", 1),
        ("sep=;\nID;Name;Price\n1;Ann;2,5\n2;Bo;3\n", 2),
        ("\u{feff}\"id\",name,price\n\"1\",\"A, \"\"n\"\"\nn\",2.5\n2,Bo,3\n", 1),
        ("id,name,price\n1,\"A \\\"n\\\", n\",2.5\n2,Bo,3\n", 1),
        ("\nSales, by shop\n\nid,name,price\n\n1,Ann,2.5\n,,\n  \n2,Bo,3\n\n", 4),
        ("Sales,,\nRows,2,\nid,name,price\n1,Ann,2.5\n2,Bo,3\n", 3),
        ("# made, by, hand, today\nid,name,price\n1,Ann,2.5\n2,Bo,3\n", 2),
        ("Who,,Cost\nid,name,price\n1,Ann,2.5\n2,Bo,3\n", 2),
        ("id,name,price,\n1,Ann,2.5,\n2,Bo,3,\n", 1),
        ("id,name,price\n1,Ann,2.5,\n2,Bo,3,\n", 1),
        (" id , name, price\n 1 , \"A,n\" , 2.5\n2, Bo, 3\n", 1),
        ("id,name,price\nNA,Ann,2.5\n2,Bo,\\N\n", 1),
    ] {
        let found = inspect("a.csv", text).unwrap();
        assert_eq!(columns(&found.shape), "id:bigint name:string price:double", "{text:?}");
        assert_eq!(found.records, Some(2), "{text:?}");
        assert_eq!(parameter(&found.shape, "skip.header.line.count"), skipped.to_string());
    }
}

#[test]
fn headers_are_told_from_data() {
    for (text, expected) in [
        ("1,Ann\n2,Bo\n", "col0:bigint col1:string"),
        ("1,5;2,5\n3,5;4,5\n", "col0:double col1:double"),
        ("1,none,3\n2,5,4\n3,6,5\n", "col0:bigint col1:string col2:bigint"),
        ("Ann,red\nBo,blue\nCy,red\n", "col0:string col1:string"),
        ("Ann,NA\nBo,1\nCy,2\n", "col0:string col1:bigint"),
        ("who,where\nAnn,Oslo\nBo,Rome\n", "who:string where:string"),
        ("Staff\n\nName,City\nAnn,Oslo\n", "name:string city:string"),
        ("land,2023,2024\nNO,1.5,2\nIT,3,4\n", "land:string 2023:double 2024:bigint"),
        (",a,A,a_2\n0,1,2,3\n", "col0:bigint a:bigint a_3:bigint a_2:bigint"),
        ("a,b\n", "a:string b:string"),
        ("a,b,c\n1,2\n3,4\n", "a:bigint b:bigint c:string"),
        ("a,b\nx,y\n1,2\n3,4\n", "a:string b:string"),
    ] {
        assert_eq!(outcome(inspect("a.csv", text)), expected, "{text:?}");
    }
}

#[test]
fn a_column_is_typed_only_where_that_is_safe() {
    for (values, expected, warning) in [
        (["-1", "9223372036854775807"], "bigint", ""),
        (["1", "9223372036854775808"], "string", ""),
        (["007", "12"], "string", ""),
        (["+4791234567", "12"], "string", ""),
        (["1e3", ".5"], "double", ""),
        (["1,234", "2,5"], "double", ""),
        (["TRUE", "false"], "boolean", ""),
        (["2024-01-31", "2024-02-01"], "string", ""),
        (["1,234", "5"], "string", "line 2 has '1,234'"),
        (["5", "1.234"], "string", "line 3 has '1.234'"),
        (["1.5", "2,5"], "string", "line 3 has '2,5'"),
        (["1.234,5", "$7"], "string", "not a plain number"),
        (["1.234,5", "7"], "double", ""),
        (["1,234.5", "1,000"], "double", ""),
        (["1.234.567", "1.000"], "bigint", ""),
        (["1\u{a0}234", "−5"], "bigint", ""),
        (["(12)", "5"], "bigint", ""),
        (["123 456 789", "987 654 321"], "string", "not a plain number"),
        (["192.168.100.200", "172.200.100.101"], "string", "not a plain number"),
        (["31E27", "88410"], "string", "may be a code"),
        (["31E27", "8.5"], "double", ""),
        (["3E+02", "5"], "double", ""),
        (["3 kg", "１２"], "string", "not a plain number"),
        (["1", "tbd"], "string", "line 3 has 'tbd'"),
    ] {
        let found = inspect("a.csv", format!("n;v\n1;{}\n2;{}\n", values[0], values[1])).unwrap();
        assert_eq!(found.shape.fields[1].kind.to_string(), expected, "{values:?}");
        assert_eq!(found.warnings.is_empty(), warning.is_empty(), "{values:?}");
        assert!(found.warnings.concat().contains(warning), "{:?}", found.warnings);
    }
    let empty = inspect("a.csv", "a,b\n1,\n2,NULL\n").unwrap();
    assert_eq!(empty.shape.fields[1].kind, crate::HiveType::Unknown);
}

#[test]
fn what_is_odd_about_a_file_is_reported() {
    for (text, warning) in [
        ("Ann,Oslo\nBo,Rome\n", "may be a header"),
        ("a,b\n", "only row"),
        ("Title\na,b\n1,2\n", "starts at line 2"),
        ("a,b,c\n1,2,3\n1,2\n", "fewer than 3 cells, the first at line 3"),
        ("a,b\n1,2\n1,2\n1,2,3\n", "more than 2 cells, the first at line 4"),
        ("a,b\n1,\"5 inch\n2,x\n", "line 2 opens a quote"),
        ("a,b\nx,1\nTotal,1\n", "line 3 is the total"),
        ("a,b\nx,1\ny,2\nTotal,9\n", "line 4 looks like a total"),
        ("a,b\nx,1\na,b\ny,2\n", "line 3 repeats the header"),
        ("a,b\nx,\"1,234\"\n", "taken to group thousands"),
        ("a\tb\nx\t1.500\n", "point was taken for a decimal one"),
        ("a,b\nx,1\ny,2\n,3\n", "line 4 may be a total"),
        ("Q1,Q2\nResponse,Response\nYes,No\nNo,No\n", "line 2 gives the units or other words"),
        ("date,b\n45322,x\n", "count of days"),
        ("Ann,2019\nBo,5\nCy,7\n", "may be a header"),
    ] {
        let warnings = inspect("a.csv", text).unwrap().warnings.concat();
        assert!(warnings.contains(warning), "{text:?}: {warnings}");
    }
}

#[test]
fn parameters_say_how_to_read_the_file() {
    for (text, key, expected) in [
        ("a;b\n1;2\n", "field.delim", ";"),
        ("a;b\n\"1\";2\n", "separatorChar", ";"),
        ("a;b\n1,5;2\n", "lakebinder.csv.decimalSeparator", ","),
        ("a,b\n1,\"x\ny\"\n", "lakebinder.csv.quotedLineBreaks", "true"),
        ("a,b\n1, 2\n", "lakebinder.csv.trim", "true"),
        ("a,b\n1,\"x \\\"y\\\" z\"\n", "escapeChar", "\\"),
        ("a,b\n1,NA\nNULL,2\n", "lakebinder.nullValues", r#"["NA","NULL"]"#),
        ("a,b\n1,NA\n2,3\n", "serialization.null.format", "NA"),
        ("a,b\nNO,NA\nNA,3\n", "serialization.null.format", ""),
        ("1,2\n3,4\n", "skip.header.line.count", ""),
    ] {
        assert_eq!(parameter(&inspect("a.csv", text).unwrap().shape, key), expected, "{text:?}");
    }
}
