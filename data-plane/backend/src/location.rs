//! Where a source is, and the table that opens it.

use std::{fmt, path::PathBuf, str::FromStr, sync::Arc};

use mirage_types::{Access, Errno, Error, Result, path};
use url::Url;

use crate::{
    Backend, Variables,
    address::{Address, Scheme},
    layout::laid_out,
    local::Directory,
    memory::Memory,
    meter::Counted,
    network::Http,
    object_storage::ObjectStore,
    postgres::{self, Database, Tables},
    services::{
        github::{self, GitHub, Repository},
        linear::{self, Linear},
        slack::{self, Slack},
    },
    settings::Takes,
    sharing::shared,
};

/// Where a source is. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// `memory`: nothing, so that the mount is only what is staged on it.
    Memory,
    /// `local:/srv/data`.
    Local {
        /// The directory's canonical path. A link in it is refused like any other, or whoever may
        /// write above the root could point it elsewhere.
        root: PathBuf,
    },
    /// `provider://`, `mirage://`, `gs://`, `azure://`, `webdav://` or `sftp://`.
    At(Address),
    /// `s3://bucket/prefix`.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// The directory in it, with no slash at either end.
        prefix: String,
    },
    /// `r2://account/bucket/prefix`.
    R2 {
        /// The Cloudflare account's id.
        account: String,
        /// The bucket's name.
        bucket: String,
        /// The directory in it, with no slash at either end.
        prefix: String,
    },
    /// `https://host/base`.
    Http {
        /// The URL that keys are appended to, with no slash at its end.
        base: String,
    },
    /// `github://owner/repo/directory@ref`.
    GitHub(Repository),
    /// `slack://`: the workspace that its token is for.
    Slack,
    /// `linear://`: the workspace that its token is for.
    Linear,
    /// `postgres://user@host:port/database`.
    Postgres(Database),
}

/// Makes the backend for a location. It makes no request: [`Backend::check`] does.
pub async fn open(location: &Location, settings: &Access) -> Result<Arc<dyn Backend>> {
    match location {
        Location::S3 { .. } | Location::R2 { .. } => Takes::BUCKET.check(settings)?,
        Location::Memory | Location::Local { .. } | Location::Http { .. } => {
            Takes::STANDARD.check(settings)?;
        }
        _ => {}
    }
    Ok(match location {
        Location::Memory => Arc::new(Memory),
        Location::At(address) => Arc::new(Counted(address.open(settings)?)),
        Location::Local { root } => Arc::new(Counted(Directory::new(root))),
        Location::S3 { bucket, prefix } => {
            Arc::new(Counted(ObjectStore::s3(bucket, prefix, settings)?))
        }
        Location::R2 { account, bucket, prefix } => {
            Arc::new(Counted(ObjectStore::r2(account, bucket, prefix, settings)?))
        }
        Location::Http { base } => Arc::new(Counted(Http::new(base, &settings.headers)?)),
        Location::GitHub(it) => shared(location, settings, || GitHub::new(it, settings))?,
        Location::Slack => laid_out(location, settings, || Slack::new(settings))?,
        Location::Linear => laid_out(location, settings, || Linear::new(settings))?,
        Location::Postgres(it) => laid_out(location, settings, || Tables::new(it, settings))?,
    })
}

impl Location {
    /// The variables that stand in for what the operator does not say.
    pub fn variables(&self) -> Variables {
        match self {
            Self::At(address) => address.variables(),
            Self::GitHub(_) => github::VARIABLES,
            Self::Slack => slack::VARIABLES,
            Self::Linear => linear::VARIABLES,
            Self::Postgres(_) => postgres::VARIABLES,
            _ => Variables::NONE,
        }
    }

    /// The key that this location has in `whole`, if it lies within it.
    pub fn below(&self, whole: &Self) -> Option<String> {
        match (self, whole) {
            (Self::GitHub(part), Self::GitHub(whole)) => part.below(whole).map(str::to_owned),
            (Self::Slack | Self::Linear | Self::Postgres(_), _) => {
                (self == whole).then(String::new)
            }
            _ => path::below(&whole.to_string(), &self.to_string()).map(str::to_owned),
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "memory" {
            return Ok(Self::Memory);
        }
        if let Some(root) = text.strip_prefix("local:") {
            if !root.starts_with('/') {
                return Err(Errno::Invalid.because("a local source needs an absolute path"));
            }
            path::check(root)?;
            return Ok(Self::Local { root: path::normalize(root).into() });
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let user = first_name(rest).0.rsplit_once('@').map(|(user, _)| user);
        let takes_no_user = matches!(scheme, "s3" | "r2" | "http" | "https");
        if !scheme.is_empty() && user.is_some_and(|user| takes_no_user || user.contains(':')) {
            return Err(Errno::Invalid.because(match takes_no_user {
                true => {
                    "this URL cannot hold a user or a password: configure a header or a profile"
                }
                false => "a source's URL cannot hold a password: configure it under secrets",
            }));
        }
        if let Some(scheme) = Scheme::named(scheme) {
            return Address::parse(scheme, rest).map(Self::At);
        }
        match scheme {
            "s3" => bucket_and_prefix(rest).map(|(bucket, prefix)| Self::S3 { bucket, prefix }),
            "r2" => {
                let (account, rest) = first_name(rest);
                // It becomes one label of a host name.
                if account.is_empty() || !account.chars().all(|c| c.is_ascii_alphanumeric()) {
                    return Err(invalid("R2 account", account));
                }
                let (bucket, prefix) = bucket_and_prefix(rest)?;
                Ok(Self::R2 { account: account.to_owned(), bucket, prefix })
            }
            "http" | "https" => base_url(text).map(|base| Self::Http { base }),
            "github" => Repository::parse(rest).map(Self::GitHub),
            "slack" if rest.is_empty() => Ok(Self::Slack),
            "linear" if rest.is_empty() => Ok(Self::Linear),
            "slack" | "linear" => Err(Errno::Invalid.because(format_args!(
                "nothing follows {scheme}://, since its token says which workspace it is"
            ))),
            "postgres" | "postgresql" => Database::parse(rest).map(Self::Postgres),
            _ => Err(Errno::Invalid.because(format_args!(
                "unknown source '{}' (use memory, a directory, s3://bucket/prefix, \
                 r2://account/bucket, https://host/base, or another URL that `mirage --help` lists)",
                if scheme.is_empty() { text } else { scheme }.escape_debug()
            ))),
        }
    }
}

pub(crate) fn invalid(what: &str, text: &str) -> Error {
    match text {
        "" => Errno::Invalid.because(format_args!("the {what} is missing")),
        _ => Errno::Invalid.because(format_args!("invalid {what} '{}'", text.escape_debug())),
    }
}

fn first_name(text: &str) -> (&str, &str) {
    text.split_once('/').unwrap_or((text, ""))
}

fn bucket_and_prefix(text: &str) -> Result<(String, String)> {
    let (bucket, prefix) = first_name(text);
    // Old buckets and other stores allow capitals and underscores.
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    {
        return Err(invalid("bucket name", bucket));
    }
    let prefix = prefix.trim_end_matches('/');
    crate::source::check_key(prefix).map_err(|_| invalid("prefix", prefix))?;
    Ok((bucket.to_owned(), prefix.to_owned()))
}

pub(crate) fn base_url(text: &str) -> Result<String> {
    let refuse =
        |why: &dyn fmt::Display| Errno::Invalid.because(format_args!("invalid URL: {why}"));
    let url = Url::parse(text).map_err(|error| refuse(&error))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse(&"it cannot hold a user or a password"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(refuse(&"a source cannot have a query or a fragment"));
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::At(address) => address.fmt(f),
            Self::Local { root } => write!(f, "local:{}", root.display()),
            Self::S3 { bucket, prefix } => write!(f, "s3://{}", path::join(bucket, prefix)),
            Self::R2 { account, bucket, prefix } => {
                write!(f, "r2://{account}/{}", path::join(bucket, prefix))
            }
            Self::Http { base } => f.write_str(base),
            Self::GitHub(repository) => repository.fmt(f),
            Self::Slack => f.write_str("slack://"),
            Self::Linear => f.write_str("linear://"),
            Self::Postgres(database) => database.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_in_a_form_that_reads_back() {
        for (text, canonical) in [
            ("memory", "memory"),
            ("github://o/r.git/", "github://o/r"),
            ("github://o/r/a/@b@HEAD", "github://o/r/a/@b@HEAD"),
            ("github://o/r/docs/@release/1.0", "github://o/r/docs@release/1.0"),
            ("slack://", "slack://"),
            ("postgresql://me@db:5433/shop", "postgres://me@db:5433/shop"),
            ("local:/srv//data/", "local:/srv/data"),
            ("s3://logs/", "s3://logs"),
            ("s3://logs/a b/c@d/", "s3://logs/a b/c@d"),
            ("r2://abc123/logs/x", "r2://abc123/logs/x"),
            ("https://Example.com:443/a/", "https://example.com/a"),
        ] {
            let location: Location = text.parse().unwrap();
            assert_eq!(location.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(location));
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, cause) in [
            ("", "unknown source"),
            ("ftp://host", "unknown source"),
            ("local:data", "absolute"),
            ("s3://", "bucket name is missing"),
            ("s3://a b", "invalid bucket name"),
            ("s3://logs/a/../b", "invalid prefix"),
            ("r2://account", "bucket name is missing"),
            ("r2://other.example#/logs", "invalid R2 account"),
            ("https://host/a?b", "query"),
            ("http://", "invalid URL"),
            ("github://owner", "repository is missing"),
            ("github://o/..", "invalid repository"),
            ("github://o/r@a/../b", "invalid branch"),
            ("linear://acme", "nothing follows"),
            ("postgres://", "expected postgres://USER@HOST"),
        ] {
            let message = text.parse::<Location>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn refuses_a_password_without_repeating_it() {
        for text in [
            "https://me:hunter2@host/a",
            "s3://me:hunter2@logs",
            "ftp://me:hunter2@host",
            "postgres://me:a/hunter2@host/db",
            "postgres://host/db?password=hunter2",
        ] {
            assert!(!text.parse::<Location>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
