//! A connection that reports how its first read went.

use std::{
    io::{self, ErrorKind, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::oneshot,
};

pub(super) struct Greeting<S> {
    stream: S,
    report: Option<oneshot::Sender<io::Result<()>>>,
}

impl<S> Greeting<S> {
    pub(super) fn watch(stream: S) -> (Self, oneshot::Receiver<io::Result<()>>) {
        let (report, greeted) = oneshot::channel();
        (Self { stream, report: Some(report) }, greeted)
    }
}

/// An HTTP/2 server starts with a short frame, and so with a zero byte. 21 starts a TLS alert.
fn check_first_bytes(first: &[u8]) -> io::Result<()> {
    let (kind, why) = match first.first() {
        Some(0) => return Ok(()),
        None => (ErrorKind::UnexpectedEof, "the server closed the connection"),
        Some(21) => (ErrorKind::InvalidData, "the server expects TLS: use https://"),
        Some(_) => (ErrorKind::InvalidData, "the server does not speak gRPC"),
    };
    Err(io::Error::new(kind, why))
}

impl<S: AsyncRead + Unpin> AsyncRead for Greeting<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, report } = self.get_mut();
        let read = ready!(Pin::new(stream).poll_read(context, buffer));
        if let Some(report) = report.take() {
            // Whoever dialled may have given up.
            let _ = report.send(match &read {
                Ok(()) => check_first_bytes(buffer.filled()),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            });
        }
        Poll::Ready(read)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Greeting<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.get_mut().stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(context)
    }
}
