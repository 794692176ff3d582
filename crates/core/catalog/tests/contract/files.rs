//! Pointing at someone else's files gains nothing.

use lakebinder_catalog::FileAction::{Delete, List, Read, Write};
use lakebinder_catalog::{LakeRoot, NewRegistration, Permit, Settings, TableUpdate, only};
use lakebinder_model::*;

use crate::fixture::*;
use crate::governed::*;

const WITHOUT_S3: &str = r#"{"Effect": "Allow", "NotAction": "s3:*", "Resource": "*"}"#;

fn parse_location(text: &str) -> Location {
    Location::parse(text).unwrap()
}

/// Has the root `s3://lake`, in which `guest` is another account's, and a closed database `sales`.
fn lake_with(more: Option<&str>) -> Lake {
    let roots = [("s3://lake", None), ("s3://lake/guest", OTHER.parse().ok())]
        .into_iter()
        .chain(more.map(|root| (root, None)));
    let lake_roots =
        roots.map(|(root, account)| LakeRoot { account, location: parse_location(root) }).collect();
    let lake = Lake::with(Settings { lake_roots, ..Settings::default() });
    lake.close(&lake.root, &[]);
    lake.add_database("sales");
    lake
}

fn at(table: &str) -> TableRef {
    database("sales").table(name(table))
}

impl Lake {
    fn register(&self, who: &Caller, location: &str) -> Result<()> {
        self.lake_formation().register_location(
            who,
            &NewRegistration { location: location.into(), ..Default::default() },
        )
    }

    fn point(&self, who: &Caller, table: &str, location: &str) -> Result<()> {
        self.tables().create_table(who, &at(table), with_columns(&["a", "b"], location), &[])
    }

    fn add_maker(&self, name: &str, statements: &str) -> Caller {
        let maker = self.add_role(&self.root, name, statements);
        self.give(
            &maker,
            &on(&self.root, Some("sales"), None, Target::Database),
            Permissions::CREATE_TABLE,
        );
        maker
    }

    fn let_point(&self, who: &Caller, location: &str) {
        let spelled = SpelledLocation { location: parse_location(location), text: location.into() };
        self.give(
            who,
            &on(&self.root, None, None, Target::Location(spelled)),
            Permissions::DATA_LOCATION_ACCESS,
        );
    }

    fn on_table(&self, table: &str) -> LakeResource {
        on(&self.root, Some("sales"), Some(table), Target::Table)
    }

    fn read_as(&self, who: &Caller, table: &str, location: &str) -> Result<Permit> {
        self.files().permit(who, location, Read, Some(&at(table)))
    }
}

#[test]
fn nothing_outside_the_roots_is_touched_and_each_root_is_its_accounts() {
    let lake = lake_with(None);
    let (root, guest) = (&lake.root, &lake.add_account(OTHER));
    lake.point(root, "elsewhere", "s3://lakehouse/t").unwrap();
    assert_denied(lake.read_as(root, "elsewhere", "s3://lakehouse/t"), "under no lake root");
    assert_denied(lake.files().permit(root, "s3://lake/guest/t", Read, None), "another account");
    assert_denied(
        lake.files().permit(guest, "s3a://lake/guest/../t", Read, None),
        "another account",
    );
    assert_denied(
        lake.files().permit(guest, "s3://lake/guest/%2E%2E/t", Read, None),
        "another account",
    );
    lake.files().permit(guest, "s3://lake/guest/t", Write, None).unwrap();
    let all = lake.files().permit(root, "s3://lake", List, None).unwrap();
    assert_eq!(
        all.resolve(&parse_location("s3://lake/guests/f")).unwrap(),
        parse_location("s3://lake/guests/f")
    );
    assert_denied(all.resolve(&parse_location("s3://lake/guest/f")), "outside");

    assert_denied(lake.register(root, "s3://lake/guest/t"), "another account");
    assert_denied(lake.register(guest, "arn:aws:s3:::lake/t"), "another account");
    lake.register(root, "s3://lake").unwrap();
    assert_denied(lake.files().permit(root, "s3://lake/guest/t", Read, None), "another account");
    // Outside the roots, a registration binds only its own account.
    lake.register(guest, "s3://lakehouse").unwrap();
    lake.point(&lake.add_maker("maker", WITHOUT_S3), "free", "s3://lakehouse/free").unwrap();
}

#[test]
fn an_unregistered_location_takes_the_s3_action_and_never_opens_a_registered_child() {
    let lake = lake_with(None);
    let statements = format!(
        r#"{WITHOUT_S3}, {{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::lake/raw/*"}},
        {{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::lake", "Condition": {{"StringLike": {{"s3:prefix": "raw/*"}}}}}}"#
    );
    let reader = &lake.add_maker("reader", &statements);
    lake.files().permit(reader, "s3://lake/raw", List, None).unwrap();
    assert_denied(lake.files().permit(reader, "s3://lake/raw2", List, None), "s3:ListBucket");
    assert_denied(lake.files().permit(reader, "s3://lake/raw", Write, None), "s3:PutObject");
    assert_denied(lake.files().permit(reader, "s3://lake/raw", Delete, None), "s3:DeleteObject");
    lake.point(reader, "theirs", "s3://lake/hr").unwrap();
    assert_denied(lake.read_as(reader, "theirs", "s3://lake/hr"), "s3:GetObject");

    lake.register(&lake.root, "s3://lake/raw/secret").unwrap();
    lake.point(reader, "parent", "s3://lake/raw").unwrap();
    let permit = lake.read_as(reader, "parent", "s3://lake/raw").unwrap();
    permit.resolve(&parse_location("s3://lake/raw/open/f")).unwrap();
    assert_denied(permit.resolve(&parse_location("s3://lake/raw/secret/f")), "outside");
    assert_denied(
        lake.read_as(reader, "parent", "s3://lake/raw/secret/f"),
        "no registered location of the table",
    );
    lake.register(&lake.root, "s3://lake/raw").unwrap();
    assert_denied(lake.read_as(reader, "parent", "s3://lake/raw/secret/f"), "was not entitled");
}

#[test]
fn a_table_that_was_pointed_at_a_location_before_its_registration_gains_nothing() {
    let lake = lake_with(None);
    let (early, analyst) =
        (&lake.add_maker("early", WITHOUT_S3), &lake.add_role(&lake.root, "analyst", WITHOUT_S3));
    let only_reads =
        format!(r#"{WITHOUT_S3}, {{"Effect": "Allow", "Action": "s3:Get*", "Resource": "*"}}"#);
    let crawler = &lake.add_maker("crawler", &only_reads);
    lake.point(early, "lurking", "s3://lake/hr").unwrap();
    lake.point(crawler, "crawled", "s3://lake/orders").unwrap();
    lake.register(&lake.root, "s3://lake").unwrap();

    assert_denied(
        lake.read_as(early, "lurking", "s3://lake/hr"),
        "role/early, who pointed the table there, was not entitled",
    );
    lake.let_point(early, "s3://lake/hr");
    lake.read_as(early, "lurking", "s3://lake/hr").unwrap();

    assert_denied(lake.read_as(analyst, "crawled", "s3://lake/orders"), "on crawled");
    lake.give(analyst, &lake.on_table("crawled"), Permissions::SELECT);
    lake.read_as(analyst, "crawled", "s3://lake/orders/day=1").unwrap();
    assert_denied(
        lake.read_as(analyst, "crawled", "s3://lake/orders2"),
        "no registered location of the table",
    );
    assert_denied(
        lake.files().permit(analyst, "s3://lake/orders", Write, Some(&at("crawled"))),
        "Required Insert",
    );
    assert_denied(
        lake.files().permit(crawler, "s3://lake/orders", Write, Some(&at("crawled"))),
        "was not entitled",
    );
    assert_denied(
        lake.files().permit(analyst, "s3://lake/orders", Read, None),
        "DATA_LOCATION_ACCESS",
    );
}

#[test]
fn no_part_of_a_definition_can_point_at_a_sibling() {
    let lake = lake_with(None);
    let (root, maker) = (&lake.root, &lake.add_maker("maker", WITHOUT_S3));
    lake.register(root, "s3://lake/sales").unwrap();
    assert_denied(lake.point(maker, "mine", "s3://lake/sales/mine"), "DATA_LOCATION_ACCESS");
    let located =
        DatabaseDefinition { location_uri: Some("s3://lake/sales".into()), ..Default::default() };
    assert_denied(
        lake.databases().create_database(
            maker,
            &database("decoy"),
            located.clone(),
            &Properties::new(),
        ),
        "DATA_LOCATION_ACCESS",
    );
    lake.databases().update_database(root, &database("sales"), &name("sales"), located).unwrap();
    lake.point(root, "t1", "s3://lake/sales/t1").unwrap();
    lake.point(maker, "mine", "s3://lake/sales/t10").unwrap();

    let columns = Target::Columns(ColumnChoice::Only(["a".into()].into()));
    lake.give(maker, &on(root, Some("sales"), Some("t1"), columns), Permissions::SELECT);
    let update = |change: &dyn Fn(&mut TableDefinition)| {
        let mut definition = with_columns(&["a"], "s3://lake/sales/t10");
        change(&mut definition);
        lake.tables().update_table(
            maker,
            &at("mine"),
            TableUpdate { definition, ..Default::default() },
        )
    };
    for text in [
        "s3://lake/sales/t1",
        "s3a://lake/sales/t1/x",
        "s3://lake/sales",
        "s3://lake",
        "s3://lake/sales/t10/../t1",
        "s3://lake/sales/t10/..%2Ft1",
        "s3://lake/sales/t*",
        "s3://lake/sales/t1#x",
    ] {
        assert_denied(lake.point(maker, "twin", text), "overlaps");
        assert_denied(
            update(&|it| {
                it.storage.as_mut().unwrap().additional_locations = Some(vec![text.into()])
            }),
            "overlaps",
        );
        for (key, rest) in [
            ("storage.location.template", "/${k0}"),
            ("metadata_location", "/v1.json"),
            ("write.data.path", ""),
            ("path", ""),
        ] {
            assert_denied(
                update(&|it| it.parameters = Some([(key.into(), format!("{text}{rest}"))].into())),
                "overlaps",
            );
        }
        let storage = Some(StorageDescriptor { location: Some(text.into()), ..Default::default() });
        let outside = PartitionDefinition { storage, ..partition(row([1])) };
        assert_denied(
            only(lake.partitions().create_partitions(maker, &at("mine"), &mut [outside])),
            "overlaps",
        );
    }
    assert_denied(
        lake.read_as(maker, "mine", "s3://lake/sales/t10/../t1"),
        "no registered location of the table",
    );
    assert_denied(
        lake.files().permit(maker, "s3://lake/sales/t1", Write, None),
        "DATA_LOCATION_ACCESS",
    );
    lake.let_point(maker, "s3://lake/sales");
    assert_denied(
        lake.files().permit(maker, "s3://lake/sales/t1/results", Write, None),
        "overlaps",
    );

    // Moving a table does not free the files that it leaves behind.
    let moved = TableUpdate {
        definition: with_columns(&["a", "b"], "s3://lake/sales/moved"),
        ..Default::default()
    };
    lake.tables().update_table(root, &at("t1"), moved).unwrap();
    assert_denied(lake.point(maker, "twin", "s3://lake/sales/t1"), "overlaps");
    lake.give(maker, &lake.on_table("t1"), Permissions::SELECT);
    lake.point(maker, "twin", "s3://lake/sales/t1").unwrap();
    lake.read_as(maker, "twin", "s3://lake/sales/t1").unwrap();
    assert_denied(
        lake.files().permit(maker, "s3://lake/sales/t1", Write, Some(&at("twin"))),
        "was not entitled",
    );
}

#[test]
fn a_table_does_not_open_one_that_is_put_inside_it_later() {
    let lake = lake_with(None);
    let maker = &lake.add_maker("maker", WITHOUT_S3);
    lake.register(&lake.root, "s3://lake/sales").unwrap();
    lake.let_point(maker, "s3://lake/sales");
    lake.point(maker, "wide", "s3://lake/sales").unwrap();
    lake.point(&lake.root, "secret", "s3://lake/sales/secret").unwrap();
    let permit = lake.read_as(maker, "wide", "s3://lake/sales").unwrap();
    assert_denied(permit.resolve(&parse_location("s3://lake/sales/secret/f")), "outside");
    assert_denied(lake.read_as(maker, "wide", "s3://lake/sales/secret/f"), "overlaps");

    let analyst = &lake.add_role(&lake.root, "analyst", WITHOUT_S3);
    lake.give(analyst, &lake.on_table("secret"), Permissions::SELECT);
    lake.read_as(analyst, "secret", "s3://lake/sales/secret").unwrap();
    let without_data_access = &lake.add_role(
        &lake.root,
        "plain",
        r#"{"Effect": "Allow", "Action": "glue:*", "Resource": "*"}"#,
    );
    lake.give(without_data_access, &lake.on_table("secret"), Permissions::SELECT);
    assert_denied(
        lake.read_as(without_data_access, "secret", "s3://lake/sales/secret"),
        "lakeformation:GetDataAccess",
    );
}

#[test]
fn in_hybrid_mode_only_those_who_opted_in_do_without_s3_rights() {
    let lake = lake_with(None);
    let role = &lake.add_role(&lake.root, "role", WITHOUT_S3);
    let hybrid = NewRegistration {
        location: "s3://lake/t".into(),
        is_hybrid: Some(true),
        ..Default::default()
    };
    lake.lake_formation().register_location(&lake.root, &hybrid).unwrap();
    lake.tables()
        .create_table(&lake.root, &table("t"), with_columns(&["a"], "s3://lake/t"), &[])
        .unwrap();
    let (resource, read) = (on(&lake.root, Some("db"), Some("t"), Target::Table), || {
        lake.files().permit(role, "s3://lake/t", Read, Some(&table("t")))
    });
    lake.give(role, &resource, Permissions::SELECT);
    assert_denied(read(), "s3:GetObject");
    lake.grants().opt_in(&lake.root, &grantee(role), &resource).unwrap();
    read().unwrap();
}

#[test]
fn a_symbolic_link_counts_as_the_location_that_it_leads_to() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = |rest: &str| format!("{}/{rest}", folder.path().canonicalize().unwrap().display());
    for name in ["root/secret", "root/mine", "outside"] {
        std::fs::create_dir_all(path(name)).unwrap();
    }
    for (link, target) in [
        ("root/mine/in", "root/secret"),
        ("root/mine/out", "outside"),
        ("root/mine/dead", "outside/new"),
        ("alias", "root"),
    ] {
        std::os::unix::fs::symlink(path(target), path(link)).unwrap();
    }
    let lake = lake_with(Some(&path("alias")));
    let maker = &lake.add_maker("maker", WITHOUT_S3);
    lake.register(&lake.root, &format!("file://{}", path("alias"))).unwrap();
    lake.let_point(maker, &path("root"));
    lake.point(&lake.root, "secret", &path("root/secret")).unwrap();
    assert_denied(lake.point(maker, "linked", &path("root/mine/in")), "overlaps");
    lake.point(maker, "mine", &format!("file:{}", path("alias/mine"))).unwrap();

    let permit = lake.read_as(maker, "mine", &path("alias/mine")).unwrap();
    assert_eq!(
        permit.resolve(&parse_location(&path("alias/mine/new/f"))).unwrap(),
        parse_location(&path("root/mine/new/f"))
    );
    assert_denied(permit.resolve(&parse_location(&path("root/mine/in/f"))), "outside");
    assert_denied(
        lake.files().permit(&lake.root, &path("root/mine/out/f"), Read, None),
        "under no lake root",
    );
    assert!(
        permit
            .resolve(&parse_location(&path("root/mine/dead")))
            .unwrap_err()
            .message()
            .contains("cannot be followed")
    );
}

#[test]
fn a_partition_outside_its_table_is_claimed_also_before_any_location_is_governed() {
    let lake = lake_with(None);
    let maker = &lake.add_maker("maker", WITHOUT_S3);
    lake.point(&lake.root, "pay", "s3://later/pay").unwrap();
    let storage = Some(StorageDescriptor {
        location: Some("s3://later/archive/1".into()),
        ..Default::default()
    });
    only(lake.partitions().create_partitions(
        &lake.root,
        &at("pay"),
        &mut [PartitionDefinition { storage, ..partition(row([1])) }],
    ))
    .unwrap();
    lake.register(&lake.root, "s3://later").unwrap();
    lake.let_point(maker, "s3://later");
    assert_denied(lake.point(maker, "twin", "s3://later/archive"), "another table, which");
}

#[test]
fn a_claim_that_is_too_wide_can_be_got_rid_of() {
    let lake = lake_with(None);
    let [squatter, maker, admin] =
        ["squatter", "maker", "admin"].map(|name| lake.add_maker(name, WITHOUT_S3));
    lake.close(&lake.root, &[&admin]);
    lake.point(&squatter, "wide", "s3://lake/raw").unwrap();
    lake.point(&admin, "admins", "s3://lake/raw/admins").unwrap();
    lake.give(&maker, &lake.on_table("wide"), Permissions::DESCRIBE);
    assert_denied(lake.point(&maker, "mine", "s3://lake/raw/mine"), "another table (sales.wide)");
    let narrower = TableUpdate {
        definition: with_columns(&["a"], "s3://lake/raw/wide"),
        ..Default::default()
    };
    lake.tables().update_table(&squatter, &at("wide"), narrower).unwrap();
    lake.point(&maker, "mine", "s3://lake/raw/mine").unwrap();
}
