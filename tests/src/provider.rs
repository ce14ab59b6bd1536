//! A `BackendProviderService` over files in memory, which can be told to misbehave.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use mirage_proto::v1::{
    self,
    backend_provider_service_server::{BackendProviderService, BackendProviderServiceServer},
    file_condition::Expected,
};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tonic::{Request, Response, Status, Streaming, transport::server::TcpIncoming};

/// One way to break the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// Every listing also has this name.
    ListsName(&'static str),
    /// A listing never ends.
    ListsForEver,
    /// A listing goes on with messages that hold nothing.
    ListsNothingForEver,
    /// Every directory holds another.
    HasNoBottom,
    /// A listing ends after 20 entries.
    ListsOnePage,
    /// A read has a byte too many.
    SendsMore,
    /// A read lacks its last byte.
    SendsFewer,
    /// A read starts at 0, whatever its offset.
    IgnoresOffset,
    /// A read and a write are never answered.
    Hangs,
    /// The version is the size.
    VersionIsSize,
    /// Conditions are not checked.
    IgnoresConditions,
    /// A write that was cut off is kept.
    KeepsHalfAWrite,
    /// A write is made, and answered with an error.
    LosesReply,
    /// A directory is removed with all that it holds.
    RemovesTrees,
}

#[derive(Default)]
struct State {
    declared: v1::DescribeSourceResponse,
    /// A file's content and version, or `None` for a directory.
    tree: Mutex<BTreeMap<String, Option<(Bytes, u64)>>>,
    defect: Mutex<Option<Defect>>,
    token: Mutex<Option<String>>,
    clock: AtomicU64,
    reads: AtomicU64,
}

/// A provider on loopback. It stops on drop.
pub struct Provider {
    state: Arc<State>,
    port: u16,
    runtime: Option<Runtime>,
}

impl Provider {
    /// Starts one that declares the fields of `DescribeSourceResponse` that are named.
    pub fn start(abilities: &str) -> Self {
        let has = |name| abilities.split(' ').any(|word| word == name);
        let declared = v1::DescribeSourceResponse {
            ranges: has("ranges"),
            versions: has("versions"),
            writes: has("writes"),
            conditional_writes: has("conditional_writes"),
            empty_directories: has("empty_directories"),
        };
        let mut provider = Self {
            state: Arc::new(State { declared, ..State::default() }),
            port: 0,
            runtime: None,
        };
        provider.revive();
        provider
    }

    /// Starts one that declares everything.
    pub fn complete() -> Self {
        Self::start("ranges versions writes conditional_writes empty_directories")
    }

    /// Cuts its connections, and stops listening.
    pub fn kill(&mut self) {
        self.runtime = None;
    }

    /// Listens again, with the files that it had.
    pub fn revive(&mut self) {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let handle = runtime.handle().clone();
        let _inside = handle.enter();
        let mut bound = None;
        // An outgoing connection may hold the port for a moment.
        crate::eventually("the port is free", || {
            bound = TcpIncoming::bind(([127, 0, 0, 1], self.port).into()).ok();
            bound.is_some()
        });
        let incoming = bound.unwrap().with_nodelay(Some(true));
        self.port = incoming.local_addr().unwrap().port();
        let service = BackendProviderServiceServer::from_arc(self.state.clone());
        runtime.spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        self.runtime = Some(runtime);
    }

    /// The source to mount.
    pub fn url(&self) -> String {
        format!("provider://127.0.0.1:{}", self.port)
    }

    /// Gives it a defect, or mends it.
    pub fn set(&self, defect: Option<Defect>) {
        *self.state.defect.lock() = defect;
    }

    /// Makes it refuse to describe itself to a caller without this token.
    pub fn require(&self, token: &str) {
        *self.state.token.lock() = Some(format!("Bearer {token}"));
    }

    /// Makes or replaces a file.
    pub fn put(&self, path: &str, content: impl Into<Bytes>) {
        self.state.write(path, content.into(), None).unwrap();
    }

    /// A file's text.
    pub fn text(&self, path: &str) -> Option<String> {
        let (content, _) = self.state.tree.lock().get(path)?.clone()?;
        Some(String::from_utf8_lossy(&content).into())
    }

    /// The paths of its files and directories.
    pub fn paths(&self) -> Vec<String> {
        self.state.tree.lock().keys().cloned().collect()
    }

    /// How many calls of `ReadFile` it has had.
    pub fn reads(&self) -> u64 {
        self.state.reads.load(Relaxed)
    }
}

type Answer<T> = Result<Response<T>, Status>;
type Messages<T> = BoxStream<'static, Result<T, Status>>;

fn prefix(directory: &str) -> String {
    if directory.is_empty() { String::new() } else { format!("{directory}/") }
}

fn entry(name: String, directory: bool) -> v1::DirectoryEntry {
    let info = v1::PathInfo { directory, size: Some(0), version: "0".into(), modify_time: None };
    v1::DirectoryEntry { name, info: Some(info) }
}

impl State {
    fn has(&self, defect: Defect) -> bool {
        *self.defect.lock() == Some(defect)
    }

    /// One that declares nothing does not know sizes either.
    fn info(&self, file: Option<&(Bytes, u64)>) -> v1::PathInfo {
        let Some((content, version)) = file else {
            return v1::PathInfo { directory: true, ..Default::default() };
        };
        let size = content.len() as u64;
        let version = if self.has(Defect::VersionIsSize) { size } else { *version }.to_string();
        let size = (self.declared != Default::default()).then_some(size);
        v1::PathInfo { directory: false, size, version, modify_time: None }
    }

    fn check(
        &self,
        file: Option<&(Bytes, u64)>,
        condition: Option<v1::FileCondition>,
    ) -> Result<(), Status> {
        assert!(condition.is_none() || self.declared.conditional_writes);
        let holds = match condition.and_then(|it| it.expected) {
            _ if self.has(Defect::IgnoresConditions) => true,
            None => true,
            Some(Expected::Absent(_)) => file.is_none(),
            Some(Expected::Version(version)) => {
                file.is_some() && self.info(file).version == version
            }
        };
        if holds { Ok(()) } else { Err(Status::aborted("the condition does not hold")) }
    }

    fn write(
        &self,
        path: &str,
        content: Bytes,
        condition: Option<v1::FileCondition>,
    ) -> Result<String, Status> {
        let mut tree = self.tree.lock();
        self.check(tree.get(path).and_then(Option::as_ref), condition)?;
        tree.extend(path.match_indices('/').map(|(slash, _)| (path[..slash].to_owned(), None)));
        let file = (content, self.clock.fetch_add(1, Relaxed));
        tree.insert(path.to_owned(), Some(file.clone()));
        Ok(self.info(Some(&file)).version)
    }
}

#[tonic::async_trait]
impl BackendProviderService for State {
    type ListDirectoryStream = Messages<v1::ListDirectoryResponse>;
    type ReadFileStream = Messages<v1::ReadFileResponse>;

    async fn describe_source(
        &self,
        request: Request<v1::DescribeSourceRequest>,
    ) -> Answer<v1::DescribeSourceResponse> {
        let given = request.metadata().get("authorization").map(|it| it.to_str().unwrap());
        if given != self.token.lock().as_deref() {
            return Err(Status::unauthenticated("who are you?"));
        }
        Ok(Response::new(self.declared))
    }

    async fn stat_path(
        &self,
        request: Request<v1::StatPathRequest>,
    ) -> Answer<v1::StatPathResponse> {
        let path = request.into_inner().path;
        let tree = self.tree.lock();
        let found =
            if path.is_empty() { &None } else { tree.get(&path).ok_or(Status::not_found(""))? };
        Ok(Response::new(v1::StatPathResponse { info: Some(self.info(found.as_ref())) }))
    }

    async fn list_directory(
        &self,
        request: Request<v1::ListDirectoryRequest>,
    ) -> Answer<Self::ListDirectoryStream> {
        let path = request.into_inner().path;
        let tree = self.tree.lock();
        let above = prefix(&path);
        let defect = *self.defect.lock();
        if !path.is_empty() && tree.get(&path) != Some(&None) && !self.has(Defect::HasNoBottom) {
            return Err(Status::not_found(""));
        }
        // Backwards, since any order will do.
        let children = tree.iter().rev().filter_map(|(path, file)| {
            let name = path.strip_prefix(&above).filter(|name| !name.contains('/'))?.to_owned();
            Some(v1::DirectoryEntry { name, info: Some(self.info(file.as_ref())) })
        });
        let mut entries: Vec<_> = children.collect();
        let more = match defect {
            Some(Defect::ListsName(name)) => {
                stream::iter([vec![entry(name.into(), false)]]).boxed()
            }
            Some(Defect::HasNoBottom) => stream::iter([vec![entry("d".repeat(200), true)]]).boxed(),
            Some(Defect::ListsForEver) => {
                stream::iter(0..).map(|n| vec![entry(format!("{n:4000}"), false); 100]).boxed()
            }
            Some(Defect::ListsNothingForEver) => stream::repeat(Vec::new()).boxed(),
            _ => stream::empty().boxed(),
        };
        if defect == Some(Defect::ListsOnePage) {
            entries.truncate(20);
        }
        let pages: Vec<_> = entries.chunks(500).map(<[_]>::to_vec).collect();
        let page = |entries| Ok(v1::ListDirectoryResponse { entries });
        Ok(Response::new(stream::iter(pages).chain(more).map(page).boxed()))
    }

    async fn read_file(
        &self,
        request: Request<v1::ReadFileRequest>,
    ) -> Answer<Self::ReadFileStream> {
        let v1::ReadFileRequest { path, offset, length } = request.into_inner();
        assert!(self.declared.ranges || (offset, length) == (0, None));
        self.reads.fetch_add(1, Relaxed);
        if self.has(Defect::Hangs) {
            std::future::pending::<()>().await;
        }
        let file = self.tree.lock().get(&path).cloned().flatten().ok_or(Status::not_found(""))?;
        let size = file.0.len() as u64;
        let start = offset.min(size) as usize;
        let end = length.map_or(size, |it| size.min(offset + it)) as usize;
        let mut bytes = match *self.defect.lock() {
            Some(Defect::SendsMore) => [&file.0[start..end], b"!"].concat().into(),
            Some(Defect::SendsFewer) => file.0.slice(start..start.max(end.saturating_sub(1))),
            Some(Defect::IgnoresOffset) => file.0.slice(..end - start),
            _ => file.0.slice(start..end),
        };
        let first = v1::ReadFileResponse {
            info: Some(self.info(Some(&file))),
            data: bytes.split_to(bytes.len().min(4)),
        };
        let rest = std::iter::from_fn(move || {
            let data = bytes.split_to(bytes.len().min(100_000));
            (!data.is_empty()).then_some(v1::ReadFileResponse { info: None, data })
        });
        Ok(Response::new(stream::iter([first].into_iter().chain(rest).map(Ok)).boxed()))
    }

    async fn write_file(
        &self,
        request: Request<Streaming<v1::WriteFileRequest>>,
    ) -> Answer<v1::WriteFileResponse> {
        assert!(self.declared.writes);
        if self.has(Defect::Hangs) {
            std::future::pending::<()>().await;
        }
        let mut messages = request.into_inner();
        let first = messages.message().await?.ok_or(Status::invalid_argument("no message"))?;
        let mut content = Vec::new();
        let mut is_finished = false;
        while let Some(message) = messages.message().await? {
            content.extend_from_slice(&message.data);
            is_finished = message.finish;
        }
        if !(is_finished && content.len() as u64 == first.size || self.has(Defect::KeepsHalfAWrite))
        {
            return Err(Status::cancelled("the write was cut off"));
        }
        let version = self.write(&first.path, content.into(), first.condition)?;
        if self.has(Defect::LosesReply) {
            return Err(Status::internal("it fell over\nand over"));
        }
        Ok(Response::new(v1::WriteFileResponse { version }))
    }

    async fn delete_file(
        &self,
        request: Request<v1::DeleteFileRequest>,
    ) -> Answer<v1::DeleteFileResponse> {
        let v1::DeleteFileRequest { path, condition } = request.into_inner();
        let mut tree = self.tree.lock();
        let file = tree.get(&path).and_then(Option::as_ref).ok_or(Status::not_found(""))?;
        self.check(Some(file), condition)?;
        tree.remove(&path);
        for (slash, _) in path.rmatch_indices('/').filter(|_| !self.declared.empty_directories) {
            let below = &path[..=slash];
            if !tree.range(below.to_owned()..).next().is_some_and(|(it, _)| it.starts_with(below)) {
                tree.remove(&path[..slash]);
            }
        }
        Ok(Response::new(v1::DeleteFileResponse {}))
    }

    async fn make_directory(
        &self,
        request: Request<v1::MakeDirectoryRequest>,
    ) -> Answer<v1::MakeDirectoryResponse> {
        assert!(self.declared.empty_directories);
        let below = prefix(&request.into_inner().path);
        self.tree
            .lock()
            .extend(below.match_indices('/').map(|(slash, _)| (below[..slash].to_owned(), None)));
        Ok(Response::new(v1::MakeDirectoryResponse {}))
    }

    async fn remove_directory(
        &self,
        request: Request<v1::RemoveDirectoryRequest>,
    ) -> Answer<v1::RemoveDirectoryResponse> {
        assert!(self.declared.empty_directories);
        let path = request.into_inner().path;
        let mut tree = self.tree.lock();
        let below = prefix(&path);
        if self.has(Defect::RemovesTrees) {
            tree.retain(|other, _| !other.starts_with(&below));
        }
        if tree.get(&path) == Some(&None) && !tree.keys().any(|other| other.starts_with(&below)) {
            tree.remove(&path);
        }
        Ok(Response::new(v1::RemoveDirectoryResponse {}))
    }
}
