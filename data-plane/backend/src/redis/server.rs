//! One connection to the server, which is made again when it breaks.

use std::path::Path;

use mirage_retry::{Backoff, Retry};
use mirage_types::{Access, Errno, Error, Result};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ErrorKind, FromRedisValue,
    IntoConnectionInfo, RedisConnectionInfo, RedisError, TlsCertificates,
    aio::MultiplexedConnection,
};
use tokio::sync::Mutex;

use crate::{
    address::Address,
    meter::{self, Cost},
    remote::{CONNECT_TIMEOUT, REPLY_TIMEOUT, one_line},
};

const PORT: u16 = 6379;

pub(super) struct Server {
    /// What to call it in a message.
    name: String,
    client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
}

fn client(address: &Address, access: &Access) -> Result<Client> {
    let invalid = |error: RedisError| Errno::Invalid.because(error);
    let host = address.host.trim_matches(['[', ']']).to_owned();
    let port = address.port.unwrap_or(PORT);
    let ca_file = access.options.get("ca_file");
    let place = if address.scheme == "rediss" || ca_file.is_some() || address.is_secure(access)? {
        mirage_tls::install_provider();
        ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
    } else {
        ConnectionAddr::Tcp(host, port)
    };
    let number = address.split_path().0.parse().map_err(|error| Errno::Invalid.because(error))?;
    let mut settings = RedisConnectionInfo::default().set_db(number);
    if let Some(user) = &address.user {
        settings = settings.set_username(user);
    }
    if let Some(password) = access.secrets.get("password") {
        settings = settings.set_password(password);
    }
    let info = place.into_connection_info().map_err(invalid)?.set_redis_settings(settings);
    let Some(file) = ca_file else { return Client::open(info).map_err(invalid) };
    let root_cert = Some(mirage_tls::authorities_as_pem(Path::new(file))?);
    Client::build_with_tls(info, TlsCertificates { client_tls: None, root_cert }).map_err(invalid)
}

impl Server {
    pub(super) fn new(address: &Address, access: &Access) -> Result<Self> {
        let name = format!("Redis at {}", address.server());
        Ok(Self { name, client: client(address, access)?, connection: Mutex::default() })
    }

    async fn connection(&self) -> Result<MultiplexedConnection, RedisError> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        let made = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(current.insert(made).clone())
    }

    /// Sends a command that is safe to repeat.
    pub(super) async fn ask<T: FromRedisValue>(&self, operation: &str, command: &Cmd) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            meter::add(Cost::Request("redis", operation));
            let (error, retry) = match self.connection().await {
                Ok(mut connection) => match command.query_async(&mut connection).await {
                    Ok(reply) => return Ok(reply),
                    Err(error) if error.is_timeout() => (error, Retry::TimedOut),
                    Err(error) => (error, Retry::Transient),
                },
                Err(error) => (error, Retry::Unreachable),
            };
            if !error.is_io_error() {
                return Err(self.explain(&error));
            }
            *self.connection.lock().await = None;
            if !backoff.wait(retry).await {
                return Err(self.explain(&error));
            }
        }
    }

    fn explain(&self, error: &RedisError) -> Error {
        let words = one_line(&error.to_string());
        let errno = match error.code().unwrap_or_default() {
            _ if error.is_io_error() => {
                return Errno::Unreachable
                    .because(format_args!("cannot reach {}: {words}", self.name));
            }
            _ if error.kind() == ErrorKind::AuthenticationFailed => Errno::AccessDenied,
            "NOAUTH" | "NOPERM" | "WRONGPASS" => Errno::AccessDenied,
            "READONLY" => Errno::ReadOnly,
            "OOM" => Errno::NoSpace,
            "MOVED" | "CROSSSLOT" => {
                return Errno::Unsupported.because("Redis in cluster mode cannot be mounted");
            }
            _ => Errno::Io,
        };
        errno.because(format_args!("{}: {words}", self.name))
    }
}
