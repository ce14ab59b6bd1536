//! Reading tables as text.

use futures::{StreamExt, TryStreamExt};
use mirage_proto::v1::{self, render_service_client::RenderServiceClient};
use mirage_types::Result;

use crate::{
    Chunks, Workspace,
    link::{call, messages},
};

impl Workspace {
    /// The bytes that `cat` gives for a path: a view such as `/s3/t.parquet@csv`, the preview of a file
    /// on a mount with previews, or else the stored bytes. A failure may come as any item.
    pub async fn render(&self, path: &str) -> Result<Chunks> {
        let link = self.client.command()?;
        let request = v1::RenderRequest { workspace: self.name.clone(), path: path.to_owned() };
        let replies = messages(call!(link, RenderServiceClient::render, request)?);
        Ok(replies.map_ok(|reply| reply.data).boxed())
    }
}
