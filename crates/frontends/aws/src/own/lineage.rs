use lakebinder_catalog::{Catalog, Dependent, Relative};
use lakebinder_model::{Caller, Result, TableRef};

use super::shapes;
use crate::members::table_ref;

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: shapes::TableName,
) -> Result<shapes::GetLineageResponse> {
    let found = catalog.tables().lineage(
        caller,
        &table_ref(request.catalog_id, &request.database_name, &request.table_name)?,
    )?;
    let dependent = |Dependent { relative, through, breaks, needs }| shapes::Dependent {
        relative: render(relative),
        through: through.map(name),
        breaks_on_drop_or_rename: breaks,
        needed_columns: needs,
    };
    Ok(shapes::GetLineageResponse {
        table: name(found.table),
        sources: found.sources.into_iter().map(render).collect(),
        missing_sources: found.missing.into_iter().map(name).collect(),
        dependents: found.dependents.into_iter().map(dependent).collect(),
    })
}

fn render(Relative { table, is_view, feeds, job }: Relative) -> shapes::Relative {
    shapes::Relative { table: name(table), is_view, columns: feeds, job }
}

fn name(table: TableRef) -> shapes::TableName {
    let catalog_id = table.database.catalog.map(|id| id.to_string());
    shapes::TableName {
        catalog_id,
        database_name: table.database.name.into(),
        table_name: table.name.into(),
    }
}
