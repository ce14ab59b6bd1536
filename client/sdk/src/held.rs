//! What a filesystem client needs: files that are held open, and fewer questions to a source.

use mirage_proto::v1::{self, file_service_client::FileServiceClient};
use mirage_types::{Range, Result, Stat};

use crate::{Chunks, Destination, Workspace, files::stat, link::call, resume::Reading};

impl Workspace {
    /// With `seen`, a `stat`, `open`, `mkdir` or `rename` on the result does not ask a remote source
    /// about a path at which the caller has just found nothing. If that is wrong, a sync has a conflict.
    #[must_use]
    pub fn seen_absent(&self, seen: bool) -> Self {
        Self { seen_absent: seen, ..self.clone() }
    }

    /// Describes a file, and gives a handle if it is staged. The handle can still read it after a delete
    /// or a sync.
    pub async fn hold(&self, path: &str) -> Result<(Option<String>, Stat)> {
        let request = v1::HoldRequest { workspace: self.name.clone(), path: path.to_owned() };
        let reply = call!(self.client.data, FileServiceClient::hold, request)?;
        Ok((mirage_proto::given(reply.handle), stat(reply.stat)))
    }

    /// The metadata of an open file.
    pub async fn stat_handle(&self, handle: &str) -> Result<Stat> {
        let workspace = self.name.clone();
        let handle = handle.to_owned();
        let request = v1::StatRequest { workspace, handle, ..v1::StatRequest::default() };
        Ok(stat(call!(self.client.data, FileServiceClient::stat, request)?.stat))
    }

    /// Reads a range of a file. With `seen`, that is `ESTALE` unless it still has that version.
    pub async fn read_version(
        &self,
        file: Destination,
        range: Range,
        seen: Option<Stat>,
    ) -> Result<Chunks> {
        let (path, handle) = file.into_fields();
        let version = seen.as_ref().and_then(|seen| seen.version.clone());
        let reading = Reading::new(self, &path, range, seen).held(handle, version);
        let (_, chunks) = reading.chunks().await?;
        Ok(chunks)
    }
}
