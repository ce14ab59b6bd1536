//! The changed rows of tables, and the changed text of documents.

use mirage_proto::v1::{self, render_service_client::RenderServiceClient};
use mirage_types::{ContentDiff, ContentKind, Errno, Result};

use crate::{Workspace, link::call};

impl Workspace {
    /// How a table or a document differs from what its source has at `old_path`, or else from what the
    /// workspace `against` has. It is `None` for any other file.
    pub async fn compare(
        &self,
        old_path: &str,
        path: &str,
        against: Option<&str>,
    ) -> Result<Option<ContentDiff>> {
        if ContentKind::of(path).is_none() {
            return Ok(None);
        }
        let request = v1::CompareRequest {
            workspace: self.name.clone(),
            path: path.to_owned(),
            old_path: Some(old_path.to_owned()),
            against: against.unwrap_or_default().to_owned(),
        };
        let link = self.client.command()?;
        Ok(Some(call!(link, RenderServiceClient::compare, request)?.into()))
    }

    /// Where a diff `against` something starts: in that workspace, or in the sources if it is empty.
    pub async fn compared_with(&self, against: &str) -> Result<Self> {
        if self.snapshots().await?.iter().any(|snapshot| snapshot.name == against) {
            let why =
                "content is compared with the sources or with a workspace, not with a snapshot";
            return Err(Errno::Unsupported.because(why));
        }
        if against.is_empty() {
            return self.unstaged();
        }
        Ok(self.client.workspace(self.client.workspace(against).info().await?.id))
    }
}
