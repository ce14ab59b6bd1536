//! Authentication for a server that keeps no credentials: it asks the data plane.

use std::time::{Duration, Instant};

use mirage_sdk::Client;
use mirage_transport::auth::{Arrival, Caller, Credential, Gate};
use mirage_types::{Errno, Result};

/// How long an answer is reused. It only keeps strangers out: whatever a call does, the data plane
/// checks again, so a revoked token gains nothing from it.
const TRUSTED: Duration = Duration::from_secs(60);
const REMEMBERED: usize = 16_384;

/// Admits those whom the data plane knows.
pub struct AskingGate {
    data: Client,
    known: quick_cache::sync::Cache<Credential, (Instant, Caller)>,
}

impl AskingGate {
    /// A gate that asks through this client.
    pub fn new(data: Client) -> Self {
        Self { data, known: quick_cache::sync::Cache::new(REMEMBERED) }
    }
}

#[tonic::async_trait]
impl Gate for AskingGate {
    fn is_closed(&self) -> bool {
        true
    }

    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller> {
        let credential = arrival.credential()?.ok_or_else(|| {
            Errno::KeyRejected.because("the server needs a token: set MIRAGE_TOKEN")
        })?;
        if let Some((_, caller)) = self.known.get(&credential).filter(|it| it.0.elapsed() < TRUSTED)
        {
            return Ok(caller);
        }
        let identity = self.data.forwarding(arrival.headers).check_access(&[], None).await?;
        // A data plane without authentication takes anything for a credential.
        if identity.is_guest() || identity == mirage_types::Identity::operator() {
            return Err(Errno::KeyRejected.because("the data plane does not check this credential"));
        }
        let caller = Caller { identity: identity.into(), is_service: false };
        self.known.insert(credential, (Instant::now(), caller.clone()));
        Ok(caller)
    }
}
