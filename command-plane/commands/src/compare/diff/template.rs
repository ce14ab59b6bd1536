//! The formats that the caller writes: `--line-format`, the group formats and `-D`.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::Spec;
use mirage_runtime::{Args, Budget, Output, Result};

use super::edits::Comparison;
use super::settings::Opt;

pub(super) struct Templates {
    /// For an old, a new and a common line.
    lines: [Vec<u8>; 3],
    /// For a run of old, new, common and replaced lines.
    groups: [Vec<u8>; 4],
}

/// What a format is being filled in for.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Group(&'a [Range<usize>; 2]),
    /// With its number.
    Line(&'a [u8], usize),
}

impl Subject<'_> {
    fn number(self, letter: u8) -> Option<usize> {
        match self {
            Self::Line(_, number) => (letter == b'n').then_some(number),
            Self::Group(ranges) => {
                let range = &ranges[usize::from(letter.is_ascii_uppercase())];
                let values = [range.start, range.start + 1, range.end, range.end + 1, range.len()];
                b"eflmn".find_byte(letter.to_ascii_lowercase()).map(|at| values[at])
            }
        }
    }

    /// Reads the `A=B?` of a condition, and says whether it holds.
    fn condition(self, format: &mut &[u8]) -> Option<bool> {
        let (test, rest) = format.split_once_str("?")?;
        let value = |text: &[u8]| match text {
            [letter] if letter.is_ascii_alphabetic() => self.number(*letter),
            _ => text.to_str().ok()?.parse().ok(),
        };
        let (left, right) = test.split_once_str("=")?;
        let holds = value(left)? == value(right)?;
        *format = rest;
        Some(holds)
    }
}

impl Templates {
    /// The flags that ask for a template.
    pub const FLAGS: &[Opt] = &[
        Opt::Ifdef,
        Opt::LineFormat,
        Opt::OldLine,
        Opt::NewLine,
        Opt::UnchangedLine,
        Opt::OldGroup,
        Opt::NewGroup,
        Opt::UnchangedGroup,
        Opt::ChangedGroup,
    ];

    pub fn new(args: &Args<Opt>) -> Self {
        let line =
            |flag| args.value(flag).or(args.value(Opt::LineFormat)).unwrap_or(b"%l\n").to_vec();
        let lines = [Opt::OldLine, Opt::NewLine, Opt::UnchangedLine].map(line);
        if let Some(name) = args.value(Opt::Ifdef) {
            let groups = [
                "#ifndef @\n%<#endif /* ! @ */\n",
                "#ifdef @\n%>#endif /* @ */\n",
                "%=",
                "#ifndef @\n%<#else /* @ */\n%>#endif /* @ */\n",
            ];
            return Self {
                lines,
                groups: groups.map(|group| group.as_bytes().replace("@", name.replace("%", "%%"))),
            };
        }
        let changed = args.value(Opt::ChangedGroup);
        let old = args.value(Opt::OldGroup).or(changed).unwrap_or(b"%<");
        let new = args.value(Opt::NewGroup).or(changed).unwrap_or(b"%>");
        let common = args.value(Opt::UnchangedGroup).unwrap_or(b"%=");
        Self {
            lines,
            groups: [
                old.into(),
                new.into(),
                common.into(),
                changed.map_or([old, new].concat(), Vec::from),
            ],
        }
    }

    pub fn render(
        &self,
        out: &mut Output,
        comparison: &Comparison<'_>,
        budget: &Budget,
    ) -> Result<()> {
        for (changed, ranges) in comparison.runs() {
            let which = match &ranges {
                _ if !changed => 2,
                [_, new] if new.is_empty() => 0,
                [old, _] if old.is_empty() => 1,
                _ => 3,
            };
            self.fill(out, &self.groups[which], Subject::Group(&ranges), comparison, budget)?;
        }
        Ok(())
    }

    fn fill(
        &self,
        out: &mut Output,
        mut format: &[u8],
        subject: Subject<'_>,
        comparison: &Comparison<'_>,
        budget: &Budget,
    ) -> Result<()> {
        budget.check()?;
        // For each open `%(A=B?THEN:ELSE)`, whether this branch is taken, and the byte that ends it.
        let mut branches: Vec<(bool, u8)> = Vec::new();
        while let Some(&byte) = format.split_off_first() {
            if let Some((taken, end)) = branches.pop_if(|(_, end)| *end == byte) {
                branches.extend((end == b':').then_some((!taken, b')')));
                continue;
            }
            let shown = branches.iter().all(|(taken, _)| *taken);
            let mut text = Vec::new();
            let whole = format;
            match (byte, (byte == b'%').then(|| format.split_off_first()).flatten(), subject) {
                (_, None | Some(b'%'), _) => text.push(byte),
                (_, Some(b'L'), Subject::Line(line, _)) => text.extend_from_slice(line),
                (_, Some(b'l'), Subject::Line(line, _)) => {
                    text.extend_from_slice(line.strip_suffix(b"\n").unwrap_or(line))
                }
                (_, Some(kind @ (b'<' | b'>' | b'=')), Subject::Group(ranges)) => {
                    let side = usize::from(*kind == b'>');
                    let which = b"<>=".find_byte(*kind).unwrap_or(0);
                    for at in ranges[side].clone().filter(|_| shown) {
                        let line = Subject::Line(comparison.lines[side][at], at + 1);
                        self.fill(out, &self.lines[which], line, comparison, budget)?;
                    }
                }
                (_, Some(b'('), Subject::Group(_)) => match subject.condition(&mut format) {
                    Some(holds) => branches.push((holds, b':')),
                    None => text.extend(b"%("),
                },
                _ => {
                    format = whole;
                    let (spec, length) = Spec::parse_directive(whole);
                    let after = &whole[length..];
                    if spec.conversion == Some(b'c')
                        && let Some((byte, rest)) = character(after)
                    {
                        text.push(byte);
                        format = rest;
                    } else if matches!(spec.conversion, Some(b'd' | b'o' | b'x' | b'X'))
                        && let Some(number) =
                            after.first().and_then(|&letter| subject.number(letter))
                    {
                        budget.reserve(spec.room())?;
                        spec.write_unsigned(&mut text, number as u64);
                        format = &after[1..];
                    } else {
                        text.push(b'%');
                    }
                }
            }
            if shown {
                out.put(&text)?;
            }
        }
        Ok(())
    }
}

/// Reads `'C'` or `'\OOO'`.
fn character(text: &[u8]) -> Option<(u8, &[u8])> {
    match text.strip_prefix(b"'")?.split_once_str("'")? {
        ([b'\\', digits @ ..], rest) => {
            Some((u8::from_str_radix(digits.to_str().ok()?, 8).ok()?, rest))
        }
        ([byte], rest) => Some((*byte, rest)),
        _ => None,
    }
}
