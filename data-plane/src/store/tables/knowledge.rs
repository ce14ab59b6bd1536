//! What a workspace has learnt of its sources: the tables `reads` and `listings`.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use mirage_types::Result;
use serde::{Deserialize, Serialize};

use crate::store::{
    Transaction, WorkspaceId,
    database::{Batch, params},
    rows::{Page, Rows, Value, successor},
    subtree,
};

/// What a note of an absent path takes in the database, besides the path. A caller can make any number of
/// these, so they are counted. The other notes are only as many as the source's files.
const ABSENCE_BYTES: u64 = 64;

/// A listing may have megabytes, so few are loaded at once.
const LISTINGS_AT_ONCE: u64 = 32;

/// What a source had at a path.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Version {
    Absent,
    File(String),
}

impl Version {
    pub(crate) fn of(version: Option<&str>) -> Self {
        match version {
            None | Some("") => Self::Absent,
            Some(version) => Self::File(version.to_owned()),
        }
    }

    fn stored(&self) -> &str {
        match self {
            Self::Absent => "",
            Self::File(version) => version,
        }
    }

    pub(in crate::store) fn write_changes(
        rows: &Rows<Self>,
        workspace: &WorkspaceId,
        batch: &mut Batch,
    ) {
        let put = "INSERT INTO reads VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, path) DO UPDATE SET version = excluded.version";
        for (path, version) in rows.changes() {
            match version {
                Some(version) => batch.add(put, params![workspace, path, version.stored()]),
                None => batch.add(
                    "DELETE FROM reads WHERE workspace = ?1 AND path = ?2",
                    params![workspace, path],
                ),
            }
        }
    }
}

impl Value for Version {
    fn heap_bytes(&self) -> usize {
        self.stored().len()
    }
}

/// The names in a source's directory.
#[derive(Clone)]
pub(crate) struct Listing(Arc<Names>);

struct Names {
    /// Each after a slash.
    text: String,
    set: OnceLock<HashSet<Box<str>>>,
}

impl Listing {
    /// From names that each come after a slash.
    pub(crate) fn new(text: String) -> Self {
        Self(Arc::new(Names { text, set: OnceLock::new() }))
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.set.get_or_init(|| self.0.text.split('/').map(Box::from).collect()).contains(name)
    }

    #[must_use]
    pub(crate) fn with(&self, name: &str) -> Self {
        Self::new(format!("{}/{name}", self.0.text))
    }

    pub(in crate::store) fn write_changes(
        rows: &Rows<Self>,
        workspace: &WorkspaceId,
        batch: &mut Batch,
    ) {
        let put = "INSERT INTO listings VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, path) DO UPDATE SET names = excluded.names";
        for (path, listing) in rows.changes() {
            match listing {
                Some(listing) => batch.add(put, params![workspace, path, listing.0.text]),
                None => batch.add(
                    "DELETE FROM listings WHERE workspace = ?1 AND path = ?2",
                    params![workspace, path],
                ),
            }
        }
    }
}

impl Value for Listing {
    fn heap_bytes(&self) -> usize {
        4 * self.0.text.len()
    }
}

/// All that a workspace knows, as an archive holds it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Knowledge {
    /// Each path with its version, which is empty if it was absent.
    pub(crate) versions: Vec<(String, String)>,
    /// Each directory with its names, each after a slash.
    pub(crate) listings: Vec<(String, String)>,
}

impl Transaction<'_> {
    /// Loads a page of a table that has one column of text for each path.
    pub(super) fn load_paths<V>(
        &self,
        (table, column): (&str, &str),
        from: &str,
        size: u64,
        value: fn(String) -> V,
    ) -> Result<Page<V>> {
        let statement = format!(
            "SELECT * FROM (SELECT path, {column} FROM {table}
                WHERE workspace = ?1 AND path >= ?2 ORDER BY path LIMIT ?3) AS page
             UNION ALL SELECT * FROM (SELECT path, CAST(NULL AS TEXT) FROM {table}
                WHERE workspace = ?1 AND path < ?2 ORDER BY path DESC LIMIT 1) AS earlier"
        );
        let mut page = Page::whole(Vec::new());
        for (path, text) in self.sql.rows(&statement, params![self.workspace, from, size])? {
            match text {
                Some(text) => page.rows.push((path, value(text))),
                None => page.after = path,
            }
        }
        if page.rows.len() as u64 == size {
            page.last = page.rows.iter().map(|(path, _)| path).max().cloned();
        }
        Ok(page)
    }

    fn load_versions(&self, from: &str, size: u64) -> Result<Page<Version>> {
        self.load_paths(("reads", "version"), from, size, |text| Version::of(Some(&text)))
    }

    fn load_listings(&self, from: &str, size: u64) -> Result<Page<Listing>> {
        self.load_paths(("listings", "names"), from, size.min(LISTINGS_AT_ONCE), Listing::new)
    }

    pub(crate) fn known_version(&self, path: &str) -> Result<Option<Version>> {
        Ok(self.state().versions.get(path, &|from, size| self.load_versions(from, size))?.cloned())
    }

    /// Notes what is known of a path, or with `None` forgets it.
    pub(crate) fn set_known_version(&self, path: &str, version: Option<Version>) -> Result<()> {
        let before = self.known_version(path)?;
        if before != version {
            let bytes = |it: &Option<Version>| match it {
                Some(Version::Absent) => ABSENCE_BYTES + path.len() as u64,
                _ => 0,
            };
            let mut state = self.state();
            let counted = &mut state.header.absence_bytes;
            *counted = (*counted + bytes(&version)).saturating_sub(bytes(&before));
            state.versions.set(path, version, self.next_mark());
        }
        Ok(())
    }

    /// What the notes of absent paths take.
    pub(crate) fn absence_bytes(&self) -> u64 {
        self.state().header.absence_bytes
    }

    pub(crate) fn forget_versions_below(&self, directory: &str) -> Result<()> {
        let (after, before) = subtree(directory);
        let load = |from: &str, size| self.load_versions(from, size);
        let paths: Vec<String> = self
            .state()
            .versions
            .range(&successor(&after), &before, &load)?
            .map(|(path, _)| path.clone())
            .collect();
        paths.iter().try_for_each(|path| self.set_known_version(path, None))
    }

    pub(crate) fn known_listing(&self, directory: &str) -> Result<Option<Listing>> {
        Ok(self
            .state()
            .listings
            .get(directory, &|from, size| self.load_listings(from, size))?
            .cloned())
    }

    /// Notes the names in a directory, or with `None` forgets them.
    pub(crate) fn set_known_listing(
        &self,
        directory: &str,
        listing: Option<Listing>,
    ) -> Result<()> {
        if self.known_listing(directory)?.is_some() || listing.is_some() {
            self.state().listings.set(directory, listing, self.next_mark());
        }
        Ok(())
    }

    pub(crate) fn forget_listings_below(&self, directory: &str) -> Result<()> {
        let (after, before) = subtree(directory);
        let load = |from: &str, size| self.load_listings(from, size);
        let paths: Vec<String> = self
            .state()
            .listings
            .range(&successor(&after), &before, &load)?
            .map(|(path, _)| path.clone())
            .collect();
        paths.iter().try_for_each(|path| self.set_known_listing(path, None))
    }

    pub(crate) fn knowledge(&self) -> Result<Knowledge> {
        let versions = "SELECT path, version FROM reads WHERE workspace = ?1 ORDER BY path";
        let listings = "SELECT path, names FROM listings WHERE workspace = ?1 ORDER BY path";
        Ok(Knowledge {
            versions: self.sql.scan(versions, params![self.workspace])?,
            listings: self.sql.scan(listings, params![self.workspace])?,
        })
    }
}
