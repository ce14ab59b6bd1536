//! The table of tools.

use futures::future::BoxFuture;
use mirage_sdk::{Errno, Result, WorkspaceInfo};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, change, read, review, script};
use crate::{arguments::tidy, reply::Reply};

pub(crate) static TOOLS: [Entry; 9] = [
    Entry::of::<script::Shell>("shell", Effect::Anything),
    Entry::of::<read::Read>("read", Effect::Reads),
    Entry::of::<change::Write>("write", Effect::Replaces),
    Entry::of::<change::Edit>("edit", Effect::Changes),
    Entry::of::<script::Glob>("glob", Effect::Reads),
    Entry::of::<script::Grep>("grep", Effect::Reads),
    Entry::of::<review::Diff>("diff", Effect::Reads),
    Entry::of::<review::Undo>("undo", Effect::Changes),
    Entry::of::<review::Sync>("sync", Effect::Replaces),
];

/// A tool's arguments. The type's doc comment is the tool's description, and those of its fields
/// describe them: all are written for a model.
pub(super) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, call: &Call<'_>) -> impl Future<Output = Result<Reply>> + Send;
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It changes nothing.
    Reads,
    /// It changes files, and a second call changes nothing more.
    Replaces,
    /// It changes files, and so may a second call.
    Changes,
    /// It changes files, and reaches the hosts that the workspace allows.
    Anything,
}

/// A tool, as a model and its client are told of it.
pub struct Description {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Map<String, Value>,
    /// It changes nothing.
    pub is_read_only: bool,
    /// A second call changes nothing more.
    pub is_idempotent: bool,
    /// It can reach other hosts.
    pub is_open_world: bool,
}

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) run: for<'a> fn(&'a Call<'a>, Value) -> BoxFuture<'a, Result<Reply>>,
    effect: Effect,
    schema: fn() -> Map<String, Value>,
}

fn schema<T: Tool>() -> Map<String, Value> {
    let schema = SchemaGenerator::default().into_root_schema_for::<T>();
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.remove("$schema");
    schema.remove("title");
    // Some clients refuse an object's schema without it.
    schema.entry("properties").or_insert_with(|| Map::new().into());
    schema
}

fn run<'a, T: Tool>(call: &'a Call<'a>, arguments: Value) -> BoxFuture<'a, Result<Reply>> {
    Box::pin(async move {
        let properties = schema::<T>()["properties"].as_object().cloned().unwrap_or_default();
        let arguments = tidy(arguments, &properties)?;
        let tool: T = serde_json::from_value(arguments.into())
            .map_err(|error| Errno::Invalid.because(format_args!("invalid arguments: {error}")))?;
        tool.run(call).await
    })
}

impl Entry {
    const fn of<T: Tool>(name: &'static str, effect: Effect) -> Self {
        Self { name, run: run::<T>, effect, schema: schema::<T> }
    }

    pub(crate) fn describe(&self, workspace: &WorkspaceInfo) -> Description {
        let mut schema = (self.schema)();
        let description = schema.remove("description").unwrap_or_default();
        Description {
            name: self.name,
            description: description.as_str().unwrap_or_default().replace('\n', " "),
            schema,
            is_read_only: self.effect == Effect::Reads,
            is_idempotent: matches!(self.effect, Effect::Reads | Effect::Replaces),
            is_open_world: self.effect == Effect::Anything && !workspace.allowed_hosts.is_empty(),
        }
    }
}
