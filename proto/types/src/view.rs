//! The names of views, such as `t.parquet@csv`, and which files a mount with previews shows as one.
//!
//! These functions look at names alone. A real file with a view's name wins, so ask the data plane first.

use serde::{Deserialize, Serialize};

use crate::{MountInfo, Stat, mount::innermost};

/// A CSV file of up to this many bytes reads as itself on a mount with previews.
pub const MAX_PLAIN_CSV: u64 = 50_000;

/// What may follow the extension of a table that is compressed.
const COMPRESSED: [&str; 4] = ["gz", "bz2", "xz", "zst"];

/// How a table or a document is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Separated values, by commas unless the file shows otherwise.
    Csv,
    /// The same, by tabs.
    Tsv,
    /// Apache Parquet.
    Parquet,
    /// JSON Lines, or a JSON array.
    Json,
    /// A workbook of Excel or LibreOffice.
    Workbook,
    /// A SQLite database.
    Sqlite,
    /// PDF.
    Pdf,
    /// A Word document.
    Docx,
    /// A PowerPoint presentation.
    Pptx,
    /// A web page.
    Html,
    /// A Jupyter notebook.
    Notebook,
}

const EXTENSIONS: [(&str, Format); 19] = [
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("parquet", Format::Parquet),
    ("jsonl", Format::Json),
    ("ndjson", Format::Json),
    ("json", Format::Json),
    ("xlsx", Format::Workbook),
    ("xlsm", Format::Workbook),
    ("xls", Format::Workbook),
    ("ods", Format::Workbook),
    ("sqlite", Format::Sqlite),
    ("sqlite3", Format::Sqlite),
    ("db", Format::Sqlite),
    ("pdf", Format::Pdf),
    ("docx", Format::Docx),
    ("pptx", Format::Pptx),
    ("html", Format::Html),
    ("htm", Format::Html),
    ("ipynb", Format::Notebook),
];

impl Format {
    /// The format that an extension stands for, in either letter case.
    pub fn named(extension: &str) -> Option<Self> {
        let known = EXTENSIONS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known));
        known.map(|&(_, format)| format)
    }

    /// The format of a name or a path. A table may be compressed, as in `t.csv.gz`.
    pub fn of(name: &str) -> Option<Self> {
        let (stem, extension) = name.rsplit_once('.')?;
        if !is_compressed(name) {
            return Self::named(extension);
        }
        Self::named(stem.rsplit_once('.')?.1).filter(|format| format.is_table())
    }

    /// Whether it has rows.
    pub fn is_table(self) -> bool {
        self.views().contains(&View::Csv)
    }

    /// Whether it is a document whose stored bytes are no text.
    pub fn is_binary_document(self) -> bool {
        self.is_document() && !matches!(self, Self::Html | Self::Notebook)
    }

    /// Whether it has the view `@text`.
    pub fn is_document(self) -> bool {
        self.views().contains(&View::Text)
    }

    /// The views that a file of this format has.
    pub fn views(self) -> &'static [View] {
        use View::{Csv, Jsonl, Preview, Raw, Schema, Text, Typed};
        match self {
            Self::Csv | Self::Tsv | Self::Parquet | Self::Json | Self::Sqlite => {
                &[Preview, Schema, Csv, Jsonl, Typed, Raw]
            }
            Self::Workbook => &[Preview, Schema, Csv, Jsonl, Typed, Text, Raw],
            Self::Pdf | Self::Docx | Self::Pptx | Self::Html | Self::Notebook => &[Text, Raw],
        }
    }
}

/// Whether a name ends as that of a compressed file does.
pub fn is_compressed(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    COMPRESSED.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A way to read a table or a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    /// `@preview`: its size, its columns and its first rows.
    Preview,
    /// `@schema`: its columns and how they are stored.
    Schema,
    /// `@csv`: every row.
    Csv,
    /// `@jsonl`: every row. The fields of a CSV file stay text.
    Jsonl,
    /// `@typed`: every row as JSON, with the types that `@schema` gives.
    Typed,
    /// `@text`: a document as Markdown.
    Text,
    /// `@raw`: the stored bytes.
    Raw,
}

impl View {
    const ALL: [Self; 7] =
        [Self::Preview, Self::Schema, Self::Csv, Self::Jsonl, Self::Typed, Self::Text, Self::Raw];

    /// The views of a directory of tables.
    pub const OF_DIRECTORY: [Self; 5] =
        [Self::Preview, Self::Schema, Self::Csv, Self::Jsonl, Self::Typed];

    /// What follows the `@`.
    pub fn name(self) -> &'static str {
        ["preview", "schema", "csv", "jsonl", "typed", "text", "raw"][self as usize]
    }
}

/// The parts of a view's name, such as `book.xlsx@csv,sheet=May`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// The name or the path of what the view is made from.
    pub file: &'a str,
    /// The view.
    pub view: View,
    /// `NAME=VALUE` pairs with commas between them, or nothing.
    pub options: &'a str,
}

impl Name<'_> {
    /// The file's format, by the option `format` or else by its name.
    pub fn format(&self) -> Option<Format> {
        match self.options.split(',').find_map(|option| option.strip_prefix("format=")) {
            Some(given) => Format::named(given),
            None => Format::of(self.file),
        }
    }

    /// Whether a regular file of that name has the view.
    pub fn fits_file(&self) -> bool {
        self.format().is_some_and(|format| format.views().contains(&self.view))
    }

    /// Whether the view exists, given what has the file's name.
    pub fn fits(&self, found: &Stat) -> bool {
        if found.is_dir() {
            return View::OF_DIRECTORY.contains(&self.view);
        }
        found.is_file() && self.fits_file()
    }

    /// Whether it cannot be an added view's. The other built-in views give way to one of their name.
    pub fn is_reserved(&self) -> bool {
        is_plain_table(self.file) && !matches!(self.view, View::Typed | View::Text)
    }
}

/// The parts of `name`, if it has the form of a view's.
pub fn parse(name: &str) -> Option<Name<'_>> {
    let (file, suffix) = name.rsplit_once('@')?;
    if file.is_empty() || suffix.contains('/') {
        return None;
    }
    let (wanted, options) = suffix.split_once(',').unwrap_or((suffix, ""));
    let view = View::ALL.into_iter().find(|view| view.name() == wanted)?;
    Some(Name { file, view, options })
}

fn is_plain_table(name: &str) -> bool {
    !is_compressed(name)
        && matches!(Format::of(name), Some(Format::Csv | Format::Tsv | Format::Parquet))
}

/// Whether a regular file reads as its preview on a mount with previews. An empty one does not, so
/// that a table can be created there. A size that is not known counts as large.
pub fn is_previewed(name: &str, size: Option<u64>) -> bool {
    let most = if Format::of(name) == Some(Format::Parquet) { 0 } else { MAX_PLAIN_CSV };
    is_plain_table(name) && size.is_none_or(|size| size > most)
}

/// Whether a normal absolute path lies in a mount with previews.
pub fn has_previews(mounts: &[MountInfo], path: &str) -> bool {
    innermost(mounts, path).is_some_and(|mount| mount.previews)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    fn exists(name: &str, kind: Kind) -> bool {
        parse(name).is_some_and(|name| name.fits(&Stat::of(kind)))
    }

    #[test]
    fn a_name_has_a_file_a_view_and_options() {
        let name = Name { file: "/a@b/T.XLSX", view: View::Csv, options: "sheet=May,header=2" };
        assert_eq!(parse("/a@b/T.XLSX@csv,sheet=May,header=2"), Some(name));
    }

    #[test]
    fn each_format_has_its_own_views() {
        for name in ["t.tsv@raw", "t.csv.gz@typed", "a.PDF@text", "t.txt@csv,format=tsv"] {
            assert!(exists(name, Kind::File), "{name}");
        }
        for name in ["t.txt@csv", "t.csv@json", "t.csv", "t.csv@csv@csv", "a.pdf.gz@text"] {
            assert!(!exists(name, Kind::File), "{name}");
        }
        assert!(exists("orders@schema", Kind::Directory) && !exists("orders@raw", Kind::Directory));
    }

    #[test]
    fn small_csv_files_and_empty_files_are_not_previewed() {
        assert!(is_previewed("t.parquet", Some(1)) && is_previewed("t.csv", Some(50_001)));
        assert!(!is_previewed("t.parquet", Some(0)) && !is_previewed("t.csv", Some(50_000)));
        assert!(["t.log", "t.csv.gz", "t.jsonl"].iter().all(|name| !is_previewed(name, None)));
    }
}
