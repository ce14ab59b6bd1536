//! A span and a measurement for each RPC, which last until its reply has ended.

use std::{
    collections::HashSet,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll, ready},
    time::Instant,
};

use futures::future::{BoxFuture, Either};
use http_body::Frame;
use opentelemetry::{KeyValue, global, metrics::Histogram, propagation::Extractor};
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::{
    Code, Status,
    body::Body,
    codegen::{
        Bytes,
        http::{HeaderMap, Request, Response},
    },
};
use tower::Service;
use tracing::{Instrument, Level, Span, field::Empty, level_filters::LevelFilter};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::has_metrics;

/// The RPCs that are watched. Any other name is a caller's invention, and must not become a label.
static METHODS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(mirage_proto::DESCRIPTORS).unwrap_or_default().file;
    let mut methods = HashSet::new();
    for file in &files {
        for service in &file.service {
            let name = format!("{}.{}", file.package(), service.name());
            methods.extend(service.method.iter().map(|method| format!("{name}/{}", method.name())));
        }
    }
    methods
});

static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
    global::meter("mirage")
        .f64_histogram("rpc.server.call.duration")
        .with_description("How long calls took, to the end of the reply")
        .with_unit("s")
        .with_boundaries(vec![0.00025, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0])
        .build()
});

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}

/// A call that is going on. It is recorded when this is dropped.
struct Call {
    method: &'static str,
    span: Span,
    start: Instant,
    code: Code,
}

impl Call {
    fn begin(request: &Request<Body>) -> Option<Self> {
        if LevelFilter::current() < Level::INFO && !has_metrics() {
            return None;
        }
        let method = METHODS.get(request.uri().path().strip_prefix('/')?)?.as_str();
        let span = tracing::info_span!(
            "rpc",
            otel.name = method,
            otel.kind = "server",
            otel.status_code = Empty,
            rpc.system.name = "grpc",
            rpc.method = method,
            rpc.response.status_code = Empty,
        );
        if request.headers().contains_key("traceparent") {
            let headers = Headers(request.headers());
            // This fails only for a span that is not traced.
            let _ = span.set_parent(global::get_text_map_propagator(|it| it.extract(&headers)));
        }
        // A reply that is dropped before its status was not read to the end.
        Some(Self { method, span, start: Instant::now(), code: Code::Cancelled })
    }

    fn note_status(&mut self, headers: &HeaderMap) {
        if let Some(code) = headers.get("grpc-status") {
            self.code = Code::from_bytes(code.as_bytes());
        }
    }
}

/// A code as gRPC spells it, such as `NOT_FOUND`.
fn spell(code: Code) -> String {
    let mut name = String::new();
    for letter in format!("{code:?}").chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

impl Drop for Call {
    fn drop(&mut self) {
        use Code::{DataLoss, DeadlineExceeded, Internal, Unavailable, Unknown};
        let time = self.start.elapsed();
        let status = spell(self.code);
        let _entered = self.span.enter();
        self.span.record("rpc.response.status_code", &status);
        if matches!(self.code, Unknown | DeadlineExceeded | Internal | Unavailable | DataLoss) {
            self.span.record("otel.status_code", "error");
        }
        tracing::debug!(method = self.method, status, micros = time.as_micros() as u64, "call");
        if has_metrics() {
            let status = KeyValue::new("rpc.response.status_code", status);
            DURATION
                .record(time.as_secs_f64(), &[KeyValue::new("rpc.method", self.method), status]);
        }
    }
}

/// The body of a reply, and its call until the status has been sent.
struct Reply(Body, Option<Call>);

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self(body, call) = self.get_mut();
        let entered = call.as_ref().map(|call| call.span.enter());
        let frame = ready!(Pin::new(body).poll_frame(context));
        drop(entered);
        if let Some(trailers) = frame.iter().flatten().find_map(Frame::trailers_ref)
            && let Some(mut call) = call.take()
        {
            call.note_status(trailers);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }
}

/// A gRPC service whose calls are traced and measured.
#[derive(Clone)]
pub struct Watched<S>(S);

/// Traces and measures a service's calls. With no telemetry, they pass straight through.
pub fn watch<S>(service: S) -> Watched<S> {
    Watched(service)
}

impl<S> Service<Request<Body>> for Watched<S>
where
    S: Service<Request<Body>, Response = Response<Body>>,
    S::Future: Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<'static, Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Some(mut call) = Call::begin(&request) else {
            return Either::Left(self.0.call(request));
        };
        let response = self.0.call(request).instrument(call.span.clone());
        Either::Right(Box::pin(async move {
            let response = response.await?;
            call.note_status(response.headers());
            Ok(response.map(|body| Body::new(Reply(body, Some(call)))))
        }))
    }
}
