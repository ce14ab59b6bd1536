//! The file that describes a workspace, where a mount of that workspace holds it.
//!
//! A script that could change it would choose the mounts, rules and programs of the next run. And if it
//! has `headers`, it may hold a credential.

use std::path::Path;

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

/// Makes the file read-only in every mount that holds it, or hides it if the workspace has headers.
pub(crate) fn protect(file: &Path, workspace: &mut WorkspaceSpec) -> Result<()> {
    // A pipe is in no directory.
    let Ok(real) = file.canonicalize() else { return Ok(()) };
    let mut names = vec![real];
    let absolute = std::path::absolute(file)?;
    if let (Some(directory), Some(name)) = (absolute.parent(), absolute.file_name())
        && absolute.is_symlink()
    {
        names.push(directory.canonicalize()?.join(name));
    }
    let has_headers = workspace.mounts.iter().any(|mount| !mount.access.headers.is_empty());
    for mount in &mut workspace.mounts {
        let Some(root) = mount.source.strip_prefix("local:") else { continue };
        let rule = if has_headers { &mut mount.hide } else { &mut mount.read_only };
        let keys = names.iter().filter_map(|name| name.strip_prefix(root).ok()?.to_str());
        rule.extend(keys.filter(|key| !key.is_empty()).map(literal_glob));
    }
    Ok(())
}
