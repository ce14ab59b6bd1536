//! What a search says of its matches, so that less need be fetched for it.

/// Texts of which every match holds at least one. An empty list says nothing.
#[derive(Clone, Debug, Default)]
pub struct Needles {
    /// A file with none of these may read as empty.
    pub in_file: Vec<Vec<u8>>,
    /// In the rows of a database's table, a line with none of these may read as empty, or at the end
    /// not at all.
    pub in_row: Vec<Vec<u8>>,
}

impl Needles {
    /// Whether a file of this name may be the rows of a database's table.
    pub fn may_name_rows(path: &[u8]) -> bool {
        path.ends_with(b"rows.jsonl") || path.ends_with(b"rows.csv")
    }
}
