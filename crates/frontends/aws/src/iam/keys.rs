use lakebinder_catalog::Catalog;
use lakebinder_model::{Caller, Error, Result, UserKey};

use super::{Done, IsoTime, listed, page_of, wire};

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateAccessKeyRequest,
) -> Result<wire::CreateAccessKeyResponse> {
    let (key, secret_access_key) =
        catalog.iam().create_access_key(caller, request.user_name.as_deref())?;
    let access_key = wire::AccessKey {
        status: status(&key),
        user_name: key.user.name,
        access_key_id: key.id,
        secret_access_key,
        create_date: Some(IsoTime(key.created_at)),
    };
    Ok(wire::CreateAccessKeyResponse { access_key })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::ListAccessKeysRequest,
) -> Result<wire::ListAccessKeysResponse> {
    let keys = catalog.iam().list_access_keys(caller, request.user_name.as_deref())?;
    let listing = catalog.page_of("access keys", keys, page_of!(request), |key| key.id.clone())?;
    listed!(ListAccessKeysResponse.access_key_metadata: listing, |key| wire::AccessKeyMetadata {
        status: Some(status(&key)),
        user_name: Some(key.user.name),
        access_key_id: Some(key.id),
        create_date: Some(IsoTime(key.created_at)),
    })
}

pub(super) fn update(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::UpdateAccessKeyRequest,
) -> Result<Done> {
    if request.status == "Expired" {
        return Err(Error::invalid("Status must be Active or Inactive."));
    }
    catalog
        .iam()
        .switch_access_key(
            caller,
            request.user_name.as_deref(),
            &request.access_key_id,
            request.status == "Active",
        )
        .map(|()| Done {})
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteAccessKeyRequest,
) -> Result<Done> {
    catalog
        .iam()
        .delete_access_key(caller, request.user_name.as_deref(), &request.access_key_id)
        .map(|()| Done {})
}

fn status(key: &UserKey) -> String {
    if key.is_active { "Active" } else { "Inactive" }.into()
}
