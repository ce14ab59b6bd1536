//! Prints the entries of one directory: in lines, in columns or in the long form.

use bstr::ByteSlice;
use mirage_format::{QuoteStyle, is_printable, quote};
use mirage_runtime::{Kind, Output, Result, Stat};
use unicode_width::UnicodeWidthChar;

use super::settings::{Layout, Marks, Settings};
use crate::files::metadata::{self, Clock};

/// A name and the two spaces after it.
const NARROWEST: usize = 3;

pub(super) struct Row {
    pub name: Vec<u8>,
    pub stat: Stat,
    /// What a link points to, if that matters and exists.
    pub pointee: Option<Box<Stat>>,
    /// For a directory, where its caller finds what it holds.
    pub contents: Option<usize>,
}

pub(super) struct Printer<'a> {
    settings: &'a Settings,
    clock: Clock,
    /// Of the inode, the disk usage, the links and the size.
    widths: [usize; 4],
    /// Whether names without quotes are indented, to line up with those that have them.
    indent: bool,
    colored: bool,
}

/// How many columns `text` takes on a terminal.
pub(super) fn columns(text: &[u8]) -> usize {
    text.chars().map(|character| character.width().unwrap_or(0)).sum()
}

/// The character that `-F` puts after a name.
pub(in crate::files::listing) fn kind_mark(stat: &Stat) -> Option<u8> {
    match stat.kind {
        Kind::Directory => Some(b'/'),
        Kind::Symlink => Some(b'@'),
        Kind::Pipe => Some(b'|'),
        Kind::File if stat.mode & 0o111 != 0 => Some(b'*'),
        _ => None,
    }
}

impl<'a> Printer<'a> {
    pub fn new(settings: &'a Settings, clock: Clock) -> Self {
        Self { settings, clock, widths: [0; 4], indent: false, colored: false }
    }

    fn numbers(&self, stat: &Stat) -> [String; 4] {
        let usage = self.settings.usage_scale.show(metadata::usage(stat));
        let size = self.settings.size_scale.show(metadata::size(stat));
        [stat.id.to_string(), usage, stat.links.to_string(), size]
    }

    /// Makes the columns wide enough for `rows`.
    pub fn measure(&mut self, rows: &[Row]) {
        let Settings { layout, inode, usage, quoting, width, .. } = *self.settings;
        self.widths = [0; 4];
        if layout != Layout::Commas && (layout == Layout::Long || inode || usage) {
            for row in rows {
                let numbers = self.numbers(&row.stat);
                self.widths = std::array::from_fn(|at| self.widths[at].max(numbers[at].len()));
            }
        }
        let aligned = layout == Layout::Long
            || (matches!(layout, Layout::Columns | Layout::Across) && width > 0);
        self.indent = aligned
            && matches!(quoting, QuoteStyle::Shell | QuoteStyle::ShellEscape)
            && rows.iter().any(|row| quote(&row.name, quoting) != row.name);
    }

    fn quoted(&self, name: &[u8]) -> Vec<u8> {
        let text = quote(name, self.settings.quoting);
        if !self.settings.hide_control {
            return text;
        }
        let plain = |c| if is_printable(c) && c != char::REPLACEMENT_CHARACTER { c } else { '?' };
        text.chars().map(plain).collect::<String>().into_bytes()
    }

    pub fn heading(&self, out: &mut Output, path: &[u8], gap: bool) -> Result<()> {
        out.put(&[if gap { b"\n" } else { &b""[..] }, &self.quoted(path), b":\n"].concat())
    }

    pub fn total(&self, out: &mut Output, rows: &[Row]) -> Result<()> {
        if self.settings.layout != Layout::Long && !self.settings.usage {
            return Ok(());
        }
        let bytes = rows.iter().map(|row| metadata::usage(&row.stat)).fold(0, u64::saturating_add);
        out.line(
            format!("total {}", self.settings.usage_scale.show(bytes)).as_bytes(),
            self.settings.end,
        )
    }

    /// Adds a name with its color, and returns the columns that it takes.
    fn name(&mut self, text: &mut Vec<u8>, name: &[u8], stat: Option<&Stat>) -> usize {
        let name = self.quoted(name);
        let color = stat.filter(|_| self.settings.color).and_then(|stat| match stat.kind {
            Kind::Directory => Some("01;34"),
            Kind::Symlink => Some("01;36"),
            Kind::Device => Some("01;33"),
            Kind::Pipe => Some("33"),
            Kind::File => (stat.mode & 0o111 != 0).then_some("01;32"),
        });
        match color {
            Some(color) => {
                let reset = if std::mem::replace(&mut self.colored, true) { "" } else { "\x1b[0m" };
                text.extend(format!("{reset}\x1b[{color}m").bytes());
                text.extend(name.iter().chain(b"\x1b[0m"));
            }
            None => text.extend(&name),
        }
        columns(&name)
    }

    fn mark(&self, stat: &Stat) -> Option<u8> {
        kind_mark(stat).filter(|mark| {
            self.settings.marks
                >= match mark {
                    b'/' => Marks::Slash,
                    b'*' => Marks::Classify,
                    _ => Marks::FileType,
                }
        })
    }

    /// All that is shown for one file, and the columns that it takes.
    fn cell(&mut self, row: &Row) -> Result<(Vec<u8>, usize)> {
        let settings = self.settings;
        let stat = &row.stat;
        let mut text = Vec::new();
        let long = settings.layout == Layout::Long;
        if long || settings.inode || settings.usage {
            let numbers = self.numbers(stat);
            let field = |at: usize| format!("{:>1$} ", numbers[at], self.widths[at]);
            for (at, shown) in [settings.inode, settings.usage].into_iter().enumerate() {
                if shown {
                    text.extend(field(at).bytes());
                }
            }
            if long {
                let mode = metadata::permissions(stat);
                let time = metadata::modified(stat);
                text.extend(format!("{mode} {}{}{}", field(2), settings.owners, field(3)).bytes());
                let format = &settings.time_formats[usize::from(self.clock.is_recent(time))];
                text.extend(self.clock.show(format, time)?);
                text.push(b' ');
            }
        }
        if self.indent && quote(&row.name, settings.quoting) == row.name {
            text.push(b' ');
        }
        let width = text.len() + self.name(&mut text, &row.name, Some(stat));
        let mut marked = Some(stat);
        if let Some(target) = stat.target.as_ref().filter(|_| long) {
            text.extend(b" -> ");
            self.name(&mut text, target.as_bytes(), None);
            marked = row.pointee.as_deref().filter(|_| settings.marks > Marks::Slash);
        }
        let mark = marked.and_then(|stat| self.mark(stat));
        text.extend(mark);
        Ok((text, width + usize::from(mark.is_some())))
    }

    pub fn print(&mut self, out: &mut Output, rows: &[Row]) -> Result<()> {
        let Settings { layout, end, width, .. } = *self.settings;
        if rows.is_empty() || matches!(layout, Layout::Single | Layout::Long) {
            return rows.iter().try_for_each(|row| out.line(&self.cell(row)?.0, end));
        }
        let cells = rows.iter().map(|row| self.cell(row)).collect::<Result<Vec<_>>>()?;
        if layout != Layout::Commas && width > 0 {
            return self.grid(out, &cells);
        }
        let mut used = 0;
        for (index, (text, length)) in cells.iter().enumerate() {
            if index > 0 {
                let fits = width == 0 || used + length + 2 < width;
                let first = if layout == Layout::Commas { b',' } else { b' ' };
                out.put(&[first, if fits { b' ' } else { end }])?;
                used = if fits { used + 2 } else { 0 };
            }
            out.put(text)?;
            used += length;
        }
        out.put(&[end])
    }

    /// Uses as many columns as fit.
    fn grid(&self, out: &mut Output, cells: &[(Vec<u8>, usize)]) -> Result<()> {
        let Settings { layout, end, width, tab, .. } = *self.settings;
        let down = layout == Layout::Columns;
        let widths_for = |count: usize| {
            let mut widths = vec![NARROWEST; count];
            let height = cells.len().div_ceil(count);
            for (index, (_, length)) in cells.iter().enumerate() {
                let column = if down { index / height } else { index % count };
                widths[column] =
                    widths[column].max(length + if column + 1 < count { 2 } else { 0 });
            }
            widths
        };
        // As in GNU's, columns that are all of the least width may fill the line to its end.
        let fits = |widths: &Vec<usize>| {
            widths.iter().all(|&room| room == NARROWEST) || widths.iter().sum::<usize>() < width
        };
        let mut widths = widths_for(1);
        for count in (2..=width.div_ceil(NARROWEST).min(cells.len())).rev() {
            mirage_runtime::Budget::check_current()?;
            if let Some(found) = Some(widths_for(count)).filter(fits) {
                widths = found;
                break;
            }
        }
        let height = cells.len().div_ceil(widths.len());
        for line in 0..height {
            let mut at = 0;
            let mut next = 0;
            for (column, room) in widths.iter().enumerate() {
                let index =
                    if down { column * height + line } else { line * widths.len() + column };
                let Some((text, length)) = cells.get(index) else { break };
                while at < next {
                    let by_tab = tab > 0 && next / tab > (at + 1) / tab;
                    out.put(if by_tab { b"\t" } else { b" " })?;
                    at += if by_tab { tab - at % tab } else { 1 };
                }
                out.put(text)?;
                at = next + length;
                next += room;
            }
            out.put(&[end])?;
        }
        Ok(())
    }
}
