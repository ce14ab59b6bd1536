//! Where the server is, and how to be let in. No message here repeats any part of the URL but its hosts.

use std::{path::PathBuf, time::Duration};

use mirage_tls::{Trust, client_config};
use mirage_types::{Errno, Error, Result};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

/// How long a server that has stopped acknowledging packets is waited for.
const ACK_TIMEOUT: Duration = Duration::from_secs(6);

/// A PostgreSQL server, as a source or as the store.
pub struct PostgresServer {
    config: Config,
    password_file: Option<PathBuf>,
    /// Makes its TLS connections.
    pub tls: MakeRustlsConnect,
    /// What to call it in a message.
    pub name: String,
}

fn invalid(why: &str) -> Error {
    Errno::Invalid.because(why)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => crate::address::is_loopback(name),
        Host::Unix(_) => true,
    }
}

/// Whose certificates a URL accepts.
#[derive(Debug, Default)]
pub(super) struct Roots {
    /// Its `sslrootcert`, in place of the system's authorities.
    file: Option<PathBuf>,
    /// Whether it has `verify-ca`. That counts only with a file: anyone can get a certificate for some name
    /// from a public authority.
    takes_any_name: bool,
}

/// The settings in a URL.
pub(super) fn parse(url: &str) -> Result<(Config, Roots)> {
    let malformed = || {
        invalid(
            "expected postgres://USER@HOST:PORT/DATABASE?OPTIONS, with known options and special characters percent-encoded",
        )
    };
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    // After a second `@`, or a `?` before the first, a part of the password would be taken for more.
    if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", _)))
        || url.matches('@').count() > 1
        || query.contains('@')
    {
        return Err(malformed());
    }
    let mut mode = None;
    let mut roots = Roots::default();
    let mut rest = Vec::new();
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=') {
            Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
            Some(("sslmode", "prefer")) => mode = Some(SslMode::Prefer),
            Some(("sslmode", name @ ("require" | "verify-ca" | "verify-full"))) => {
                roots.takes_any_name = name == "verify-ca";
                mode = Some(SslMode::Require);
            }
            Some(("sslmode", _)) => {
                return Err(invalid(
                    "sslmode must be verify-full, verify-ca, require, prefer or disable",
                ));
            }
            Some(("sslrootcert", "system")) => {}
            Some(("sslrootcert", file)) => {
                let file = percent_encoding::percent_decode_str(file).decode_utf8_lossy();
                roots.file = Some(PathBuf::from(&*file));
            }
            Some(("sslcert" | "sslkey", _)) => {
                return Err(invalid("client certificates (sslcert, sslkey) are not supported"));
            }
            _ => rest.push(option),
        }
    }
    let mut config: Config =
        format!("{base}?{}", rest.join("&")).parse().map_err(|_| malformed())?;
    if config.get_hosts().is_empty() {
        return Err(malformed());
    }
    let is_private = roots.file.is_none() && config.get_hosts().iter().all(is_local);
    config.ssl_mode(mode.unwrap_or(if is_private { SslMode::Disable } else { SslMode::Require }));
    Ok((config, roots))
}

fn connector(roots: &Roots, mode: SslMode) -> Result<MakeRustlsConnect> {
    let config = match &roots.file {
        Some(file) => {
            let trust =
                if roots.takes_any_name { Trust::FileForAnyName(file) } else { Trust::File(file) };
            client_config(trust)
                .map_err(|it| it.about(format_args!("sslrootcert {}", file.display())))?
        }
        None if mode == SslMode::Disable => client_config(Trust::Nobody)?,
        None => client_config(Trust::System)?,
    };
    Ok(MakeRustlsConnect::new(config))
}

impl PostgresServer {
    /// Reads a URL, and the certificates that it calls for. This blocks.
    pub fn new(url: &str, password: Option<&str>, password_file: Option<PathBuf>) -> Result<Self> {
        let (mut config, roots) = parse(url)?;
        if let Some(password) = password {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("mirage");
        }
        config
            .connect_timeout(ACK_TIMEOUT / 2)
            .tcp_user_timeout(ACK_TIMEOUT)
            .keepalives_idle(ACK_TIMEOUT / 2)
            .keepalives_interval(Duration::from_secs(1));
        let name = |(index, host): (usize, &Host)| match host {
            Host::Tcp(name) => {
                let ports = config.get_ports();
                format!("{name}:{}", ports.get(index).or(ports.first()).unwrap_or(&5432))
            }
            Host::Unix(directory) => directory.display().to_string(),
        };
        let hosts: Vec<_> = config.get_hosts().iter().enumerate().map(name).collect();
        Ok(Self {
            name: format!("PostgreSQL at {}", hosts.join(",")),
            tls: connector(&roots, config.get_ssl_mode())?,
            password_file,
            config,
        })
    }

    /// What to add to the cause of a failed connection, if a setting would mend it.
    pub fn advice(cause: &str) -> &'static str {
        if cause.contains("UnknownIssuer") {
            " (RDS and Cloud SQL have authorities of their own: add ?sslrootcert=FILE to the URL)"
        } else if cause.contains("not valid for") || cause.contains("NotValidForName") {
            " (to check only who signed it, use sslmode=verify-ca with sslrootcert)"
        } else {
            ""
        }
    }

    /// Of several hosts, takes only the primary.
    #[must_use]
    pub fn for_writing(mut self) -> Self {
        self.config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        self
    }

    /// The settings for a new connection. The password's file is read each time, so it can be rotated.
    pub fn config(&self) -> Result<Config> {
        let mut config = self.config.clone();
        if let Some(file) = &self.password_file {
            let text = std::fs::read_to_string(file).map_err(|error| {
                Error::from(error).about(format_args!("the password file {}", file.display()))
            })?;
            config.password(text.trim_end_matches(['\r', '\n']));
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_beyond_this_machine_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://me@127.0.0.1/db", SslMode::Disable),
            ("postgres://me@%2Frun%2Fpostgresql/db", SslMode::Disable),
            ("postgres://me@localhost/db?sslrootcert=/ca.pem", SslMode::Require),
            ("postgres://me@localhost,db.example/db", SslMode::Require),
            ("postgresql://db.example/db?user=me&sslmode=disable", SslMode::Disable),
            ("postgres://me@[::1]/db?sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(parse(url).unwrap().0.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "mysql://me:hunter2@host/db",
            "postgres://me:a@hunter2@host/db",
            "postgres://me:hunter2",
            "postgres://me:a?hunter2=b@host/db",
            "postgres://me:hunter2@host/db?sslmode=maybe",
            "host=db password=hunter2",
        ] {
            assert!(!parse(url).unwrap_err().to_string().contains("hunter2"), "{url}");
        }
    }
}
