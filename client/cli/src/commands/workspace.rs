//! `workspace`: listing workspaces, and changing one's mounts or policy.

use std::collections::HashMap;

use mirage_sdk::{Printable, Result, WorkspaceInfo, path};

use crate::{
    describe,
    flags::{Settings, WorkspaceCommand},
    planes::Planes,
    print,
};

/// Forks that nest deeper are indented no further.
const MAX_INDENT: usize = 12;

/// A workspace's line in a listing.
pub(super) fn summary(info: &WorkspaceInfo) -> String {
    let shown =
        info.mounts.iter().filter(|mount| mount.prefix != "/tmp" || mount.source != "memory");
    let mounts: Vec<_> =
        shown.map(|mount| format!("{}@{}:{}", mount.source, mount.mode, mount.prefix)).collect();
    format!(
        "{}  {:<16} {:<9}  {}",
        info.id,
        info.name.as_deref().unwrap_or("-"),
        info.sync_policy,
        Printable(&mounts.join(" "))
    )
}

/// The lines of a listing, in which each fork follows its parent.
fn tree(all: &[WorkspaceInfo]) -> Vec<String> {
    let mut forks =
        HashMap::<&str, Vec<&WorkspaceInfo>>::from_iter(all.iter().map(|it| (&*it.id, Vec::new())));
    let mut pending = Vec::new();
    for info in all.iter().rev() {
        match info.parent.as_deref().and_then(|parent| forks.get_mut(parent)) {
            Some(siblings) => siblings.push(info),
            None => pending.push((info, 0)),
        }
    }
    let mut lines = Vec::new();
    while let Some((info, depth)) = pending.pop() {
        lines.push(format!("{}{}", "  ".repeat(MAX_INDENT.min(depth)), summary(info)));
        pending.extend(forks[&*info.id].iter().map(|fork| (*fork, depth + 1)));
    }
    lines
}

pub(super) async fn command(planes: &Planes, command: WorkspaceCommand) -> Result<()> {
    let client = &planes.client;
    match command {
        WorkspaceCommand::Ls(format) => {
            let mut all = client.workspaces().await?;
            all.sort_by_key(|info| info.created);
            if format.json {
                print::json(&all)
            } else {
                print::list(&tree(&all), format, Clone::clone)
            }
        }
        WorkspaceCommand::Policy { of, policy } => {
            client.workspace(of.workspace).set_sync_policy(policy).await
        }
        WorkspaceCommand::Mount { to, mount, config, hide, read_only } => {
            let settings = Settings { config, hide, read_only, ..Settings::default() };
            let workspace = client.workspace(to.workspace);
            for mount in
                describe::workspace(mount.as_slice(), None, settings, planes.is_ours())?.mounts
            {
                workspace.add_mount(mount).await?;
            }
            Ok(())
        }
        WorkspaceCommand::Unmount { from, prefix } => {
            client.workspace(from.workspace).remove_mount(&path::join("/", &prefix)).await
        }
    }
}
