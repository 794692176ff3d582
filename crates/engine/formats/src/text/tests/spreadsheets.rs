//! What people put above, below and into a table.

use super::*;
use crate::DateOrder;

const ROWS: &str = "Ashby,1,2.5\nBrill,2,3\nCole,4,1\n";

#[test]
fn titles_units_and_totals_are_no_rows() {
    for (above, below) in [
        ("Fruit sales, north region, all crates\nshop,kg,cents\n", ""),
        ("Fruit sales, north, 2024\nshop,kg,cents\n", ""),
        ("Sales,north,crates\n\nshop,kg,cents\n", ""),
        ("Sales,north,crates\nshop,kg,cents\n", ""),
        ("Sales,north,crates,final\nshop,kg,cents\n", ""),
        ("Sales, by shop\nPrinted by Ann, Oslo, today\nshop,kg,cents\n", ""),
        ("Where,Values,\nshop,kg,cents\n", ""),
        ("Where,Values,Values\nshop,kg,cents\n", ""),
        ("shop,Values,\n,kg,cents\n", ""),
        ("shop,kg,cents\n,kg,$\n", ""),
        ("shop,kg,cents\n,-,-\n", ""),
        ("shop,kg,cents\n,widgets,Stück\n", ""),
        ("shop,kg,cents\n[text],(t/ha),[c]\n", ""),
        ("shop,kg,cents\n,Response,Response\n", ""),
        ("shop,kg,cents\n", "Total,7,6.5\n\n,,\n"),
        ("shop,kg,cents\nplace,t,%\n", ""),
        ("shop,kg,cents\n", ",7,6.5\n"),
        ("shop,kg,cents\n", ",7,Total\n"),
        ("shop,kg,cents\n", "\nTotal,7,6.5\n\nSource: our books\n"),
        ("shop,kg,cents\n", "Grand Total:,7,2.17"),
        ("```csv\nshop,kg,cents\n", "TOTAL,7,\n```\n"),
    ] {
        let found = inspect("a.csv", format!("{above}{ROWS}{below}")).unwrap();
        assert_eq!(columns(&found.shape), "shop:string kg:bigint cents:double", "{above}{below}");
        assert_eq!(found.records, Some(3), "{above}{below}");
    }
}

#[test]
fn rows_that_only_look_so_are_kept() {
    for (first, last) in [
        ("Dean,tbd,unknown\n", ""),
        ("Dean,-,-\n", ""),
        (",NA,NA\n", ""),
        ("", "Total,8,1\n"),
        ("", ",7,\n"),
        ("", ",7,1\n"),
        ("", "Totally,7,6.5\n"),
        ("Total,7,6.5\n", ""),
    ] {
        let found = inspect("a.csv", format!("shop,kg,cents\n{first}{ROWS}{last}")).unwrap();
        assert_eq!(
            (&*found.shape.fields[0].name, found.records),
            ("shop", Some(4)),
            "{first}{last}"
        );
    }
}

#[test]
fn headers_of_years_dates_and_two_rows_name_their_columns() {
    for (text, expected) in [
        ("county,2019\nAshby,-6.5\n", "county 2019"),
        ("county,2019\nAshby,5400\nBrill,120\n", "county 2019"),
        ("County,2019\nAshby,-6.5\nBrill,4\nCole,2.25\n", "county 2019"),
        ("Title\ncounty,2020,2019\nAshby,1,2\n", "county 2020 2019"),
        ("county,2020-01-31,1/2/20\nAshby,1,2\n", "county 2020-01-31 1/2/20"),
        ("Ann,2019\nBo,2021\n", "col0 col1"),
        ("Ann,2020-01-31\nBo,2020-02-01\n", "col0 col1"),
        (",Q1,Q2\nid,response,response\n1,4,5\n2,3,3\n", "id q1_response q2_response"),
        (
            "id,Q1,,Q2,\n,response,score,response,score\n1,yes,4,no,5\n",
            "id q1_response q1_score q2_response q2_score",
        ),
        ("id,Happy?,Again?\n,Response,Response\n1,yes,no\n2,no,no\n", "id happy? again?"),
        (
            ",Men,,Women,\nland,2023,2024,2023,2024\nNO,1,2,3,4\n",
            "land men_2023 men_2024 women_2023 women_2024",
        ),
        ("nr,Q1,Q2\nref,response,response\n1,4,5\n2,3,3\n", "nr q1 q2"),
        ("Staff,,\nid,x,x\n1,2,3\n", "id x x_2"),
        ("Our staff, by town\nname,city\nAnn,Oslo\nBo,Rome\n", "name city"),
        ("name, city\nAnn,Oslo\nBo,Rome\nCy,Bern\n", "name city"),
    ] {
        let shape = inspect("a.csv", text).unwrap().shape;
        assert_eq!(
            Vec::from_iter(shape.fields.iter().map(|it| &*it.name)).join(" "),
            expected,
            "{text}"
        );
    }
}

#[test]
fn json_may_have_what_scripts_and_people_add() {
    for text in [
        "{\"a\":NaN,\"b\":\"x\"}\n{\"a\":-Infinity,\"b\":NaN}\n",
        "```json\n[{\"a\":1.5,\"b\":\"x\"},\n{\"a\":1,},]\n```\n",
        "// exported\n{\"a\":1.5},\n{\"b\":\"x\" /* two */}\n",
    ] {
        let found = inspect("a", text).unwrap();
        assert_eq!(
            (&*columns(&found.shape), found.records),
            ("a:double b:string", Some(2)),
            "{text}"
        );
    }
}

/// The column's parameters, and the warning about its dates.
fn dates(shape: &Shape) -> (String, String) {
    let storage = shape.storage(&[]);
    let column = storage.layout.columns.unwrap().remove(0);
    let parameters =
        column.parameters.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
    (parameters.collect(), storage.warnings.into_iter().filter(|it| it.contains("dates")).collect())
}

#[test]
fn dates_are_converted_only_where_their_order_is_known() {
    let shape = |values: &str, convert_dates, date_order| {
        let options = TextOptions { convert_dates, date_order, ..Default::default() };
        inspect_by(options, "a.csv", format!("at;n\n{};1\n", values.replace('|', ";1\n")))
            .unwrap()
            .shape
    };
    for (values, given, order, warning) in [
        (
            "01/02/2024|31/01/2024|unknown",
            None,
            "DMY",
            "dd/MM/yyyy: lakebinder's SQL gives them as ISO",
        ),
        ("1/2/2024|1/31/2024", Some(DateOrder::DayFirst), "MDY", "MM/dd/yyyy"),
        ("01.02.2024|2024-02-03", None, "auto", "dd.MM.yyyy"),
        ("1 Feb 2024", None, "auto", "d MMM yyyy"),
        ("01/02/2024|03/04/2024", None, "", "name the date order"),
        ("01/02/2024", Some(DateOrder::MonthFirst), "MDY", "MM/dd/yyyy"),
        (
            "31/01/24",
            None,
            "",
            "dd/MM/yy: they stay as they are written, since their years have two digits",
        ),
        ("31/01/2024|01/31/2024", None, "", "some have the day first"),
    ] {
        let (parameter, said) = dates(&shape(values, Some(true), given));
        assert_eq!(parameter.trim_start_matches("lakebinder.dates="), order, "{values}");
        assert!(said.contains(warning), "{values}: {said}");
    }
    assert_eq!(dates(&shape("2024-01-31", Some(true), None)), Default::default());
    let (parameter, said) = dates(&shape("31/01/2024", None, None));
    assert!(parameter.is_empty() && said.contains("dd/MM/yyyy: they stay"), "{said}");
    let both = shape("01/02/2024", Some(true), None).merge(&shape("01/13/2024", Some(true), None));
    assert_eq!(dates(&both).0, "lakebinder.dates=MDY");

    let options = TextOptions { convert_dates: Some(true), ..Default::default() };
    let nested = inspect_by(options, "a", r#"{"A":[{"Sent At":"31\/01\/2024"}]}"#).unwrap().shape;
    assert_eq!(dates(&nested).0, "lakebinder.dates.sent_at=DMY");
}
