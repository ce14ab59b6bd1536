//! File metadata on the wire.

use mirage_types::{Errno, Kind, Range, Result, Seen, Stat, WalkItem};

use crate::{time, v1};

/// Converts both ways between one of our enums and its twin, whose other values give `$default`.
macro_rules! twins {
    ($name:ident, $default:ident: $($variant:ident),*) => {
        impl From<$name> for v1::$name {
            fn from(ours: $name) -> Self {
                match ours { $name::$default => Self::$default, $($name::$variant => Self::$variant,)* }
            }
        }

        impl From<v1::$name> for $name {
            fn from(theirs: v1::$name) -> Self {
                match theirs { $(v1::$name::$variant => Self::$variant,)* _ => Self::$default }
            }
        }
    };
}
pub(crate) use twins;

twins!(Kind, File: Directory, Symlink, Device, Pipe);

impl From<Stat> for v1::Stat {
    fn from(stat: Stat) -> Self {
        let Stat { kind, size, modified, changed, mode, version, id, links, target } = stat;
        let kind = v1::Kind::from(kind).into();
        let modify_time = modified.map(time::stamp);
        let change_time = changed.map(time::stamp);
        Self { kind, size, modify_time, change_time, mode, version, id, links, target }
    }
}

impl From<v1::Stat> for Stat {
    fn from(stat: v1::Stat) -> Self {
        let kind = stat.kind().into();
        let v1::Stat { size, modify_time, change_time, mode, version, id, links, target, .. } =
            stat;
        let modified = time::instant(modify_time).ok().flatten();
        let changed = time::instant(change_time).ok().flatten();
        Self { kind, size, modified, changed, mode, version, id, links, target }
    }
}

impl From<Seen> for v1::Stat {
    fn from(seen: Seen) -> Self {
        match seen {
            Seen::Nothing => Self::default(),
            Seen::At(stat) => stat.into(),
        }
    }
}

impl From<v1::Stat> for Seen {
    fn from(stat: v1::Stat) -> Self {
        if stat.kind() == v1::Kind::Unspecified { Self::Nothing } else { Self::At(stat.into()) }
    }
}

impl From<WalkItem> for v1::Entry {
    fn from(item: WalkItem) -> Self {
        let result = match item.stat {
            Ok(stat) => v1::entry::Result::Stat(stat.into()),
            Err(error) => v1::entry::Result::Failure(error.into()),
        };
        Self { path: item.path, result: Some(result) }
    }
}

impl From<v1::Entry> for WalkItem {
    fn from(entry: v1::Entry) -> Self {
        let stat = match entry.result {
            Some(v1::entry::Result::Stat(stat)) => Ok(stat.into()),
            Some(v1::entry::Result::Failure(failure)) => Err(failure.into()),
            None => Err(Errno::Io.into()),
        };
        Self { path: entry.path, stat }
    }
}

impl v1::ReadRequest {
    /// The bytes that it asks for.
    pub fn range(&self) -> Result<Range> {
        match (self.offset, self.length, self.from_end) {
            (offset, None, false) => Ok(Range::From(offset)),
            (offset, Some(length), false) => Ok(Range::Span { offset, length }),
            (0, Some(length), true) => Ok(Range::Last(length)),
            _ => Err(Errno::Invalid.because("from_end needs a length and no offset")),
        }
    }

    /// Asks for `range`.
    pub fn set_range(&mut self, range: Range) {
        let (offset, length) = match range {
            Range::From(offset) => (offset, None),
            Range::Span { offset, length } => (offset, Some(length)),
            Range::Last(length) => (0, Some(length)),
        };
        self.offset = offset;
        self.length = length;
        self.from_end = matches!(range, Range::Last(_));
    }
}
