use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Address, MAX_COLUMNS, SourceColumn, too_many};

/// A domain reads as its base type. A partition is part of its parent, and what the user cannot read is left out.
const COLUMNS: &str = "
    SELECT space.nspname::text, class.relname::text, class.relkind IN ('v', 'm'),
           coalesce(obj_description(class.oid, 'pg_class'), ''), field.attname::text,
           CASE WHEN kind.typtype = 'd' THEN format_type(kind.typbasetype, kind.typtypmod)
                ELSE format_type(field.atttypid, field.atttypmod) END,
           coalesce(col_description(class.oid, field.attnum), '')
    FROM pg_catalog.pg_attribute AS field
    JOIN pg_catalog.pg_class AS class ON class.oid = field.attrelid
    JOIN pg_catalog.pg_namespace AS space ON space.oid = class.relnamespace
    JOIN pg_catalog.pg_type AS kind ON kind.oid = field.atttypid
    WHERE class.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT class.relispartition
      AND field.attnum > 0 AND NOT field.attisdropped
      AND space.nspname <> 'information_schema' AND space.nspname NOT LIKE 'pg\\_%'
      AND has_column_privilege(class.oid, field.attnum, 'SELECT')
    ORDER BY 1, 2, field.attnum LIMIT $1";

pub(super) async fn columns(
    address: &Address,
    database: Option<&str>,
) -> Result<Vec<SourceColumn>, String> {
    let mut config = Config::new();
    config
        .host(&address.host)
        .port(address.port)
        .user(&address.user)
        .password(&address.password)
        .application_name("lakebinder");
    config.dbname(database.unwrap_or(&address.database));
    config.ssl_mode(if address.needs_tls { SslMode::Require } else { SslMode::Disable });
    let (client, connection) = config.connect(tls(address.needs_tls)?).await.map_err(cause)?;
    tokio::spawn(connection);
    if database.is_none() {
        return Ok(Vec::new());
    }
    let rows = client.query(COLUMNS, &[&(MAX_COLUMNS as i64 + 1)]).await.map_err(cause)?;
    if rows.len() > MAX_COLUMNS {
        Err(too_many())
    } else {
        rows.iter().map(column).collect::<Result<_, _>>().map_err(cause)
    }
}

fn column(row: &Row) -> Result<SourceColumn, tokio_postgres::Error> {
    Ok(SourceColumn {
        path: vec![row.try_get(0)?, row.try_get(1)?],
        is_view: row.try_get(2)?,
        table_comment: row.try_get(3)?,
        name: row.try_get(4)?,
        declared: row.try_get(5)?,
        comment: row.try_get(6)?,
    })
}

fn tls(is_used: bool) -> Result<MakeRustlsConnect, String> {
    let mut roots = RootCertStore::empty();
    if is_used {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

fn cause(error: tokio_postgres::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}
