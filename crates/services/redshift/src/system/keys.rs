//! The rows about the keys of native tables, and the indexes that tools expect beside them.

use lakebinder_model::redshift::{Constraint, ConstraintKind};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::Result;
use lakebinder_sql_syntax::redshift::quote_name;

use super::native::{Relation, each, visible_relations};
use super::{Output, cells, of_type, oid};
use crate::names::{Context, kind_of};

const BTREE_OID: i64 = 403;
pub(super) const PG_CONSTRAINT_OID: i64 = 2606;

fn listed(names: &[String], separator: &str) -> String {
    Vec::from_iter(names.iter().map(|it| quote_name(it))).join(separator)
}

pub(super) fn constraints(context: &Context, out: &mut Output<'_>) -> Result<()> {
    constraints_where(context, out, |_| true)
}

/// Each depends on the index of the key that it refers to.
pub(super) fn foreign_keys(context: &Context, out: &mut Output<'_>) -> Result<()> {
    constraints_where(context, out, |kind| kind == ConstraintKind::ForeignKey)
}

fn constraints_where(
    context: &Context,
    out: &mut Output<'_>,
    keep: fn(ConstraintKind) -> bool,
) -> Result<()> {
    let all = visible_relations(context)?;
    let row = |relation: &Relation<'_>, (own_oid, constraint): (i64, &Constraint)| {
        let is_target = |it: &&Relation<'_>| match &constraint.target[..] {
            [.., schema, name] => (schema, name) == (&it.schema.name, &it.own.name),
            [name] => *name == it.own.name && it.schema.id == relation.schema.id,
            [] => false,
        };
        let target = all.iter().find(is_target);
        let is_referred = |it: &(i64, &Constraint)| match &constraint.target_columns[..] {
            [] => it.1.kind == ConstraintKind::PrimaryKey,
            names => it.1.columns == names,
        };
        let key = target.and_then(|it| it.indexes().find(is_referred));
        let referred = key.map_or(&constraint.target_columns, |it| &it.1.columns);
        let (letter, title, index, rest) = match constraint.kind {
            ConstraintKind::PrimaryKey => ("p", "PRIMARY KEY", own_oid, String::new()),
            ConstraintKind::Unique => ("u", "UNIQUE", own_oid, String::new()),
            ConstraintKind::ForeignKey => {
                let name = target.map_or_else(
                    || listed(&constraint.target, "."),
                    |it| it.full_name(&it.own.name),
                );
                (
                    "f",
                    "FOREIGN KEY",
                    key.map_or(0, |it| it.0),
                    format!(" REFERENCES {name}({})", listed(referred, ", ")),
                )
            }
        };
        cells! {
            "oid" | "objid" => own_oid,
            "classid" => PG_CONSTRAINT_OID,
            "conname" | "constraint_name" => constraint.name.as_str(),
            "contype" => letter,
            "constraint_type" => title,
            "conindid" | "refobjid" => index,
            "confrelid" => target.map_or(0, |it| oid(it.own.id)),
            "conkey" => relation.positions(&constraint.columns),
            "confkey" => target.map(|it| it.positions(referred)),
            "consrc" => format!("{title} ({}){rest}", listed(&constraint.columns, ", ")),
        }
    };
    each(context, out, |relation| {
        Ok(relation
            .constraints()
            .filter(|it| keep(it.1.kind))
            .map(|it| row(relation, it))
            .collect())
    })
}

pub(super) fn key_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let rows = |constraint: &Constraint| {
        let row = |(at, name): (usize, &String)| {
            cells! { "constraint_name" => constraint.name.as_str(), "column_name" => name.as_str(), "ordinal_position" => at + 1 }
        };
        Vec::from_iter(constraint.columns.iter().enumerate().map(row))
    };
    each(context, out, |relation| {
        Ok(relation.own.definition.constraints.iter().flat_map(rows).collect())
    })
}

pub(super) fn indexes(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let row = |relation: &Relation<'_>, (oid, key): (i64, &Constraint)| {
        cells! {
            "indexrelid" => oid,
            "indnatts" | "indnkeyatts" => key.columns.len(),
            "indisprimary" => key.kind == ConstraintKind::PrimaryKey,
            "indkey" => relation.positions(&key.columns),
            "indoption" => vec!["0"; key.columns.len()].join(" "),
            "indclass" => Value::from_iter(key.columns.iter().map(|_| 0_i64)),
        }
    };
    each(context, out, |relation| Ok(relation.indexes().map(|it| row(relation, it)).collect()))
}

pub(super) fn index_relations(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let row = |relation: &Relation<'_>, (oid, key): (i64, &Constraint)| {
        cells! {
            "oid" => oid,
            "relname" => key.name.as_str(),
            "relkind" => "i",
            "relam" => BTREE_OID,
            "relnatts" => key.columns.len(),
            "is_visible" => relation.is_visible,
            "name" => relation.full_name(&key.name),
        }
    };
    each(context, out, |relation| Ok(relation.indexes().map(|it| row(relation, it)).collect()))
}

pub(super) fn index_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let row = |relation: &Relation<'_>, oid: i64, (at, name): (usize, &String)| {
        let column = relation.own.definition.columns.iter().find(|it| it.name == *name)?;
        Some(kind_of(column).map(|kind| {
            [
                cells! { "attrelid" => oid, "attname" => name.as_str(), "attnum" => at + 1 },
                of_type(&kind),
            ]
            .concat()
        }))
    };
    each(context, out, |relation| {
        relation
            .indexes()
            .flat_map(|(oid, key)| {
                key.columns.iter().enumerate().filter_map(move |it| row(relation, oid, it))
            })
            .collect()
    })
}

pub(super) fn index_method(_: &Context, out: &mut Output<'_>) -> Result<()> {
    out.push(&[&cells! { "oid" => BTREE_OID, "amname" => "btree" }])
}

/// Position 0 stands for the whole index.
pub(super) fn index_definitions(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let rows = |relation: &Relation<'_>, (oid, key): (i64, &Constraint)| {
        let (name, table) = (quote_name(&key.name), relation.full_name(&relation.own.name));
        let whole = format!(
            "CREATE UNIQUE INDEX {name} ON {table} USING btree ({})",
            listed(&key.columns, ", ")
        );
        let all =
            [whole].into_iter().chain(key.columns.iter().map(|it| quote_name(it))).enumerate();
        Vec::from_iter(
            all.map(|(at, text)| cells! { "oid" => oid, "position" => at, "definition" => text }),
        )
    };
    each(context, out, |relation| {
        Ok(relation.indexes().flat_map(|it| rows(relation, it)).collect())
    })
}
