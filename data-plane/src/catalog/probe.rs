//! Trying a mount out before a workspace depends on it.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_backend::{Action, Expect, ListOptions, Location, Outcome, Publication, general_advice};
use mirage_types::{
    Errno, Error, Finding, Identity, Mode, MountSpec, Range, Result, Right, Verdict, WalkItem,
    WorkspaceSpec, path,
};

use crate::{files::Workspaces, sources::Mount, store::random_name};

/// How many entries are looked through for a file to read.
const MAX_ENTRIES: usize = 1000;

const CONDITIONS: &str = "conditional writes";

/// Checks what a mount needs, and stops at the first thing that makes the rest pointless.
pub(crate) async fn probe(
    workspaces: &Workspaces,
    spec: MountSpec,
    tenant: Option<String>,
    caller: &Identity,
) -> Result<Vec<Finding>> {
    let prefix = path::normalize(&spec.prefix);
    let spec = workspaces
        .policy
        .admit(WorkspaceSpec { mounts: vec![spec], tenant, ..Default::default() }, caller)?;
    let wanted = spec.mounts.iter().find(|mount| mount.prefix == prefix).ok_or(Errno::Invalid)?;
    let mount = workspaces.open_mount(&spec, wanted).await?;
    if mount.is_memory() || mount.is_for_calls() {
        return Ok(vec![Finding::new("reach", Verdict::Passed, "it has no source")]);
    }
    if let Err(error) = mount.backend.check().await {
        let is_denied = error.errno() == Errno::AccessDenied;
        let check = if is_denied { "credentials" } else { "reach" };
        return Ok(vec![failure(&mount, check, &error, "s3:ListBucket")]);
    }
    let mut findings = vec![
        Finding::new("reach", Verdict::Passed, format!("{} is there", mount.location)),
        Finding::new("credentials", Verdict::Passed, "it lets the data plane in"),
        read(&mount)
            .await
            .unwrap_or_else(|it| failure(&mount, "read", &it, "s3:ListBucket and s3:GetObject")),
    ];
    let key = format!(".mirage-probe-{}", random_name());
    let skipped = |why| vec![Finding::new("write", Verdict::Skipped, why)];
    findings.extend(match mount.mode {
        Mode::Read => skipped("the mount is read-only"),
        _ if !mount.backend.capabilities().write => vec![
            Finding::new("write", Verdict::Failed, "this kind of source cannot be written")
                .advise("mount it with the mode read"),
        ],
        _ if mount.can.commits => skipped("a trial would leave commits on the branch"),
        _ if !caller.may(Right::Publish) => skipped("the token lacks the right 'publish'"),
        _ if mount.rules.protects(&key) => skipped("a path rule forbids a new file at its top"),
        // A task of its own, so that the file is removed even if the caller leaves.
        _ => tokio::spawn(write(mount, key)).await.map_err(|it| Errno::Io.because(it))?,
    });
    Ok(findings)
}

/// A check that failed. `action` is what it takes in a bucket's policy.
fn failure(mount: &Mount, check: &str, error: &Error, action: &str) -> Finding {
    let errno = error.errno();
    let advice = match mount.location.kind() {
        Some(kind) => (kind.advice)(errno, action),
        None if mount.location == Location::Memory => general_advice(errno, action),
        None => directory_advice(errno).to_owned(),
    };
    Finding::new(check, Verdict::Failed, error).advise(&advice)
}

fn directory_advice(errno: Errno) -> &'static str {
    match errno {
        Errno::AccessDenied | Errno::NotPermitted | Errno::ReadOnly => {
            "give the data plane's user that permission on the directory"
        }
        _ => "check the directory on the data plane's machine",
    }
}

/// Reads the first byte of some file.
async fn read(mount: &Mount) -> Result<Finding> {
    if !mount.can.list {
        return Ok(Finding::new("read", Verdict::Skipped, "it cannot list a file to try"));
    }
    let mut entries = mount.backend.walk("", ListOptions::default()).take(MAX_ENTRIES);
    while let Some(WalkItem { path, stat }) = entries.try_next().await? {
        if stat.is_ok_and(|stat| stat.is_file()) && !mount.rules.hides(&path) {
            let first = Range::Span { offset: 0, length: 1 };
            mount.backend.read(&path, first, None).await?.1.try_next().await?;
            return Ok(Finding::new("read", Verdict::Passed, "listed it, and read a file"));
        }
    }
    Ok(Finding::new("read", Verdict::Skipped, "listed it, and found no file to try"))
}

async fn publish(mount: &Mount, key: &str, action: Action, expect: Expect) -> Result<()> {
    let change = Publication::new(key, action, expect);
    match mount.backend.publish(vec![change]).collect::<Vec<_>>().await.pop() {
        Some((_, Outcome::Done(_))) => Ok(()),
        Some((_, Outcome::Failed(error) | Outcome::NotMade(error))) => Err(error),
        _ => Err(Errno::Io.because("the source reports a conflict where there is none")),
    }
}

/// Makes an empty file, tries conditions on it, and removes it.
async fn write(mount: Mount, key: String) -> Vec<Finding> {
    let mut findings =
        match publish(&mount, &key, Action::Put(Arc::new(Bytes::new())), Expect::Absent).await {
            Ok(()) => vec![
                Finding::new("write", Verdict::Passed, "made an empty file"),
                conditions(&mount, &key).await,
            ],
            Err(error) => vec![failure(&mount, "write", &error, "s3:PutObject")],
        };
    // A write that has failed may have arrived all the same.
    if let Err(error) = publish(&mount, &key, Action::Delete, Expect::Anything).await {
        let error = error.about(format_args!("{key} may be left"));
        findings.push(failure(&mount, "delete", &error, "s3:DeleteObject"));
    }
    findings
}

async fn conditions(mount: &Mount, key: &str) -> Finding {
    match mount.backend.ignored_conditions(key).await {
        Ok(ignored) if ignored.is_empty() => {
            Finding::new(CONDITIONS, Verdict::Passed, "a sync will not replace a newer version")
        }
        Ok(ignored) => {
            let detail = format!("the store ignores {}", ignored.join(", "));
            Finding::new(CONDITIONS, Verdict::Warning, detail).advise(
                "an outside write in the moment of a sync can be lost: upgrade the store, or keep other writers away",
            )
        }
        Err(error) if error.errno() == Errno::AccessDenied => {
            failure(mount, CONDITIONS, &error, "s3:GetObject and s3:DeleteObject")
        }
        Err(error) => Finding::new(CONDITIONS, Verdict::Failed, error)
            .advise("use a store that takes If-Match and If-None-Match, or mount it read-only"),
    }
}
