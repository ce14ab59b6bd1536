//! The formats in which `table` and `sql` write, and where to.

use arrow_schema::Fields;
use mirage_format::quote_if_needed;
use mirage_runtime::{Context, CreateOptions, Error, Output, Result, Source};
use serde::{Deserialize, Serialize};

use crate::{Batches, Grid, Rows, Syntax, write_parquet};

/// How rows are written.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputFormat {
    /// A line for each.
    Lines(Syntax),
    /// In aligned columns, for people.
    Aligned,
    /// As Parquet.
    Parquet,
}

impl OutputFormat {
    fn named(name: &[u8]) -> Option<Self> {
        Some(match &name.to_ascii_lowercase()[..] {
            b"csv" => Self::Lines(Syntax::Csv),
            b"tsv" => Self::Lines(Syntax::Tsv),
            b"jsonl" | b"ndjson" => Self::Lines(Syntax::Jsonl),
            b"parquet" => Self::Parquet,
            b"table" => Self::Aligned,
            _ => return None,
        })
    }

    /// Writes all of `batches`.
    pub fn write(self, fields: &Fields, mut batches: Batches, out: &mut Output) -> Result<()> {
        match self {
            Self::Parquet => write_parquet(fields, Vec::new(), batches, out),
            Self::Aligned => {
                let mut grid = Grid::default();
                grid.push(fields.iter().map(|field| field.name()));
                while let Some(batch) = batches()? {
                    grid.push_rows(&batch, usize::MAX)?;
                }
                out.send(grid.text().into())
            }
            Self::Lines(syntax) => {
                let mut rows = Rows::new(fields, syntax, batches);
                while let Some(bytes) = rows.next()? {
                    out.send(bytes)?;
                }
                Ok(())
            }
        }
    }
}

/// What `-f`, `-o` and `--escape-formulas` say.
pub struct Destination<'a> {
    /// The value of `-f`.
    pub format: Option<&'a [u8]>,
    /// The value of `-o`.
    pub file: Option<&'a [u8]>,
    /// Whether `--escape-formulas` was given.
    pub escapes_formulas: bool,
}

impl Destination<'_> {
    /// The file to write, unless that is standard output.
    pub fn file(&self) -> Option<&[u8]> {
        self.file.filter(|&file| file != b"-")
    }

    /// The format to write. A file that is `replaced` keeps its own by default.
    pub fn format(&self, replaced: Option<OutputFormat>) -> Result<OutputFormat> {
        let format = match self.format {
            Some(name) => OutputFormat::named(name).ok_or_else(|| {
                let name = name.escape_ascii();
                Error::fatal(format_args!(
                    "'{name}' is not a format: use csv, tsv, jsonl, parquet or table"
                ))
            })?,
            None => replaced.map_or_else(|| self.format_by_name(), Ok)?,
        };
        match format {
            _ if !self.escapes_formulas => Ok(format),
            OutputFormat::Lines(Syntax::Csv) => Ok(OutputFormat::Lines(Syntax::SpreadsheetCsv)),
            _ => Err(Error::fatal("--escape-formulas is only for CSV output")),
        }
    }

    fn format_by_name(&self) -> Result<OutputFormat> {
        let name = String::from_utf8_lossy(self.file().unwrap_or_default());
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        match OutputFormat::named(extension.as_bytes()) {
            Some(format) => Ok(format),
            None if mirage_types::view::Format::of(&name).is_some() => {
                Err(Error::fatal(format_args!(
                    "cannot write a .{extension} file: name it .csv, .tsv, .jsonl or .parquet, or give -f"
                )))
            }
            None => Ok(OutputFormat::Lines(Syntax::Csv)),
        }
    }

    /// Has `write` write there. A file changes only if all goes well, and is still at the version
    /// `made_from` if that is given.
    pub fn deliver(
        &self,
        cx: &mut Context<'_>,
        made_from: Option<String>,
        write: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<()> {
        let Some(file) = self.file() else { return write(&mut cx.stdout) };
        let about_output = |error: Error| error.about(quote_if_needed(file));
        let options = CreateOptions { made_from, ..CreateOptions::default() };
        let mut out = cx.files.create(file, options).map_err(about_output)?;
        write(&mut out)?;
        out.close().map_err(about_output)
    }
}
