//! The table of tools.

use futures::future::BoxFuture;
use mirage_sdk::{Errno, Result, WorkspaceInfo};
use rmcp::{
    model::{self, JsonObject, ToolAnnotations},
    schemars::{JsonSchema, Schema, SchemaGenerator},
};
use serde::de::DeserializeOwned;

use super::{Call, change, read, review, script};
use crate::reply::Reply;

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
    Reads,
    /// It changes files, and a second call changes nothing more.
    Replaces,
    Changes,
    /// It changes files, and reaches the hosts that the workspace allows.
    Anything,
}

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) run: for<'a> fn(&'a Call<'a>, JsonObject) -> BoxFuture<'a, Result<Reply>>,
    effect: Effect,
    schema: fn(SchemaGenerator) -> Schema,
}

fn run<'a, T: Tool>(call: &'a Call<'a>, arguments: JsonObject) -> BoxFuture<'a, Result<Reply>> {
    Box::pin(async move {
        let tool: T = serde_json::from_value(arguments.into())
            .map_err(|error| Errno::Invalid.because(format_args!("invalid arguments: {error}")))?;
        tool.run(call).await
    })
}

impl Entry {
    const fn of<T: Tool>(name: &'static str, effect: Effect) -> Self {
        Self { name, run: run::<T>, effect, schema: SchemaGenerator::into_root_schema_for::<T> }
    }

    pub(crate) fn describe(&self, workspace: &WorkspaceInfo) -> model::Tool {
        let mut schema =
            (self.schema)(SchemaGenerator::default()).as_object().cloned().unwrap_or_default();
        schema.remove("$schema");
        schema.remove("title");
        // Some clients refuse an object's schema without it.
        schema.entry("properties").or_insert_with(|| JsonObject::new().into());
        let description = schema.remove("description").unwrap_or_default();
        let description = description.as_str().unwrap_or_default().replace('\n', " ");
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect != Effect::Reads)
            .idempotent(matches!(self.effect, Effect::Reads | Effect::Replaces))
            .open_world(self.effect == Effect::Anything && !workspace.allowed_hosts.is_empty());
        model::Tool::new(self.name, description, schema).with_annotations(annotations)
    }
}
