//! What a script and its worker tell each other.

use std::{io, sync::Arc};

use mirage_types::{Entry, Errno, Range, Selection, Stat};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Channel, Error, Found, Inputs, Limit, Limits, Output, Result, Stop};

/// The name under which the program is run as a worker.
pub(super) const WORKER: &str = "mirage-worker";

/// One kind of work.
pub struct Job {
    /// What does it, as a message would call that: "the SQL engine".
    pub name: &'static str,
    /// Does it for a request in JSON, which [`parse_request`] reads.
    pub run: fn(&str, Arc<dyn Inputs>, &mut Output) -> Result<()>,
}

/// The request that [`start`](super::start) was given.
pub fn parse_request<T: DeserializeOwned>(request: &str) -> Result<T> {
    serde_json::from_str(request).map_err(Error::fatal)
}

/// The one message to a worker.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) job: String,
    pub(super) request: String,
    /// The script's, less what it holds already.
    pub(super) limits: Limits,
}

/// A message from a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// This many bytes of output follow.
    Output(usize),
    Note(String),
    /// What it holds now, in bytes.
    Usage {
        memory: u64,
        scratch: u64,
    },
    /// It comes with a socket for the answer.
    Call(Call),
    End(Result<(), Failure>),
}

/// A method of [`Inputs`].
#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Find { name: String },
    Below { name: String, max_depth: Option<u32> },
    Range { name: String, seen: Option<Stat>, range: Range },
    Select { name: String, selection: Selection },
    Borrow { name: String, seen: Stat },
}

/// A part of the answer to a call. The last is `End` or `Failed`, so that a stream that is cut shows.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Found(Found),
    Entries(Vec<Entry>),
    Opened(Stat),
    /// This many bytes of the file follow.
    Bytes(usize),
    /// It comes with a descriptor. The worker replies with the number of bytes that it has read, when it ends.
    Lent(mirage_loan::Stamp),
    End,
    Failed(Failure),
}

/// An [`Error`] on its way to the other process.
#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    File { errno: String, cause: String },
    Fatal(String),
    Limit(Limit),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::File(error) => {
                Self::File { errno: error.errno().name().to_owned(), cause: error.to_string() }
            }
            Error::Stop(Stop::Limit(limit, _)) => Self::Limit(limit),
            other => Self::Fatal(other.to_string()),
        }
    }
}

impl Failure {
    /// `exceeded` stops whatever must stop for a limit.
    pub(super) fn into_error(self, exceeded: impl FnOnce(Limit) -> Stop) -> Error {
        match self {
            Self::File { errno, cause } => {
                Errno::from_name(&errno).unwrap_or(Errno::Io).because(cause).into()
            }
            Self::Fatal(message) => Error::fatal(message),
            Self::Limit(limit) => exceeded(limit).into(),
        }
    }
}

/// Sends a message, and the bytes that it announces.
pub(super) fn send_with_bytes(
    channel: &Channel,
    message: &impl Serialize,
    bytes: &[u8],
) -> io::Result<()> {
    channel.send(message, &[])?;
    channel.send_bytes(bytes)
}
