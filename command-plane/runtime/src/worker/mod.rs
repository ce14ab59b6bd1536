//! Work that runs in a process of its own: the SQL engine, and the readers of documents and workbooks.
//!
//! Those libraries allocate what their input claims, recurse as deep as it nests, and never ask whether
//! to stop. In the server one bad file would take every script with it. A worker is this same program,
//! run again with none of its variables and one socket. It ends the moment that it passes the script's memory, and
//! is killed when the script stops. It reads files only by asking the script, so it has the script's
//! rights and sees its staged changes.
//!
//! `outside` is the script's side, and `inside` the worker's. The price is a few milliseconds for each
//! start, and one more copy of the bytes that are read.

mod inside;
mod loans;
mod messages;
mod outside;

pub use inside::{act_as_worker_if_asked, use_huge_pages};
pub use messages::{Job, parse_request};
pub use outside::start;
