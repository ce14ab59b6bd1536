//! Making a command the root of a trace.

use mirage_sdk::Result;
use mirage_transport::telemetry::{Telemetry, program_span};
use tracing::Instrument;

use crate::{commands, flags::Command, print};

/// Commands that run for long. They get no root span, so each of their calls is a trace of its own.
const LASTING: [&str; 3] = ["fuse", "mcp", "shell"];

/// Whether the environment may ask for traces or a log.
pub(crate) fn may_be_wanted() -> bool {
    let asks = |name: &[u8]| name.starts_with(b"OTEL_") || name == b"MIRAGE_LOG";
    std::env::vars_os().any(|(name, _)| asks(name.as_encoded_bytes()))
}

/// Runs a command, and traces it if the environment asks for that.
pub(crate) async fn dispatch(command: Command) -> Result<u8> {
    if matches!(command, Command::Serve { .. } | Command::Provide(_)) {
        return commands::dispatch(command).await;
    }
    let verb = std::env::args_os().nth(1).and_then(|verb| verb.into_string().ok());
    // The variables may be meant for another program, so they never stop a command.
    let keeps_log = verb.as_deref() == Some("fuse");
    let _telemetry = Telemetry::for_client("mirage", keeps_log).map_err(print::warn);
    let span = match verb {
        Some(verb) if !LASTING.contains(&verb.as_str()) => program_span(&format!("mirage {verb}")),
        _ => tracing::Span::none(),
    };
    commands::dispatch(command).instrument(span).await
}
