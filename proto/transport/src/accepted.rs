//! Connections in the form that tonic takes.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
};

use axum::extract::ConnectInfo;
use futures::{Stream, stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::transport::server::Connected;

use crate::{Connection, Incoming, Peer};

pub(crate) struct Accepted {
    connection: Connection,
    peer: Peer,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
}

/// tonic cannot end the connections that it serves, so they fail by themselves at `cut`.
pub(crate) fn accepted(
    incoming: Incoming,
    cut: CancellationToken,
) -> impl Stream<Item = io::Result<Accepted>> {
    stream::unfold(incoming, move |mut incoming| {
        let cut = Box::pin(cut.child_token().cancelled_owned());
        async move {
            let (connection, peer) = incoming.next().await;
            Some((Ok(Accepted { connection, peer, cut }), incoming))
        }
    })
}

impl Connected for Accepted {
    /// In the form that axum gives it, so that the layer finds it in one place.
    type ConnectInfo = ConnectInfo<Peer>;

    fn connect_info(&self) -> ConnectInfo<Peer> {
        ConnectInfo(self.peer)
    }
}

impl AsyncRead for Accepted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.cut.as_mut().poll(context).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.connection).poll_read(context, buffer)
    }
}

impl AsyncWrite for Accepted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.connection).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.connection).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.connection.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_shutdown(context)
    }
}
