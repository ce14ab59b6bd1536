//! Opening the database, and the blobs that belong to it.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::Path, sync::Arc};

use mirage_types::{Errno, Error, Result};
use tokio::{runtime::Handle, task::block_in_place};

use super::{
    Database, Sql, Storage, Store, new_id, params, postgres::Postgres, shelf::Shelf, sqlite::Sqlite,
};

fn shelf_id(sql: &dyn Sql) -> Result<Option<String>> {
    sql.row("SELECT shelf FROM store WHERE shelf IS NOT NULL", &[])
}

impl Store {
    /// Opens the store, and makes it if need be. This blocks.
    pub(crate) fn open(state: &Path, storage: &Storage) -> Result<Self> {
        let about = |error: Error| error.about(format_args!("state directory {}", state.display()));
        let private = DirBuilder::new().recursive(true).mode(0o700).create(state);
        private.map_err(|error| about(error.into()))?;
        let database: Arc<dyn Database> = match (&storage.metadata, &storage.blobs) {
            (None, _) => Arc::new(Sqlite::open(state).map_err(about)?),
            (Some(_), None) => {
                return Err(Errno::Invalid.because(
                    "--metadata needs --blobs, so that every replica can read staged bytes",
                ));
            }
            (Some(url), Some(_)) => Arc::new(
                block_in_place(|| Postgres::open(url.reveal(), storage))
                    .map_err(|error| error.about("--metadata"))?,
            ),
        };
        let shelf = Arc::new(Shelf::in_directory(state.join("blobs")).map_err(about)?);
        let store = Self { database, shelf };
        let Some(place) = &storage.blobs else {
            return match store.read(shelf_id)? {
                None => Ok(store),
                Some(_) => {
                    Err(about(Errno::Invalid.because("its blobs are elsewhere: give --blobs")))
                }
            };
        };
        let shelf = block_in_place(|| Handle::current().block_on(store.find_shelf(place, state)));
        Ok(Self { shelf: Arc::new(shelf.map_err(|error| error.about("--blobs"))?), ..store })
    }

    /// The place that the database names. The first replica to start marks one, and then names it.
    async fn find_shelf(&self, place: &str, state: &Path) -> Result<Shelf> {
        let id = match self.read(shelf_id)? {
            Some(id) => id,
            None => {
                let has_blobs =
                    "SELECT 1 FROM extents, store WHERE blob IS NOT NULL AND shelf IS NULL LIMIT 1";
                if self.read(|sql| sql.any(has_blobs, &[]))? {
                    return Err(Errno::Invalid.because(
                        "this store has blobs in its state directory: export its workspaces, and import them into a new one",
                    ));
                }
                let ours = new_id();
                let shelf = Shelf::at(place, &ours, state).await?;
                shelf.mark().await?;
                let claim = "UPDATE store SET shelf = coalesce(shelf, ?1) RETURNING shelf";
                let id: String =
                    self.write(|sql| sql.row(claim, params![ours]))?.ok_or(Errno::Io)?;
                if id != ours {
                    shelf.unmark().await?;
                }
                id
            }
        };
        let shelf = Shelf::at(place, &id, state).await?;
        if shelf.is_marked().await? {
            return Ok(shelf);
        }
        Err(Errno::NotFound.because(format_args!(
            "the blobs of this database are not at {place}/{id}: give every replica the same place"
        )))
    }
}
