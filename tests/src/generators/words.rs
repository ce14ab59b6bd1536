//! The random text and patterns that several generators use.

use fastrand::Rng;

const WORDS: &[&str] = &[
    "a", "b", "c", "ab", "abc", "aab", "ba", "A", "Ab", "foo", "Foo", "a.b", "a_b", "x1", "é", "0",
    "1", "2", "10", "-3", "2.5", "007", "+4", ".5", "1e2", "3K", "2M", "1.10", "1.9", "jan", "Mar",
    "", "",
];

pub(super) fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Up to `most` results of `make`, and at least one, with `separator` between them.
pub(super) fn several(
    rng: &mut Rng,
    most: usize,
    separator: &str,
    mut make: impl FnMut(&mut Rng) -> String,
) -> String {
    (0..rng.usize(1..=most)).map(|_| make(rng)).collect::<Vec<_>>().join(separator)
}

/// Each of `flags`, one time in `odds`.
pub(super) fn some_of(rng: &mut Rng, odds: u8, flags: &[&str]) -> String {
    flags.iter().filter(|_| rng.u8(..odds) == 0).copied().collect::<Vec<_>>().join(" ")
}

/// A command that prints lines of words. The last line may lack its newline.
pub(super) fn table(rng: &mut Rng) -> String {
    let separator = pick(rng, &[" ", " ", ",", ",", "  ", r"\t"]);
    let lines =
        several(rng, 9, r"\n", |rng| several(rng, 4, separator, |rng| pick(rng, WORDS).into()));
    format!("printf %b '{lines}{}'", if rng.u8(..6) == 0 { "" } else { r"\n" })
}

/// A POSIX regular expression, with groups nested at most `depth` deep.
pub(super) fn regex(rng: &mut Rng, extended: bool, depth: u8) -> String {
    let operator = |text: &str| -> String {
        let needs_backslash = |c| !extended && "()|+?{}".contains(c);
        text.chars()
            .flat_map(|c| needs_backslash(c).then_some('\\').into_iter().chain([c]))
            .collect()
    };
    let atoms = [
        "a",
        "a",
        "b",
        "c",
        "o",
        "1",
        " ",
        ",",
        ".",
        r"\.",
        "é",
        "[ab]",
        "[^a ]",
        "[0-9]",
        "[[:alpha:]]",
        r"\w",
        r"\s",
    ];
    let branches = if rng.u8(..4) == 0 { 3 } else { 1 };
    several(rng, branches, &operator("|"), |rng| {
        let pieces = several(rng, 3, "", |rng| {
            let atom = match depth.checked_sub(1).filter(|_| rng.u8(..5) == 0) {
                Some(depth) => operator("(") + &regex(rng, extended, depth) + &operator(")"),
                None => pick(rng, &atoms).into(),
            };
            atom + &operator(pick(rng, &["", "", "", "", "*", "*", "+", "?", "{2}", "{1,2}"]))
        });
        let before = ["^", r"\<", r"\b"];
        let after = ["$", r"\>", r"\b"];
        let mut anchor = |anchors: &[&'static str]| {
            if depth > 0 && rng.u8(..5) == 0 { pick(rng, anchors) } else { "" }
        };
        format!("{}{pieces}{}", anchor(&before), anchor(&after))
    })
}
