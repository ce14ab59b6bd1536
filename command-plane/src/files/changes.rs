//! The changes that wait for one commit. Those that follow each other on one file are joined.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::BytesMut;
use mirage_sdk::{Destination, Mutation, OpenOptions, Operation, Position, WriteOptions};
use mirage_types::Stat;

/// A file that a script has open for writing.
pub(super) struct OpenFile {
    /// What it was opened by.
    pub(super) path: String,
    /// Its handle and its metadata, once its open has been stored.
    pub(super) opened: OnceLock<(String, Stat)>,
    /// The bytes that it has taken since it last seemed to be written slowly.
    pub(super) recent_bytes: AtomicU64,
    /// How often the script has begun or ended a rename, and that count at the open.
    renames: Arc<AtomicU64>,
    renames_before: u64,
}

impl OpenFile {
    pub(super) fn new(path: &str, renames: &Arc<AtomicU64>) -> Arc<Self> {
        Arc::new(Self {
            path: path.to_owned(),
            opened: OnceLock::new(),
            recent_bytes: AtomicU64::new(0),
            renames: renames.clone(),
            renames_before: renames.load(Relaxed),
        })
    }

    /// A rename in a bucket gives a file another id.
    pub(super) fn may_be_renumbered(&self) -> bool {
        self.renames.load(Relaxed) != self.renames_before
    }

    /// The file's id, if that is known.
    pub(super) fn id(&self) -> Option<u64> {
        let (_, stat) = self.opened.get()?;
        (!self.may_be_renumbered()).then_some(stat.id)
    }

    /// Whether the two may be one file.
    pub(super) fn may_be(&self, other: &Self) -> bool {
        self.id().zip(other.id()).is_none_or(|(own, other)| own == other)
    }

    pub(super) fn handle(&self) -> Option<String> {
        self.opened.get().map(|(handle, _)| handle.clone())
    }
}

enum Step {
    Open {
        truncate: bool,
        umask: u32,
    },
    Write {
        position: Position,
        bytes: BytesMut,
    },
    Close,
    /// All three.
    Whole {
        truncate: bool,
        umask: u32,
        bytes: BytesMut,
    },
}

#[derive(Default)]
pub(super) struct Changes {
    steps: Vec<(Arc<OpenFile>, Step)>,
    /// Their bytes, those of their paths included.
    size: usize,
}

impl Changes {
    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The file of the change with this index.
    pub(super) fn file(&self, index: usize) -> Option<&Arc<OpenFile>> {
        self.steps.get(index).map(|(file, _)| file)
    }

    /// Whether any of them may change the same file as `file`.
    pub(super) fn may_concern(&self, file: &OpenFile) -> bool {
        self.steps.iter().any(|(other, _)| other.may_be(file))
    }

    pub(super) fn open(&mut self, file: &Arc<OpenFile>, truncate: bool, umask: u32) {
        self.size += file.path.len();
        self.steps.push((file.clone(), Step::Open { truncate, umask }));
    }

    pub(super) fn write(&mut self, file: &Arc<OpenFile>, position: Position, more: &[u8]) {
        self.size += more.len();
        match self.steps.last_mut() {
            Some((last, Step::Write { bytes, .. })) if Arc::ptr_eq(last, file) => {
                bytes.extend_from_slice(more);
            }
            _ => self.steps.push((file.clone(), Step::Write { position, bytes: more.into() })),
        }
    }

    pub(super) fn close(&mut self, file: &Arc<OpenFile>) {
        let is_own = |other: &Arc<OpenFile>| Arc::ptr_eq(other, file);
        let (count, truncate, umask, bytes) = match &mut self.steps[..] {
            [.., (opened, Step::Open { truncate, umask })] if is_own(opened) => {
                (1, *truncate, *umask, BytesMut::new())
            }
            [
                ..,
                (opened, Step::Open { truncate, umask }),
                (written, Step::Write { bytes, .. }),
            ] if is_own(opened) && is_own(written) => (2, *truncate, *umask, std::mem::take(bytes)),
            _ => return self.steps.push((file.clone(), Step::Close)),
        };
        self.steps.truncate(self.steps.len() - count);
        match self.steps.last_mut() {
            Some((last, Step::Whole { truncate: truncates, bytes: earlier, .. }))
                if last.path == file.path =>
            {
                self.size -= file.path.len();
                if truncate {
                    self.size -= earlier.len();
                    earlier.clear();
                    *truncates = true;
                }
                earlier.extend_from_slice(&bytes);
            }
            _ => self.steps.push((file.clone(), Step::Whole { truncate, umask, bytes })),
        }
    }

    /// One operation for each change. It takes their bytes.
    pub(super) fn take_operations(&mut self) -> Vec<Operation> {
        let mut opened_here: Vec<(&Arc<OpenFile>, usize)> = Vec::new();
        let mut operations = Vec::with_capacity(self.steps.len());
        for (index, (file, step)) in self.steps.iter_mut().enumerate() {
            let file = &*file;
            let handle = || match opened_here.iter().rfind(|(other, _)| Arc::ptr_eq(other, file)) {
                Some((_, index)) => Operation::handle_of(*index),
                None => file.handle().unwrap_or_default(),
            };
            let mutation = match step {
                Step::Open { truncate, umask } => {
                    opened_here.push((file, index));
                    let umask = Some(*umask);
                    let options = OpenOptions { truncate: *truncate, umask, ..Default::default() };
                    Mutation::Open { path: file.path.clone(), options }
                }
                Step::Write { position, bytes } => Mutation::Write {
                    file: Destination::Handle(handle()),
                    bytes: std::mem::take(bytes).freeze(),
                    options: WriteOptions { position: *position, ..Default::default() },
                    close: false,
                },
                Step::Close => Mutation::Close { handle: handle() },
                Step::Whole { truncate, umask, bytes } => Mutation::Write {
                    file: Destination::Path(file.path.clone()),
                    bytes: std::mem::take(bytes).freeze(),
                    options: WriteOptions {
                        position: if *truncate { Position::Replace } else { Position::Append },
                        umask: Some(*umask),
                        ..Default::default()
                    },
                    close: false,
                },
            };
            let describe = matches!(mutation, Mutation::Open { .. });
            operations.push(Operation { describe, ..mutation.into() });
        }
        operations
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirect(changes: &mut Changes, path: &str, truncate: bool, text: &str) {
        let file = OpenFile::new(path, &Arc::default());
        changes.open(&file, truncate, 0o022);
        changes.write(&file, Position::Append, text.as_bytes());
        changes.close(&file);
    }

    fn shown(mut changes: Changes) -> Vec<String> {
        let show = |operation: Operation| match operation.mutation {
            Mutation::Write { file, bytes, options, .. } => {
                format!("{file:?} {:?} {bytes:?}", options.position)
            }
            Mutation::Open { path, .. } => format!("open {path}"),
            Mutation::Close { handle } => format!("close {handle}"),
            other => panic!("{other:?}"),
        };
        changes.take_operations().into_iter().map(show).collect()
    }

    #[test]
    fn redirections_to_one_file_become_one_write() {
        let mut changes = Changes::default();
        redirect(&mut changes, "/f", false, "a");
        redirect(&mut changes, "/f", false, "b");
        redirect(&mut changes, "/g", false, "lost");
        redirect(&mut changes, "/g", true, "c");
        redirect(&mut changes, "/g", false, "d");
        assert_eq!(changes.size(), 8);
        assert_eq!(shown(changes), [r#"Path("/f") Append b"ab""#, r#"Path("/g") Replace b"cd""#]);
    }

    #[test]
    fn files_that_are_open_together_keep_their_order() {
        let mut changes = Changes::default();
        let outer = OpenFile::new("/f", &Arc::default());
        redirect(&mut changes, "/g", true, "a");
        changes.open(&outer, true, 0o022);
        redirect(&mut changes, "/f", false, "b");
        changes.write(&outer, Position::At(0), b"c");
        changes.close(&outer);
        let expected = [
            r#"Path("/g") Replace b"a""#,
            "open /f",
            r#"Path("/f") Append b"b""#,
            r#"Handle("@1") At(0) b"c""#,
            "close @1",
        ];
        assert_eq!(shown(changes), expected);
    }
}
