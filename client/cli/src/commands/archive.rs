//! `snapshot export` and `snapshot import`.

use std::{
    io::{self, Write},
    path::Path,
};

use futures::{StreamExt, TryStreamExt};
use mirage_sdk::{Chunks, Client, Error, Printable, Result, Workspace};

use super::{
    script::{chunks, stdin},
    workspace::summary,
};
use crate::print;

async fn copy(mut archive: Chunks, out: &mut impl Write) -> Result<()> {
    while let Some(chunk) = archive.try_next().await? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}

pub(super) async fn export(workspace: &Workspace, path: &Path) -> Result<()> {
    let archive = workspace.export().await?;
    if path == "-" {
        return copy(archive, &mut io::stdout()).await;
    }
    // Write to a temporary file first, so that a failure leaves an earlier export as it was.
    let about = |error: io::Error| Error::from(error).about(path.display());
    let absolute = std::path::absolute(path)?;
    let directory = absolute.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(directory).map_err(about)?;
    copy(archive, &mut file).await?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| about(failure.error))
}

pub(super) async fn import(
    client: &Client,
    path: &Path,
    name: Option<String>,
    tenant: Option<String>,
) -> Result<()> {
    let archive = if path == "-" {
        stdin()?.boxed()
    } else {
        let file = tokio::fs::File::open(path)
            .await
            .map_err(|error| Error::from(error).about(path.display()))?;
        chunks(path.display().to_string(), file).boxed()
    };
    let (info, drifted) = client.import(name, tenant, archive).await?;
    print::warn(format_args!("imported {}", summary(&info)));
    for path in &drifted.first {
        print::warn(format_args!(
            "drifted: {} has changed at its source since it was staged",
            Printable(path)
        ));
    }
    if drifted.count > drifted.first.len() as u64 {
        print::warn(format_args!("{} paths have drifted in all", drifted.count));
    }
    print::line(info.id)
}
