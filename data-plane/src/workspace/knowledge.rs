//! What a workspace has known of its sources, which decides the base of a blind write.
//!
//! Of a path, it is the first version that was read, the version that was published, or that the
//! path was absent. A path of which nothing is known counts as absent if a listing lacked it, or if
//! a directory above it was absent.

use mirage_types::{Result, path};
use serde::{Deserialize, Serialize};

use super::Step;
use crate::store::{Base, params, subtree};

/// How `reads` says that a path was absent.
const ABSENT: &str = "";

/// All that a workspace knows, as an archive holds it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Knowledge {
    /// Each path with its version, which is empty if it was absent.
    versions: Vec<(String, String)>,
    /// Each directory with its names, between slashes.
    listings: Vec<(String, String)>,
}

fn lists(names: &str, name: &str) -> bool {
    names.split('/').any(|listed| listed == name)
}

impl Step<'_> {
    /// Whether a change to this path could be published.
    fn is_worth_knowing(&self, path: &str) -> bool {
        self.table.published(path).is_some() && path.len() <= self.sql.longest_key()
    }

    /// What is known of the path itself.
    pub(super) fn known(&self, path: &str) -> Result<Option<Base>> {
        let statement = "SELECT version FROM reads WHERE workspace = ?1 AND path = ?2";
        let version: Option<String> = self.sql.row(statement, params![self.table.id, path])?;
        Ok(version
            .map(|version| if version == ABSENT { Base::Absent } else { Base::File(version) }))
    }

    /// Whether what is known of the directories above a path says that it was absent.
    pub(super) fn seemed_absent(&self, path: &str) -> Result<bool> {
        for at in path::ancestors(path).filter(|at| self.table.published(at).is_some()) {
            let (parent, name) = path::split(at);
            if at != path {
                let entry = self.branch.entry(at)?;
                if entry.is_some_and(|it| it.is_directory() && it.base != Base::Directory) {
                    return Ok(true);
                }
                if self.known(at)? == Some(Base::Absent) {
                    return Ok(true);
                }
            }
            if self.table.holds_mount(at) {
                break;
            }
            if self.listed_names(parent)?.is_some_and(|names| !lists(&names, name)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn listed_names(&self, directory: &str) -> Result<Option<String>> {
        let statement = "SELECT names FROM listings WHERE workspace = ?1 AND path = ?2";
        self.sql.row(statement, params![self.table.id, directory])
    }

    /// Those of `paths` whose absence would be news.
    pub(super) fn unknown_among(&self, paths: Vec<String>) -> Result<Vec<String>> {
        let mut unknown = Vec::new();
        for path in paths {
            if self.is_worth_knowing(&path) && self.known(&path)?.is_none() {
                unknown.push(path);
            }
        }
        Ok(unknown)
    }

    /// Notes the version that a source has, or with `None` that it has no such path, unless
    /// something earlier is known.
    pub(super) fn learn(&self, path: &str, version: Option<&str>) -> Result<()> {
        if self.is_worth_knowing(path) {
            let statement = "INSERT INTO reads VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            self.sql.execute(statement, params![self.table.id, path, version.unwrap_or(ABSENT)])?;
        }
        Ok(())
    }

    /// Notes the names in a source's directory, unless earlier ones are known.
    pub(super) fn learn_listing(&self, directory: &str, names: &str) -> Result<()> {
        if self.is_worth_knowing(directory) {
            let statement = "INSERT INTO listings VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            self.sql.execute(statement, params![self.table.id, directory, names])?;
        }
        Ok(())
    }

    /// Notes what a sync has left at a path, in place of all that was known of it.
    pub(crate) fn know(&self, path: &str, left: &Base) -> Result<()> {
        if *left == Base::Directory {
            return self.forget_version(path);
        }
        self.sql.execute(
            "INSERT INTO reads VALUES (?1, ?2, ?3)
             ON CONFLICT (workspace, path) DO UPDATE SET version = excluded.version",
            params![self.table.id, path, left.version().unwrap_or(ABSENT)],
        )?;
        Ok(())
    }

    pub(crate) fn forget_version(&self, path: &str) -> Result<()> {
        let statement = "DELETE FROM reads WHERE workspace = ?1 AND path = ?2";
        self.sql.execute(statement, params![self.table.id, path])?;
        Ok(())
    }

    /// Forgets what is known of one path, and what the directories above it say of it.
    pub(crate) fn forget_path(&self, path: &str) -> Result<()> {
        self.forget_version(path)?;
        for at in path::ancestors(path).filter(|at| self.table.published(at).is_some()) {
            let statement = "DELETE FROM reads WHERE workspace = ?1 AND path = ?2 AND version = ?3";
            self.sql.execute(statement, params![self.table.id, at, ABSENT])?;
            let (parent, name) = path::split(at);
            if let Some(names) = self.listed_names(parent)?
                && !lists(&names, name)
            {
                let statement = "UPDATE listings SET names = ?3 WHERE workspace = ?1 AND path = ?2";
                self.sql.execute(
                    statement,
                    params![self.table.id, parent, format!("{names}/{name}")],
                )?;
            }
        }
        Ok(())
    }

    /// Forgets the listing of one directory.
    pub(crate) fn forget_listing(&self, directory: &str) -> Result<()> {
        let statement = "DELETE FROM listings WHERE workspace = ?1 AND path = ?2";
        self.sql.execute(statement, params![self.table.id, directory])?;
        Ok(())
    }

    /// Forgets the listings at and below a path.
    pub(crate) fn forget_listings(&self, top: &str) -> Result<()> {
        let (after, before) = subtree(top);
        let statement = "DELETE FROM listings WHERE workspace = ?1 AND path > ?2 AND path < ?3";
        self.sql.execute(statement, params![self.table.id, after, before])?;
        self.forget_listing(top)
    }

    /// Forgets all that is known at and below a path.
    pub(crate) fn forget_tree(&self, top: &str) -> Result<()> {
        let (after, before) = subtree(top);
        let statement = "DELETE FROM reads WHERE workspace = ?1 AND path > ?2 AND path < ?3";
        self.sql.execute(statement, params![self.table.id, after, before])?;
        self.forget_listings(top)?;
        self.forget_path(top)
    }

    /// Whether the path itself was read, published or found absent.
    pub(crate) fn knows_of(&self, path: &str) -> Result<bool> {
        Ok(self.known(path)?.is_some())
    }

    pub(super) fn knowledge(&self) -> Result<Knowledge> {
        let id = &self.table.id;
        let versions = "SELECT path, version FROM reads WHERE workspace = ?1 ORDER BY path";
        let listings = "SELECT path, names FROM listings WHERE workspace = ?1 ORDER BY path";
        Ok(Knowledge {
            versions: self.sql.rows(versions, params![id])?,
            listings: self.sql.rows(listings, params![id])?,
        })
    }

    /// Takes over what an archive's workspace knew.
    pub(super) fn learn_all(&self, knowledge: &Knowledge) -> Result<()> {
        for (path, version) in &knowledge.versions {
            path::check(path)?;
            self.learn(path, Some(version))?;
        }
        for (directory, names) in &knowledge.listings {
            path::check(directory)?;
            self.learn_listing(directory, names)?;
        }
        Ok(())
    }
}
