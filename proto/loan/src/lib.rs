//! Lending an open file from the data plane to a command plane on the same machine.
//!
//! Sending a large file of a mounted directory over gRPC copies it three times. With a loan, the reader
//! copies it once, out of the page cache.
//!
//! 1. The reader listens on a Unix socket, and puts the socket's [`Ticket`] in its `Read` request.
//! 2. The data plane checks the request as it checks any other, and sends the first bytes over gRPC.
//! 3. It connects to the socket, passes the descriptor, and waits.
//! 4. The reader reads for as long as the file stays as it was, and then says how many bytes it took, and their checksum.
//! 5. The data plane sends the rest over gRPC, if that is wanted. So it alone decides what a changed file means.
//!
//! A descriptor allows more than reading, such as a change of mode. So it goes only to a process of the same
//! user in the same mount namespace, which could open the file itself. Everyone else gets all the bytes over
//! gRPC, and so does everyone on a system other than Linux.

mod borrower;
mod lender;
mod socket;
mod terms;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

pub use borrower::{Borrower, LentFile, Loan};
pub use lender::Offer;
pub use socket::Ticket;
pub use terms::{Returned, Stamp};
