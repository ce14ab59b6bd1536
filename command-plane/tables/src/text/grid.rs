//! Aligned tables for people and agents to look at.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, TimeUnit};
use mirage_runtime::{Budget, Result};
use unicode_width::UnicodeWidthStr;

use crate::{Meaning, Speller};

/// A column is padded to at most this width. A longer cell only pushes its own line out.
const MAX_PADDING: usize = 64;

/// Lines of cells.
#[derive(Default)]
pub struct Grid(Vec<Vec<String>>);

impl Grid {
    /// Adds a line. Control characters are shown as escapes, so that it stays one line.
    pub fn push<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        let shown = |cell: T| {
            let mut text = String::new();
            for character in cell.as_ref().chars() {
                match character.is_control() {
                    true => text.extend(character.escape_default()),
                    false => text.push(character),
                }
            }
            text
        };
        self.0.push(cells.into_iter().map(shown).collect());
    }

    /// Adds a line for each row, with its cells cut after `longest` characters.
    pub fn push_rows(&mut self, batch: &RecordBatch, longest: usize) -> Result<()> {
        let spellers = Speller::columns(batch)?;
        for row in 0..batch.num_rows() {
            Budget::check_current()?;
            let cells = spellers.iter().map(|speller| speller.shown(row, longest));
            self.push(cells.collect::<Result<Vec<_>>>()?);
        }
        Ok(())
    }

    /// The lines, with their cells aligned.
    pub fn text(&self) -> String {
        let mut widths = vec![0; self.0.first().map_or(0, Vec::len)];
        for line in &self.0 {
            for (width, cell) in widths.iter_mut().zip(line) {
                *width = cell.width().min(MAX_PADDING).max(*width);
            }
        }
        let mut text = String::new();
        for line in &self.0 {
            let mut gap = 0;
            for (width, cell) in widths.iter().zip(line) {
                if !cell.is_empty() {
                    text.extend(std::iter::repeat_n(' ', std::mem::take(&mut gap)));
                    text.push_str(cell);
                }
                gap += width.saturating_sub(cell.width()) + 2;
            }
            text.push('\n');
        }
        text
    }
}

/// A field's type, such as `list<int32>` or `timestamp(us, UTC)`.
pub fn type_name(field: &Field) -> String {
    use DataType as T;
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    };
    match (Meaning::of(field), field.data_type()) {
        (Some(Meaning::Uuid), _) => "uuid".to_owned(),
        (Some(Meaning::Int96), _) => "timestamp(ns)".to_owned(),
        (Some(Meaning::Interval), _) => "interval".to_owned(),
        (_, T::Utf8 | T::Utf8View) => "string".to_owned(),
        (_, T::BinaryView) => "binary".to_owned(),
        (_, T::FixedSizeBinary(size)) => format!("binary({size})"),
        (_, T::Decimal128(digits, scale) | T::Decimal256(digits, scale)) => {
            format!("decimal({digits}, {scale})")
        }
        (_, T::Date32 | T::Date64) => "date".to_owned(),
        (_, T::Time32(it) | T::Time64(it)) => format!("time({})", unit(it)),
        (_, T::Duration(it)) => format!("duration({})", unit(it)),
        (_, T::Timestamp(it, None)) => format!("timestamp({})", unit(it)),
        (_, T::Timestamp(it, Some(zone))) => format!("timestamp({}, {zone})", unit(it)),
        (_, T::List(item)) => format!("list<{}>", type_name(item)),
        (_, T::Map(entries, _)) => match entries.data_type() {
            T::Struct(sides) => {
                format!(
                    "map<{}>",
                    sides.iter().map(|it| type_name(it)).collect::<Vec<_>>().join(", ")
                )
            }
            _ => "map".to_owned(),
        },
        (_, T::Struct(members)) => {
            let members = members.iter().map(|it| format!("{}: {}", it.name(), type_name(it)));
            format!("struct<{}>", members.collect::<Vec<_>>().join(", "))
        }
        (_, other) => other.to_string().to_lowercase(),
    }
}
