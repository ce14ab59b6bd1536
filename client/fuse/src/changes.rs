//! The changes that wait for one commit. The open, the write and the close of a new file become one.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use mirage_sdk::{
    Destination, Mutation, OpenOptions, Operation, Position, Seen, WriteOptions, path,
};

use crate::nodes::Ino;

pub(crate) enum Step {
    /// Makes a file, and opens it. Its options have a mode.
    Create {
        path: String,
        options: WriteOptions,
    },
    /// Writes through the node's handle.
    Write {
        bytes: Bytes,
        options: WriteOptions,
    },
    Close,
    /// All three.
    Whole {
        path: String,
        bytes: Bytes,
        options: WriteOptions,
    },
    /// Any change by path.
    Other(Mutation),
}

/// The paths that some changes concern.
#[derive(Default)]
pub(crate) struct Paths {
    own: HashSet<String>,
    parents: HashSet<String>,
}

impl Paths {
    pub(crate) fn add(&mut self, path: &str) {
        let parent = path::split(path).0;
        if !self.parents.contains(parent) {
            self.parents.insert(parent.to_owned());
        }
        self.own.insert(path.to_owned());
    }

    /// Whether they may change what is at a path.
    pub(crate) fn concern(&self, path: &str) -> bool {
        !self.own.is_empty() && path::ancestors(path).any(|above| self.own.contains(above))
    }

    /// Whether they may change the entries of a directory.
    pub(crate) fn concern_entries(&self, directory: &str) -> bool {
        self.parents.contains(directory) || self.concern(directory)
    }
}

#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) steps: Vec<(Ino, Step)>,
    /// Their bytes.
    pub(crate) size: usize,
}

impl Changes {
    /// Adds a step, and says how many more steps the node has now.
    pub(crate) fn add(&mut self, ino: Ino, step: Step) -> i32 {
        if let Step::Write { bytes, .. } = &step {
            self.size += bytes.len();
        }
        if matches!(step, Step::Close)
            && let Some(removed) = self.join(ino)
        {
            return -removed;
        }
        self.steps.push((ino, step));
        1
    }

    /// Makes a whole file of a node's last steps, if they are its creation and at most one write from
    /// its start. Says how many steps that has saved.
    fn join(&mut self, ino: Ino) -> Option<i32> {
        let last = self.steps.iter().rposition(|(other, _)| *other == ino)?;
        match &mut self.steps[..=last] {
            [.., (_, step @ Step::Create { .. })] => {
                let Step::Create { path, options } = std::mem::replace(step, Step::Close) else {
                    return None;
                };
                *step = Step::Whole { path, bytes: Bytes::new(), options };
                Some(0)
            }
            [
                ..,
                (made, Step::Create { path, options: first }),
                (_, Step::Write { bytes, options }),
            ] if *made == ino && matches!(options.position, Position::At(0) | Position::Append) => {
                let is_emptied = first.position == Position::Replace;
                let options = WriteOptions {
                    position: if is_emptied { Position::Replace } else { options.position },
                    mode: options.mode.or(first.mode),
                    exclusive: first.exclusive,
                    ..options.clone()
                };
                let whole =
                    Step::Whole { path: std::mem::take(path), bytes: bytes.clone(), options };
                self.steps[last - 1].1 = whole;
                self.steps.remove(last);
                Some(1)
            }
            _ => None,
        }
    }

    /// An operation for each step that has something to do, with its node. `handle_of` gives the handle
    /// that a node had before these, and with `true` takes it away.
    pub(crate) fn operations(
        &self,
        mut handle_of: impl FnMut(Ino, bool) -> Option<String>,
    ) -> Vec<(Ino, Operation)> {
        let mut opened_here = HashMap::new();
        let mut vacated = HashSet::new();
        let mut operations = Vec::with_capacity(self.steps.len());
        for &(ino, ref step) in &self.steps {
            let mutation = match step {
                Step::Create { path, options } => {
                    opened_here.insert(ino, Operation::handle_of(operations.len()));
                    let options = OpenOptions {
                        truncate: options.position == Position::Replace,
                        exclusive: options.exclusive,
                        mode: options.mode,
                        umask: Some(0),
                        existing: false,
                    };
                    Mutation::Open { path: path.clone(), options }
                }
                Step::Write { bytes, options } => {
                    let handle = opened_here.get(&ino).cloned().or_else(|| handle_of(ino, false));
                    // With no handle the commit fails, as it must.
                    let file = Destination::Handle(handle.unwrap_or_else(|| "none".to_owned()));
                    let bytes = bytes.clone();
                    Mutation::Write { file, bytes, options: options.clone(), close: false }
                }
                Step::Close => match opened_here.remove(&ino).or_else(|| handle_of(ino, true)) {
                    Some(handle) => Mutation::Close { handle },
                    None => continue,
                },
                Step::Whole { path, bytes, options } => {
                    let file = Destination::Path(path.clone());
                    let bytes = bytes.clone();
                    Mutation::Write { file, bytes, options: options.clone(), close: false }
                }
                Step::Other(mutation) => mutation.clone(),
            };
            let mut operation = operation(mutation);
            match step {
                Step::Other(
                    Mutation::Remove { path, .. } | Mutation::Rename { from: path, .. },
                ) => {
                    vacated.insert(path);
                }
                // The data plane takes that word for the whole batch, and must still find what was removed.
                Step::Create { path, .. }
                | Step::Whole { path, .. }
                | Step::Other(Mutation::Mkdir { path, .. }) => {
                    operation.seen = (!vacated.contains(path)).then_some(Seen::Nothing);
                }
                _ => {}
            }
            operations.push((ino, operation));
        }
        operations
    }
}

fn operation(mutation: Mutation) -> Operation {
    Operation {
        // It does no harm if someone else has removed the file first.
        may_fail: matches!(mutation, Mutation::Remove { .. }),
        describe: matches!(mutation, Mutation::Open { .. } | Mutation::Write { .. }),
        seen: None,
        mutation,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create(path: &str) -> Step {
        let options = WriteOptions { position: Position::Append, ..WriteOptions::default() };
        Step::Create { path: path.to_owned(), options }
    }

    fn write(offset: u64) -> Step {
        let options = WriteOptions { position: Position::At(offset), ..WriteOptions::default() };
        Step::Write { bytes: "x".into(), options }
    }

    fn shown(steps: Vec<(Ino, Step)>) -> Vec<String> {
        let mut changes = Changes::default();
        let count: i32 = steps.into_iter().map(|(ino, step)| changes.add(ino, step)).sum();
        assert_eq!(count as usize, changes.steps.len());
        let show = |(_, operation): (Ino, Operation)| match operation.mutation {
            Mutation::Write { file, bytes, .. } => format!("{file:?} {}", bytes.len()),
            Mutation::Open { path, .. } => format!("open {path}"),
            Mutation::Close { handle } => format!("close {handle}"),
            other => panic!("{other:?}"),
        };
        changes.operations(|_, _| None).into_iter().map(show).collect()
    }

    #[test]
    fn a_new_file_is_one_write_even_if_its_close_comes_late() {
        let steps = vec![
            (2, create("/a")),
            (2, write(0)),
            (3, create("/b")),
            (2, Step::Close),
            (3, Step::Close),
        ];
        assert_eq!(shown(steps), [r#"Path("/a") 1"#, r#"Path("/b") 0"#]);
    }

    #[test]
    fn any_other_file_keeps_its_steps_and_is_closed_once() {
        let steps = vec![(2, create("/a")), (2, write(5)), (2, Step::Close), (2, Step::Close)];
        assert_eq!(shown(steps), ["open /a", r#"Handle("@0") 1"#, "close @0"]);
    }
}
