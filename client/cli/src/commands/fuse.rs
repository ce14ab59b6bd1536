//! `mirage fuse`.

use std::path::Path;

use mirage_sdk::{Errno, Result};

use crate::planes::Planes;

/// Mounts a workspace, and stays until it is unmounted or interrupted.
#[cfg(target_os = "linux")]
pub(super) async fn serve(
    planes: &Planes,
    workspace: &str,
    directory: &Path,
    memory: u64,
    disk: u64,
) -> Result<()> {
    use futures::FutureExt;

    let stop = mirage_transport::shutdown_signal()?;
    // If the directory overlapped a source, the data plane would read the mount in order to serve it.
    if planes.is_ours()
        && let Ok(real) = directory.canonicalize()
    {
        let mounts = planes.client.workspace(workspace).info().await?.mounts;
        let mut sources = mounts.iter().filter_map(|mount| mount.source.strip_prefix("local:"));
        let overlaps =
            |source: &&str| real.starts_with(source) || Path::new(source).starts_with(&real);
        if let Some(source) = sources.find(overlaps) {
            return Err(Errno::Invalid.because(format_args!(
                "cannot mount on {}: it overlaps {source}, which the workspace reads",
                directory.display()
            )));
        }
    }
    let client = planes.client.as_one_job()?;
    let options = mirage_fuse::Options { memory, disk, ..Default::default() };
    let mount = mirage_fuse::Mount::new(&client, workspace, directory, options).await?;
    // The mount is served even if nobody reads this line.
    let _ = crate::print::line(format_args!("mounted on {}", directory.display()));
    mount.serve(stop.map(drop)).await
}

#[cfg(not(target_os = "linux"))]
pub(super) async fn serve(_: &Planes, _: &str, _: &Path, _: u64, _: u64) -> Result<()> {
    Err(Errno::Unsupported.because("`mirage fuse` needs Linux"))
}
