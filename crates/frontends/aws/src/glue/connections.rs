use lakebinder_catalog::{Catalog, only};
use lakebinder_model::{
    Authentication, AuthorizationCode, BasicCredentials, Caller, Connection, ConnectionDefinition,
    ConnectionFilter, CredentialBroker, Error, NetworkRequirements, OAuth2, OAuth2Client,
    OAuth2Credentials, Result,
};

use super::convert::{Convert, conversions};
use super::{Done, catalog_id, error_detail, page, wire};
use crate::operations::Backend;

conversions! {
    wire::GetConnectionsFilter => ConnectionFilter { match_criteria, connection_type, connection_schema_version }
    wire::PhysicalConnectionRequirements = NetworkRequirements { subnet_id, security_group_id_list, availability_zone }
    wire::CredentialBrokerProperties = CredentialBroker { credential_provider_arn, oauth2_grant_type, scopes }
    wire::OAuth2ClientApplication = OAuth2Client { user_managed_client_application_client_id, aws_managed_client_application_reference }
    wire::AuthenticationConfigurationInput => Authentication {
        authentication_type, oauth2_properties, secret_arn, kms_key_arn, credential_broker_properties,
        basic_authentication_credentials, custom_authentication_credentials,
    }
    wire::OAuth2PropertiesInput => OAuth2 {
        oauth2_grant_type, oauth2_client_application, token_url, token_url_parameters_map,
        authorization_code_properties, oauth2_credentials,
    }
    wire::AuthorizationCodeProperties => AuthorizationCode { authorization_code, redirect_uri }
    wire::OAuth2Credentials => OAuth2Credentials { user_managed_client_application_client_secret, access_token, refresh_token, jwt_token }
    wire::BasicAuthenticationCredentials => BasicCredentials { username, password }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateConnectionRequest,
) -> Result<wire::CreateConnectionResponse> {
    let (name, definition) = definition(request.connection_input)?;
    catalog.connections().create_connection(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &name,
        &definition,
        &request.tags.unwrap_or_default(),
    )?;
    Ok(wire::CreateConnectionResponse { create_connection_status: Some("READY".into()) })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetConnectionRequest,
) -> Result<wire::GetConnectionResponse> {
    let mut connection = catalog.connections().get_connection(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &request.name,
        request.hide_password == Some(true),
    )?;
    if let Some(environment) = &request.apply_override_for_compute_environment {
        connection.definition.apply_overrides(environment);
    }
    Ok(wire::GetConnectionResponse { connection: Some(render(connection)) })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetConnectionsRequest,
) -> Result<wire::GetConnectionsResponse> {
    let filter: Option<ConnectionFilter> = request.filter.convert();
    let page = page(request.next_token, request.max_results, 100);
    let listing = catalog.connections().list_connections(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &filter.unwrap_or_default(),
        request.hide_password == Some(true),
        &page,
    )?;
    let connections = listing.items.into_iter().map(render);
    Ok(wire::GetConnectionsResponse {
        connection_list: Some(connections.collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateConnectionRequest,
) -> Result<Done> {
    let (new_name, definition) = definition(request.connection_input)?;
    catalog.connections().update_connection(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &request.name,
        &new_name,
        &definition,
    )?;
    Ok(Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteConnectionRequest,
) -> Result<Done> {
    only(catalog.connections().delete_connections(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &[request.connection_name],
    ))?;
    Ok(Done {})
}

pub(super) fn batch_delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::BatchDeleteConnectionRequest,
) -> Result<wire::BatchDeleteConnectionResponse> {
    let outcomes = catalog.connections().delete_connections(
        caller,
        catalog_id(request.catalog_id.as_deref())?,
        &request.connection_name_list,
    )?;
    let (mut succeeded, mut errors) = (Vec::new(), std::collections::BTreeMap::new());
    for (name, outcome) in request.connection_name_list.into_iter().zip(outcomes) {
        match outcome {
            Ok(()) => succeeded.push(name),
            Err(error) => errors.extend([(name, error_detail(&error))]),
        }
    }
    Ok(wire::BatchDeleteConnectionResponse { succeeded: Some(succeeded), errors: Some(errors) })
}

pub(super) fn test(
    backend: &Backend,
    caller: &Caller,
    request: wire::TestConnectionRequest,
) -> Result<Done> {
    let catalog = catalog_id(request.catalog_id.as_deref())?;
    let definition = match (request.connection_name, request.test_connection_input) {
        (Some(name), None) => {
            backend.connections().connection_to_use(caller, catalog, &name)?.definition
        }
        (None, Some(input)) => {
            backend.connections().permit_connection_test(caller, catalog)?;
            ConnectionDefinition {
                connection_type: input.connection_type,
                properties: input.connection_properties,
                authentication: input.authentication_configuration.convert(),
                ..Default::default()
            }
        }
        _ => return Err(Error::invalid("Give either ConnectionName or TestConnectionInput.")),
    };
    backend.databases.test(&definition).map(|()| Done {})
}

fn definition(input: wire::ConnectionInput) -> Result<(String, ConnectionDefinition)> {
    if input.validate_credentials == Some(true) {
        return Err(Error::unsupported("ValidateCredentials"));
    }
    if input.validate_for_compute_environments.is_some_and(|environments| !environments.is_empty())
    {
        return Err(Error::unsupported("ValidateForComputeEnvironments"));
    }
    let definition = ConnectionDefinition {
        description: input.description,
        connection_type: input.connection_type,
        match_criteria: input.match_criteria,
        properties: input.connection_properties,
        spark_properties: input.spark_properties,
        athena_properties: input.athena_properties,
        python_properties: input.python_properties,
        network: input.physical_connection_requirements.convert(),
        authentication: input.authentication_configuration.convert(),
    };
    Ok((input.name, definition))
}

fn render(connection: Connection) -> wire::Connection {
    let definition = connection.definition;
    wire::Connection {
        name: Some(connection.name),
        creation_time: Some(connection.created_at.convert()),
        last_updated_time: Some(connection.updated_at.convert()),
        // Glue gives the ARN's last part, such as `user/name`.
        last_updated_by: connection.updated_by.rsplit(':').next().map(str::to_owned),
        status: Some("READY".into()),
        connection_schema_version: Some(definition.schema_version()),
        description: definition.description,
        connection_type: Some(definition.connection_type),
        match_criteria: definition.match_criteria,
        connection_properties: Some(definition.properties),
        spark_properties: definition.spark_properties,
        athena_properties: definition.athena_properties,
        python_properties: definition.python_properties,
        physical_connection_requirements: definition.network.convert(),
        authentication_configuration: definition.authentication.map(render_authentication),
        ..Default::default()
    }
}

/// Glue's reply has no member for the credentials that its request takes.
fn render_authentication(authentication: Authentication) -> wire::AuthenticationConfiguration {
    wire::AuthenticationConfiguration {
        authentication_type: authentication.authentication_type,
        secret_arn: authentication.secret_arn,
        kms_key_arn: authentication.kms_key_arn,
        credential_broker_properties: authentication.credential_broker_properties.convert(),
        oauth2_properties: authentication.oauth2_properties.map(|oauth2| wire::OAuth2Properties {
            oauth2_grant_type: oauth2.oauth2_grant_type,
            oauth2_client_application: oauth2.oauth2_client_application.convert(),
            token_url: oauth2.token_url,
            token_url_parameters_map: oauth2.token_url_parameters_map,
        }),
    }
}
