//! Carrying the caller's trace to the server.

use opentelemetry::{global, propagation::Injector};
use tonic::{
    body::Body,
    codegen::http::{HeaderMap, HeaderName, HeaderValue, Request},
};
use tracing_opentelemetry::OpenTelemetrySpanExt;

struct Headers<'a>(&'a mut HeaderMap);

impl Injector for Headers<'_> {
    fn set(&mut self, key: &str, value: String) {
        if let (Ok(key), Ok(value)) = (HeaderName::try_from(key), HeaderValue::try_from(value)) {
            self.0.insert(key, value);
        }
    }
}

/// Names the current span in a request, as the process's OpenTelemetry propagator has it.
pub(crate) fn propagate(mut request: Request<Body>) -> Request<Body> {
    let span = tracing::Span::current();
    if !span.is_none() {
        global::get_text_map_propagator(|propagator| {
            propagator.inject_context(&span.context(), &mut Headers(request.headers_mut()));
        });
    }
    request
}
