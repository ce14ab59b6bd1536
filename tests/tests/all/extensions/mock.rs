//! Providers that misbehave on request.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use mirage_proto::v1::{
    self,
    command_provider_service_server::{CommandProviderService, CommandProviderServiceServer},
    render_view_request, run_command_request,
    run_command_response::Event,
    store_view_request,
    view_provider_service_server::{ViewProviderService, ViewProviderServiceServer},
};
use mirage_tests::block_on;
use tokio::task::JoinHandle;
use tonic::{
    Request, Response, Status, Streaming,
    transport::{Server, server::TcpIncoming},
};

type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// Serves both services on loopback, until it is dropped.
pub struct Mock {
    pub url: String,
    task: JoinHandle<()>,
}

impl Mock {
    pub fn start() -> Self {
        block_on(async {
            let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
            let url = format!("http://{}", incoming.local_addr().unwrap());
            let server = Server::builder()
                .add_service(CommandProviderServiceServer::new(Provider))
                .add_service(ViewProviderServiceServer::new(Provider));
            Self {
                url,
                task: tokio::spawn(async { server.serve_with_incoming(incoming).await.unwrap() }),
            }
        })
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Provider;

/// The command sends one message for each argument, which is `WORD` or `WORD:VALUE`.
#[tonic::async_trait]
impl CommandProviderService for Provider {
    type RunCommandStream = Replies<v1::RunCommandResponse>;

    async fn run_command(
        &self,
        request: Request<Streaming<v1::RunCommandRequest>>,
    ) -> Result<Response<Self::RunCommandStream>, Status> {
        let mut requests = request.into_inner();
        let Some(run_command_request::Event::Start(start)) =
            requests.message().await?.unwrap().event
        else {
            panic!("no start")
        };
        // After its other messages, it then sends empty output for ever.
        let is_hollow = start.arguments.iter().any(|argument| argument.text == "hollow");
        let empty = v1::RunCommandResponse { event: Some(Event::Stdout(Bytes::new())) };
        let rest = stream::repeat(Ok(empty)).take(if is_hollow { usize::MAX } else { 0 });
        let act = async |argument: v1::CommandArgument| {
            let text = String::from_utf8(argument.text.into()).unwrap();
            let (word, value) = text.split_once(':').unwrap_or((&text, ""));
            let event = match word {
                "need" => Event::Need(v1::CommandNeed {
                    sha256: value.split_terminator(',').map(Into::into).collect(),
                }),
                "file" => Event::File(v1::CommandFile { path: value.into(), ..Default::default() }),
                "data" => Event::Data(value.to_owned().into()),
                "removed" => Event::Removed(value.into()),
                "exit" => Event::ExitCode(value.parse().unwrap()),
                "fail" => return Some(Err(Status::internal("it broke"))),
                "hang" => std::future::pending().await,
                _ => return None,
            };
            Some(Ok(v1::RunCommandResponse { event: Some(event) }))
        };
        Ok(Response::new(stream::iter(start.arguments).filter_map(act).chain(rest).boxed()))
    }
}

/// `content`, unless it has one of these words.
fn answer<T: Send + 'static>(
    content: Vec<u8>,
    message: fn(Bytes) -> T,
) -> Result<Response<Replies<T>>, Status> {
    let has = |word: &str| String::from_utf8_lossy(&content).to_lowercase().contains(word);
    let rest = match () {
        () if has("garbled") => return Err(Status::invalid_argument("cannot parse line 1")),
        () if has("hang") => stream::pending().boxed(),
        () if has("crash") => stream::iter([Err(Status::internal("it broke"))]).boxed(),
        () if has("endless") => stream::repeat(Ok(Bytes::from(vec![0; 4096]))).boxed(),
        () if has("hollow") => stream::repeat(Ok(Bytes::new())).boxed(),
        () => stream::empty().boxed(),
    };
    let pieces: Vec<_> = content.chunks(1 << 20).map(|it| Ok(Bytes::copy_from_slice(it))).collect();
    Ok(Response::new(stream::iter(pieces).chain(rest).map_ok(message).boxed()))
}

/// A file is a line of heading and a body. Its view is the body in capitals.
fn split(stored: &[u8]) -> (&[u8], &[u8]) {
    stored.split_at(stored.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1))
}

#[tonic::async_trait]
impl ViewProviderService for Provider {
    type RenderViewStream = Replies<v1::RenderViewResponse>;
    type StoreViewStream = Replies<v1::StoreViewResponse>;

    async fn render_view(
        &self,
        request: Request<Streaming<v1::RenderViewRequest>>,
    ) -> Result<Response<Self::RenderViewStream>, Status> {
        let mut requests = request.into_inner();
        let mut stored = Vec::new();
        while let Some(request) = requests.message().await? {
            if let Some(render_view_request::Event::Stored(bytes)) = request.event {
                stored.extend_from_slice(&bytes);
            }
        }
        answer(split(&stored).1.to_ascii_uppercase(), |data| v1::RenderViewResponse { data })
    }

    async fn store_view(
        &self,
        request: Request<Streaming<v1::StoreViewRequest>>,
    ) -> Result<Response<Self::StoreViewStream>, Status> {
        let mut requests = request.into_inner();
        let mut stored = Vec::new();
        let mut edited = Vec::new();
        while let Some(request) = requests.message().await? {
            match request.event.unwrap() {
                store_view_request::Event::Start(_) => {}
                store_view_request::Event::Stored(bytes) => stored.extend_from_slice(&bytes),
                store_view_request::Event::Edited(bytes) => edited.extend_from_slice(&bytes),
            }
        }
        let heading = if stored.is_empty() { b"new\n" } else { split(&stored).0 };
        answer([heading, &edited.to_ascii_lowercase()].concat(), |data| v1::StoreViewResponse {
            data,
        })
    }
}
