//! The operator's scripts that must pass before a sync.
//!
//! A check runs as a script on a private branch, which nobody else can write to, and from which all but the
//! chosen changes have been dropped. Its pass is stored under a digest of the check and of those changes.

use mirage_types::{Check, Choice, Errno, Result};

use super::{
    approval::{self, Chosen, digest},
    hunks,
};
use crate::{
    files::{Operation, Workspace, changes::Scope, scratch, staging},
    store::{Record, json},
};

fn key(check: &Check, chosen: &Chosen) -> Result<String> {
    Ok(digest(json(check)? + &chosen.id()?))
}

/// The names of the checks that have yet to pass for some changes.
pub(super) fn pending(op: &Operation<'_>, chosen: &Chosen) -> Result<Vec<String>> {
    let mut pending = Vec::new();
    for check in op.tx.extensions()?.checks {
        if !chosen.changes.is_empty() && !op.tx.has_passed(&key(&check, chosen)?)? {
            pending.push(check.name);
        }
    }
    Ok(pending)
}

pub(crate) async fn find_check(workspace: &Workspace, name: &str) -> Result<Check> {
    let all = workspace.read(|op| Ok(op.tx.extensions()?.checks)).await?;
    let missing =
        || Errno::NotFound.because(format_args!("no such check: {}", name.escape_debug()));
    all.into_iter().find(|check| check.name == name).ok_or_else(missing)
}

/// Leaves only the chosen changes on the private branch of a script, and gives the key of the check's pass.
pub(crate) async fn prepare_check(
    script: &Workspace,
    check: &Check,
    choice: &Choice,
) -> Result<String> {
    let script = &scratch::with_ignores(script, &[]).await?;
    let choose = |op: &mut Operation<'_>| {
        Ok(approval::choose(op, &Scope::of_existing(op, &choice.paths)?, choice)?)
    };
    let chosen = script.read(choose).await?;
    let bodies = hunks::bodies(script, &chosen).await?;
    script.write_now(|op| {
        for (path, entry) in op.overlay.below("/").collect::<Result<Vec<_>>>()? {
            if !chosen.changes.contains_key(&path) {
                staging::detach(op, &path, Some(&entry))?;
                op.set_path(&path, Record::Clear)?;
            }
        }
        for (path, body) in &bodies {
            let mut inode =
                op.overlay.inode(chosen.changes[path].entry.inode().unwrap_or_default())?;
            hunks::substitute(op, &mut inode, body)?;
            staging::save(op, inode)?;
        }
        Ok(())
    })?;
    key(check, &chosen)
}
