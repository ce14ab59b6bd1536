//! A workspace of another Mirage.
//!
//! To publish here is to write there, on the condition of a version. What becomes of that write is
//! up to the other workspace's own sync policy. The write has the change's id as its request id, by
//! which the other Mirage can say for an hour whether it has had it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use mirage_proto::VIA_HEADER;
use mirage_sdk::{Client, Destination, Link, Workspace, WriteOptions};
use mirage_types::{
    Access, Errno, Error, Follow, Kind, Metadata, Range, Result, Stat, WalkItem, path,
};
use tonic::{body::Body, codegen::http::Request};
use tower::ServiceExt;

use super::grpc;
use crate::{
    Backend, Expect, Found, SourceKind, Variables,
    adapter::{self, Abilities, Description, Files, Listing, Reply, Span, Upload},
    address::{Address, is_word},
    meter,
    progress::cooperative,
    source::changed,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: grpc::SETTINGS,
    variables: Variables { endpoint: None, secrets: &[("token", "MIRAGE_SOURCE_TOKEN")] },
    may_fold_names: true,
    ..SourceKind::new(&["mirage"], "mirage://host/workspace/path", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let (workspace, _) = address.split_path();
    let is_valid = address.has_valid_host() && address.user.is_none() && is_word(workspace);
    address.canonical_if(is_valid, "mirage://HOST[:PORT]/WORKSPACE[/PATH]")
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let files = Remote::new(&Address::parse(url)?, access)?;
    adapter::open(files, url, access)
}

const DEFAULT_PORT: u16 = 7410;
const ABILITIES: Abilities =
    Abilities { ranges: true, writes: true, conditions: true, metadata: false };

/// How the version of a staged file begins. Its number is unique only within one store, and a store
/// can be made anew, so the file's time is added to it here.
const STAGED: &str = "staged-";

/// A version that no file has. A write that expects it changes nothing.
const NO_VERSION: &str = "none";

/// The attribute in which a moved file's mode travels to its new name. It is never shown.
const MODE: &str = "mode";

fn request_id(upload: &Upload<'_>) -> String {
    format!("publish-{}", upload.change.id)
}

pub(crate) struct Remote {
    workspace: Workspace,
    /// The absolute path that is mounted.
    root: String,
}

fn localize(mut stat: Stat) -> Stat {
    if let Some(version) = stat.version.as_mut().filter(|it| it.starts_with(STAGED)) {
        version.push_str(&format!("@{}", stat.modified.unwrap_or_default().as_nanosecond()));
    }
    stat
}

/// The version as the other Mirage knows it.
fn theirs(version: &str) -> String {
    let staged = version.rsplit_once('@').filter(|_| version.starts_with(STAGED));
    staged.map_or(version, |(version, _)| version).to_owned()
}

/// A token that the other side refuses must not pass for a refusal of our caller's.
fn failure(error: Error) -> Error {
    match error.errno() {
        Errno::KeyRejected => Errno::AccessDenied
            .because("the other Mirage needs a valid token: give the mount the secret 'token'"),
        // The SDK has waited and tried again already.
        Errno::Again => Errno::Busy.because(error),
        _ => error,
    }
}

impl Remote {
    pub(crate) fn new(address: &Address, access: &Access) -> Result<Self> {
        let server = Address { port: address.port.or(Some(DEFAULT_PORT)), ..address.clone() };
        let link =
            grpc::link("mirage", &server, access)?.map_request(|mut request: Request<Body>| {
                if let Some(via) = meter::current().and_then(|meter| meter.via().parse().ok()) {
                    request.headers_mut().insert(VIA_HEADER, via);
                }
                request
            });
        let (name, root) = address.split_path();
        let workspace = Client::new(Link::new(link), None).workspace(name);
        Ok(Self { workspace, root: path::join("/", root) })
    }

    fn path(&self, key: &str) -> String {
        path::join(&self.root, key)
    }

    /// What has this very path. What is reached through a link does not.
    async fn exactly(&self, path: &str) -> Result<Option<Stat>> {
        match self.workspace.stat(path, Follow::No).await {
            Ok(entry) => Ok((entry.path == path).then_some(entry.stat)),
            Err(error) if error.is_absent() && path != self.root => Ok(None),
            Err(error) => Err(failure(error)),
        }
    }

    /// Stages the bytes there, and gives the file's metadata.
    async fn write(&self, upload: &Upload<'_>, path: &str, options: WriteOptions) -> Result<Stat> {
        let mut sending = self.workspace.upload(Destination::Path(path.to_owned()), options);
        let mut chunks = upload.chunks();
        while let Some(chunk) = chunks.try_next().await? {
            sending.send(chunk).await?;
        }
        upload.begin_commit();
        sending.finish(false).await
    }
}

#[async_trait]
impl Files for Remote {
    fn known_abilities(&self) -> Option<Abilities> {
        Some(ABILITIES)
    }

    async fn abilities(&self) -> Result<Abilities> {
        Ok(ABILITIES)
    }

    async fn check(&self) -> Result<()> {
        match self.exactly(&self.root).await? {
            Some(stat) if stat.is_dir() => Ok(()),
            _ => Err(Errno::NotADirectory.because("it is no directory, or passes through a link")),
        }
    }

    /// The other Mirage would follow a link on the way, perhaps out of the mounted path. So where a
    /// key is not found by its own name, this finds the nearest thing above it that is.
    async fn lookup(&self, key: &str) -> Result<Found> {
        let ends = key.rmatch_indices('/').map(|(slash, _)| slash);
        for length in [key.len()].into_iter().chain(ends) {
            match self.exactly(&self.path(key.get(..length).unwrap_or(key))).await? {
                None => {}
                Some(stat) if length == key.len() => return Ok(Found::At(localize(stat))),
                Some(stat) if stat.is_dir() => return Ok(Found::Nothing),
                Some(stat) => return Ok(Found::Blocked { length, stat: localize(stat) }),
            }
        }
        self.check().await.map(|()| Found::Nothing)
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        let items = self.walk(key, 1).await?.into_iter();
        let entry = |item: Result<WalkItem>| item.and_then(|item| Ok((item.path, item.stat?)));
        Ok(stream::iter(items).flatten().map(entry).boxed())
    }

    async fn walk(
        &self,
        key: &str,
        max_depth: u32,
    ) -> Result<Option<BoxStream<'static, Result<WalkItem>>>> {
        let path = self.path(key);
        if !self.exactly(&path).await?.is_some_and(|stat| stat.is_dir()) {
            return Ok(Some(stream::empty().boxed()));
        }
        let depth = (max_depth < u32::MAX).then_some(max_depth);
        let batches = self.workspace.walk(&path, depth).await.map_err(failure)?;
        let batches = cooperative(batches).map_err(failure);
        let item = |WalkItem { path, stat }| Ok(WalkItem { path, stat: stat.map(localize) });
        Ok(Some(batches.map_ok(move |batch| stream::iter(batch).map(item)).try_flatten().boxed()))
    }

    async fn read(&self, key: &str, Span { offset, length }: Span) -> Result<Reply> {
        let path = self.path(key);
        let seen = self.exactly(&path).await?.ok_or(Errno::NotFound)?;
        match seen.kind {
            Kind::Directory => return Err(Errno::IsADirectory.into()),
            Kind::Symlink => return Err(Errno::Loop.into()),
            _ => {}
        }
        let range = length.map_or(Range::From(offset), |length| Range::Span { offset, length });
        let version = seen.version.clone();
        let (stat, chunks) =
            self.workspace.read(&path, range, Some(seen)).await.map_err(failure)?;
        // It may have become a link meanwhile.
        if stat.version != version {
            return Err(changed());
        }
        Ok((localize(stat), chunks.map_err(failure).boxed()))
    }

    async fn describe(&self, key: &str) -> Result<Option<Description>> {
        let Some(stat) = self.exactly(&self.path(key)).await?.filter(Stat::is_file) else {
            return Ok(None);
        };
        let metadata = Metadata::from_iter([(MODE, stat.mode.to_string())]);
        Ok(Some(Description { version: localize(stat).version, metadata, change_id: None }))
    }

    async fn has_written(&self, upload: &Upload<'_>, current: &Stat) -> Result<bool> {
        // The repeat of a write that was made gets its first answer, whatever it now asks for.
        let repeat = || async {
            let options = WriteOptions {
                expected_version: Some(NO_VERSION.to_owned()),
                request_id: Some(request_id(upload)),
                ..WriteOptions::default()
            };
            let path = Destination::Path(self.path(&upload.change.key));
            match self.workspace.upload(path, options).finish(false).await {
                Ok(_) => Ok(true),
                Err(error) if error.errno() == Errno::Stale || error.is_absent() => Ok(false),
                Err(error) => Err(failure(error)),
            }
        };
        Ok(upload.is_at_source(current).await? && upload.ask(repeat).await?)
    }

    async fn put(&self, upload: &Upload<'_>) -> Result<String> {
        let key = &upload.change.key;
        let mut expect = &upload.change.expect;
        match upload.current {
            None => self.make_directory(path::split(key).0).await?,
            // A write would go through it.
            Some(stat) if stat.kind == Kind::Symlink => {
                self.delete(key, expect).await?;
                expect = &Expect::Absent;
            }
            Some(_) => {}
        }
        let original = upload.original().await?;
        let mut options = WriteOptions {
            mode: original.and_then(|original| original.get(MODE)?.parse().ok()),
            request_id: Some(request_id(upload)),
            exclusive: *expect == Expect::Absent,
            expected_version: if let Expect::Version(it) = expect {
                Some(theirs(it))
            } else {
                None
            },
            ..WriteOptions::default()
        };
        let path = self.path(key);
        let before = upload.current.filter(|stat| stat.kind != Kind::Symlink);
        let (written, now) = loop {
            let written = match self.write(upload, &path, options.clone()).await {
                Err(error) if error.errno() == Errno::Exists => return Err(changed()),
                written => localize(written.map_err(failure)?),
            };
            self.workspace.flush().await.map_err(failure)?;
            // If it has been published there at once, it has its source's version by now.
            let now = self.exactly(&path).await?.map(localize);
            // A change that was made once and is sent again, as by `--ours`, only gets its old answer.
            let is_unchanged = now.as_ref().map(|it| &it.version) == before.map(|it| &it.version);
            if !is_unchanged || options.request_id.take().is_none() {
                break (written, now);
            }
        };
        let settled = match now.filter(|now| now.version != written.version) {
            Some(now) if upload.is_at_source(&now).await? => now,
            _ => written,
        };
        Ok(settled.version.unwrap_or_default())
    }

    async fn delete(&self, key: &str, expect: &Expect) -> Result<()> {
        let version = if let Expect::Version(it) = expect { Some(theirs(it)) } else { None };
        match self.workspace.remove_if(&self.path(key), false, version).await {
            Err(error) if !error.is_absent() => Err(failure(error)),
            _ => self.workspace.flush().await.map_err(failure),
        }
    }

    async fn make_directory(&self, key: &str) -> Result<()> {
        match self.lookup(key).await? {
            Found::At(stat) if stat.is_dir() => return Ok(()),
            Found::Nothing => {}
            _ => return Err(Errno::NotADirectory.into()),
        }
        self.workspace.mkdir(&self.path(key), 0o755, true).await.map_err(failure)?;
        self.workspace.flush().await.map_err(failure)
    }

    async fn remove_directory(&self, key: &str) -> Result<()> {
        let path = self.path(key);
        if !self.exactly(&path).await?.is_some_and(|stat| stat.is_dir()) {
            return Ok(());
        }
        // With the slash, a file that has taken its place stays.
        match self.workspace.remove(&format!("{path}/"), false).await {
            Err(error) if !error.is_absent() && error.errno() != Errno::NotEmpty => {
                Err(failure(error))
            }
            _ => self.workspace.flush().await.map_err(failure),
        }
    }
}
