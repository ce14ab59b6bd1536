//! How lines, names and counts are written.

use bstr::ByteSlice;
use mirage_runtime::{Output, Result};

use super::finder::Finder;
use crate::text::values::right_aligned;

/// The terminal codes of each part. An empty one leaves the part plain.
#[derive(Default)]
pub(super) struct Colors {
    selected_match: Vec<u8>,
    context_match: Vec<u8>,
    name: Vec<u8>,
    number: Vec<u8>,
    offset: Vec<u8>,
    separator: Vec<u8>,
    no_erase: bool,
}

impl Colors {
    /// The usual colours, changed by the value of `GREP_COLORS`.
    pub(super) fn new(settings: &[u8]) -> Self {
        let mut colors = Self::default();
        for setting in
            b"mt=01;31:fn=35:ln=32:bn=32:se=36".split_str(":").chain(settings.split_str(":"))
        {
            match setting.split_once_str("=").unwrap_or((setting, b"")) {
                (b"mt", code) => {
                    (colors.selected_match, colors.context_match) = (code.into(), code.into())
                }
                (b"ms", code) => colors.selected_match = code.into(),
                (b"mc", code) => colors.context_match = code.into(),
                (b"fn", code) => colors.name = code.into(),
                (b"ln", code) => colors.number = code.into(),
                (b"bn", code) => colors.offset = code.into(),
                (b"se", code) => colors.separator = code.into(),
                (b"ne", _) => colors.no_erase = true,
                _ => {}
            }
        }
        colors
    }

    #[inline]
    fn paint(&self, out: &mut Vec<u8>, code: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        if code.is_empty() {
            return write(out);
        }
        let erase: &[u8] = if self.no_erase { b"" } else { b"\x1b[K" };
        out.extend([b"\x1b[", code, b"m", erase].into_iter().flatten());
        write(out);
        out.extend([b"\x1b[m", erase].into_iter().flatten());
    }

    #[inline]
    fn text(&self, out: &mut Vec<u8>, code: &[u8], text: &[u8]) {
        self.paint(out, code, |out| out.extend_from_slice(text));
    }
}

/// Where a line comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    /// The file's name, if it is shown.
    pub(super) name: Option<&'a [u8]>,
    pub(super) number: u64,
    pub(super) offset: u64,
    /// The columns that a number takes under `-T`.
    pub(super) width: usize,
}

/// The flags that shape the output.
pub(super) struct Printer {
    pub(super) numbers: bool,
    pub(super) offsets: bool,
    pub(super) only_matching: bool,
    pub(super) initial_tab: bool,
    pub(super) null_after_name: bool,
    /// Whether text that is not UTF-8 is held back.
    pub(super) only_text: bool,
    pub(super) colors: Colors,
    pub(super) end: u8,
}

impl Printer {
    /// Writes a file's name, and `after` it the byte that `-Z` replaces.
    pub(super) fn name(&self, out: &mut Vec<u8>, name: &[u8], after: u8) {
        self.colors.text(out, &self.colors.name, name);
        match after {
            _ if self.null_after_name => out.push(0),
            b'\n' => out.push(after),
            _ => self.separator(out, &[after]),
        }
    }

    pub(super) fn separator(&self, out: &mut Vec<u8>, text: &[u8]) {
        self.colors.text(out, &self.colors.separator, text);
    }

    #[inline]
    fn head(&self, out: &mut Vec<u8>, origin: Origin<'_>, mark: u8, is_empty: bool) {
        let start = out.len();
        if let Some(name) = origin.name {
            self.name(out, name, mark);
        }
        let mut number = |code: &[u8], value: u64| {
            self.colors.paint(out, code, |out| right_aligned(out, value, origin.width));
            self.separator(out, &[mark]);
        };
        if self.numbers {
            number(&self.colors.number, origin.number);
        }
        if self.offsets {
            number(&self.colors.offset, origin.offset);
        }
        if self.initial_tab && out.len() > start && !is_empty {
            out.push(b'\t');
        }
    }

    #[inline]
    fn holds_back(&self, text: &[u8]) -> bool {
        self.only_text && !text.is_ascii() && !text.is_utf8()
    }

    /// Writes a selected line, or one of context. `finder` is given if the line has matches in it.
    /// Returns `false` if it was held back.
    #[inline]
    pub(super) fn line(
        &self,
        out: &mut Output,
        origin: Origin<'_>,
        line: &[u8],
        selected: bool,
        finder: Option<&Finder>,
    ) -> Result<bool> {
        let (mark, code) = match selected {
            true => (b':', &self.colors.selected_match),
            false => (b'-', &self.colors.context_match),
        };
        if !self.only_matching {
            if self.holds_back(line) {
                return Ok(false);
            }
            out.with(|out| self.head(out, origin, mark, line.is_empty()))?;
        }
        let mut done = 0;
        while let Some(finder) = finder.filter(|_| self.only_matching || !code.is_empty())
            && let Some(found) = finder.next_part(line, done)?
        {
            let part = &line[found.clone()];
            if self.only_matching && self.holds_back(part) {
                return Ok(false);
            }
            out.with(|out| {
                if self.only_matching {
                    let offset = origin.offset + found.start as u64;
                    self.head(out, Origin { offset, ..origin }, mark, false);
                    self.colors.text(out, code, part);
                    out.push(self.end);
                } else {
                    out.extend_from_slice(&line[done..found.start]);
                    self.colors.text(out, code, part);
                }
            })?;
            done = found.end;
        }
        if !self.only_matching {
            out.line(&line[done..], self.end)?;
        }
        Ok(true)
    }
}
