//! The ways in which evaluation leaves a filter early.

use mirage_runtime::Stop;

use crate::value::Value;

pub(crate) type Outcome<T = Value> = Result<T, Unwind>;

#[derive(Debug)]
pub(crate) enum Unwind {
    /// An error that `try` can catch.
    Error(Value),
    /// A filter that gives at most one output gave none.
    Empty,
    /// A jump to the label with this number.
    Break(u64),
    /// The program asked to exit with this status.
    Halt(u8),
    /// The command must end, whatever the program says.
    Fatal(Box<mirage_runtime::Error>),
}

impl Unwind {
    #[cold]
    pub(crate) fn message(text: impl Into<String>) -> Self {
        Self::Error(text.into().into())
    }

    /// An error that names a value, such as `number (1) has no keys`.
    #[cold]
    pub(crate) fn about(value: &Value, what: &str) -> Self {
        Self::message(format!("{} {what}", value.describe()))
    }

    #[cold]
    pub(crate) fn about_both(left: &Value, right: &Value, what: &str) -> Self {
        Self::message(format!("{} and {} {what}", left.describe(), right.describe()))
    }

    /// The value that `catch` gets. As in jq, it also stops a `break`.
    pub(crate) fn caught(self) -> Outcome {
        match self {
            Self::Error(value) => Ok(value),
            Self::Break(label) => Ok(Value::object([("__jq", (label as usize).into())])),
            other => Err(other),
        }
    }

    /// What ends the command, for an unwinding that nothing has caught.
    pub(crate) fn into_error(self) -> mirage_runtime::Error {
        match self {
            Self::Fatal(error) => *error,
            Self::Halt(status) => mirage_runtime::Error::Exit(status),
            Self::Error(Value::String(text)) => mirage_runtime::Error::fatal(&*text),
            Self::Error(value) => mirage_runtime::Error::fatal(value.describe()),
            Self::Empty | Self::Break(_) => mirage_runtime::Error::fatal("break"),
        }
    }
}

impl From<mirage_runtime::Error> for Unwind {
    #[cold]
    fn from(error: mirage_runtime::Error) -> Self {
        Self::Fatal(Box::new(error))
    }
}

impl From<Stop> for Unwind {
    #[cold]
    fn from(stop: Stop) -> Self {
        Self::Fatal(Box::new(stop.into()))
    }
}

/// Takes an absent output for what it is, not for a failure.
pub(crate) fn optional<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Unwind::Empty) => Ok(None),
        other => other.map(Some),
    }
}
