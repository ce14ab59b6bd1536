//! Approvals, merges, publications and their authors on the wire.

use mirage_types::{
    Approval, Author, Check, Choice, Error, Hunk, MergeConflict, Merged, Publication,
    PublishedFile, Result, Reverted, ReviewedChange, SyncOptions, WatchEvent, Watched,
};

use crate::{given, known, time, v1};

/// Each item, converted.
pub fn converted<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

/// Converts both ways between a type and a message that have the same fields.
macro_rules! same_fields {
    ($ours:ident, $message:ident: $($field:ident),*) => {
        impl From<$ours> for v1::$message {
            fn from($ours { $($field),* }: $ours) -> Self {
                Self { $($field),* }
            }
        }

        impl From<v1::$message> for $ours {
            fn from(v1::$message { $($field),* }: v1::$message) -> Self {
                Self { $($field),* }
            }
        }
    };
}

same_fields!(Hunk, Hunk: old_start, old_lines, new_start, new_lines);
same_fields!(Check, Check: name, script);
same_fields!(Reverted, RevertResponse: workspace, number, count, conflicts);
same_fields!(WatchEvent, WatchEvent: path, deleted, in_source);

impl From<Author> for v1::Author {
    fn from(Author { id, workspace, agent, label, time, script }: Author) -> Self {
        Self { id, workspace, agent, label, time: time.map(time::stamp), script }
    }
}

impl From<v1::Author> for Author {
    fn from(v1::Author { id, workspace, agent, label, time, script }: v1::Author) -> Self {
        Self { id, workspace, agent, label, time: time::instant(time).ok().flatten(), script }
    }
}

impl From<Approval> for v1::Approval {
    fn from(Approval { path, id, hunks }: Approval) -> Self {
        Self { path, id, hunks: converted(hunks) }
    }
}

impl From<v1::Approval> for Approval {
    fn from(v1::Approval { path, id, hunks }: v1::Approval) -> Self {
        Self { path, id, hunks: converted(hunks) }
    }
}

impl v1::CheckRun {
    /// For the check with this name.
    pub fn new(name: String, Choice { paths, expect, approvals }: Choice) -> Self {
        Self { name, paths, expect: expect.unwrap_or_default(), approvals: converted(approvals) }
    }
}

impl From<v1::CheckRun> for Choice {
    fn from(v1::CheckRun { paths, expect, approvals, .. }: v1::CheckRun) -> Self {
        Self { paths, expect: given(expect), approvals: converted(approvals) }
    }
}

impl v1::SyncRequest {
    /// For this workspace.
    pub fn new(workspace: String, options: SyncOptions) -> Self {
        let SyncOptions { choice, resolution, message, dry_run, all_or_nothing } = options;
        Self {
            workspace,
            paths: choice.paths,
            expect: choice.expect.unwrap_or_default(),
            approvals: converted(choice.approvals),
            resolution: v1::Resolution::from(resolution).into(),
            message,
            dry_run,
            all_or_nothing,
        }
    }
}

impl TryFrom<v1::SyncRequest> for SyncOptions {
    type Error = Error;

    fn try_from(request: v1::SyncRequest) -> Result<Self> {
        let v1::SyncRequest { paths, expect, approvals, message, dry_run, all_or_nothing, .. } =
            request;
        Ok(Self {
            choice: Choice { paths, expect: given(expect), approvals: converted(approvals) },
            resolution: known::<v1::Resolution>("resolution", request.resolution)?.into(),
            message,
            dry_run,
            all_or_nothing,
        })
    }
}

impl From<ReviewedChange> for v1::Change {
    fn from(ReviewedChange { change, id, author_ids }: ReviewedChange) -> Self {
        Self { id, author_ids, ..change.into() }
    }
}

impl From<v1::Change> for ReviewedChange {
    fn from(change: v1::Change) -> Self {
        Self { id: change.id.clone(), author_ids: change.author_ids.clone(), change: change.into() }
    }
}

impl From<Publication> for v1::Publication {
    fn from(publication: Publication) -> Self {
        Self {
            number: publication.number,
            workspace: publication.workspace,
            workspace_name: publication.workspace_name.unwrap_or_default(),
            message: publication.message,
            approver: Some(publication.approver.into()),
            authors: converted(publication.authors),
            files: publication.files,
            irreversible: publication.irreversible,
            expire_time: Some(time::stamp(publication.expires)),
        }
    }
}

impl From<v1::Publication> for Publication {
    fn from(publication: v1::Publication) -> Self {
        Self {
            number: publication.number,
            workspace: publication.workspace,
            workspace_name: given(publication.workspace_name),
            message: publication.message,
            approver: publication.approver.unwrap_or_default().into(),
            authors: converted(publication.authors),
            files: publication.files,
            irreversible: publication.irreversible,
            expires: time::instant(publication.expire_time).ok().flatten().unwrap_or_default(),
        }
    }
}

impl From<PublishedFile> for v1::PublishedFile {
    fn from(PublishedFile { path, change, moved_from, irreversible }: PublishedFile) -> Self {
        Self { path, change: v1::ChangeKind::from(change).into(), moved_from, irreversible }
    }
}

impl From<v1::PublishedFile> for PublishedFile {
    fn from(file: v1::PublishedFile) -> Self {
        let change = file.change().into();
        Self {
            path: file.path,
            change,
            moved_from: file.moved_from,
            irreversible: file.irreversible,
        }
    }
}

impl From<MergeConflict> for v1::MergeConflict {
    fn from(MergeConflict { path, fork, reason, ours, theirs }: MergeConflict) -> Self {
        Self { path, fork, reason, ours: Some(ours.into()), theirs: Some(theirs.into()) }
    }
}

impl From<v1::MergeConflict> for MergeConflict {
    fn from(v1::MergeConflict { path, fork, reason, ours, theirs }: v1::MergeConflict) -> Self {
        let ours = ours.unwrap_or_default().into();
        let theirs = theirs.unwrap_or_default().into();
        Self { path, fork, reason, ours, theirs }
    }
}

impl From<Merged> for v1::MergeResponse {
    fn from(Merged { paths, count, conflicts }: Merged) -> Self {
        Self { paths, count, conflicts: converted(conflicts) }
    }
}

impl From<v1::MergeResponse> for Merged {
    fn from(v1::MergeResponse { paths, count, conflicts }: v1::MergeResponse) -> Self {
        Self { paths, count, conflicts: converted(conflicts) }
    }
}

impl From<Watched> for v1::WatchResponse {
    fn from(Watched { events, cursor, missed }: Watched) -> Self {
        Self { events: converted(events), cursor, missed }
    }
}

impl From<v1::WatchResponse> for Watched {
    fn from(v1::WatchResponse { events, cursor, missed }: v1::WatchResponse) -> Self {
        Self { events: converted(events), cursor, missed }
    }
}
