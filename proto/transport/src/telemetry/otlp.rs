//! The exporters that the `OTEL_*` variables ask for.
//!
//! As the specification says, a value that is not understood gets a warning and is ignored.

use std::{env, time::Duration};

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

/// Whether a signal is exported. Unlike the standard's default, no variable means no export.
fn is_exported(signal: &str, warnings: &mut Vec<String>) -> bool {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return false;
    }
    let name = format!("OTEL_{signal}_EXPORTER");
    let mut choice = None;
    for exporter in variable(&name).iter().flat_map(|list| list.split(',')) {
        match exporter.trim().to_ascii_lowercase().as_str() {
            "otlp" => choice = Some(true),
            "none" => choice = choice.or(Some(false)),
            other => warnings
                .push(format!("ignoring '{other}' in {name}: only otlp and none are supported")),
        }
    }
    choice.unwrap_or_else(|| setting(signal, "ENDPOINT").is_some())
}

fn protocol(signal: &str, warnings: &mut Vec<String>) -> Protocol {
    let is_secure = setting(signal, "ENDPOINT").is_some_and(|url| url.starts_with("https:"));
    match setting(signal, "PROTOCOL").map(|name| name.to_ascii_lowercase()).as_deref() {
        Some("grpc") if is_secure => Protocol::GrpcOverTls,
        Some("grpc") => Protocol::Grpc,
        Some("http/protobuf") | None => Protocol::Http,
        Some(other) => {
            warnings.push(format!(
                "using http/protobuf in place of the OTLP protocol '{other}', which is not supported"
            ));
            Protocol::Http
        }
    }
}

/// The two exporters have builders of one shape, and no trait in common. Nothing is sent twice, so
/// that a collector which refuses connections does not hold up a program's exit.
macro_rules! exporter {
    ($exporter:ident, $signal:literal, $warnings:ident) => {{
        if !is_exported($signal, $warnings) {
            return None;
        }
        if let Some(name) = setting($signal, "COMPRESSION").filter(|name| name != "none") {
            $warnings
                .push(format!("ignoring the OTLP compression '{name}', which is not supported"));
        }
        mirage_tls::install_provider();
        let grpc = || $exporter::builder().with_tonic().with_retry_policy(RetryPolicy::disabled());
        let built = match protocol($signal, $warnings) {
            Protocol::Grpc => grpc().build(),
            Protocol::GrpcOverTls => {
                grpc().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
            }
            Protocol::Http => {
                $exporter::builder().with_http().with_retry_policy(RetryPolicy::disabled()).build()
            }
        };
        built.map_err(|error| $warnings.push(format!("not exporting by OTLP: {error}"))).ok()
    }};
}

pub(super) fn spans(warnings: &mut Vec<String>) -> Option<SpanExporter> {
    exporter!(SpanExporter, "TRACES", warnings)
}

pub(super) fn metrics(warnings: &mut Vec<String>) -> Option<MetricExporter> {
    exporter!(MetricExporter, "METRICS", warnings)
}
