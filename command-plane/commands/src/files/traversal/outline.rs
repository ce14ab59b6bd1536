//! A tree held in memory, for commands that show each directory in an order of their own.

use mirage_runtime::{Result, Stat};

use super::{Descent, Node, Step};
use crate::files::names;

/// A file in an [`Outline`].
pub(crate) struct Branch {
    pub name: Vec<u8>,
    pub stat: Stat,
    /// The link itself, if `stat` is of what a link points to.
    pub link: Option<Box<Stat>>,
    /// For a directory, where [`Outline::take`] finds its contents. A link to a directory above it
    /// has none.
    pub contents: Option<usize>,
}

/// What one directory holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub branches: Vec<Branch>,
    /// The paths that could not be read: the directory's own, or those of links in it.
    pub failures: Vec<(Vec<u8>, mirage_types::Error)>,
}

/// The directories of a tree, side by side so that depth costs no stack. The root is number 0.
pub(crate) struct Outline {
    directories: Vec<Contents>,
}

impl Outline {
    /// Reads a tree, leaving out the files that `wanted` rejects and all that is below them.
    pub fn read(mut descent: Descent<'_>, mut wanted: impl FnMut(&Node) -> bool) -> Result<Self> {
        let mut all = vec![Contents::default()];
        let mut open = vec![0];
        while let Some(step) = descent.next()? {
            let here = open.last().copied().unwrap_or(0);
            let (node, contents) = match step {
                Step::Enter(node) if node.depth == 0 => continue,
                Step::Enter(node) if node.stat.is_dir() => {
                    let index = all.len();
                    open.push(index);
                    all.push(Contents::default());
                    (node, Some(index))
                }
                Step::Enter(node) | Step::Cycle(node, _) => (node, None),
                Step::Leave(_) => {
                    open.pop();
                    continue;
                }
                Step::Unreadable(path, error) => {
                    all[here].failures.push((path, error));
                    continue;
                }
            };
            if wanted(&node) {
                let name = names::base(&node.path).to_vec();
                all[here].branches.push(Branch {
                    name,
                    stat: node.stat,
                    link: node.link,
                    contents,
                });
            } else {
                descent.prune(&node);
            }
        }
        Ok(Self { directories: all })
    }

    /// Takes the contents of one directory out.
    pub fn take(&mut self, index: usize) -> Contents {
        self.directories.get_mut(index).map(std::mem::take).unwrap_or_default()
    }

    /// Lets `change` edit each directory's branches after those of the directories below it. It is
    /// told what it returned for each of those, by [`Branch::contents`].
    pub fn fold<T: Default + Clone>(
        &mut self,
        mut change: impl FnMut(&mut Vec<Branch>, &[T]) -> T,
    ) -> T {
        let mut results = vec![T::default(); self.directories.len()];
        for (index, contents) in self.directories.iter_mut().enumerate().rev() {
            results[index] = change(&mut contents.branches, &results);
        }
        results.into_iter().next().unwrap_or_default()
    }
}
