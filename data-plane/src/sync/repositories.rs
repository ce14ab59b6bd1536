//! The files of git repositories, in a review and in a sync.
//!
//! A commit changes dozens of files that nobody can read, so a review shows one line for them. That
//! covers only files that git never runs or obeys. Hooks, configuration and all that is not known here
//! are shown in full.

use mirage_types::{Kind, Printable, Result, path};

use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
        content::{self, whole},
    },
    store::{Base, Staged},
};

/// How many refs and commits a summary names.
const NAMED: usize = 5;

/// How much of the end of a reflog is read, and how much of a commit's subject is shown.
const LOG_TAIL: u64 = 64 << 10;
const SUBJECT: usize = 72;

/// The files beside `refs` and `logs` that name objects.
const POINTERS: [&str; 9] = [
    "HEAD",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "MERGE_HEAD",
    "REBASE_HEAD",
    "CHERRY_PICK_HEAD",
    "AUTO_MERGE",
    "index",
    "packed-refs",
];

/// The innermost directory above a path whose name `is_repository`, and the path within it.
fn split_at(path: &str, is_repository: impl Fn(&str) -> bool) -> Option<(&str, &str)> {
    let top = path::ancestors(path).skip(1).find(|above| is_repository(path::split(above).1))?;
    Some((top, path::below(top, path)?))
}

pub(super) fn is_pointer(key: &str) -> bool {
    POINTERS.contains(&key) || matches!(key.split('/').next(), Some("refs" | "logs"))
}

/// The repository that a path lies in, which may be bare, and the path within it.
pub(super) fn within(path: &str) -> Option<(&str, &str)> {
    split_at(path, |name| name.ends_with(".git"))
}

/// The directory of the objects that a file may name, if it is a ref or the like.
pub(super) fn objects_named_by(path: &str) -> Option<String> {
    let (top, key) = within(path)?;
    is_pointer(key).then(|| path::join(top, "objects"))
}

/// Whether git only keeps its books in a file.
fn is_bookkeeping(key: &str, is_directory: bool) -> bool {
    // Only their lines tell which refs and stashes are gone.
    if ["packed-refs", "logs/refs/stash"].contains(&key) {
        return false;
    }
    match key.split_once('/') {
        Some(("objects", rest)) => !rest.ends_with("alternates"),
        // These change what the history shows.
        Some(("refs", rest)) => !rest.starts_with("replace"),
        Some(("hooks", name)) => name.ends_with(".sample") && !name.contains('/'),
        _ if is_directory => {
            ["objects", "refs", "hooks", "info", "branches"].contains(&key) || is_pointer(key)
        }
        _ => is_pointer(key) || ["COMMIT_EDITMSG", "description"].contains(&key),
    }
}

/// The `.git` whose line stands for a change. A review of something within it folds nothing.
pub(super) fn folded_into<'a>(change: &'a Staged, scope: &Scope) -> Option<&'a str> {
    let (top, key) = split_at(&change.path, |name| name == ".git")?;
    let is_asked_for = scope.tops().iter().any(|asked| path::below(top, asked).is_some());
    // A delete of a file that was moved in from outside must show.
    let has_origin_outside = (change.inode.iter().flat_map(|inode| &inode.origin))
        .any(|origin| path::below(top, origin).is_none());
    let is_plain = change.kind() != Some(Kind::Symlink) && !has_origin_outside;
    (is_plain && !is_asked_for && is_bookkeeping(key, !change.is_file())).then_some(top)
}

/// The changes that one `.git` folds.
pub(super) fn folded_in(op: &Operation<'_>, top: &str) -> Result<Vec<Staged>> {
    let mut all = changes::changes(op, &Scope::Trees(vec![top.to_owned()]))?;
    all.retain(|change| folded_into(change, &Scope::all()) == Some(top));
    Ok(all)
}

/// The staged bytes of a file from an offset on, but at most the last of them.
async fn tail(workspace: &Workspace, change: &Staged, from: u64) -> Option<String> {
    let content = change.inode.as_ref()?.content;
    let start = from.clamp(content.size.saturating_sub(LOG_TAIL), content.size);
    let bytes = whole(content::read(workspace, content, start..content.size)).await.ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The subjects of the commits in some lines of a reflog.
fn subjects(log: &str) -> Vec<String> {
    let mut subjects = Vec::new();
    for line in log.lines() {
        if let Some((_, message)) = line.split_once('\t')
            && let Some((action, subject)) = message.split_once(": ")
            && action.starts_with("commit")
        {
            let subject: String = subject.chars().take(SUBJECT).collect();
            subjects.push(format!("\"{}\"", Printable(&subject)));
        }
    }
    subjects
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
fn listed(items: &[String]) -> String {
    let named = items[..items.len().min(NAMED)].join(", ");
    match items.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

async fn describe_ref(workspace: &Workspace, name: &str, change: &Staged) -> String {
    let name = Printable(name.strip_prefix("heads/").unwrap_or(name));
    if change.inode.is_none() {
        return format!("{name} is deleted, or moves to packed-refs");
    }
    let value = tail(workspace, change, 0).await.unwrap_or_default();
    if let Some(target) = value.trim().strip_prefix("ref: ") {
        return format!("{name} stands for {}", Printable(target));
    }
    let short: String = value.trim().chars().take(7).collect();
    let verb = if change.entry.base == Base::Absent { "is at" } else { "moves to" };
    format!("{name} {verb} {}", Printable(&short))
}

/// One line on what the folded changes of a `.git` amount to.
pub(super) async fn summary(workspace: &Workspace, top: &str, folded: &[Staged]) -> String {
    let files: Vec<_> = folded.iter().filter(|change| change.is_file()).collect();
    let mut commits = Vec::new();
    let mut refs = Vec::new();
    for &change in &files {
        let key = path::below(top, &change.path).unwrap_or_default();
        // A log that has been rewritten has old commits too.
        let is_all_new = change.appended_to().is_some() || change.entry.base == Base::Absent;
        if key == "logs/HEAD" && is_all_new {
            let log = tail(workspace, change, change.appended_to().unwrap_or(0)).await;
            commits = subjects(&log.unwrap_or_default());
        } else if let Some(name) = key.strip_prefix("refs/") {
            let is_named = refs.len() < NAMED;
            refs.push(if is_named {
                describe_ref(workspace, name, change).await
            } else {
                String::new()
            });
        }
    }
    let mut parts = Vec::new();
    if !commits.is_empty() {
        parts.push(format!("{}: {}", counted(commits.len(), "commit"), listed(&commits)));
    }
    if !refs.is_empty() {
        parts.push(listed(&refs));
    }
    let objects = path::join(top, "objects");
    let is_pruned = |it: &&&Staged| it.inode.is_none() && path::below(&objects, &it.path).is_some();
    let pruned = files.iter().filter(is_pruned).count();
    if pruned > 0 {
        parts.push(format!("deletes {} of stored history", counted(pruned, "file")));
    }
    parts.push(format!("{} of git's own", counted(files.len(), "file")));
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_git_runs_or_obeys_is_bookkeeping() {
        for key in ["objects/ab/cd", "refs/heads/main", "logs/HEAD", "index", "hooks/update.sample"]
        {
            assert!(is_bookkeeping(key, false), "{key}");
        }
        for key in [
            "config",
            "config.worktree",
            "commondir",
            "packed-refs",
            "hooks",
            "hooks/pre-commit",
            "info/attributes",
            "objects/info/alternates",
            "refs/replace/ab",
            "modules/a/config",
            "rebase-merge/git-rebase-todo",
        ] {
            assert!(!is_bookkeeping(key, false), "{key}");
        }
    }

    #[test]
    fn refs_wait_for_the_objects_of_their_own_repository() {
        assert_eq!(objects_named_by("/a/.git/refs/heads/x").as_deref(), Some("/a/.git/objects"));
        assert_eq!(objects_named_by("/a/b.git/packed-refs").as_deref(), Some("/a/b.git/objects"));
        assert_eq!(objects_named_by("/a/.git/objects/ab/cd"), None);
        assert_eq!(objects_named_by("/a/refs/x"), None);
    }

    #[test]
    fn only_commits_are_taken_from_a_reflog() {
        let log = "0 1 A <a> 1 +0000\tcommit (initial): One\n1 1 A <a> 2 +0000\tcheckout: moving\n";
        assert_eq!(subjects(log), ["\"One\""]);
    }
}
