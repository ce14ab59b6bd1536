//! Finds the files that go into an archive, and reads them many at a time.

use bstr::ByteSlice;
use mirage_runtime::{Files, Input, Result, Wanted};

use crate::files::traversal::{Descent, Node, Reach, Step};

/// How many files one call to the data plane asks for.
const FILES_PER_CALL: usize = 1000;

/// The files at and below one operand, in the order of their names.
#[derive(Default)]
pub(super) struct Gathered {
    pub nodes: Vec<Node>,
    pub failures: Vec<(Vec<u8>, mirage_types::Error)>,
}

/// Walks `name`, leaving out what `wanted` rejects and all that is below it.
pub(super) fn gather(
    files: &Files,
    name: &[u8],
    reach: Reach,
    mut wanted: impl FnMut(&Node) -> bool,
) -> Result<Gathered> {
    let mut descent = Descent::new(files, name, reach.links.resolve(files, name)?, reach);
    let mut found = Gathered::default();
    while let Some(step) = descent.next()? {
        match step {
            Step::Enter(node) if wanted(&node) => found.nodes.push(node),
            Step::Enter(node) => descent.prune(&node),
            Step::Unreadable(path, error) => found.failures.push((path, error)),
            Step::Cycle(node, _) => {
                found.failures.push((node.path, mirage_runtime::Errno::Loop.into()))
            }
            Step::Leave(_) => {}
        }
    }
    found.nodes.sort_by(|a, b| a.path.split_str("/").cmp(b.path.split_str("/")));
    Ok(found)
}

/// Calls `each` on every node in turn, with its content if it is a regular file.
pub(super) fn with_contents(
    files: &Files,
    nodes: &[Node],
    mut each: impl FnMut(&Node, Option<Result<Input>>) -> Result<()>,
) -> Result<()> {
    for batch in nodes.chunks(FILES_PER_CALL) {
        let wanted = batch.iter().filter(|node| node.stat.is_file()).map(|node| Wanted {
            path: node.path.to_str_lossy().into_owned(),
            seen: Some(node.stat.clone()),
        });
        let mut contents = files.read_many(wanted.collect())?;
        for node in batch {
            if node.stat.is_file() {
                let content = contents.next().unwrap_or_else(|| files.read(&node.path));
                each(node, Some(content))?;
            } else {
                each(node, None)?;
            }
        }
    }
    Ok(())
}
