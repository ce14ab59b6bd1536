//! The metadata of one member.

use jiff::Timestamp;

/// An archive is made of blocks of this size.
pub(super) const BLOCK: usize = 512;

/// A user or a group.
#[derive(Clone, Default)]
pub(super) struct Owner {
    pub id: u64,
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MemberKind {
    File,
    Directory,
    Symlink,
    HardLink,
    CharacterDevice {
        major: u32,
        minor: u32,
    },
    BlockDevice {
        major: u32,
        minor: u32,
    },
    Fifo,
    /// The name of the archive, which stands for no file.
    Label,
    /// A type flag that is not known. POSIX has such a member unpacked as a regular file.
    Unknown(u8),
}

#[derive(Clone)]
pub(super) struct Member {
    pub name: Vec<u8>,
    pub kind: MemberKind,
    pub mode: u32,
    pub modified: Timestamp,
    /// The length of its content, holes included.
    pub size: u64,
    /// What a link of either kind leads to.
    pub target: Vec<u8>,
    pub user: Owner,
    pub group: Owner,
}
