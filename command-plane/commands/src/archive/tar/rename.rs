//! `--transform`: sed's `s` command on members' names.

use bstr::ByteSlice;
use mirage_pattern::{Captures, Dialect, Regex, RegexOptions};
use mirage_runtime::{Budget, Error, Result};

use super::member::{Member, MemberKind};
use crate::files::names;

/// Which names a command changes.
#[derive(Clone, Copy, Default)]
struct Targets {
    names: bool,
    symlink_targets: bool,
    hard_link_targets: bool,
}

impl Targets {
    const ALL: Self = Self { names: true, symlink_targets: true, hard_link_targets: true };

    /// Takes in one of the flags `rsh`, whose capitals turn them off. Says whether it is one.
    fn set(&mut self, flag: u8) -> bool {
        let is_on = flag.is_ascii_lowercase();
        match flag.to_ascii_lowercase() {
            b'r' => self.names = is_on,
            b's' => self.symlink_targets = is_on,
            b'h' => self.hard_link_targets = is_on,
            _ => return false,
        }
        true
    }
}

#[derive(Clone, Copy)]
enum Case {
    Unchanged,
    Upper,
    Lower,
}

impl Case {
    fn apply(self, text: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Unchanged => out.extend_from_slice(text),
            Self::Upper => text.to_uppercase_into(out),
            Self::Lower => text.to_lowercase_into(out),
        }
    }
}

/// A part of a replacement.
enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` or `\E`.
    CaseOfRest(Case),
    /// `\u` or `\l`.
    CaseOfNext(Case),
}

struct Substitution {
    regex: Regex,
    replacement: Vec<Piece>,
    targets: Targets,
    /// The number of the first match that is replaced, from 1.
    first_match: usize,
    /// Whether the matches after it are replaced too.
    is_global: bool,
}

/// The commands of every `--transform`, in order.
pub(super) struct Renames(Vec<Substitution>);

/// Takes the text up to the next `delimiter` that has no backslash before it.
fn take_part(text: &mut &[u8], delimiter: u8) -> Option<Vec<u8>> {
    let mut part = Vec::new();
    loop {
        match *text.split_off_first()? {
            byte if byte == delimiter => return Some(part),
            b'\\' => match *text.split_off_first()? {
                byte if byte == delimiter => part.push(byte),
                byte => part.extend([b'\\', byte]),
            },
            byte => part.push(byte),
        }
    }
}

/// Takes the flags that end a command, and the `;` after them.
fn take_flags<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (flags, rest) = text.split_once_str(";").unwrap_or((text, b""));
    *text = rest;
    flags
}

fn escape(letter: u8) -> Piece {
    match letter {
        b'0'..=b'9' => Piece::Group(usize::from(letter - b'0')),
        b'U' => Piece::CaseOfRest(Case::Upper),
        b'L' => Piece::CaseOfRest(Case::Lower),
        b'E' => Piece::CaseOfRest(Case::Unchanged),
        b'u' => Piece::CaseOfNext(Case::Upper),
        b'l' => Piece::CaseOfNext(Case::Lower),
        b'n' => Piece::Text(vec![b'\n']),
        b'r' => Piece::Text(vec![b'\r']),
        b't' => Piece::Text(vec![b'\t']),
        b'\\' | b'&' => Piece::Text(vec![letter]),
        _ => Piece::Text(vec![b'\\', letter]),
    }
}

fn parse_replacement(mut text: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    loop {
        let (piece, length) = match text {
            [] => return pieces,
            [b'&', ..] => (Piece::Group(0), 1),
            [b'\\', letter, ..] => (escape(*letter), 2),
            [_, rest @ ..] => {
                let length = 1 + rest.find_byteset(b"&\\").unwrap_or(rest.len());
                (Piece::Text(text[..length].to_vec()), length)
            }
        };
        pieces.push(piece);
        text = &text[length..];
    }
}

impl Substitution {
    fn new(pattern: &[u8], replacement: &[u8], flags: &[u8], mut targets: Targets) -> Result<Self> {
        let mut number: usize = 0;
        for &flag in flags {
            if flag.is_ascii_digit() {
                number = number.saturating_mul(10).saturating_add(usize::from(flag - b'0'));
            } else if !b"gix".contains(&flag) && !targets.set(flag) {
                return Err(Error::fatal(format!(
                    "Unknown flag in transform expression: {}",
                    flag.escape_ascii()
                )));
            }
        }
        let dialect = if flags.contains(&b'x') { Dialect::Extended } else { Dialect::Basic };
        let options = RegexOptions { ignore_case: flags.contains(&b'i'), ..dialect.into() };
        let regex = Regex::new(pattern, options).map_err(Error::fatal)?;
        let replacement = parse_replacement(replacement);
        if replacement
            .iter()
            .any(|piece| matches!(piece, Piece::Group(group) if *group > regex.groups()))
        {
            return Err(Error::fatal("Invalid transform replacement: back reference out of range"));
        }
        Ok(Self {
            regex,
            replacement,
            targets,
            first_match: number.max(1),
            is_global: flags.contains(&b'g'),
        })
    }

    fn replace(&self, name: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut captures = Captures::default();
        let mut at = 0;
        let mut count = 0;
        while self.regex.captures_at(name, at, &mut captures).map_err(Error::fatal)?.is_some()
            && let Some(found) = captures.get(0)
        {
            Budget::check_current()?;
            count += 1;
            let is_due = count >= self.first_match;
            if is_due {
                out.extend_from_slice(&name[at..found.start]);
                self.expand(name, &captures, &mut out);
            } else {
                out.extend_from_slice(&name[at..found.end]);
            }
            at = found.end;
            if (is_due && !self.is_global) || found.is_empty() || at == name.len() {
                break;
            }
        }
        out.extend_from_slice(&name[at..]);
        Ok(out)
    }

    /// Adds the replacement for one match.
    fn expand(&self, name: &[u8], captures: &Captures, out: &mut Vec<u8>) {
        let mut case = Case::Unchanged;
        let mut case_of_next = None;
        for piece in &self.replacement {
            let mut text = match piece {
                Piece::Text(text) => text.as_slice(),
                Piece::Group(group) => &name[captures.get(*group).unwrap_or_default()],
                Piece::CaseOfRest(new_case) => {
                    case = *new_case;
                    continue;
                }
                Piece::CaseOfNext(new_case) => {
                    case_of_next = Some(*new_case);
                    continue;
                }
            };
            if let Some(case) = case_of_next.take() {
                let (_, length) = bstr::decode_utf8(text);
                case.apply(&text[..length], out);
                text = &text[length..];
            }
            case.apply(text, out);
        }
    }
}

impl Renames {
    /// Reads expressions, each of which has commands that are separated by `;`.
    pub fn parse<'a>(expressions: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let mut substitutions = Vec::new();
        // `flags=` sets these for all the commands after it.
        let mut targets = Targets::ALL;
        for expression in expressions {
            let invalid =
                || Error::fatal(format!("Invalid transform expression '{}'", expression.as_bstr()));
            let mut text = expression;
            while !text.is_empty() {
                if let Some(rest) = text.strip_prefix(b"flags=") {
                    text = rest;
                    targets = Targets::default();
                    for &flag in take_flags(&mut text) {
                        if !targets.set(flag) {
                            return Err(Error::fatal(format!(
                                "Unknown transform flag: {}",
                                flag.escape_ascii()
                            )));
                        }
                    }
                    continue;
                }
                let [b's', delimiter, rest @ ..] = text else { return Err(invalid()) };
                text = rest;
                let pattern = take_part(&mut text, *delimiter).ok_or_else(invalid)?;
                let replacement = take_part(&mut text, *delimiter).ok_or_else(invalid)?;
                substitutions.push(Substitution::new(
                    &pattern,
                    &replacement,
                    take_flags(&mut text),
                    targets,
                )?);
            }
        }
        Ok(Self(substitutions))
    }

    /// `member` with its name, and its link's target, after each command.
    pub fn apply(&self, mut member: Member) -> Result<Member> {
        for substitution in &self.0 {
            let targets = substitution.targets;
            if targets.names {
                let had_slash = member.name.ends_with(b"/");
                member.name = substitution.replace(names::trimmed(&member.name))?;
                if had_slash && !member.name.ends_with(b"/") {
                    member.name.push(b'/');
                }
            }
            let changes_target = match member.kind {
                MemberKind::Symlink => targets.symlink_targets,
                MemberKind::HardLink => targets.hard_link_targets,
                _ => false,
            };
            if changes_target {
                member.target = substitution.replace(&member.target)?;
            }
        }
        Ok(member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_any_delimiter_groups_and_several_commands() {
        let all = Renames::parse([&br"s,^(.)/,\U\1\E-&,x;s/o/0/g"[..]]).unwrap();
        let name =
            all.0.iter().fold(b"a/foo".to_vec(), |name, rename| rename.replace(&name).unwrap());
        assert_eq!(name, b"A-a/f00");
        assert!(Renames::parse([&b"s/a/b"[..]]).is_err());
    }
}
