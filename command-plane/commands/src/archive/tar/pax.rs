//! The records of POSIX's extended headers, each of which is `LENGTH KEYWORD=VALUE` and a newline.
//!
//! A value may hold any bytes, newlines too, so only its length tells where a record ends.

use std::str::FromStr;

use bstr::ByteSlice;
use jiff::Timestamp;

/// The keywords that GNU's tar knows and that have no effect here, and the starts of more.
const IGNORED_KEYWORDS: &[&[u8]] = &[b"atime", b"charset", b"comment", b"ctime"];
const IGNORED_PREFIXES: &[&[u8]] = &[b"GNU.", b"RHT.security.", b"SCHILY.acl.", b"SCHILY.xattr."];

/// What extended headers say in place of a member's own header.
#[derive(Clone, Default)]
pub(super) struct Overrides {
    pub name: Option<Vec<u8>>,
    pub target: Option<Vec<u8>>,
    pub size: Option<u64>,
    pub modified: Option<Timestamp>,
    pub user_id: Option<u64>,
    pub group_id: Option<u64>,
    pub user_name: Option<Vec<u8>>,
    pub group_name: Option<Vec<u8>>,
    /// A sparse file's real name. Its header has another, for programs that cannot expand it.
    pub sparse_name: Option<Vec<u8>>,
    /// A sparse file's size with its holes.
    pub sparse_size: Option<u64>,
    /// The offset and the length of each of its regions, in turn.
    pub sparse_map: Vec<u64>,
    /// Whether that map is at the start of the member's content instead.
    pub has_map_in_content: bool,
}

pub(super) fn decimal<T: FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.parse().ok()
}

/// Reads seconds since the epoch, which may have a sign and a fraction.
fn time(text: &[u8]) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once_str(".").unwrap_or((text, b""));
    let mut digits = fraction.to_vec();
    digits.resize(9, b'0');
    let nanoseconds: i32 = decimal(&digits)?;
    let sign = if whole.starts_with(b"-") { -1 } else { 1 };
    Timestamp::new(decimal(whole)?, sign * nanoseconds).ok()
}

impl Overrides {
    /// Takes in the records of one header, and gives the keywords that are not known. `None` means
    /// that a record is malformed.
    pub fn read<'a>(&mut self, mut records: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let mut unknown = Vec::new();
        // Some programs pad the records with NULs.
        while records.first().is_some_and(|&byte| byte != 0) {
            let (digits, _) = records.split_once_str(" ")?;
            let (record, rest) = records.split_at_checked(decimal(digits)?)?;
            let (keyword, value) =
                record.get(digits.len() + 1..)?.strip_suffix(b"\n")?.split_once_str("=")?;
            if !self.set(keyword, value)? {
                unknown.push(keyword);
            }
            records = rest;
        }
        Some(unknown)
    }

    /// Says whether the keyword is known. `None` means that its value is malformed.
    fn set(&mut self, keyword: &[u8], value: &[u8]) -> Option<bool> {
        match keyword {
            b"path" => self.name = Some(value.to_vec()),
            b"linkpath" => self.target = Some(value.to_vec()),
            b"size" => self.size = Some(decimal(value)?),
            b"mtime" => self.modified = time(value),
            b"uid" => self.user_id = decimal(value),
            b"gid" => self.group_id = decimal(value),
            b"uname" => self.user_name = Some(value.to_vec()),
            b"gname" => self.group_name = Some(value.to_vec()),
            b"GNU.sparse.name" => self.sparse_name = Some(value.to_vec()),
            b"GNU.sparse.size" | b"GNU.sparse.realsize" => self.sparse_size = Some(decimal(value)?),
            b"GNU.sparse.major" => self.has_map_in_content = value != b"0",
            b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
                for number in value.split_str(",") {
                    self.sparse_map.push(decimal(number)?);
                }
            }
            _ => {
                let has_known_prefix =
                    IGNORED_PREFIXES.iter().any(|prefix| keyword.starts_with(prefix));
                return Some(has_known_prefix || IGNORED_KEYWORDS.contains(&keyword));
            }
        }
        Some(true)
    }
}

pub(super) fn write_record(records: &mut Vec<u8>, keyword: &str, value: &[u8]) {
    // The length counts its own digits, and the blank, the equals sign and the newline.
    let without_digits = keyword.len() + value.len() + 3;
    let estimate = without_digits + without_digits.to_string().len();
    let length = without_digits + estimate.to_string().len();
    records.extend_from_slice(format!("{length} {keyword}=").as_bytes());
    records.extend_from_slice(value);
    records.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_newlines_and_have_any_length() {
        for length in 0..200 {
            let name = b"\n".repeat(length);
            let mut records = Vec::new();
            write_record(&mut records, "path", &name);
            let mut overrides = Overrides::default();
            assert!(overrides.read(&records).unwrap().is_empty());
            assert_eq!(overrides.name, Some(name));
        }
    }

    #[test]
    fn a_wrong_length_is_malformed() {
        for records in ["0 a=b\n", "5 a=b\n", "99 a=b\n", "x a=b\n"] {
            assert!(Overrides::default().read(records.as_bytes()).is_none(), "{records}");
        }
    }
}
