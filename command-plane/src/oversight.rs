//! What the journal and an operator need of a running script.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use mirage_runtime::{Result, Sink, Writer};
use mirage_sdk::Frame;

/// How often a script reports that it is alive. One that ends sooner makes no such call.
const PULSE: Duration = Duration::from_secs(1);

/// Resolves once somebody has cancelled the script. The store is asked, since the operator's call
/// may have reached any replica.
pub(crate) async fn cancellation(frame: &Frame) {
    loop {
        tokio::time::sleep(PULSE).await;
        match frame.is_cancelled().await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) => tracing::debug!(%error, "a script could not report"),
        }
    }
}

/// One of the two outputs that a script starts with.
struct CallerOutput {
    output: Writer,
    size: Arc<AtomicU64>,
}

impl Sink for CallerOutput {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let length = bytes.len() as u64;
        self.output.write(bytes)?;
        self.size.fetch_add(length, Relaxed);
        Ok(())
    }

    fn goes_to_caller(&self) -> bool {
        true
    }
}

/// The caller's `output`, with the bytes that it takes added to `size`.
pub(crate) fn measured(output: Writer, size: &Arc<AtomicU64>) -> Writer {
    let stat = output.stat().clone();
    Writer::new(Box::new(CallerOutput { output, size: size.clone() }), stat)
}
