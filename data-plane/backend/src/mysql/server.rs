//! Connections to the server. All are read-only.

use std::path::PathBuf;

use mirage_types::{Access, Errno, Error, Result};
use mysql_async::{
    Conn, OptsBuilder, Pool, PoolConstraints, PoolOpts, SslOpts,
    prelude::{FromRow, Queryable},
};
use tokio::{runtime::Handle, time::timeout};

use crate::{
    address::Address,
    database::{TURN_TIMEOUT, readers_of},
    meter::{self, Cost},
    remote::{REPLY_TIMEOUT, one_line, root_cause},
    settings::switch,
};

const PORT: u16 = 3306;

/// Connections for listings, apart from the readers' so that slow readers do not hold up `ls`.
const FOR_CATALOG: usize = 2;

/// No mode changes what a statement means. A reader may pause for an hour.
const SETUP: [&str; 3] = [
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
    "SET SESSION sql_mode = '', time_zone = '+00:00', net_write_timeout = 3600, lock_wait_timeout = 10",
    "SET SESSION TRANSACTION READ ONLY",
];

pub(super) struct Server {
    /// What to call it in a message.
    name: String,
    listers: Pool,
    readers: Pool,
}

fn tls(address: &Address, access: &Access) -> Result<Option<SslOpts>> {
    let checks_name = switch(access, "check_host_name")?.unwrap_or(true);
    let Some(file) = access.options.get("ca_file") else {
        if !checks_name {
            return Err(Errno::Invalid.because("check_host_name can be off only with a ca_file"));
        }
        return Ok(address.is_secure(access)?.then(SslOpts::default));
    };
    let options = SslOpts::default()
        .with_root_certs(vec![PathBuf::from(file).into()])
        .with_disable_built_in_roots(true)
        .with_danger_skip_domain_validation(!checks_name);
    Ok(Some(options))
}

impl Server {
    pub(super) fn new(address: &Address, access: &Access) -> Result<Self> {
        mirage_tls::install_provider();
        let options = OptsBuilder::default()
            .ip_or_hostname(address.host.trim_matches(['[', ']']))
            .tcp_port(address.port.unwrap_or(PORT))
            .prefer_socket(false)
            .user(address.user.clone())
            .pass(access.secrets.get("password"))
            .ssl_opts(tls(address, access)?)
            .setup(SETUP.to_vec());
        let pool = |most: usize| {
            let limits = PoolConstraints::new(1, most).ok_or(Errno::Invalid)?;
            let pool = PoolOpts::default().with_constraints(limits);
            Ok::<_, Error>(Pool::new(options.clone().pool_opts(pool)))
        };
        Ok(Self {
            name: format!("MySQL at {}", address.server()),
            listers: pool(FOR_CATALOG)?,
            readers: pool(readers_of(access)?)?,
        })
    }

    /// Runs a small query whose values are texts.
    pub(super) async fn ask<T: FromRow + Send + 'static>(
        &self,
        query: &str,
        values: &[&str],
    ) -> Result<Vec<T>> {
        meter::add(Cost::Request("mysql", "catalog"));
        let ask = async {
            let rows: Vec<mysql_async::Row> =
                self.listers.get_conn().await?.exec(query, values.to_vec()).await?;
            Ok(rows)
        };
        let silence = |_| Errno::TimedOut.because(format_args!("no answer from {}", self.name));
        let rows = timeout(REPLY_TIMEOUT, ask).await.map_err(silence)?;
        let convert = |row| T::from_row_opt(row).map_err(|error| Errno::Io.because(error));
        rows.map_err(|error| self.explain(&error))?.into_iter().map(convert).collect()
    }

    pub(super) async fn reader(&self) -> Result<Reader> {
        meter::add(Cost::Request("mysql", "rows"));
        let Ok(connection) = timeout(TURN_TIMEOUT, self.readers.get_conn()).await else {
            let why = format_args!("{}: all connections for rows have stayed in use", self.name);
            return Err(Errno::Again.because(why));
        };
        let connection = connection.map_err(|error| self.explain(&error))?;
        Ok(Reader { connection: Some(connection), killer: self.listers.clone() })
    }

    pub(super) fn explain(&self, error: &mysql_async::Error) -> Error {
        let mysql_async::Error::Server(refusal) = error else {
            let cause = root_cause(error);
            let advice = match cause.contains("UnknownIssuer") {
                true => " (name its authority in the option ca_file)",
                false => "",
            };
            return Errno::Unreachable
                .because(format_args!("cannot reach {}: {cause}{advice}", self.name));
        };
        let errno = match refusal.code {
            // Access is denied to a database, the server, a table or a column.
            1044 | 1045 | 1142 | 1143 => Errno::AccessDenied,
            // Too many connections, or a lock.
            1040 | 1203 | 1205 | 1226 => Errno::Again,
            _ => Errno::Io,
        };
        errno.because(format_args!("{}: {}", self.name, one_line(&refusal.message)))
    }
}

/// A connection for rows. Unless it is finished, dropping it stops its statement on the server.
pub(super) struct Reader {
    connection: Option<Conn>,
    killer: Pool,
}

impl Reader {
    pub(super) fn connection(&mut self) -> Result<&mut Conn> {
        self.connection.as_mut().ok_or(Errno::Io.into())
    }

    pub(super) fn finish(mut self) {
        self.connection = None;
    }
}

impl Drop for Reader {
    /// The pool would read the rest of the rows. It gets the connection only once that is dead.
    fn drop(&mut self) {
        let (Some(connection), Ok(runtime)) = (self.connection.take(), Handle::try_current())
        else {
            return;
        };
        let killer = self.killer.clone();
        runtime.spawn(async move {
            let statement = format!("KILL CONNECTION {}", connection.id());
            let kill = async { killer.get_conn().await?.query_drop(statement).await };
            if let Ok(Err(error)) = timeout(REPLY_TIMEOUT, kill).await {
                tracing::info!(%error, "cannot stop a statement of MySQL");
            }
            drop(connection);
        });
    }
}
