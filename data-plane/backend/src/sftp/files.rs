//! Looking, listing and reading, without following a link.

use std::{io::SeekFrom, sync::Arc};

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use jiff::Timestamp;
use mirage_types::{Access, Errno, Kind, Result, Stat, path};
use openssh_sftp_client::{file::File, fs::Fs, metadata::MetaData};
use tokio::{io::AsyncSeekExt, sync::Mutex};

use super::{
    connection::{self, Connection, failure},
    write,
};
use crate::{
    Backend, Expect, Found, Publication,
    adapter::{self, Abilities, Description, Files, Listing, Reply, Span, Upload, coarse, staging},
    address::Address,
    metadata::Loss,
    meter,
    source::changed,
};

const ABILITIES: Abilities =
    Abilities { ranges: true, writes: true, conditions: false, metadata: false };

/// Every server takes a read of this size. Speed comes from having many under way.
const PIECE: u64 = 32 << 10;
const PIECES_IN_FLIGHT: usize = 32;

pub(crate) struct Server {
    arguments: Vec<String>,
    /// The mounted path: absolute, or relative to the login directory.
    root: String,
    pub(super) loss: Loss,
    connection: Mutex<Option<Arc<Connection>>>,
}

pub(super) fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let server = Server::new(&Address::parse(url)?, access)?;
    adapter::open(server, url, access)
}

impl Server {
    pub(crate) fn new(address: &Address, access: &Access) -> Result<Self> {
        let root = match address.split_path() {
            ("~", below) => path::join(".", below),
            _ => format!("/{}", address.path),
        };
        let arguments = connection::arguments(address, access)?;
        Ok(Self { arguments, root, loss: Loss::of(access)?, connection: Mutex::default() })
    }

    pub(super) fn path(&self, key: &str) -> String {
        path::join(&self.root, key)
    }

    /// The connection for one operation, which is made anew if it has ended.
    pub(super) async fn connect(&self, operation: &str) -> Result<Arc<Connection>> {
        meter::add(meter::Cost::Request("sftp", operation));
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        Ok(current.insert(Arc::new(Connection::open(&self.arguments).await?)).clone())
    }

    /// What has a key, which may be a link. Links above it are followed.
    pub(super) async fn lstat(&self, mut fs: Fs, key: &str) -> Result<Option<MetaData>> {
        match fs.symlink_metadata(self.path(key)).await.map_err(failure) {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    async fn stat_with_target(&self, mut fs: Fs, key: &str, found: MetaData) -> Result<Stat> {
        let mut stat = stat(found);
        if stat.kind == Kind::Symlink {
            let target = fs.read_link(self.path(key)).await.map_err(failure)?;
            stat.target = Some(target.to_str().ok_or(Errno::NotUtf8)?.to_owned());
        }
        Ok(stat)
    }

    pub(super) async fn is_directory(&self, key: &str) -> Result<bool> {
        Ok(key.is_empty() || matches!(self.lookup(key).await?, Found::At(stat) if stat.is_dir()))
    }

    /// All that is in a directory, uploads included.
    pub(super) async fn entries(
        &self,
        key: &str,
    ) -> Result<stream::BoxStream<'static, Result<(String, MetaData)>>> {
        let connection = self.connect("list").await?;
        let directory = connection.sftp.fs().open_dir(self.path(key)).await.map_err(failure)?;
        Ok(Box::pin(try_stream! {
            let _connection = connection;
            let mut entries = Box::pin(directory.read_dir());
            while let Some(entry) = entries.try_next().await.map_err(failure)? {
                let name = entry.filename().to_str().ok_or(Errno::NotUtf8)?;
                if name.contains('/') {
                    Err(Errno::Io.because("the server lists a name with a slash in it"))?;
                }
                if name != "." && name != ".." {
                    yield (name.to_owned(), entry.metadata());
                }
            }
        }))
    }
}

pub(super) fn stat(found: MetaData) -> Stat {
    let kind = match found.file_type() {
        Some(kind) if kind.is_dir() => return Stat::of(Kind::Directory),
        Some(kind) if kind.is_file() => Kind::File,
        Some(kind) if kind.is_symlink() => Kind::Symlink,
        _ => return Stat::of(Kind::Device),
    };
    let size = found.len().unwrap_or_default();
    let modified =
        found.modified().and_then(|time| Timestamp::try_from(time.as_system_time()).ok());
    Stat {
        size: Some(size),
        modified,
        version: Some(coarse::version(modified, size)),
        ..Stat::of(kind)
    }
}

/// The bytes at an offset, which are fewer only where the file ends.
async fn read_piece(mut file: File, offset: u64, length: u64) -> Result<Bytes> {
    let mut piece = BytesMut::new();
    while (piece.len() as u64) < length {
        // A server may send less than it is asked for, and the library moves on by what was asked.
        file.seek(SeekFrom::Start(offset + piece.len() as u64)).await?;
        let wanted = (length - piece.len() as u64) as u32;
        match file.read(wanted, BytesMut::with_capacity(wanted as usize)).await.map_err(failure)? {
            Some(more) if !more.is_empty() => piece.unsplit(more),
            _ => break,
        }
    }
    Ok(piece.freeze())
}

#[async_trait]
impl Files for Server {
    fn known_abilities(&self) -> Option<Abilities> {
        Some(ABILITIES)
    }

    async fn abilities(&self) -> Result<Abilities> {
        Ok(ABILITIES)
    }

    async fn check(&self) -> Result<()> {
        let connection = self.connect("stat").await?;
        // The mounted path is the operator's own, and may pass through links.
        let root = connection.sftp.fs().metadata(&self.root).await.map_err(failure)?;
        if stat(root).is_dir() { Ok(()) } else { Err(Errno::NotADirectory.into()) }
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        let connection = self.connect("stat").await?;
        let mut steps: Vec<&str> = key.match_indices('/').map(|(slash, _)| &key[..slash]).collect();
        steps.push(key);
        // All are asked at once. What is said of those below a link is not looked at.
        let answers =
            join_all(steps.iter().map(|step| self.lstat(connection.sftp.fs(), step))).await;
        for (step, answer) in steps.into_iter().zip(answers) {
            let Some(found) = answer? else { break };
            let stat = self.stat_with_target(connection.sftp.fs(), step, found).await?;
            if step == key {
                return Ok(Found::At(stat));
            }
            if !stat.is_dir() {
                return Ok(Found::Blocked { length: step.len(), stat });
            }
        }
        Ok(Found::Nothing)
    }

    async fn list(&self, key: &str) -> Result<Listing> {
        if !self.is_directory(key).await? {
            return Err(Errno::NotFound.into());
        }
        let mut entries = self.entries(key).await?;
        let connection = self.connect("readlink").await?;
        let directory = self.path(key);
        Ok(Box::pin(try_stream! {
            while let Some((name, found)) = entries.try_next().await? {
                let mut stat = stat(found);
                if stat.kind == Kind::Symlink {
                    let target = connection.sftp.fs().read_link(path::join(&directory, &name)).await;
                    stat.target = Some(target.map_err(failure)?.to_string_lossy().into_owned());
                }
                if !staging::is_upload(&name) {
                    yield (name, stat);
                }
            }
        }))
    }

    async fn read(&self, key: &str, span: Span) -> Result<Reply> {
        let seen = match self.lookup(key).await? {
            Found::At(stat) if stat.is_file() => stat,
            Found::At(stat) if stat.is_dir() => return Err(Errno::IsADirectory.into()),
            Found::At(stat) if stat.kind == Kind::Symlink => return Err(Errno::Loop.into()),
            Found::At(_) => return Err(Errno::Unsupported.because("it is not a regular file")),
            Found::Nothing | Found::Unseen(_) | Found::Blocked { .. } => {
                return Err(Errno::NotFound.into());
            }
        };
        let range = span.within(seen.size);
        if range.is_empty() {
            return Ok((seen, stream::empty().boxed()));
        }
        coarse::wait_until_settled(&seen).await;
        let connection = self.connect("read").await?;
        let path = self.path(key);
        let file = connection.sftp.open(&path).await.map_err(failure)?;
        let version = seen.version.clone();
        let body = try_stream! {
            let mut pieces = stream::iter(range.clone().step_by(PIECE as usize))
                .map(|offset| read_piece(file.clone(), offset, PIECE.min(range.end - offset)))
                .buffered(PIECES_IN_FLIGHT)
                .boxed();
            // The last piece waits for a look that shows that all came from one version.
            let mut held = None;
            while let Some(piece) = pieces.try_next().await? {
                if let Some(earlier) = held.replace(piece) {
                    yield earlier;
                }
            }
            match connection.sftp.fs().symlink_metadata(&path).await.map_err(failure) {
                Ok(now) if stat(now).version == version => {}
                Err(error) if !error.is_absent() => Err(error)?,
                _ => Err(changed())?,
            }
            yield held.unwrap_or_default();
        };
        Ok((seen, Box::pin(body)))
    }

    async fn describe(&self, key: &str) -> Result<Option<Description>> {
        write::describe(self, key).await
    }

    async fn put(&self, upload: &Upload<'_>) -> Result<String> {
        write::put(self, upload).await
    }

    async fn delete(&self, key: &str, _: &Expect) -> Result<()> {
        write::remove_file(self, key).await.map(drop)
    }

    async fn make_directory(&self, key: &str) -> Result<()> {
        write::make_directory(self, key).await
    }

    async fn remove_directory(&self, key: &str) -> Result<()> {
        write::remove_directory(self, key).await
    }

    async fn tidy(&self, change: &Publication) -> Result<bool> {
        let upload = staging::key(change);
        match self.lookup(&upload).await? {
            Found::At(_) => write::remove_upload(self, &upload).await,
            _ => Ok(false),
        }
    }

    fn is_coarse(&self, _version: &str) -> bool {
        true
    }
}
