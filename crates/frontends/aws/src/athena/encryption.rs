use lakebinder_model::{Encryption, EncryptionKind, Error, Result};

use super::wire;

const OPTIONS: [(&str, EncryptionKind); 3] = [
    ("SSE_S3", EncryptionKind::S3),
    ("SSE_KMS", EncryptionKind::Kms),
    ("CSE_KMS", EncryptionKind::ClientSideKms),
];

pub(super) fn parse(sent: Option<&wire::EncryptionConfiguration>) -> Result<Option<Encryption>> {
    let Some(sent) = sent else { return Ok(None) };
    let key = sent.kms_key.clone().filter(|it| !it.is_empty());
    match OPTIONS.iter().find(|it| it.0 == sent.encryption_option) {
        Some((_, kind)) if *kind == EncryptionKind::S3 || key.is_some() => {
            Encryption::new(*kind, key).map(Some)
        }
        _ => Err(Error::invalid("The EncryptionOption SSE_KMS or CSE_KMS needs a KmsKey.")),
    }
}

pub(super) fn render(encryption: Option<Encryption>) -> Option<wire::EncryptionConfiguration> {
    let Encryption { kind, kms_key, .. } = encryption?;
    let (option, _) = OPTIONS.iter().find(|it| it.1 == kind)?;
    Some(wire::EncryptionConfiguration { encryption_option: option.to_string(), kms_key })
}
