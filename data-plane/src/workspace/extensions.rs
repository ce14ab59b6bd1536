//! The commands and views that the operator has added to a workspace.

use mirage_types::{CustomCommand, CustomView, Errno, Identity, Result};
use serde::{Serialize, de::DeserializeOwned};

use super::Workspace;
use crate::store::{Json, Sql, json, params};

/// Of each kind. All of them travel with every script, so they are bounded in size too.
const MAX_COUNT: u64 = 256;
const MAX_RECORD: usize = 32 << 10;

/// A command or a view.
pub(crate) trait Extension: Serialize + DeserializeOwned + Send + Sync {
    const KIND: &str;

    /// What no other of its kind in the workspace has.
    fn id(&self) -> String;

    fn validate(&self) -> Result<()>;
}

impl Extension for CustomCommand {
    const KIND: &str = "command";

    fn id(&self) -> String {
        self.name.clone()
    }

    fn validate(&self) -> Result<()> {
        self.check()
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
}

/// Refuses all but the operator.
pub(crate) fn require_operator(caller: &Identity) -> Result<()> {
    if caller.is_operator() {
        return Ok(());
    }
    Err(Errno::AccessDenied.because("only the operator adds or removes a command or a view"))
}

pub(super) fn insert<T: Extension>(sql: &dyn Sql, workspace: &str, item: &T) -> Result<()> {
    item.validate()?;
    let (kind, id, record) = (T::KIND, item.id(), json(item)?);
    let statement = "SELECT count(*) FROM extensions WHERE workspace = ?1 AND kind = ?2";
    let count: u64 = sql.row(statement, params![workspace, kind])?.unwrap_or_default();
    if count >= MAX_COUNT || record.len() > MAX_RECORD {
        return Err(Errno::TooBig.because(format_args!(
            "a workspace has at most {MAX_COUNT} {kind}s, each described in {MAX_RECORD} bytes"
        )));
    }
    let statement = "INSERT INTO extensions VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
    match sql.execute(statement, params![workspace, kind, id, record])? {
        0 => Err(Errno::Exists.because(format_args!("the workspace has a {kind} {id} already"))),
        _ => Ok(()),
    }
}

/// Both kinds, with one query.
pub(super) fn load(
    sql: &dyn Sql,
    workspace: &str,
) -> Result<(Vec<CustomCommand>, Vec<CustomView>)> {
    let statement =
        "SELECT CASE WHEN kind = 'command' THEN record END, CASE WHEN kind = 'view' THEN record END
                     FROM extensions WHERE workspace = ?1 ORDER BY kind, name";
    let (mut commands, mut views) = (Vec::new(), Vec::new());
    for (command, view) in sql.rows::<(Option<_>, Option<_>)>(statement, params![workspace])? {
        commands.extend(command.map(|Json(it): Json<CustomCommand>| it));
        views.extend(view.map(|Json(it): Json<CustomView>| it));
    }
    Ok((commands, views))
}

impl Workspace {
    pub(crate) fn extensions(&self) -> Result<(Vec<CustomCommand>, Vec<CustomView>)> {
        self.plane.store.read(|sql| load(sql, &self.table.id))
    }

    pub(crate) async fn add_extension(&self, item: impl Extension, request: &str) -> Result<()> {
        self.mutate(request, |step| Ok(insert(step.sql, &self.table.id, &item)?)).await?;
        self.plane.store.flush()
    }

    pub(crate) async fn remove_extension<T: Extension>(
        &self,
        id: &str,
        request: &str,
    ) -> Result<()> {
        let statement = "DELETE FROM extensions WHERE workspace = ?1 AND kind = ?2 AND name = ?3";
        let id = id.escape_debug().to_string();
        self.mutate(request, |step| {
            match step.sql.execute(statement, params![self.table.id, T::KIND, id])? {
                0 => Err(Errno::NotFound.because(format_args!("no such {}: {id}", T::KIND)).into()),
                _ => Ok(()),
            }
        })
        .await?;
        self.plane.store.flush()
    }
}
