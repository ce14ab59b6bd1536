//! The exporters that the `OTEL_*` variables ask for.

use std::{env, time::Duration};

use mirage_types::{Errno, Result};
use opentelemetry_otlp::{
    MetricExporter, RetryPolicy, SpanExporter, WithHttpConfig, WithTonicConfig,
};
use tonic::transport::ClientTlsConfig;

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A setting of one signal, or else of all.
fn setting(signal: &str, name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// How long an export may take, if the environment says.
pub(super) fn timeout() -> Option<Duration> {
    setting("TRACES", "TIMEOUT")?.parse().ok().map(Duration::from_millis)
}

enum Protocol {
    Grpc,
    GrpcOverTls,
    Http,
}

/// How a signal is exported, if it is. Unlike the standard's default, no variable means no export.
fn protocol(signal: &str) -> Result<Option<Protocol>> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let name = format!("OTEL_{signal}_EXPORTER");
    let endpoint = setting(signal, "ENDPOINT");
    match variable(&name).as_deref() {
        Some("otlp") => {}
        None if endpoint.is_some() => {}
        None | Some("none") => return Ok(None),
        Some(other) => {
            return Err(Errno::Unsupported
                .because(format_args!("{name} is '{other}': only otlp and none are supported")));
        }
    }
    let is_secure = endpoint.is_some_and(|url| url.starts_with("https:"));
    mirage_tls::install_provider();
    match setting(signal, "PROTOCOL").as_deref() {
        Some("grpc") => Ok(Some(if is_secure { Protocol::GrpcOverTls } else { Protocol::Grpc })),
        Some("http/protobuf") | None => Ok(Some(Protocol::Http)),
        Some(other) => Err(Errno::Unsupported.because(format_args!(
            "the OTLP protocol is '{other}': only grpc and http/protobuf are supported"
        ))),
    }
}

/// The two exporters have builders of one shape, and no trait in common. Nothing is sent twice, so
/// that a collector which refuses connections does not hold up a program's exit.
macro_rules! exporter {
    ($exporter:ident, $signal:literal) => {{
        let grpc = || $exporter::builder().with_tonic().with_retry_policy(RetryPolicy::disabled());
        let build = |protocol| match protocol {
            Protocol::Grpc => grpc().build(),
            Protocol::GrpcOverTls => {
                grpc().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
            }
            Protocol::Http => {
                $exporter::builder().with_http().with_retry_policy(RetryPolicy::disabled()).build()
            }
        };
        let built = protocol($signal)?.map(build).transpose();
        built.map_err(|error| Errno::Invalid.because(error).about("OTLP"))
    }};
}

pub(super) fn spans() -> Result<Option<SpanExporter>> {
    exporter!(SpanExporter, "TRACES")
}

pub(super) fn metrics() -> Result<Option<MetricExporter>> {
    exporter!(MetricExporter, "METRICS")
}
