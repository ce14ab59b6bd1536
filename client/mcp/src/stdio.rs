//! Standard input and output as a transport that answers every request.
//!
//! JSON allows some text that our parser refuses, such as half of a surrogate pair. `rmcp` drops
//! such a line in silence, and its sender would wait for ever. So each line is also checked here,
//! and a request that cannot be parsed gets an error. It is never repaired, since a tool would then
//! write other text than was sent.

use std::io;

use rmcp::{
    ErrorData, RoleServer,
    model::RequestId,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::{
        Transport,
        async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH},
    },
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::{
    io::{AsyncRead, Stdout},
    sync::mpsc,
    task::JoinSet,
};
use tokio_util::io::InspectReader;

type Incoming = RxJsonRpcMessage<RoleServer>;
type Outgoing = TxJsonRpcMessage<RoleServer>;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The fields that make a message a request. Serde skips the others without decoding them.
#[derive(Deserialize)]
struct Envelope<Id> {
    id: Id,
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

/// The error to send for `line`, if it is a request that `rmcp` will drop.
fn refusal(line: &[u8]) -> Option<Outgoing> {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let Err(error) = serde_json::from_slice::<Incoming>(line) else { return None };
    // `rmcp` itself answers a message that has the wrong shape.
    if error.is_data() {
        return None;
    }
    let is_request = serde_json::from_slice::<Envelope<IgnoredAny>>(line).is_ok();
    if !is_request {
        return None;
    }
    // The id itself may be the part that cannot be read.
    let envelope = serde_json::from_slice::<Envelope<RequestId>>(line).ok();
    let message = format!(
        "the request cannot be parsed ({error}): it must not contain invalid UTF-8, a lone surrogate or very deep nesting"
    );
    let id = envelope.map(|envelope| envelope.id);
    Some(Outgoing::error(ErrorData::parse_error(message, None), id))
}

/// Watches the input as it is read, and queues an error for each request that cannot be parsed.
struct LineChecker {
    /// The current line so far. It stops growing once it is longer than `rmcp` accepts.
    line: Vec<u8>,
    refusals: mpsc::UnboundedSender<Outgoing>,
}

impl LineChecker {
    fn inspect(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.line.len() <= DEFAULT_MAX_LINE_LENGTH {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.finish_line();
            }
        }
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        // `rmcp` itself answers a request that is too long.
        if line.len() <= DEFAULT_MAX_LINE_LENGTH
            && let Some(refusal) = refusal(&line)
        {
            // This fails only once the transport is gone.
            self.refusals.send(refusal).ok();
        }
    }
}

/// This process's standard input and output.
pub(crate) struct Stdio {
    inner: AsyncRwTransport<RoleServer, Box<dyn AsyncRead + Send + Unpin>, Stdout>,
    refusals: mpsc::UnboundedReceiver<Outgoing>,
    /// The refusals that are being written. They are tasks, since `receive` may be cancelled.
    sending: JoinSet<io::Result<()>>,
}

impl Stdio {
    pub(crate) fn new() -> Self {
        let (sender, refusals) = mpsc::unbounded_channel();
        let mut checker = LineChecker { line: Vec::new(), refusals: sender };
        let input = InspectReader::new(tokio::io::stdin(), move |bytes| checker.inspect(bytes));
        Self {
            inner: AsyncRwTransport::new_server(Box::new(input), tokio::io::stdout()),
            refusals,
            sending: JoinSet::new(),
        }
    }

    /// Sends the refusals that are still due.
    async fn flush_refusals(&mut self) {
        while let Ok(refusal) = self.refusals.try_recv() {
            self.sending.spawn(self.inner.send(refusal));
        }
        while self.sending.join_next().await.is_some() {}
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: Outgoing) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<Incoming> {
        loop {
            while self.sending.try_join_next().is_some() {}
            tokio::select! {
                biased;
                Some(refusal) = self.refusals.recv() => {
                    self.sending.spawn(self.inner.send(refusal));
                }
                message = self.inner.receive() => return message,
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.flush_refusals().await;
        self.inner.close().await
    }
}
