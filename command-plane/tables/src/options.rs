//! What a user can say about a table, in place of what would be found.

use std::fmt::Display;

use encoding_rs::Encoding;
use mirage_runtime::{Args, Errno, FlagSet, Result};
use mirage_types::view::Format;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::typing::{DateOrder, Mark};

const NAMES: [&str; 12] = [
    "format",
    "separator",
    "quote",
    "encoding",
    "header",
    "footer",
    "sheet",
    "table",
    "decimal",
    "dates",
    "null",
    "sample",
];

const MAX_FOOTER: usize = 10_000;

/// Each is a flag of `table` and `sql`, and an option of a view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub(crate) format: Option<Format>,
    pub(crate) separator: Option<u8>,
    pub(crate) quote: Option<u8>,
    encoding: Option<String>,
    /// The header's line, or 0 for none.
    pub(crate) header: Option<u64>,
    /// How many of the last rows are no data.
    pub(crate) footer: Option<usize>,
    /// A workbook's sheet, or a database's table.
    pub(crate) part: Option<String>,
    pub(crate) decimal: Option<Mark>,
    pub(crate) dates: Option<DateOrder>,
    /// Texts that stand for a missing value.
    pub(crate) nulls: Vec<String>,
    /// Whether types are found from every row, and not from the first.
    pub(crate) samples_all: bool,
}

/// Defines a command's flags, followed by those that set [`Options`].
#[macro_export]
macro_rules! flags_with_options {
    ($name:ident { $($own:tt)* }) => {
        mirage_runtime::flags!($name {
            $($own)*
            Format: "-f, --format=FORMAT" => "write csv, tsv, jsonl, parquet or an aligned table; the default is the output's extension, or csv",
            Output: "-o, --output=FILE" => "write to FILE, which changes only if all goes well",
            EscapeFormulas: "--escape-formulas" => "in CSV, put ' before a cell such as =1+1, so that a spreadsheet keeps it as text",
            Separator: "-s, --separator=CHAR" => "the CSV input's separator; `tab` for a tab",
            Quote: "--quote=CHAR" => "the CSV input's quote",
            Encoding: "--encoding=NAME" => "the input's encoding, such as windows-1252 or utf-16le",
            Header: "--header=LINE" => "the line of the input's header; 0 if it has none",
            Footer: "--footer=ROWS" => "how many of the input's last rows are no data",
            Sheet: "--sheet=NAME" => "a workbook's sheet, by its name or its number",
            Table: "--table=NAME" => "a SQLite file's table",
            Decimal: "--decimal=MARK" => "point or comma: what comes before the decimals",
            Dates: "--dates=ORDER" => "dmy or mdy: how 01/02/2024 is read; text keeps such dates as they are",
            Null: "--null=TEXT" => "a text that stands for a missing value; repeat it for more",
            Sample: "--sample=all" => "find the columns' types from every row, and not from the first 32 MiB",
        });
    };
}

/// How a message tells the user to set an option.
pub(crate) fn advice(name: &str, value: impl Display) -> String {
    format!("--{name} {value}, or FILE@VIEW,{name}={value}")
}

/// The one of `known` that `given` is most likely a slip for.
pub fn closest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase());
    let best = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) >= 0.6).then_some(best)
}

fn character(text: &str) -> Option<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        b"comma" => Some(b','),
        b"semicolon" => Some(b';'),
        b"pipe" => Some(b'|'),
        b"space" => Some(b' '),
        &[byte] if !b"\r\n".contains(&byte) => Some(byte),
        _ => None,
    }
}

fn encoding_named(name: &str) -> Option<&'static Encoding> {
    let known = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
    known(name).or_else(|| known(&name.replace('-', "")))
}

impl Options {
    /// The options among a command's flags, which [`flags_with_options`] has defined.
    pub fn from_flags<F: FlagSet>(args: &Args<F>) -> Result<Self> {
        let mut options = Self::default();
        for (&id, flag) in F::ALL.iter().zip(F::FLAGS) {
            let name = flag.names().last().unwrap_or_default().trim_start_matches('-');
            // The flag of that name is about the output.
            if NAMES.contains(&name) && name != "format" {
                for value in args.values(id) {
                    options.set(name, &String::from_utf8_lossy(value))?;
                }
            }
        }
        Ok(options)
    }

    /// These, changed by a list such as `sheet=May,header=2`. A value may have escapes such as `%2C`.
    pub fn with_list(&self, list: &str) -> Result<Self> {
        let mut options = self.clone();
        for pair in list.split(',').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            options.set(name, &percent_decode_str(value).decode_utf8_lossy())?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let not = |expected: &str| {
            Errno::Invalid.because(format_args!("'{}' is not {expected}", value.escape_debug()))
        };
        match name {
            "format" => {
                let format = Format::named(value);
                self.format = Some(format.ok_or_else(|| not("a format, such as csv or xlsx"))?);
            }
            "separator" => {
                let separator = character(value).filter(|&byte| byte != b'"');
                self.separator =
                    Some(separator.ok_or_else(|| not("a separator: give one ASCII character"))?);
            }
            "quote" => {
                let quote = character(value);
                self.quote = Some(quote.ok_or_else(|| not("a quote: give one ASCII character"))?);
            }
            "encoding" => {
                let encoding = encoding_named(value).ok_or_else(|| not("a known encoding"))?;
                self.encoding = Some(encoding.name().to_owned());
            }
            "header" => self.header = Some(value.parse().map_err(|_| not("the number of a line"))?),
            "footer" => {
                let rows = value.parse().ok().filter(|&rows| rows <= MAX_FOOTER);
                self.footer = Some(rows.ok_or_else(|| not("a count of rows up to 10,000"))?);
            }
            "sheet" | "table" => self.part = Some(value.to_owned()),
            "decimal" => {
                self.decimal = Some(match value {
                    "point" | "." => Mark::Point,
                    "comma" | "," => Mark::Comma,
                    _ => return Err(not("a decimal mark: use point or comma").into()),
                });
            }
            "dates" => {
                self.dates = Some(match value {
                    "dmy" => DateOrder::DayFirst,
                    "mdy" => DateOrder::MonthFirst,
                    "text" => DateOrder::Neither,
                    _ => return Err(not("an order of dates: use dmy, mdy or text").into()),
                });
            }
            "null" => self.nulls.push(value.to_owned()),
            "sample" if value == "all" => self.samples_all = true,
            "sample" => return Err(not("a sample: use all").into()),
            _ => {
                let name = name.escape_debug();
                let known = NAMES.join(", ");
                let cause = format!("no option '{name}'; there are: {known}");
                return Err(Errno::Invalid.because(cause).into());
            }
        }
        Ok(())
    }

    pub(crate) fn encoding(&self) -> Option<&'static Encoding> {
        self.encoding.as_deref().and_then(encoding_named)
    }

    /// Whether a sheet or a table has been chosen.
    pub fn part(&self) -> Option<&str> {
        self.part.as_deref()
    }

    /// Whether the format has been named, and is not left to the file.
    pub fn names_a_format(&self) -> bool {
        self.format.is_some()
    }

    /// Whether one is set that only a file of text can have.
    pub fn describes_text(&self) -> bool {
        self.separator.is_some() || self.encoding.is_some() || self.header.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_sets_options_and_names_a_mistake() {
        let options = Options::default().with_list("sheet=May%2C June,separator=tab").unwrap();
        assert_eq!((options.part(), options.separator), (Some("May, June"), Some(b'\t')));
        let refusal = |list| Options::default().with_list(list).unwrap_err().to_string();
        assert!(refusal("shet=1").starts_with("no option 'shet'; there are: format"));
        assert_eq!(refusal("header=x"), "'x' is not the number of a line");
    }
}
