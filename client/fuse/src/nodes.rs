//! The files that the kernel knows, by inode number and by name.
//!
//! A node takes the data plane's id as its number where that is free, and keeps it through renames,
//! writes and syncs. Only when someone else changes a file that is open here for reading does the name
//! get a new node, so that the kernel's page cache never holds two versions as one file.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use fuser::FileType;
use mirage_sdk::{Destination, Errno, Error, Result, Stat, path, view};

use crate::{
    directories::{Directory, Entries},
    published::StagedTimes,
    rendering::{Failure, Rendering},
    script::Trusted,
    writing::Pending,
};

pub(crate) type Ino = u64;

pub(crate) const ROOT: Ino = 1;

/// How long the kernel keeps a name or attributes.
pub(crate) const FRESH: Duration = Duration::from_secs(1);

/// How many nodes that the kernel has forgotten are kept, so that they come back with their numbers.
const MAX_SPARES: usize = 50_000;

/// What makes a node a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    Table(view::View),
    Added { writable: bool },
}

/// The writes to a file that the data plane has refused.
#[derive(Clone, Default)]
pub(crate) struct Losses {
    pub(crate) count: u64,
    pub(crate) last_cause: Option<Error>,
}

impl Losses {
    pub(crate) fn add(&mut self, cause: Error) {
        self.count += 1;
        self.last_cause = Some(cause);
    }
}

#[derive(Default)]
pub(crate) struct Node {
    pub(crate) stat: Stat,
    pub(crate) view: Option<View>,
    /// Its directories and names. The first is the last that was confirmed.
    names: Vec<(Ino, String)>,
    children: HashMap<String, Ino>,
    /// How often the kernel was given it, and has not forgotten.
    lookups: u64,
    /// When this mount last changed it. An answer that was asked for earlier is out of date.
    pub(crate) touched: Option<Instant>,
    /// When what it has was last asked for or made, unless that is no longer trusted.
    pub(crate) confirmed: Option<Instant>,
    /// How many of its changes wait in the queue.
    pub(crate) queued: u32,
    /// All its bytes, if they are among those changes.
    pub(crate) queued_bytes: Option<bytes::Bytes>,
    pub(crate) is_made_here: bool,
    /// Its writer was killed.
    pub(crate) is_cut_off: bool,
    directory: Option<Box<Directory>>,
    /// It is a directory whose entries could not be counted at the last try.
    pub(crate) is_uncounted: bool,
    /// See `anchors`.
    pub(crate) is_anchor: bool,
    pub(crate) special: Option<FileType>,
    /// The names of such nodes in it.
    pub(crate) own_names: BTreeSet<String>,
    /// Stands for all its bytes, if this mount has read or written them in one piece.
    pub(crate) digest: Option<u64>,
    pub(crate) staged_times: Option<StagedTimes>,
    /// Counts the changes to its content that this mount has seen.
    pub(crate) edition: u64,
    pub(crate) readers: u32,
    pub(crate) writers: u32,
    /// The data plane's handle for writing, which all its descriptors share.
    pub(crate) handle: Option<String>,
    /// Its handle for reading, if it was staged at an open.
    pub(crate) held: Option<String>,
    /// The version that the kernel's page cache holds.
    pub(crate) cached: Option<String>,
    /// The length of its preview or its draft, while that is open.
    pub(crate) shown_size: Option<u64>,
    /// Its content, if it [is rendered](Self::is_rendered) and that is still at hand.
    pub(crate) rendering: Weak<Rendering>,
    /// The length of its last rendering.
    pub(crate) rendered_size: Option<u64>,
    /// Why its last fetch gave no rendering.
    pub(crate) failed_fetch: Option<Box<Failure>>,
    pub(crate) losses: Losses,
    /// Its writes that are not staged yet. The mutex is also the node's lock, which is held while it
    /// is opened, closed or changed.
    pub(crate) pending: Arc<tokio::sync::Mutex<Pending>>,
}

impl Node {
    pub(crate) fn is_open(&self) -> bool {
        self.readers + self.writers > 0
    }

    pub(crate) fn directory(&mut self) -> &mut Directory {
        self.directory.get_or_insert_default()
    }

    /// What it has as a directory, if anything.
    pub(crate) fn as_directory(&self) -> Option<&Directory> {
        self.directory.as_deref()
    }

    /// Whether the mount answers for its name by itself.
    pub(crate) fn is_mounts_own(&self) -> bool {
        self.is_anchor || self.special.is_some()
    }

    /// How much longer what it has may be relied on.
    pub(crate) fn trusted_for(&self) -> Duration {
        match self.confirmed {
            Some(_) if self.is_open() || self.queued > 0 => FRESH,
            Some(time) => FRESH.saturating_sub(time.elapsed()),
            None => Duration::ZERO,
        }
    }

    pub(crate) fn is_only_read(&self) -> bool {
        self.readers > 0 && self.writers == 0
    }

    /// Whether its size is known only once all of it has been fetched.
    pub(crate) fn is_rendered(&self) -> bool {
        self.stat.is_file() && self.stat.size.is_none()
    }

    pub(crate) fn is_writable_view(&self) -> bool {
        self.view == Some(View::Added { writable: true })
    }

    pub(crate) fn any_handle(&self) -> Option<&String> {
        self.handle.as_ref().or(self.held.as_ref())
    }

    /// Whether its readers can do without the handle for writing.
    pub(crate) fn is_held_for_readers(&self) -> bool {
        self.readers == 0 || self.held.is_some()
    }

    pub(crate) fn is_named(&self) -> bool {
        !self.names.is_empty()
    }

    pub(crate) fn parent(&self) -> Ino {
        self.names.first().map_or(ROOT, |(parent, _)| *parent)
    }

    pub(crate) fn is_touched_since(&self, time: Instant) -> bool {
        self.touched.is_some_and(|touched| touched >= time)
    }

    /// Whether it has changes that an answer which was asked for at this time may lack.
    fn is_ahead_of(&self, asked: Instant) -> bool {
        let is_newer = self.confirmed.is_some_and(|confirmed| confirmed > asked);
        if self.is_touched_since(asked) || self.queued > 0 || is_newer {
            return true;
        }
        match self.pending.try_lock() {
            Ok(pending) => !pending.is_empty(),
            // Whoever holds the lock may be changing it.
            Err(_) => true,
        }
    }

    /// Whether it stands for one file, known by its id, and not for whatever has its name.
    fn is_pinned(&self) -> bool {
        (self.is_open() && self.any_handle().is_some()) || self.names.len() > 1
    }

    /// Whether what is now at its name can go on as this node.
    pub(crate) fn fits(&self, stat: &Stat) -> bool {
        if self.stat.kind != stat.kind {
            return false;
        }
        if self.is_pinned() && self.stat.id != stat.id {
            return false;
        }
        if !self.is_only_read() {
            return true;
        }
        // Its readers must go on seeing the content that they have opened.
        let is_rendering_outdated =
            self.rendering.upgrade().is_some_and(|rendering| !rendering.is_current(stat));
        self.stat.version == stat.version && !is_rendering_outdated
    }

    /// Takes what the data plane says of it.
    pub(crate) fn learn(&mut self, stat: Stat) {
        self.note_successor(&stat);
        if stat.version != self.stat.version {
            self.edition += 1;
        }
        self.stat = stat;
    }

    /// Takes the result of a change that this mount made.
    pub(crate) fn changed(&mut self, stat: Stat) {
        self.learn(stat);
        self.touched = Some(Instant::now());
    }
}

pub(crate) struct Nodes {
    all: HashMap<Ino, Node>,
    /// The nodes of files with several names, by the data plane's id.
    linked: HashMap<u64, Ino>,
    spares: VecDeque<Ino>,
    /// The nodes that have been confirmed lately, and the directories that have their entries.
    trusted: HashSet<Ino>,
    listed: HashSet<Ino>,
    /// When all that was known was last declared void.
    distrusted: Option<Instant>,
}

impl Nodes {
    pub(crate) fn new(stat: Stat) -> Self {
        let all = HashMap::from([(ROOT, Node { stat, lookups: 1, ..Node::default() })]);
        Self {
            all,
            linked: HashMap::new(),
            spares: VecDeque::new(),
            trusted: HashSet::new(),
            listed: HashSet::new(),
            distrusted: None,
        }
    }

    pub(crate) fn is_distrusted_since(&self, time: Instant) -> bool {
        self.distrusted.is_some_and(|distrusted| distrusted >= time)
    }

    /// Notes that a node is as the data plane had it at a time.
    pub(crate) fn confirm(&mut self, ino: Ino, time: Instant) {
        if !self.is_distrusted_since(time)
            && let Some(node) = self.all.get_mut(&ino)
        {
            node.confirmed = node.confirmed.max(Some(time));
            self.trusted.insert(ino);
        }
    }

    /// Keeps the entries that a directory had at a time, unless it may have changed since.
    pub(crate) fn keep_entries(
        &mut self,
        ino: Ino,
        names: BTreeMap<String, Stat>,
        asked: Instant,
    ) -> Result<()> {
        if !self.is_distrusted_since(asked) && !self.get(ino)?.is_touched_since(asked) {
            self.get(ino)?.directory().keep(names, asked);
            self.listed.insert(ino);
        }
        Ok(())
    }

    /// Drops the entries that are `unwanted` of every directory.
    pub(crate) fn drop_entries(&mut self, unwanted: impl Fn(&Entries) -> bool) {
        self.listed.retain(|ino| {
            let Some(node) = self.all.get_mut(ino) else { return false };
            let entries = &mut node.directory().entries;
            entries.take_if(|entries| unwanted(entries));
            entries.is_some()
        });
    }

    /// Lets go of what has grown too old to rely on.
    pub(crate) fn drop_old(&mut self) {
        self.drop_entries(|entries| entries.asked.elapsed() > FRESH);
        // The kernel may have been given a whole lifetime just before the node's own ended.
        let is_recent = |node: &Node| {
            node.is_open()
                || node.confirmed.max(node.touched).is_some_and(|it| it.elapsed() < 3 * FRESH)
        };
        self.trusted.retain(|ino| self.all.get(ino).is_some_and(is_recent));
    }

    /// Declares all that is known void, and gives what the kernel must be told to forget.
    pub(crate) fn distrust_all(&mut self) -> Vec<Trusted> {
        self.distrusted = Some(Instant::now());
        self.trusted.extend(&self.listed);
        self.drop_entries(|_| true);
        let mut all = Vec::new();
        for ino in std::mem::take(&mut self.trusted) {
            let Some(node) = self.all.get_mut(&ino) else { continue };
            node.confirmed = None;
            let names = if node.is_mounts_own() { Vec::new() } else { node.names.clone() };
            all.push(Trusted { ino, names, is_directory: node.stat.is_dir() });
        }
        all
    }

    pub(crate) fn get(&mut self, ino: Ino) -> Result<&mut Node> {
        self.all.get_mut(&ino).ok_or(Errno::Stale.into())
    }

    pub(crate) fn child(&self, parent: Ino, name: &str) -> Option<Ino> {
        self.all.get(&parent)?.children.get(name).copied()
    }

    /// Its path in the workspace. It is `ESTALE` if it has none.
    pub(crate) fn path(&self, mut ino: Ino) -> Result<String> {
        let mut names = Vec::new();
        while ino != ROOT {
            let (parent, name) =
                self.all.get(&ino).and_then(|node| node.names.first()).ok_or(Errno::Stale)?;
            if names.len() > path::MAX_PATH {
                return Err(Errno::NameTooLong.into());
            }
            names.push(name.as_str());
            ino = *parent;
        }
        names.reverse();
        Ok(format!("/{}", names.join("/")))
    }

    /// How the data plane knows it: by its handle if it has one.
    pub(crate) fn destination(&mut self, ino: Ino) -> Result<Destination> {
        match self.get(ino)?.any_handle().cloned() {
            Some(handle) => Ok(Destination::Handle(handle)),
            None => self.path(ino).map(Destination::Path),
        }
    }

    /// The node for what the data plane has said is at a name. The kernel is taken to know it now.
    pub(crate) fn enter(
        &mut self,
        (parent, name): (Ino, &str),
        (stat, view): (Stat, Option<View>),
        asked: Instant,
    ) -> Result<Ino> {
        if let Some(ino) = self.own_child(parent, name) {
            self.recall(ino)?;
            return Ok(ino);
        }
        let suits = |ino: &Ino| {
            let Some(node) = self.all.get(ino) else { return false };
            node.view == view && (node.is_ahead_of(asked) || node.fits(&stat))
        };
        let by_id = self.hard_linked(&stat).filter(suits);
        let by_name = self.child(parent, name).filter(suits);
        let ino = match by_id.or(by_name) {
            Some(ino) => {
                let node = self.get(ino)?;
                if !node.is_ahead_of(asked) {
                    node.learn(stat);
                }
                ino
            }
            None => self.insert(stat, view),
        };
        self.name(ino, parent, name)?;
        self.confirm(ino, asked);
        self.recall(ino)?;
        Ok(ino)
    }

    /// The node that a file with several names already has, under any of them.
    fn hard_linked(&self, stat: &Stat) -> Option<Ino> {
        if stat.links <= 1 || stat.is_dir() {
            return None;
        }
        let ino = *self.linked.get(&stat.id)?;
        let is_same_file = self.all.get(&ino)?.stat.id == stat.id;
        is_same_file.then_some(ino)
    }

    /// Notes that the kernel is given a node once more.
    pub(crate) fn recall(&mut self, ino: Ino) -> Result<()> {
        let node = self.get(ino)?;
        node.lookups += 1;
        let Stat { id, links, .. } = node.stat;
        if links > 1 && !node.stat.is_dir() {
            self.linked.insert(id, ino);
        }
        Ok(())
    }

    /// The nodes at or below `top` that are known by their ids.
    pub(crate) fn pinned_within(&self, top: Ino) -> Vec<Ino> {
        let mut pinned = Vec::new();
        let mut unvisited = vec![top];
        while let Some(ino) = unvisited.pop() {
            let Some(node) = self.all.get(&ino) else { continue };
            if node.stat.is_dir() {
                unvisited.extend(node.children.values());
            } else if node.is_pinned() || node.stat.links > 1 {
                pinned.push(ino);
            }
        }
        pinned
    }

    /// Notes that the data plane has given a node's file another id.
    pub(crate) fn renumber(&mut self, ino: Ino, id: u64) {
        let Some(node) = self.all.get_mut(&ino) else { return };
        let old_id = std::mem::replace(&mut node.stat.id, id);
        if self.linked.get(&old_id) == Some(&ino) {
            self.linked.remove(&old_id);
            self.linked.insert(id, ino);
        }
    }

    fn insert(&mut self, stat: Stat, view: Option<View>) -> Ino {
        // A file that the data plane has yet to hear of has no id.
        let mut ino = if stat.id == 0 { fastrand::u64(..) } else { stat.id };
        while ino <= ROOT || self.all.contains_key(&ino) {
            // A step of Knuth's generator, which visits every number.
            ino =
                ino.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        }
        self.all.insert(ino, Node { stat, view, ..Node::default() });
        ino
    }

    /// Gives a node a name. Any other node that has this name loses it.
    pub(crate) fn name(&mut self, ino: Ino, parent: Ino, name: &str) -> Result<()> {
        if self.child(parent, name) != Some(ino) {
            self.unname(parent, name);
            self.get(parent)?.children.insert(name.to_owned(), ino);
            self.get(ino)?.names.insert(0, (parent, name.to_owned()));
            return Ok(());
        }
        let names = &mut self.get(ino)?.names;
        if let Some(index) =
            names.iter().position(|(directory, own)| *directory == parent && own == name)
        {
            names.swap(0, index);
        }
        Ok(())
    }

    pub(crate) fn unname(&mut self, parent: Ino, name: &str) {
        let Some(directory) = self.all.get_mut(&parent) else { return };
        let Some(ino) = directory.children.remove(name) else { return };
        if let Some(node) = self.all.get_mut(&ino) {
            node.names.retain(|(directory, own)| *directory != parent || own != name);
        }
    }

    /// Takes from a node the name that has proved out of date, and gives the error for the kernel.
    pub(crate) fn disown(&mut self, ino: Ino) -> Error {
        if self.all.get(&ino).is_some_and(Node::is_mounts_own) {
            return Errno::ReadOnly.into();
        }
        if let Some(node) = self.all.get(&ino)
            && let Some((parent, name)) = node.names.first().cloned()
        {
            self.unname(parent, &name);
            if let Ok(parent) = self.get(parent) {
                parent.directory().entries = None;
            }
        }
        Errno::Stale.into()
    }

    /// Notes that this mount has changed a node, or a directory's entries.
    pub(crate) fn touch(&mut self, ino: Ino) {
        if let Some(node) = self.all.get_mut(&ino) {
            node.touched = Some(Instant::now());
        }
    }

    /// Notes that this mount has put a node at a name, or with `None` has removed that name.
    pub(crate) fn set_entry(&mut self, parent: Ino, name: &str, ino: Option<Ino>) {
        let stat = ino.and_then(|ino| Some(self.all.get(&ino)?.stat.clone()));
        if let Some(directory) = self.all.get_mut(&parent) {
            directory.directory().set(name, stat);
        }
        self.touch(parent);
    }

    pub(crate) fn forget(&mut self, ino: Ino, count: u64) {
        if ino == ROOT {
            return;
        }
        let Some(node) = self.all.get_mut(&ino) else { return };
        node.lookups = node.lookups.saturating_sub(count);
        if node.lookups == 0 {
            node.cached = None;
            self.spares.push_back(ino);
        }
        if self.spares.len() > MAX_SPARES
            && let Some(oldest) = self.spares.pop_front()
        {
            self.drop_if_unused(oldest);
        }
    }

    fn drop_if_unused(&mut self, ino: Ino) {
        let Some(node) = self.all.get(&ino) else { return };
        if node.lookups > 0 || node.queued > 0 {
            return;
        }
        let children = node.children.keys().map(|name| (ino, name.clone()));
        let names: Vec<_> = children.chain(node.names.clone()).collect();
        for (parent, name) in names {
            self.unname(parent, &name);
        }
        if let Some(node) = self.all.remove(&ino)
            && self.linked.get(&node.stat.id) == Some(&ino)
        {
            self.linked.remove(&node.stat.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use mirage_sdk::Kind;

    use super::*;

    fn enter(nodes: &mut Nodes, name: &str, id: u64, version: &str) -> Ino {
        let stat = Stat { id, version: Some(version.into()), ..Stat::of(Kind::File) };
        nodes.enter((ROOT, name), (stat, None), Instant::now()).unwrap()
    }

    #[test]
    fn a_number_outlasts_a_new_id_and_is_never_shared() {
        let mut nodes = Nodes::new(Stat::of(Kind::Directory));
        assert_eq!(enter(&mut nodes, "a", 7, "staged"), 7);
        nodes.forget(7, 1);
        assert_eq!(enter(&mut nodes, "a", 8, "published"), 7);
        assert_ne!(enter(&mut nodes, "b", 7, "other"), 7);
    }

    #[test]
    fn a_reader_keeps_its_node_when_the_name_moves_on() {
        let mut nodes = Nodes::new(Stat::of(Kind::Directory));
        let old = enter(&mut nodes, "a", 7, "one");
        nodes.get(old).unwrap().readers = 1;
        assert_ne!(enter(&mut nodes, "a", 7, "two"), old);
        assert_eq!(nodes.get(old).unwrap().stat.version.as_deref(), Some("one"));
    }

    #[test]
    fn forgotten_nodes_are_bounded() {
        let mut nodes = Nodes::new(Stat::of(Kind::Directory));
        for id in 2..MAX_SPARES as u64 + 100 {
            let ino = enter(&mut nodes, &id.to_string(), id, "");
            nodes.forget(ino, 1);
        }
        assert_eq!(nodes.all.len(), MAX_SPARES + 1);
        assert_eq!(nodes.get(ROOT).unwrap().children.len(), MAX_SPARES);
    }
}
