//! Prints the entries of one directory: in lines, in columns or in the long form.

use bstr::ByteSlice;
use mirage_format::{QuoteStyle, is_printable, quote};
use mirage_runtime::{Kind, Output, Result, Stat};
use unicode_width::UnicodeWidthChar;

use super::grid::{self, Cell};
use super::settings::{Layout, Marks, Settings};
use crate::files::metadata::{self, Clock};

const RESET_COLOR: &[u8] = b"\x1b[0m";

/// The width of each column of numbers.
#[derive(Default)]
struct Widths {
    inode: usize,
    usage: usize,
    links: usize,
    size: usize,
}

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
    widths: Widths,
    /// Whether names without quotes are indented, to line up with those that have them.
    indent: bool,
    /// Whether any name has had a color yet. The first is preceded by a reset.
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

/// The color that `dircolors` gives a file by default.
fn color_of(stat: &Stat) -> Option<&'static str> {
    match stat.kind {
        Kind::Directory => Some("01;34"),
        Kind::Symlink => Some("01;36"),
        Kind::Device => Some("01;33"),
        Kind::Pipe => Some("33"),
        Kind::File if stat.mode & 0o111 != 0 => Some("01;32"),
        Kind::File => None,
    }
}

/// Adds a number and a space, with the number aligned on the right.
fn push_number(text: &mut Vec<u8>, number: impl std::fmt::Display, width: usize) {
    text.extend(format!("{number:>width$} ").bytes());
}

impl<'a> Printer<'a> {
    pub fn new(settings: &'a Settings, clock: Clock) -> Self {
        Self { settings, clock, widths: Widths::default(), indent: false, colored: false }
    }

    fn usage(&self, stat: &Stat) -> String {
        self.settings.usage_scale.show(metadata::usage(stat))
    }

    fn size(&self, stat: &Stat) -> String {
        self.settings.size_scale.show(metadata::size(stat))
    }

    /// Makes the columns wide enough for `rows`.
    pub fn measure(&mut self, rows: &[Row]) {
        let Settings { layout, inode, usage, quoting, width, .. } = *self.settings;
        let mut widths = Widths::default();
        if layout != Layout::Commas && (layout == Layout::Long || inode || usage) {
            for Row { stat, .. } in rows {
                widths.inode = widths.inode.max(stat.id.to_string().len());
                widths.usage = widths.usage.max(self.usage(stat).len());
                widths.links = widths.links.max(stat.links.to_string().len());
                widths.size = widths.size.max(self.size(stat).len());
            }
        }
        self.widths = widths;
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
        if gap {
            out.put(b"\n")?;
        }
        out.put(&self.quoted(path))?;
        out.put(b":\n")
    }

    pub fn total(&self, out: &mut Output, rows: &[Row]) -> Result<()> {
        if self.settings.layout != Layout::Long && !self.settings.usage {
            return Ok(());
        }
        let bytes = rows.iter().map(|row| metadata::usage(&row.stat)).fold(0, u64::saturating_add);
        let total = self.settings.usage_scale.show(bytes);
        out.line(format!("total {total}").as_bytes(), self.settings.end)
    }

    /// Adds a file's name with its color, and returns the columns that it takes.
    fn push_name(&mut self, text: &mut Vec<u8>, row: &Row) -> usize {
        let name = self.quoted(&row.name);
        match color_of(&row.stat) {
            Some(color) if self.settings.color => {
                if !self.colored {
                    text.extend(RESET_COLOR);
                    self.colored = true;
                }
                text.extend(format!("\x1b[{color}m").bytes());
                text.extend(&name);
                text.extend(RESET_COLOR);
            }
            _ => text.extend(&name),
        }
        columns(&name)
    }

    /// The character after a name, if the flags ask for that of this kind.
    fn mark(&self, stat: &Stat) -> Option<u8> {
        let mark = kind_mark(stat)?;
        let shown_from = match mark {
            b'/' => Marks::Slash,
            b'*' => Marks::Classify,
            _ => Marks::FileType,
        };
        (self.settings.marks >= shown_from).then_some(mark)
    }

    /// Adds the columns that come before a name.
    fn push_details(&self, text: &mut Vec<u8>, stat: &Stat) -> Result<()> {
        let settings = self.settings;
        if settings.inode {
            push_number(text, stat.id, self.widths.inode);
        }
        if settings.usage {
            push_number(text, self.usage(stat), self.widths.usage);
        }
        if settings.layout != Layout::Long {
            return Ok(());
        }
        text.extend(metadata::permissions(stat).bytes());
        text.push(b' ');
        push_number(text, stat.links, self.widths.links);
        text.extend(settings.owners.bytes());
        push_number(text, self.size(stat), self.widths.size);
        let time = metadata::modified(stat);
        let formats = &settings.time_formats;
        let format = if self.clock.is_recent(time) { &formats.recent } else { &formats.old };
        text.extend(self.clock.show(format, time)?);
        text.push(b' ');
        Ok(())
    }

    fn cell(&mut self, row: &Row) -> Result<Cell> {
        let settings = self.settings;
        let mut text = Vec::new();
        self.push_details(&mut text, &row.stat)?;
        if self.indent && quote(&row.name, settings.quoting) == row.name {
            text.push(b' ');
        }
        let mut width = text.len();
        width += self.push_name(&mut text, row);
        let mut mark = self.mark(&row.stat);
        if settings.layout == Layout::Long
            && let Some(target) = &row.stat.target
        {
            text.extend(b" -> ");
            text.extend(self.quoted(target.as_bytes()));
            mark = match &row.pointee {
                Some(pointee) if settings.marks > Marks::Slash => self.mark(pointee),
                _ => None,
            };
        }
        if let Some(mark) = mark {
            text.push(mark);
            width += 1;
        }
        Ok(Cell { text, width })
    }

    pub fn print(&mut self, out: &mut Output, rows: &[Row]) -> Result<()> {
        let settings = self.settings;
        if rows.is_empty() || matches!(settings.layout, Layout::Single | Layout::Long) {
            for row in rows {
                out.line(&self.cell(row)?.text, settings.end)?;
            }
            return Ok(());
        }
        let cells = rows.iter().map(|row| self.cell(row)).collect::<Result<Vec<_>>>()?;
        if settings.layout == Layout::Commas || settings.width == 0 {
            grid::print_filled(out, settings, &cells)
        } else {
            grid::print_columns(out, settings, &cells)
        }
    }
}
