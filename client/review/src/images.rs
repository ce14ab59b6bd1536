//! Reading a file as an image, if its bytes are those of one that a browser only draws.

use futures::TryStreamExt;
use mirage_sdk::{Errno, Follow, Range, Result, Workspace};

const MAX_BYTES: u64 = 16 << 20;

/// SVG is not among them, since it can hold a script.
const RASTER_TYPES: [&str; 6] =
    ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"];

/// Enough of a file's start to tell its type.
const SNIFFED_BYTES: u64 = 512;

pub(crate) struct Image {
    pub(crate) media_type: &'static str,
    pub(crate) bytes: Vec<u8>,
}

fn raster_type(bytes: &[u8]) -> Option<&'static str> {
    let found = infer::get(bytes)?.mime_type();
    RASTER_TYPES.contains(&found).then_some(found)
}

async fn read_start(workspace: &Workspace, path: &str, length: u64) -> Result<Vec<u8>> {
    let (_, chunks) = workspace.read(path, Range::Span { offset: 0, length }, None).await?;
    chunks.map_ok(Vec::from).try_concat().await
}

/// A file, if it is a raster image. Its name does not count.
pub(crate) async fn read(workspace: &Workspace, path: &str) -> Result<Option<Image>> {
    let stat = match workspace.stat(path, Follow::No).await {
        Err(error) if error.is_absent() => return Ok(None),
        entry => entry?.stat,
    };
    if !stat.is_file() || raster_type(&read_start(workspace, path, SNIFFED_BYTES).await?).is_none()
    {
        return Ok(None);
    }
    let bytes = read_start(workspace, path, MAX_BYTES + 1).await?;
    if bytes.len() as u64 > MAX_BYTES {
        let why = format!("the image is over {} MiB", MAX_BYTES >> 20);
        return Err(Errno::FileTooLarge.because(why));
    }
    // The file may have been written between the two reads.
    Ok(raster_type(&bytes).map(|media_type| Image { media_type, bytes }))
}
