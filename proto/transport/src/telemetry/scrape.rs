//! The page that Prometheus scrapes.

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use mirage_types::{Errno, Error, Result};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

/// Serves `/metrics` at `address` from now on, with what the returned reader collects.
pub(super) async fn serve(address: &str) -> Result<PrometheusExporter> {
    let about = |error| Error::from(error).about(format_args!("cannot serve metrics on {address}"));
    let listener = TcpListener::bind(address).await.map_err(about)?;
    let registry = Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .scope_info_enabled(false)
        .build()
        .map_err(|error| Errno::Io.because(error))?;
    let page = move || async move {
        // Some gauges read the store.
        let encode = move || TextEncoder::new().encode_to_string(&registry.gather());
        match tokio::task::spawn_blocking(encode).await {
            Ok(Ok(text)) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
            _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
        }
    };
    eprintln!("metrics at http://{}/metrics", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route("/metrics", get(page))).into_future());
    Ok(reader)
}
