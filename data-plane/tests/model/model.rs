//! What docs/semantics.md promises about versions and history, on plain maps that are copied whole.

use std::collections::{BTreeMap, BTreeSet};

use mirage_sdk::Resolution;

type Path = &'static str;
type Version = Option<u64>;

/// The mounted directory.
#[derive(Default)]
pub struct Source {
    pub files: BTreeMap<Path, (u64, String)>,
    /// The versions that a moved file may refer to.
    pub lent: BTreeSet<u64>,
    /// What every workspace has published, in order.
    publications: Vec<Publication>,
    clock: u64,
}

/// Tells one state of a change from all others: its file, and when that was last written.
type Mark = Option<(u64, u64)>;

#[derive(Clone)]
struct Publication {
    /// When its workspace was forked, which tells workspaces apart.
    by: u64,
    path: Path,
    mark: Mark,
    before: Version,
    after: Version,
}

impl Source {
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn put(&mut self, path: Path, text: String) -> u64 {
        let version = self.tick();
        self.files.insert(path, (version, text));
        version
    }

    pub fn version(&self, path: Path) -> Version {
        self.files.get(path).map(|file| file.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct File {
    id: u64,
    text: String,
    /// When it was last written.
    written: u64,
    /// The source's version that it was moved from, if it has not been written since.
    untouched: Version,
    origin: Option<Path>,
    /// The calls that have written it.
    writers: BTreeSet<u64>,
}

impl File {
    fn new(id: u64) -> Self {
        Self {
            id,
            text: String::new(),
            written: 0,
            untouched: None,
            origin: None,
            writers: BTreeSet::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Staged {
    base: Version,
    file: Option<File>,
    moved_to: Option<u64>,
    /// Whether the source had a file here when this was staged.
    hides: bool,
    /// What was known before the version that this built on.
    known_before: Option<Version>,
    /// The calls that deleted the base.
    deleters: BTreeSet<u64>,
    /// A fork has taken an inherited file from here, which its parent may yet publish.
    is_shared: bool,
}

impl Staged {
    fn mark(&self) -> Mark {
        self.file.as_ref().map(|file| (file.id, file.written))
    }

    fn is_change(&self) -> bool {
        self.file.is_some() || self.base.is_some() || self.hides
    }

    fn rebase(&mut self, base: Version) {
        self.base = base;
        self.known_before = None;
        self.is_shared = false;
    }
}

type Overlay = BTreeMap<Path, Staged>;

#[derive(Clone, Default)]
pub struct Workspace {
    staged: Overlay,
    /// The first version that was read, the one that was published, or that there was none.
    known: BTreeMap<Path, Version>,
    /// The paths at which a sync has left bytes that were never read. The next read replaces what is known.
    unread: BTreeSet<Path>,
    /// The overlay before each step, and how many paths had been published by then.
    steps: Vec<(Overlay, Overlay, usize)>,
    snapshots: Vec<(Overlay, usize)>,
    published: Vec<(Path, Version)>,
    /// When it was forked, or 0.
    forked: u64,
    /// What it and each of its ancestors inherited, the latest first, and the paths dropped since.
    starts: Vec<(Overlay, BTreeSet<Path>)>,
}

/// What an undo must do.
#[derive(Debug, PartialEq)]
pub enum Undo {
    Nothing,
    Revert,
    Refuse,
    /// Other paths have been published since, which a moved file may have needed.
    RevertOrRefuse,
}

fn is_published(path: Path) -> bool {
    path.starts_with("/m/")
}

fn differences(a: &Overlay, b: &Overlay) -> BTreeSet<Path> {
    a.keys().chain(b.keys()).copied().filter(|path| a.get(path) != b.get(path)).collect()
}

impl Workspace {
    pub fn peek(&self, source: &Source, path: Path) -> Option<String> {
        match self.staged.get(path) {
            Some(staged) => staged.file.as_ref().map(|file| file.text.clone()),
            None => source.files.get(path).map(|file| file.1.clone()),
        }
    }

    pub fn read(&mut self, source: &Source, path: Path) -> Option<String> {
        if !self.staged.contains_key(path) {
            self.learn(path, source.version(path));
        }
        self.peek(source, path)
    }

    /// Looks at a path without reading it, which tells only that it is absent.
    pub fn stat(&mut self, source: &Source, path: Path) -> Option<String> {
        self.peek(source, path).or_else(|| self.read(source, path))
    }

    fn learn(&mut self, path: Path, version: Version) {
        if self.unread.remove(path) {
            self.known.remove(path);
        }
        if is_published(path) {
            self.known.entry(path).or_insert(version);
        }
    }

    fn note_unread(&mut self, path: Path, known: Version) {
        self.known.insert(path, known);
        self.unread.insert(path);
    }

    /// What was known before the version that a path's change built on, if that still counts.
    fn known_before(&self, path: Path) -> Option<Version> {
        self.staged[path].known_before.filter(|before| self.known.get(path) == Some(before))
    }

    /// Runs one call, as a step for undo if it changes anything.
    pub fn step<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.staged.clone();
        let answer = call(self);
        self.staged.retain(|_, staged| staged.is_change() || staged.is_shared);
        self.note_dropped();
        if before != self.staged {
            self.steps.push((before, self.staged.clone(), self.published.len()));
        }
        answer
    }

    fn note_dropped(&mut self) {
        for (start, dropped) in &mut self.starts {
            dropped.extend(start.keys().filter(|path| !self.staged.contains_key(*path)));
        }
    }

    /// Notes that the file at a path is about to lose that name.
    fn unname(&mut self, path: Path) {
        let Some(staged) = self.staged.get_mut(path).filter(|_| is_published(path)) else { return };
        staged.is_shared |= staged.file.as_ref().is_some_and(|file| file.id < self.forked);
    }

    /// Takes in what others have published of the changes that it has inherited.
    fn catch_up(&mut self, source: &Source) {
        for Publication { by, path, mark, before, after } in source.publications.clone() {
            let Some(present) = self.staged.get_mut(path).filter(|_| by != self.forked) else {
                continue;
            };
            let is_inherited = |(start, dropped): &(Overlay, BTreeSet<Path>)| {
                start.get(path).is_some_and(|it| it.mark() == mark && it.base == before)
                    && (present.mark() == mark || !dropped.contains(path))
            };
            if present.base != before || !self.starts.iter().any(is_inherited) {
                continue;
            }
            present.rebase(after);
            present.hides = after.is_some();
            if present.mark() == mark || !present.is_change() {
                self.staged.remove(path);
            }
            self.note_published(path, after);
        }
    }

    fn stage(&mut self, source: &Source, path: Path, is_blind: bool) -> &mut Staged {
        if self.staged.contains_key(path) && is_blind {
            self.fall_back(path);
        }
        let current = source.version(path);
        let mut staged = Staged { base: current, hides: current.is_some(), ..Staged::default() };
        match self.known.get(path).copied().filter(|known| *known != current) {
            Some(known) if is_blind => staged.base = known,
            known => staged.known_before = known.filter(|_| current.is_some()),
        }
        self.staged.entry(path).or_insert(staged)
    }

    /// The bytes that a path's change built on are thrown away.
    fn fall_back(&mut self, path: Path) {
        let staged = self.staged.get_mut(path).unwrap();
        if let Some(before) = staged.known_before.take()
            && self.known.get(path) == Some(&before)
        {
            staged.rebase(before);
        }
    }

    /// The old name of a moved file, until the move is published.
    fn left_behind(&self, file: &File) -> Option<Path> {
        let is_left = |staged: &Staged| staged.moved_to == Some(file.id);
        file.origin.filter(|origin| self.staged.get(origin).is_some_and(is_left))
    }

    /// A file will not be published, so its old name is deleted outright.
    fn abandon(&mut self, file: Option<&File>, call: u64) {
        if let Some(origin) = file.and_then(|file| self.left_behind(file)) {
            self.fall_back(origin);
            self.staged.get_mut(origin).unwrap().deleters.insert(call);
        }
    }

    fn bury(&mut self, path: Path, call: u64) {
        let staged = self.staged.get_mut(path).unwrap();
        staged.deleters.insert(call);
        if staged.base.is_none() && !staged.hides {
            self.learn(path, None);
        }
    }

    pub fn write(&mut self, source: &mut Source, path: Path, text: String, is_blind: bool) {
        let call = source.tick();
        let old = self.stage(source, path, is_blind).file.take();
        if let Some(origin) = old.as_ref().and_then(|file| self.left_behind(file))
            && is_blind
        {
            self.fall_back(origin);
        }
        let mut file = old.unwrap_or(File::new(call));
        file.text = text;
        file.written = call;
        file.untouched = None;
        file.writers.extend(is_published(path).then_some(call));
        self.staged.get_mut(path).unwrap().file = Some(file);
    }

    pub fn remove(&mut self, source: &mut Source, path: Path) {
        let call = source.tick();
        self.unname(path);
        let file = self.stage(source, path, true).file.take();
        self.abandon(file.as_ref(), call);
        self.bury(path, call);
    }

    pub fn rename(&mut self, source: &mut Source, from: Path, to: Path) {
        let call = source.tick();
        let text = self.peek(source, from).unwrap();
        let untouched = source.version(from);
        source.lent.extend(untouched.filter(|_| !self.staged.contains_key(from)));
        let staged_file = self.staged.get(from).and_then(|staged| staged.file.clone());
        let mut file = staged_file.unwrap_or(File { text, untouched, ..File::new(call) });
        let is_back = file.origin == Some(to);
        let is_blind = !(is_back && self.staged.contains_key(to));
        let replaced = self.stage(source, to, is_blind).file.take();
        self.abandon(replaced.as_ref(), call);

        let had_base = self.staged.get(from).map_or(untouched, |staged| staged.base).is_some();
        let new = self.staged.get_mut(to).unwrap();
        if is_back {
            file.origin = None;
            new.moved_to = None;
        } else if had_base {
            file.origin.get_or_insert(from);
        }
        let is_as_it_was = is_back && file.untouched.is_some() && file.untouched == new.base;
        if is_published(to) {
            file.writers.insert(call);
        } else {
            self.abandon(Some(&file), call);
        }
        self.unname(from);
        let old = self.stage(source, from, !is_published(to));
        old.file = None;
        old.moved_to.get_or_insert(file.id);
        self.bury(from, call);
        self.staged.get_mut(to).unwrap().file = Some(file);
        if is_as_it_was {
            self.staged.remove(to);
        }
    }

    /// Returns the paths that are still staged.
    pub fn sync(&mut self, source: &mut Source, resolution: Resolution) -> Vec<Path> {
        self.catch_up(source);
        let mut tried = BTreeSet::new();
        let mut conflicts = BTreeMap::new();
        loop {
            self.publish(source, &mut conflicts);
            let fresh: Vec<_> = conflicts.extract_if(.., |path, _| tried.insert(*path)).collect();
            if fresh.is_empty() || resolution == Resolution::Report {
                break;
            }
            if resolution == Resolution::Theirs {
                let mut kept = Vec::new();
                for &(path, changed) in &fresh {
                    if path == changed && source.version(path).is_some() {
                        kept.push((path, self.staged[path].base));
                    }
                }
                self.step(|this| this.discard_all(fresh.iter().map(|(path, _)| *path)));
                kept.into_iter().for_each(|(path, base)| self.note_unread(path, base));
                continue;
            }
            for (_, changed) in fresh {
                self.staged.get_mut(changed).unwrap().rebase(source.version(changed));
            }
        }
        self.note_dropped();
        self.changed_paths()
    }

    fn changed_paths(&self) -> Vec<Path> {
        let changes = self.staged.iter().filter(|(path, it)| is_published(path) && it.is_change());
        changes.map(|(path, _)| *path).collect()
    }

    /// Where a path's base was moved to, if that is still to be published.
    fn destination(&self, path: Path) -> Option<Path> {
        let moved_to = self.staged.get(path)?.moved_to?;
        let has_it = |staged: &Staged| staged.file.as_ref().is_some_and(|file| file.id == moved_to);
        let mut others = self.staged.iter().filter(|(to, _)| **to != path && is_published(to));
        others.find(|(_, staged)| has_it(staged)).map(|(to, _)| *to)
    }

    /// Publishes what it can. Adds each path in conflict, with the path that the source has changed.
    fn publish(&mut self, source: &mut Source, conflicts: &mut BTreeMap<Path, Path>) {
        let mut due = self.changed_paths();
        due.retain(|path| !conflicts.contains_key(path));
        let (mut writes, deletes): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|path| self.staged[path].file.is_some());
        writes.retain(|path| {
            let file = self.staged[path].file.as_ref().unwrap();
            let Some(origin) = self.left_behind(file) else { return true };
            let base = self.staged[origin].base;
            let now = source.version(origin);
            let stands = base.is_none() || now == base || (now.is_some() && now == file.untouched);
            conflicts.extend((!stands).then_some((*path, origin)));
            stands
        });
        let mut arrived = BTreeSet::new();
        while !writes.is_empty() {
            let is_free =
                |path: &Path| self.destination(path).is_none_or(|to| !writes.contains(&to));
            let (mut ready, mut waiting): (Vec<_>, Vec<_>) =
                writes.iter().copied().partition(is_free);
            if ready.is_empty() {
                ready = std::mem::take(&mut waiting);
            } else {
                ready.retain(|path| self.destination(path).is_none());
            }
            for path in ready {
                let file = self.staged[path].file.clone().unwrap();
                if source.version(path) != self.staged[path].base {
                    conflicts.insert(path, path);
                    continue;
                }
                let mut names = [path].into_iter().chain(self.left_behind(&file));
                let known_before = names.find_map(|name| self.known_before(name));
                let version = source.put(path, file.text);
                source.lent.extend(file.untouched.and(Some(version)));
                arrived.insert(file.id);
                self.settle(source, path, Some(version));
                if let Some(known) = known_before {
                    self.note_unread(path, known);
                }
            }
            writes = waiting;
        }
        for path in deletes {
            let Staged { base, moved_to, ref deleters, .. } = self.staged[path];
            let is_its_write = |(other, staged): (&Path, &Staged)| {
                let file = staged.file.as_ref().filter(|_| is_published(other));
                file.is_some_and(|file| !file.writers.is_disjoint(deleters))
            };
            let has_arrived = moved_to.is_some_and(|id| arrived.contains(&id));
            if self.destination(path).is_some()
                || (!has_arrived && self.staged.iter().any(is_its_write))
            {
                continue;
            }
            if source.version(path).is_some() && source.version(path) != base {
                conflicts.insert(path, path);
                continue;
            }
            source.files.remove(path);
            self.settle(source, path, None);
        }
    }

    fn settle(&mut self, source: &mut Source, path: Path, after: Version) {
        let staged = self.staged.remove(path).unwrap();
        let before = staged.base;
        source.publications.push(Publication {
            by: self.forked,
            path,
            mark: staged.mark(),
            before,
            after,
        });
        self.note_published(path, after);
    }

    fn note_published(&mut self, path: Path, version: Version) {
        self.known.insert(path, version);
        self.unread.remove(path);
        self.published.push((path, version));
    }

    /// Drops changes, and the deletes of the calls that wrote them.
    fn discard_all(&mut self, paths: impl Iterator<Item = Path>) {
        let mut calls = BTreeSet::new();
        for path in paths {
            let file = self.staged.get(path).and_then(|staged| staged.file.as_ref());
            calls.extend(file.iter().flat_map(|file| &file.writers).copied());
            self.discard(path);
        }
        for (path, staged) in self.staged.clone() {
            let has_waited = staged.file.is_none() && !staged.deleters.is_disjoint(&calls);
            if has_waited && is_published(path) && self.destination(path).is_none() {
                self.discard(path);
            }
        }
    }

    fn discard(&mut self, path: Path) {
        let Some(staged) = self.staged.remove(path) else { return };
        self.known.remove(path);
        self.unread.remove(path);
        let Some(origin) = staged.file.and_then(|file| self.left_behind(&file)) else { return };
        self.fall_back(origin);
        let left = self.staged.get_mut(origin).unwrap();
        if left.file.is_none() {
            self.discard(origin);
        } else {
            // What was written there took the name for free.
            left.rebase(None);
            left.moved_to = None;
        }
    }

    pub fn reset(&mut self) {
        self.staged.retain(|path, _| !is_published(path));
        self.refresh();
    }

    pub fn refresh(&mut self) {
        self.known.clear();
        self.unread.clear();
    }

    pub fn fork(&self, source: &mut Source) -> Self {
        let start = (self.staged.clone(), BTreeSet::new());
        Self {
            forked: source.tick(),
            starts: [vec![start], self.starts.clone()].concat(),
            staged: self.staged.clone(),
            known: self.known.clone(),
            unread: self.unread.clone(),
            ..Self::default()
        }
    }

    /// Returns the snapshot's number.
    pub fn snapshot(&mut self) -> usize {
        self.snapshots.push((self.staged.clone(), self.published.len()));
        self.snapshots.len() - 1
    }

    pub fn snapshots(&self) -> usize {
        self.snapshots.len()
    }

    pub fn restore(&mut self, number: usize) {
        let (overlay, published) = &self.snapshots[number];
        self.staged = overlay.clone();
        for (path, version) in &self.published[*published..] {
            let base = if self.unread.contains(path) { self.known[path] } else { *version };
            self.staged.entry(path).and_modify(|staged| {
                staged.rebase(base);
                staged.hides = false;
            });
        }
    }

    pub fn next_undo(&self) -> Undo {
        let Some((before, after, published)) = self.steps.last() else { return Undo::Nothing };
        let touched = differences(before, after);
        let since = &self.published[*published..];
        match since {
            [] => Undo::Revert,
            _ if since.iter().any(|(path, _)| touched.contains(path)) => Undo::Refuse,
            _ => Undo::RevertOrRefuse,
        }
    }

    pub fn undo(&mut self) {
        let (before, after, _) = self.steps.pop().unwrap();
        for path in differences(&before, &after) {
            self.staged.remove(path);
            self.staged.extend(before.get(path).map(|staged| (path, staged.clone())));
        }
        self.note_dropped();
    }
}
