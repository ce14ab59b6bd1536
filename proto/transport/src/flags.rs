//! The flags that every server has.

use std::{path::PathBuf, time::Duration};

use mirage_tls::{Identity, ServerTls};
use mirage_types::Result;

use crate::parse_seconds;

const DRAIN_DEADLINE: &str = "10";
const MAX_CALLS: &str = "4096";

/// Where a plane listens, how much it takes on, and how it stops.
#[derive(Clone, Debug, clap::Args)]
pub struct ServerFlags {
    /// HOST:PORT, or unix:PATH. Beyond loopback it needs authentication
    #[arg(long, env = "MIRAGE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7410")]
    pub listen: String,
    /// Its certificates.
    #[command(flatten)]
    pub tls: TlsFlags,
    /// HOST:PORT that serves only gRPC health checks, without TLS or authentication
    #[arg(long, env = "MIRAGE_HEALTH_LISTEN", value_name = "ADDR")]
    pub health_listen: Option<String>,
    /// Seconds to go on taking calls after SIGTERM, while load balancers notice
    #[arg(long, env = "MIRAGE_DRAIN_DELAY", value_name = "SECONDS", value_parser = parse_seconds, default_value = "0")]
    pub drain_delay: Duration,
    /// Seconds that running calls get after that
    #[arg(long, env = "MIRAGE_DRAIN_DEADLINE", value_name = "SECONDS", value_parser = parse_seconds, default_value = DRAIN_DEADLINE)]
    pub drain_deadline: Duration,
    /// Calls at once. One more is refused, and told when to come back
    #[arg(long, env = "MIRAGE_MAX_CALLS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..), default_value = MAX_CALLS)]
    pub max_calls: u32,
}

impl ServerFlags {
    /// Its socket file and its key, if it has them.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let socket = self.listen.strip_prefix("unix:").map(PathBuf::from);
        socket.into_iter().chain(self.tls.tls_key.clone()).collect()
    }
}

impl Default for ServerFlags {
    /// For a server that is given its listener, and reads none of the variables.
    fn default() -> Self {
        Self {
            listen: String::new(),
            tls: TlsFlags::default(),
            health_listen: None,
            drain_delay: Duration::ZERO,
            drain_deadline: parse_seconds(DRAIN_DEADLINE).unwrap_or_default(),
            max_calls: MAX_CALLS.parse().unwrap_or(u32::MAX),
        }
    }
}

/// A server's TLS files. They are read again when they change.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TlsFlags {
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "MIRAGE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, env = "MIRAGE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Admit only clients with a certificate from an authority in this PEM file
    #[arg(long, env = "MIRAGE_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub tls_client_ca: Option<PathBuf>,
}

impl TlsFlags {
    /// Reads the files, if any are named. `protocol` is `h2` or `http/1.1`.
    pub fn load(&self, protocol: &'static str) -> Result<Option<ServerTls>> {
        let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) else {
            return Ok(None);
        };
        let identity = Identity { certificate: certificate.clone(), key: key.clone() };
        ServerTls::new(identity, self.tls_client_ca.clone(), protocol).map(Some)
    }
}
