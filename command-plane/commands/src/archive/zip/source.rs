//! An open zip archive.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use jiff::tz::TimeZone;
use mirage_runtime::{Errno, Error, Files, Follow, Range, Result, Stat};
use zip::ZipArchive;
use zip::result::ZipError;

use super::member::Member;

/// How much one request fetches.
const WINDOW_SIZE: u64 = 1 << 20;

/// The bytes that were last fetched.
#[derive(Default)]
struct Window {
    offset: u64,
    bytes: Vec<u8>,
}

/// A file that can be read at any place, all from one version. Clones share what has been fetched.
#[derive(Clone)]
pub(super) struct Ranged {
    files: Files,
    name: Vec<u8>,
    pub stat: Stat,
    size: u64,
    position: u64,
    window: Rc<RefCell<Window>>,
}

impl Ranged {
    pub fn open(files: &Files, name: &[u8]) -> Result<Self> {
        let stat = files.stat(name, Follow::Yes)?;
        let mut window = Window::default();
        let size = match stat.size {
            Some(size) if stat.is_file() => size,
            _ => {
                window.bytes = files.read(name)?.read_all()?;
                window.bytes.len() as u64
            }
        };
        let window = Rc::new(RefCell::new(window));
        Ok(Self { files: files.clone(), name: name.to_vec(), stat, size, position: 0, window })
    }
}

impl Read for Ranged {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let mut window = self.window.borrow_mut();
        let fetched = window.offset..window.offset + window.bytes.len() as u64;
        if !fetched.contains(&self.position) {
            let offset = self.position / WINDOW_SIZE * WINDOW_SIZE;
            let range = Range::Span { offset, length: WINDOW_SIZE };
            let bytes = self.files.read_range(&self.name, &self.stat, range)?.read_all()?;
            *window = Window { offset, bytes };
        }
        let start = (self.position - window.offset) as usize;
        let count = window.bytes.get(start..).unwrap_or_default().read(into)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Ranged {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.size.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

pub(super) fn failure(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        other => Errno::Io.because(other).into(),
    }
}

pub(super) struct Archive {
    pub reader: ZipArchive<Ranged>,
    pub members: Vec<Member>,
}

impl Archive {
    /// Reads the directory of an archive. Its local times are taken to be in `zone`.
    pub fn read(mut file: Ranged, zone: &TimeZone) -> Result<Self> {
        let reader = ZipArchive::new(file.clone()).map_err(failure)?;
        let mut members = Vec::with_capacity(reader.len());
        for index in 0..reader.len() {
            members.push(Member::read(&reader, index, &mut file, zone)?);
        }
        Ok(Self { reader, members })
    }
}
