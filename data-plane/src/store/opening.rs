//! Opening the database, and the blobs that belong to it.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::Path, sync::Arc};

use mirage_types::{Errno, Error, Result};
use tokio::{runtime::Handle, task::block_in_place};

use super::{
    Blobs, Storage, Store,
    blobs::Place,
    database::{Database, Postgres, Sqlite, params},
    random_name,
};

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
            (Some(url), Some(_)) => {
                let opened = block_in_place(|| Postgres::open(url.expose(), storage));
                Arc::new(opened.map_err(|error| error.about("--metadata"))?)
            }
        };
        let place = Arc::new(Place::in_directory(state.join("blobs")).map_err(about)?);
        let mut store = Self::new(database.clone(), Blobs { database, place });
        if let Some(url) = &storage.blobs {
            let place = block_in_place(|| Handle::current().block_on(store.find_place(url, state)));
            store.blobs.place = Arc::new(place.map_err(|error| error.about("--blobs"))?);
        } else if store.blob_directory()?.is_some() {
            return Err(about(Errno::Invalid.because("its blobs are elsewhere: give --blobs")));
        }
        Ok(store)
    }

    /// The name of the store's own directory under `--blobs`, once it has one.
    pub(crate) fn blob_directory(&self) -> Result<Option<String>> {
        self.sql(|sql| sql.row("SELECT shelf FROM store WHERE shelf IS NOT NULL", params![]))
    }

    /// The place that the database names.
    async fn find_place(&self, url: &str, state: &Path) -> Result<Place> {
        let directory = match self.blob_directory()? {
            Some(directory) => directory,
            None => self.claim_place(url, state).await?,
        };
        let place = Place::at(url, &directory, state).await?;
        if place.is_marked().await? {
            return Ok(place);
        }
        Err(Errno::NotFound.because(format_args!(
            "the blobs of this database are not at {url}/{directory}: give every replica the same place"
        )))
    }

    /// Marks a new directory, and then names it in the database unless another replica was quicker.
    async fn claim_place(&self, url: &str, state: &Path) -> Result<String> {
        let has_blobs =
            "SELECT 1 FROM extents, store WHERE blob IS NOT NULL AND shelf IS NULL LIMIT 1";
        if self.sql(|sql| sql.any(has_blobs, params![]))? {
            return Err(Errno::Invalid.because(
                "this store has blobs in its state directory: export its workspaces, and import them into a new one",
            ));
        }
        let ours = random_name();
        let place = Place::at(url, &ours, state).await?;
        place.mark().await?;
        self.sql(|sql| sql.execute("UPDATE store SET shelf = coalesce(shelf, ?1)", params![ours]))?;
        let winner = self.blob_directory()?.ok_or(Errno::Io)?;
        if winner != ours {
            place.unmark().await?;
        }
        Ok(winner)
    }
}
