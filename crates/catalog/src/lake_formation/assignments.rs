//! Putting LF-Tags on databases, tables and columns, and reading them back.

use lakebinder_model::{
    AccountId, Action, AssignedTags, Caller, ColumnChoice, Error, LakeResource, Permissions,
    Properties, Result, Subject, Table, Target,
};
use lakebinder_policy::lake::{self, EffectiveTags, Rank, Rights};
use lakebinder_store::{Key, Writer};

use super::authority::valid_permissions;
use super::tags::undefined;
use crate::access::{Located, insufficient};
use crate::scope::{Scope, item_outcome, succeeded};
use crate::wording::resource_words;
use crate::{BatchOutcome, Catalog};

const MOST_TAGS: usize = 50;

#[derive(Clone, Debug)]
pub struct TagPair {
    pub catalog: Option<AccountId>,
    pub key: String,
    pub values: Vec<String>,
}

/// Only tags and columns that the caller may see.
#[derive(Clone, Debug)]
pub struct ResourceTags {
    pub resource: LakeResource,
    pub database: Properties,
    pub table: Properties,
    pub columns: Vec<(String, Properties)>,
}

impl Catalog {
    /// Each replaces any other value of its key.
    pub fn assign_lf_tags(
        &self,
        caller: &Caller,
        resource: &LakeResource,
        pairs: &[TagPair],
    ) -> Result<BatchOutcome> {
        self.change_assignment(caller, resource, pairs, Action::Create, |tags, key, value| {
            if tags.len() >= MOST_TAGS && !tags.contains_key(key) {
                return Err(Error::over_limit(format!(
                    "A resource can have at most {MOST_TAGS} LF-Tags."
                )));
            }
            tags.insert(key.to_owned(), value.to_owned());
            Ok(())
        })
    }

    /// Any inherited value then holds again. It is no error if one was not there.
    pub fn unassign_lf_tags(
        &self,
        caller: &Caller,
        resource: &LakeResource,
        pairs: &[TagPair],
    ) -> Result<BatchOutcome> {
        self.change_assignment(caller, resource, pairs, Action::Delete, |tags, key, value| {
            tags.retain(|own_key, own_value| {
                (own_key.as_str(), own_value.as_str()) != (key, value)
            });
            Ok(())
        })
    }

    pub fn get_resource_lf_tags(
        &self,
        caller: &Caller,
        resource: &LakeResource,
        only_assigned: bool,
    ) -> Result<ResourceTags> {
        self.read(caller, None, |scope| {
            let (located, columns) = scope.taggable(resource)?;
            let mut tags = scope.tags_on(&located, only_assigned)?;
            if let Some(columns) = columns {
                tags.columns.retain(|(name, _)| columns.contains(name));
            }
            Ok(tags)
        })
    }

    fn change_assignment(
        &self,
        caller: &Caller,
        resource: &LakeResource,
        pairs: &[TagPair],
        action: Action,
        edit: impl Fn(&mut Properties, &str, &str) -> Result<()>,
    ) -> Result<BatchOutcome> {
        self.govern(caller, None, |scope, tx| {
            let (located, columns) = scope.taggable(resource)?;
            let scope = scope.in_account(located.anchor().account);
            // Tags decide who gets what, so this takes the power to grant everything.
            let whole = if located.table().is_some() { Target::Table } else { Target::Database };
            if !scope.passable(&located, &whole)?.has_all(valid_permissions(&located, &whole) - Permissions::ALL) {
                return Err(Error::denied("Insufficient Lake Formation permission(s): tagging takes every permission on the resource, with the grant option."));
            }
            let may_pass_all = |rights: &Rights| {
                rights.passable.is_unrestricted() && rights.passable.permissions.has_all(Permissions::OF_TABLE - Permissions::ALL)
            };
            if let Located::Database(database) = &located
                && scope.rank()? < Rank::Admin
                && !scope.has_on_every_table(database, may_pass_all)?
            {
                return Err(Error::denied("Insufficient Lake Formation permission(s): a database's tables inherit its tags, so tagging it takes every permission on each of them too."));
            }
            let mut assigned = scope.assigned_tags(located.anchor())?;
            let mut one = |pair: &TagPair| {
                let ((key, value), mut new) = (scope.assignable(pair)?, assigned.clone());
                match &columns {
                    None => edit(&mut new.own, &key, &value)?,
                    Some(names) => names.iter().try_for_each(|name| edit(new.columns.entry(name.clone()).or_default(), &key, &value))?,
                }
                assigned = new;
                Ok(())
            };
            let outcomes = pairs.iter().map(|pair| item_outcome(one(pair))).collect::<Result<Vec<_>>>()?;
            scope.store_assignment(tx, assigned)?;
            let words = pairs.iter().map(|pair| format!("{}={} on {}", pair.key, pair.values.concat(), resource_words(resource)));
            let change = succeeded(words, &outcomes).map(|names| scope.change(action, Subject::LfTagAssignment, resource.database.as_ref(), names));
            Ok((outcomes, change))
        })
    }
}

impl Scope<'_> {
    /// The database or table, and the columns if the resource is some of them.
    fn taggable(&self, resource: &LakeResource) -> Result<(Located, Option<Vec<String>>)> {
        self.require_lake_call()?;
        if !matches!(resource.target, Target::Database | Target::Table | Target::Columns(_)) {
            return Err(Error::invalid(
                "LF-Tags are on a Database, a Table or a TableWithColumns.",
            ));
        }
        let located = self.locate_visible(resource)?;
        let columns = match (located.table(), self.normal_target(&located, &resource.target)?) {
            (Some(table), Target::Columns(choice)) => {
                self.check_columns(table, &ColumnChoice::Only(choice.named().clone()))?;
                let names = table.definition.all_columns().map(|column| column.name.clone());
                Some(names.filter(|name| choice.takes(name)).collect())
            }
            _ => None,
        };
        Ok((located, columns))
    }

    fn assignable(&self, pair: &TagPair) -> Result<(String, String)> {
        let [value] = &pair.values[..] else {
            return Err(Error::invalid("A resource takes one value of each LF-Tag."));
        };
        let (key, value) = (pair.key.to_lowercase(), value.to_lowercase());
        if pair.catalog.is_some_and(|catalog| catalog != self.account) {
            return Err(Error::invalid(
                "An LF-Tag and its resource must belong to the same account.",
            ));
        } else if !self
            .rights_on(lake::Subject::Tag(&key, Some(&value)))?
            .has(Permissions::ASSOCIATE)
        {
            return Err(insufficient(Permissions::ASSOCIATE, format_args!("LF-Tag {key}")));
        }
        let tag = self.tx.record(&Key::tag(self.account, &key))?;
        if tag.is_some_and(|tag| tag.values.contains(&value)) {
            Ok((key, value))
        } else {
            Err(undefined())
        }
    }

    pub(super) fn store_assignment(
        &self,
        tx: &Writer<'_>,
        mut assigned: AssignedTags,
    ) -> Result<()> {
        assigned.columns.retain(|_, tags| !tags.is_empty());
        if assigned == AssignedTags::none(assigned.anchor) {
            tx.delete_record(&assigned)
        } else {
            tx.put_record(&assigned)
        }
    }

    pub(super) fn tags_on(&self, located: &Located, only_assigned: bool) -> Result<ResourceTags> {
        let anchor = located.anchor();
        let (scope, database) =
            (self.in_account(anchor.account), self.assigned_tags(anchor.container())?);
        let mut shown = ResourceTags {
            resource: located.resource(if anchor.is_table() {
                Target::Table
            } else {
                Target::Database
            }),
            database: scope.visible_tags(&database.own)?,
            table: Properties::new(),
            columns: Vec::new(),
        };
        let Some(table) = located.table() else { return Ok(shown) };
        let own = self.assigned_tags(anchor)?;
        let effective = EffectiveTags::new(&database, &own);
        shown.table =
            scope.visible_tags(if only_assigned { &own.own } else { &effective.of_table })?;
        for name in self.visible_column_names(table)? {
            let tags = match own.columns.get(&name) {
                Some(tags) if only_assigned => scope.visible_tags(tags)?,
                Some(_) => scope.visible_tags(&effective.of_column(&name))?,
                None if only_assigned => Properties::new(),
                None => shown.table.clone(),
            };
            shown.columns.extend((!tags.is_empty()).then_some((name, tags)));
        }
        Ok(shown)
    }

    fn visible_column_names(&self, table: &Table) -> Result<Vec<String>> {
        let rights = self.table_rights(table)?;
        let names = table.definition.all_columns().map(|column| column.name.clone());
        Ok(names.filter(|name| rights.sight.columns.has(name)).collect())
    }

    fn visible_tags(&self, tags: &Properties) -> Result<Properties> {
        let mut visible = Properties::new();
        for (key, value) in tags {
            visible.extend(self.sees_tag(key, value)?.then(|| (key.clone(), value.clone())));
        }
        Ok(visible)
    }
}
