//! Merging two texts that began as one. Changes that overlap or touch are a conflict, unless they leave
//! the same lines.

use std::{iter::Peekable, ops::Range, vec};

use super::compare::{Difference, differences, split_lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Ours,
    Theirs,
}

/// One side's lines, and its changes that are still to be merged.
struct Changes<'a> {
    lines: Vec<&'a [u8]>,
    rest: Peekable<vec::IntoIter<Difference>>,
    /// The end of the last change that has been taken, in the base and here.
    end: (usize, usize),
}

impl<'a> Changes<'a> {
    fn new(base: &[&[u8]], text: &'a [u8]) -> Self {
        let lines: Vec<_> = split_lines(text).collect();
        Self { rest: differences(base, &lines).into_iter().peekable(), lines, end: (0, 0) }
    }

    fn next_start(&mut self) -> Option<usize> {
        self.rest.peek().map(|change| change.old.start)
    }

    /// Where a line of the base is here, if no change lies between it and those that have been taken.
    fn place_of(&self, line: usize) -> usize {
        line - self.end.0 + self.end.1
    }

    /// Takes the next change if it touches `region`, which grows to cover it.
    fn take_into(&mut self, region: &mut Range<usize>) -> bool {
        let Some(change) = self.rest.next_if(|change| change.old.start <= region.end) else {
            return false;
        };
        region.end = region.end.max(change.old.end);
        self.end = (change.old.end, change.new.end);
        true
    }
}

/// The merged text. A conflict takes the lines of the `favoured` side, and without one there is no text.
pub(crate) fn merge(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    favoured: Option<Side>,
) -> Option<Vec<u8>> {
    let base: Vec<_> = split_lines(base).collect();
    let mut ours = Changes::new(&base, ours);
    let mut theirs = Changes::new(&base, theirs);
    let mut merged: Vec<&[u8]> = Vec::new();
    let mut done = 0;
    while let Some(start) = ours.next_start().into_iter().chain(theirs.next_start()).min() {
        merged.extend(&base[done..start]);
        let our_start = ours.place_of(start);
        let their_start = theirs.place_of(start);
        let mut region = start..start;
        let mut is_ours = false;
        let mut is_theirs = false;
        loop {
            if ours.take_into(&mut region) {
                is_ours = true;
            } else if theirs.take_into(&mut region) {
                is_theirs = true;
            } else {
                break;
            }
        }
        let our_lines = &ours.lines[our_start..ours.place_of(region.end)];
        let their_lines = &theirs.lines[their_start..theirs.place_of(region.end)];
        let is_conflict = is_ours && is_theirs && our_lines != their_lines;
        let takes_ours = if is_conflict { favoured? == Side::Ours } else { is_ours };
        merged.extend(if takes_ours { our_lines } else { their_lines });
        done = region.end;
    }
    merged.extend(&base[done..]);
    Some(merged.concat())
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use fastrand::Rng;

    use super::*;

    fn merged(base: &str, ours: &str, theirs: &str, favoured: Option<Side>) -> Option<String> {
        let text = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), favoured)?;
        Some(String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_favoured_side_wins_only_the_lines_in_conflict() {
        let [base, ours, theirs] = ["a\nb\nc\nd\ne\n", "A\nb\nours\nd\ne\n", "a\nb\ntheirs\nd\nE"];
        assert_eq!(merged(base, ours, theirs, None), None);
        assert_eq!(merged(base, ours, theirs, Some(Side::Ours)).unwrap(), "A\nb\nours\nd\nE");
        assert_eq!(merged(base, ours, theirs, Some(Side::Theirs)).unwrap(), "A\nb\ntheirs\nd\nE");
    }

    /// As in source code, some lines are there many times.
    fn line(rng: &mut Rng) -> String {
        match rng.u8(..10) {
            0 | 1 => "\n".to_owned(),
            2 => "}\n".to_owned(),
            3 => format!("    call({});\r\n", rng.u8(..3)),
            _ => format!("line {}\n", rng.u8(..60)),
        }
    }

    fn edited(rng: &mut Rng, lines: &[String]) -> Vec<String> {
        let mut lines = lines.to_vec();
        for _ in 0..rng.u8(1..4) {
            let start = rng.usize(..=lines.len());
            let end = lines.len().min(start + rng.usize(..3));
            let added: Vec<_> = (0..rng.u8(..3)).map(|_| line(rng)).collect();
            lines.splice(start..end, added);
        }
        lines
    }

    #[test]
    fn it_agrees_with_git_wherever_that_is_clean() {
        let directory = tempfile::tempdir().unwrap();
        let mut clean = 0;
        let runs = mirage_tests::setting("MIRAGE_MERGE_RUNS", 1500);
        for seed in 0..runs {
            let rng = &mut Rng::with_seed(seed);
            let base: Vec<_> = (0..rng.u8(..40)).map(|_| line(rng)).collect();
            let shared = if rng.u8(..5) == 0 { edited(rng, &base) } else { base.clone() };
            let mut texts =
                [edited(rng, &shared), base, edited(rng, &shared)].map(|lines| lines.concat());
            for (name, text) in ["ours", "base", "theirs"].into_iter().zip(&mut texts) {
                if rng.u8(..10) == 0 {
                    text.pop();
                }
                fs::write(directory.path().join(name), text).unwrap();
            }
            let mut git = Command::new("git");
            git.args(["merge-file", "-p", "ours", "base", "theirs"]).current_dir(&directory);
            let by_git = git.output().unwrap();
            if by_git.status.success() {
                let [ours, base, theirs] = &texts;
                let expected = String::from_utf8(by_git.stdout).ok();
                assert_eq!(merged(base, ours, theirs, None), expected, "seed {seed}: {texts:?}");
                clean += 1;
            }
        }
        assert!(clean > runs / 4, "only {clean} merges were clean");
    }
}
