use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, Error, Grantee, LakeSettings, Permissions, Result};

use super::{Done, catalog_id, catalog_or_own, grantee, identifier, render_principal, wire};

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetDataLakeSettingsRequest,
) -> Result<wire::GetDataLakeSettingsResponse> {
    let settings = catalog
        .lake_formation()
        .get_lake_settings(caller, catalog_id(request.catalog_id.as_deref())?)?;
    let defaults = |is_open: bool| {
        let entry = wire::PrincipalPermissions {
            principal: Some(render_principal(Grantee::IamAllowed)),
            permissions: Some(vec!["ALL".into()]),
        };
        Some(Vec::from_iter(is_open.then_some(entry)))
    };
    let shown = wire::DataLakeSettings {
        data_lake_admins: Some(settings.admins.iter().map(render_principal).collect()),
        read_only_admins: Some(settings.read_only_admins.iter().map(render_principal).collect()),
        create_database_default_permissions: defaults(settings.opens_new_databases),
        create_table_default_permissions: defaults(settings.opens_new_tables),
        parameters: Some(settings.parameters),
        trusted_resource_owners: Some(
            settings.trusted_resource_owners.iter().map(ToString::to_string).collect(),
        ),
        allow_external_data_filtering: Some(settings.allows_external_filtering),
        allow_full_table_external_data_access: Some(settings.allows_full_table_external_access),
        external_data_filtering_allow_list: Some(
            settings.external_filtering_accounts.iter().map(render_principal).collect(),
        ),
        authorized_session_tag_value_list: Some(settings.authorized_session_tag_values),
        idp_settings: None,
    };
    Ok(wire::GetDataLakeSettingsResponse { data_lake_settings: Some(shown) })
}

pub(super) fn put(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::PutDataLakeSettingsRequest,
) -> Result<Done> {
    let given = request.data_lake_settings;
    let identifiers = |list: Option<Vec<_>>| {
        list.iter()
            .flatten()
            .map(|it| identifier(it).map(str::to_owned))
            .collect::<Result<Vec<_>>>()
    };
    let accounts = |ids: Vec<String>| ids.iter().map(|id| id.parse()).collect::<Result<_>>();
    let settings = LakeSettings {
        account: catalog_or_own(request.catalog_id.as_deref(), caller)?,
        admins: identifiers(given.data_lake_admins)?,
        read_only_admins: identifiers(given.read_only_admins)?,
        opens_new_databases: is_open(given.create_database_default_permissions)?,
        opens_new_tables: is_open(given.create_table_default_permissions)?,
        parameters: given.parameters.unwrap_or_default(),
        trusted_resource_owners: accounts(given.trusted_resource_owners.unwrap_or_default())?,
        allows_external_filtering: given.allow_external_data_filtering == Some(true),
        allows_full_table_external_access: given.allow_full_table_external_data_access
            == Some(true),
        external_filtering_accounts: accounts(identifiers(
            given.external_data_filtering_allow_list,
        )?)?,
        authorized_session_tag_values: given.authorized_session_tag_value_list.unwrap_or_default(),
        enforced_databases: Default::default(),
    };
    catalog.lake_formation().put_lake_settings(caller, &settings).map(|()| Done {})
}

pub(super) fn principal(
    catalog: &Catalog,
    caller: &Caller,
    _: wire::GetDataLakePrincipalRequest,
) -> Result<wire::GetDataLakePrincipalResponse> {
    Ok(wire::GetDataLakePrincipalResponse {
        identity: Some(catalog.lake_formation().get_lake_principal(caller)?),
    })
}

/// Only two lists are valid: empty, or ALL for IAM_ALLOWED_PRINCIPALS. Terraform sends an empty entry for the first.
fn is_open(defaults: Option<Vec<wire::PrincipalPermissions>>) -> Result<bool> {
    defaults.iter().flatten().try_fold(false, |is_open, entry| {
        match Permissions::parse(entry.permissions.iter().flatten())? {
            Permissions::NONE => Ok(is_open),
            Permissions::ALL
                if entry.principal.as_ref().map(grantee).transpose()?
                    == Some(Grantee::IamAllowed) =>
            {
                Ok(true)
            }
            _ => Err(Error::invalid(
                "Default permissions must be empty, or ALL for IAM_ALLOWED_PRINCIPALS.",
            )),
        }
    })
}
