//! The files that the data plane knows nothing of: devices and named pipes.
//!
//! To the data plane, a link to a device dangles, and its failure says that the link leads into `/dev`.
//! Only then is the link followed here, so no other call costs more, whether it succeeds or fails.
//!
//! A script pays more while it has a named pipe. Each missing name may be a link to the pipe, and its
//! writes look first, since they would otherwise create a regular file in the pipe's place.

use std::sync::Arc;

use bytes::Bytes;
use mirage_types::{Entry, Errno, Follow, Range, WalkItem, path};
use parking_lot::Mutex;

use super::devices::Device;
use super::named_pipe::NamedPipe;
use super::{Files, Walk};
use crate::{Descriptors, Error, Reader, Result, Sink, Writer};

/// The most links that one lookup follows, as on Linux.
const MAX_LINKS: usize = 40;

/// The longest name on Linux, in bytes. A bucket may hold longer ones.
const MAX_NAME: usize = 255;

/// How much of a whole file is kept for writing it again, in case its name is a link to a device.
const MAX_REPLAY: usize = 1 << 20;

pub(super) enum Special {
    Device { device: Device, path: String },
    Pipe { pipe: Arc<NamedPipe>, path: String },
}

impl Special {
    pub(super) fn device_at(path: &str) -> Option<Self> {
        let device = Device::at(path)?;
        Some(Self::Device { device, path: path::normalize(path) })
    }

    pub(super) fn entry(self, open: &Descriptors) -> Result<Entry> {
        match self {
            Self::Device { device, path } => Ok(Entry { path, stat: device.stat(open)? }),
            Self::Pipe { pipe, path } => Ok(Entry { path, stat: pipe.stat() }),
        }
    }

    pub(super) fn list(self, open: &Descriptors) -> Result<Vec<Entry>> {
        match self {
            Self::Device { device, .. } => device.list(open),
            Self::Pipe { .. } => Err(Errno::NotADirectory.into()),
        }
    }

    pub(super) fn reader(self, open: &Descriptors, range: Range) -> Result<Reader> {
        match self {
            Self::Device { device, .. } => device.reader(open, range),
            Self::Pipe { .. } if range != Range::ALL => Err(Errno::IllegalSeek.into()),
            Self::Pipe { pipe, .. } => pipe.reader(),
        }
    }

    pub(super) fn writer(self, open: &Descriptors) -> Result<Writer> {
        match self {
            Self::Device { device, .. } => device.writer(open),
            Self::Pipe { pipe, .. } => pipe.writer(),
        }
    }
}

/// The result of a lookup whose failure only means that the file is not what was looked for.
pub(super) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(Error::File(_)) => Ok(None),
        Err(other) => Err(other),
    }
}

/// The last name in a path, which may end with slashes.
pub(super) fn last_name(path: &str) -> &str {
    path::split(path.trim_end_matches('/')).1
}

/// The directory that holds the first name in `path` that is too long for Linux.
pub(super) fn parent_of_long_name(path: &str) -> Option<&str> {
    if path.len() <= MAX_NAME {
        return None;
    }
    let mut start = 0;
    for name in path.split('/') {
        if name.len() > MAX_NAME {
            return Some(&path[..start]);
        }
        start += name.len() + 1;
    }
    None
}

impl Files {
    /// Gives the result of `on_stored`, or of `on_special` if `path` leads to a device or a named pipe.
    pub(super) fn look_up<T>(
        &self,
        path: &str,
        follow: Follow,
        on_stored: impl FnOnce() -> Result<T>,
        on_special: impl FnOnce(Special) -> Result<T>,
    ) -> Result<T> {
        if let Some(device) = Special::device_at(path) {
            return on_special(device);
        }
        match on_stored() {
            Err(error) if error.errno() == Some(Errno::NotFound) => {
                on_special(self.special_behind(path, follow, error)?)
            }
            other => other,
        }
    }

    /// Whether a call may have failed only because its path leads to a device or a named pipe.
    pub(super) fn may_be_special(&self, error: &mirage_types::Error) -> bool {
        error.is_link_to_device() || !self.script.pipes.is_empty()
    }

    /// The device or the named pipe that made a call on `path` fail, or else the error to report.
    pub(super) fn special_behind(
        &self,
        path: &str,
        follow: Follow,
        error: Error,
    ) -> Result<Special> {
        if let Error::File(cause) | Error::Write(cause) = &error
            && self.may_be_special(cause)
            && let Some(special) = self.find_special(path, follow)?
        {
            return Ok(special);
        }
        Err(self.explain(path, error))
    }

    /// The device or the named pipe that a write to `path` must go to, if it can be told beforehand.
    pub(super) fn special_to_write(&self, path: &str) -> Result<Option<Special>> {
        if self.script.pipes.is_empty() {
            return Ok(Special::device_at(path));
        }
        self.find_special(path, Follow::Yes)
    }

    /// The device or the named pipe that `path` leads to.
    pub(super) fn find_special(&self, path: &str, follow: Follow) -> Result<Option<Special>> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            if let Some(device) = Special::device_at(&path) {
                return Ok(Some(device));
            }
            if let Some(pipe) = self.pipe_at(&path)? {
                return Ok(Some(pipe));
            }
            if follow == Follow::No {
                break;
            }
            let Some(link) = if_found(self.system().stat(&path, Follow::No))? else { break };
            let Some(target) = &link.stat.target else { break };
            path = path::join(path::split(&link.path).0, target);
        }
        Ok(None)
    }

    /// The named pipe at `path`. A link at its end is not followed.
    pub(super) fn pipe_at(&self, path: &str) -> Result<Option<Special>> {
        let pipes = &self.script.pipes;
        if !pipes.involves(path::split(path).1) {
            return Ok(None);
        }
        if let Some(pipe) = pipes.get(path) {
            return Ok(Some(Special::Pipe { pipe, path: path.to_owned() }));
        }
        let Some(path) = if_found(self.real_location(path))? else { return Ok(None) };
        Ok(pipes.get(&path).map(|pipe| Special::Pipe { pipe, path }))
    }

    /// `path` with the links in its directory resolved. Its last name need not exist.
    pub(super) fn real_location(&self, path: &str) -> Result<String> {
        let (directory, name) = path::split(path.trim_end_matches('/'));
        let directory = self.system().stat(directory, Follow::Yes)?;
        if !directory.stat.is_dir() {
            return Err(Errno::NotADirectory.into());
        }
        Ok(path::join(&directory.path, name))
    }

    /// Words a "no such file" as Linux would, which may be "name too long".
    pub(super) fn explain(&self, path: &str, error: Error) -> Error {
        if matches!(&error, Error::File(cause) if cause.is_link_to_device()) {
            return Errno::NotFound.into();
        }
        if error.errno() == Some(Errno::NotFound)
            && let Some(parent) = parent_of_long_name(path)
            && self.system().stat(parent, Follow::Yes).is_ok()
        {
            return Errno::NameTooLong.into();
        }
        error
    }

    /// The named pipes below a directory, with paths relative to it.
    pub(super) fn pipes_below(&self, path: &str, max_depth: Option<u32>) -> Result<Vec<Entry>> {
        if self.script.pipes.is_empty() {
            return Ok(Vec::new());
        }
        let Some(directory) = if_found(self.system().stat(path, Follow::Yes))? else {
            return Ok(Vec::new());
        };
        let mut pipes = self.script.pipes.below(&directory.path);
        if let Some(max_depth) = max_depth {
            pipes.retain(|pipe| pipe.path.split('/').count() <= max_depth as usize);
        }
        Ok(pipes)
    }
}

pub(super) fn walk_item(entry: Entry) -> Result<WalkItem> {
    Ok(WalkItem { path: entry.path, stat: Ok(entry.stat) })
}

/// Puts each of `pipes`, which are sorted, at its place in a walk.
pub(super) fn merge_into_walk(walk: Walk, pipes: Vec<Entry>) -> Walk {
    if pipes.is_empty() {
        return walk;
    }
    let mut walk = walk.peekable();
    let mut pipes = pipes.into_iter().peekable();
    Box::new(std::iter::from_fn(move || {
        let is_pipe_next = match (walk.peek(), pipes.peek()) {
            (Some(Ok(item)), Some(pipe)) => pipe.path < item.sort_key(),
            (Some(_), _) => false,
            (None, _) => true,
        };
        if is_pipe_next { pipes.next().map(walk_item) } else { walk.next() }
    }))
}

/// A whole file that is being written. Its path may be refused only at the end, so it keeps the first
/// bytes, to send them to the device if the path turns out to be a link to one.
pub(super) struct WholeFile {
    files: Files,
    path: String,
    destination: Mutex<Destination>,
}

enum Destination {
    Stored { sink: Box<dyn Sink>, replay: Vec<Bytes>, size: usize },
    Device(Writer),
}

impl WholeFile {
    pub(super) fn new(files: Files, path: String, sink: Box<dyn Sink>) -> Self {
        let destination = Mutex::new(Destination::Stored { sink, replay: Vec::new(), size: 0 });
        Self { files, path, destination }
    }

    /// After `error`, opens the device that the path leads to, and writes `replay` to it.
    fn divert(&self, error: Error, replay: &[Bytes], size: usize) -> Result<Writer> {
        let special = self.files.special_behind(&self.path, Follow::Yes, error)?;
        let discards = matches!(special, Special::Device { device: Device::Null, .. });
        if size > MAX_REPLAY && !discards {
            let cause = "too large to write through a link to a device: name the device itself";
            return Err(Errno::Unsupported.because(cause).into());
        }
        let writer = special.writer(&self.files.descriptors)?;
        for bytes in replay {
            writer.write(bytes.clone())?;
        }
        Ok(writer)
    }
}

impl Sink for WholeFile {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let mut destination = self.destination.lock();
        match &mut *destination {
            Destination::Device(writer) => writer.write(bytes),
            Destination::Stored { sink, replay, size } => {
                *size = size.saturating_add(bytes.len());
                if *size <= MAX_REPLAY {
                    replay.push(bytes.clone());
                } else {
                    replay.clear();
                }
                if let Err(error) = sink.write(bytes) {
                    *destination = Destination::Device(self.divert(error, replay, *size)?);
                }
                Ok(())
            }
        }
    }

    fn close(&self) -> Result<()> {
        if let Destination::Stored { sink, replay, size } = &*self.destination.lock()
            && let Err(error) = sink.close()
        {
            return self.divert(error, replay, *size)?.close();
        }
        Ok(())
    }
}
