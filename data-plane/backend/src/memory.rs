//! The source under a `memory` mount. It holds nothing: the mount is the overlay alone.

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use mirage_types::{Errno, Kind, Range, Result, Stat, WalkItem};

use crate::{Backend, ByteStream, Capabilities, Found, ListOptions, source::changed};

pub(crate) struct Memory;

#[async_trait]
impl Backend for Memory {
    fn capabilities(&self) -> Capabilities {
        Capabilities { list: true, symlinks: true, attributes: true, ..Capabilities::default() }
    }

    async fn check(&self) -> Result<()> {
        Ok(())
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        Ok(if key.is_empty() { Found::At(Stat::of(Kind::Directory)) } else { Found::Nothing })
    }

    fn walk(&self, _: &str, _: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        Box::pin(stream::empty())
    }

    async fn read(&self, key: &str, _: Range, version: Option<&str>) -> Result<(Stat, ByteStream)> {
        Err(match version {
            Some(_) => changed(),
            None if key.is_empty() => Errno::IsADirectory.into(),
            None => Errno::NotFound.into(),
        })
    }
}
