//! Calls a running server's `lakebinder` service and its Athena, with the usual `AWS_*` variables.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::body::{Body, to_bytes};
use axum::http::{Request, Uri};
use hyper_util::rt::TokioIo;
use lakebinder_aws::{AccessKey, shapes, sign};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::keys::variable;

const LONGEST_CALL: Duration = Duration::from_secs(60);
const MOST_REPLY_BYTES: usize = 64 << 20;

pub const HELP: &str = "\
The server and the key come from AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY,
AWS_SESSION_TOKEN, AWS_REGION and AWS_CA_BUNDLE. `eval \"$(lakebinder env)\"` sets them for root.";

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON instead
    #[arg(long, global = true, env = "LAKEBINDER_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
}

impl Output {
    pub fn print<T: Serialize>(
        &self,
        reply: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(reply)? } else { for_people(reply) };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}

pub struct Client {
    endpoint: Uri,
    key: AccessKey,
    token: Option<String>,
    region: String,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        let required = |name| {
            variable(name)?.with_context(|| {
                format!("{name} is not set. `eval \"$(lakebinder env)\"` sets it.")
            })
        };
        let endpoint = required("AWS_ENDPOINT_URL")?.parse::<Uri>().ok();
        Ok(Self {
            endpoint: endpoint
                .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
                .context("AWS_ENDPOINT_URL must be an http:// or https:// URL.")?,
            key: AccessKey {
                id: required("AWS_ACCESS_KEY_ID")?,
                secret: required("AWS_SECRET_ACCESS_KEY")?,
            },
            token: variable("AWS_SESSION_TOKEN")?,
            region: variable("AWS_REGION")?
                .or(variable("AWS_DEFAULT_REGION")?)
                .unwrap_or_else(|| "us-east-1".into()),
        })
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        operation: &str,
        request: &impl Serialize,
    ) -> Result<T> {
        self.call_service(
            shapes::SERVICE,
            &format!("{}{operation}", shapes::TARGET_PREFIX),
            request,
        )
    }

    pub fn call_athena(
        &self,
        operation: &str,
        request: &serde_json::Value,
    ) -> Result<serde_json::Value> {
        self.call_service("athena", &format!("AmazonAthena.{operation}"), request)
    }

    fn call_service<T: DeserializeOwned>(
        &self,
        service: &str,
        target: &str,
        request: &impl Serialize,
    ) -> Result<T> {
        let request = self.signed(service, target, serde_json::to_vec(request)?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let exchange = runtime
            .block_on(async { tokio::time::timeout(LONGEST_CALL, self.send(request)).await? });
        let (is_success, body) =
            exchange.with_context(|| format!("The server at {} does not answer", self.host()))?;
        let foreign = || anyhow!("What answers at {} is not lakebinder.", self.host());
        if is_success {
            return serde_json::from_slice(&body).map_err(|_| foreign());
        }
        let error: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        bail!("{}", printable(error["Message"].as_str().ok_or_else(foreign)?))
    }

    /// Without any user name and password in the URL.
    fn host(&self) -> &str {
        self.endpoint
            .authority()
            .and_then(|authority| authority.as_str().rsplit('@').next())
            .unwrap_or_default()
    }

    fn signed(&self, service: &str, target: &str, body: Vec<u8>) -> Result<Request<Body>> {
        let mut request = Request::post(self.endpoint.path())
            .header("host", self.host())
            .header("content-type", "application/x-amz-json-1.1")
            .header("user-agent", concat!("lakebinder/", env!("CARGO_PKG_VERSION")))
            .header("x-amz-target", target);
        if let Some(token) = &self.token {
            request = request.header("x-amz-security-token", token);
        }
        let unusable = "An AWS_* variable holds a character that a request cannot carry";
        let (mut head, ()) = request.body(()).context(unusable)?.into_parts();
        sign(&mut head, &body, &self.key, &self.region, service).context(unusable)?;
        Ok(Request::from_parts(head, body.into()))
    }

    async fn send(&self, request: Request<Body>) -> Result<(bool, Vec<u8>)> {
        let is_tls = self.endpoint.scheme_str() == Some("https");
        let host = self.endpoint.host().unwrap_or_default().trim_matches(['[', ']']);
        let stream = TcpStream::connect((
            host,
            self.endpoint.port_u16().unwrap_or(if is_tls { 443 } else { 80 }),
        ))
        .await?;
        if !is_tls {
            return exchange(stream, request).await;
        }
        let connector = tokio_rustls::TlsConnector::from(Arc::new(tls_config()?));
        exchange(connector.connect(ServerName::try_from(host.to_owned())?, stream).await?, request)
            .await
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Body>,
) -> Result<(bool, Vec<u8>)> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status.is_success(), to_bytes(Body::new(body), MOST_REPLY_BYTES).await?.into()))
}

fn tls_config() -> Result<ClientConfig> {
    let certificates = match variable("AWS_CA_BUNDLE")? {
        Some(file) => CertificateDer::pem_file_iter(&file)
            .and_then(Iterator::collect)
            .with_context(|| format!("AWS_CA_BUNDLE {file} cannot be read"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    let builder = ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// Other users wrote some of what is printed, and it must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Rows in aligned columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()))
            .collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// From `DATABASE.TABLE` or `ACCOUNT:DATABASE.TABLE`.
pub fn table_name(table: &str) -> Result<lakebinder_aws::shapes::TableName> {
    let (catalog_id, names) = match table.split_once(':') {
        Some((account, names)) if account.bytes().all(|byte| byte.is_ascii_digit()) => {
            (Some(account.to_owned()), names)
        }
        _ => (None, table),
    };
    let (database, name) = names.split_once('.').context("Name the table as DATABASE.TABLE.")?;
    Ok(lakebinder_aws::shapes::TableName {
        catalog_id,
        database_name: database.to_owned(),
        table_name: name.to_owned(),
    })
}
