//! `/dev`, which exists only for scripts.

use bytes::Bytes;
use mirage_types::{Entry, Errno, Kind, Range, Stat, path};

use crate::{CHUNK, Descriptor, Descriptors, Reader, Result, Writer};

const NAMES: [&str; 9] =
    ["fd", "full", "null", "random", "stderr", "stdin", "stdout", "urandom", "zero"];

/// Something under `/dev`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Device {
    Root,
    FdDirectory,
    Null,
    Zero,
    Full,
    Random,
    Fd(u32),
}

impl Device {
    /// The device that an absolute path names.
    pub(super) fn at(absolute: &str) -> Option<Self> {
        if !absolute.contains("/dev") {
            return None;
        }
        Self::named(path::below("/dev", &path::normalize(absolute))?)
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "" => Self::Root,
            "fd" => Self::FdDirectory,
            "null" => Self::Null,
            "zero" => Self::Zero,
            "full" => Self::Full,
            "random" | "urandom" => Self::Random,
            "stdin" => Self::Fd(0),
            "stdout" => Self::Fd(1),
            "stderr" => Self::Fd(2),
            _ => Self::Fd(name.strip_prefix("fd/")?.parse().ok()?),
        })
    }

    pub(super) fn stat(self, open: &Descriptors) -> Result<Stat> {
        Ok(match self {
            Self::Root | Self::FdDirectory => Stat::of(Kind::Directory),
            Self::Fd(number) => match descriptor(open, number)? {
                Descriptor { reader: Some(reader), .. } => reader.stat().clone(),
                Descriptor { writer: Some(writer), .. } => writer.stat().clone(),
                _ => Stat::of(Kind::Device),
            },
            _ => Stat::of(Kind::Device),
        })
    }

    pub(super) fn list(self, open: &Descriptors) -> Result<Vec<Entry>> {
        let names: Vec<String> = match self {
            Self::Root => NAMES.iter().map(|&name| name.to_owned()).collect(),
            Self::FdDirectory => open.numbers().map(|number| number.to_string()).collect(),
            _ => return Err(Errno::NotADirectory.into()),
        };
        let mut entries = Vec::new();
        for name in names {
            // `/dev/stdin` and its like are left out while their descriptors are closed.
            if let Some(device) = self.child(&name)
                && let Ok(stat) = device.stat(open)
            {
                entries.push(Entry { path: name, stat });
            }
        }
        Ok(entries)
    }

    fn child(self, name: &str) -> Option<Self> {
        match self {
            Self::FdDirectory => name.parse().ok().map(Self::Fd),
            _ => Self::named(name),
        }
    }

    /// Devices cannot seek, so only a range of the whole stream is honoured.
    pub(super) fn reader(self, open: &Descriptors, range: Range) -> Result<Reader> {
        match self {
            Self::Root | Self::FdDirectory => Err(Errno::IsADirectory.into()),
            Self::Null => Ok(Reader::null()),
            _ if range != Range::ALL => Err(Errno::IllegalSeek.into()),
            Self::Zero | Self::Full => Ok(Reader::new(Box::new(zeros), Stat::of(Kind::Device))),
            Self::Random => Ok(Reader::new(Box::new(random), Stat::of(Kind::Device))),
            Self::Fd(number) => {
                descriptor(open, number)?;
                Ok(open.reader(number))
            }
        }
    }

    pub(super) fn writer(self, open: &Descriptors) -> Result<Writer> {
        match self {
            Self::Root | Self::FdDirectory => Err(Errno::IsADirectory.into()),
            Self::Null | Self::Zero | Self::Random => Ok(Writer::null()),
            Self::Full => Ok(Writer::failing(Errno::NoSpace)),
            Self::Fd(number) => {
                descriptor(open, number)?;
                Ok(open.writer(number))
            }
        }
    }
}

fn descriptor(open: &Descriptors, number: u32) -> Result<&Descriptor> {
    Ok(open.get(number).ok_or(Errno::NotFound)?)
}

fn zeros() -> Result<Option<Bytes>> {
    static ZEROS: [u8; CHUNK] = [0; CHUNK];
    Ok(Some(Bytes::from_static(&ZEROS)))
}

/// Scripts make passwords from these bytes, so they come from the operating system.
fn random() -> Result<Option<Bytes>> {
    let mut bytes = vec![0; CHUNK / 4];
    getrandom::fill(&mut bytes).map_err(|error| Errno::Io.because(error))?;
    Ok(Some(bytes.into()))
}
