//! A commit's tree as a backend.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Access, Errno, Kind, Range, Result, Stat, WalkItem, path};

use super::{
    Repository, archive, commit,
    objects::{Head, Mode, Node, Objects, Tip, TreeLookup, missing},
};
use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Publication, layout,
    remote::{self, Reply, Server, root_cause},
    source::{changed, check_key, is_name},
};

/// How many of a directory's links are read at once.
const LINKS_AT_ONCE: usize = 8;

pub(crate) struct GitHub {
    objects: Arc<Objects>,
    /// The first line of each commit's message, if the operator has chosen one.
    subject: Option<String>,
}

impl GitHub {
    pub(crate) fn new(repository: &Repository, access: &Access) -> Result<Self> {
        let subject = access.options.get("message").cloned();
        Ok(Self { objects: Arc::new(Objects::new(repository, access)?), subject })
    }
}

impl Objects {
    /// The path in the repository of a key of the mount.
    pub(super) fn path(&self, key: &str) -> Result<String> {
        check_key(key).map(|()| path::join(&self.repository.directory, key))
    }

    async fn stat(&self, head: &Head, path: &str, node: &Node) -> Result<Stat> {
        let plain = match node.mode {
            Mode::Tree | Mode::Submodule => Stat::of(Kind::Directory),
            Mode::File => Stat::of(Kind::File),
            Mode::Executable => Stat { mode: 0o755, ..Stat::of(Kind::File) },
            Mode::Link => {
                Stat { target: Some(self.target(node).await?), ..Stat::of(Kind::Symlink) }
            }
        };
        Ok(Stat {
            size: Some(node.size),
            modified: Some(head.time),
            version: node.version(),
            id: remote::identity(&self.repository.to_string(), path),
            ..plain
        })
    }

    async fn list(&self, head: &Head, path: &str, deeply: bool) -> Result<Vec<WalkItem>> {
        let TreeLookup::At(Node { mode: Mode::Tree, sha, .. }) = self.find(head, path).await?
        else {
            return Ok(Vec::new());
        };
        let item = |(name, node): (String, Node)| async move {
            if !is_name(&name) {
                let stat = Err(Errno::Invalid.because("no file can have this name"));
                return WalkItem { path: layout::escape(&name), stat };
            }
            WalkItem { stat: self.stat(head, &path::join(path, &name), &node).await, path: name }
        };
        let entries = Arc::unwrap_or_clone(self.tree(&sha, deeply).await?);
        Ok(stream::iter(entries).map(item).buffered(LINKS_AT_ONCE).collect().await)
    }

    /// The file at a path. A blob never changes, so a version that was there a moment ago is not asked
    /// about again: that would double the requests of a search.
    async fn file(&self, path: &str, version: Option<&str>) -> Result<(Head, Node)> {
        if let Some(head) = self.last_head().filter(|_| version.is_some())
            && let TreeLookup::At(node) = self.find(&head, path).await?
            && node.version().as_deref() == version
        {
            return Ok((head, node));
        }
        let head = self.head().await?;
        match self.find(&head, path).await? {
            TreeLookup::At(node) if version.is_none() || node.version().as_deref() == version => {
                Ok((head, node))
            }
            _ if version.is_some() => Err(changed()),
            TreeLookup::Under(_, node) if node.mode != Mode::Submodule => {
                Err(Errno::NotADirectory.into())
            }
            _ => Err(Errno::NotFound.into()),
        }
    }
}

/// One blob, as a server that knows no ranges.
struct Blob {
    objects: Arc<Objects>,
    sha: String,
    stat: Stat,
}

#[async_trait]
impl Server for Blob {
    async fn head(&self, _: &str) -> Result<Stat> {
        Ok(self.stat.clone())
    }

    async fn get(&self, _: &str, _: Option<String>, _: Option<&str>) -> Result<Option<Reply>> {
        let response =
            self.objects.api.open(self.objects.blob(&self.sha)).await.map_err(missing)?;
        if response.content_length().is_some_and(|length| Some(length) != self.stat.size) {
            return Err(self.objects.api.nonsense("a blob of another size than its tree gives"));
        }
        let body = response.bytes_stream().map_err(|error| Errno::Io.because(root_cause(&error)));
        Reply::new(self.stat.clone(), None, body.boxed()).map(Some)
    }
}

#[async_trait]
impl Backend for GitHub {
    fn capabilities(&self) -> Capabilities {
        let is_fixed = matches!(self.objects.tip.get(), Some(Tip::Other(_)));
        Capabilities {
            write: self.objects.api.has_token() && !is_fixed,
            list: true,
            remote: true,
            symlinks: true,
            attributes: true,
            sequential: true,
            commits: true,
            ..Capabilities::default()
        }
    }

    async fn check(&self) -> Result<()> {
        let Repository { name, directory, .. } = &self.objects.repository;
        match self.objects.find(&self.objects.head().await?, directory).await? {
            TreeLookup::At(Node { mode: Mode::Tree, .. }) => Ok(()),
            _ => Err(Errno::NotFound.because(format_args!("{name} has no directory {directory}"))),
        }
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        let objects = &self.objects;
        let path = self.objects.path(key)?;
        // The top stays, even when its last file has gone.
        if key.is_empty() {
            let id = remote::identity(&objects.repository.to_string(), &path);
            return Ok(Found::At(Stat { id, ..Stat::of(Kind::Directory) }));
        }
        let head = objects.head().await?;
        let top = path.len() - key.len();
        Ok(match objects.find(&head, &path).await? {
            TreeLookup::At(node) => Found::At(objects.stat(&head, &path, &node).await?),
            TreeLookup::Under(length, node) if node.mode != Mode::Submodule && length > top => {
                let stat = objects.stat(&head, &path[..length], &node).await?;
                Found::Blocked { length: length - top, stat }
            }
            _ => Found::Nothing,
        })
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        let objects = self.objects.clone();
        let top = self.objects.path(key);
        let deeply = options.max_depth.is_none_or(|depth| depth > 2);
        let start = async move {
            let top = top?;
            let head = objects.head().await?;
            Ok::<_, mirage_types::Error>(layout::walk(options.max_depth, move |below| {
                let objects = objects.clone();
                let head = head.clone();
                let path = path::join(&top, &below);
                async move { objects.list(&head, &path, deeply).await }
            }))
        };
        stream::once(start).try_flatten().boxed()
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        let objects = self.objects.clone();
        let path = self.objects.path(key)?;
        let (head, node) = objects.file(&path, version).await?;
        let stat = match node.mode {
            Mode::Tree | Mode::Submodule => return Err(Errno::IsADirectory.into()),
            Mode::Link => return Err(Errno::Loop.into()),
            Mode::File | Mode::Executable => objects.stat(&head, &path, &node).await?,
        };
        if range.within(node.size).is_empty() {
            return Ok((stat, stream::empty().boxed()));
        }
        if let Some(bytes) = objects.archives.read(&node.sha, range.within(node.size)) {
            return Ok((stat, bytes));
        }
        remote::read(Arc::new(Blob { objects, sha: node.sha, stat }), key, range, None).await
    }

    async fn expect_reads(&self, keys: Vec<String>) {
        if let Err(error) = archive::expect_reads(&self.objects, &keys).await {
            tracing::warn!(%error, "no archive from GitHub, so each file costs a request");
        }
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        let objects = self.objects.clone();
        let subject = self.subject.clone();
        let all = async move {
            let outcomes = commit::publish(&objects, &batch, subject.as_deref()).await;
            let failed = |error| vec![Outcome::Failed(error); batch.len()];
            stream::iter(outcomes.unwrap_or_else(failed).into_iter().enumerate())
        };
        stream::once(all).flatten().boxed()
    }
}
