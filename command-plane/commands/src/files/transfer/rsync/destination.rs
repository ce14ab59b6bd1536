//! Where `rsync` copies to, and what is there already.

use std::collections::{HashMap, HashSet};

use mirage_format::quote_always;
use mirage_runtime::{Context, Files, Follow, Result, Stat, path};

use super::settings::{Delete, Settings};
use super::sources::{Operand, parent_name};
use crate::files::names;
use crate::files::traversal::{Descent, Reach, Step};

/// The last operand.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Directory(&'a [u8]),
    /// The new name of the one file that is copied.
    File(&'a [u8]),
}

impl Target<'_> {
    /// The path that the file called `name` in the transfer is copied to.
    pub fn path_of(self, name: &[u8]) -> Vec<u8> {
        match self {
            Self::Directory(root) => names::join(root, name),
            Self::File(path) => path.to_vec(),
        }
    }
}

/// The entries of one directory, by their names in the transfer.
pub(super) type Listing = HashMap<Vec<u8>, Stat>;

/// The destination as it is before the transfer.
pub(super) struct Destination<'a> {
    pub target: Target<'a>,
    /// Whether the target is a directory that did not exist when the command began.
    is_new: bool,
    listings: HashMap<Vec<u8>, Listing>,
}

impl<'a> Destination<'a> {
    pub fn existing(target: Target<'a>) -> Self {
        Self { target, is_new: false, listings: HashMap::new() }
    }

    pub fn absent(target: Target<'a>) -> Self {
        Self { target, is_new: true, listings: HashMap::from([(Vec::new(), Listing::new())]) }
    }

    /// The names at which sources lie inside the destination, but for those copied onto themselves.
    pub fn sources_inside(&self, files: &Files, operands: &[Operand]) -> Result<HashSet<Vec<u8>>> {
        let mut inside = HashSet::new();
        let Target::Directory(root) = self.target else { return Ok(inside) };
        if self.is_new {
            return Ok(inside);
        }
        let root = files.resolve(root, Follow::Yes)?.path;
        for operand in operands {
            if let Some(name) = path::below(&root, &operand.real_path)
                && !name.is_empty()
                && name.as_bytes() != operand.name
            {
                inside.insert(name.into());
            }
        }
        Ok(inside)
    }

    /// What has `name` now. It costs a call only if the directory above has not been listed.
    pub fn find(&self, files: &Files, name: &[u8]) -> Result<Option<Stat>> {
        if name.is_empty() && self.is_new {
            return Ok(None);
        }
        if name.is_empty() {
            return files.find(&self.target.path_of(name), Follow::Yes);
        }
        match self.listings.get(parent_name(name)) {
            Some(listing) => Ok(listing.get(name).cloned()),
            None => files.find(&self.target.path_of(name), Follow::No),
        }
    }

    /// The entries of a directory, if they have been read.
    pub fn listing(&self, name: &[u8]) -> Option<&Listing> {
        self.listings.get(name)
    }

    /// Notes that the directory `name` is yet to be made, so that nothing is looked up below it.
    pub fn mark_new(&mut self, name: &[u8]) {
        self.listings.insert(name.to_vec(), Listing::new());
    }

    /// Drops the listings of the directory `name` and of those below it.
    fn forget(&mut self, name: &[u8]) {
        self.listings.retain(|listed, _| match listed.strip_prefix(name) {
            Some(rest) => !(name.is_empty() || rest.is_empty() || rest.starts_with(b"/")),
            None => true,
        });
    }

    /// Reads the tree below the directory `name` in one walk, unless an earlier walk has covered it.
    pub fn load(&mut self, ctx: &mut Context<'_>, settings: &Settings, name: &[u8]) -> Result<()> {
        if self.listings.contains_key(name) {
            return Ok(());
        }
        let path = self.target.path_of(name);
        let entry = ctx.files.resolve(&path, Follow::Yes)?;
        // A directory that is to be deleted must be known to its full depth.
        let max_depth =
            if settings.delete == Delete::Nothing { settings.max_depth() } else { None };
        let reach = Reach { max_depth, one_mount: settings.one_mount, ..Reach::default() };
        let mut descent = Descent::new(ctx.files, &path, entry, reach);
        while let Some(step) = descent.next()? {
            ctx.budget.check()?;
            match step {
                Step::Enter(node) => {
                    let found = names::join(name, &node.path[path.len()..]);
                    if node.depth > 0 && node.stat.is_dir() && is_protected(settings, &found, true)?
                    {
                        descent.prune(&node);
                    }
                    if descent.goes_into(&node) {
                        self.listings.insert(found.clone(), Listing::new());
                    }
                    if node.depth > 0
                        && let Some(listing) = self.listings.get_mut(parent_name(&found))
                    {
                        listing.insert(found, node.stat);
                    }
                }
                Step::Unreadable(unread, error) => {
                    // A listing with gaps would make files that exist seem absent.
                    let partial = names::join(name, unread.get(path.len()..).unwrap_or_default());
                    self.forget(&partial);
                    ctx.fail(error.about(format_args!("cannot read {}", quote_always(&unread))))?;
                }
                Step::Leave(_) | Step::Cycle(..) => {}
            }
        }
        Ok(())
    }
}

/// Whether the filter keeps `--delete` away from a file of the destination.
pub(super) fn is_protected(settings: &Settings, name: &[u8], is_directory: bool) -> Result<bool> {
    if settings.delete == Delete::ExcludedToo {
        return Ok(false);
    }
    settings.filter.excludes(name, is_directory)
}
