//! A stack creates a table or column before it can tag it. So it first declares the LF-Tags to come, and the table
//! inherits them as it would from a predecessor: they restrict access and never grant it.

use lakebinder_model::{
    Anchor, AssignedTags, Caller, ColumnHistory, FormerTable, Permissions, Result, TableDefinition,
    TableRef, Timestamp,
};
use lakebinder_store::Key;

use super::LfTagsApi;

pub struct ExpectedTag {
    /// `None` is the table itself.
    pub column: Option<String>,
    pub key: String,
    pub value: String,
}

impl LfTagsApi<'_> {
    /// Declares tags for the next call that creates or updates the table, and requires that call's permissions.
    pub fn expect_tags(
        &self,
        caller: &Caller,
        at: &TableRef,
        is_new: bool,
        tags: &[ExpectedTag],
    ) -> Result<()> {
        let action: &[_] = if is_new { &["glue:CreateTable"] } else { &["glue:UpdateTable"] };
        self.write(&caller.doing(action), at.database.catalog, |scope, tx| {
            let (anchor, database, name) = if is_new {
                let it =
                    scope.resolve_database(&at.database.name, Permissions::CREATE_TABLE)?.object;
                if scope
                    .in_account(it.account)
                    .locate_named(Some(&it.name), Some(&at.name))?
                    .is_some()
                {
                    return Ok(((), None));
                }
                (Anchor::of_database(&it), it.name, at.name.clone())
            } else {
                let it = scope.resolve_table(&at.database.name, &at.name, Permissions::ALTER)?;
                (Anchor::of_table(&it).container(), it.database.clone(), it.name.clone())
            };
            let left = tx.record(&Key::former_table(anchor.account, &database, name.as_str()))?;
            let mut former = left.unwrap_or_else(|| FormerTable {
                anchor,
                database,
                name,
                number: i64::MAX,
                left_at: Timestamp::now(),
                definition: TableDefinition::default(),
                grants: Vec::new(),
                tags: AssignedTags::none(anchor),
            });
            tags.iter().for_each(|tag| add(&mut former, tag));
            tx.put_record(&former).map(|()| ((), None))
        })
    }
}

fn add(FormerTable { definition, tags, .. }: &mut FormerTable, tag: &ExpectedTag) {
    let (key, value) = (tag.key.to_lowercase(), tag.value.to_lowercase());
    let Some(column) = tag.column.as_deref().map(str::to_lowercase) else {
        tags.kept.entry(key).or_default().insert(value);
        return;
    };
    let history = ColumnHistory::of(definition);
    let id = history.ids().get(column.as_str()).map_or(column.clone(), |id| (*id).to_owned());
    let mut known = history.columns.iter().zip(tags.column_values(&history, &key));
    let mut values = known.find(|(it, _)| it.id == id).map(|it| it.1).unwrap_or_default();
    values.extend(tags.values_on(&id, &key).into_iter().flatten().chain([value]));
    tags.columns.get_mut(&id).map(|own| own.remove(&key));
    tags.kept_on_columns.entry(id).or_default().insert(key, values);
}
