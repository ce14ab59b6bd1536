//! The spellings of a path that a filesystem may take for the same.
//!
//! APFS, HFS+, ZFS, ext4 with `casefold`, vfat and SMB each fold names in a way of their own, and a
//! directory of one kind may lie below one of another. So nothing asks which kind it is: [`fold`] gives
//! two names one form if any of them would. On a filesystem that folds nothing, a rule then also covers
//! the names that differ from its own only in case.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Which names of a source are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spelling {
    /// Only equal ones, as in a bucket.
    #[default]
    Exact,
    /// All that [`fold`] makes equal.
    Folded,
}

impl Spelling {
    /// The form in which paths are compared.
    pub(super) fn normal(self, path: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => path.into(),
            Self::Folded => fold(path),
        }
    }
}

/// The code points with Unicode's property `Default_Ignorable_Code_Point`. HFS+ skips some of them in a
/// name, and ext4 all.
fn is_ignorable(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0xAD | 0x34F
            | 0x61C
            | 0x115F..=0x1160
            | 0x17B4..=0x17B5
            | 0x180B..=0x180F
            | 0x200B..=0x200F
            | 0x202A..=0x202E
            | 0x2060..=0x206F
            | 0x3164
            | 0xFE00..=0xFE0F
            | 0xFEFF
            | 0xFFA0
            | 0xFFF0..=0xFFF8
            | 0x1BCA0..=0x1BCA3
            | 0x1D173..=0x1D17A
            | 0xE0000..=0xE0FFF
    )
}

/// Text without case, and decomposed.
pub(super) fn fold_letters(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // The way through the capitals joins all that full case folding does (`ẞ`, `ß` and `ss`), and also
    // what only the tables of Windows do (`ı` and `i`).
    text.nfd()
        .filter(|&letter| !is_ignorable(letter))
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .nfd()
        .collect()
}

/// vfat and Windows drop dots and spaces from the end of a name.
fn without_padding(name: &str) -> &str {
    match name.trim_end_matches(['.', ' ']) {
        "" => name,
        trimmed => trimmed,
    }
}

/// The one form of all the spellings of a path.
pub fn fold(path: &str) -> Cow<'_, str> {
    let is_folded = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
            && !name.ends_with(['.', ' '])
    };
    if path.split('/').all(is_folded) {
        return path.into();
    }
    let folded = fold_letters(path);
    let names: Vec<_> = folded.split('/').map(without_padding).collect();
    names.join("/").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_the_same_form() {
        for spellings in [
            &["passwords", "PASSWORDS", "paßwords", "paẞwords", "paſſwords", "pass\u{200c}words"][..],
            &["caf\u{e9}", "cafe\u{301}", "CAF\u{c9}"],
            &["key/file", "\u{212a}ey/ﬁle", "key./file. ", "key/fıle"],
            &["οδος", "ΟΔΟΣ", "οδοσ"],
        ] {
            for spelling in spellings {
                assert_eq!(fold(spelling), fold(spellings[0]), "{spelling}");
            }
        }
    }

    #[test]
    fn other_names_stay_apart() {
        assert_ne!(fold("cafe"), fold("café"));
        assert_ne!(fold("a/.../b"), fold("a//b"));
        assert_ne!(fold(".env"), fold("env"));
    }
}
