//! The links that `cp` makes in the place of copies.

use jiff::Timestamp;
use mirage_format::quote_always;
use mirage_runtime::{Attributes, Files, Follow, Kind, Result, Stat};

use crate::files::names;
use crate::files::report::{Doing, refuse};
use crate::files::traversal::Node;

fn cannot_link(kind: &str, from: &[u8], to: &[u8]) -> String {
    format!("cannot create {kind} link {} to {}", quote_always(to), quote_always(from))
}

/// Makes the link of `cp -s`.
pub(super) fn make_symbolic(files: &Files, from: &[u8], to: &[u8]) -> Result<()> {
    if !from.starts_with(b"/") && !is_working_directory(files, names::parent(to)) {
        let why = "can make relative symbolic links only in current directory";
        return refuse(format!("{}: {why}", quote_always(to)));
    }
    files.symlink(from, to).doing(|| cannot_link("symbolic", from, to))
}

fn is_working_directory(files: &Files, name: &[u8]) -> bool {
    let Ok(directory) = files.resolve(name, Follow::Yes) else { return false };
    files.resolve(b".", Follow::Yes).is_ok_and(|here| here.path == directory.path)
}

/// Makes the link of `cp -l`.
pub(super) fn make_hard(files: &Files, original: &Node, to: &[u8]) -> Result<()> {
    let linking = || cannot_link("hard", &original.path, to);
    let follow = if original.stat.kind == Kind::Symlink { Follow::No } else { Follow::Yes };
    let real = files.resolve(&original.path, follow).doing(linking)?;
    files.link(real.path.as_bytes(), to).doing(linking)
}

/// Copies `from` as a link to the copy that another of its names has got.
pub(super) fn repeat_hard(
    files: &Files,
    from: &[u8],
    earlier_copy: &[u8],
    to: &[u8],
) -> Result<()> {
    files.link(earlier_copy, to).doing(|| cannot_link("hard", from, to))
}

/// Copies a symbolic link as a link.
pub(super) fn copy_symbolic(
    files: &Files,
    link: &Stat,
    to: &[u8],
    modified: Option<Timestamp>,
) -> Result<()> {
    let target = link.target.as_deref().unwrap_or_default();
    let made = files.symlink(target.as_bytes(), to);
    made.doing(|| format!("cannot create symbolic link {}", quote_always(to)))?;
    if modified.is_some() {
        files.set_attributes(to, Follow::No, Attributes { modified, ..Attributes::default() })?;
    }
    Ok(())
}
