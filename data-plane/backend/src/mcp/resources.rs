//! `mcp://SERVICE`: a server's resources as files. `demo://a/b.md` is `demo/a/b.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use data_encoding::BASE64;
use futures::{StreamExt, stream};
use mirage_types::{Access, Errno, Result, Stat, path};
use rmcp::model::{ReadResourceRequestParams, ResourceContents};

use super::{McpClient, client::MAX_PAGES, session::Session};
use crate::{
    Backend, ByteStream, Family, SourceKind,
    address::is_word,
    kind::{below_if_equal, invalid, split_scheme},
    layout::{Entries, Layout, directory, escape, laid_out, unsized_file},
};

pub(crate) const KIND: SourceKind = SourceKind {
    family: Family::Service,
    below: below_if_equal,
    ..SourceKind::new(&["mcp"], "mcp://service", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let (_, name) = split_scheme(url);
    if is_word(name) { Ok(url.to_owned()) } else { Err(invalid("service", name)) }
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let Some((service, tenant)) = access.service.as_deref() else {
        return Err(Errno::Invalid.because("only a workspace that has this service can mount it"));
    };
    laid_out(url, access, || McpClient::new(service, tenant).map(Resources))
}

/// The resources that a server lists.
#[derive(Default)]
pub(super) struct Tree {
    /// The URI of each path.
    files: BTreeMap<String, String>,
    directories: BTreeSet<String>,
}

fn path_of(uri: &str) -> String {
    let (scheme, rest) = uri.split_once(':').unwrap_or(("", uri));
    let names = [scheme].into_iter().chain(rest.split('/')).filter(|name| !name.is_empty());
    names.map(escape).collect::<Vec<_>>().join("/")
}

impl Tree {
    /// A resource whose path is a directory, or is taken, lies at the top under its whole URI.
    fn new(uris: BTreeSet<String>) -> Self {
        let mut tree = Self::default();
        for uri in &uris {
            let path = path_of(uri);
            tree.directories.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
        }
        for uri in uris {
            let path = path_of(&uri);
            let is_taken = path.is_empty()
                || tree.directories.contains(&path)
                || tree.files.contains_key(&path);
            tree.files.insert(if is_taken { escape(&uri) } else { path }, uri);
        }
        tree
    }
}

struct Resources(McpClient);

impl Resources {
    async fn tree(&self) -> Result<Arc<Tree>> {
        let list = |session: Arc<Session>| async move {
            if let Some(tree) = session.lists().resources.get() {
                return Ok(tree);
            }
            let listed = session.peer().list_all_resources_with_max_pages(MAX_PAGES).await?;
            let uris = listed.items.into_iter().map(|resource| resource.uri).collect();
            Ok(session.lists().resources.set(Tree::new(uris)))
        };
        self.0.ask("resources/list", list).await
    }
}

fn bytes(part: ResourceContents) -> Result<Bytes> {
    match part {
        ResourceContents::TextResourceContents { text, .. } => Ok(text.into()),
        ResourceContents::BlobResourceContents { blob, .. } => {
            let decoded = BASE64.decode(blob.as_bytes());
            Ok(decoded.map_err(|_| Errno::Io.because("the server sent invalid base64"))?.into())
        }
        _ => Err(Errno::Unsupported.because("the resource is neither text nor bytes")),
    }
}

#[async_trait]
impl Layout for Resources {
    async fn check(&self) -> Result<()> {
        self.tree().await.map(drop)
    }

    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>> {
        let tree = self.tree().await?;
        let path = names.join("/");
        if tree.directories.contains(&path) {
            return Ok(Some(directory()));
        }
        Ok(tree.files.contains_key(&path).then(unsized_file))
    }

    async fn list(&self, names: &[&str]) -> Result<Entries> {
        let tree = self.tree().await?;
        let top = names.join("/");
        let start = if top.is_empty() { top.clone() } else { format!("{top}/") };
        let is_below = |path: &&String| path.starts_with(&start);
        let directories = tree.directories.range(start.clone()..).take_while(is_below);
        let files = tree.files.range(start.clone()..).map(|(path, _)| path).take_while(is_below);
        let all =
            directories.map(|it| (it, directory())).chain(files.map(|it| (it, unsized_file())));
        let own = all.filter(|(path, _)| !path[start.len()..].contains('/'));
        Ok(own.map(|(it, stat)| (path::split(it).1.to_owned(), stat)).collect())
    }

    async fn open(
        self: Arc<Self>,
        names: &[&str],
        _: Option<&str>,
    ) -> Result<Option<(Stat, ByteStream)>> {
        let tree = self.tree().await?;
        let Some(uri) = tree.files.get(&names.join("/")) else { return Ok(None) };
        let read = |session: Arc<Session>| async move {
            let resource =
                session.peer().read_resource(ReadResourceRequestParams::new(uri)).await?;
            session.credentials.mask_answer(resource)
        };
        let parts = self.0.ask("resources/read", read).await?.contents;
        Ok(Some((unsized_file(), stream::iter(parts).map(bytes).boxed())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_resource_has_a_path_of_its_own() {
        let uris = ["db://a", "db://a/b", "db:///a/b", "file:///../x", "urn:isbn:1"];
        let tree = Tree::new(uris.map(str::to_owned).into());
        let paths: Vec<_> = tree.files.keys().collect();
        assert_eq!(
            paths,
            ["db/a/b", "db:%2F%2Fa", "db:%2F%2Fa%2Fb", "file/%2E%2E/x", "urn/isbn:1"]
        );
    }
}
