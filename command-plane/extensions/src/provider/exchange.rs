//! A call that streams both ways, for blocking code. A second thread sends, so that neither side can
//! wait for the other for ever.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use mirage_proto::{Link, from_status};
use mirage_runtime::{Budget, Errno, Error, Result, Stop};
use mirage_types::{Printable, ProviderEndpoint};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Response, Status, Streaming};

use super::connection::connect;

/// The most that gRPC libraries take in one message, unless they are told otherwise.
pub(crate) const MAX_MESSAGE: usize = 4 << 20;

/// The most characters of a provider's complaint that are passed on.
const MAX_COMPLAINT: usize = 1000;

/// What the sending thread tells the reading one.
#[derive(Default)]
struct Progress {
    has_sent: AtomicBool,
    failure: Mutex<Option<Error>>,
}

/// The sending half.
pub(crate) struct Requests<T> {
    /// It is stopped when the call ends.
    pub(crate) budget: Budget,
    sender: mpsc::Sender<T>,
    progress: Arc<Progress>,
}

impl<T> Requests<T> {
    pub(crate) fn send(&self, request: T) -> Result<()> {
        self.budget.block_on(self.sender.send(request))?.map_err(|_| Stop::Cancelled)?;
        self.progress.has_sent.store(true, Relaxed);
        Ok(())
    }
}

/// The reading half's view of the sending thread. Dropping it stops that thread.
struct Watch {
    sending: Budget,
    progress: Arc<Progress>,
    idle_timeout: Duration,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.sending.stop(Stop::Cancelled);
    }
}

/// A provider does not choose the errno: `ENOENT` or `EKEYREJECTED` would blame the caller.
fn failure(status: &Status) -> Error {
    let error = from_status(status);
    let errno = match error.errno() {
        _ if status.code() == Code::InvalidArgument => Errno::Invalid,
        Errno::TimedOut => Errno::TimedOut,
        _ if status.code() == Code::Unavailable => Errno::Unreachable,
        _ => Errno::Io,
    };
    let complaint: String = error.to_string().chars().take(MAX_COMPLAINT).collect();
    errno.because(format_args!("the provider failed: {}", Printable(&complaint))).into()
}

impl Watch {
    /// Waits for an answer, for as long as requests are still going out.
    async fn until_idle<T>(&self, answer: impl Future<Output = Result<T, Status>>) -> Result<T> {
        let mut answer = pin!(answer);
        loop {
            self.progress.has_sent.store(false, Relaxed);
            if let Ok(answer) = tokio::time::timeout(self.idle_timeout, &mut answer).await {
                return answer.map_err(|status| failure(&status));
            }
            if !self.progress.has_sent.load(Relaxed) {
                let seconds = self.idle_timeout.as_secs_f64();
                let cause = format!("the provider was silent for {seconds} s");
                return Err(Errno::TimedOut.because(cause).into());
            }
        }
    }

    /// Blocks until the answer comes, the call is idle for too long, or sending stops.
    fn wait<T>(&self, answer: impl Future<Output = Result<T, Status>>) -> Result<T> {
        let budget = Budget::current().unwrap_or_else(|| self.sending.clone());
        let answer = budget.block_on(async {
            tokio::select! {
                biased;
                answer = Box::pin(self.until_idle(answer)) => answer,
                why = self.sending.stopped() => Err(why.into()),
            }
        })?;
        // A provider that was sent half of its input may well have answered as if that were all.
        if let Some(error) = self.progress.failure.lock().clone() {
            return Err(error);
        }
        answer
    }
}

/// A call in progress. Dropping it cancels the call.
pub(crate) struct Exchange<T> {
    replies: Streaming<T>,
    watch: Watch,
}

impl<T> Exchange<T> {
    /// Starts `call`, whose requests `feed` sends. It fails once no byte has moved for `idle_timeout`.
    pub(crate) fn open<R: Send + 'static>(
        endpoint: &ProviderEndpoint,
        idle_timeout: Option<Duration>,
        feed: impl FnOnce(&Requests<R>) -> Result<()> + Send + 'static,
        call: impl AsyncFnOnce(Link, ReceiverStream<R>) -> Result<Response<Streaming<T>>, Status>,
    ) -> Result<Self> {
        let budget = Budget::current().ok_or(Stop::Cancelled)?.child();
        budget.store_writes()?;
        let link = budget.block_on(async { connect(endpoint) })?;
        let link =
            link.map_err(|error| Errno::Io.because(error.about("cannot call the provider")))?;
        let (sender, receiver) = mpsc::channel(2);
        let progress = Arc::<Progress>::default();
        let requests = Requests { budget: budget.clone(), sender, progress: progress.clone() };
        let watch = Watch {
            sending: budget,
            progress,
            idle_timeout: idle_timeout.unwrap_or(Duration::MAX),
        };
        watch.sending.spawn(move || {
            match feed(&requests) {
                Ok(()) | Err(Error::Stop(_)) => {}
                Err(error) => {
                    *requests.progress.failure.lock() = Some(error);
                    requests.budget.stop(Stop::Cancelled);
                }
            }
            Ok(())
        })?;
        let replies = watch.wait(call(link, ReceiverStream::new(receiver)))?.into_inner();
        Ok(Self { replies, watch })
    }

    /// The next reply that `matters`. The others are dropped, and count as silence. `None` says that
    /// the call has ended well.
    pub(crate) fn next_where(&mut self, matters: impl Fn(&T) -> bool) -> Result<Option<T>> {
        let reply = self.watch.wait(async {
            loop {
                match self.replies.message().await? {
                    // Replies that are buffered come without a wait, which would starve the timer.
                    Some(reply) if !matters(&reply) => tokio::task::coop::consume_budget().await,
                    reply => return Ok(reply),
                }
            }
        })?;
        self.watch.sending.check()?;
        Ok(reply)
    }
}
