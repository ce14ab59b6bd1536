//! Headers that the SDK's builders have no place for.

use aws_sdk_s3::config::{
    ConfigBag, Intercept, RuntimeComponents, interceptors::BeforeTransmitInterceptorContextMut,
};
use aws_smithy_runtime_api::box_error::BoxError;

/// Adds headers to a request before it is signed.
pub(super) struct SignedHeaders(pub(super) Vec<(String, String)>);

/// Leaves out the values, which may be secret.
impl std::fmt::Debug for SignedHeaders {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for SignedHeaders {
    fn name(&self) -> &'static str {
        "SignedHeaders"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        for (name, value) in &self.0 {
            context.request_mut().headers_mut().try_insert(name.clone(), value.clone())?;
        }
        Ok(())
    }
}

/// Has a request accept gzip, if it is on. The header is not signed, since Cloudflare rewrites it.
#[derive(Debug)]
pub(super) struct AcceptGzip(pub(super) bool);

impl Intercept for AcceptGzip {
    fn name(&self) -> &'static str {
        "AcceptGzip"
    }

    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if self.0 {
            context.request_mut().headers_mut().insert("accept-encoding", "gzip");
        }
        Ok(())
    }
}
