use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub fn config(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable("--tls-cert", certificate, &error))?;
    ensure!(!chain.is_empty(), "--tls-cert {} holds no PEM certificate.", certificate.display());
    let key =
        PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("--tls-key", key, &error))?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    Ok(config.context("--tls-cert and --tls-key cannot be used together")?.into())
}

/// The parser's own errors can quote a line of the key.
fn unreadable(flag: &str, file: &Path, error: &pem::Error) -> anyhow::Error {
    match error {
        pem::Error::Io(cause) => anyhow!("{flag} {} cannot be read: {cause}", file.display()),
        _ => anyhow!("{flag} {} is not in PEM form, or is encrypted.", file.display()),
    }
}
