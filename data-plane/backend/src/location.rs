//! Where a source is, and opening it.
//!
//! A location is stored as the text that it prints as, which must therefore read back the same.

use std::{fmt, path::PathBuf, str::FromStr, sync::Arc};

use mirage_types::{Access, Errno, Error, Result, path};

use crate::{
    Backend, Family, SourceKind, Variables,
    kind::{below_by_path, split_first_name, split_scheme},
    kind_of_scheme,
    local::Directory,
    memory::Memory,
    meter::Counted,
    s3,
    settings::Settings,
};

/// Where a source is. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// `memory`: nothing, so that the mount is only what is staged on it.
    Memory,
    /// `calls`: nothing either. What is staged on it are calls to services, which a sync sends.
    Calls,
    /// `local:/srv/data`.
    Local {
        /// The directory's canonical path. A link in it is refused like any other, or whoever may
        /// write above the root could point it elsewhere.
        root: PathBuf,
    },
    /// One of [`SOURCES`](crate::SOURCES).
    Url(SourceUrl),
}

/// A URL that its kind of source has accepted, in its canonical form.
#[derive(Clone)]
pub struct SourceUrl {
    kind: &'static SourceKind,
    text: String,
}

/// Makes the backend for a location. It makes no request: [`Backend::check`] does.
pub async fn open(location: &Location, access: &Access) -> Result<Arc<dyn Backend>> {
    match location {
        Location::Memory | Location::Calls => {
            Settings::STANDARD.check(access)?;
            Ok(Arc::new(Memory))
        }
        Location::Local { root } => {
            Settings::STANDARD.check(access)?;
            Ok(Arc::new(Counted(Directory::new(root))))
        }
        Location::Url(url) => {
            url.kind.settings.check(access)?;
            (url.kind.open)(&url.text, access)
        }
    }
}

impl Location {
    /// Its line in the table of sources. Memory and directories have none.
    pub fn kind(&self) -> Option<&'static SourceKind> {
        match self {
            Self::Url(url) => Some(url.kind),
            Self::Memory | Self::Calls | Self::Local { .. } => None,
        }
    }

    /// Whether it is of [`Family::Bucket`].
    pub fn is_bucket(&self) -> bool {
        self.kind().is_some_and(|kind| kind.family == Family::Bucket)
    }

    /// For a bucket, its name and the prefix in it, as one path.
    pub fn bucket_path(&self) -> Option<String> {
        match self {
            Self::Url(url) if self.is_bucket() => s3::bucket_path(&url.text),
            _ => None,
        }
    }

    /// Whether two spellings may name one file, as in a directory that ignores case.
    pub fn may_fold_names(&self) -> bool {
        match self {
            Self::Memory | Self::Calls => false,
            Self::Local { .. } => true,
            Self::Url(url) => url.kind.may_fold_names,
        }
    }

    /// The variables that stand in for what the operator does not say.
    pub fn variables(&self) -> Variables {
        self.kind().map_or(Variables::NONE, |kind| kind.variables)
    }

    /// The key that this location has in `whole`, if it lies within it.
    pub fn below(&self, whole: &Self) -> Option<String> {
        match (self, whole) {
            (Self::Url(part), Self::Url(whole)) if part.kind.schemes == whole.kind.schemes => {
                (part.kind.below)(&part.text, &whole.text)
            }
            (Self::Url(_), _) | (_, Self::Url(_)) => None,
            _ => below_by_path(&self.to_string(), &whole.to_string()),
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "memory" {
            return Ok(Self::Memory);
        }
        if text == "calls" {
            return Ok(Self::Calls);
        }
        let Some(root) = text.strip_prefix("local:") else {
            return SourceUrl::parse(text).map(Self::Url);
        };
        if !root.starts_with('/') {
            return Err(Errno::Invalid.because("a local source needs an absolute path"));
        }
        path::check(root)?;
        Ok(Self::Local { root: path::normalize(root).into() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Calls => f.write_str("calls"),
            Self::Local { root } => write!(f, "local:{}", root.display()),
            Self::Url(url) => f.write_str(&url.text),
        }
    }
}

impl SourceUrl {
    fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = split_scheme(text);
        if scheme.is_empty() {
            return Err(unknown_source(text));
        }
        let kind = kind_of_scheme(scheme);
        refuse_credentials(kind, rest)?;
        let kind = kind.ok_or_else(|| unknown_source(scheme))?;
        Ok(Self { kind, text: (kind.parse)(text)? })
    }
}

/// The text decides the kind, so it alone is compared.
impl PartialEq for SourceUrl {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for SourceUrl {}

impl fmt::Debug for SourceUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

/// Refuses a password in what follows `://`, before any parser could quote it in an error.
fn refuse_credentials(kind: Option<&SourceKind>, rest: &str) -> Result<()> {
    let (authority, _) = split_first_name(rest);
    let Some((user, _)) = authority.rsplit_once('@') else { return Ok(()) };
    if kind.is_some_and(|kind| kind.forbids_user) {
        return Err(Errno::Invalid.because(
            "this URL cannot hold a user or a password: configure a header or a profile",
        ));
    }
    if user.contains(':') {
        return Err(Errno::Invalid
            .because("a source's URL cannot hold a password: configure it under secrets"));
    }
    Ok(())
}

fn unknown_source(name: &str) -> Error {
    Errno::Invalid.because(format_args!(
        "unknown source '{}' (use memory, a directory, s3://bucket/prefix, \
         r2://account/bucket, https://host/base, or another URL that `mirage --help` lists)",
        name.escape_debug()
    ))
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

    #[test]
    fn a_part_lies_only_within_a_whole_of_its_own_kind() {
        for (part, whole, key) in [
            ("s3://logs/a/b", "s3://logs/a", Some("b")),
            ("s3://logs2", "s3://logs", None),
            ("gs://logs/a", "s3://logs", None),
            ("http://host/a", "https://host", None),
            ("github://o/r/docs@v1", "github://o/r@v1", Some("docs")),
            ("github://o/r/docs@v1", "github://o/r", None),
            ("postgres://me@db/shop", "postgresql://me@db/shop", Some("")),
            ("postgres://me@db/shop", "postgres://me@db", None),
            ("local:/srv/data", "local:/srv", Some("data")),
            ("memory", "slack://", None),
        ] {
            let location: Location = part.parse().unwrap();
            let found = location.below(&whole.parse().unwrap());
            assert_eq!(found.as_deref(), key, "{part} in {whole}");
        }
    }

    #[test]
    fn a_bucket_has_one_path_whatever_its_account() {
        let path_of = |text: &str| text.parse::<Location>().unwrap().bucket_path();
        assert_eq!(path_of("s3://logs/a").as_deref(), Some("logs/a"));
        assert_eq!(path_of("r2://abc123/logs/a").as_deref(), Some("logs/a"));
        assert_eq!(path_of("gs://logs/a"), None);
    }
}
