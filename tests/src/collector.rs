//! An OTLP receiver that keeps what it is sent.

use std::sync::Arc;

use data_encoding::HEXLOWER;
use http_body_util::BodyExt;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{
            ExportMetricsServiceRequest, ExportMetricsServiceResponse,
            metrics_service_server::{MetricsService, MetricsServiceServer},
        },
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    common::v1::any_value::Value,
};
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::{HttpServer, block_on, body, runtime::RUNTIME};

/// A span that was received. Ids are in hexadecimal.
#[derive(Clone, Debug)]
pub struct Span {
    /// The `service.name` of its process.
    pub service: String,
    /// Its name.
    pub name: String,
    /// Its trace.
    pub trace: String,
    /// Its id.
    pub id: String,
    /// Its parent's id, or nothing.
    pub parent: String,
}

/// What a [`Collector`] has received.
#[derive(Clone, Default)]
pub struct Received {
    /// The spans.
    pub spans: Vec<Span>,
    /// The names of the metrics.
    pub metrics: Vec<String>,
    /// Every request, whole, as text.
    pub dump: String,
}

#[derive(Clone, Default)]
struct Sink(Arc<Mutex<Received>>);

impl Sink {
    fn take_spans(&self, request: ExportTraceServiceRequest) {
        let mut received = self.0.lock();
        received.dump += &format!("{request:?}");
        for process in request.resource_spans {
            let mut attributes = process.resource.unwrap().attributes.into_iter();
            let name =
                attributes.find(|it| it.key == "service.name").and_then(|it| it.value?.value);
            let Some(Value::StringValue(service)) = name else { panic!("no service.name") };
            for span in process.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                let [trace, id, parent] = [span.trace_id, span.span_id, span.parent_span_id]
                    .map(|id| HEXLOWER.encode(&id));
                let service = service.clone();
                let name = span.name;
                received.spans.push(Span { service, name, trace, id, parent });
            }
        }
    }

    fn take_metrics(&self, request: ExportMetricsServiceRequest) {
        let mut received = self.0.lock();
        received.dump += &format!("{request:?}");
        let scopes = request.resource_metrics.into_iter().flat_map(|it| it.scope_metrics);
        received.metrics.extend(scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name));
    }
}

#[tonic::async_trait]
impl TraceService for Sink {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.take_spans(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Sink {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.take_metrics(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

/// A receiver on loopback, which stops on drop.
pub struct Collector {
    sink: Sink,
    protocol: &'static str,
    http: HttpServer,
    grpc: (String, tokio::task::AbortHandle),
}

impl Collector {
    /// Starts one for `grpc` or `http/protobuf`.
    pub fn start(protocol: &'static str) -> Self {
        let sink = Sink::default();
        let shared = sink.clone();
        let http = HttpServer::start(move |request| {
            let sink = shared.clone();
            async move {
                let (head, content) = request.into_parts();
                let content = content.collect().await.map_err(std::io::Error::other)?.to_bytes();
                match head.uri.path() {
                    "/v1/traces" => sink.take_spans(Message::decode(content)?),
                    "/v1/metrics" => sink.take_metrics(Message::decode(content)?),
                    other => panic!("no OTLP path: {other}"),
                }
                Ok(hyper::Response::new(body("")))
            }
        });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Server::builder()
            .add_service(TraceServiceServer::new(sink.clone()))
            .add_service(MetricsServiceServer::new(sink.clone()))
            .serve_with_incoming(TcpIncoming::from(listener));
        Self { sink, protocol, http, grpc: (url, RUNTIME.spawn(server).abort_handle()) }
    }

    /// The variables that make a process export here, soon and however busy the machine is.
    pub fn variables(&self) -> Vec<(&str, &str)> {
        let url = if self.protocol == "grpc" { &self.grpc.0 } else { self.http.url() };
        vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", url),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", self.protocol),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "60000"),
            ("OTEL_BSP_SCHEDULE_DELAY", "50"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "200"),
        ]
    }

    /// What has come so far.
    pub fn received(&self) -> Received {
        self.sink.0.lock().clone()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.grpc.1.abort();
    }
}
