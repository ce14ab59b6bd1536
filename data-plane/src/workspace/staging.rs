//! The moves that every mutation is made of: choosing a base, and making, naming and dropping inodes.

use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};

use super::{
    Flow, Mount, Step,
    resolve::{Node, Place},
};
use crate::store::{Base, Content, Entry, Inode, MAX_ORIGINAL, Record, content, inode_key, new_id};

/// The longest name that a directory takes.
const MAX_NAME: usize = 255;

/// What a change does with the version that is there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// It carries that version's bytes forward, or the caller named it: so that is the base.
    BuildOn,
    /// It knows nothing of that version, so the base is the first that the workspace knew.
    Blind,
}

/// Keeps the numbers of staged inodes apart from the small ones of a local filesystem.
const STAGED_NUMBERS: u64 = 1 << 48;

/// The number that `stat` shows for a staged inode that is not the source's own file.
pub(super) fn own_number(id: i64) -> u64 {
    STAGED_NUMBERS + id.cast_unsigned()
}

/// The version of staged content. A mount of another Mirage has such versions too, with stamps of
/// its own, which the random part keeps apart from these.
fn staged_version(stamp: i64) -> String {
    format!("staged-{stamp}-{}", &new_id()[..8])
}

impl Step<'_> {
    /// Notes that the workspace has read a version of a source's file.
    pub(super) fn note_read(&self, path: &str, stat: &Stat) -> Result<()> {
        match &stat.version {
            Some(version) => self.learn(path, Some(version)),
            None => Ok(()),
        }
    }

    /// The entry for a change at a place, with its base and as yet no inode.
    pub(super) fn claim(&self, place: &Place, intent: Intent) -> Result<Entry> {
        let mount = self.table.writable(&place.path)?;
        if let Some(entry) = &place.entry {
            let mut entry = Entry { names: None, published: None, ..entry.clone() };
            if intent == Intent::Blind {
                self.fall_back(&place.path, &mut entry)?;
            }
            return Ok(entry);
        }
        let mut entry = match &place.node {
            Node::Source(stat) => {
                Entry { source_mode: Some(stat.mode), ..Entry::tombstone(Base::of(stat)) }
            }
            Node::Missing if !mount.can.remote && path::split(&place.path).1.len() > MAX_NAME => {
                return Err(Errno::NameTooLong.into());
            }
            _ => Entry::tombstone(Base::Absent),
        };
        if place.is_dir() || mount.is_memory() {
            return Ok(entry);
        }
        match (self.known(&place.path)?, intent) {
            (Some(known), _) if known.version() == entry.base.version() => {}
            (Some(known), Intent::Blind) => entry.base = known,
            (Some(known), Intent::BuildOn) => {
                entry.known_before = (entry.base != Base::Absent).then_some(known);
            }
            (None, Intent::Blind) => {
                if entry.base != Base::Absent && self.seemed_absent(&place.path)? {
                    entry.base = Base::Absent;
                }
            }
            (None, Intent::BuildOn) => {}
        }
        Ok(entry)
    }

    /// Gives an entry that built on a version the base that a blind write would have had. Says
    /// whether that is another.
    fn fall_back(&self, path: &str, entry: &mut Entry) -> Result<bool> {
        let Some(before) = entry.known_before.take() else { return Ok(false) };
        // It may have been forgotten since.
        let still_counts = self.known(path)?.as_ref() == Some(&before);
        if still_counts {
            entry.rebase(before);
        }
        Ok(still_counts)
    }

    /// Notes that bytes of an inode are thrown away unseen. They may be those of a version that
    /// it built on, here or under the name that it was moved from.
    pub(super) fn discard_bytes(&mut self, inode: &mut Inode) -> Result<()> {
        inode.appended = None;
        let origin = self.left_behind(inode)?.map(|(path, _)| path);
        for path in inode.paths.iter().chain(&origin) {
            if let Some(mut entry) = self.branch.entry(path)?
                && self.fall_back(path, &mut entry)?
            {
                self.set(path, &Record::Entry(entry))?;
            }
        }
        Ok(())
    }

    /// The path and the entry whose base an inode was moved from, until that is published.
    pub(crate) fn left_behind(&self, inode: &Inode) -> Result<Option<(String, Entry)>> {
        let Some(origin) = &inode.origin else { return Ok(None) };
        let entry = self.branch.entry(origin)?.filter(|entry| entry.moved_to == Some(inode.id));
        Ok(entry.map(|entry| (origin.clone(), entry)))
    }

    /// The path in `mount` that an inode was moved from, until that is published.
    pub(crate) fn origin_within(&self, mount: &Mount, inode: &Inode) -> Result<Option<String>> {
        let origin = self.left_behind(inode)?.map(|(path, _)| path);
        Ok(origin.filter(|it| self.table.mount(it).is_some_and(|own| own.prefix == mount.prefix)))
    }

    /// Notes that a moved file will not be published after all, so that its old name is deleted
    /// outright, and by this script.
    pub(super) fn abandon_move(&mut self, inode: &Inode) -> Result<()> {
        let Some((origin, mut entry)) = self.left_behind(inode)? else { return Ok(()) };
        self.fall_back(&origin, &mut entry)?;
        self.credit_delete(&mut entry)?;
        self.set(&origin, &Record::Entry(entry))
    }

    /// As [`Step::claim`], for new content. It keeps the base's bytes for a merge, if they are at hand.
    pub(super) fn claim_to_replace(&self, place: &Place, intent: Intent) -> Flow<Entry> {
        let mut entry = self.claim(place, intent)?;
        let is_small = matches!(&place.node, Node::Source(stat) if stat.size.is_some_and(|size| size < MAX_ORIGINAL));
        if let (Base::File(version), true) = (&entry.base, is_small) {
            let body =
                self.original(self.table.writable(&place.path)?.file(&place.path, version))?;
            entry.original = body.map(|body| content::of(self.sql, body)).transpose()?;
        }
        Ok(entry)
    }

    /// A new, empty inode that has no name.
    pub(super) fn new_inode(&self, kind: Kind, mode: u32) -> Result<Inode> {
        let id = self.sql.next_id()?;
        Ok(Inode {
            id,
            kind,
            number: own_number(id),
            mode: mode & 0o7777,
            modified: Some(Timestamp::now()),
            dated: false,
            content: Content::default(),
            target: None,
            version: staged_version(id),
            stamp: id,
            paths: Vec::new(),
            origin: None,
            appended: None,
            follows_source: false,
            writers: Default::default(),
            metadata: Default::default(),
        })
    }

    /// The inode at a place. For what only the source has, that is a new one with no name, which
    /// refers to the source's bytes.
    pub(super) fn adopt(&self, place: &Place) -> Flow<Inode> {
        if let Node::Staged(inode) = &place.node {
            return Ok(inode.clone());
        }
        let stat = place.stat()?;
        let content = match (stat.kind, stat.size, &stat.version) {
            (Kind::File, Some(0), None) | (Kind::Directory | Kind::Symlink, ..) => {
                Content::default()
            }
            (Kind::File, Some(size), Some(version)) => {
                let file = self.table.writable(&place.path)?.file(&place.path, version);
                content::borrow(self.sql, &file, size)?
            }
            (Kind::File, ..) => self.owned(place)?,
            _ => {
                return Err(Errno::Unsupported
                    .because("a special file of the host cannot be staged")
                    .into());
            }
        };
        let blank = self.new_inode(stat.kind, stat.mode)?;
        let version = stat.version.unwrap_or_else(|| blank.version.clone());
        Ok(Inode {
            number: stat.id,
            modified: stat.modified,
            content,
            target: stat.target,
            version,
            ..blank
        })
    }

    /// The content of the file at a place, as bytes that the store owns.
    pub(super) fn owned(&self, place: &Place) -> Flow<Content> {
        let (file, size) = match &place.node {
            Node::Staged(Inode { kind: Kind::File, content, .. }) if content.size == 0 => {
                return Ok(Content::default());
            }
            Node::Staged(Inode { kind: Kind::File, content, .. }) => {
                match content::lender(self.sql, content)? {
                    Some(file) => (file, Some(content.size)),
                    None => return Ok(Content { borrowed: false, ..*content }),
                }
            }
            Node::Source(stat) if !stat.is_dir() => {
                let mount = self.table.mount(&place.path).ok_or(Errno::NotFound)?;
                (mount.file(&place.path, stat.version.as_deref().unwrap_or_default()), stat.size)
            }
            Node::Missing => return Err(Errno::NotFound.into()),
            _ => return Err(Errno::IsADirectory.into()),
        };
        Ok(content::of(self.sql, self.copy(file, size)?)?)
    }

    /// Gives an inode the name `path`. The caller saves the inode.
    pub(super) fn attach(&mut self, path: &str, entry: Entry, inode: &mut Inode) -> Result<()> {
        inode.paths.push(path.to_owned());
        self.set(path, &Record::Entry(Entry { names: Some((inode.id, inode.kind)), ..entry }))
    }

    /// Leaves a tombstone at `path`, unless the source has nothing there for it to hide.
    pub(super) fn bury(&mut self, path: &str, mut entry: Entry) -> Result<()> {
        if entry.base == Base::Absent && entry.source_mode.is_none() {
            self.learn(path, None)?;
            return self.set(path, &Record::Clear);
        }
        self.credit_delete(&mut entry)?;
        self.set(path, &Record::Entry(entry))
    }

    /// Takes a name from the inode that has it, if it is staged. The caller deals with the entry.
    pub(crate) fn detach(&mut self, path: &str, entry: Option<&Entry>) -> Result<()> {
        let Some(id) = entry.and_then(Entry::inode) else { return Ok(()) };
        let mut inode = self.branch.inode(id)?;
        inode.paths.retain(|name| name != path);
        if inode.paths.is_empty() {
            self.abandon_move(&inode)?;
        }
        self.save(inode)
    }

    /// Gives an inode new content.
    pub(crate) fn fill(&self, inode: &mut Inode, content: Content) -> Result<()> {
        inode.stamp = self.sql.next_id()?;
        inode.version = staged_version(inode.stamp);
        (inode.content, inode.modified, inode.dated) = (content, Some(Timestamp::now()), false);
        // As on Linux, a write clears the set-ID bits.
        inode.mode &= 0o1777;
        Ok(())
    }

    /// Stores an inode, or drops it if it has no name and is not open.
    pub(crate) fn save(&mut self, inode: Inode) -> Result<()> {
        let is_needed = !inode.paths.is_empty() || self.is_open(inode.id)?;
        inode.origin.iter().filter(|_| !is_needed).for_each(|path| self.touch(path));
        self.set(
            &inode_key(inode.id),
            &if is_needed { Record::Inode(inode) } else { Record::Clear },
        )
    }

    /// Stores an inode without those of its names at which the source has the same, unless it is open.
    pub(crate) fn tidy(&mut self, mut inode: Inode) -> Result<()> {
        if !self.is_open(inode.id)? {
            for path in std::mem::take(&mut inode.paths) {
                match self.branch.entry(&path)?.filter(|entry| entry.published == Some(inode.stamp))
                {
                    Some(entry) => self.set(&path, &Record::Published(entry.base))?,
                    None => inode.paths.push(path),
                }
            }
        }
        self.save(inode)
    }
}
