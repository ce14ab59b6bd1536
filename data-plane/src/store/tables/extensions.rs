//! The commands, views and checks that the operator has added to a workspace.

use mirage_types::{Check, CustomCommand, CustomView, Errno, Result, WorkspaceSpec};
use serde::Serialize;

use crate::store::{
    Transaction, WorkspaceId,
    database::{Json, Param, params},
    json, now,
};

pub(super) const INSERT: &str = "INSERT INTO extensions VALUES (?1, ?2, ?3, ?4)";

/// Of each kind. All of them travel with every script, so they are bounded in size too.
const MAX_COUNT: usize = 256;
const MAX_RECORD: usize = 32 << 10;

/// A command, a view or a check.
pub(crate) trait Extension: Serialize + Clone + Send + Sync {
    const KIND: &str;

    /// What no other of its kind in the workspace has.
    fn id(&self) -> String;

    fn validate(&self) -> Result<()>;

    /// Those of its kind.
    fn among(all: &mut Extensions) -> &mut Vec<Self>;
}

impl Extension for CustomCommand {
    const KIND: &str = "command";

    fn id(&self) -> String {
        self.name.clone()
    }

    fn validate(&self) -> Result<()> {
        self.check()
    }

    fn among(all: &mut Extensions) -> &mut Vec<Self> {
        &mut all.commands
    }
}

impl Extension for CustomView {
    const KIND: &str = "view";

    fn id(&self) -> String {
        self.key()
    }

    fn validate(&self) -> Result<()> {
        self.check()
    }

    fn among(all: &mut Extensions) -> &mut Vec<Self> {
        &mut all.views
    }
}

impl Extension for Check {
    const KIND: &str = "check";

    fn id(&self) -> String {
        self.name.clone()
    }

    fn validate(&self) -> Result<()> {
        if self.script.trim().is_empty() {
            return Err(Errno::Invalid.because("a check needs a script"));
        }
        Ok(())
    }

    fn among(all: &mut Extensions) -> &mut Vec<Self> {
        &mut all.checks
    }
}

/// Each kind in the order of its ids.
#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub(crate) commands: Vec<CustomCommand>,
    pub(crate) views: Vec<CustomView>,
    pub(crate) checks: Vec<Check>,
}

fn row<T: Extension>(workspace: &WorkspaceId, item: &T) -> Result<Vec<Param>> {
    Ok(params![workspace, T::KIND, item.id(), json(item)?])
}

impl Extensions {
    /// Those that a new workspace starts with.
    pub(super) fn of(spec: &WorkspaceSpec) -> Result<Self> {
        let mut all = Self::default();
        spec.commands.iter().try_for_each(|command| all.add(command))?;
        spec.views.iter().try_for_each(|view| all.add(view))?;
        Ok(all)
    }

    /// From the kind and the record of each.
    pub(super) fn from_rows(rows: Vec<(String, String)>) -> Result<Self> {
        let mut all = Self::default();
        for (kind, record) in rows {
            match kind.as_str() {
                CustomCommand::KIND => all.commands.push(Json::parse(&record)?.0),
                Check::KIND => all.checks.push(Json::parse(&record)?.0),
                _ => all.views.push(Json::parse(&record)?.0),
            }
        }
        Ok(all)
    }

    pub(super) fn rows(&self, workspace: &WorkspaceId) -> Result<Vec<Vec<Param>>> {
        let commands = self.commands.iter().map(|command| row(workspace, command));
        commands.chain(self.views.iter().map(|view| row(workspace, view))).collect()
    }

    fn add<T: Extension>(&mut self, item: &T) -> Result<()> {
        item.validate()?;
        let kind = T::KIND;
        let id = item.id();
        let others = T::among(self);
        if others.len() >= MAX_COUNT || json(item)?.len() > MAX_RECORD {
            return Err(Errno::TooBig.because(format_args!(
                "a workspace has at most {MAX_COUNT} {kind}s, each described in {MAX_RECORD} bytes"
            )));
        }
        let Err(place) = others.binary_search_by_key(&id, T::id) else {
            return Err(
                Errno::Exists.because(format_args!("the workspace has a {kind} {id} already"))
            );
        };
        others.insert(place, item.clone());
        Ok(())
    }

    pub(in crate::store) fn memory(&self) -> usize {
        (self.commands.len() + self.views.len() + self.checks.len()) * 2048
    }
}

impl Transaction<'_> {
    /// It does not show what this transaction has added or removed.
    pub(crate) fn extensions(&self) -> Result<Extensions> {
        if let Some(known) = &self.state().extensions {
            return Ok(known.clone());
        }
        let statement =
            "SELECT kind, record FROM extensions WHERE workspace = ?1 ORDER BY kind, name";
        let all = Extensions::from_rows(self.sql.rows(statement, params![self.workspace])?)?;
        self.state().extensions = Some(all.clone());
        Ok(all)
    }

    pub(crate) fn add_extension(&self, item: &impl Extension) -> Result<()> {
        self.extensions()?.add(item)?;
        self.write(INSERT, row(self.workspace, item)?);
        self.state().extensions = None;
        Ok(())
    }

    /// Notes that a check has passed, and forgets the passes that have expired.
    pub(crate) fn note_pass(&self, key: &str, expires: i64) {
        let forget = "DELETE FROM passes WHERE workspace = ?1 AND key <> ?2 AND expires <= ?3";
        self.write(forget, params![self.workspace, key, now()]);
        let note = "INSERT INTO passes VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, key) DO UPDATE SET expires = excluded.expires";
        self.write(note, params![self.workspace, key, expires]);
    }

    pub(crate) fn has_passed(&self, key: &str) -> Result<bool> {
        let statement = "SELECT 1 FROM passes WHERE workspace = ?1 AND key = ?2 AND expires > ?3";
        self.sql.any(statement, params![self.workspace, key, now()])
    }

    pub(crate) fn remove_extension<T: Extension>(&self, id: &str) -> Result<()> {
        if T::among(&mut self.extensions()?).iter().all(|item| item.id() != id) {
            return Err(Errno::NotFound.because(format_args!(
                "no such {}: {}",
                T::KIND,
                id.escape_debug()
            )));
        }
        let statement = "DELETE FROM extensions WHERE workspace = ?1 AND kind = ?2 AND name = ?3";
        self.write(statement, params![self.workspace, T::KIND, id]);
        self.state().extensions = None;
        Ok(())
    }
}
