//! Reading git's objects: the commit that is mounted, its trees, and its blobs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use mirage_types::{Access, Errno, Error, Result, path};
use parking_lot::Mutex;
use reqwest::{StatusCode, header};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{Repository, archive::Archives, service::SERVICE};
use crate::web_api::{
    api::{Api, Call},
    memo::{Memo, memo},
};

/// Room for about 300,000 entries of trees.
const TREES: u64 = 64 << 20;
const LINKS: u64 = 4 << 20;

/// The longest target of a link.
const LONGEST_TARGET: u64 = 4096;

/// How long a branch is taken not to have moved, without a token. GitHub then allows 60 requests an hour,
/// and counts a `304` among them.
const ANONYMOUS_TRUST: Duration = Duration::from_secs(300);

pub(super) const RAW: &str = "application/vnd.github.raw+json";

/// What a tree's entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
pub(super) enum Mode {
    /// Old versions of git also wrote the second form.
    #[serde(rename = "100644", alias = "100664")]
    File,
    #[serde(rename = "100755")]
    Executable,
    #[serde(rename = "120000")]
    Link,
    #[serde(rename = "040000", alias = "40000")]
    Tree,
    #[serde(rename = "160000")]
    Submodule,
}

/// An entry of a tree.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) mode: Mode,
    pub(super) sha: String,
    pub(super) size: u64,
}

impl Node {
    /// A blob's hash and its mode, so that a change of either is seen. Nothing else has a version.
    pub(super) fn version(&self) -> Option<String> {
        let mark = match self.mode {
            Mode::File => "",
            Mode::Executable => "+x",
            Mode::Link => "+link",
            Mode::Tree | Mode::Submodule => return None,
        };
        Some([&self.sha, mark].concat())
    }
}

pub(super) type Tree = BTreeMap<String, Node>;

/// A commit that the mount has been at.
#[derive(Clone)]
pub(super) struct Head {
    pub(super) commit: String,
    pub(super) tree: String,
    pub(super) time: Timestamp,
    etag: Option<String>,
    /// When GitHub last said so.
    confirmed: Instant,
}

/// What a path leads to.
pub(super) enum TreeLookup {
    Nothing,
    At(Node),
    /// The first so many bytes of it name this, which is no tree.
    Under(usize, Node),
}

/// What the mount follows.
pub(super) enum Tip {
    Branch(String),
    /// A tag or a commit.
    Other(String),
}

#[derive(Deserialize)]
pub(super) struct Sha {
    pub(super) sha: String,
}

#[derive(Deserialize)]
struct Listing {
    tree: Vec<Listed>,
    truncated: bool,
}

#[derive(Deserialize)]
struct Listed {
    path: String,
    mode: Mode,
    sha: String,
    #[serde(default)]
    size: u64,
}

pub(super) struct Objects {
    pub(super) api: Api,
    pub(super) repository: Repository,
    pub(super) tip: OnceCell<Tip>,
    pub(super) archives: Archives,
    /// The size of the repository with its history, in KiB, once the tip is known.
    pub(super) size: AtomicU64,
    last: Mutex<Option<Head>>,
    trees: Memo<Arc<Tree>>,
    links: Memo<String>,
}

impl Objects {
    pub(super) fn new(repository: &Repository, access: &Access) -> Result<Self> {
        Ok(Self {
            api: Api::new(&SERVICE, access)?,
            repository: repository.clone(),
            tip: OnceCell::new(),
            archives: Archives::default(),
            size: AtomicU64::new(0),
            last: Mutex::default(),
            trees: memo(TREES, |tree: &Arc<Tree>| tree.keys().map(|it| it.len() + 180).sum())?,
            links: memo(LINKS, String::len)?,
        })
    }

    /// A `GET` of a path below the repository.
    pub(super) fn call(&self, operation: &'static str, below: &str) -> Call {
        self.api.call(operation, &path::join(&format!("repos/{}", self.repository.name), below))
    }

    pub(super) async fn tip(&self) -> Result<&Tip> {
        #[derive(Deserialize)]
        struct Described {
            default_branch: String,
            #[serde(default)]
            size: u64,
        }
        let find = async || {
            let described = self.api.fetch(self.call("repos/get", "")).await;
            let Described { default_branch, size } =
                described.map_err(|error| match error.errno() {
                    Errno::NotFound => Errno::NotFound.because(format_args!(
                        "GitHub has no repository {}, or shows it only to another token",
                        self.repository.name
                    )),
                    _ => error,
                })?;
            self.size.store(size, Relaxed);
            let Some(name) = self.repository.revision.clone() else {
                return Ok(Tip::Branch(default_branch));
            };
            match self.api.send(self.branch(&name)).await {
                Err(error) if error.is_absent() => Ok(Tip::Other(name)),
                found => found.map(|_| Tip::Branch(name)),
            }
        };
        self.tip.get_or_try_init(find).await
    }

    fn branch(&self, name: &str) -> Call {
        self.call("git/get-ref", &format!("git/ref/heads/{name}"))
    }

    /// The commit that was last seen.
    pub(super) fn last_head(&self) -> Option<Head> {
        self.last.lock().clone()
    }

    /// The commit that the mount is at now. With a token, a `304` does not count against the hourly limit.
    pub(super) async fn head(&self) -> Result<Head> {
        #[derive(Deserialize)]
        struct Reference {
            object: Sha,
        }
        let tip = self.tip().await?;
        let last = self.last_head();
        let (name, mut call) = match (tip, &last) {
            (Tip::Other(name), Some(last)) if *name == last.commit => return Ok(last.clone()),
            (_, Some(last))
                if !self.api.has_token() && last.confirmed.elapsed() < ANONYMOUS_TRUST =>
            {
                return Ok(last.clone());
            }
            (Tip::Branch(name), _) => (name, self.branch(name)),
            (Tip::Other(name), _) => {
                let call = self.call("repos/get-commit", &format!("commits/{name}"));
                (name, call.header(header::ACCEPT, "application/vnd.github.sha"))
            }
        };
        if let Some(etag) = last.as_ref().and_then(|last| last.etag.as_ref()) {
            call = call.header(header::IF_NONE_MATCH, etag);
        }
        // This must not look like a missing file.
        let answer = self.api.send(call).await.map_err(|error| match error.errno() {
            Errno::NotFound | Errno::Invalid => Errno::Io.because(format_args!(
                "{} has no branch, tag or commit '{name}' ({error})",
                self.repository.name
            )),
            _ => error,
        })?;
        let commit = match (tip, &last) {
            (_, Some(last)) if answer.status == StatusCode::NOT_MODIFIED => last.commit.clone(),
            (Tip::Branch(_), _) => self.api.decode::<Reference>(&answer.body)?.object.sha,
            (Tip::Other(_), _) => String::from_utf8_lossy(&answer.body).trim().to_owned(),
        };
        let mut head = match last.filter(|last| last.commit == commit) {
            Some(last) => last,
            None => self.commit(commit).await?,
        };
        head.etag = answer.header("etag").map(str::to_owned).or(head.etag);
        head.confirmed = Instant::now();
        *self.last.lock() = Some(head.clone());
        Ok(head)
    }

    async fn commit(&self, commit: String) -> Result<Head> {
        #[derive(Deserialize)]
        struct Commit {
            tree: Sha,
            committer: Signature,
        }
        #[derive(Deserialize)]
        struct Signature {
            date: Timestamp,
        }
        let call = self.call("git/get-commit", &format!("git/commits/{commit}"));
        let Commit { tree, committer } = self.api.fetch(call).await.map_err(missing)?;
        Ok(Head {
            commit,
            tree: tree.sha,
            time: committer.date,
            etag: None,
            confirmed: Instant::now(),
        })
    }

    /// A tree. If it is wanted `deeply`, the trees below it are fetched with it where they fit one reply.
    pub(super) async fn tree(&self, sha: &str, deeply: bool) -> Result<Arc<Tree>> {
        let call = || self.call("git/get-tree", &format!("git/trees/{sha}"));
        let fetch = async {
            if deeply {
                let all: Listing = self.api.fetch(call().query(&[("recursive", "1")])).await?;
                if !all.truncated {
                    return Ok(self.remember(all.tree));
                }
            }
            let own: Listing = self.api.fetch(call()).await?;
            if own.truncated {
                return Err(Errno::FileTooLarge.because("GitHub lists only part of this directory"));
            }
            Ok(self.remember(own.tree))
        };
        if deeply && self.lacks_trees_below(sha) {
            self.trees.remove(sha);
        }
        self.trees.get_or_insert_async(sha, fetch).await.map_err(missing)
    }

    /// Whether a tree is known by itself, and several of those in it would each cost a request.
    fn lacks_trees_below(&self, sha: &str) -> bool {
        let Some(tree) = self.trees.get(sha) else { return false };
        let is_lacking =
            |node: &&Node| node.mode == Mode::Tree && !self.trees.contains_key(&node.sha);
        tree.values().filter(is_lacking).nth(1).is_some()
    }

    /// Remembers the inner trees of a whole listing, and gives the top one.
    fn remember(&self, entries: Vec<Listed>) -> Arc<Tree> {
        let mut trees = HashMap::<String, Tree>::new();
        let mut inner = Vec::new();
        for Listed { path, mode, sha, size } in entries {
            let (above, name) = path.rsplit_once('/').unwrap_or(("", &path));
            let node = Node { mode, sha: sha.clone(), size };
            trees.entry(above.to_owned()).or_default().insert(name.to_owned(), node);
            if mode == Mode::Tree {
                inner.push((path, sha));
            }
        }
        for (path, sha) in inner {
            if let Some(tree) = trees.remove(&path) {
                self.trees.insert(sha, Arc::new(tree));
            }
        }
        Arc::new(trees.remove("").unwrap_or_default())
    }

    /// What a commit has at a path from the top of the repository.
    pub(super) async fn find(&self, head: &Head, path: &str) -> Result<TreeLookup> {
        let mut node = Node { mode: Mode::Tree, sha: head.tree.clone(), size: 0 };
        let mut length = 0;
        for name in path.split_terminator('/') {
            if node.mode != Mode::Tree {
                return Ok(TreeLookup::Under(length - 1, node));
            }
            match self.tree(&node.sha, false).await?.get(name) {
                Some(next) => (node, length) = (next.clone(), length + name.len() + 1),
                None => return Ok(TreeLookup::Nothing),
            }
        }
        Ok(TreeLookup::At(node))
    }

    pub(super) fn blob(&self, sha: &str) -> Call {
        self.call("git/get-blob", &format!("git/blobs/{sha}")).header(header::ACCEPT, RAW)
    }

    /// Where a link points.
    pub(super) async fn target(&self, link: &Node) -> Result<String> {
        if link.size > LONGEST_TARGET {
            return Err(Errno::NameTooLong.into());
        }
        let fetch = async {
            let answer = self.api.send(self.blob(&link.sha)).await.map_err(missing)?;
            String::from_utf8(answer.body.into()).map_err(|_| Errno::NotUtf8.into())
        };
        self.links.get_or_insert_async(&link.sha, fetch).await
    }
}

/// An object that a commit names is there. If GitHub says otherwise, that is no missing file.
pub(super) fn missing(error: Error) -> Error {
    if error.is_absent() { Errno::Io.because(error) } else { error }
}
