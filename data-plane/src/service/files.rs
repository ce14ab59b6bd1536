//! `FileService`.

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use async_stream::{stream, try_stream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use mirage_backend::Sieve;
use mirage_proto::{
    content, from_status, time,
    v1::{self, file_service_server::FileService, write_header},
};
use mirage_types::{Attributes, Errno, Follow, MetadataChanges, Result, Right, WalkOptions};
use tonic::{Request, Streaming};

use super::{
    call::{Replies, Reply},
    streams::{PIECE, cut, pack, pieces, replies},
};
use crate::{
    DataPlane,
    store::leases::TERM,
    workspace::{Opened, Position, Target, Wanted, Write, is_for_reading, sort_key},
};

const DEFAULT_UMASK: u32 = 0o022;
const MAX_FILES: usize = 10_000;

/// What an entry or a part takes besides its path or its bytes.
const OVERHEAD: usize = 128;

fn target(path: String, no_follow: bool, handle: String) -> Target {
    if handle.is_empty() {
        Target::Path(path, if no_follow { Follow::No } else { Follow::Yes })
    } else {
        Target::Handle(handle)
    }
}

/// The right that renewing or closing a handle takes.
fn right_for(handle: &str) -> Right {
    if is_for_reading(handle) { Right::Read } else { Right::Write }
}

fn wanted(file: v1::Wanted, handle: String) -> Wanted {
    Wanted { target: target(file.path, false, handle), seen: file.seen.map(Into::into) }
}

fn write(header: v1::WriteHeader) -> Result<Write> {
    Ok(Write {
        target: target(header.path, false, header.handle),
        position: match header.position {
            Some(write_header::Position::Append(true)) => Position::Append,
            Some(write_header::Position::Offset(offset)) => Position::At(offset),
            _ => Position::Replace,
        },
        exclusive: header.exclusive,
        expected_version: header.expected_version,
        mode: header.mode,
        umask: header.umask.unwrap_or(DEFAULT_UMASK),
        modified: time::instant(header.modify_time)?,
        incidental: header.incidental,
    })
}

/// The parts of one file of a `ReadMany`. A small file is one part.
fn parts(opened: Result<Opened>, sieve: &Sieve) -> impl Stream<Item = v1::Part> + use<> {
    let end = |failure: Option<mirage_types::Error>| v1::Part {
        failure: failure.map(Into::into),
        last: true,
        ..v1::Part::default()
    };
    let only = |part| stream::iter([part]).left_stream();
    let (mut stat, first, mut rest) = match opened {
        Ok(Opened { stat, first, rest, .. }) => (Some(stat.into()), first, rest.peekable()),
        Err(error) => return only(end(Some(error))),
    };
    if first.len() <= PIECE && matches!(Pin::new(&mut rest).peek().now_or_never(), Some(None)) {
        let data = Some(first).filter(|whole| sieve.keeps(whole)).unwrap_or_default();
        return only(v1::Part { stat, data, ..end(None) });
    }
    let several = stream! {
        for await chunk in cut(stream::iter([Ok(first)]).chain(rest)) {
            match chunk {
                Ok(data) => yield v1::Part { stat: stat.take(), data, ..v1::Part::default() },
                Err(error) => return yield end(Some(error)),
            }
        }
        yield end(None);
    };
    several.boxed().right_stream()
}

#[tonic::async_trait]
impl FileService for DataPlane {
    type WalkStream = Replies<v1::WalkResponse>;
    type ReadStream = Replies<v1::ReadResponse>;
    type ReadManyStream = Replies<v1::ReadManyResponse>;

    async fn stat(&self, request: Request<v1::StatRequest>) -> Reply<v1::StatResponse> {
        self.handle(request, async |call, it| {
            let found = call
                .workspace(&it.workspace, Right::Read)
                .await?
                .seen_absent(it.seen_absent, &it.path)
                .stat(&target(it.path, it.no_follow, it.handle))
                .await?;
            Ok(v1::StatResponse { path: found.path, stat: Some(found.stat.into()) })
        })
        .await
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Reply<v1::ListResponse> {
        self.handle(request, async |call, it| {
            let size = if it.page_size == 0 { 1000 } else { it.page_size.min(10_000) as usize };
            let items = call
                .workspace(&it.workspace, Right::Read)
                .await?
                .walk(&it.path, WalkOptions { max_depth: Some(1), ..WalkOptions::default() })
                .await?;
            let later = items.try_filter(|item| std::future::ready(sort_key(item) > it.page_token));
            let page: Vec<_> = later.take(size).try_collect().await?;
            let next_page_token =
                page.last().filter(|_| page.len() == size).map(sort_key).unwrap_or_default();
            Ok(v1::ListResponse {
                entries: page.into_iter().map(Into::into).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn walk(&self, request: Request<v1::WalkRequest>) -> Reply<Self::WalkStream> {
        self.handle(request, async |call, it| {
            let v1::WalkRequest { max_depth, seen_directory, kinds_only, .. } = it;
            let items = call
                .workspace(&it.workspace, Right::Read)
                .await?
                .walk(&it.path, WalkOptions { max_depth, seen_directory, kinds_only })
                .await?;
            let groups = pack(items.map_ok(v1::Entry::from), |entry| entry.path.len() + OVERHEAD);
            Ok(replies(groups.map_ok(|entries| v1::WalkResponse { entries })))
        })
        .await
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Reply<Self::ReadStream> {
        self.handle(request, async |call, it| {
            let (range, file) = (it.range()?, wanted(it.file.unwrap_or_default(), it.handle));
            let Opened { stat, first, rest, .. } =
                call.workspace(&it.workspace, Right::Read).await?.read(&file, range).await?;
            if it.version.is_some() && stat.version != it.version {
                return Err(Errno::Stale.because("the file has another version"));
            }
            let mut stat = Some(stat.into());
            let chunks = stream::iter(pieces(first).map(Ok)).chain(cut(rest));
            Ok(replies(chunks.map_ok(move |data| v1::ReadResponse { stat: stat.take(), data })))
        })
        .await
        .map(|response| content::reply(response.into_inner()))
    }

    async fn read_many(
        &self,
        request: Request<v1::ReadManyRequest>,
    ) -> Reply<Self::ReadManyStream> {
        self.handle(request, async |call, it| {
            if it.files.len() > MAX_FILES {
                return Err(
                    Errno::TooBig.because(format_args!("one call reads at most {MAX_FILES} files"))
                );
            }
            let files = it.files.into_iter().map(|file| wanted(file, String::new())).collect();
            let workspace = call.workspace(&it.workspace, Right::Read).await?;
            let sieve = Sieve::new(&it.needles)?;
            let all = workspace.read_many(files, sieve.clone());
            let all = all.flat_map(move |opened| parts(opened, &sieve));
            Ok(replies(
                pack(all.map(Ok), |part| part.data.len() + OVERHEAD)
                    .map_ok(|parts| v1::ReadManyResponse { parts }),
            ))
        })
        .await
        .map(|response| content::reply(response.into_inner()))
    }

    async fn write(
        &self,
        request: Request<Streaming<v1::WriteRequest>>,
    ) -> Reply<v1::WriteResponse> {
        self.handle(request, async |call, mut messages| {
            let mut next = async || {
                let message = messages.message().await.map_err(|status| from_status(&status))?;
                message.ok_or_else(|| Errno::Cancelled.because("the write ended without `finish`"))
            };
            let mut message = next().await?;
            let mut header = message
                .header
                .take()
                .ok_or_else(|| Errno::Invalid.because("a write starts with its header"))?;
            let (workspace, request_id) = (
                call.workspace(&header.workspace, Right::Write).await?,
                std::mem::take(&mut header.request_id),
            );
            let name = header.workspace.clone();
            let (write, is_whole, close) =
                (write(header)?, message.finish, &AtomicBool::new(false));
            call.check_preview(&name, &workspace, &write).await?;
            let chunks = try_stream! {
                while !message.finish {
                    yield message.data;
                    message = next().await?;
                }
                close.store(message.close, Relaxed);
                yield message.data;
            };
            let body = workspace.receive(&write, is_whole, chunks).await?;
            Ok(v1::WriteResponse {
                stat: Some(
                    workspace.write(&write, &body, close.load(Relaxed), &request_id).await?.into(),
                ),
            })
        })
        .await
    }

    async fn open(&self, request: Request<v1::OpenRequest>) -> Reply<v1::OpenResponse> {
        self.handle(request, async |call, it| {
            let workspace = call
                .workspace(&it.workspace, Right::Write)
                .await?
                .seen_absent(it.seen_absent, &it.path);
            let mode = (!it.existing).then_some(it.mode.unwrap_or(0o666));
            let position = if it.truncate { Position::Replace } else { Position::Append };
            let write = Write {
                position,
                exclusive: it.exclusive,
                ..Write::replace(it.path, it.umask.unwrap_or(DEFAULT_UMASK))
            };
            let (handle, stat) = workspace.open(&write, mode, &it.request_id).await?;
            Ok(v1::OpenResponse { handle, stat: Some(stat.into()), lease: Some(time::span(TERM)) })
        })
        .await
    }

    async fn hold(&self, request: Request<v1::HoldRequest>) -> Reply<v1::HoldResponse> {
        self.handle(request, async |call, it| {
            let (handle, stat) =
                call.workspace(&it.workspace, Right::Read).await?.hold(&it.path).await?;
            Ok(v1::HoldResponse { handle: handle.unwrap_or_default(), stat: Some(stat.into()) })
        })
        .await
    }

    async fn renew(&self, request: Request<v1::RenewRequest>) -> Reply<v1::RenewResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, right_for(&it.handle))
                .await?
                .renew(&it.handle)
                .await
                .map(|()| v1::RenewResponse {})
        })
        .await
    }

    async fn close(&self, request: Request<v1::CloseRequest>) -> Reply<v1::CloseResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, right_for(&it.handle))
                .await?
                .close(&it.handle)
                .await
                .map(|()| v1::CloseResponse {})
        })
        .await
    }

    async fn flush(&self, request: Request<v1::FlushRequest>) -> Reply<v1::FlushResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, Right::Write)
                .await?
                .plane
                .store
                .flush()
                .map(|()| v1::FlushResponse {})
        })
        .await
    }

    async fn mkdir(&self, request: Request<v1::MkdirRequest>) -> Reply<v1::MkdirResponse> {
        self.handle(request, async |call, it| {
            let workspace = call
                .workspace(&it.workspace, Right::Write)
                .await?
                .seen_absent(it.seen_absent, &it.path);
            workspace.mkdir(&it.path, it.mode.unwrap_or(0o755), it.parents, &it.request_id).await?;
            Ok(v1::MkdirResponse {})
        })
        .await
    }

    async fn delete(&self, request: Request<v1::DeleteRequest>) -> Reply<v1::DeleteResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, Right::Write)
                .await?
                .delete(&it.path, it.recursive, it.expected_version.as_deref(), &it.request_id)
                .await?;
            Ok(v1::DeleteResponse {})
        })
        .await
    }

    async fn rename(&self, request: Request<v1::RenameRequest>) -> Reply<v1::RenameResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, Right::Write)
                .await?
                .seen_absent(it.seen_absent, &it.to_path)
                .rename(&it.from_path, &it.to_path, it.exclusive, &it.request_id)
                .await?;
            Ok(v1::RenameResponse {})
        })
        .await
    }

    async fn copy(&self, request: Request<v1::CopyRequest>) -> Reply<v1::CopyResponse> {
        self.handle(request, async |call, it| {
            call.caller.require(Right::Read)?;
            let (mode, modified) = (it.mode, time::instant(it.modify_time)?);
            let write = Write {
                mode,
                modified,
                ..Write::replace(it.to_path, it.umask.unwrap_or(DEFAULT_UMASK))
            };
            let stat = call
                .workspace(&it.workspace, Right::Write)
                .await?
                .copy(&it.from_path, &write, &it.request_id)
                .await?;
            Ok(v1::CopyResponse { stat: Some(stat.into()) })
        })
        .await
    }

    async fn symlink(&self, request: Request<v1::SymlinkRequest>) -> Reply<v1::SymlinkResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, Right::Write)
                .await?
                .symlink(&it.path, &it.target, &it.request_id)
                .await?;
            Ok(v1::SymlinkResponse {})
        })
        .await
    }

    async fn link(&self, request: Request<v1::LinkRequest>) -> Reply<v1::LinkResponse> {
        self.handle(request, async |call, it| {
            call.workspace(&it.workspace, Right::Write)
                .await?
                .link(&it.from_path, &it.to_path, &it.request_id)
                .await?;
            Ok(v1::LinkResponse {})
        })
        .await
    }

    async fn set_attributes(
        &self,
        request: Request<v1::SetAttributesRequest>,
    ) -> Reply<v1::SetAttributesResponse> {
        self.handle(request, async |call, it| {
            let attributes = Attributes {
                mode: it.mode,
                modified: time::instant(it.modify_time)?,
                size: it.size,
            };
            let workspace = call.workspace(&it.workspace, Right::Write).await?;
            workspace
                .set_attributes(
                    target(it.path, it.no_follow, it.handle),
                    attributes,
                    &it.request_id,
                )
                .await?;
            Ok(v1::SetAttributesResponse {})
        })
        .await
    }

    async fn get_metadata(
        &self,
        request: Request<v1::GetMetadataRequest>,
    ) -> Reply<v1::GetMetadataResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.workspace(&it.workspace, Right::Read).await?;
            let metadata = workspace.metadata(&it.path).await?;
            let pairs = metadata.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
            Ok(v1::GetMetadataResponse { metadata: pairs.collect() })
        })
        .await
    }

    async fn set_metadata(
        &self,
        request: Request<v1::SetMetadataRequest>,
    ) -> Reply<v1::SetMetadataResponse> {
        self.handle(request, async |call, it| {
            let workspace = call.workspace(&it.workspace, Right::Write).await?;
            let mut changes = MetadataChanges::default();
            for name in &it.remove {
                changes.remove(name)?;
            }
            for (name, value) in &it.set {
                changes.set(name, value)?;
            }
            workspace.set_metadata(&it.path, &changes, &it.request_id).await?;
            Ok(v1::SetMetadataResponse {})
        })
        .await
    }

    async fn presign(&self, request: Request<v1::PresignRequest>) -> Reply<v1::PresignResponse> {
        self.handle(request, async |call, it| {
            call.unmarked()?;
            if it.write {
                call.caller.require(Right::Publish)?;
            }
            let asked = time::duration(it.lifetime)?.unwrap_or(Duration::from_secs(3600));
            let lifetime = call.caller.within_lifetime(asked);
            Ok(v1::PresignResponse {
                url: call
                    .manage(&it.workspace, Right::Read)
                    .await?
                    .presign(&it.path, it.write, lifetime)
                    .await?,
            })
        })
        .await
    }
}
