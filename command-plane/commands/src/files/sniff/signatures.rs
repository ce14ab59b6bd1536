//! The formats of which nothing is said but their names.

use super::sample::{Recognizer, Sample};
use super::verdict::{UNKNOWN, Verdict};

pub(super) const RECOGNIZERS: &[Recognizer] = &[by_signature];

const PLAIN: &str = "text/plain";

/// The first bytes, the description and the MIME type. The first that matches counts.
#[rustfmt::skip]
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"PK\x05\x06", "Zip archive data (empty)", "application/zip"),
    (b"\x28\xb5\x2f\xfd", "Zstandard compressed data (v0.8+), Dictionary ID: None", "application/zstd"),
    (b"\x04\x22\x4d\x18", "LZ4 compressed data (v1.4+)", "application/x-lz4"),
    (b"LZIP\x01", "lzip compressed data, version: 1", "application/x-lzip"),
    (b"Rar!\x1a\x07\x01\0", "RAR archive data, v5", "application/x-rar"),
    (b"Rar!\x1a\x07\0", "RAR archive data", "application/x-rar"),
    (b"!<arch>\ndebian-binary", "Debian binary package (format 2.0)", "application/vnd.debian.binary-package"),
    (b"!<arch>\n", "current ar archive", "application/x-archive"),
    (b"\xed\xab\xee\xdb", "RPM", "application/x-rpm"),
    (b"PAR1", "Apache Parquet", "application/vnd.apache.parquet"),
    (b"Obj\x01", "Apache Avro version 1", UNKNOWN),
    (b"\x89HDF\r\n\x1a\n", "Hierarchical Data Format (version 5) data", "application/x-hdf5"),
    (b"\0asm\x01\0\0\0", "WebAssembly (wasm) binary module version 0x1 (MVP)", "application/wasm"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Composite Document File V2 Document", "application/x-ole-storage"),
    (b"OTTO\0", "OpenType font data", "application/vnd.ms-opentype"),
    (b"II*\0", "TIFF image data, little-endian", "image/tiff"),
    (b"MM\0*", "TIFF image data, big-endian", "image/tiff"),
    (b"{\\rtf1\\ansi", "Rich Text Format data, version 1, ANSI", "text/rtf"),
    (b"{\\rtf1", "Rich Text Format data, version 1", "text/rtf"),
    (b"BEGIN:VCARD", "vCard visiting card", "text/vcard"),
    (b"BEGIN:VCALENDAR", "vCalendar calendar file", "text/calendar"),
    (b"-----BEGIN CERTIFICATE-----", "PEM certificate", PLAIN),
    (b"-----BEGIN CERTIFICATE REQ", "PEM certificate request", PLAIN),
    (b"-----BEGIN RSA PRIVATE", "PEM RSA private key", PLAIN),
    (b"-----BEGIN DSA PRIVATE", "PEM DSA private key", PLAIN),
    (b"-----BEGIN EC PRIVATE", "PEM EC private key", PLAIN),
    (b"-----BEGIN OPENSSH PRIVATE KEY", "OpenSSH private key", PLAIN),
    (b"-----BEGIN PGP SIGNATURE-", "PGP signature", "application/pgp-signature"),
    (b"-----BEGIN PGP PUBLIC KEY BLOCK-", "PGP public key block", "application/pgp-keys"),
    (b"-----BEGIN PGP MESSAGE-", "PGP message", "application/pgp-encrypted"),
    (b"ssh-rsa ", "OpenSSH RSA public key", PLAIN),
    (b"ssh-ed25519 ", "OpenSSH ED25519 public key", PLAIN),
    (b"ecdsa-sha2-nistp", "OpenSSH ECDSA public key", PLAIN),
];

fn by_signature(sample: Sample<'_>) -> Option<Verdict> {
    let &(_, description, mime) = SIGNATURES.iter().find(|(magic, ..)| sample.has(0, magic))?;
    Some(Verdict::binary(description, mime))
}
