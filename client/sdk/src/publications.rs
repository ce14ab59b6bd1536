//! What syncs have published, taking it back, and who wrote which line.

use futures::TryStreamExt;
use mirage_proto::{
    converted,
    v1::{self, change_service_client::ChangeServiceClient},
};
use mirage_types::{Author, Publication, PublishedFile, Result, Reverted};

use crate::{
    Client, Workspace,
    link::{all_pages, call, messages, request_id},
};

/// Lines in a row that have one author.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlamedLines {
    /// The lines, with their ends.
    pub text: Vec<u8>,
    /// `None` if they were written outside Mirage, or it is no longer known by whom.
    pub author: Option<Author>,
}

impl Client {
    /// The latest publications of all the workspaces that the caller reaches, deleted ones too.
    pub async fn publications(&self, limit: usize) -> Result<Vec<Publication>> {
        self.publications_of("", limit).await
    }

    async fn publications_of(&self, workspace: &str, limit: usize) -> Result<Vec<Publication>> {
        let mut all = Vec::new();
        let mut request =
            v1::ListPublicationsRequest { workspace: workspace.to_owned(), ..Default::default() };
        loop {
            let page = call!(self.data, ChangeServiceClient::list_publications, request.clone())?;
            all.extend(page.publications.into_iter().map(Into::into));
            if all.len() >= limit || page.next_page_token.is_empty() {
                all.truncate(limit);
                return Ok(all);
            }
            request.page_token = page.next_page_token;
        }
    }
}

impl Workspace {
    /// Up to `limit` of its publications, from the latest back. It may have been deleted.
    pub async fn publications(&self, limit: usize) -> Result<Vec<Publication>> {
        self.client.publications_of(&self.name, limit).await
    }

    /// The paths of a publication, or of the latest.
    pub async fn published_files(&self, number: Option<u64>) -> Result<Vec<PublishedFile>> {
        all_pages(|page_token| async move {
            let number = number.unwrap_or(0);
            let request =
                v1::ListPublishedFilesRequest { workspace: self.name.clone(), number, page_token };
            let page = call!(self.client.data, ChangeServiceClient::list_published_files, request)?;
            Ok((converted(page.files), page.next_page_token))
        })
        .await
    }

    /// Stages the inverse of a publication, or of the latest, at or below `paths` if there are any. If the
    /// workspace has been deleted, a new one is made for that.
    pub async fn revert(&self, number: Option<u64>, paths: Vec<String>) -> Result<Reverted> {
        let number = number.unwrap_or(0);
        let request = v1::RevertRequest {
            workspace: self.name.clone(),
            number,
            paths,
            request_id: request_id(),
        };
        Ok(call!(self.client.data, ChangeServiceClient::revert, request)?.into())
    }

    /// The lines of a text file, with who wrote them.
    pub async fn blame(&self, path: &str) -> Result<Vec<BlamedLines>> {
        let request = v1::BlameRequest { workspace: self.name.clone(), path: path.to_owned() };
        let mut replies = messages(call!(self.client.data, ChangeServiceClient::blame, request)?);
        let mut all = Vec::<BlamedLines>::new();
        while let Some(reply) = replies.try_next().await? {
            let author = reply.author.map(Into::into);
            match all.last_mut().filter(|last| last.author == author) {
                Some(last) => last.text.extend(reply.text),
                None => all.push(BlamedLines { text: reply.text.into(), author }),
            }
        }
        Ok(all)
    }
}
