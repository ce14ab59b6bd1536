//! Writes one row of a page: its margin, numbers, columns and separators.

use mirage_runtime::{Output, Result};

use super::settings::{Arrangement, Field, Settings, Unprintable};

const BACKSPACE: u8 = 0x08;

/// A row that is being written. As in GNU's `pr`, only printable ASCII has a width.
pub(super) struct Row<'a> {
    out: &'a mut Output,
    settings: &'a Settings<'a>,
    column_width: usize,
    /// How wide the output is so far.
    position: usize,
    /// Spaces that wait to be written as tabs. At the end of the row they are dropped.
    spaces: usize,
}

impl<'a> Row<'a> {
    pub(super) fn new(
        out: &'a mut Output,
        settings: &'a Settings<'a>,
        column_width: usize,
    ) -> Self {
        Self { out, settings, column_width, position: 0, spaces: 0 }
    }

    fn flush_spaces(&mut self) -> Result<()> {
        let goal = self.position + self.spaces;
        if let Some(tab) = self.settings.output_tab {
            // A single space is never worth a tab.
            while goal - self.position > 1 && tab.next_stop(self.position) <= goal {
                self.out.put(&[tab.byte])?;
                self.position = tab.next_stop(self.position);
            }
        }
        let rest = goal - self.position;
        self.position = goal;
        self.spaces = 0;
        self.out.with(|out| out.resize(out.len() + rest, b' '))
    }

    pub(super) fn drop_spaces(&mut self) {
        self.spaces = 0;
    }

    fn put_spaces(&mut self, count: usize) -> Result<()> {
        self.spaces += count;
        if self.settings.output_tab.is_none() {
            self.flush_spaces()?;
        }
        Ok(())
    }

    fn put(&mut self, byte: u8) -> Result<()> {
        if byte == b' ' {
            return self.put_spaces(1);
        }
        if self.spaces > 0 {
            self.flush_spaces()?;
        }
        if byte == BACKSPACE {
            self.position = self.position.saturating_sub(1);
        } else if byte.is_ascii_graphic() {
            self.position += 1;
        }
        self.out.put(&[byte])
    }

    /// Where a column's text starts, if the columns are aligned.
    fn start_of(&self, column: usize) -> usize {
        let settings = self.settings;
        let step = self.column_width + settings.separator.len();
        settings.margin + settings.row_number_width() + column * step
    }

    pub(super) fn write_margin(&mut self) -> Result<()> {
        self.spaces = self.settings.margin;
        self.flush_spaces()
    }

    /// Writes the margin, or the padding and the separator, that come before a column.
    pub(super) fn start_column(&mut self, column: usize) -> Result<()> {
        let settings = self.settings;
        if column == 0 {
            self.spaces = settings.margin;
            // With `-i`, the margin of a lone column may share a tab with the line's indent.
            if settings.columns > 1 || settings.output_tab.is_none() {
                self.flush_spaces()?;
            }
            return Ok(());
        }
        if settings.truncates {
            let previous_end = self.start_of(column) - settings.separator.len();
            self.spaces = previous_end.saturating_sub(self.position);
        }
        for &byte in settings.separator {
            if byte == b' ' {
                self.spaces += 1;
            } else {
                self.flush_spaces()?;
                self.out.put(&[byte])?;
                self.position += 1;
            }
        }
        self.flush_spaces()
    }

    /// Writes a line's number, if lines are numbered. A long number loses its first digits.
    pub(super) fn write_number(&mut self, number: i64) -> Result<()> {
        let settings = self.settings;
        let Some(Field { byte: separator, width }) = settings.numbering else { return Ok(()) };
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        let digits = &digits[digits.len().saturating_sub(width)..];
        self.put_spaces(width - digits.len())?;
        for &digit in digits {
            self.put(digit)?;
        }
        if separator != b'\t' {
            return self.put(separator);
        }
        if settings.columns > 1 {
            return self.put_spaces(settings.number_width() - width);
        }
        self.put(b'\t')?;
        self.position = settings.output_tab.unwrap_or(Field::TAB).next_stop(self.position);
        Ok(())
    }

    /// Writes as much of a line as fits in its column.
    pub(super) fn write_text(&mut self, column: usize, line: &[u8]) -> Result<()> {
        let settings = self.settings;
        let limit = if settings.truncates { self.column_width } else { usize::MAX };
        let number_width = if settings.truncates && settings.arrangement != Arrangement::Merged {
            settings.number_width()
        } else {
            0
        };
        // As in GNU's pr, the first byte is measured as if no number stood before it.
        let mut width = 0;
        for (index, &byte) in line.iter().enumerate() {
            let glyph = Glyph::of(byte, width, settings);
            let new_width = glyph.advance(width);
            if new_width > limit {
                break;
            }
            self.write_glyph(glyph, width)?;
            width = if index == 0 { new_width + number_width } else { new_width };
        }
        if line.is_empty() {
            width = number_width;
        }
        // GNU's `pr` takes its position from the width of the text when it fills columns downwards.
        if settings.arrangement == Arrangement::Down && self.spaces == 0 {
            self.position = if settings.truncates || column == 0 {
                self.start_of(column) + width
            } else {
                width
            };
        }
        Ok(())
    }

    fn write_glyph(&mut self, glyph: Glyph, width_before: usize) -> Result<()> {
        match glyph {
            Glyph::Tab { width, .. } if self.settings.expands_tabs => self.put_spaces(width),
            Glyph::Plain(BACKSPACE) if width_before == 0 => Ok(()),
            Glyph::Tab { byte, .. } | Glyph::Plain(byte) => self.put(byte),
            Glyph::Caret(byte) => {
                self.put(b'^')?;
                self.put(byte ^ 0x40)
            }
            Glyph::Octal(byte) => {
                for part in format!("\\{byte:03o}").bytes() {
                    self.put(part)?;
                }
                Ok(())
            }
        }
    }
}

/// How one byte of the input is shown.
#[derive(Clone, Copy)]
enum Glyph {
    Plain(u8),
    Tab { byte: u8, width: usize },
    Caret(u8),
    Octal(u8),
}

impl Glyph {
    fn of(byte: u8, position: usize, settings: &Settings<'_>) -> Self {
        for tab in [settings.input_tab, Field::TAB] {
            if byte == tab.byte {
                return Self::Tab { byte, width: tab.next_stop(position) - position };
            }
        }
        match settings.unprintable {
            _ if matches!(byte, b' '..=b'~') => Self::Plain(byte),
            Unprintable::Unchanged => Self::Plain(byte),
            Unprintable::Caret if byte.is_ascii() => Self::Caret(byte),
            Unprintable::Caret | Unprintable::Octal => Self::Octal(byte),
        }
    }

    /// The position after it.
    fn advance(self, position: usize) -> usize {
        match self {
            Self::Plain(b' '..=b'~') => position + 1,
            Self::Plain(BACKSPACE) => position.saturating_sub(1),
            Self::Plain(_) => position,
            Self::Tab { width, .. } => position + width,
            Self::Caret(_) => position + "^G".len(),
            Self::Octal(_) => position + r"\007".len(),
        }
    }
}
