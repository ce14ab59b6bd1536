//! Messages between the server and a process that it has started from its own program. They may carry descriptors.
//!
//! A message is its length in four bytes, and then JSON. Its descriptors come with the length.

use std::{
    io::{self, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{Interest, unix::AsyncFd};

/// Linux passes at most 253 in one message.
pub const MAX_DESCRIPTORS: usize = 250;

/// Linux takes no more than a few megabytes of arguments and variables anyway.
const MAX_MESSAGE: usize = 64 << 20;

/// The longest that the server waits for a helper to take or finish a message.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[cfg(not(target_vendor = "apple"))]
const SENDING: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_vendor = "apple"))]
const RECEIVING: RecvFlags = RecvFlags::CMSG_CLOEXEC;
// macOS has neither flag.
#[cfg(target_vendor = "apple")]
const SENDING: SendFlags = SendFlags::empty();
#[cfg(target_vendor = "apple")]
const RECEIVING: RecvFlags = RecvFlags::empty();

/// One end of a pair of sockets.
pub struct Channel(UnixStream);

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Channel {
    /// The server's end, and the helper's.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (own, other) = UnixStream::pair()?;
        own.set_read_timeout(Some(STALL_TIMEOUT))?;
        own.set_write_timeout(Some(STALL_TIMEOUT))?;
        Ok((Self(own), other.into()))
    }

    /// Sends a message whole.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let text = serde_json::to_vec(message)?;
        if text.len() > MAX_MESSAGE {
            return Err(io::ErrorKind::ArgumentListTooLong.into());
        }
        let bytes = [&(text.len() as u32).to_le_bytes()[..], &text].concat();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(rustix::io::Errno::MFILE.into());
        }
        let sent = rustix::io::retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, SENDING)
        })?;
        (&self.0).write_all(&bytes[sent..])
    }

    /// The next message. It is `UnexpectedEof` once the other end is gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut length = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            let buffers = &mut [IoSliceMut::new(&mut length)];
            recvmsg(&self.0, buffers, &mut control, RECEIVING)
        })?;
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        (&self.0).read_exact(&mut length[received.bytes..])?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_MESSAGE {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut text = vec![0; length];
        (&self.0).read_exact(&mut text)?;
        Ok((serde_json::from_slice(&text)?, descriptors))
    }

    /// Sends bytes as they are, after a message that has given their length.
    pub(crate) fn send_bytes(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.0).write_all(bytes)
    }

    pub(crate) fn receive_bytes(&self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(MAX_MESSAGE));
        if (&self.0).take(length as u64).read_to_end(&mut bytes)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }

    /// Waits at most `time` for a message to begin, or for the other end to go.
    pub(crate) fn is_ready(&self, time: Duration) -> io::Result<bool> {
        let time = Timespec::try_from(time).map_err(io::Error::other)?;
        let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
        Ok(rustix::io::retry_on_intr(|| poll(&mut waiting, Some(&time)))? > 0)
    }

    /// As [`Channel::receive`], which is called only once a message has begun to arrive.
    #[allow(unsafe_code)]
    pub async fn next<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        // SAFETY: the descriptor is borrowed, so it stays open for as long as it is registered.
        let waiting =
            unsafe { AsyncFd::register_with_interest(self.0.as_fd(), Interest::READABLE) }?;
        drop(waiting.readable().await?);
        self.receive()
    }
}
