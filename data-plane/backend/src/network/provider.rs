//! A source that someone else's program serves: see `backend_provider.proto`, which is the contract.

use std::{error::Error as _, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mirage_proto::{
    Link,
    v1::{self, backend_provider_service_client::BackendProviderServiceClient, file_condition},
};
use mirage_types::{Access, Errno, Error, Kind, Result, Stat, path};
use tokio::sync::{OnceCell, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

use super::grpc;
use crate::{
    Backend, Expect, Found, SourceKind, Variables,
    adapter::{self, Abilities, Files, Listing, Reply, Span, Upload},
    address::Address,
    progress::cooperative,
    remote::{one_line, root_cause},
    source::is_name,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: grpc::SETTINGS,
    variables: Variables { endpoint: None, secrets: &[("token", "MIRAGE_PROVIDER_TOKEN")] },
    may_fold_names: true,
    ..SourceKind::new(&["provider"], "provider://host:port", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let is_valid = address.has_valid_host() && address.user.is_none() && address.port.is_some();
    address.canonical_if(is_valid, "provider://HOST:PORT[/PATH]")
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let files = Provider::new(&Address::parse(url)?, access)?;
    adapter::open(files, url, access)
}

const MAX_VERSION: usize = 1024;

type Declared = v1::DescribeSourceResponse;

pub(crate) struct Provider {
    link: Link,
    prefix: String,
    declared: OnceCell<Declared>,
}

fn nonsense(what: impl std::fmt::Display) -> Error {
    Errno::Io.because(format_args!("the provider {what}"))
}

fn failure(status: Status) -> Error {
    let errno = match status.code() {
        _ if status.source().is_some() => {
            let cause = one_line(&root_cause(&status));
            return Errno::Unreachable
                .because(format_args!("the call to the provider broke off: {cause}"));
        }
        Code::NotFound => return Errno::NotFound.into(),
        Code::Aborted => return crate::source::changed(),
        Code::PermissionDenied | Code::Unauthenticated => Errno::AccessDenied,
        Code::InvalidArgument => Errno::Invalid,
        Code::ResourceExhausted => Errno::NoSpace,
        Code::Unimplemented => Errno::Unsupported,
        Code::Unavailable => Errno::Unreachable,
        _ => Errno::Io,
    };
    errno.because(format_args!("provider ({:?}): {}", status.code(), one_line(status.message())))
}

fn version(text: String) -> Result<String> {
    match text.len() {
        0 => Err(nonsense("declares versions, but gave a file none")),
        1..=MAX_VERSION => Ok(text),
        _ => Err(nonsense(format_args!("gave a version of over {MAX_VERSION} bytes"))),
    }
}

fn stat(declared: Declared, info: Option<v1::PathInfo>) -> Result<Stat> {
    let info = info.ok_or_else(|| nonsense("left out a path's info"))?;
    let modified = info.modify_time.map(|time| Timestamp::new(time.seconds, time.nanos));
    let modified = modified.transpose().map_err(|_| nonsense("gave a time that cannot be"))?;
    match info.size {
        _ if info.directory => Ok(Stat { modified, ..Stat::of(Kind::Directory) }),
        None if declared.writes => Err(nonsense("declares writes, but gave a file no size")),
        Some(size) if size >= 1 << 62 => Err(nonsense("gave a size that cannot be")),
        size => {
            let version = if declared.versions { Some(version(info.version)?) } else { None };
            Ok(Stat { size, version, modified, ..Stat::of(Kind::File) })
        }
    }
}

fn abilities(declared: &Declared) -> Abilities {
    let &Declared { ranges, writes, conditional_writes, .. } = declared;
    Abilities { ranges, writes, conditions: conditional_writes, metadata: false }
}

impl Provider {
    pub(crate) fn new(address: &Address, access: &Access) -> Result<Self> {
        let link = grpc::link("provider", address, access)?;
        Ok(Self { link, prefix: address.path.clone(), declared: OnceCell::new() })
    }

    fn client(&self) -> BackendProviderServiceClient<Link> {
        BackendProviderServiceClient::new(self.link.clone())
    }

    fn path(&self, key: &str) -> String {
        path::join(&self.prefix, key)
    }

    async fn declared(&self) -> Result<Declared> {
        if let Some(declared) = self.declared.get() {
            return Ok(*declared);
        }
        let reply = self.client().describe_source(v1::DescribeSourceRequest {}).await;
        let it = reply.map_err(failure)?.into_inner();
        if it.writes && !it.versions {
            return Err(nonsense("declares writes without versions"));
        }
        if (it.conditional_writes || it.empty_directories) && !it.writes {
            return Err(nonsense(
                "declares conditional_writes or empty_directories without writes",
            ));
        }
        Ok(*self.declared.get_or_init(async || it).await)
    }

    async fn condition(&self, expect: &Expect) -> Result<Option<v1::FileCondition>> {
        let expected = match expect {
            Expect::Absent => Some(file_condition::Expected::Absent(true)),
            Expect::Version(version) => Some(file_condition::Expected::Version(version.clone())),
            Expect::Anything => None,
        };
        Ok(self.declared().await?.conditional_writes.then_some(v1::FileCondition { expected }))
    }

    /// Sends all of a write's messages. It ends early if the provider has ended the call.
    async fn feed(
        &self,
        upload: &Upload<'_>,
        to: mpsc::Sender<v1::WriteFileRequest>,
    ) -> Result<()> {
        let path = self.path(&upload.change.key);
        let size = upload.size();
        let condition = self.condition(&upload.change.expect).await?;
        let must_confirm = condition.is_none();
        let ended = || nonsense("ended a write before its last message");
        let send = async |message| to.send(message).await.map_err(|_| ended());
        send(v1::WriteFileRequest { path, size, condition, ..Default::default() }).await?;
        let mut chunks = upload.chunks();
        while let Some(data) = chunks.try_next().await? {
            send(v1::WriteFileRequest { data, ..Default::default() }).await?;
        }
        if must_confirm {
            upload.confirm().await?;
        }
        // There is room only once the call has taken the message before, and so has a connection.
        let room = to.reserve().await.map_err(|_| ended())?;
        upload.begin_commit();
        room.send(v1::WriteFileRequest { finish: true, ..Default::default() });
        Ok(())
    }
}

#[async_trait]
impl Files for Provider {
    fn known_abilities(&self) -> Option<Abilities> {
        self.declared.get().map(abilities)
    }

    async fn abilities(&self) -> Result<Abilities> {
        Ok(abilities(&self.declared().await?))
    }

    async fn check(&self) -> Result<()> {
        let declared = self.declared().await?;
        match self.lookup("").await? {
            Found::At(stat) if stat.is_dir() => Ok(()),
            _ if self.prefix.is_empty() => Err(nonsense("says that its root is no directory")),
            // As in a bucket, the first file makes it.
            Found::Nothing if declared.writes && !declared.empty_directories => Ok(()),
            Found::Nothing => Err(Errno::NotFound.into()),
            _ => Err(Errno::NotADirectory.into()),
        }
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        let declared = self.declared().await?;
        match self.client().stat_path(v1::StatPathRequest { path: self.path(key) }).await {
            Ok(reply) => stat(declared, reply.into_inner().info).map(Found::At),
            Err(status) if status.code() == Code::NotFound => Ok(Found::Nothing),
            Err(status) => Err(failure(status)),
        }
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        let declared = self.declared().await?;
        let path = self.path(key);
        let reply = self.client().list_directory(v1::ListDirectoryRequest { path }).await;
        let mut pages = cooperative(reply.map_err(failure)?.into_inner()).map_err(failure);
        let first = pages.try_next().await?;
        let entry = move |v1::DirectoryEntry { name, info }| {
            if !is_name(&name) || name.contains('/') || name.len() > path::MAX_PATH {
                return Err(nonsense(format_args!("lists the invalid name {:?}", one_line(&name))));
            }
            Ok((name, stat(declared, info)?))
        };
        let pages = stream::iter(first.map(Ok)).chain(pages);
        let entries = pages.map_ok(move |page| stream::iter(page.entries).map(entry));
        Ok(entries.try_flatten().boxed())
    }

    async fn read(&self, key: &str, Span { offset, length }: Span) -> Result<Reply> {
        let declared = self.declared().await?;
        let path = self.path(key);
        let reply = self.client().read_file(v1::ReadFileRequest { path, offset, length }).await;
        let mut messages = reply.map_err(failure)?.into_inner().map_err(failure);
        let first = messages.try_next().await?;
        let first = first.ok_or_else(|| nonsense("answered a read with no message"))?;
        let stat = stat(declared, first.info)?;
        if stat.is_dir() {
            return Err(Errno::IsADirectory.into());
        }
        Ok((stat, stream::iter([Ok(first.data)]).chain(messages.map_ok(|it| it.data)).boxed()))
    }

    async fn put(&self, upload: &Upload<'_>) -> Result<String> {
        let (sender, messages) = mpsc::channel(1);
        let mut client = self.client();
        let call = async { client.write_file(ReceiverStream::new(messages)).await };
        let mut call = std::pin::pin!(call);
        // After a failure of ours the stream ends with no `finish`. Once the provider has answered
        // that, it has dropped what it had.
        let (fed, reply) = tokio::select! {
            biased;
            fed = self.feed(upload, sender) => (Some(fed), call.await),
            reply = &mut call => (None, reply),
        };
        match (fed, reply) {
            (Some(Err(error)), Err(_)) if error.errno() == Errno::Stale => Err(error),
            (_, Err(status)) => Err(failure(status)),
            (Some(Ok(())), Ok(reply)) => version(reply.into_inner().version),
            (_, Ok(_)) => Err(nonsense("accepted a write that was not finished")),
        }
    }

    async fn delete(&self, key: &str, expect: &Expect) -> Result<()> {
        let request = v1::DeleteFileRequest {
            path: self.path(key),
            condition: self.condition(expect).await?,
        };
        match self.client().delete_file(request).await {
            Err(status) if status.code() != Code::NotFound => Err(failure(status)),
            _ => Ok(()),
        }
    }

    async fn make_directory(&self, key: &str) -> Result<()> {
        if !self.declared().await?.empty_directories {
            return Err(Errno::Unsupported.because("the provider keeps no empty directories"));
        }
        let request = v1::MakeDirectoryRequest { path: self.path(key) };
        self.client().make_directory(request).await.map(drop).map_err(failure)
    }

    async fn remove_directory(&self, key: &str) -> Result<()> {
        if self.declared().await?.empty_directories {
            let request = v1::RemoveDirectoryRequest { path: self.path(key) };
            self.client().remove_directory(request).await.map_err(failure)?;
        }
        Ok(())
    }
}
