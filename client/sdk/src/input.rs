//! A caller's stream of bytes as the body of a request, which has no way to carry an error.

use std::sync::{Arc, OnceLock};

use async_stream::stream;
use bytes::Bytes;
use futures::Stream;
use mirage_types::{Error, Result};

/// Remembers why an input ended early. Clones share that.
#[derive(Clone, Default)]
pub(crate) struct InputFailure(Arc<OnceLock<Error>>);

impl InputFailure {
    /// The bytes of `input` up to its first error, which is kept here.
    pub(crate) fn watch<S>(&self, input: S) -> impl Stream<Item = Bytes> + Send + use<S>
    where
        S: Stream<Item = Result<Bytes>> + Send,
    {
        let failure = self.clone();
        stream! {
            for await chunk in input {
                match chunk {
                    Ok(bytes) => yield bytes,
                    Err(error) => {
                        failure.0.get_or_init(|| error);
                        break;
                    }
                }
            }
        }
    }

    /// Fails if the input has.
    pub(crate) fn check(&self) -> Result<()> {
        match self.0.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}
