//! All that Mirage knows about a kind of source before it opens one.

use std::sync::Arc;

use mirage_types::{Access, Errno, Error, Result, path};

use crate::{Backend, Variables, settings::Settings};

/// Checks a whole URL, and returns its canonical form.
pub(crate) type Parse = fn(url: &str) -> Result<String>;

/// Makes the backend for a canonical URL, with settings whose names have been checked.
pub(crate) type Open = fn(url: &str, access: &Access) -> Result<Arc<dyn Backend>>;

/// A line of [`SOURCES`](crate::SOURCES). Each source defines its own, in its own module.
pub struct SourceKind {
    /// What its URLs have before `://`.
    pub(crate) schemes: &'static [&'static str],
    /// A URL to show in help.
    pub example: &'static str,
    pub(crate) parse: Parse,
    pub(crate) open: Open,
    /// The names of the settings, options and secrets that it takes.
    pub(crate) settings: Settings,
    pub(crate) variables: Variables,
    /// Which rule says who may mount it.
    pub family: Family,
    /// Whether `USER@` before the host is refused outright.
    pub forbids_user: bool,
    /// Whether two spellings may name one file, as in a directory that ignores case.
    pub may_fold_names: bool,
    /// The key that one canonical URL has within another, if it lies within it.
    pub(crate) below: fn(part: &str, whole: &str) -> Option<String>,
    /// What to try when a request fails. `action` is the request's name in a bucket's policy.
    pub advice: fn(errno: Errno, action: &str) -> String,
}

/// The groups of sources that differ in who may mount them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A bucket that is reached with the standard AWS settings.
    Bucket,
    /// A web server.
    Web,
    /// The resources of one of the workspace's own services.
    Service,
    /// Any other.
    Other,
}

impl SourceKind {
    /// A kind that takes no settings and is usual in every other way. A source overrides the rest.
    pub(crate) const fn new(
        schemes: &'static [&'static str],
        example: &'static str,
        parse: Parse,
        open: Open,
    ) -> Self {
        Self {
            schemes,
            example,
            parse,
            open,
            settings: Settings::NONE,
            variables: Variables::NONE,
            family: Family::Other,
            forbids_user: false,
            may_fold_names: false,
            below: below_by_path,
            advice: general_advice,
        }
    }
}

/// For a source whose URL ends in a path.
pub(crate) fn below_by_path(part: &str, whole: &str) -> Option<String> {
    path::below(whole, part).map(str::to_owned)
}

/// For a source that can only be mounted whole.
pub(crate) fn below_if_equal(part: &str, whole: &str) -> Option<String> {
    (part == whole).then(String::new)
}

/// What to try when a request fails, for a source that has no advice of its own.
pub fn general_advice(errno: Errno, _action: &str) -> String {
    let advice = match errno {
        Errno::AccessDenied => "check the source's token or password, and what it allows",
        _ => "check the source's URL and endpoint, and the data plane's network and proxy",
    };
    advice.to_owned()
}

/// The scheme of a URL, which is empty if there is none, and what follows `://`.
pub(crate) fn split_scheme(url: &str) -> (&str, &str) {
    url.split_once("://").unwrap_or(("", url))
}

/// The first name of a path, and the rest.
pub(crate) fn split_first_name(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

/// The error for a part of a URL that is missing or malformed.
pub(crate) fn invalid(what: &str, text: &str) -> Error {
    match text {
        "" => Errno::Invalid.because(format_args!("the {what} is missing")),
        _ => Errno::Invalid.because(format_args!("invalid {what} '{}'", text.escape_debug())),
    }
}

/// Opens a source whose Cargo feature is off, which always fails.
#[allow(dead_code, reason = "a build may have every feature")]
pub(crate) fn open_without_feature(url: &str, _: &Access) -> Result<Arc<dyn Backend>> {
    let feature = match split_scheme(url).0 {
        "gs" => "gcs",
        "mongodb+srv" => "mongodb",
        "rediss" => "redis",
        scheme => scheme,
    };
    Err(Errno::Unsupported.because(format_args!(
        "this build of Mirage lacks the feature '{feature}': build it with `--features {feature}`"
    )))
}
