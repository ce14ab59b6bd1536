//! Protecting the file that describes a workspace, if it lies in one of that workspace's mounts.
//!
//! A script that could change it would choose the mounts, rules and programs of the next run. And if it
//! has `headers`, it may hold a credential.

use std::path::{Path, PathBuf};

use mirage_sdk::{Result, WorkspaceSpec};

/// The glob that fits only this path from the top of a mount.
fn literal_glob(key: &str) -> String {
    let mut glob = String::from("./");
    for letter in key.chars() {
        if r"\*?[]{}".contains(letter) {
            glob.push('\\');
        }
        glob.push(letter);
    }
    glob
}

/// Adds every symbolic link on the way along an absolute path. The path resolves, so there is no loop.
fn add_links(path: &Path, links: &mut Vec<PathBuf>) -> Result<()> {
    for step in path.ancestors() {
        if let (Some(directory), Some(name)) = (step.parent(), step.file_name())
            && let Ok(target) = directory.join(name).read_link()
        {
            let directory = directory.canonicalize()?;
            links.push(directory.join(name));
            add_links(&directory.join(target), links)?;
        }
    }
    Ok(())
}

/// The glob for a path of this machine in a mount of `root`, if that holds it.
fn glob_in(root: &str, path: &Path) -> Option<String> {
    let key = path.strip_prefix(root).ok()?.to_str()?;
    if key.is_empty() { None } else { Some(literal_glob(key)) }
}

/// Makes the file read-only in every mount that holds it, or hides it if the workspace has headers.
/// The links that lead to it are read-only, since another target would be another file.
pub(crate) fn protect(file: &Path, workspace: &mut WorkspaceSpec) -> Result<()> {
    // A pipe is in no directory.
    let Ok(real) = file.canonicalize() else { return Ok(()) };
    let mut links = Vec::new();
    add_links(&std::path::absolute(file)?, &mut links)?;
    let has_headers = workspace.mounts.iter().any(|mount| !mount.access.headers.is_empty());
    for mount in &mut workspace.mounts {
        let Some(root) = mount.source.strip_prefix("local:") else { continue };
        mount.read_only.extend(links.iter().filter_map(|link| glob_in(root, link)));
        let rule = if has_headers { &mut mount.hide } else { &mut mount.read_only };
        rule.extend(glob_in(root, &real));
    }
    Ok(())
}
