use std::collections::HashMap;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, Row, SslOpts};

use super::{Address, MAX_COLUMNS, SourceColumn, too_many};

const TABLES: &str = "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = DATABASE()";
const COLUMNS: &str = "
    SELECT table_name, column_name, column_type, column_comment FROM information_schema.columns
    WHERE table_schema = DATABASE() ORDER BY CAST(table_name AS BINARY), ordinal_position";

pub(super) async fn columns(
    address: &Address,
    database: Option<&str>,
) -> Result<Vec<SourceColumn>, String> {
    let options = OptsBuilder::default()
        .ip_or_hostname(&address.host)
        .tcp_port(address.port)
        .user(Some(&address.user))
        .pass(Some(&address.password))
        .db_name(database.or(Some(&address.database)).filter(|name| !name.is_empty()))
        // Otherwise the driver would move to a socket that the server names.
        .prefer_socket(false)
        .ssl_opts(address.needs_tls.then(SslOpts::default));
    let cause = |error: mysql_async::Error| error.to_string();
    let mut connection = Conn::new(options).await.map_err(cause)?;
    let (mut tables, mut rows) = (Vec::new(), Vec::new());
    if database.is_some() {
        tables = connection
            .query_map(format!("{TABLES} LIMIT {MAX_COLUMNS}"), texts::<3>)
            .await
            .map_err(cause)?;
        rows = connection
            .query_map(format!("{COLUMNS} LIMIT {}", MAX_COLUMNS + 1), texts::<4>)
            .await
            .map_err(cause)?;
    }
    connection.disconnect().await.map_err(cause)?;
    if rows.len() > MAX_COLUMNS {
        return Err(too_many());
    }
    let tables: HashMap<_, _> = tables
        .into_iter()
        .map(|[name, kind, comment]| (name, (kind.contains("VIEW"), comment)))
        .collect();
    let column = |[table, name, declared, comment]: [String; 4]| {
        let (is_view, table_comment) = tables.get(&table).cloned().unwrap_or_default();
        // A view's comment is always the word VIEW.
        SourceColumn {
            path: vec![table],
            is_view,
            table_comment: if is_view { String::new() } else { table_comment },
            name,
            declared,
            comment,
        }
    };
    Ok(rows.into_iter().map(column).collect())
}

fn texts<const N: usize>(mut row: Row) -> [String; N] {
    std::array::from_fn(|position| row.take_opt(position).and_then(Result::ok).unwrap_or_default())
}
