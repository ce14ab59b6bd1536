//! Publishing a batch as one commit.
//!
//! The branch is only ever moved forward. If someone else moves it first, the batch is judged again on
//! their commit. The message carries a mark for each change, by which a later attempt finds it.

use std::collections::{BTreeSet, HashSet};

use data_encoding::BASE64;
use futures::TryStreamExt;
use mirage_retry::{Backoff, Retry};
use mirage_types::{Errno, Error, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    objects::{Head, Node, Objects, Sha, Tip},
    plan::{Blob, Change, Ground, Step},
};
use crate::{Action, Outcome, Publication};

const TRAILER: &str = "Mirage-Changes:";
const MARKS_PER_LINE: usize = 5;

/// How many pages of recent commits are searched for marks.
const HISTORY_PAGES: usize = 3;
const PAGE: usize = 100;

/// Text up to this size travels inside a tree's request, since GitHub allows only 80 requests a minute
/// that make something.
const LARGEST_INLINE: u64 = 256 << 10;

/// The most that one request for a tree holds. A larger one may time out.
const ENTRIES_PER_TREE: usize = 500;
const BYTES_PER_TREE: usize = 4 << 20;

/// An outcome for each change. An error holds for all of them.
pub(super) async fn publish(
    objects: &Objects,
    batch: &[Publication],
    subject: Option<&str>,
) -> Result<Vec<Outcome>> {
    if batch.is_empty() {
        return Ok(Vec::new());
    }
    let Tip::Branch(branch) = objects.tip().await? else {
        return Err(Errno::ReadOnly.because("only a branch can be written to"));
    };
    let mut changes = Vec::new();
    for asked in batch {
        changes.push(Change::new(objects, asked).await);
    }
    let mut writer = Writer { objects, stored: HashSet::new() };
    let mut may_have_landed = batch.iter().any(|change| change.repeated);
    let mut backoff = Backoff::default();
    loop {
        let head = objects.head().await?;
        let steps = judge(objects, &head, &changes, may_have_landed).await?;
        let mut edits = Vec::new();
        for (change, step) in changes.iter().zip(&steps) {
            if let (Ok(change), Step::Edit(old, new)) = (change, step) {
                edits.push(Edit { change, old, new });
            }
        }
        if edits.is_empty() || steps.iter().any(Step::is_refused) {
            return Ok(outcomes(steps));
        }
        let tree = writer.tree(&head, &edits).await.map_err(|error| explain(error, &edits))?;
        let body =
            json!({ "message": message(subject, &edits), "tree": tree, "parents": [head.commit] });
        let commit = writer.make("git/create-commit", "git/commits", body.to_string()).await?;
        let call = objects.call("git/update-ref", &format!("git/refs/heads/{branch}"));
        let body = json!({ "sha": commit, "force": false }).to_string();
        let Err(error) = objects.api.send(call.json(Method::PATCH, body)).await else {
            return Ok(outcomes(steps));
        };
        // A branch that has moved is refused with the same status as one that is protected.
        let has_moved = error.to_string().contains("fast forward")
            || objects.head().await?.commit != head.commit;
        match error.errno() {
            _ if has_moved => {}
            Errno::Invalid | Errno::NotFound => {
                return Err(explain(Errno::AccessDenied.because(error), &edits));
            }
            _ => return Err(explain(error, &edits)),
        }
        may_have_landed = true;
        if !backoff.wait(Retry::Transient).await {
            return Err(Errno::Busy.because("the branch keeps moving: sync again"));
        }
    }
}

/// GitHub refuses a change to a workflow without saying that this is why.
fn explain(error: Error, edits: &[Edit<'_>]) -> Error {
    let has_workflow = edits.iter().any(|edit| edit.change.path.starts_with(".github/workflows/"));
    if has_workflow && error.errno() == Errno::AccessDenied {
        return error.about(
            "a change in .github/workflows takes the permission 'workflows', or a classic token's scope 'workflow'",
        );
    }
    error
}

async fn judge(
    objects: &Objects,
    head: &Head,
    changes: &[Result<Change<'_>>],
    may_have_landed: bool,
) -> Result<Vec<Step>> {
    let deletes = changes.iter().flatten().filter(|it| matches!(it.asked.action, Action::Delete));
    let ground = Ground {
        objects,
        head,
        deleted: deletes.map(|change| change.path.as_str()).collect(),
        landed: if may_have_landed { recent_marks(objects, head).await? } else { HashSet::new() },
    };
    let mut steps = Vec::new();
    for change in changes {
        steps.push(match change {
            Ok(change) => ground.step(change).await?,
            Err(error) => Step::Settled(Outcome::Failed(error.clone())),
        });
    }
    Ok(steps)
}

/// One refusal calls off all that would have been done.
fn outcomes(steps: Vec<Step>) -> Vec<Outcome> {
    let is_called_off = steps.iter().any(Step::is_refused);
    let outcome = |step| match step {
        Step::Settled(outcome) => outcome,
        _ if is_called_off => Outcome::Failed(Errno::Cancelled.into()),
        Step::Nothing => Outcome::Done(None),
        Step::Edit(_, new) => Outcome::Done(new.and_then(|node| node.version())),
    };
    steps.into_iter().map(outcome).collect()
}

async fn recent_marks(objects: &Objects, head: &Head) -> Result<HashSet<String>> {
    #[derive(Deserialize)]
    struct Listed {
        commit: Commit,
    }
    #[derive(Deserialize)]
    struct Commit {
        message: String,
    }
    let mut marks = HashSet::new();
    for page in 1..=HISTORY_PAGES {
        let size = PAGE.to_string();
        let page = page.to_string();
        let query = [("sha", head.commit.as_str()), ("per_page", &size), ("page", &page)];
        let call = objects.call("repos/list-commits", "commits").query(&query);
        let commits: Vec<Listed> = objects.api.fetch(call).await?;
        let lines = commits.iter().flat_map(|listed| listed.commit.message.lines());
        let trailers = lines.filter_map(|line| line.strip_prefix(TRAILER));
        marks.extend(trailers.flat_map(str::split_whitespace).map(str::to_owned));
        if commits.len() < PAGE {
            break;
        }
    }
    Ok(marks)
}

struct Edit<'a> {
    change: &'a Change<'a>,
    old: &'a Option<Node>,
    new: &'a Option<Node>,
}

fn message(subject: Option<&str>, edits: &[Edit<'_>]) -> String {
    let subject = match (subject, edits) {
        (Some(subject), _) => subject.to_owned(),
        (None, [Edit { change, old, new }]) => {
            let verb = match (old, new) {
                (None, _) => "Add",
                (_, None) => "Delete",
                _ => "Update",
            };
            format!("{verb} {}", change.path.replace(char::is_control, "?"))
        }
        (None, _) => format!("Update {} files", edits.len()),
    };
    let line = |edits: &[Edit<'_>]| {
        let marks: Vec<_> = edits.iter().map(|edit| edit.change.mark()).collect();
        format!("{TRAILER} {}\n", marks.join(" "))
    };
    format!("{subject}\n\n{}", edits.chunks(MARKS_PER_LINE).map(line).collect::<String>())
}

/// Makes objects, one request at a time as GitHub asks.
struct Writer<'a> {
    objects: &'a Objects,
    /// The blobs that the repository is known to have.
    stored: HashSet<String>,
}

impl Writer<'_> {
    async fn make(&self, operation: &'static str, path: &str, body: String) -> Result<String> {
        let call = self.objects.call(operation, path).json(Method::POST, body);
        match self.objects.api.fetch(call).await {
            Ok(Sha { sha }) => Ok(sha),
            Err(error) if error.is_absent() => {
                Err(Errno::AccessDenied.because(error.about("the token may not write this")))
            }
            Err(error) => Err(error),
        }
    }

    /// The tree of `head`, with the edits.
    async fn tree(&mut self, head: &Head, edits: &[Edit<'_>]) -> Result<String> {
        self.stored.extend(edits.iter().filter_map(|edit| Some(edit.old.as_ref()?.sha.clone())));
        let (written, deleted): (Vec<_>, Vec<_>) = edits.iter().partition(|it| it.new.is_some());
        let files: BTreeSet<&str> = written.iter().map(|edit| edit.change.path.as_str()).collect();
        let directories: BTreeSet<&str> = files.iter().flat_map(|path| above(path)).collect();
        // No request may name a path and also one below it. A file takes the place of a whole tree.
        let (in_the_way, deleted): (Vec<_>, Vec<_>) = deleted
            .into_iter()
            .filter(|edit| !above(&edit.change.path).any(|path| files.contains(path)))
            .partition(|edit| directories.contains(edit.change.path.as_str()));
        let mut tree = head.tree.clone();
        for group in [in_the_way, [written, deleted].concat()] {
            let mut entries = Vec::new();
            let mut size = 0;
            let mut left = group.len();
            for edit in group {
                let entry = self.entry(edit).await?;
                size += entry.get("content").and_then(Value::as_str).map_or(0, str::len);
                entries.push(entry);
                left -= 1;
                if left == 0 || entries.len() == ENTRIES_PER_TREE || size >= BYTES_PER_TREE {
                    let body = json!({ "base_tree": tree, "tree": std::mem::take(&mut entries) });
                    tree = self.make("git/create-tree", "git/trees", body.to_string()).await?;
                    size = 0;
                }
            }
        }
        Ok(tree)
    }

    async fn entry(&mut self, Edit { change, old, new }: &Edit<'_>) -> Result<Value> {
        let path = &change.path;
        let mode = new.as_ref().or(old.as_ref()).map(|node| node.mode);
        if let Some(blob) = change.blob.as_ref().filter(|blob| !self.stored.contains(&blob.sha)) {
            let size = blob.content.size();
            if (1..=LARGEST_INLINE).contains(&size) {
                let bytes = blob.content.read(0..size).map_ok(Vec::from).try_concat().await?;
                if let Some(text) = String::from_utf8(bytes).ok().filter(|it| !it.contains('\0')) {
                    return Ok(
                        json!({ "path": path, "mode": mode, "type": "blob", "content": text }),
                    );
                }
            }
            self.upload(blob).await?;
        }
        let sha = new.as_ref().map(|node| &node.sha);
        Ok(json!({ "path": path, "mode": mode, "type": "blob", "sha": sha }))
    }

    async fn upload(&mut self, Blob { content, sha }: &Blob) -> Result<()> {
        let mut body = String::with_capacity(BASE64.encode_len(content.size() as usize) + 64);
        body.push_str(r#"{"encoding":"base64","content":""#);
        let base64 = BASE64;
        let mut chunks = content.read(0..content.size());
        let mut encoder = base64.new_encoder(&mut body);
        while let Some(chunk) = chunks.try_next().await? {
            encoder.append(&chunk);
        }
        drop(encoder);
        body.push_str("\"}");
        if self.make("git/create-blob", "git/blobs", body).await? != *sha {
            return Err(self.objects.api.nonsense("it stored other bytes than were sent"));
        }
        self.stored.insert(sha.clone());
        Ok(())
    }
}

/// The directories above a path.
fn above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
