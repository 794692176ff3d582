use lakebinder_catalog::{IndexDefinition, Settings, TableUpdate, TaggedResource};
use lakebinder_model::{Properties, Segment};

use crate::fixture::*;

const TABLES: [&str; 10] = [
    "tables",
    "table_versions",
    "partitions",
    "partition_templates",
    "partition_indexes",
    "column_statistics",
    "functions",
    "tags",
    "search_terms",
    "garbage",
];

fn fill(lake: &Lake, database_name: &str, tables: usize, partitions: usize) {
    let (root, db) = (&lake.root, database(database_name));
    let tags = Properties::from([("team".into(), "data".into())]);
    for number in 0..tables {
        let at = db.table(name(&format!("t{number}")));
        let (database, name) = (db.name.clone(), at.name.clone());
        lake.tables()
            .create_table(
                root,
                &at,
                keyed(&["int"]),
                &[IndexDefinition { name: "i".into(), keys: vec!["k0".into()] }],
            )
            .unwrap();
        lake.tables()
            .update_table(
                root,
                &at,
                TableUpdate { definition: keyed(&["int"]), ..Default::default() },
            )
            .unwrap();
        lake.add_partitions(
            &at,
            &(0..if number == 0 { partitions } else { 1 }).map(|n| row([n])).collect::<Vec<_>>(),
        );
        lake.partitions()
            .update_statistics(root, &at, Some(&row([0])), &[statistics("c")])
            .unwrap();
        lake.functions().create_function(root, &db, &name, &Default::default()).unwrap();
        lake.tags()
            .tag(
                root,
                root.account(),
                &TaggedResource::Function { database: database.clone(), name: name.clone() },
                &tags,
            )
            .unwrap();
        lake.tags()
            .tag(root, root.account(), &TaggedResource::Table { database, name }, &tags)
            .unwrap();
    }
}

#[test]
fn a_drop_leaves_its_rows_to_the_sweep_which_takes_them_and_no_others() {
    let lake = Lake::new();
    fill(&lake, "db", 2, 5);
    let before = TABLES.map(|table| lake.store.rows(table));
    lake.add_database("doomed");
    fill(&lake, "doomed", 25, 1200);

    lake.databases().delete_database(&lake.root, &database("doomed")).unwrap();
    assert_eq!(lake.store.rows("partitions"), 6 + 1224);
    // Another node, or this one after a restart, goes on where the sweep stopped.
    assert!(lake.sweep().unwrap());
    let other_node = lake.store.open(KEY, Settings::default()).unwrap();
    while other_node.sweep().unwrap() {}

    assert_eq!(TABLES.map(|table| lake.store.rows(table)), before);
    assert_eq!(lake.select(&table("t0"), "", Segment::default(), 10).len(), 5);
}

#[test]
fn the_cap_keeps_the_newest_archived_versions() {
    for (cap, expected) in [(2, vec![5, 4, 3]), (0, vec![5])] {
        let lake = Lake::with(Settings { max_archived_versions: Some(cap), ..Settings::default() });
        let at = lake.add_table("t", &[]);
        (0..5).for_each(|_| {
            lake.tables().update_table(&lake.root, &at, TableUpdate::default()).unwrap()
        });
        let history = all_pages(2, |page| lake.tables().list_table_versions(&lake.root, &at, page));
        assert_eq!(history.iter().map(|table| table.version).collect::<Vec<_>>(), expected);
    }
}
