//! What the journal and an operator need of a running script.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use mirage_runtime::Writer;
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

/// `output`, with the bytes that it takes added to `size`.
pub(crate) fn measured(output: Writer, size: &Arc<AtomicU64>) -> Writer {
    let (stat, size) = (output.stat().clone(), size.clone());
    let write = move |bytes: Bytes| {
        let length = bytes.len() as u64;
        output.write(bytes)?;
        size.fetch_add(length, Relaxed);
        Ok(())
    };
    Writer::new(Box::new(write), stat)
}
