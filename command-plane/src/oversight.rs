//! What the journal and an operator need of a running script.

use std::time::Duration;

use mirage_sdk::ExecGuard;

/// How often a script reports that it is alive. One that ends sooner makes no such call.
const PULSE: Duration = Duration::from_secs(1);

/// Resolves once somebody has cancelled the script. The store is asked, since the operator's call
/// may have reached any replica.
pub(crate) async fn cancellation(frame: &ExecGuard) {
    loop {
        tokio::time::sleep(PULSE).await;
        match frame.is_cancelled().await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::debug!(%error, "a script could not report"),
        }
    }
}
