//! The publications that a caller may see. Their workspace may have been deleted.

use mirage_types::{ChangeKind, Errno, Identity, Publication, PublishedFile, Result};

use crate::{
    access::reach,
    blame::authors,
    files::Workspaces,
    store::{Base, LandedFile, OldBytes, Owner, StoredPublication, micros, timestamp},
};

const FILES_IN_PAGE: u64 = 2000;

/// A page ends once it has so many authors, to fit a message.
const AUTHORS_IN_PAGE: usize = 2000;

/// A workspace by its id or name, or else the deleted one of that name which published last.
fn publisher(workspaces: &Workspaces, caller: &Identity, name: &str) -> Result<Owner> {
    let missing = match reach::find(&workspaces.store, caller, name) {
        Err(error) if error.errno() == Errno::NotFound => error,
        found => return found,
    };
    let former = workspaces.store.publishers_named(name)?;
    former.into_iter().find(|owner| reach::admits(owner, caller)).ok_or(missing)
}

fn describe(workspaces: &Workspaces, caller: &Identity, stored: StoredPublication) -> Publication {
    let mut record = stored.record;
    authors::screen(&workspaces.store, caller, &mut record.authors);
    Publication {
        number: stored.number,
        workspace: stored.owner.id.into(),
        workspace_name: stored.owner.name,
        message: record.message,
        approver: record.approver,
        authors: record.authors,
        files: stored.files,
        irreversible: stored.irreversible,
        expires: timestamp(
            stored.created.saturating_add(micros(workspaces.retention.revert_retention)),
        ),
    }
}

/// A page of one workspace's publications, or of all, and the token for the next.
pub(crate) fn page(
    workspaces: &Workspaces,
    caller: &Identity,
    name: Option<&str>,
    token: &str,
    size: u64,
) -> Result<(Vec<Publication>, String)> {
    let store = &workspaces.store;
    let since = workspaces.retention.horizon();
    let last = match token {
        "" => i64::MAX,
        _ => {
            token.parse().map_err(|_| Errno::Invalid.because("that is no token of this listing"))?
        }
    };
    let found = match name {
        Some(name) => store.publications_of(
            &publisher(workspaces, caller, name)?.id,
            since,
            last,
            size + 1,
        )?,
        None => {
            let tenant = (!caller.is_operator()).then_some(caller.tenant.as_str());
            store.latest_publications(tenant, since, last, size + 1)?
        }
    };
    let mut page = Vec::new();
    let mut authors = 0;
    for (index, stored) in found.into_iter().enumerate() {
        if index as u64 == size || authors > AUTHORS_IN_PAGE {
            let next =
                if name.is_some() { stored.number.to_string() } else { stored.created.to_string() };
            return Ok((page, next));
        }
        if reach::admits(&stored.owner, caller) {
            authors += stored.record.authors.len();
            page.push(describe(workspaces, caller, stored));
        }
    }
    Ok((page, String::new()))
}

/// A publication by its number, or the latest, if it still has its paths.
pub(crate) fn find(
    workspaces: &Workspaces,
    caller: &Identity,
    name: &str,
    number: u64,
) -> Result<StoredPublication> {
    let owner = publisher(workspaces, caller, name)?;
    let last = if number == 0 { i64::MAX } else { number.try_into().unwrap_or(i64::MAX) };
    let found =
        workspaces.store.publications_of(&owner.id, workspaces.retention.horizon(), last, 1)?.pop();
    match found.filter(|it| number == 0 || it.number == number) {
        Some(found) if found.is_dropped => Err(Errno::Stale.because(format_args!(
            "publication {} has given way to later ones, to keep within the server's --revert-budget",
            found.number
        ))),
        Some(found) => Ok(found),
        None if number == 0 => Err(Errno::NotFound.because(format_args!("{name} has no publication"))),
        None => Err(Errno::NotFound.because(format_args!("{name} has no publication {number}, or it has expired"))),
    }
}

fn describe_file(LandedFile { path, after, record, .. }: LandedFile) -> PublishedFile {
    let change = match (&record.before, after) {
        (_, Base::Absent) => ChangeKind::Deleted,
        _ if record.moved_from.is_some() => ChangeKind::Moved,
        (None, _) => ChangeKind::Added,
        (Some(_), _) => ChangeKind::Changed,
    };
    let irreversible = if let OldBytes::Lost(why) = record.old_bytes { Some(why) } else { None };
    PublishedFile { path, change, moved_from: record.moved_from, irreversible }
}

/// A page of a publication's paths, and the token for the next.
pub(crate) fn files(
    workspaces: &Workspaces,
    publication: &StoredPublication,
    token: &str,
) -> Result<(Vec<PublishedFile>, String)> {
    let files = workspaces.store.landed_files(publication.id, token, FILES_IN_PAGE)?;
    let last = files.last().filter(|_| files.len() as u64 == FILES_IN_PAGE);
    let next = last.map(|file| file.path.clone()).unwrap_or_default();
    Ok((files.into_iter().map(describe_file).collect(), next))
}
