//! A tool as its server describes it, and what it answers.

use jsonschema::PatternOptions;
use mirage_types::{Errno, Printable, Result};
use rmcp::model::{CallToolResult, Tool};
use serde_json::Value;

use crate::remote::one_line;

/// How many faults of a call's arguments are named.
const NAMED_FAULTS: usize = 3;

/// A schema's patterns come from the server, so their work is bounded.
const BACKTRACKS: usize = 100_000;

/// A tool as its server describes it.
#[derive(Clone)]
pub struct ServerTool {
    /// Its name.
    pub name: String,
    /// What the server says of it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
    /// Whether the server says that it changes nothing. That is only a hint.
    pub is_marked_read_only: bool,
}

impl From<Tool> for ServerTool {
    fn from(tool: Tool) -> Self {
        Self {
            name: tool.name.into_owned(),
            description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
            schema: Value::Object((*tool.input_schema).clone()),
            is_marked_read_only: tool.annotations.and_then(|it| it.read_only_hint) == Some(true),
        }
    }
}

impl ServerTool {
    /// Refuses arguments that do not fit its schema. A schema can refer to no file and no URL.
    pub fn check(&self, arguments: &Value) -> Result<()> {
        let patterns = PatternOptions::fancy_regex().backtrack_limit(BACKTRACKS);
        let validator = jsonschema::options().with_pattern_options(patterns).build(&self.schema);
        let validator = validator.map_err(|error| {
            let why = one_line(&error.to_string());
            Errno::Io
                .because(format_args!("the schema of {} is invalid: {why}", Printable(&self.name)))
        })?;
        let mut faults = Vec::new();
        for fault in validator.iter_errors(arguments).take(NAMED_FAULTS) {
            let what = one_line(&fault.to_string());
            faults.push(match fault.instance_path().to_string().strip_prefix('/') {
                Some(place) => format!("{}: {what}", one_line(place)),
                None => what,
            });
        }
        if faults.is_empty() {
            return Ok(());
        }
        Err(Errno::Invalid.because(format_args!("invalid arguments: {}", faults.join("; "))))
    }
}

/// What a tool has answered.
pub struct ToolResult(pub(super) CallToolResult);

impl ToolResult {
    /// Whether the tool says that it has failed.
    pub fn is_error(&self) -> bool {
        self.0.is_error == Some(true)
    }

    /// MCP's `CallToolResult`.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(&self.0).map_err(|error| Errno::Io.because(error))
    }

    /// The start of it, on one line.
    pub fn excerpt(&self) -> String {
        let texts: Vec<_> =
            self.0.content.iter().filter_map(|it| Some(&*it.as_text()?.text)).collect();
        let text = match &self.0.structured_content {
            Some(value) => value.to_string(),
            None => texts.join(" "),
        };
        one_line(&text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
