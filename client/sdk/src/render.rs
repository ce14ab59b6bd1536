//! Reading and writing views.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_proto::{
    MAX_CHUNK,
    v1::{self, render_service_client::RenderServiceClient},
};
use mirage_types::Result;

use crate::{
    Chunks, Workspace,
    link::{call, failure, messages},
};

impl Workspace {
    /// The bytes that `cat` gives for a path: a view such as `/s3/t.parquet@csv`, the preview of a file
    /// on a mount with previews, or else the stored bytes. A failure may come as any item. The view's
    /// notes are logged as warnings.
    pub async fn render(&self, path: &str) -> Result<Chunks> {
        self.render_noting(path, |note| tracing::warn!("{note}")).await
    }

    /// The same, with each note given to `on_note`. A note says what was left out or guessed.
    pub async fn render_noting(
        &self,
        path: &str,
        mut on_note: impl FnMut(String) + Send + 'static,
    ) -> Result<Chunks> {
        let link = self.client.command()?;
        let request = v1::RenderRequest { workspace: self.name.clone(), path: path.to_owned() };
        let replies = messages(call!(link, RenderServiceClient::render, request)?);
        let data = move |reply: v1::RenderResponse| {
            reply.notes.into_iter().for_each(&mut on_note);
            reply.data
        };
        Ok(replies.map_ok(data).try_filter(|data| std::future::ready(!data.is_empty())).boxed())
    }

    /// Replaces all of a writable view, and gives the stored file's new version. If that file is not
    /// at the version `made_from`, that is `ESTALE`.
    pub async fn write_view(
        &self,
        path: &str,
        mut content: Bytes,
        made_from: Option<String>,
    ) -> Result<Option<String>> {
        let workspace = self.name.clone();
        let path = path.to_owned();
        let mut pieces =
            vec![v1::WriteViewRequest { workspace, path, made_from, ..Default::default() }];
        while !content.is_empty() {
            let data = content.split_to(content.len().min(MAX_CHUNK));
            pieces.push(v1::WriteViewRequest { data, ..Default::default() });
        }
        pieces.push(v1::WriteViewRequest { finish: true, ..Default::default() });
        let mut service = RenderServiceClient::new(self.client.command()?.clone());
        let reply = service.write_view(futures::stream::iter(pieces)).await.map_err(failure)?;
        Ok(reply.into_inner().version)
    }
}
