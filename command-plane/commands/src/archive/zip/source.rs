//! An open zip archive, and the metadata of its members.

use std::io::{self, Read, Seek, SeekFrom};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Errno, Error, Files, Follow, Range, Result, Stat};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

/// How much one request fetches.
const WINDOW: u64 = 1 << 20;

/// A file that can be read at any place, all from one version.
pub(super) struct Ranged {
    files: Files,
    name: Vec<u8>,
    pub stat: Stat,
    size: u64,
    position: u64,
    /// The bytes last fetched, and where they start.
    window: (u64, Vec<u8>),
}

impl Ranged {
    pub fn open(files: &Files, name: &[u8]) -> Result<Self> {
        let stat = files.stat(name, Follow::Yes)?;
        let (size, all) = match stat.size {
            Some(size) if stat.is_file() => (size, Vec::new()),
            _ => files.read(name)?.read_all().map(|all| (all.len() as u64, all))?,
        };
        Ok(Self {
            files: files.clone(),
            name: name.to_vec(),
            stat,
            size,
            position: 0,
            window: (0, all),
        })
    }
}

impl Read for Ranged {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        if !(self.window.0..self.window.0 + self.window.1.len() as u64).contains(&self.position) {
            let offset = self.position / WINDOW * WINDOW;
            let mut input = self.files.read_range(
                &self.name,
                &self.stat,
                Range::Span { offset, length: WINDOW },
            )?;
            self.window = (offset, input.read_all()?);
        }
        let count = self
            .window
            .1
            .get((self.position - self.window.0) as usize..)
            .unwrap_or_default()
            .read(into)?;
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

pub(super) struct Member {
    pub index: usize,
    pub name: String,
    pub size: u64,
    pub packed: u64,
    pub stored: bool,
    pub crc: u32,
    /// With the bits that give its kind.
    pub mode: Option<u32>,
    /// To two seconds.
    pub modified: Timestamp,
    pub is_link: bool,
}

/// Reads the directory of an archive. Its times are local, and are taken to be in `zone`.
pub(super) fn members(archive: &ZipArchive<Ranged>, zone: &TimeZone) -> Result<Vec<Member>> {
    let one = |index| {
        let entry = archive.by_index_data(index).map_err(failure)?;
        let local = entry.last_modified().and_then(|time| {
            let [month, day, hour, minute, second] =
                [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                    .map(u8::cast_signed);
            zone.to_timestamp(
                DateTime::new(time.year().cast_signed(), month, day, hour, minute, second, 0)
                    .ok()?,
            )
            .ok()
        });
        Ok(Member {
            index,
            name: match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => entry.name().map_err(failure)?.into_owned(),
            },
            size: entry.size(),
            packed: entry.compressed_size(),
            stored: entry.compression() == CompressionMethod::Stored,
            crc: entry.crc32(),
            mode: entry.unix_mode(),
            modified: local.unwrap_or_default(),
            is_link: entry.is_symlink(),
        })
    };
    (0..archive.len()).map(one).collect()
}

/// Patterns for members' names, each with whether it has matched.
pub(super) struct Patterns<'a>(Vec<(&'a [u8], Wildcard, bool)>);

impl<'a> Patterns<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a [u8]>, ignore_case: bool) -> Self {
        let options = WildcardOptions { ignore_case, ..WildcardOptions::default() };
        Self(
            texts
                .into_iter()
                .map(|text| {
                    (text, Wildcard::new(text.strip_prefix(b"./").unwrap_or(text), options), false)
                })
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&mut self, name: &str) -> bool {
        let matching =
            self.0.iter_mut().filter(|(_, pattern, _)| pattern.is_match(name.as_bytes()));
        matching.fold(false, |_, (.., met)| {
            *met = true;
            true
        })
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(|(.., met)| !met).map(|(text, ..)| *text)
    }
}

/// How much smaller `packed` is than `size`, in percent.
pub(super) fn saving(size: u64, packed: u64) -> f64 {
    if size == 0 { 0.0 } else { 100.0 * (size as f64 - packed as f64) / size as f64 }
}
