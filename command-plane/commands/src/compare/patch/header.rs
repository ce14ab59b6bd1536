//! Finding the next file's patch in the input, and reading what its header says.

use bstr::ByteSlice;
use mirage_runtime::Error;

use super::hunk::{Cursor, Format, Hunk};
use super::names::{parse_name, strip};

/// What a patch says about the file before it, or after it.
#[derive(Clone, Default)]
pub(super) struct End<'a> {
    /// Its name, with leading directories stripped.
    pub name: Option<Vec<u8>>,
    /// What follows the name on its line.
    pub stamp: &'a [u8],
    /// There is no such file.
    pub absent: bool,
    /// It has no lines, if it is there at all.
    pub empty: bool,
    pub mode: Option<u32>,
}

/// How git relates the new file to an old one of another name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Move {
    Rename,
    Copy,
}

/// The patch for one file.
#[derive(Default)]
pub(super) struct FilePatch<'a> {
    /// The old file and the new.
    pub ends: [End<'a>; 2],
    /// The name on an `Index:` line.
    pub index: Option<Vec<u8>>,
    pub moved: Option<Move>,
    pub binary: bool,
    pub format: Option<Format>,
    pub hunks: Vec<Hunk<'a>>,
    /// Why the next hunk could not be read.
    pub malformed: Option<Error>,
    /// The numbers, from 0, of the lines between the last patch and the first hunk.
    pub preamble: std::ops::Range<usize>,
}

/// `diff -N` dates a missing file at the epoch, in its own time zone.
fn is_epoch(stamp: &[u8]) -> bool {
    let stamp = stamp.trim_ascii();
    stamp.starts_with(b"1970-01-01 ")
        || stamp.starts_with(b"1969-12-31 ")
        || (stamp.starts_with(b"Thu Jan  1 ") && stamp.ends_with(b" 1970"))
}

impl<'a> FilePatch<'a> {
    /// The next patch, with `depth` directories stripped from its names. A normal diff names no
    /// file, so it counts only after an `Index:` line or if the file is `known`.
    pub fn next(cursor: &mut Cursor<'a>, depth: Option<usize>, known: bool) -> Option<Self> {
        let mut patch = Self::default();
        let start = cursor.at;
        let mut git = false;
        let mut after_stars = false;
        let format = loop {
            let Some(raw) = cursor.lines.get(cursor.at).map(|line| line.text) else { break None };
            let line = raw.trim_ascii();
            let next = cursor.lines.get(cursor.at + 1).map(|next| next.text.trim_ascii_start());
            let format = Format::of(line).filter(|format| match (format, next) {
                (Format::Unified, _) => true,
                (Format::Context, Some(next)) => next.starts_with(b"*** "),
                (Format::Normal, Some([b'<' | b'>', ..])) => known || patch.index.is_some(),
                _ => false,
            });
            if format.is_some() {
                cursor.indent = raw.len() - raw.trim_ascii_start().len();
                cursor.strip_cr = raw.ends_with(b"\r") && !cursor.binary;
                break format;
            }
            if let Some(names) = line.strip_prefix(b"diff --git ") {
                if git && patch.acts_without_hunks() {
                    break None;
                }
                patch = Self::default();
                git = true;
                patch.read_git_names(names, depth);
            } else if let Some(name) = line.strip_prefix(b"Index:") {
                patch.index = strip(&parse_name(name).0, depth);
            } else if let Some((lead @ (b"*** " | b"--- " | b"+++ "), rest)) =
                line.split_at_checked(4)
            {
                let is_new = lead == b"+++ " || (lead == b"--- " && after_stars);
                patch.ends[usize::from(is_new)].read(rest, depth);
            } else if git {
                patch.read_git_line(line);
            }
            after_stars = line.starts_with(b"*** ");
            cursor.at += 1;
        };
        patch.preamble = start..cursor.at;
        patch.format = format;
        let Some(format) = format else {
            return (git && patch.acts_without_hunks()).then_some(patch);
        };
        while let Some(hunk) = Hunk::parse(cursor, format).unwrap_or_else(|error| {
            patch.malformed = Some(error);
            None
        }) {
            patch.hunks.push(hunk);
        }
        for (which, end) in patch.ends.iter_mut().enumerate() {
            let nothing =
                |hunk: &Hunk<'_>| hunk.starts[which] == 0 && hunk.half(which).count() == 0;
            end.empty = patch.hunks.first().is_some_and(nothing);
            end.absent &= end.empty;
        }
        Some(patch)
    }

    fn acts_without_hunks(&self) -> bool {
        self.moved.is_some() || self.binary || self.ends.iter().any(|end| end.mode.is_some())
    }

    fn read_git_names(&mut self, names: &[u8], depth: Option<usize>) {
        // Git does not quote a name for its spaces.
        let (old, new) = match names.find(" b/").filter(|_| !names.starts_with(b"\"")) {
            Some(at) => (names[..at].to_vec(), names[at + 1..].to_vec()),
            None => {
                let (old, rest) = parse_name(names);
                (old, parse_name(rest).0)
            }
        };
        self.ends[0].name = strip(&old, depth);
        self.ends[1].name = strip(&new, depth);
    }

    fn read_git_line(&mut self, line: &[u8]) {
        for (lead, which, other_is_absent) in [
            ("old mode ", 0, false),
            ("new mode ", 1, false),
            ("deleted file mode ", 0, true),
            ("new file mode ", 1, true),
        ] {
            if let Some(mode) = line.strip_prefix(lead.as_bytes()) {
                self.ends[which].mode = u32::from_str_radix(&mode.to_str_lossy(), 8).ok();
                self.ends[1 - which].absent = other_is_absent;
            }
        }
        if line.starts_with(b"rename from ") {
            self.moved = Some(Move::Rename);
        } else if line.starts_with(b"copy from ") {
            self.moved = Some(Move::Copy);
        }
        self.binary |= line == b"GIT binary patch";
    }

    /// Swaps the old and the new.
    pub fn reverse(&mut self) {
        self.ends.reverse();
        self.hunks.iter_mut().for_each(Hunk::reverse);
    }
}

impl<'a> End<'a> {
    fn read(&mut self, text: &'a [u8], depth: Option<usize>) {
        let (name, stamp) = parse_name(text);
        self.absent = name == b"/dev/null" || is_epoch(stamp);
        self.name = strip(&name, depth).filter(|_| name != b"/dev/null");
        self.stamp = stamp;
    }
}
