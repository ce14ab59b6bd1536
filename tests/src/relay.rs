//! A TCP relay, which counts what clients send, and can delay their requests or cut their connections.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::Notify,
    task::{AbortHandle, JoinSet},
};

use crate::runtime::{RUNTIME, block_on};

/// A relay to one server. It stops on drop.
pub struct Relay {
    address: String,
    state: Arc<State>,
    task: AbortHandle,
}

#[derive(Default)]
struct State {
    asked: AtomicU64,
    answered: AtomicU64,
    round_trips: AtomicU64,
    cut: Notify,
    delay: Duration,
}

/// Copies bytes, and holds each piece back for as long as `pause` says.
async fn pass(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    count: &AtomicU64,
    pause: impl Fn() -> Duration,
) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        let size = from.read(&mut buffer).await?;
        if size == 0 {
            return Ok(());
        }
        count.fetch_add(size as u64, SeqCst);
        let pause = pause();
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        to.write_all(&buffer[..size]).await?;
    }
}

async fn relay(mut client: TcpStream, server: String, state: Arc<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    // In HTTP/1.1, a request starts with the first bytes after an answer.
    let is_answered = AtomicBool::new(true);
    let asking = || {
        if !is_answered.swap(false, SeqCst) {
            return Duration::ZERO;
        }
        state.round_trips.fetch_add(1, SeqCst);
        state.delay
    };
    let answering = || {
        is_answered.store(true, SeqCst);
        Duration::ZERO
    };
    tokio::select! {
        ended = pass(from_client, to_server, &state.asked, asking) => ended,
        ended = pass(from_server, to_client, &state.answered, answering) => ended,
        () = state.cut.notified() => Ok(()),
    }
}

impl Relay {
    /// Listens on a free port, and relays to the server at `HOST:PORT`.
    pub fn to(server: &str) -> Self {
        Self::at("127.0.0.1:0", server)
    }

    /// The same on a loopback address of the caller's choice.
    pub fn at(address: &str, server: &str) -> Self {
        Self::start(address, server, Duration::ZERO)
    }

    /// Adds `delay` to each HTTP/1.1 request. The rest of its body, and its answer, pass at once.
    pub fn delaying(server: &str, delay: Duration) -> Self {
        Self::start("127.0.0.1:0", server, delay)
    }

    fn start(address: &str, server: &str, delay: Duration) -> Self {
        let listener = block_on(TcpListener::bind(address)).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(State { delay, ..State::default() });
        let server = server.to_owned();
        let shared = state.clone();
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, server.clone(), shared.clone()));
            }
        });
        Self { address, state, task: task.abort_handle() }
    }

    /// Its `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The bytes that clients have sent.
    pub fn asked(&self) -> u64 {
        self.state.asked.load(SeqCst)
    }

    /// The bytes that the server has sent.
    pub fn answered(&self) -> u64 {
        self.state.answered.load(SeqCst)
    }

    /// How often a client has begun to send after the server had spoken.
    pub fn round_trips(&self) -> u64 {
        self.state.round_trips.load(SeqCst)
    }

    /// Closes the connections that are open now.
    pub fn cut(&self) {
        self.state.cut.notify_waiters();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}
