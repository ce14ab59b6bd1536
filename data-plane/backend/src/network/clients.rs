//! HTTP clients, made when they are first needed. They follow no redirect.

use mirage_retry::Retry;
use mirage_types::{Errno, Error, Result};
use reqwest::Client;
use tokio::sync::OnceCell;
use url::Url;

use crate::remote::{CONNECT_TIMEOUT, root_cause};

#[derive(Default)]
pub(crate) struct Clients {
    plain: OnceCell<Client>,
    /// Apart from `plain`, because loading the trusted roots takes longer than a request nearby.
    secure: OnceCell<Client>,
}

impl Clients {
    pub(crate) async fn get(&self, url: &Url) -> Result<&Client> {
        let secure = url.scheme() == "https";
        let build = move || {
            mirage_tls::install_provider();
            let builder = Client::builder()
                .user_agent(concat!("mirage/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(reqwest::redirect::Policy::none());
            let builder = if secure { builder } else { builder.tls_certs_only([]) };
            builder.build().map_err(|error| Errno::Io.because(root_cause(&error)))
        };
        let cell = if secure { &self.secure } else { &self.plain };
        cell.get_or_try_init(async || {
            tokio::task::spawn_blocking(build).await.map_err(|error| Errno::Io.because(error))?
        })
        .await
    }
}

/// Why a request to `origin` got no reply. With no error, it has timed out.
pub(crate) fn explain(error: Option<reqwest::Error>, origin: &str) -> (Error, Retry) {
    match error {
        Some(error) if error.is_connect() => {
            let cause = format!("cannot reach {origin}: {}", root_cause(&error));
            (Errno::Unreachable.because(cause), Retry::Unreachable)
        }
        Some(error) => (Errno::Io.because(root_cause(&error)), Retry::Transient),
        None => (Errno::TimedOut.because(format_args!("no answer from {origin}")), Retry::TimedOut),
    }
}
