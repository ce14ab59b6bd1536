//! Telling a caller that has left from one that has sent everything.

use http_body_util::BodyExt;
use tonic::{Code, Status, body::Body, codegen::http::Request};

/// Makes a cancelled stream of requests fail. Tonic would end it as if it were whole, and a script
/// would go on with half of its input.
pub(crate) fn fail_if_reset(request: Request<Body>) -> Request<Body> {
    let recode = |status: Status| match status.code() {
        Code::Cancelled => Status::unavailable("the caller has left"),
        _ => status,
    };
    request.map(|body| Body::new(body.map_err(recode)))
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use http_body::Frame;
    use http_body_util::StreamBody;
    use tonic::codegen::Bytes;

    use super::*;

    #[tokio::test]
    async fn a_reset_does_not_keep_the_code_that_passes_for_an_end() {
        let reset = stream::iter([Err::<Frame<Bytes>, _>(Status::cancelled("reset"))]);
        let request = fail_if_reset(Request::new(Body::new(StreamBody::new(reset))));
        assert_eq!(request.into_body().collect().await.unwrap_err().code(), Code::Unavailable);
    }
}
