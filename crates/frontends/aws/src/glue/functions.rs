use lakebinder_catalog::Catalog;
use lakebinder_model::{
    Caller, Error, Function, FunctionDefinition, FunctionResource, Name, NamePattern, Result,
};

use super::convert::{Convert, conversions};
use super::{Done, catalog_id, database_ref, page, wire};

conversions! {
    wire::ResourceUri = FunctionResource { resource_type, uri, last_modified }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateUserDefinedFunctionRequest,
) -> Result<Done> {
    let input = request.function_input;
    let name = Name::parse(
        input
            .function_name
            .as_deref()
            .ok_or_else(|| Error::invalid("FunctionInput.FunctionName is required."))?,
    )?;
    catalog.functions().create_function(
        caller,
        &database_ref(request.catalog_id, &request.database_name)?,
        &name,
        &definition(input),
    )?;
    Ok(Done {})
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetUserDefinedFunctionRequest,
) -> Result<wire::GetUserDefinedFunctionResponse> {
    let at = database_ref(request.catalog_id, &request.database_name)?;
    let function =
        catalog.functions().get_function(caller, &at, &Name::parse(&request.function_name)?)?;
    Ok(wire::GetUserDefinedFunctionResponse { user_defined_function: Some(render(function)) })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetUserDefinedFunctionsRequest,
) -> Result<wire::GetUserDefinedFunctionsResponse> {
    let pattern = NamePattern::parse(&request.pattern)?;
    let database = request.database_name.as_deref().map(Name::parse).transpose()?;
    let page = page(request.next_token, request.max_results, 100);
    let listing = catalog.functions().list_functions(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        database.as_ref(),
        &pattern,
        request.function_type.as_deref(),
        &page,
    )?;
    Ok(wire::GetUserDefinedFunctionsResponse {
        user_defined_functions: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateUserDefinedFunctionRequest,
) -> Result<Done> {
    let (name, input) = (Name::parse(&request.function_name)?, request.function_input);
    let new_name = Name::parse(input.function_name.as_ref().unwrap_or(&request.function_name))?;
    catalog.functions().update_function(
        caller,
        &database_ref(request.catalog_id, &request.database_name)?,
        &name,
        &new_name,
        &definition(input),
    )?;
    Ok(Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteUserDefinedFunctionRequest,
) -> Result<Done> {
    let at = database_ref(request.catalog_id, &request.database_name)?;
    catalog.functions().delete_function(caller, &at, &Name::parse(&request.function_name)?)?;
    Ok(Done {})
}

fn definition(input: wire::UserDefinedFunctionInput) -> FunctionDefinition {
    FunctionDefinition {
        class_name: input.class_name,
        owner_name: input.owner_name,
        owner_type: input.owner_type,
        function_type: input.function_type,
        resource_uris: input.resource_uris.convert(),
        artifact_location: input.artifact_location,
        governance_mode: input.governance_mode,
    }
}

fn render(function: Function) -> wire::UserDefinedFunction {
    let definition = function.definition;
    wire::UserDefinedFunction {
        function_name: Some(function.name.into()),
        database_name: Some(function.database.into()),
        catalog_id: Some(function.account.to_string()),
        create_time: Some(function.created_at.convert()),
        class_name: definition.class_name,
        owner_name: definition.owner_name,
        owner_type: definition.owner_type,
        function_type: definition.function_type,
        resource_uris: definition.resource_uris.convert(),
        artifact_location: definition.artifact_location,
        governance_mode: definition.governance_mode,
    }
}
