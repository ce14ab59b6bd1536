//! Which files are images that a model's API takes. One that it refuses would fail every later request of the
//! conversation.

use memchr::memmem;
use mirage_sdk::{Errno, Result};

/// Models take 5 MB of base64.
pub(crate) const MAX_SIZE: usize = 3_750_000;

/// The most pixels on a side.
const MAX_SIDE: usize = 8000;

const PNG: &str = "image/png";
const JPEG: &str = "image/jpeg";
const GIF: &str = "image/gif";
const WEBP: &str = "image/webp";

const PNG_END: &[u8] = b"IEND";
const JPEG_START_OF_SCAN: &[u8] = b"\xff\xda";
const JPEG_END: &[u8] = b"\xff\xd9";
const GIF_END: &[u8] = b";";

/// The media type of an image, from its first bytes. Text can start like an image, as `GIFT_ID` does.
pub(crate) fn media_type(start: &[u8]) -> Option<&'static str> {
    let claimed = infer::get(start)?.mime_type();
    let is_gif = start.starts_with(b"GIF87a") || start.starts_with(b"GIF89a");
    match claimed {
        PNG | JPEG => Some(claimed),
        GIF if is_gif && start.contains(&0) => Some(claimed),
        WEBP if start.starts_with(b"RIFF") && start.contains(&0) => Some(claimed),
        _ => None,
    }
}

/// Whether an image has the marker or the length that shows that it has not been cut off.
fn is_complete(bytes: &[u8], media_type: &str) -> bool {
    let last = |marker: &[u8]| memmem::rfind(bytes, marker);
    match media_type {
        PNG => last(PNG_END).is_some(),
        // A thumbnail near the start has an end of its own, before the last scan begins.
        JPEG => last(JPEG_END) > last(JPEG_START_OF_SCAN),
        GIF => bytes.ends_with(GIF_END),
        _ => is_complete_riff(bytes),
    }
}

/// A RIFF file, such as a WebP image, starts with a tag and the length of all that follows those two.
fn is_complete_riff(bytes: &[u8]) -> bool {
    const TAG_LENGTH: usize = 4;
    let Some(after_tag) = bytes.get(TAG_LENGTH..) else { return false };
    let Some((length, content)) = after_tag.split_first_chunk() else { return false };
    u64::from(u32::from_le_bytes(*length)) <= content.len() as u64
}

/// Refuses an image that is too large or damaged.
pub(crate) fn check(bytes: &[u8], media_type: &str) -> Result<()> {
    if bytes.len() > MAX_SIZE {
        return Err(
            Errno::FileTooLarge.because(format_args!("an image may have at most {MAX_SIZE} bytes"))
        );
    }
    let size = match imagesize::blob_size(bytes) {
        Ok(size) if size.width > 0 && size.height > 0 && is_complete(bytes, media_type) => size,
        _ => {
            return Err(Errno::Invalid
                .because(format_args!("it starts as {media_type}, but is damaged or cut off")));
        }
    };
    if size.width.max(size.height) > MAX_SIDE {
        return Err(Errno::FileTooLarge.because(format_args!(
            "the image has {} by {} pixels, and a side may have {MAX_SIDE}",
            size.width, size.height
        )));
    }
    Ok(())
}
