//! Sources that are not storage, and only lay out what they hold as files.
//!
//! Such a source says what is at a key, lists one directory, and makes one file from start to end.
//! Walks, ranges and versions are done here, for all of them.

use std::sync::Arc;

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use mirage_types::{Access, Errno, Kind, Range, Result, Selection, Stat, WalkItem, path};
use percent_encoding::percent_decode_str;

use crate::{
    Backend, ByteStream, Capabilities, Found, ListOptions, remote,
    sharing::shared,
    source::{changed, check_key, not_selectable},
};

/// The entries of a directory, in any order.
pub(crate) type Entries = Vec<(String, Stat)>;

/// A read-only tree. It is given each key as its names, and need not give files an id.
#[async_trait]
pub(crate) trait Layout: Send + Sync + 'static {
    /// As [`Backend::check`].
    async fn check(&self) -> Result<()>;

    /// What is at a key other than the root.
    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>>;

    /// What is in a directory. Anything else has no entries.
    async fn list(&self, names: &[&str]) -> Result<Entries>;

    /// All of a file, or `None` if that is no file. `version` is the one that is wanted.
    async fn open(
        self: Arc<Self>,
        names: &[&str],
        version: Option<&str>,
    ) -> Result<Option<(Stat, ByteStream)>>;

    /// As [`Backend::select`].
    async fn select(&self, _names: &[&str], _selection: Selection) -> Result<ByteStream> {
        Err(not_selectable())
    }

    /// As [`Backend::search`].
    async fn search(&self, _names: &[&str], _needles: &[Bytes]) -> Result<Option<ByteStream>> {
        Ok(None)
    }
}

/// A file whose size is not known until it has been read, and which has no version.
pub(crate) fn unsized_file() -> Stat {
    Stat::of(Kind::File)
}

pub(crate) fn directory() -> Stat {
    Stat::of(Kind::Directory)
}

/// A source's name for something, as the name of a file.
pub(crate) fn escape(name: &str) -> String {
    match name {
        "" => "%".to_owned(),
        "." | ".." => name.replace('.', "%2E"),
        _ => name.replace('%', "%25").replace('/', "%2F").replace('\0', "%00"),
    }
}

/// The name that [`escape`] turns into this one. Each has one spelling, so path rules hold.
pub(crate) fn unescape(escaped: &str) -> Option<String> {
    let name = percent_decode_str(escaped).decode_utf8().ok()?;
    (escape(&name) == escaped && !name.contains('\0')).then(|| name.into_owned())
}

fn names(key: &str) -> Vec<&str> {
    key.split_terminator('/').collect()
}

/// Implements [`Backend::walk`], given a way to list one directory. `list` gets the directory's path
/// below the top, and gives items whose paths are names.
pub(crate) fn walk<F>(
    max_depth: Option<u32>,
    list: impl Fn(String) -> F + Send + Sync + 'static,
) -> BoxStream<'static, Result<WalkItem>>
where
    F: Future<Output = Result<Vec<WalkItem>>> + Send,
{
    let depth = max_depth.map_or(usize::MAX, |depth| depth as usize);
    let is_dir = |item: &WalkItem| item.stat.as_ref().is_ok_and(Stat::is_dir);
    let ordered = move |above: &str, mut items: Vec<WalkItem>| {
        let slash = |item: &WalkItem| if is_dir(item) { "/" } else { "" };
        items.sort_by_cached_key(|item| [&item.path, slash(item)].concat());
        items.iter_mut().for_each(|item| item.path = path::join(above, &item.path));
        items.into_iter()
    };
    Box::pin(try_stream! {
        let mut levels = Vec::new();
        if depth > 0 {
            levels.push(ordered("", list(String::new()).await?));
        }
        while let Some(level) = levels.last_mut() {
            let Some(item) = level.next() else {
                levels.pop();
                continue;
            };
            let inner = (is_dir(&item) && levels.len() < depth).then(|| item.path.clone());
            yield item;
            let Some(path) = inner else { continue };
            match list(path.clone()).await {
                Ok(items) => levels.push(ordered(&path, items)),
                Err(error) => yield WalkItem { path, stat: Err(error) },
            }
        }
    })
}

/// A layout as a backend.
struct LaidOut<L> {
    layout: Arc<L>,
    /// Sets the ids of its files apart from those of other sources.
    seed: Arc<str>,
}

/// The backend for a layout, which mounts with the same settings share.
pub(crate) fn laid_out<L: Layout>(
    url: &str,
    access: &Access,
    make: impl FnOnce() -> Result<L>,
) -> Result<Arc<dyn Backend>> {
    // Only the token says which workspace of a service this is.
    let token = access.secrets.get("token").map_or("", String::as_str);
    let seed = remote::identity(url, token).to_string().into();
    shared(url, access, || Ok(LaidOut { layout: Arc::new(make()?), seed }))
}

fn numbered(seed: &str, key: &str, stat: Stat) -> Stat {
    Stat { id: remote::identity(seed, key), ..stat }
}

#[async_trait]
impl<L: Layout> Backend for LaidOut<L> {
    fn capabilities(&self) -> Capabilities {
        Capabilities { list: true, remote: true, sequential: true, ..Capabilities::default() }
    }

    async fn check(&self) -> Result<()> {
        self.layout.check().await
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        check_key(key)?;
        let stat =
            if key.is_empty() { Some(directory()) } else { self.layout.stat(&names(key)).await? };
        Ok(stat.map_or(Found::Nothing, |stat| Found::At(numbered(&self.seed, key, stat))))
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        let layout = self.layout.clone();
        let seed = self.seed.clone();
        let top = key.to_owned();
        walk(options.max_depth, move |below| {
            let layout = layout.clone();
            let seed = seed.clone();
            let key = path::join(&top, &below);
            async move {
                check_key(&key)?;
                let item = |(name, stat): (String, Stat)| WalkItem {
                    stat: Ok(numbered(&seed, &path::join(&key, &name), stat)),
                    path: name,
                };
                Ok(layout.list(&names(&key)).await?.into_iter().map(item).collect())
            }
        })
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        check_key(key)?;
        match self.layout.clone().open(&names(key), version).await? {
            Some((stat, all)) if version.is_none() || stat.version.as_deref() == version => {
                Ok((numbered(&self.seed, key, stat), remote::part(all, range)))
            }
            _ if version.is_some() => Err(changed()),
            _ => Err(match self.lookup(key).await? {
                Found::At(stat) if stat.is_dir() => Errno::IsADirectory.into(),
                _ => Errno::NotFound.into(),
            }),
        }
    }

    async fn select(&self, key: &str, selection: Selection) -> Result<ByteStream> {
        check_key(key)?;
        self.layout.select(&names(key), selection).await
    }

    async fn search(&self, key: &str, needles: &[Bytes]) -> Result<Option<ByteStream>> {
        check_key(key)?;
        self.layout.search(&names(key), needles).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_exactly_one_spelling() {
        for name in ["plain", "a/b", "100%", "%2F", ".", "..", "a.b", "é \"x\""] {
            let escaped = escape(name);
            assert!(crate::source::is_name(&escaped) && !escaped.contains('/'));
            assert_eq!(unescape(&escaped).as_deref(), Some(name));
        }
        for other in ["%70lain", "a%2fb", "100%", "a%2Eb", "%00", "%FF"] {
            assert_eq!(unescape(other), None, "{other}");
        }
    }
}
