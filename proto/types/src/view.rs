//! The names of views, such as `t.parquet@csv`, and which files a mount with previews shows as one.
//!
//! These functions look at names alone. A real file with a view's name wins, so ask the data plane first.

use crate::{MountInfo, path};

/// A CSV file of up to this many bytes reads as itself on a mount with previews.
pub const MAX_PLAIN_CSV: u64 = 50_000;

/// How a table is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.csv`
    Csv,
    /// `.tsv`
    Tsv,
    /// `.parquet`
    Parquet,
}

impl Format {
    /// The format that a name's or a path's extension stands for, in either letter case.
    pub fn of(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        [("csv", Self::Csv), ("tsv", Self::Tsv), ("parquet", Self::Parquet)]
            .into_iter()
            .find_map(|(known, format)| extension.eq_ignore_ascii_case(known).then_some(format))
    }
}

/// A way to read a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// `@preview`: its size, its columns and its first rows.
    Preview,
    /// `@schema`: its columns and how they are stored.
    Schema,
    /// `@csv`: every row.
    Csv,
    /// `@jsonl`: every row.
    Jsonl,
    /// `@raw`: the stored bytes.
    Raw,
}

/// The table's name or path, and the view, if `name` is that of a view.
pub fn parse(name: &str) -> Option<(&str, View)> {
    let (table, suffix) = name.rsplit_once('@')?;
    let view = match suffix {
        "preview" => View::Preview,
        "schema" => View::Schema,
        "csv" => View::Csv,
        "jsonl" => View::Jsonl,
        "raw" => View::Raw,
        _ => return None,
    };
    Format::of(table).map(|_| (table, view))
}

/// Whether a regular file reads as its preview on a mount with previews. An empty one does not, so
/// that a table can be created there. A size that is not known counts as large.
pub fn is_previewed(name: &str, size: Option<u64>) -> bool {
    let most = |format| if format == Format::Parquet { 0 } else { MAX_PLAIN_CSV };
    Format::of(name).is_some_and(|format| size.is_none_or(|size| size > most(format)))
}

/// Whether a normal absolute path lies in a mount with previews.
pub fn has_previews(mounts: &[MountInfo], path: &str) -> bool {
    mounts
        .iter()
        .filter(|mount| path::below(&mount.prefix, path).is_some())
        .max_by_key(|mount| mount.prefix.len())
        .is_some_and(|mount| mount.previews)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tables_have_views() {
        assert_eq!(parse("/a@b/T.PARQUET@csv"), Some(("/a@b/T.PARQUET", View::Csv)));
        assert_eq!(parse("t.tsv@raw"), Some(("t.tsv", View::Raw)));
        for name in ["t.txt@csv", "t.csv@json", "t.csv", "t.csv/x@csv", "t.csv@csv@csv"] {
            assert_eq!(parse(name), None, "{name}");
        }
    }

    #[test]
    fn small_csv_files_and_empty_files_are_not_previewed() {
        assert!(is_previewed("t.parquet", Some(1)) && is_previewed("t.csv", Some(50_001)));
        assert!(!is_previewed("t.parquet", Some(0)) && !is_previewed("t.csv", Some(50_000)));
        assert!(!is_previewed("t.log", None));
    }
}
