//! Following the changes to files.

use async_stream::try_stream;
use futures::stream::BoxStream;
use mirage_proto::v1::{self, change_service_client::ChangeServiceClient};
use mirage_retry::{Backoff, Retry};
use mirage_types::{Result, Watched};
use tonic::Code;

use crate::{
    Workspace,
    link::{call, failure, is_lost},
};

impl Workspace {
    /// The changes at or below a path, staged and in the sources, from a cursor or from now. The first item
    /// comes as soon as the watch stands. If its replica goes away, it goes on at another.
    pub fn watch(&self, path: &str, cursor: Option<String>) -> BoxStream<'static, Result<Watched>> {
        let link = self.client.data.clone();
        let cursor = cursor.unwrap_or_default();
        let mut request =
            v1::WatchRequest { workspace: self.name.clone(), path: path.to_owned(), cursor };
        Box::pin(try_stream! {
            let mut backoff = Backoff::default();
            loop {
                let mut replies = call!(link, ChangeServiceClient::watch, request.clone())?;
                let status = loop {
                    match replies.message().await {
                        Ok(Some(reply)) => {
                            backoff = Backoff::default();
                            request.cursor.clone_from(&reply.cursor);
                            yield reply.into();
                        }
                        Ok(None) => break tonic::Status::unavailable("the server has ended the watch"),
                        Err(status) => break status,
                    }
                };
                let may_pass = is_lost(&status) || status.code() == Code::Unavailable;
                if !may_pass || !backoff.wait(Retry::Disconnected).await {
                    Err(failure(status))?;
                }
            }
        })
    }
}
