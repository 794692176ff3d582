//! Where a connection leads, and whether the server may go there.
//!
//! Only the host, port, database, user, password and TLS mode are taken from it. A driver's other
//! options can name files and sockets on this machine, so none reaches one.

use std::collections::HashMap;
use std::str::FromStr;

use lakebinder_model::{ConnectionDefinition, Error, Result, excerpt};

/// A host, and its one port or all of them.
#[derive(Clone, Debug)]
pub struct DatabaseHost(String, Option<u16>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Engine {
    Postgres,
    Mysql,
}

/// Has no `Debug`, so that the password is never logged.
pub(super) struct Address {
    pub engine: Engine,
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: String,
    pub needs_tls: bool,
}

impl FromStr for DatabaseHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wrong = "expected one host, with or without a port, as in db.example.com:5432";
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| wrong)?)),
            None => (text, None),
        };
        let name = host
            .strip_prefix('[')
            .and_then(|inside| inside.strip_suffix(']'))
            .filter(|inside| inside.parse::<std::net::Ipv6Addr>().is_ok());
        let is_name = !host.is_empty()
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        name.or(is_name.then_some(host))
            .map(|name| Self(name.to_ascii_lowercase(), port))
            .ok_or(wrong)
    }
}

impl Address {
    pub fn of(connection: &ConnectionDefinition, allowed: &[DatabaseHost]) -> Result<Self> {
        if connection.connection_type != "JDBC" {
            return Err(Error::unsupported(&format!(
                "Connecting to a connection of type {}",
                connection.connection_type
            )));
        }
        let property = |key: &str| {
            connection.properties.get(key).map(String::as_str).filter(|value| !value.is_empty())
        };
        if let Some(key) =
            ["SECRET_ID", "ENCRYPTED_PASSWORD", "CUSTOM_JDBC_CERT", "CUSTOM_JDBC_CERT_STRING"]
                .into_iter()
                .find(|key| property(key).is_some())
        {
            return Err(Error::unsupported(&format!("The connection property {key}")));
        }
        let url = property("JDBC_CONNECTION_URL")
            .ok_or_else(|| Error::invalid("The connection needs a JDBC_CONNECTION_URL."))?;
        // The URL may hold a password, so no error quotes it.
        let malformed = || {
            Error::invalid(
                "JDBC_CONNECTION_URL must have the form jdbc:postgresql://host:port/database, or jdbc:mysql or jdbc:mariadb.",
            )
        };
        let (engine, default_port, rest) =
            match url.trim().split_once("://").ok_or_else(malformed)? {
                ("jdbc:postgresql", rest) => (Engine::Postgres, 5432, rest),
                ("jdbc:mysql" | "jdbc:mariadb", rest) => (Engine::Mysql, 3306, rest),
                _ => return Err(malformed()),
            };
        let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = base.split_once('/').unwrap_or((base, ""));
        let DatabaseHost(host, port) = authority.parse().map_err(|_| malformed())?;
        let port = port.unwrap_or(default_port);
        if !allowed
            .iter()
            .any(|DatabaseHost(own, only)| *own == host && only.is_none_or(|only| only == port))
        {
            return Err(Error::denied(format!(
                "The server may not connect to {}:{port}. Its --database-host settings say where it may.",
                excerpt(&host)
            )));
        }

        let options: HashMap<_, _> = form_urlencoded::parse(query.as_bytes())
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        let option = |key: &str| options.get(key).map(AsRef::as_ref);
        let basic = connection
            .authentication
            .as_ref()
            .and_then(|it| it.basic_authentication_credentials.as_ref());
        let user =
            property("USERNAME").or(basic.and_then(|it| it.username.as_deref())).or(option("user"));
        let password = property("PASSWORD")
            .or(basic.and_then(|it| it.password.as_deref()))
            .or(option("password"));
        let switches = [
            property("JDBC_ENFORCE_SSL"),
            option("ssl"),
            option("usessl"),
            option("requiressl"),
            option("sslmode"),
        ];
        let is_on = |value: &str| {
            ["true", "require", "verify", "trust"]
                .iter()
                .any(|start| value.to_lowercase().starts_with(start))
        };
        Ok(Self {
            engine,
            host,
            port,
            database: database.to_owned(),
            user: user
                .ok_or_else(|| Error::invalid("The connection needs a USERNAME."))?
                .to_owned(),
            password: password.unwrap_or_default().to_owned(),
            needs_tls: switches.into_iter().flatten().any(is_on),
        })
    }
}
