//! `s3://BUCKET[/PREFIX]` and `r2://ACCOUNT/BUCKET[/PREFIX]`.

use std::sync::Arc;

use mirage_types::{Access, Errno, Result, path};

use super::{options, store::ObjectStore};
use crate::{
    Backend, Family, SourceKind,
    kind::{invalid, split_first_name, split_scheme},
    meter::Counted,
    settings::Settings,
    source::check_key,
};

pub(crate) const S3: SourceKind = SourceKind {
    settings: Settings { options: options::NAMES, ..Settings::STANDARD },
    family: Family::Bucket,
    forbids_user: true,
    advice,
    ..SourceKind::new(&["s3"], "s3://bucket/prefix", parse, open)
};

pub(crate) const R2: SourceKind =
    SourceKind { schemes: &["r2"], example: "r2://account/bucket", ..S3 };

struct BucketUrl<'a> {
    /// The id of the Cloudflare account, for R2.
    account: Option<&'a str>,
    bucket: &'a str,
    /// The directory in the bucket, with no slash at either end.
    prefix: &'a str,
}

impl<'a> BucketUrl<'a> {
    fn parse(url: &'a str) -> Result<Self> {
        let (account, rest) = match split_scheme(url) {
            ("r2", rest) => {
                let (account, rest) = split_first_name(rest);
                check_account(account)?;
                (Some(account), rest)
            }
            (_, rest) => (None, rest),
        };
        let (bucket, prefix) = split_first_name(rest);
        check_bucket(bucket)?;
        let prefix = prefix.trim_end_matches('/');
        check_key(prefix).map_err(|_| invalid("prefix", prefix))?;
        Ok(Self { account, bucket, prefix })
    }

    fn path(&self) -> String {
        path::join(self.bucket, self.prefix)
    }
}

/// An account becomes one label of a host name.
fn check_account(account: &str) -> Result<()> {
    if account.is_empty() || !account.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(invalid("R2 account", account));
    }
    Ok(())
}

/// Old buckets and other stores allow capitals and underscores.
fn check_bucket(name: &str) -> Result<()> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(invalid("bucket name", name));
    }
    Ok(())
}

/// The bucket of a URL and the prefix in it, as one path.
pub(crate) fn bucket_path(url: &str) -> Option<String> {
    Some(BucketUrl::parse(url).ok()?.path())
}

fn parse(url: &str) -> Result<String> {
    let url = BucketUrl::parse(url)?;
    Ok(match url.account {
        Some(account) => format!("r2://{account}/{}", url.path()),
        None => format!("s3://{}", url.path()),
    })
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let BucketUrl { account, bucket, prefix } = BucketUrl::parse(url)?;
    let store = match account {
        Some(account) => ObjectStore::r2(account, bucket, prefix, access)?,
        None => ObjectStore::s3(bucket, prefix, access)?,
    };
    Ok(Arc::new(Counted(store)))
}

fn advice(errno: Errno, action: &str) -> String {
    match errno {
        Errno::AccessDenied => format!(
            "give the data plane valid credentials (AWS_ACCESS_KEY_ID or AWS_PROFILE) that allow {action}"
        ),
        Errno::NotFound => "check the bucket's name, and AWS_ENDPOINT_URL".to_owned(),
        _ => "check AWS_ENDPOINT_URL and AWS_REGION, and the data plane's network and proxy"
            .to_owned(),
    }
}
