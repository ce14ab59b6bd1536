//! A server's log: one line for each event, with the trace that it belongs to.

use std::fmt;

use mirage_types::Printable;
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, LevelFilter, Targets},
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

use super::trace_id;

/// How a line of the log is written.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object
    Json,
}

/// Logs to standard error. `MIRAGE_LOG` takes filters such as `info` or `mirage_data_plane=debug`.
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(format: LogFormat) -> impl Layer<S> {
    let wanted = EnvFilter::builder()
        .with_default_directive(LevelFilter::WARN.into())
        .with_env_var("MIRAGE_LOG")
        .from_env_lossy();
    // Below their warnings, libraries print requests, with their headers and signed URLs.
    let safe = Targets::new().with_default(Level::WARN).with_target("mirage", Level::TRACE);
    tracing_subscriber::fmt::layer()
        .event_format(format)
        .with_writer(std::io::stderr)
        .with_filter(wanted.and(safe))
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl<S, N> FormatEvent<S, N> for LogFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields(mut fields) = fields;
        fields.extend(trace_id().map(|id| ("trace_id".to_owned(), id.into())));
        let time = format!("{:.6}", jiff::Timestamp::now());
        let level = event.metadata().level().as_str();
        let target = event.metadata().target();
        if matches!(self, Self::Json) {
            let own = [("time", &*time), ("level", level), ("target", target)];
            fields.extend(own.map(|(name, value)| (name.to_owned(), value.into())));
            return writeln!(line, "{}", Value::Object(fields));
        }
        let message = fields.remove("message").unwrap_or_default();
        let message = Printable(message.as_str().unwrap_or_default());
        write!(line, "{time} {level:>5} {target}: {message}")?;
        for (name, value) in &fields {
            write!(line, " {name}={}", Printable(&value.to_string()))?;
        }
        writeln!(line)
    }
}
