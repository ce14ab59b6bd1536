//! Plain texts that a match cannot do without.

use regex_syntax::{
    ParserBuilder,
    hir::{Hir, HirKind, literal::Extractor},
};

use super::{RegexOptions, Translation};

/// More needles than this are slow to look for, and a longer pattern is not worth a second parse.
const MOST_NEEDLES: usize = 64;
const LONGEST_SYNTAX: usize = 1024;

/// Texts of which every match of `patterns` holds at least one. There are none if that is not known.
pub fn needles(patterns: &[impl AsRef<[u8]>], options: RegexOptions) -> Vec<Vec<u8>> {
    match Translation::new(patterns, options) {
        Ok(translation) if !translation.backtracks => {
            needles_of_syntax(&translation.syntax, options.ignore_case)
        }
        _ => Vec::new(),
    }
}

/// As [`needles`], for a pattern in the syntax of the `regex` crate.
pub fn needles_of_syntax(syntax: &str, ignore_case: bool) -> Vec<Vec<u8>> {
    if syntax.len() > LONGEST_SYNTAX {
        return Vec::new();
    }
    let mut parser = ParserBuilder::new().utf8(false).case_insensitive(ignore_case).build();
    let Ok(whole) = parser.parse(syntax) else { return Vec::new() };
    // A match holds a match of each part of a sequence, and so one of that part's beginnings.
    let parts = if let HirKind::Concat(parts) = whole.kind() { &parts[..] } else { &[] };
    let candidates = parts.iter().chain([&whole]).filter_map(beginnings);
    // Longer needles rule out more files, so the candidate whose shortest one is longest wins.
    let shortest_length = |texts: &Vec<Vec<u8>>| texts.iter().map(Vec::len).min();
    candidates.max_by_key(shortest_length).unwrap_or_default()
}

/// Texts of which one starts every match of `pattern`, if they are few and none is empty.
fn beginnings(pattern: &Hir) -> Option<Vec<Vec<u8>>> {
    let found = Extractor::new().limit_total(MOST_NEEDLES).extract(pattern);
    if found.min_literal_len()? == 0 {
        return None;
    }
    Some(found.literals()?.iter().map(|literal| literal.as_bytes().to_vec()).collect())
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;
    use crate::{Dialect, Extent, Regex};

    #[test]
    fn the_longest_texts_are_chosen() {
        let of = |pattern: &str| needles(&[pattern], Dialect::Extended.into()).join(&b' ');
        assert_eq!(of("TODO|FIXME"), b"TODO FIXME");
        assert_eq!(of("^a.*needle[0-9]+"), b"needle");
        for unknown in ["", "a*", "a|.", r"(ab)\1"] {
            assert_eq!(of(unknown), b"", "{unknown}");
        }
    }

    #[test]
    fn a_text_that_matches_has_a_needle() {
        const ATOMS: [&[u8]; 18] = [
            b"a",
            b"b",
            b"ab",
            b"k",
            b"\xff",
            "é".as_bytes(),
            b".",
            b"[ab]",
            b"[^a]",
            b"(",
            b")",
            b"|",
            b"*",
            b"?",
            b"{2}",
            b"^",
            b"$",
            br"\b",
        ];
        let letters = ["a", "b", "A", "k", "\u{212a}", "é", "É", " "].map(str::as_bytes);
        let letters = [&letters[..], &[b"\xff"]].concat();
        let mut rng = fastrand::Rng::with_seed(1);
        let join = |rng: &mut fastrand::Rng, from: &[&[u8]]| {
            bstr::concat((0..rng.usize(1..7)).map(|_| from[rng.usize(..from.len())]))
        };
        let mut checked = 0;
        for turn in 0..1200 {
            let options = RegexOptions {
                ignore_case: turn % 5 == 0,
                extent: [Extent::Part, Extent::Word, Extent::Whole, Extent::Part][turn % 4],
                ..[Dialect::Extended, Dialect::Basic, Dialect::Perl][turn % 3].into()
            };
            let pattern = join(&mut rng, &ATOMS);
            let Ok(regex) = Regex::new(&pattern, options) else { continue };
            let needles = needles(&[&pattern], options);
            for text in (0..40).map(|_| join(&mut rng, &letters)) {
                if !needles.is_empty() && regex.is_match(&text).unwrap() {
                    let has_one = needles.iter().any(|needle| text.contains_str(needle));
                    assert!(has_one, "{:?} in {:?}", pattern.as_bstr(), text.as_bstr());
                    checked += 1;
                }
            }
        }
        assert!(checked > 300, "{checked}");
    }
}
