//! For a filesystem that makes some of its files from those of another.

use bytes::{Buf, Bytes};
use mirage_types::{Errno, Range};

use super::{FileSystem, ReadMany, Wanted};
use crate::{Result, Source};

/// A range of bytes that can only be made from their start.
pub fn window(
    range: Range,
    open: impl FnOnce() -> Result<Box<dyn Source>>,
) -> Result<Box<dyn Source>> {
    let (mut skipped, mut left) = match range {
        Range::From(offset) => (offset, u64::MAX),
        Range::Span { offset, length } => (offset, length),
        Range::Last(_) => return Err(Errno::IllegalSeek.into()),
    };
    let mut source = open()?;
    Ok(Box::new(move || {
        while left > 0
            && let Some(mut bytes) = source.next()?
        {
            let passed = skipped.min(bytes.len() as u64);
            bytes.advance(passed as usize);
            bytes.truncate(left.min(bytes.len() as u64) as usize);
            (skipped, left) = (skipped - passed, left - bytes.len() as u64);
            if !bytes.is_empty() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }))
}

/// [`FileSystem::read_many`] for `outer`: it reads its own files one by one, and `inner` the rest.
pub fn read_each(
    outer: &(impl FileSystem + Clone + 'static),
    inner: &dyn FileSystem,
    files: Vec<Wanted>,
    needles: &[Bytes],
    is_own: impl Fn(&Wanted) -> bool,
) -> Result<ReadMany> {
    if !files.iter().any(&is_own) {
        return inner.read_many(files, needles);
    }
    let own: Vec<_> = files.iter().map(|file| is_own(file).then(|| file.clone())).collect();
    let mut plain =
        inner.read_many(files.into_iter().filter(|it| !is_own(it)).collect(), needles)?;
    let outer = outer.clone();
    Ok(Box::new(own.into_iter().map_while(move |file| match file {
        Some(file) => Some(outer.read(file, Range::ALL)),
        None => plain.next(),
    })))
}
