//! The result of a comparison, and how `mirage diff --content` prints it.

use serde::Serialize;

use super::TableDiff;
use crate::{Printable, view::Format};

/// How a file can be compared, beyond its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ContentKind {
    /// By its rows and columns.
    Table,
    /// By its text. A workbook is compared so, since that covers all of its sheets.
    Document,
}

impl ContentKind {
    /// By a file's name. HTML is not among the documents, since its text would leave its scripts out.
    pub fn of(path: &str) -> Option<Self> {
        match Format::of(path)? {
            Format::Csv | Format::Tsv | Format::Parquet => Some(Self::Table),
            format if format.is_binary_document() => Some(Self::Document),
            _ => None,
        }
    }
}

/// How the content of a file has changed.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ContentDiff {
    /// The rows and columns of a table.
    Table {
        /// Those that differ.
        #[serde(flatten)]
        table: TableDiff,
        /// What the views have left out or guessed.
        notes: Vec<String>,
    },
    /// The text of a document.
    Document {
        /// The hunks of a unified diff.
        hunks: String,
        /// What the views have left out or guessed.
        notes: Vec<String>,
    },
    /// It is too large, or cannot be read as what its name says.
    Skipped {
        /// Why.
        reason: String,
    },
}

/// The lines of a patch that tell of names, modes and attributes, and not of bytes.
fn headers(patch: &[u8]) -> Vec<u8> {
    const KEPT: [&str; 6] = ["diff ", "new ", "old ", "deleted ", "rename ", "# "];
    let lines = patch.split_inclusive(|&byte| byte == b'\n');
    let kept = lines.filter(|line| KEPT.iter().any(|start| line.starts_with(start.as_bytes())));
    kept.flatten().copied().collect()
}

impl ContentDiff {
    /// A file's ordinary patch, with this in place of its bytes. If this shows no difference, the patch
    /// stays whole, so that no change goes unseen.
    pub fn in_patch(&self, path: &str, patch: &[u8]) -> Vec<u8> {
        let (body, mut remarks) = match self {
            Self::Table { table, notes } => (table.to_string(), notes.clone()),
            Self::Document { hunks, notes } => (hunks.clone(), notes.clone()),
            Self::Skipped { reason } => {
                (String::new(), vec![format!("its content is not compared: {reason}")])
            }
        };
        match self {
            Self::Table { .. } if body.is_empty() => remarks.push("its rows are the same".into()),
            Self::Document { .. } if body.is_empty() => remarks.push("its text is the same".into()),
            _ => {}
        }
        let mut text = if body.is_empty() { patch.to_vec() } else { headers(patch) };
        for remark in remarks {
            text.extend(format!("# {}: {}\n", Printable(path), Printable(&remark)).bytes());
        }
        text.extend(body.bytes());
        text
    }
}
