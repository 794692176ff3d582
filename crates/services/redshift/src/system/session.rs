//! The rows about users, sessions, settings and types.

use std::collections::{BTreeMap, BTreeSet};

use lakebinder_model::ObjectId;
use lakebinder_model::redshift::{DATA_CATALOG, DATABASE, Ownership, Privileges};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::Result;
use lakebinder_sql_syntax::redshift::{PG_TYPES, RESERVED};

use super::keys::PG_CONSTRAINT_OID;
use super::native::{PG_CLASS_OID, PG_NAMESPACE_OID, visible_relations, visible_schemas};
use super::{Output, PG_CATALOG, SYSTEM_SCHEMAS, cells, oid, user_oid};
use crate::names::Context;

/// Clients read both versions from it.
const VERSION: &str =
    concat!("PostgreSQL 8.0.2 on lakebinder ", env!("CARGO_PKG_VERSION"), ", Redshift 1.0.0");
/// In the order of [`Privileges::NAMES`].
const ACL_LETTERS: &str = "rawdxUC";

pub(super) struct Users {
    own: ObjectId,
    names: BTreeMap<ObjectId, String>,
}

impl Users {
    pub fn of(context: &Context) -> Result<Self> {
        let all = context.statement.node.system.redshift().users(&context.statement.caller)?;
        Ok(Self {
            own: context.user(),
            names: all.into_iter().map(|it| (it.id, it.name)).collect(),
        })
    }

    pub fn name(&self, id: ObjectId) -> &str {
        self.names.get(&id).map_or("unknown", String::as_str)
    }

    /// The owner's first. Only an owner sees what others were granted.
    pub fn grants(
        &self,
        ownership: &Ownership,
        all: Privileges,
    ) -> Vec<(Option<ObjectId>, Privileges)> {
        let is_shown = |id: ObjectId| {
            id == self.own || ownership.is_owner(self.own) && self.names.contains_key(&id)
        };
        let shown = ownership.grants.iter().copied().filter(|it| it.0.is_none_or(is_shown));
        [(Some(ownership.owner), all)].into_iter().chain(shown).collect()
    }

    /// PostgreSQL's form, as in `IAM:ana=r/root`.
    pub fn acl(&self, ownership: &Ownership, all: Privileges) -> Option<Vec<String>> {
        let item = |(grantee, held): (Option<ObjectId>, Privileges)| {
            let letters = ACL_LETTERS
                .chars()
                .zip(Privileges::NAMES)
                .filter(|it| held.has(Privileges::named(it.1)));
            format!(
                "{}={}/{}",
                grantee.map_or("", |it| self.name(it)),
                String::from_iter(letters.map(|it| it.0)),
                self.name(ownership.owner)
            )
        };
        (!ownership.grants.is_empty())
            .then(|| self.grants(ownership, all).into_iter().map(item).collect())
    }
}

fn ownerships(context: &Context) -> impl Iterator<Item = (ObjectId, &Ownership, Privileges)> {
    let relations = context
        .state
        .visible_relations(context.user())
        .map(|it| (it.id, &it.ownership, Privileges::ON_RELATIONS));
    visible_schemas(context)
        .map(|it| (it.id, &it.ownership, Privileges::ON_SCHEMAS))
        .chain(relations)
}

/// The superuser sees all. Another user sees those that own or share what it can see.
pub(super) fn users(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let users = Users::of(context)?;
    let named = ownerships(context)
        .flat_map(|(_, ownership, all)| users.grants(ownership, all))
        .filter_map(|it| it.0);
    let shown = BTreeSet::from_iter(named.chain([ObjectId::NONE, users.own]));
    users
        .names
        .iter()
        .filter(|it| users.own == ObjectId::NONE || shown.contains(it.0))
        .try_for_each(|(id, name)| {
            out.push(&[&cells! {
                "usename" | "rolname" => name.as_str(),
                "usesysid" | "oid" => user_oid(*id),
                "usesuper" | "rolsuper" => *id == ObjectId::NONE,
            }])
        })
}

pub(super) fn grants(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let users = Users::of(context)?;
    let texts = |(grantee, held): (Option<ObjectId>, Privileges)| {
        let name = grantee.map_or("public", |it| users.name(it)).to_lowercase();
        held.names().map(move |it| format!("{name} {it}"))
    };
    for (_, own) in SYSTEM_SCHEMAS {
        out.push(&[&cells! { "oid" => own, "grants" => Value::from_iter(texts((None, Privileges::USAGE))) }])?;
    }
    ownerships(context).try_for_each(|(id, ownership, all)| {
        let held = users.grants(ownership, all).into_iter().chain([(Some(ObjectId::NONE), all)]);
        out.push(&[
            &cells! { "oid" => oid(id), "grants" => Value::from_iter(held.flat_map(texts)) },
        ])
    })
}

/// Every text that stands for an object, in a cast such as `'public.t'::regclass`.
pub(super) fn names(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let mut all = BTreeMap::new();
    let mut add = |kind: &'static str, oid: i64, names: &[&str]| {
        all.extend(
            names
                .iter()
                .map(|it| (*it).to_owned())
                .chain([oid.to_string()])
                .map(|name| ((kind, name), oid)),
        );
    };
    for it in visible_relations(context)? {
        let names = [&*format!("{}.{}", it.schema.name, it.own.name), &it.own.name];
        add("relation", oid(it.own.id), &names[..1 + usize::from(it.is_visible)]);
    }
    for (name, oid) in [
        ("pg_class", PG_CLASS_OID),
        ("pg_namespace", PG_NAMESPACE_OID),
        ("pg_constraint", PG_CONSTRAINT_OID),
        ("pg_rewrite", 2618),
        ("pg_type", 1247),
    ] {
        add("relation", oid, &[name, &format!("{PG_CATALOG}.{name}")]);
    }
    for (name, oid) in SYSTEM_SCHEMAS
        .into_iter()
        .chain(visible_schemas(context).map(|it| (it.name.as_str(), oid(it.id))))
    {
        add("schema", oid, &[name]);
    }
    PG_TYPES.iter().for_each(|it| add("type", it.oid.into(), &[it.name, it.title]));
    all.into_iter().try_for_each(|((kind, name), oid)| {
        out.push(&[&cells! { "kind" => kind, "name" => name, "oid" => oid }])
    })
}

pub(super) fn types(_: &Context, out: &mut Output<'_>) -> Result<()> {
    for it in &PG_TYPES {
        let kind = it.sql_type();
        out.push(&[&cells! {
            "oid" => it.oid,
            "typname" => it.name,
            "typlen" => i64::from(it.length),
            "typcategory" => if kind.is_number() { "N" } else if kind.is_text() { "S" } else { "U" },
            "typarray" => it.array_oid,
            "typinput" => format!("{}in", it.name),
            "typreceive" => format!("{}recv", it.name),
        }])?;
    }
    PG_TYPES.iter().filter(|it| it.array_oid != 0).try_for_each(|it| {
        out.push(&[&cells! {
            "oid" => it.array_oid,
            "typname" => format!("_{}", it.name),
            "typlen" => -1_i64,
            "typcategory" => "A",
            "typelem" => it.oid,
            "typinput" => "array_in",
            "typreceive" => "array_recv",
        }])
    })
}

pub(super) fn databases(_: &Context, out: &mut Output<'_>) -> Result<()> {
    [(100_i64, DATABASE, "local"), (101, DATA_CATALOG, "auto mounted catalog")].into_iter().try_for_each(|(oid, name, kind)| {
        out.push(&[&cells! { "oid" => oid, "datname" | "database_name" => name, "database_type" => kind, "datallowconn" => name == DATABASE }])
    })
}

pub(super) fn settings(context: &Context, out: &mut Output<'_>) -> Result<()> {
    context
        .settings
        .all()
        .try_for_each(|(name, value)| out.push(&[&cells! { "name" => name, "setting" => value }]))
}

pub(super) fn facts(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let peer = &context.peer;
    let own = [
        ("version", VERSION.into()),
        ("pid", peer.pid.to_string()),
        ("user id", user_oid(peer.user.id).to_string()),
        ("account", peer.account.to_string()),
    ];
    let mut all = context.settings.all().map(|(name, value)| (name, value.to_owned())).chain(own);
    all.try_for_each(|(name, value)| {
        out.push(&[&cells! { "name" => name.to_lowercase(), "setting" => value }])
    })
}

pub(super) fn search_path(context: &Context, out: &mut Output<'_>) -> Result<()> {
    [false, true].into_iter().try_for_each(|has_implicit| {
        let all = has_implicit
            .then_some(PG_CATALOG)
            .into_iter()
            .chain(context.path().map(|it| it.name.as_str()));
        out.push(&[&cells! { "has_implicit" => has_implicit, "schemas" => Value::from_iter(all) }])
    })
}

/// A statement's text is not shown, since it may hold secrets.
pub(super) fn activity(context: &Context, out: &mut Output<'_>) -> Result<()> {
    context.statement.node.peers.visible_to(&context.peer).iter().try_for_each(|peer| {
        out.push(&[&cells! {
            "procpid" | "pid" => i64::from(peer.pid),
            "usesysid" => user_oid(peer.user.id),
            "usename" => peer.user.name.as_str(),
            "state" => if peer.is_running() { "active" } else { "idle" },
            "current_query" => if peer.is_running() { "<command string not enabled>" } else { "<IDLE>" },
        }])
    })
}

pub(super) fn keywords(_: &Context, out: &mut Output<'_>) -> Result<()> {
    RESERVED.split(' ').try_for_each(|word| out.push(&[&cells! { "word" => word }]))
}
