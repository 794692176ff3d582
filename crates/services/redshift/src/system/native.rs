//! The rows about schemas, native tables and views.

use lakebinder_model::ObjectId;
use lakebinder_model::redshift::{
    Constraint, ConstraintKind, DATABASE, DatabaseSchema, NativeColumn, NativeRelation, Privileges,
    RelationBody,
};
use lakebinder_sql_functions::Value;
use lakebinder_sql_syntax::redshift::quote_name;
use lakebinder_sql_syntax::{Dialect, ErrorCode, Result, ast, parse_query};

use super::session::Users;
use super::{Cells, Output, SYSTEM_SCHEMAS, cells, in_schema, of_type, oid, user_oid};
use crate::OutputColumn;
use crate::names::{Context, Names, kind_of};
use crate::session::EngineCall;
use crate::statement::{Statement, caller_for};

pub(super) const PG_CLASS_OID: i64 = 1259;
pub(super) const PG_NAMESPACE_OID: i64 = 2615;

pub(super) struct Relation<'a> {
    pub own: &'a NativeRelation,
    pub schema: &'a DatabaseSchema,
    /// Whether its name alone finds it.
    pub is_visible: bool,
}

/// A session has the schema of temporary tables only while it has such tables.
pub(super) fn visible_schemas(context: &Context) -> impl Iterator<Item = &DatabaseSchema> {
    let has_temporary = context.state.visible_relations(context.user()).any(|it| it.is_temporary());
    context
        .state
        .visible_schemas(context.user())
        .filter(move |it| has_temporary || it.id != DatabaseSchema::TEMPORARY)
        .map(|it| &**it)
}

pub(super) fn visible_relations(context: &Context) -> Result<Vec<Relation<'_>>> {
    let path = Vec::from_iter(
        [DatabaseSchema::TEMPORARY].into_iter().chain(context.path().map(|it| it.id)),
    );
    let all = Vec::from_iter(context.state.visible_relations(context.user()));
    let named =
        std::collections::HashSet::<_>::from_iter(all.iter().map(|it| (it.schema, &it.name)));
    let mut found = Vec::new();
    for own in &all {
        let is_visible =
            path.iter().find(|it| named.contains(&(**it, &own.name))) == Some(&own.schema);
        found.push(Relation {
            own,
            schema: context.state.schema_with_id(context.user(), own.schema, Privileges::NONE)?,
            is_visible,
        });
    }
    Ok(found)
}

impl Relation<'_> {
    pub fn full_name(&self, own: &str) -> String {
        if self.is_visible {
            quote_name(own)
        } else {
            format!("{}.{}", quote_name(&self.schema.name), quote_name(own))
        }
    }

    fn key(&self) -> Cells {
        let own = cells! {
            "relname" | "tablename" | "table_name" | "viewname" | "view_name" => self.own.name.as_str(),
            "oid" | "attrelid" | "adrelid" | "conrelid" | "indrelid" | "objid" | "ev_class" | "objoid" => oid(self.own.id),
            "relnamespace" | "connamespace" => oid(self.schema.id),
            "relowner" => user_oid(self.own.ownership.owner),
        };
        [in_schema(DATABASE, &self.schema.name), own].concat()
    }

    pub fn positions(&self, names: &[String]) -> Value<'static> {
        names
            .iter()
            .map(|name| {
                self.own.definition.columns.iter().position(|it| it.name == *name).map(|it| it + 1)
            })
            .collect()
    }

    /// Each with its oid, which lies above those of relations.
    pub fn constraints(&self) -> impl Iterator<Item = (i64, &Constraint)> {
        ((1 << 40) + (oid(self.own.id) << 12)..).zip(&self.own.definition.constraints)
    }

    /// As in Redshift, each key has an index in name only.
    pub fn indexes(&self) -> impl Iterator<Item = (i64, &Constraint)> {
        self.constraints().filter(|it| it.1.kind != ConstraintKind::ForeignKey)
    }
}

/// Adds the rows that `rows_of` gives for each relation that the query may want.
pub(super) fn each(
    context: &Context,
    out: &mut Output<'_>,
    rows_of: impl Fn(&Relation<'_>) -> Result<Vec<Cells>>,
) -> Result<()> {
    for relation in visible_relations(context)? {
        let key = relation.key();
        rows_of(&relation)?.iter().try_for_each(|own| out.push(&[&key, own]))?;
    }
    Ok(())
}

pub(super) fn schemas(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let users = Users::of(context)?;
    for (name, oid) in SYSTEM_SCHEMAS {
        let own = cells! { "oid" => oid, "nspowner" | "schema_owner" => user_oid(ObjectId::NONE), "schema_type" => "local" };
        out.push(&[&in_schema(DATABASE, name), &own])?;
    }
    for schema in visible_schemas(context) {
        let acl = users.acl(&schema.ownership, Privileges::ON_SCHEMAS);
        let own = cells! {
            "oid" => oid(schema.id),
            "nspowner" | "schema_owner" => user_oid(schema.ownership.owner),
            "schema_acl" => acl.as_ref().map(|it| it.join("~")),
            "nspacl" => acl.map(Value::from_iter),
            "schema_type" => if schema.external.is_some() { "external" } else { "local" },
            "source_database" => schema.external.as_ref().map(|it| it.database.to_string()),
        };
        out.push(&[&in_schema(DATABASE, &schema.name), &own])?;
    }
    Ok(())
}

pub(super) fn standard_schemas(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let users = Users::of(context)?;
    let own = visible_schemas(context).map(|it| (it.name.as_str(), it.ownership.owner));
    let mut all = SYSTEM_SCHEMAS.into_iter().map(|it| (it.0, ObjectId::NONE)).chain(own);
    all.try_for_each(|(name, owner)| {
        out.push(&[&in_schema(DATABASE, name), &cells! { "schema_owner" => users.name(owner) }])
    })
}

fn relation_cells(relation: &Relation<'_>, users: &Users) -> Cells {
    let own = relation.own;
    let acl = users.acl(&own.ownership, Privileges::ON_RELATIONS);
    cells! {
        "relkind" => if own.is_view() { "v" } else { "r" },
        "table_type" => if own.is_view() { "VIEW" } else if own.is_temporary() { "LOCAL TEMPORARY" } else { "BASE TABLE" },
        "relpersistence" => if own.is_temporary() { "t" } else { "p" },
        "relnatts" => own.definition.columns.len(),
        "relhasindex" | "hasindexes" => relation.indexes().next().is_some(),
        "relhaspkey" => relation.indexes().any(|it| it.1.kind == ConstraintKind::PrimaryKey),
        // It is how psql knows that there may be foreign keys.
        "relhastriggers" => !own.definition.constraints.is_empty(),
        "table_acl" => acl.as_ref().map(|it| it.join("~")),
        "relacl" => acl.map(Value::from_iter),
        "tableowner" | "viewowner" => users.name(own.ownership.owner),
        "remarks" => own.comment.clone(),
        "is_visible" => relation.is_visible,
        "name" => relation.full_name(&own.name),
        "definition" | "view_definition" => match &own.definition.body {
            RelationBody::View(text, Some(_)) => Some(format!("{text};")),
            RelationBody::View(text, None) => Some(format!("{text} with no schema binding;")),
            RelationBody::Table(..) => None,
        },
    }
}

fn relations_where(
    context: &Context,
    out: &mut Output<'_>,
    more: fn(&NativeRelation) -> Option<Cells>,
) -> Result<()> {
    let users = Users::of(context)?;
    each(context, out, |it| {
        Ok(Vec::from_iter(more(it.own).map(|more| [relation_cells(it, &users), more].concat())))
    })
}

pub(super) fn relations(context: &Context, out: &mut Output<'_>) -> Result<()> {
    relations_where(context, out, |_| Some(Vec::new()))
}

pub(super) fn relations_by_kind(context: &Context, out: &mut Output<'_>) -> Result<()> {
    relations_where(context, out, |it| {
        Some(cells! { "table_type" => if it.is_view() { "VIEW" } else { "TABLE" } })
    })
}

pub(super) fn tables(context: &Context, out: &mut Output<'_>) -> Result<()> {
    relations_where(context, out, |it| (!it.is_view()).then(Vec::new))
}

pub(super) fn views(context: &Context, out: &mut Output<'_>) -> Result<()> {
    relations_where(context, out, |it| it.is_view().then(Vec::new))
}

fn columns_where(
    context: &Context,
    out: &mut Output<'_>,
    keep: fn(&Relation<'_>) -> bool,
) -> Result<()> {
    let row = |(position, column): (usize, &NativeColumn)| {
        let own = cells! {
            "attname" | "column_name" | "column" | "col_name" => column.name.as_str(),
            "attnum" | "ordinal_position" | "col_num" => position + 1,
            "attnotnull" | "notnull" => column.is_required,
            "is_nullable" => if column.is_required { "NO" } else { "YES" },
            "atthasdef" => column.default.is_some(),
            "column_default" => column.default.clone(),
            "remarks" => column.comment.clone(),
        };
        Ok([own, of_type(&kind_of(column)?)].concat())
    };
    for relation in visible_relations(context)? {
        let key = relation.key();
        let columns = match out.wants(&key) && keep(&relation) {
            true if is_late_binding(&relation) => &current_columns(context, &relation)?[..],
            true => &relation.own.definition.columns,
            false => &[],
        };
        for own in columns.iter().enumerate().map(row) {
            own.and_then(|own: Cells| out.push(&[&key, &own]))?;
        }
    }
    Ok(())
}

/// What the user would get from a late-binding view now, since Lake Formation may hide some of its columns.
fn current_columns(context: &Context, view: &Relation<'_>) -> Result<Vec<NativeColumn>> {
    context.statement.context.check()?;
    let statement = Statement::new(
        &context.statement.node,
        caller_for(&context.statement.caller, "DESCRIBE"),
        None,
    )?;
    let text =
        format!("SELECT * FROM {}.{}", quote_name(&view.schema.name), quote_name(&view.own.name));
    let query = ast::Statement::Query(parse_query(Dialect::Redshift, &text)?);
    let columns = match EngineCall::new(Names::new(Context { statement, ..context.clone() }), query)
        .describe_in_turn(&[])
    {
        Err(error)
            if matches!(
                error.code,
                ErrorCode::Denied | ErrorCode::InvalidView | ErrorCode::StaleView
            ) =>
        {
            Vec::new()
        }
        described => described?.columns,
    };
    let column = |it: OutputColumn| NativeColumn {
        name: it.name,
        kind: it.kind.to_string(),
        is_required: false,
        default: None,
        comment: None,
    };
    Ok(columns.into_iter().map(column).collect())
}

pub(super) fn all_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    columns_where(context, out, |_| true)
}

pub(super) fn columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    columns_where(context, out, |it| !is_late_binding(it))
}

pub(super) fn columns_on_path(context: &Context, out: &mut Output<'_>) -> Result<()> {
    columns_where(context, out, |it| it.is_visible && !is_late_binding(it))
}

pub(super) fn defaults(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let row = |(at, column): (usize, &NativeColumn)| {
        Some(cells! { "adnum" => at + 1, "adbin" | "adsrc" => column.default.clone()? })
    };
    each(context, out, |relation| {
        Ok(relation.own.definition.columns.iter().enumerate().filter_map(row).collect())
    })
}

pub(super) fn late_binding_columns(context: &Context, out: &mut Output<'_>) -> Result<()> {
    columns_where(context, out, is_late_binding)
}

fn is_late_binding(relation: &Relation<'_>) -> bool {
    matches!(relation.own.definition.body, RelationBody::View(_, None))
}

pub(super) fn descriptions(context: &Context, out: &mut Output<'_>) -> Result<()> {
    for schema in visible_schemas(context).filter(|it| it.comment.is_some()) {
        out.push(&[&cells! { "objoid" => oid(schema.id), "classoid" => PG_NAMESPACE_OID, "description" => schema.comment.clone() }])?;
    }
    let row = |(at, text): (usize, &Option<String>)| {
        Some(
            cells! { "classoid" => PG_CLASS_OID, "objsubid" => at, "description" => text.clone()? },
        )
    };
    each(context, out, |Relation { own, .. }| {
        let all =
            [&own.comment].into_iter().chain(own.definition.columns.iter().map(|it| &it.comment));
        Ok(all.enumerate().filter_map(row).collect())
    })
}

pub(super) fn dependencies(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let is_shown =
        |id: &ObjectId| context.state.relation(context.user(), *id, Privileges::NONE).is_ok();
    each(context, out, |view| {
        Ok(view
            .own
            .bindings()
            .iter()
            .map(|it| it.relation)
            .filter(is_shown)
            .map(|id| cells! { "refobjid" => oid(id) })
            .collect())
    })
}

pub(super) fn table_privileges(context: &Context, out: &mut Output<'_>) -> Result<()> {
    let users = Users::of(context)?;
    each(context, out, |Relation { own, .. }| {
        let grantor = users.name(own.ownership.owner);
        let row = |grantee: Option<ObjectId>, name: &str| {
            cells! { "grantor" => grantor, "grantee" => grantee.map_or("PUBLIC", |it| users.name(it)), "privilege_type" => name.to_uppercase() }
        };
        let all = users.grants(&own.ownership, Privileges::ON_RELATIONS);
        Ok(all
            .into_iter()
            .flat_map(|(grantee, held)| held.names().map(move |name| row(grantee, name)))
            .collect())
    })
}
