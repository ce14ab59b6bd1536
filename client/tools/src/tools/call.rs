//! What every tool works with.

use mirage_sdk::{CustomView, Errno, Follow, Result, Stat, Workspace, path, view};

use crate::{Memory, Settings, reply::ROOM_FOR_NOTES};

/// One request, with the credential of whoever made it.
pub(crate) struct Call<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) settings: &'a Settings,
    pub(crate) memory: &'a dyn Memory,
}

/// What a path reads as.
pub(super) enum Source {
    /// The bytes of this file.
    Stored(Stat),
    /// Text that is made from a file.
    View,
}

/// Checks a path that a model has given. It must be absolute, since the tools have no working directory.
pub(super) fn absolute(given: &str) -> Result<String> {
    path::check(given).map_err(|error| error.about("path"))?;
    if !given.starts_with('/') {
        return Err(Errno::Invalid.because(format_args!("{given}: give an absolute path")));
    }
    Ok(given.to_owned())
}

impl Call<'_> {
    /// How many bytes of output a reply has room for.
    pub(super) fn room(&self) -> usize {
        self.settings.budget - ROOM_FOR_NOTES
    }

    /// Finds out whether `path` is read as a stored file or as a view.
    pub(super) async fn source(&self, path: &str) -> Result<Source> {
        let found = match self.workspace.stat(path, Follow::Yes).await {
            Err(error) if error.is_absent() && view::parse(path).is_some() => {
                return Ok(Source::View);
            }
            Err(error) if error.is_absent() && path.contains('@') => {
                let views = self.workspace.custom_views().await?;
                let is_added_view = CustomView::parse(&views, path).is_some();
                return if is_added_view { Ok(Source::View) } else { Err(error) };
            }
            found => found?,
        };
        let is_preview = found.stat.is_file()
            && view::is_previewed(&found.path, found.stat.size)
            && view::has_previews(&self.workspace.info().await?.mounts, &found.path);
        Ok(if is_preview { Source::View } else { Source::Stored(found.stat) })
    }
}
