//! The data plane's side of a loan.

use std::{
    fs::File,
    io::{self, IoSlice},
    mem::MaybeUninit,
    ops::Range,
    os::fd::AsFd,
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::{io::AsyncReadExt, net::UnixStream};

use crate::{
    Ticket,
    socket::is_own_kind,
    terms::{Returned, Stamp, Terms, stamp_of},
};

#[cfg(target_os = "linux")]
const SENDING: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
const SENDING: SendFlags = SendFlags::empty();

/// A file as it is now, ready to be lent.
pub struct Offer<'a> {
    file: &'a File,
    stamp: Stamp,
}

impl<'a> Offer<'a> {
    /// Notes the state of `file`. Check after this that it is the version which the reader was promised.
    pub fn new(file: &'a File) -> io::Result<Self> {
        Ok(Self { file, stamp: stamp_of(file)? })
    }

    /// Lends `span` of the file until the reader is done with it. A reader that cannot be reached, or may
    /// not have the descriptor, takes nothing.
    pub async fn lend(self, ticket: &Ticket, span: Range<u64>) -> Returned {
        // A reader that has taken any bytes says so before it closes the socket.
        self.try_to_lend(ticket, span).await.unwrap_or(Returned::UNUSED)
    }

    async fn try_to_lend(self, ticket: &Ticket, span: Range<u64>) -> io::Result<Returned> {
        let mut socket = ticket.connect().await?;
        if !is_own_kind(&socket)? {
            return Ok(Returned::UNUSED);
        }
        let terms = Terms { secret: ticket.secret, span, stamp: self.stamp };
        send_with_file(&socket, &terms.encode(), self.file)?;
        let mut message = [0; Returned::LENGTH];
        socket.read_exact(&mut message).await?;
        Ok(Returned::decode(message))
    }
}

/// The socket is new and the message is short, so it goes whole and at once.
fn send_with_file(socket: &UnixStream, message: &[u8], file: &File) -> io::Result<()> {
    let descriptors = [file.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(socket, &[IoSlice::new(message)], &mut control, SENDING)?;
    Ok(())
}
