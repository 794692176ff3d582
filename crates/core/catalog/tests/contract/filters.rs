use std::collections::BTreeMap;

use fastrand::Rng;
use lakebinder_catalog::{PageRequest, PartitionSelection, TableUpdate};
use lakebinder_model::{ErrorKind, Segment};

use crate::fixture::*;
use crate::naive_filter::{Filter, TYPES, Value};

#[test]
fn a_planned_filter_selects_what_a_naive_one_does() {
    let lake = Lake::new();
    let mut telling_cases = 0;
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        // One table has more keys than the store has indexes.
        let key_count = if seed == 0 { 18 } else { rng.usize(1..=4) };
        let types: Vec<_> = (0..key_count).map(|_| rng.choice(TYPES).unwrap()).collect();
        let at = lake.add_table(&format!("t{seed}"), &types);
        let mut random_row =
            || types.iter().map(|kind| Value::random(&mut rng, kind)).collect::<Vec<_>>();
        let rows: BTreeMap<Vec<String>, Vec<Value>> = (0..150)
            .map(|_| random_row())
            .map(|row| (row.iter().map(|value| value.text.clone()).collect(), row))
            .collect();
        lake.add_partitions(&at, &rows.keys().cloned().collect::<Vec<_>>());

        for _ in 0..25 {
            let depth = rng.u8(..4);
            let filter = Filter::random(&mut rng, &types, depth);
            let (total, limit) =
                (rng.choice([1, 1, 2, 5, 10]).unwrap(), rng.choice([1, 3, 10, 40, 1000]).unwrap());
            let segments = (0..total).flat_map(|number| {
                lake.select(&at, &filter.text, Segment { number, total }, limit)
            });
            let expected: Vec<_> = rows
                .iter()
                .filter(|(_, row)| (filter.truth)(row) == Some(true))
                .map(|(texts, _)| texts.clone())
                .collect();
            assert_eq!(
                sorted(segments.collect()),
                expected,
                "seed {seed}, {types:?}, {total} segments, pages of {limit}: {}",
                filter.text
            );
            telling_cases += usize::from(!expected.is_empty() && expected.len() < rows.len());
        }
    }
    assert!(
        telling_cases > 400,
        "only {telling_cases} filters selected some partitions but not all"
    );
}

#[test]
fn many_ranges_both_dense_and_sparse_are_read_whole() {
    let lake = Lake::new();
    let at = lake.add_table("t", &["int", "int"]);
    let rows: Vec<_> = (0..300)
        .flat_map(|group| (0..if group % 37 == 0 { 200 } else { 1 }).map(move |n| row([n, group])))
        .collect();
    lake.add_partitions(&at, &rows);
    let groups: Vec<_> = (0..400).map(|group| group.to_string()).collect();
    for limit in [50, 1000] {
        let found =
            lake.select(&at, &format!("k1 in ({})", groups.join(",")), Segment::default(), limit);
        assert_eq!(sorted(found), sorted(rows.clone()));
    }
}

#[test]
fn partitions_follow_a_change_of_their_keys() {
    let lake = Lake::new();
    let at = lake.add_table("t", &["string"]);
    lake.add_partitions(&at, &(0..2500).map(|n| row([format!("{n:02}")])).collect::<Vec<_>>());
    lake.partitions()
        .update_statistics(&lake.root, &at, Some(&row(["07"])), &[statistics("c")])
        .unwrap();
    let retype = |types: &[&str]| {
        lake.tables()
            .update_table(
                &lake.root,
                &at,
                TableUpdate { definition: keyed(types), ..Default::default() },
            )
            .unwrap()
    };
    let count = |expression| lake.select(&at, expression, Segment::default(), 1000).len();
    let page = |token| {
        lake.partitions().list_partitions(
            &lake.root,
            &at,
            &PartitionSelection::default(),
            &PageRequest { token, limit: 1 },
        )
    };
    let old_token = page(None).unwrap().next_token;
    assert_eq!(count("k0 < '100'"), 11);

    retype(&["int"]);
    assert_eq!(count("k0 < '100'"), 100);
    assert_eq!(page(old_token).unwrap_err().kind(), ErrorKind::InvalidInput);

    retype(&["int", "date"]);
    lake.add_partitions(&at, &[row(["07", "2024-01-01"])]);
    assert_eq!((count("k0 = 7"), count("k1 is null"), count("k1 >= 2024-01-01")), (2, 2500, 1));

    retype(&[]);
    while lake.sweep().unwrap() {}
    assert_eq!((count(""), lake.store.rows("partitions")), (2501, 2501));
    assert_eq!(
        lake.partitions().get_partition(&lake.root, &at, &row(["07"])).unwrap().definition,
        partition(row(["07"]))
    );
    assert!(
        lake.partitions()
            .get_statistics(&lake.root, &at, Some(&row(["07"])), &["c".into()])
            .unwrap()[0]
            .is_ok()
    );
}
