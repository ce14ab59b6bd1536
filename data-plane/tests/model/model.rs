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
    clock: u64,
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
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Staged {
    base: Version,
    file: Option<File>,
    moved_to: Option<u64>,
}

type Overlay = BTreeMap<Path, Staged>;

#[derive(Clone, Default)]
pub struct Workspace {
    staged: Overlay,
    first_read: BTreeMap<Path, u64>,
    /// The overlay before each step, and how many paths had been published by then.
    steps: Vec<(Overlay, Overlay, usize)>,
    snapshots: Vec<(Overlay, usize)>,
    published: Vec<(Path, Version)>,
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
        if let (None, Some(version)) = (self.staged.get(path), source.version(path)) {
            self.first_read.entry(path).or_insert(version);
        }
        self.peek(source, path)
    }

    /// Runs one call, as a step for undo if it changes anything.
    pub fn step<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.staged.clone();
        let answer = call(self);
        self.staged.retain(|_, staged| staged.file.is_some() || staged.base.is_some());
        if before != self.staged {
            self.steps.push((before, self.staged.clone(), self.published.len()));
        }
        answer
    }

    fn stage(&mut self, source: &Source, path: Path, is_blind: bool) -> &mut Staged {
        let base = self.first_read.get(path).copied().filter(|_| is_blind).or(source.version(path));
        self.staged.entry(path).or_insert(Staged { base, ..Staged::default() })
    }

    pub fn write(&mut self, source: &mut Source, path: Path, text: String, is_blind: bool) {
        let (written, staged) = (source.tick(), self.stage(source, path, is_blind));
        let (id, origin) =
            staged.file.as_ref().map_or((written, None), |file| (file.id, file.origin));
        staged.file = Some(File { id, text, written, untouched: None, origin });
    }

    pub fn remove(&mut self, source: &Source, path: Path) {
        self.stage(source, path, true).file = None;
    }

    pub fn rename(&mut self, source: &mut Source, from: Path, to: Path) {
        let (text, id, untouched) =
            (self.peek(source, from).unwrap(), source.tick(), source.version(from));
        source.lent.extend(untouched.filter(|_| !self.staged.contains_key(from)));
        let old = self.stage(source, from, false);
        let mut file =
            old.file.take().unwrap_or(File { id, text, written: 0, untouched, origin: None });
        old.moved_to.get_or_insert(file.id);
        let (had_base, new) = (old.base.is_some(), self.stage(source, to, true));
        if file.origin == Some(to) {
            (file.origin, new.moved_to) = (None, None);
            if file.untouched.is_some() && file.untouched == new.base {
                self.staged.remove(to);
                return;
            }
        } else if had_base {
            file.origin.get_or_insert(from);
        }
        new.file = Some(file);
    }

    /// Returns the paths that are still staged.
    pub fn sync(&mut self, source: &mut Source, resolution: Resolution) -> Vec<Path> {
        for path in self.publish(source) {
            match resolution {
                Resolution::Ours => self.staged.get_mut(path).unwrap().base = source.version(path),
                Resolution::Theirs => self.step(|this| this.discard(path)),
                _ => {}
            }
        }
        self.publish(source);
        self.staged.keys().copied().filter(|path| is_published(path)).collect()
    }

    /// Returns the paths in conflict.
    fn publish(&mut self, source: &mut Source) -> Vec<Path> {
        let mut changes: Vec<_> =
            self.staged.clone().into_iter().filter(|(path, _)| is_published(path)).collect();
        changes.sort_by_key(|(_, staged)| staged.file.is_none());
        let mut conflicts = Vec::new();
        for (path, Staged { base, file, moved_to }) in changes {
            let is_destination = |(path, other): (&Path, &Staged)| {
                is_published(path)
                    && other.file.as_ref().is_some_and(|file| Some(file.id) == moved_to)
            };
            if file.is_none() && self.staged.iter().any(is_destination) {
                continue;
            }
            let has_it =
                source.files.get(path).map(|file| &file.1) == file.as_ref().map(|file| &file.text);
            match &file {
                _ if source.version(path) != base && has_it => {}
                _ if source.version(path) != base => {
                    conflicts.push(path);
                    continue;
                }
                Some(file) => drop(source.put(path, file.text.clone())),
                None => drop(source.files.remove(path)),
            }
            source.lent.extend(file.and_then(|file| file.untouched).and(source.version(path)));
            self.staged.remove(path);
            self.first_read.remove(path);
            self.published.push((path, source.version(path)));
        }
        conflicts
    }

    fn discard(&mut self, path: Path) {
        let Some(staged) = self.staged.remove(path) else { return };
        self.first_read.remove(path);
        if let Some(File { id, origin: Some(origin), .. }) = staged.file
            && self
                .staged
                .get(origin)
                .is_some_and(|left| left.file.is_none() && left.moved_to == Some(id))
        {
            self.discard(origin);
        }
    }

    pub fn reset(&mut self) {
        self.staged.retain(|path, _| !is_published(path));
        self.refresh();
    }

    pub fn refresh(&mut self) {
        self.first_read.clear();
    }

    pub fn fork(&self) -> Self {
        Self { staged: self.staged.clone(), first_read: self.first_read.clone(), ..Self::default() }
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
            self.staged.entry(path).and_modify(|staged| staged.base = *version);
        }
    }

    pub fn next_undo(&self) -> Undo {
        let Some((before, after, published)) = self.steps.last() else { return Undo::Nothing };
        let (touched, since) = (differences(before, after), &self.published[*published..]);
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
    }
}
