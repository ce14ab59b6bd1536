//! The reader's side of a loan.

use std::{
    fs::File,
    io::{self, IoSliceMut, Write},
    mem::MaybeUninit,
    ops::Range,
    os::unix::net,
    sync::Arc,
};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tokio::{
    io::Interest,
    net::{UnixListener, UnixStream},
    sync::{Semaphore, SemaphorePermit},
};

use crate::{
    Ticket,
    terms::{Returned, Stamp, Terms, stamp_of},
};

#[cfg(target_os = "linux")]
const RECEIVING: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVING: RecvFlags = RecvFlags::empty();

/// A loan takes two descriptors, and scripts may have far more files open than a process has of those.
static LOANS_AT_ONCE: Semaphore = Semaphore::const_new(64);

/// A reader that is ready for a loan.
pub struct Borrower {
    ticket: Ticket,
    listener: net::UnixListener,
    permit: SemaphorePermit<'static>,
}

impl Borrower {
    /// Starts to listen, unless this system has no loans or this process has enough of them.
    pub fn listen() -> Option<Self> {
        let permit = LOANS_AT_ONCE.try_acquire().ok()?;
        let ticket = Ticket::random().ok()?;
        let listener = ticket.listen().ok()?;
        Some(Self { ticket, listener, permit })
    }

    /// What the request must carry.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// Waits for the loan, which may never come.
    pub async fn receive(self) -> io::Result<Loan> {
        self.listener.set_nonblocking(true)?;
        let (socket, _) = UnixListener::from_std(self.listener)?.accept().await?;
        let (terms, file) = socket.async_io(Interest::READABLE, || receive_terms(&socket)).await?;
        if terms.secret != self.ticket.secret {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let file = Arc::new(LentFile { file, stamp: terms.stamp });
        Ok(Loan {
            file,
            span: terms.span,
            taken: 0,
            checksum: None,
            socket: socket.into_std()?,
            _permit: self.permit,
        })
    }
}

fn receive_terms(socket: &UnixStream) -> io::Result<(Terms, File)> {
    let mut message = [0; Terms::LENGTH];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = recvmsg(socket, &mut [IoSliceMut::new(&mut message)], &mut control, RECEIVING)?;
    let descriptor = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    match (Terms::decode(&message[..received.bytes]), descriptor) {
        (Some(terms), Some(descriptor)) => Ok((terms, descriptor.into())),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// One version of a file. Several threads may read it at once.
pub struct LentFile {
    /// The open file.
    pub file: File,
    /// What it has while it is at that version.
    pub stamp: Stamp,
}

impl LentFile {
    /// Reads exactly `span`. It gives `None` if the file has changed or cannot be read: the data plane
    /// then knows what to do.
    pub fn read(&self, span: Range<u64>) -> Option<Vec<u8>> {
        let length = usize::try_from(span.end - span.start).ok()?;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let offset = span.start + bytes.len() as u64;
            let room = rustix::buffer::spare_capacity(&mut bytes);
            if rustix::io::pread(&self.file, room, offset).ok()? == 0 {
                return None;
            }
        }
        bytes.truncate(length);
        (stamp_of(&self.file).ok()? == self.stamp).then_some(bytes)
    }
}

/// A part of a file that is on loan. Dropping it ends the loan, and with that the read.
pub struct Loan {
    /// The file.
    pub file: Arc<LentFile>,
    /// The part.
    pub span: Range<u64>,
    /// How many bytes the reader has passed on.
    pub taken: u64,
    /// Set once the rest is wanted.
    checksum: Option<u32>,
    socket: net::UnixStream,
    _permit: SemaphorePermit<'static>,
}

impl Loan {
    /// Has the data plane send the rest of the part once this is dropped. The bytes that were taken must be its first,
    /// and `checksum` their CRC-32.
    pub fn ask_for_rest(&mut self, checksum: u32) {
        self.checksum = Some(checksum);
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let returned = Returned {
            taken: self.taken,
            checksum: self.checksum.unwrap_or_default(),
            wants_rest: self.checksum.is_some(),
        };
        // This fails only if the lender has gone, and then its reply has ended too.
        let _ = self.socket.write_all(&returned.encode());
    }
}
