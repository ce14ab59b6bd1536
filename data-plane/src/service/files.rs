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
    MAX_OPERATIONS, content, from_status, time,
    v1::{self, file_service_server::FileService, operation::Change},
};
use mirage_types::{Errno, Error, Result, Right, WalkOptions};
use tonic::{Request, Streaming};

use super::{
    Service,
    call::Call,
    mutations::{self, target},
    rpcs,
    server::{Replies, Reply},
    streams::{PIECE, cut, pack, pieces},
};
use crate::{
    files::{
        Workspace, handles, listing, metadata,
        mutation::{self, Applied, Mutation},
        read::{self, Opened, Wanted},
        read_many::read_many,
        resolve,
    },
    store::{Handle, LEASE_TERM},
};

const MAX_FILES: usize = 10_000;

/// What an entry or a part takes besides its path or its bytes.
const OVERHEAD: usize = 128;

fn wanted(file: v1::Wanted, handle: &str) -> Wanted {
    Wanted {
        target: target(file.path, false, handle),
        seen: file.seen.map(Into::into),
        ticket: None,
    }
}

/// The parts of one file of a `ReadMany`. A small file is one part.
fn parts(opened: Result<Opened>, sieve: &Sieve) -> impl Stream<Item = v1::Part> + use<> {
    let end = |failure: Option<Error>| v1::Part {
        failure: failure.map(Into::into),
        last: true,
        ..v1::Part::default()
    };
    let only = |part| stream::iter([part]).left_stream();
    let Opened { stat, first, rest, .. } = match opened {
        Ok(opened) => opened,
        Err(error) => return only(end(Some(error))),
    };
    let mut stat = Some(stat.into());
    let mut rest = rest.peekable();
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

impl Call {
    /// Applies one change.
    async fn change(
        &self,
        workspace: String,
        request_id: String,
        change: Change,
    ) -> Result<Applied> {
        let workspace = self.workspace(&workspace).await?;
        mutation::apply_alone(workspace, mutations::mutation(workspace, change).await?, &request_id)
            .await
    }

    /// The workspace of a handle, if the caller has the right that opening it took.
    async fn workspace_of(&self, workspace: &str, handle: &Handle) -> Result<&Workspace> {
        self.require_in(
            workspace,
            if handle.is_for_reading() { Right::Read } else { Right::Write },
        )?;
        self.workspace(workspace).await
    }
}

/// Applies the change of a request that has a `workspace` and a `request_id`.
macro_rules! change {
    ($call:ident, $variant:ident($request:ident)) => {
        $call.change(
            $request.workspace.clone(),
            $request.request_id.clone(),
            Change::$variant($request),
        )
    };
}

async fn next_message(messages: &mut Streaming<v1::WriteRequest>) -> Result<v1::WriteRequest> {
    let message = messages.message().await.map_err(|status| from_status(&status))?;
    message.ok_or_else(|| Errno::Cancelled.because("the write ended without `finish`"))
}

#[tonic::async_trait]
impl FileService for Service {
    type WalkStream = Replies<v1::WalkResponse>;
    type ReadStream = Replies<v1::ReadResponse>;
    type ReadManyStream = Replies<v1::ReadManyResponse>;

    async fn stat(&self, request: Request<v1::StatRequest>) -> Reply<v1::StatResponse> {
        self.handle(rpcs::STAT, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let target = target(it.path, it.no_follow, &it.handle);
            let found = resolve::stat(workspace, &target, it.seen.map(Into::into)).await?;
            Ok(v1::StatResponse { path: found.path, stat: Some(found.stat.into()) })
        })
        .await
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Reply<v1::ListResponse> {
        self.handle(rpcs::LIST, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let size = if it.page_size == 0 { 1000 } else { it.page_size.min(10_000) as usize };
            let (page, next_page_token) =
                self.listings.page(workspace, &it.path, &it.page_token, size).await?;
            Ok(v1::ListResponse {
                entries: page.into_iter().map(Into::into).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn walk(&self, request: Request<v1::WalkRequest>) -> Reply<Self::WalkStream> {
        self.handle(rpcs::WALK, request, async |call, it| {
            let workspace = call.workspace(&it.workspace).await?;
            let options = WalkOptions {
                max_depth: it.max_depth,
                kinds_only: it.kinds_only,
                peek: it.peek,
                seen: it.seen.map(Into::into),
            };
            let items = listing::walk(workspace, &it.path, options).await?;
            let groups = pack(items.map_ok(v1::Entry::from), |entry| entry.path.len() + OVERHEAD);
            Ok(call.replies(groups.map_ok(|entries| v1::WalkResponse { entries })))
        })
        .await
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Reply<Self::ReadStream> {
        self.handle(rpcs::READ, request, async |call, it| {
            let range = it.range()?;
            let workspace = call.workspace(&it.workspace).await?;
            let mut file = wanted(it.file.unwrap_or_default(), &it.handle);
            file.ticket = mirage_loan::Ticket::parse(&it.loan_ticket).map(Box::new);
            let Opened { stat, first, rest, .. } = match it.selection {
                None if it.peek => read::peek(workspace, &file, range).await?,
                None => read::read(workspace, &file, range).await?,
                Some(selection) if range == mirage_types::Range::ALL => {
                    read::select(workspace, &file, selection.try_into()?).await?
                }
                Some(_) => return Err(Errno::Invalid.because("a selection takes no range")),
            };
            if it.version.is_some() && stat.version != it.version {
                return Err(Errno::Stale.because("the file has another version"));
            }
            let mut stat = Some(stat.into());
            let chunks = stream::iter(pieces(first).map(Ok)).chain(cut(rest));
            Ok(call
                .replies(chunks.map_ok(move |data| v1::ReadResponse { stat: stat.take(), data })))
        })
        .await
        .map(|response| content::reply(response.into_inner()))
    }

    async fn read_many(
        &self,
        request: Request<v1::ReadManyRequest>,
    ) -> Reply<Self::ReadManyStream> {
        self.handle(rpcs::READ_MANY, request, async |call, it| {
            if it.files.len() > MAX_FILES {
                return Err(
                    Errno::TooBig.because(format_args!("one call reads at most {MAX_FILES} files"))
                );
            }
            let workspace = call.workspace(&it.workspace).await?.clone();
            let files = it.files.into_iter().map(|file| wanted(file, "")).collect();
            let sieve = Sieve::new(&it.needles)?.with_row_needles(it.row_needles)?;
            let all = read_many(workspace, files, sieve.clone())
                .flat_map(move |opened| parts(opened, &sieve));
            let groups = pack(all.map(Ok), |part| part.data.len() + OVERHEAD);
            Ok(call.replies(groups.map_ok(|parts| v1::ReadManyResponse { parts })))
        })
        .await
        .map(|response| content::reply(response.into_inner()))
    }

    async fn write(
        &self,
        request: Request<Streaming<v1::WriteRequest>>,
    ) -> Reply<v1::WriteResponse> {
        self.handle(rpcs::WRITE, request, async |call, mut messages| {
            let mut message = next_message(&mut messages).await?;
            let header = mutations::take_header(&mut message)?;
            let workspace = call.workspace(&header.workspace).await?;
            let request_id = header.request_id.clone();
            let write = mutations::write(header)?;
            let is_whole = message.finish;
            let close = &AtomicBool::new(false);
            let chunks = try_stream! {
                while !message.finish {
                    yield message.data;
                    message = next_message(&mut messages).await?;
                }
                close.store(message.close, Relaxed);
                yield message.data;
            };
            let body = mutation::receive(workspace, &write, is_whole, chunks).await?;
            let change = Mutation::Write { write, body, close: close.load(Relaxed) };
            let applied = mutation::apply_alone(workspace, change, &request_id).await?;
            Ok(v1::WriteResponse { stat: applied.stat.map(Into::into) })
        })
        .await
    }

    async fn apply(&self, request: Request<v1::ApplyRequest>) -> Reply<v1::ApplyResponse> {
        self.handle(rpcs::APPLY, request, async |call, it| {
            if it.operations.len() > MAX_OPERATIONS {
                return Err(Errno::TooBig
                    .because(format_args!("one call makes at most {MAX_OPERATIONS} changes")));
            }
            let workspace = call.workspace(&it.workspace).await?;
            let mut items = Vec::new();
            for operation in it.operations {
                items.push(mutations::item(workspace, operation).await?);
            }
            let (results, room) = mutation::apply(workspace, &items, &it.request_id).await?;
            Ok(v1::ApplyResponse {
                results: results.into_iter().map(mutations::result).collect(),
                room,
            })
        })
        .await
    }

    async fn open(&self, request: Request<v1::OpenRequest>) -> Reply<v1::OpenResponse> {
        self.handle(rpcs::OPEN, request, async |call, it| {
            let v1::OperationResult { handle, stat, .. } =
                mutations::result(change!(call, Open(it)).await?);
            Ok(v1::OpenResponse { handle, stat, lease: Some(time::span(LEASE_TERM)) })
        })
        .await
    }

    async fn hold(&self, request: Request<v1::HoldRequest>) -> Reply<v1::HoldResponse> {
        self.handle(rpcs::HOLD, request, async |call, it| {
            let (handle, stat) =
                handles::hold(call.workspace(&it.workspace).await?, &it.path).await?;
            let handle = handle.map(|handle| handle.to_string()).unwrap_or_default();
            Ok(v1::HoldResponse { handle, stat: Some(stat.into()) })
        })
        .await
    }

    async fn renew(&self, request: Request<v1::RenewRequest>) -> Reply<v1::RenewResponse> {
        self.handle(rpcs::RENEW, request, async |call, it| {
            let handle = Handle::parse(&it.handle);
            handles::renew(call.workspace_of(&it.workspace, &handle).await?, &handle)?;
            Ok(v1::RenewResponse {})
        })
        .await
    }

    async fn close(&self, request: Request<v1::CloseRequest>) -> Reply<v1::CloseResponse> {
        self.handle(rpcs::CLOSE, request, async |call, it| {
            let handle = Handle::parse(&it.handle);
            let workspace = call.workspace_of(&it.workspace, &handle).await?;
            mutation::apply_alone(workspace, Mutation::Close(handle), "").await?;
            Ok(v1::CloseResponse {})
        })
        .await
    }

    async fn flush(&self, request: Request<v1::FlushRequest>) -> Reply<v1::FlushResponse> {
        self.handle(rpcs::FLUSH, request, async |call, it| {
            call.workspace(&it.workspace).await?.store().flush()?;
            Ok(v1::FlushResponse {})
        })
        .await
    }

    async fn mkdir(&self, request: Request<v1::MkdirRequest>) -> Reply<v1::MkdirResponse> {
        self.handle(rpcs::MKDIR, request, async |call, it| {
            change!(call, Mkdir(it)).await?;
            Ok(v1::MkdirResponse {})
        })
        .await
    }

    async fn delete(&self, request: Request<v1::DeleteRequest>) -> Reply<v1::DeleteResponse> {
        self.handle(rpcs::DELETE, request, async |call, it| {
            change!(call, Delete(it)).await?;
            Ok(v1::DeleteResponse {})
        })
        .await
    }

    async fn rename(&self, request: Request<v1::RenameRequest>) -> Reply<v1::RenameResponse> {
        self.handle(rpcs::RENAME, request, async |call, it| {
            change!(call, Rename(it)).await?;
            Ok(v1::RenameResponse {})
        })
        .await
    }

    async fn copy(&self, request: Request<v1::CopyRequest>) -> Reply<v1::CopyResponse> {
        self.handle(rpcs::COPY, request, async |call, it| {
            Ok(v1::CopyResponse { stat: change!(call, Copy(it)).await?.stat.map(Into::into) })
        })
        .await
    }

    async fn symlink(&self, request: Request<v1::SymlinkRequest>) -> Reply<v1::SymlinkResponse> {
        self.handle(rpcs::SYMLINK, request, async |call, it| {
            change!(call, Symlink(it)).await?;
            Ok(v1::SymlinkResponse {})
        })
        .await
    }

    async fn link(&self, request: Request<v1::LinkRequest>) -> Reply<v1::LinkResponse> {
        self.handle(rpcs::LINK, request, async |call, it| {
            change!(call, Link(it)).await?;
            Ok(v1::LinkResponse {})
        })
        .await
    }

    async fn set_attributes(
        &self,
        request: Request<v1::SetAttributesRequest>,
    ) -> Reply<v1::SetAttributesResponse> {
        self.handle(rpcs::SET_ATTRIBUTES, request, async |call, it| {
            change!(call, SetAttributes(it)).await?;
            Ok(v1::SetAttributesResponse {})
        })
        .await
    }

    async fn get_metadata(
        &self,
        request: Request<v1::GetMetadataRequest>,
    ) -> Reply<v1::GetMetadataResponse> {
        self.handle(rpcs::GET_METADATA, request, async |call, it| {
            let metadata = metadata::get(call.workspace(&it.workspace).await?, &it.path).await?;
            let pairs = metadata.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
            Ok(v1::GetMetadataResponse { metadata: pairs.collect() })
        })
        .await
    }

    async fn set_metadata(
        &self,
        request: Request<v1::SetMetadataRequest>,
    ) -> Reply<v1::SetMetadataResponse> {
        self.handle(rpcs::SET_METADATA, request, async |call, it| {
            change!(call, SetMetadata(it)).await?;
            Ok(v1::SetMetadataResponse {})
        })
        .await
    }

    async fn presign(&self, request: Request<v1::PresignRequest>) -> Reply<v1::PresignResponse> {
        self.handle(rpcs::PRESIGN, request, async |call, it| {
            if it.write {
                call.caller.require(Right::Publish)?;
            }
            let asked = time::duration(it.lifetime)?.unwrap_or(Duration::from_secs(3600));
            let lifetime = call.caller.within_lifetime(asked);
            let url =
                read::presign(call.workspace(&it.workspace).await?, &it.path, it.write, lifetime)
                    .await?;
            Ok(v1::PresignResponse { url })
        })
        .await
    }
}
