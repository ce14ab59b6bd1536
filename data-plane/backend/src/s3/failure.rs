//! What a failed request means: for the user, in one line, and for the code, in what to do next.

use aws_sdk_s3::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
};
use mirage_retry::Retry;
use mirage_types::{Errno, Error};

use crate::remote::{causes, root_cause};

pub(super) type Attempt<T> = Result<T, Failure>;

pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// It may work another time. A write may have been made all the same.
    Retryable(Retry),
    /// The object, or the multipart upload, is not there.
    Missing,
    /// A condition did not hold.
    Condition,
    /// The range lies past the end.
    PastEnd,
    /// The bucket is in this other region.
    Elsewhere(String),
    /// The store has no such operation.
    Unsupported,
    /// The caller is known, and lacks a right.
    Denied,
    /// The credentials were good once.
    Expired,
    /// The body must come with a checksum.
    NeedsChecksum,
    /// The store takes the request for malformed, and does not say why.
    Unexplained,
    /// It will not work.
    Permanent,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, reason: Reason::Permanent }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// Whom a request went to.
pub(super) struct Target<'a> {
    pub(super) endpoint: &'a str,
    pub(super) bucket: &'a str,
    pub(super) region: Option<&'a str>,
    /// Its name in S3's API.
    pub(super) operation: &'a str,
}

/// What a policy must allow for an operation.
fn action(operation: &str) -> String {
    let action = match operation {
        "HeadObject" => "GetObject",
        "ListObjectsV2" => "ListBucket",
        "CreateMultipartUpload" | "UploadPart" | "CompleteMultipartUpload" => "PutObject",
        "CopyObject" | "UploadPartCopy" => "GetObject and s3:PutObject",
        "ListMultipartUploads" => "ListBucketMultipartUploads",
        same => same,
    };
    format!("s3:{action}")
}

impl Target<'_> {
    pub(super) fn silence(&self) -> Failure {
        let error = Errno::TimedOut.because(format_args!("no answer from {}", self.endpoint));
        Failure { error, reason: Reason::Retryable(Retry::TimedOut) }
    }

    pub(super) fn explain<E>(&self, error: &SdkError<E, HttpResponse>) -> Failure
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        match error {
            SdkError::ServiceError(refusal) => {
                self.refusal(refusal.raw(), error.code().unwrap_or(""), error.message())
            }
            _ => {
                let in_transit = match error {
                    SdkError::DispatchFailure(failure) => !failure.is_user(),
                    SdkError::ConstructionFailure(_) => false,
                    _ => true,
                };
                self.breakdown(error, in_transit)
            }
        }
    }

    /// No reply came.
    fn breakdown(&self, error: &dyn std::error::Error, in_transit: bool) -> Failure {
        // The SDK keeps the types of these causes private, so only their words tell them apart.
        let chain = causes(error).join(": ").to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| chain.contains(word));
        let endpoint = self.endpoint;
        let cause = root_cause(error);
        if says(&["no credentials", "credential provider was not enabled", "no providers in chain"])
        {
            let advice = "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                          or AWS_PROFILE, or for a public bucket the option anonymous";
            Errno::AccessDenied.because(advice).into()
        } else if says(&["credential", "identity"]) {
            Errno::AccessDenied.because(format_args!("cannot load AWS credentials: {cause}")).into()
        } else if says(&["unknownissuer"]) {
            let advice = "name the authority of its certificate in AWS_CA_BUNDLE";
            Errno::Unreachable
                .because(format_args!("cannot reach {endpoint}: {cause}: {advice}"))
                .into()
        } else if says(&["(connect)", "connect timeout"]) {
            let error =
                Errno::Unreachable.because(format_args!("cannot reach {endpoint}: {cause}"));
            Failure { error, reason: Reason::Retryable(Retry::Unreachable) }
        } else if in_transit && !says(&["endpoint"]) {
            let error = Errno::Io.because(format_args!("no reply from {endpoint}: {cause}"));
            Failure { error, reason: Reason::Retryable(Retry::Transient) }
        } else {
            Errno::Invalid
                .because(format_args!("cannot send a request to {endpoint}: {cause}"))
                .into()
        }
    }

    /// The store said no. The reply to a `HEAD` has no code.
    fn refusal(&self, reply: &HttpResponse, code: &str, message: Option<&str>) -> Failure {
        let Self { endpoint, bucket, .. } = self;
        let status = reply.status().as_u16();
        let said = match message {
            Some(message) => format!("{code}: {}", message.replace(char::is_control, " ")),
            None if code.is_empty() => format!("status {status}"),
            None => code.to_owned(),
        };
        let answered = |errno: Errno| errno.because(format_args!("{endpoint} answered {said}"));
        let retryable = |retry| (answered(Errno::Io), Reason::Retryable(retry));
        let permanent = |error| (error, Reason::Permanent);
        let region = reply.headers().get("x-amz-bucket-region");
        let (error, reason) = match (status, code) {
            (301 | 307 | 400, _) if region.is_some() && region != self.region => {
                (answered(Errno::Io), Reason::Elsewhere(region.unwrap_or_default().to_owned()))
            }
            (_, "NoSuchBucket") => {
                permanent(Errno::NotFound.because(format_args!("no such bucket '{bucket}'")))
            }
            (_, "ExpiredToken" | "TokenRefreshRequired") => {
                let why = format_args!("the AWS credentials have expired: renew them ({said})");
                (Errno::AccessDenied.because(why), Reason::Expired)
            }
            (_, "InvalidObjectState" | "ObjectNotInActiveTierError") => permanent(Errno::Io.because(
                "the object is archived in Glacier, and cannot be read until it is restored",
            )),
            (400, "MissingContentMD5") => (answered(Errno::Io), Reason::NeedsChecksum),
            (400, "InvalidRequest") if said.contains("Content-MD5") => {
                (answered(Errno::Io), Reason::NeedsChecksum)
            }
            (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "InvalidTokenId")
            | (401, _) => permanent(
                Errno::AccessDenied
                    .because(format_args!("{endpoint} rejects the credentials ({said})")),
            ),
            (403, _) => {
                let action = action(self.operation);
                let why = format!("access to bucket '{bucket}' is denied ({said}): it takes {action}");
                (Errno::AccessDenied.because(why), Reason::Denied)
            }
            (501, _) | (_, "NotImplemented") => (answered(Errno::Unsupported), Reason::Unsupported),
            // This may hold for one object alone, such as a delete marker.
            (405, _) | (_, "NotSupported") => permanent(answered(Errno::Unsupported)),
            (400, "InvalidRequest") if said.contains("stored using a form of Server Side Encryption") => {
                permanent(Errno::NotPermitted.because(
                    "the object is encrypted with a customer's key (SSE-C), which Mirage does not have",
                ))
            }
            (400, "") => (answered(Errno::Io), Reason::Unexplained),
            (404, _) => (Errno::NotFound.into(), Reason::Missing),
            (412, _) | (_, "PreconditionFailed") => (answered(Errno::Stale), Reason::Condition),
            (416, _) => (answered(Errno::Invalid), Reason::PastEnd),
            (_, "KeyTooLongError") => permanent(Errno::NameTooLong.into()),
            (_, "EntityTooLarge") => permanent(Errno::FileTooLarge.into()),
            (507, _) => permanent(answered(Errno::NoSpace)),
            // 409 is a race with another writer. A copy or a completion can fail after its 200.
            (200 | 409, _) | (_, "RequestTimeout" | "IncompleteBody") if code != "SlowDown" => {
                retryable(Retry::Transient)
            }
            _ => {
                let status = if code == "SlowDown" { 503 } else { status };
                match Retry::of_status(status, reply.headers().get("retry-after")) {
                    Some(retry) => retryable(retry),
                    None => permanent(answered(Errno::Io)),
                }
            }
        };
        Failure { error, reason }
    }
}
