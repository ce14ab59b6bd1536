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

/// The media type of the image that starts so. Text can start like one, as `GIFT_ID` does.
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

fn has_its_end(bytes: &[u8], media_type: &str) -> bool {
    let last = |marker: &[u8]| memmem::rfind(bytes, marker);
    match media_type {
        PNG => last(b"IEND").is_some(),
        // A thumbnail near the start has an end of its own, before the last scan begins.
        JPEG => last(b"\xff\xd9") > last(b"\xff\xda"),
        GIF => bytes.ends_with(b";"),
        _ => {
            let length =
                bytes.get(4..).and_then(<[u8]>::first_chunk).map(|it| u32::from_le_bytes(*it));
            length.is_some_and(|length| u64::from(length) + 8 <= bytes.len() as u64)
        }
    }
}

pub(crate) fn check(bytes: &[u8], media_type: &str) -> Result<()> {
    if bytes.len() > MAX_SIZE {
        return Err(
            Errno::FileTooLarge.because(format_args!("an image may have at most {MAX_SIZE} bytes"))
        );
    }
    let size = imagesize::blob_size(bytes).ok().filter(|size| size.width > 0 && size.height > 0);
    let Some(size) = size.filter(|_| has_its_end(bytes, media_type)) else {
        return Err(Errno::Invalid
            .because(format_args!("it starts as {media_type}, but is damaged or cut off")));
    };
    if size.width.max(size.height) > MAX_SIDE {
        return Err(Errno::FileTooLarge.because(format_args!(
            "the image has {} by {} pixels, and a side may have {MAX_SIDE}",
            size.width, size.height
        )));
    }
    Ok(())
}
