//! Reads that outlive their connection: they go on at their offset, in the same version of the file.

use async_stream::try_stream;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_proto::{
    content::Messages,
    v1::{self, file_service_client::FileServiceClient},
};
use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Needles, Range, Result, Stat};

use crate::{
    Chunks, Part, Workspace,
    files::stat,
    link::{call_for_content, failure, is_lost},
};

/// A read of one file.
pub struct Reading {
    workspace: Workspace,
    /// What is still to be read.
    request: v1::ReadRequest,
    replies: Option<Messages<v1::ReadResponse>>,
}

impl Reading {
    pub(crate) fn new(workspace: &Workspace, path: &str, range: Range, seen: Option<Stat>) -> Self {
        let file = Some(v1::Wanted { path: path.to_owned(), seen: seen.map(Into::into) });
        let mut request =
            v1::ReadRequest { workspace: workspace.name.clone(), file, ..Default::default() };
        request.set_range(range);
        Self { workspace: workspace.clone(), request, replies: None }
    }

    /// Reads through a handle, unless that is empty, and insists on a version.
    pub(crate) fn held(mut self, handle: String, version: Option<String>) -> Self {
        self.request.handle = handle;
        self.request.version = version;
        self
    }

    /// Reads only part of a table's rows.
    pub(crate) fn selecting(mut self, selection: mirage_types::Selection) -> Self {
        self.request.selection = Some(selection.into());
        self
    }

    /// Lets the data plane lend the file to the holder of a ticket, after its first bytes.
    pub(crate) fn borrowing(mut self, ticket: Bytes) -> Self {
        self.request.loan_ticket = ticket;
        self
    }

    /// Does not have the file taken as read.
    pub(crate) fn peeking(mut self) -> Self {
        self.request.peek = true;
        self
    }

    /// The file's metadata and all its bytes.
    pub(crate) async fn chunks(mut self) -> Result<(Stat, Chunks)> {
        let (stat, first) = self.start().await?;
        let rest = stream::try_unfold(self, |mut reading| async move {
            Ok(reading.next().await?.map(|chunk| (chunk, reading)))
        });
        let chunks = stream::iter([Ok(first)]).chain(rest);
        Ok((stat, chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty())).boxed()))
    }

    /// The file's metadata and its first bytes. From then on the read is tied to that version.
    pub(crate) async fn start(&mut self) -> Result<(Stat, Bytes)> {
        let range = self.request.range()?;
        let first = self.message(true).await?.ok_or(Errno::Io)?;
        let stat = stat(first.stat);
        // The tail of a file of unknown size starts at no known offset, and so cannot be resumed.
        if stat.size.is_some() || !self.request.from_end {
            self.request.offset = range.within(stat.size.unwrap_or(u64::MAX)).start;
            self.request.from_end = false;
            self.request.version.clone_from(&stat.version);
        }
        if let Some(file) = &mut self.request.file {
            file.seen = Some(stat.clone().into());
        }
        Ok((stat, self.advance_past(first.data)))
    }

    /// The next bytes, which may be none. `None` is the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        // Buffered replies come without a wait. Yield now and then, so that an endless run of empty
        // ones cannot starve a timer.
        tokio::task::coop::consume_budget().await;
        let may_resume = self.request.version.is_some();
        let reply = self.message(may_resume).await?;
        Ok(reply.map(|reply| self.advance_past(reply.data)))
    }

    /// Takes note of bytes that were read through a loan, which the replies leave out.
    pub fn pass_over_loan(&mut self, size: u64) {
        self.advance(size);
        // A call that was made after a break knows nothing of the loan.
        if self.request.loan_ticket.is_empty() {
            self.replies = None;
        }
    }

    fn advance(&mut self, size: u64) {
        let request = &mut self.request;
        request.offset = request.offset.saturating_add(size);
        request.length = request.length.map(|length| length.saturating_sub(size));
    }

    fn advance_past(&mut self, data: Bytes) -> Bytes {
        self.advance(data.len() as u64);
        data
    }

    async fn message(&mut self, may_resume: bool) -> Result<Option<v1::ReadResponse>> {
        let mut backoff = Backoff::default();
        loop {
            let replies = match &mut self.replies {
                Some(replies) => replies,
                none => {
                    let link = &self.workspace.client.data;
                    let request = &self.request;
                    none.insert(call_for_content!(link, FileServiceClient::read, request.clone())?)
                }
            };
            match replies.try_next().await {
                Err(status) if may_resume && is_lost(&status) => {
                    // This comes before the wait, since the caller may drop this future during it.
                    self.replies = None;
                    self.request.loan_ticket.clear();
                    if !backoff.wait(Retry::Disconnected).await {
                        return Err(failure(status));
                    }
                }
                other => return other.map_err(failure),
            }
        }
    }
}

async fn request_many(
    workspace: &Workspace,
    files: &[v1::Wanted],
    needles: &Needles,
) -> Result<Messages<v1::ReadManyResponse>> {
    let as_bytes = |texts: &[Vec<u8>]| texts.iter().cloned().map(Bytes::from).collect();
    let request = || v1::ReadManyRequest {
        workspace: workspace.name.clone(),
        files: files.to_vec(),
        needles: as_bytes(&needles.in_file),
        row_needles: as_bytes(&needles.in_row),
    };
    call_for_content!(workspace.client.data, FileServiceClient::read_many, request())
}

/// After a break, the file that was under way is finished by a read of its own, and the files after
/// it are asked for again.
pub(crate) async fn read_many(
    workspace: Workspace,
    files: Vec<v1::Wanted>,
    needles: Needles,
) -> Result<BoxStream<'static, Result<Part>>> {
    let mut replies = request_many(&workspace, &files, &needles).await?;
    Ok(Box::pin(try_stream! {
        let mut done = 0;
        let mut backoff = Backoff::default();
        let mut open = None::<Stat>;
        let mut offset = 0;
        loop {
            let lost = match replies.try_next().await {
                Ok(None) => break,
                Ok(Some(reply)) => {
                    backoff = Backoff::default();
                    for part in reply.parts {
                        if let Some(stat) = part.stat.map(Stat::from) {
                            open = Some(stat.clone());
                            offset = 0;
                            yield Part::Start(stat);
                        }
                        if !part.data.is_empty() {
                            offset += part.data.len() as u64;
                            yield Part::Data(part.data);
                        }
                        if part.last {
                            open = None;
                            done += 1;
                            yield Part::End(match part.failure {
                                Some(failure) => Err(failure.into()),
                                None => Ok(()),
                            });
                        }
                    }
                    continue;
                }
                Err(status) if is_lost(&status) && backoff.wait(Retry::Disconnected).await => failure(status),
                Err(status) => Err(failure(status))?,
            };
            if let Some(stat) = open.take()
                && let Some(file) = files.get(done)
            {
                let version = stat.version.clone();
                // Without a version, the rest could come from other content than the start.
                let mut end = if version.is_some() { Ok(()) } else { Err(lost) };
                let mut rest = Reading::new(&workspace, &file.path, Range::From(offset), Some(stat));
                rest.request.version = version;
                while end.is_ok() {
                    match rest.next().await {
                        Ok(Some(data)) if data.is_empty() => {}
                        Ok(Some(data)) => yield Part::Data(data),
                        Ok(None) => break,
                        Err(error) => end = Err(error),
                    }
                }
                done += 1;
                yield Part::End(end);
            }
            replies = request_many(&workspace, files.get(done..).unwrap_or_default(), &needles).await?;
        }
    }))
}
