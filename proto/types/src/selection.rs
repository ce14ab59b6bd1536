//! The part of a database's table that a reader wants, so that the source need not send the rest.

use serde::{Deserialize, Serialize};

/// Some columns of some rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The columns to give. With none, each row is empty.
    pub columns: Vec<String>,
    /// All of these hold for a row that is given.
    pub conditions: Vec<Condition>,
    /// The most rows to give.
    pub limit: Option<u64>,
}

/// A test of one column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// The column's name.
    pub column: String,
    /// How it is tested.
    pub test: Test,
    /// What it is compared with. The test must hold for one of them. Tests for null take none.
    pub values: Vec<Operand>,
}

/// How a column is tested. A null passes only `Null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Test {
    /// `=`
    Equal,
    /// `<>`
    Unequal,
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `>`
    Greater,
    /// `>=`
    AtLeast,
    /// `IS NULL`
    Null,
    /// `IS NOT NULL`
    NotNull,
}

/// A value in a condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operand {
    /// A whole number, which may be too large for its column.
    Integer(i64),
    /// A value of the column's own type, as the source spells it.
    Text(String),
}
