use lakebinder_catalog::Catalog;
use lakebinder_model::{
    Caller, Database, DatabaseDefinition, DatabaseLink, FederatedDatabase, LakePrincipal, Name,
    PrincipalPermissions, Result,
};

use super::convert::{Convert, conversions};
use super::{Done, asks_for, catalog_id, database_ref, owners, page, wire};

conversions! {
    wire::PrincipalPermissions = PrincipalPermissions { principal, permissions }
    wire::DataLakePrincipal = LakePrincipal { data_lake_principal_identifier }
    wire::DatabaseIdentifier = DatabaseLink { catalog_id, database_name, region }
    wire::FederatedDatabase = FederatedDatabase { identifier, connection_name, connection_type }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateDatabaseRequest,
) -> Result<Done> {
    let at = database_ref(request.catalog_id, &request.database_input.name)?;
    catalog.databases().create_database(
        caller,
        &at,
        definition(request.database_input),
        &request.tags.unwrap_or_default(),
    )?;
    Ok(Done {})
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetDatabaseRequest,
) -> Result<wire::GetDatabaseResponse> {
    let database = catalog
        .databases()
        .get_database(caller, &database_ref(request.catalog_id, &request.name)?)?;
    Ok(wire::GetDatabaseResponse { database: Some(render(database)) })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetDatabasesRequest,
) -> Result<wire::GetDatabasesResponse> {
    let with_target =
        request.attributes_to_get.map(|asked| asks_for(&asked, "TARGET_DATABASE")).transpose()?;
    let page = page(request.next_token, request.max_results, 100);
    let owners = owners(request.resource_share_type.as_deref())?;
    let listing = catalog.databases().list_databases(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        owners,
        &page,
    )?;
    let show = |mut database: Database| {
        if let Some(with_target) = with_target {
            let target_database = database.definition.target_database.filter(|_| with_target);
            database.definition = DatabaseDefinition { target_database, ..Default::default() };
        }
        render(database)
    };
    Ok(wire::GetDatabasesResponse {
        database_list: listing.items.into_iter().map(show).collect(),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateDatabaseRequest,
) -> Result<Done> {
    let (at, name) = (
        database_ref(request.catalog_id, &request.name)?,
        Name::parse(&request.database_input.name)?,
    );
    catalog.databases().update_database(caller, &at, &name, definition(request.database_input))?;
    Ok(Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteDatabaseRequest,
) -> Result<Done> {
    catalog
        .databases()
        .delete_database(caller, &database_ref(request.catalog_id, &request.name)?)?;
    Ok(Done {})
}

fn definition(input: wire::DatabaseInput) -> DatabaseDefinition {
    DatabaseDefinition {
        description: input.description,
        location_uri: input.location_uri,
        parameters: input.parameters,
        create_table_default_permissions: input.create_table_default_permissions.convert(),
        target_database: input.target_database.convert(),
        federated_database: input.federated_database.convert(),
        owner: None,
        owner_type: None,
    }
}

fn render(database: Database) -> wire::Database {
    let definition = database.definition;
    wire::Database {
        name: database.name.into(),
        catalog_id: Some(database.account.to_string()),
        create_time: Some(database.created_at.convert()),
        description: definition.description,
        location_uri: definition.location_uri,
        parameters: definition.parameters,
        create_table_default_permissions: definition.create_table_default_permissions.convert(),
        target_database: definition.target_database.convert(),
        federated_database: definition.federated_database.convert(),
    }
}
