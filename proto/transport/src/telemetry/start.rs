//! Starting what is configured, and sending what is left at the end.

use std::{
    collections::HashMap,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use mirage_types::{Errno, Result};
use opentelemetry::{
    Context, KeyValue, global,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource, metrics::SdkMeterProvider, propagation::TraceContextPropagator,
    trace::SdkTracerProvider,
};
use tracing::{Span, level_filters::LevelFilter};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt};

use super::{
    logs::{self, LogFormat},
    otlp, scrape,
};

/// How long a program waits at its end for a collector that does not answer.
const CLIENT_FLUSH_TIMEOUT: Duration = Duration::from_millis(250);
const SERVER_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static HAS_METRICS: AtomicBool = AtomicBool::new(false);

/// Whether this process's metrics go anywhere.
pub fn has_metrics() -> bool {
    HAS_METRICS.load(Relaxed)
}

/// The id of the trace that this thread is working on.
pub fn trace_id() -> Option<String> {
    Context::map_current(|context| {
        let span = context.span();
        span.span_context().is_valid().then(|| span.span_context().trace_id().to_string())
    })
}

/// The span of a whole program. It joins the trace that `TRACEPARENT` names.
pub fn program_span(name: &str) -> Span {
    let span = tracing::info_span!("program", otel.name = name, otel.kind = "client");
    if !span.is_disabled() {
        let given = |name: &str| Some((name.to_lowercase(), otlp::variable(name)?));
        let given: HashMap<_, _> =
            ["TRACEPARENT", "TRACESTATE"].into_iter().filter_map(given).collect();
        // This fails only for a span that is not traced.
        let _ = span.set_parent(global::get_text_map_propagator(|it| it.extract(&given)));
    }
    span
}

/// A server's flags for telemetry. OTLP is set by the `OTEL_*` variables.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TelemetryFlags {
    /// HOST:PORT that serves /metrics for Prometheus, without TLS or authentication
    #[arg(long, env = "MIRAGE_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<String>,
    /// How a line of the log is written
    #[arg(long, env = "MIRAGE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

/// A process's exporters. Start them in the runtime, and drop them before it: that sends what is left.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
    flush_timeout: Duration,
}

fn resource(service: &'static str) -> Resource {
    let is_named = otlp::variable("OTEL_SERVICE_NAME").is_some()
        || otlp::variable("OTEL_RESOURCE_ATTRIBUTES")
            .is_some_and(|it| it.contains("service.name="));
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let builder = Resource::builder().with_attribute(version);
    if is_named { builder } else { builder.with_service_name(service) }.build()
}

fn report(warnings: &[String], has_log: bool) {
    for warning in warnings {
        if has_log {
            tracing::warn!("{warning}");
        } else {
            eprintln!("mirage: {warning}");
        }
    }
}

impl Telemetry {
    /// Traces, if the environment asks for them, and a log as text if the client `keeps_log`.
    pub fn for_client(service: &'static str, keeps_log: bool) -> Result<Self> {
        Self::start(service, keeps_log.then(LogFormat::default), CLIENT_FLUSH_TIMEOUT)
    }

    /// The log, and the traces and metrics that the environment and the flags ask for.
    pub async fn for_server(service: &'static str, flags: &TelemetryFlags) -> Result<Self> {
        let mut telemetry = Self::start(service, Some(flags.log_format), SERVER_FLUSH_TIMEOUT)?;
        let mut warnings = Vec::new();
        let exporter = otlp::metrics(&mut warnings);
        report(&warnings, true);
        if exporter.is_none() && flags.metrics_listen.is_none() {
            return Ok(telemetry);
        }
        let mut builder = SdkMeterProvider::builder().with_resource(resource(service));
        if let Some(exporter) = exporter {
            builder = builder.with_periodic_exporter(exporter);
        }
        if let Some(address) = &flags.metrics_listen {
            builder = builder.with_reader(scrape::serve(address).await?);
        }
        global::set_meter_provider(telemetry.metrics.insert(builder.build()).clone());
        HAS_METRICS.store(true, Relaxed);
        Ok(telemetry)
    }

    fn start(
        service: &'static str,
        log: Option<LogFormat>,
        flush_timeout: Duration,
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        let traces = otlp::spans(&mut warnings).map(|exporter| {
            global::set_text_map_propagator(TraceContextPropagator::new());
            let builder = SdkTracerProvider::builder().with_resource(resource(service));
            builder.with_batch_exporter(exporter).build()
        });
        // Only Mirage's own spans leave the process: what a library records may be secret.
        let own = filter_fn(|it| it.is_span() && it.target().starts_with("mirage"));
        let spans = traces.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("mirage"))
                .with_location(false)
                .with_threads(false)
                .with_tracked_inactivity(false)
                .with_filter(own.with_max_level_hint(LevelFilter::INFO))
        });
        if spans.is_some() || log.is_some() {
            let subscriber = tracing_subscriber::registry().with(spans).with(log.map(logs::layer));
            tracing::subscriber::set_global_default(subscriber)
                .map_err(|error| Errno::Exists.because(error))?;
        }
        report(&warnings, log.is_some());
        Ok(Self { traces, metrics: None, flush_timeout: otlp::timeout().unwrap_or(flush_timeout) })
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let traces = self.traces.take();
        let metrics = self.metrics.take();
        if traces.is_none() && metrics.is_none() {
            return;
        }
        // The providers' own deadlines do not cover an export that is under way.
        let (finished, wait) = mpsc::channel::<()>();
        let send = move || {
            let _finished = finished;
            // What does not arrive is lost, and there is nobody left to tell.
            let _ = (traces.map(|it| it.shutdown()), metrics.map(|it| it.shutdown()));
        };
        if thread::Builder::new().spawn(send).is_ok() {
            let _ = wait.recv_timeout(self.flush_timeout);
        }
    }
}
