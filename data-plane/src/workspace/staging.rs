//! The moves that every mutation is made of: choosing a base, and making, naming and dropping inodes.

use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};

use super::{
    Flow, Step,
    resolve::{Node, Place},
};
use crate::store::{Base, Content, Entry, Inode, MAX_ORIGINAL, Record, content, inode_key, params};

/// The longest name that a directory takes.
const MAX_NAME: usize = 255;

/// What a change does with the version that is there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// It carries that version's bytes forward, or the caller named it: so that is the base.
    BuildOn,
    /// It knows nothing of that version, so the base is the first that the workspace read.
    Blind,
}

/// Keeps the numbers of staged inodes apart from the small ones of a local filesystem.
const STAGED_NUMBERS: u64 = 1 << 48;

impl Step<'_> {
    /// Notes that the workspace has read a version of a source's file.
    pub(super) fn note_read(&self, path: &str, stat: &Stat) -> Result<()> {
        if let (Some(_), Some(version)) = (self.table.published(path), &stat.version) {
            let statement = "INSERT INTO reads VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            self.sql.execute(statement, params![self.table.id, path, version])?;
        }
        Ok(())
    }

    /// Forgets the version that was first read at a path.
    pub(crate) fn forget_read(&self, path: &str) -> Result<()> {
        self.sql
            .execute(
                "DELETE FROM reads WHERE workspace = ?1 AND path = ?2",
                params![self.table.id, path],
            )
            .map(drop)
    }

    /// The entry for a change at a place, with its base and as yet no inode.
    pub(super) fn claim(&self, place: &Place, intent: Intent) -> Result<Entry> {
        let mount = self.table.writable(&place.path)?;
        if let Some(entry) = &place.entry {
            return Ok(Entry { names: None, published: None, ..entry.clone() });
        }
        let current = match &place.node {
            Node::Source(stat) => Base::of(stat),
            Node::Missing if !mount.can.remote && path::split(&place.path).1.len() > MAX_NAME => {
                return Err(Errno::NameTooLong.into());
            }
            _ => Base::Absent,
        };
        let is_known = intent == Intent::BuildOn || place.is_dir() || mount.is_memory();
        let statement = "SELECT version FROM reads WHERE workspace = ?1 AND path = ?2";
        let first = if is_known {
            None
        } else {
            self.sql.row(statement, params![self.table.id, place.path])?
        };
        Ok(Entry::tombstone(first.map_or(current, Base::File)))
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
            number: STAGED_NUMBERS + id.cast_unsigned(),
            mode: mode & 0o7777,
            modified: Some(Timestamp::now()),
            dated: false,
            content: Content::default(),
            target: None,
            version: format!("staged-{id}"),
            stamp: id,
            paths: Vec::new(),
            origin: None,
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
            (Kind::File, Some(0), _) | (Kind::Directory | Kind::Symlink, ..) => Content::default(),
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

    /// Takes the name `path` from an inode, and leaves `entry` there as a tombstone.
    pub(super) fn bury(&mut self, path: &str, entry: Entry) -> Result<()> {
        let record = if entry.base == Base::Absent { Record::Clear } else { Record::Entry(entry) };
        self.set(path, &record)
    }

    /// Takes a name from the inode that has it, if it is staged. The caller deals with the entry.
    pub(crate) fn detach(&mut self, path: &str, entry: Option<&Entry>) -> Result<()> {
        let Some(id) = entry.and_then(Entry::inode) else { return Ok(()) };
        let mut inode = self.branch.inode(id)?;
        inode.paths.retain(|name| name != path);
        self.save(inode)
    }

    /// Gives an inode new content.
    pub(crate) fn fill(&self, inode: &mut Inode, content: Content) -> Result<()> {
        inode.stamp = self.sql.next_id()?;
        inode.version = format!("staged-{}", inode.stamp);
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
