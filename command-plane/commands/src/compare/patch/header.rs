//! Finding the next file's patch in the input, and reading what its header says.

use bstr::ByteSlice;
use mirage_runtime::Error;

use super::cursor::Cursor;
use super::hunk::Hunk;
use super::names::{parse_name, strip};
use super::syntax::{Format, parse_hunk};
use crate::compare::sides::{Side, Sides};

/// What the command line says about the names of the files to patch.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    /// How many leading directories are stripped from a name. `None` strips all.
    pub depth: Option<usize>,
    /// Whether an operand names the file.
    pub is_file_given: bool,
}

/// What a patch says about the file before it, or after it.
#[derive(Clone, Default)]
pub(super) struct FileHeader<'a> {
    /// Its name, with leading directories stripped.
    pub name: Option<Vec<u8>>,
    /// What follows the name on its line.
    pub timestamp: &'a [u8],
    /// There is no such file.
    pub is_absent: bool,
    /// It has no lines, if it is there at all.
    pub is_empty: bool,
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
    pub files: Sides<FileHeader<'a>>,
    /// The name on an `Index:` line.
    pub index_name: Option<Vec<u8>>,
    is_from_git: bool,
    pub moved: Option<Move>,
    pub is_binary: bool,
    pub format: Option<Format>,
    pub hunks: Vec<Hunk<'a>>,
    /// Why the next hunk could not be read.
    pub malformed: Option<Error>,
    /// The numbers, from 0, of the lines between the last patch and the first hunk.
    pub preamble: std::ops::Range<usize>,
}

/// `diff -N` dates a missing file at the epoch, in its own time zone.
fn is_epoch(timestamp: &[u8]) -> bool {
    let timestamp = timestamp.trim_ascii();
    timestamp.starts_with(b"1970-01-01 ")
        || timestamp.starts_with(b"1969-12-31 ")
        || (timestamp.starts_with(b"Thu Jan  1 ") && timestamp.ends_with(b" 1970"))
}

impl<'a> FileHeader<'a> {
    fn read(&mut self, text: &'a [u8], depth: Option<usize>) {
        let (name, timestamp) = parse_name(text);
        let is_null = name == b"/dev/null";
        self.is_absent = is_null || is_epoch(timestamp);
        self.name = if is_null { None } else { strip(&name, depth) };
        self.timestamp = timestamp;
    }
}

impl<'a> FilePatch<'a> {
    /// Reads the next file's patch, and passes over any other text before it.
    pub fn next(cursor: &mut Cursor<'a>, naming: Naming) -> Option<Self> {
        let start = cursor.at;
        let mut patch = Self::read_header(cursor, naming);
        patch.preamble = start..cursor.at;
        match patch.format {
            Some(format) => patch.read_hunks(cursor, format),
            None if patch.acts_without_hunks() => {}
            None => return None,
        }
        Some(patch)
    }

    /// Reads up to the first hunk, or to the end of a git patch that has none.
    fn read_header(cursor: &mut Cursor<'a>, naming: Naming) -> Self {
        let depth = naming.depth;
        let mut patch = Self::default();
        let mut follows_stars = false;
        while let Some(untrimmed) = cursor.lines.get(cursor.at).map(|line| line.text) {
            let line = untrimmed.trim_ascii();
            patch.format = patch.format_starting_at(line, cursor, naming);
            if patch.format.is_some() {
                cursor.adopt_layout_of(untrimmed);
                break;
            }
            if let Some(names) = line.strip_prefix(b"diff --git ") {
                if patch.acts_without_hunks() {
                    break;
                }
                patch = Self { is_from_git: true, ..Self::default() };
                patch.read_git_names(names, depth);
            } else if let Some(text) = line.strip_prefix(b"Index:") {
                let (name, _) = parse_name(text);
                patch.index_name = strip(&name, depth);
            } else if let Some(text) = line.strip_prefix(b"*** ") {
                patch.files.old.read(text, depth);
            } else if let Some(text) = line.strip_prefix(b"--- ") {
                // Dashes mark the new file in the context format, and the old one in the unified.
                let side = if follows_stars { Side::New } else { Side::Old };
                patch.files[side].read(text, depth);
            } else if let Some(text) = line.strip_prefix(b"+++ ") {
                patch.files.new.read(text, depth);
            } else if patch.is_from_git {
                patch.read_git_line(line);
            }
            follows_stars = line.starts_with(b"*** ");
            cursor.advance();
        }
        patch
    }

    /// The format of the hunk that starts at the cursor's `line`, if the next line bears that out.
    fn format_starting_at(
        &self,
        line: &[u8],
        cursor: &Cursor<'_>,
        naming: Naming,
    ) -> Option<Format> {
        let format = Format::of(line)?;
        let next = cursor.lines.get(cursor.at + 1).map(|next| next.text.trim_ascii_start());
        let is_hunk = match (format, next) {
            (Format::Unified, _) => true,
            (Format::Context, Some(next)) => next.starts_with(b"*** "),
            // A normal diff names no file, so something else must.
            (Format::Normal, Some([b'<' | b'>', ..])) => {
                naming.is_file_given || self.index_name.is_some()
            }
            _ => false,
        };
        is_hunk.then_some(format)
    }

    fn read_hunks(&mut self, cursor: &mut Cursor<'a>, format: Format) {
        loop {
            match parse_hunk(cursor, format) {
                Ok(Some(hunk)) => self.hunks.push(hunk),
                Ok(None) => break,
                Err(error) => {
                    self.malformed = Some(error);
                    break;
                }
            }
        }
        for side in Side::BOTH {
            let shows_empty_file =
                |hunk: &Hunk<'_>| hunk.starts[side] == 0 && hunk.lines_in(side).count() == 0;
            let file = &mut self.files[side];
            file.is_empty = self.hunks.first().is_some_and(shows_empty_file);
            file.is_absent &= file.is_empty;
        }
    }

    /// Whether git's header alone asks for something, such as a rename or a change of mode.
    fn acts_without_hunks(&self) -> bool {
        let has_mode = self.files.old.mode.is_some() || self.files.new.mode.is_some();
        self.moved.is_some() || self.is_binary || has_mode
    }

    fn read_git_names(&mut self, names: &[u8], depth: Option<usize>) {
        let (old, new) = match names.find(" b/") {
            // Git does not quote a name for its spaces.
            Some(at) if !names.starts_with(b"\"") => {
                (names[..at].to_vec(), names[at + 1..].to_vec())
            }
            _ => {
                let (old, rest) = parse_name(names);
                let (new, _) = parse_name(rest);
                (old, new)
            }
        };
        self.files.old.name = strip(&old, depth);
        self.files.new.name = strip(&new, depth);
    }

    fn read_git_line(&mut self, line: &[u8]) {
        if let Some(mode) = line.strip_prefix(b"old mode ") {
            self.read_mode(Side::Old, mode);
            self.files.new.is_absent = false;
        } else if let Some(mode) = line.strip_prefix(b"new mode ") {
            self.read_mode(Side::New, mode);
            self.files.old.is_absent = false;
        } else if let Some(mode) = line.strip_prefix(b"deleted file mode ") {
            self.read_mode(Side::Old, mode);
            self.files.new.is_absent = true;
        } else if let Some(mode) = line.strip_prefix(b"new file mode ") {
            self.read_mode(Side::New, mode);
            self.files.old.is_absent = true;
        } else if line.starts_with(b"rename from ") {
            self.moved = Some(Move::Rename);
        } else if line.starts_with(b"copy from ") {
            self.moved = Some(Move::Copy);
        } else if line == b"GIT binary patch" {
            self.is_binary = true;
        }
    }

    fn read_mode(&mut self, side: Side, octal: &[u8]) {
        self.files[side].mode = u32::from_str_radix(&octal.to_str_lossy(), 8).ok();
    }

    /// Swaps the old and the new.
    pub fn reverse(&mut self) {
        self.files.swap();
        for hunk in &mut self.hunks {
            hunk.reverse();
        }
    }
}
