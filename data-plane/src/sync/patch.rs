//! The text of a diff, as git writes it. What git has no words for is a line that starts with `#`,
//! which `git apply` and `patch` pass over.

use std::{
    io::Write,
    ops::Range,
    time::{Duration, Instant},
};

use mirage_types::{Kind, Stat};
use similar::{Algorithm, DiffTag};

use super::{
    binary,
    excerpt::{CONTEXT, Excerpt, count_lines},
};
use crate::{
    files::Reserved,
    lines::{is_binary, split_lines},
};

/// After this, the search for the shortest diff gives way to a longer one that is as correct.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

/// The search takes this much memory for each line of both sides, and is made for at most so many. Where
/// more lie between the first difference and the last, all of them are shown as replaced.
const BYTES_PER_LINE: u64 = 64;
const MAX_LINES: usize = 1 << 20;

/// The most memory that the diff of two sides takes, if they have this many bytes together.
pub(super) fn memory_for(bytes: u64) -> u64 {
    // The sides, and a patch that has a sign for each byte.
    3 * bytes + bytes.min(MAX_LINES as u64) * BYTES_PER_LINE
}

/// The diff of one path.
#[derive(Default)]
pub(crate) struct FileDiff {
    pub(crate) path: String,
    pub(crate) patch: Vec<u8>,
    pub(crate) added: u64,
    pub(crate) removed: u64,
    pub(crate) summary: bool,
    /// Whether the bytes of binary files are given.
    pub(crate) is_binary: bool,
    /// Names this change, and all those of the diff, for an approval.
    pub(crate) id: String,
    pub(crate) changes_id: String,
    pub(crate) moved_from: Option<String>,
    /// The memory of `patch`.
    pub(crate) reserved: Reserved,
}

/// A file or a link, before or after.
pub(super) struct Side {
    path: String,
    /// With its kind, as git writes it. Git itself keeps only 644 and 755, and reads any other.
    mode: u32,
    /// `None` if there are too many, or they were not needed.
    pub(super) bytes: Option<Vec<u8>>,
}

const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;

impl Side {
    pub(super) fn new(path: &str, stat: &Stat) -> Self {
        Self {
            path: path.to_owned(),
            mode: if stat.kind == Kind::Symlink { LINK } else { FILE | stat.mode },
            bytes: stat.target.clone().map(String::into_bytes),
        }
    }
}

/// A path as git writes it: behind `prefix`, and quoted if it holds anything unusual.
fn name(prefix: &str, path: &str) -> String {
    let name = format!("{prefix}{}", path.trim_start_matches('/'));
    if !name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        return name;
    }
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}

impl FileDiff {
    /// Says in words what a sync would do to the path.
    pub(super) fn note(&mut self, what: impl std::fmt::Display) {
        self.patch.extend(format!("# {}: {what}\n", name("b/", &self.path)).bytes());
    }

    /// Adds the difference between two sides. With `is_same`, their bytes are known to be equal.
    pub(super) fn compare(
        &mut self,
        old: Option<&Side>,
        new: Option<&Side>,
        is_same: bool,
    ) -> std::io::Result<()> {
        match (old, new) {
            (Some(from), Some(to)) if (from.mode == LINK) != (to.mode == LINK) => {
                self.add(old, None, false)?;
                self.add(None, new, false)
            }
            _ => self.add(old, new, is_same),
        }
    }

    fn add(
        &mut self,
        old: Option<&Side>,
        new: Option<&Side>,
        is_same: bool,
    ) -> std::io::Result<()> {
        let (Some(first), Some(last)) = (old.or(new), new.or(old)) else { return Ok(()) };
        let mut header = Vec::new();
        match (old, new) {
            (None, _) => writeln!(header, "new file mode {:o}", last.mode)?,
            (_, None) => writeln!(header, "deleted file mode {:o}", first.mode)?,
            _ if first.mode != last.mode => {
                writeln!(header, "old mode {:o}\nnew mode {:o}", first.mode, last.mode)?
            }
            _ => {}
        }
        if first.path != last.path {
            writeln!(
                header,
                "rename from {}\nrename to {}",
                name("", &first.path),
                name("", &last.path)
            )?;
        }
        let [before, after] =
            [old, new].map(|side| side.map_or(Some(&[][..]), |side| side.bytes.as_deref()));
        let is_same = is_same || (before.is_some() && before == after);
        if is_same && header.is_empty() {
            return Ok(());
        }
        writeln!(self.patch, "diff --git {} {}", name("a/", &first.path), name("b/", &last.path))?;
        self.patch.extend(header);
        let label = |prefix, side: Option<&Side>| {
            side.map_or("/dev/null".to_owned(), |side| name(prefix, &side.path))
        };
        let from = label("a/", old);
        let to = label("b/", new);
        match before.zip(after).filter(|(before, after)| !is_binary(before) && !is_binary(after)) {
            _ if is_same => Ok(()),
            Some((before, after)) => {
                // A tab ends a name that has a space.
                let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
                writeln!(self.patch, "--- {from}{}\n+++ {to}{}", end(&from), end(&to))?;
                self.hunks(before, after)
            }
            None => {
                self.summary = true;
                if self.is_binary && before.is_some() && after.is_some() {
                    return binary::write_patch(&mut self.patch, old.and(before), new.and(after));
                }
                writeln!(self.patch, "Binary files {from} and {to} differ")
            }
        }
    }

    fn hunks(&mut self, before: &[u8], after: &[u8]) -> std::io::Result<()> {
        if count_lines(before) + count_lines(after) <= MAX_LINES {
            return self.shortest_hunks(before, after, 0);
        }
        let Excerpt { skipped, lead, old, new, trail } = Excerpt::of(before, after);
        if count_lines(old) + count_lines(new) <= MAX_LINES {
            return self.shortest_hunks(
                &[lead, old, trail].concat(),
                &[lead, new, trail].concat(),
                skipped,
            );
        }
        let around = count_lines(lead) + count_lines(trail);
        self.header(
            skipped..skipped + around + count_lines(old),
            skipped..skipped + around + count_lines(new),
        )?;
        for (sign, text) in [(b' ', lead), (b'-', old), (b'+', new), (b' ', trail)] {
            self.lines(sign, split_lines(text));
        }
        Ok(())
    }

    /// Adds the hunks for two texts that come after `skipped` equal lines.
    fn shortest_hunks(
        &mut self,
        before: &[u8],
        after: &[u8],
        skipped: usize,
    ) -> std::io::Result<()> {
        let old: Vec<_> = split_lines(before).collect();
        let new: Vec<_> = split_lines(after).collect();
        let deadline = Some(Instant::now() + SEARCH_TIMEOUT);
        let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        for hunk in similar::group_diff_ops(edits, CONTEXT) {
            let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
            self.header(
                skipped + first.old_range().start..skipped + last.old_range().end,
                skipped + first.new_range().start..skipped + last.new_range().end,
            )?;
            for (tag, old_range, new_range) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    self.lines(b' ', old[old_range].iter().copied());
                } else {
                    self.lines(b'-', old[old_range].iter().copied());
                    self.lines(b'+', new[new_range].iter().copied());
                }
            }
        }
        Ok(())
    }

    fn header(&mut self, old: Range<usize>, new: Range<usize>) -> std::io::Result<()> {
        let spell = |lines: Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => (lines.start + 1).to_string(),
            count => format!("{},{count}", lines.start + 1),
        };
        writeln!(self.patch, "@@ -{} +{} @@", spell(old), spell(new))
    }

    fn lines<'a>(&mut self, sign: u8, lines: impl Iterator<Item = &'a [u8]>) {
        for line in lines {
            self.removed += u64::from(sign == b'-');
            self.added += u64::from(sign == b'+');
            self.patch.push(sign);
            self.patch.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.patch.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    }
}
