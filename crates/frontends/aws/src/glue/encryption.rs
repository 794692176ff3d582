use lakebinder_catalog::Catalog;
use lakebinder_model::{
    Caller, CatalogEncryption, EncryptionMode, Result, SecurityConfiguration, SecurityModes,
};

use super::convert::Convert;
use super::{Done, catalog_id, page, wire};

/// Each of these has a mode under a name of its own, and a key.
macro_rules! modes {
    ($($wire:ident { $mode:ident })*) => {$(
        impl Convert<EncryptionMode> for wire::$wire {
            fn convert(self) -> EncryptionMode {
                EncryptionMode { mode: self.$mode, kms_key: self.kms_key_arn }
            }
        }

        impl Convert<wire::$wire> for EncryptionMode {
            fn convert(self) -> wire::$wire {
                wire::$wire { $mode: self.mode, kms_key_arn: self.kms_key }
            }
        }
    )*};
}
modes! {
    S3Encryption { s3_encryption_mode }
    CloudWatchEncryption { cloud_watch_encryption_mode }
    JobBookmarksEncryption { job_bookmarks_encryption_mode }
    DataQualityEncryption { data_quality_encryption_mode }
}

pub(super) fn get_settings(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetDataCatalogEncryptionSettingsRequest,
) -> Result<wire::GetDataCatalogEncryptionSettingsResponse> {
    let account = catalog_id(request.catalog_id.as_deref())?;
    let found = catalog.encryption().get_catalog_encryption(caller, account)?;
    let settings = wire::DataCatalogEncryptionSettings {
        encryption_at_rest: Some(wire::EncryptionAtRest {
            catalog_encryption_mode: found.at_rest.mode.unwrap_or(EncryptionMode::DISABLED.into()),
            sse_aws_kms_key_id: found.at_rest.kms_key,
            catalog_encryption_service_role: found.service_role,
        }),
        connection_password_encryption: Some(wire::ConnectionPasswordEncryption {
            return_connection_password_encrypted: found.hides_passwords,
            aws_kms_key_id: found.password_key,
        }),
    };
    Ok(wire::GetDataCatalogEncryptionSettingsResponse {
        data_catalog_encryption_settings: Some(settings),
    })
}

/// A half of the settings that is not sent stays as it is.
pub(super) fn put_settings(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::PutDataCatalogEncryptionSettingsRequest,
) -> Result<Done> {
    let sent = &request.data_catalog_encryption_settings;
    let change = |settings: &mut CatalogEncryption| {
        if let Some(it) = &sent.encryption_at_rest {
            let mode = Some(it.catalog_encryption_mode.clone());
            settings.at_rest = EncryptionMode { mode, kms_key: it.sse_aws_kms_key_id.clone() };
            settings.service_role = it.catalog_encryption_service_role.clone();
        }
        if let Some(it) = &sent.connection_password_encryption {
            settings.hides_passwords = it.return_connection_password_encrypted;
            settings.password_key = it.aws_kms_key_id.clone();
        }
    };
    let account = catalog_id(request.catalog_id.as_deref())?;
    catalog.encryption().put_catalog_encryption(caller, account, change).map(|()| Done {})
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreateSecurityConfigurationRequest,
) -> Result<wire::CreateSecurityConfigurationResponse> {
    let sent = request.encryption_configuration;
    let modes = SecurityModes {
        objects: sent.s3_encryption.convert(),
        logs: sent.cloud_watch_encryption.convert(),
        bookmarks: sent.job_bookmarks_encryption.convert(),
        data_quality: sent.data_quality_encryption.convert(),
    };
    let created_at =
        catalog.encryption().create_security_configuration(caller, &request.name, &modes)?;
    Ok(wire::CreateSecurityConfigurationResponse {
        name: Some(request.name),
        created_timestamp: Some(created_at.convert()),
    })
}

pub(super) fn get(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetSecurityConfigurationRequest,
) -> Result<wire::GetSecurityConfigurationResponse> {
    let found = catalog.encryption().get_security_configuration(caller, &request.name)?;
    Ok(wire::GetSecurityConfigurationResponse { security_configuration: Some(render(found)) })
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetSecurityConfigurationsRequest,
) -> Result<wire::GetSecurityConfigurationsResponse> {
    let page = page(request.next_token, request.max_results, 100);
    let listing = catalog.encryption().list_security_configurations(caller, &page)?;
    Ok(wire::GetSecurityConfigurationsResponse {
        security_configurations: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeleteSecurityConfigurationRequest,
) -> Result<Done> {
    catalog.encryption().delete_security_configuration(caller, &request.name).map(|()| Done {})
}

fn render(
    SecurityConfiguration { name, created_at, modes, .. }: SecurityConfiguration,
) -> wire::SecurityConfiguration {
    wire::SecurityConfiguration {
        name: Some(name),
        created_time_stamp: Some(created_at.convert()),
        encryption_configuration: Some(wire::EncryptionConfiguration {
            s3_encryption: modes.objects.convert(),
            cloud_watch_encryption: modes.logs.convert(),
            job_bookmarks_encryption: modes.bookmarks.convert(),
            data_quality_encryption: modes.data_quality.convert(),
        }),
    }
}
