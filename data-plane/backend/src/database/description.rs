//! A table's name, and the content of its `schema.json`.

use serde::Serialize;

/// A table or a view, by its true names.
#[derive(Clone, Serialize)]
pub(crate) struct Table {
    pub(crate) schema: String,
    pub(crate) name: String,
}

#[derive(Serialize)]
pub(crate) struct Description {
    #[serde(flatten)]
    pub(crate) table: Table,
    pub(crate) kind: String,
    pub(crate) comment: Option<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) constraints: Vec<Constraint>,
}

#[derive(Serialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// As the database spells it.
    pub(crate) r#type: String,
    pub(crate) nullable: bool,
    pub(crate) default: Option<String>,
    pub(crate) comment: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Constraint {
    pub(crate) name: String,
    pub(crate) definition: String,
}
