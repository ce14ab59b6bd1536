//! A binary file in a diff, as `git apply` reads it: all of its new bytes, deflated and in base 85.

use std::io::{self, Write};

use data_encoding::HEXLOWER;
use flate2::{Compression, write::ZlibEncoder};
use sha1::{Digest, Sha1};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A line starts with the letter for how many bytes it holds.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The name that git gives a file's bytes, or their absence.
fn object_id(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return "0".repeat(40) };
    let header = format!("blob {}\0", bytes.len());
    HEXLOWER.encode(&Sha1::new().chain_update(header).chain_update(bytes).finalize())
}

fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(bytes)?;
    writeln!(out, "literal {}", bytes.len())?;
    for line in deflated.finish()?.chunks(LENGTHS.len()) {
        out.push(LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(word);
            out.extend(
                (0..5).rev().map(|place| DIGITS[(number / 85_u32.pow(place) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    writeln!(out)
}

/// Writes what follows a file's header. The old bytes come too, so that the patch can be reversed.
pub(super) fn write_patch(
    out: &mut Vec<u8>,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> io::Result<()> {
    writeln!(out, "index {}..{}\nGIT binary patch", object_id(old), object_id(new))?;
    write_literal(out, new.unwrap_or_default())?;
    write_literal(out, old.unwrap_or_default())
}
