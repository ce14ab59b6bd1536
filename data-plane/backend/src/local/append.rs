//! Appending in place, so that a process that has the file open goes on writing to it.
//!
//! An append that is made twice shows twice, and its bytes do not say who wrote them. So a receipt
//! beside the file says where it began, and then that it is done. The workspace has it removed once
//! the store knows of the append.

use std::{
    fs::File,
    io::{Read, Write},
};

use mirage_types::{Errno, Result, Stat};
use rustix::fs::{self, OFlags};

use super::{
    attributes::{adjust, mode, refuse_set_id},
    place::{Lock, Place},
    replace,
    root::{open_file, os, stat_of},
    version::overtaken,
};
use crate::{Content, Outcome};

/// An append of up to this many bytes is one `write`, so no other writer's line falls inside it.
const ONE_WRITE: usize = 8 << 20;

/// What the last whole line of a receipt says.
enum Receipt {
    /// The bytes were about to be written to the file with this id, at this offset.
    Begun { id: u64, offset: u64 },
    /// They are all there, and made this version.
    Done(String),
}

impl Receipt {
    fn read(place: &Place<'_>) -> Result<Option<Self>> {
        let file = match open_file(&place.directory, &place.receipt()) {
            Err(error) if error.is_absent() => return Ok(None),
            file => file?,
        };
        let mut text = String::new();
        file.take(4096).read_to_string(&mut text)?;
        let last = text.split_inclusive('\n').rfind(|line| line.ends_with('\n'));
        let words: Vec<_> = last.unwrap_or_default().split_whitespace().collect();
        Ok(match words[..] {
            ["done", version] => Some(Self::Done(version.to_owned())),
            ["begun", id, offset] => match (id.parse(), offset.parse()) {
                (Ok(id), Ok(offset)) => Some(Self::Begun { id, offset }),
                _ => None,
            },
            _ => None,
        })
    }

    fn write(&self, place: &Place<'_>) -> Result<File> {
        let line = match self {
            Self::Begun { id, offset } => format!("begun {id} {offset}\n"),
            Self::Done(version) => format!("done {version}\n"),
        };
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND | OFlags::NOFOLLOW;
        let flags = flags | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened = fs::openat(&place.directory, place.receipt(), flags, mode(0o600));
        let mut file = File::from(opened.map_err(os)?);
        file.write_all(line.as_bytes())?;
        Ok(file)
    }
}

/// One append: the bytes of `content` from `kept` on.
pub(super) struct Append<'a> {
    pub(super) place: &'a Place<'a>,
    pub(super) content: &'a dyn Content,
    pub(super) kept: u64,
}

impl Append<'_> {
    pub(super) fn publish(&self) -> Result<Outcome> {
        let place = self.place;
        refuse_set_id(place.change, 0)?;
        let lock = Lock::take(&place.directory)?;
        if place.change.repeated
            && let Some(outcome) = self.resume()?
        {
            return Ok(outcome);
        }
        let file = match self.open() {
            Ok(Some(file)) => file,
            Ok(None) => return place.conflict(),
            // A script is like root, so it may append to a file whose mode forbids that.
            Err(error) if error.errno() == Errno::AccessDenied && self.is_at_base()? => {
                drop(lock);
                return replace::put(place, self.content, None);
            }
            Err(error) if error.errno() == Errno::AccessDenied => return place.conflict(),
            Err(error) => return Err(error),
        };
        let mut writes = self.writes(self.kept).peekable();
        // Fetch the bytes first, so that the comparison comes just before the write.
        writes.peek();
        let before = stat_of(&file)?;
        if !place.expects(Some(&before)) {
            return place.conflict();
        }
        let offset = before.size.unwrap_or(0);
        Receipt::Begun { id: before.id, offset }.write(place)?;
        if let Err(error) = write_all(&file, writes) {
            self.take_back(&file, offset)?;
            return Err(error);
        }
        self.finish(&file)
    }

    /// Whether the file can be replaced by `content` with nothing lost. A repeat may have done that.
    fn is_at_base(&self) -> Result<bool> {
        let size = self.place.current()?.and_then(|stat| stat.size);
        Ok(size == Some(self.kept) || self.place.change.repeated)
    }

    /// The file, unless something else is at the place.
    fn open(&self) -> Result<Option<File>> {
        if !self.place.current()?.as_ref().is_some_and(Stat::is_file) {
            return Ok(None);
        }
        let flags = OFlags::RDWR | OFlags::APPEND | OFlags::NOFOLLOW;
        let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = fs::openat(&self.place.directory, self.place.name, flags, mode(0));
        Ok(Some(file.map_err(os)?.into()))
    }

    /// The content from `start` on, in pieces of about [`ONE_WRITE`].
    fn writes(&self, start: u64) -> impl Iterator<Item = Result<Vec<u8>>> {
        let mut chunks = self.place.chunks(self.content, start..self.content.size()).fuse();
        std::iter::from_fn(move || {
            let mut piece = Vec::new();
            while piece.len() < ONE_WRITE {
                match chunks.next() {
                    Some(Ok(chunk)) => piece.extend_from_slice(&chunk),
                    Some(Err(error)) => return Some(Err(error)),
                    None => break,
                }
            }
            (!piece.is_empty()).then_some(Ok(piece))
        })
    }

    /// How many of the new bytes a file has from `offset` on, if it has no others before their end.
    fn written(&self, file: &File, offset: u64) -> Result<Option<u64>> {
        let size = stat_of(file)?.size.unwrap_or(0);
        let length = size.saturating_sub(offset).min(self.content.size() - self.kept);
        let range = self.kept..self.kept + length;
        Ok(self.place.holds_at(file, offset, self.content, range)?.then_some(length))
    }

    /// The outcome of an earlier attempt that wrote anything. One that was cut off is finished.
    fn resume(&self) -> Result<Option<Outcome>> {
        match Receipt::read(self.place)? {
            Some(Receipt::Done(version)) => return Ok(Some(Outcome::Done(Some(version)))),
            Some(Receipt::Begun { id, offset }) => {
                if let Some(file) = self.open()?
                    && stat_of(&file)?.id == id
                    && let Some(length @ 1..) = self.written(&file, offset)?
                {
                    write_all(&file, self.writes(self.kept + length))?;
                    return self.finish(&file).map(Some);
                }
            }
            None => {}
        }
        self.place.discard(&self.place.receipt());
        Ok(None)
    }

    /// Cuts off what a failed append has written, unless someone else has written since.
    fn take_back(&self, file: &File, offset: u64) -> Result<()> {
        let size = stat_of(file)?.size.unwrap_or(0);
        if size > offset {
            if self.written(file, offset)? != Some(size - offset) {
                return Ok(());
            }
            file.set_len(offset)?;
        }
        self.place.discard(&self.place.receipt());
        Ok(())
    }

    fn finish(&self, file: &File) -> Result<Outcome> {
        adjust(file, self.place.change)?;
        let after = stat_of(file)?;
        let mut version = after.version.unwrap_or_default();
        if after.size != Some(self.content.size()) {
            version = overtaken(&version);
        }
        file.sync_all()?;
        Receipt::Done(version.clone()).write(self.place)?.sync_all()?;
        Ok(Outcome::Done(Some(version)))
    }
}

fn write_all(mut file: &File, pieces: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
    for piece in pieces {
        file.write_all(&piece?)?;
    }
    Ok(())
}
