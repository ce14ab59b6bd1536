//! Traces and metrics over OTLP, metrics for Prometheus, and logs.
//!
//! Code makes `tracing` spans and OpenTelemetry instruments, which cost a load and a branch until
//! [`Telemetry`] gives them somewhere to go. Exporters have threads and bounded queues of their own,
//! so no call waits for a collector.

mod calls;
mod logs;
mod otlp;
mod scrape;
mod start;

pub use calls::{Watched, watch};
pub use logs::LogFormat;
pub use start::{Telemetry, TelemetryFlags, has_metrics, program_span, trace_id};
