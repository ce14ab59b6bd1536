//! `--transform`: sed's `s` command on members' names.

use bstr::ByteSlice;
use mirage_pattern::{Captures, Dialect, Regex, RegexOptions};
use mirage_runtime::{Error, Result};
use tar::EntryType;

use super::member::Member;
use crate::files::names;

pub(super) struct Rename {
    regex: Regex,
    replacement: Vec<u8>,
    flags: Vec<u8>,
}

/// Takes the text up to the next `delimiter` that has no backslash before it.
fn part(text: &mut &[u8], delimiter: u8) -> Option<Vec<u8>> {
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

impl Rename {
    /// Reads commands that are separated by `;`.
    pub fn parse_all(whole: &[u8]) -> Result<Vec<Self>> {
        let invalid =
            || Error::fatal(format!("Invalid transform expression '{}'", whole.as_bstr()));
        let mut text = whole;
        let mut all = Vec::new();
        while !text.is_empty() {
            let [b's', delimiter, rest @ ..] = text else { return Err(invalid()) };
            text = rest;
            let (pattern, replacement) =
                part(&mut text, *delimiter).zip(part(&mut text, *delimiter)).ok_or_else(invalid)?;
            let (flags, rest) = text.split_once_str(";").unwrap_or((text, b""));
            if flags.find_not_byteset("gixrRsShH").is_some() {
                return Err(invalid());
            }
            let dialect = if flags.contains(&b'x') { Dialect::Extended } else { Dialect::Basic };
            let options = RegexOptions { ignore_case: flags.contains(&b'i'), ..dialect.into() };
            all.push(Self {
                regex: Regex::new(&pattern, options).map_err(Error::fatal)?,
                replacement,
                flags: flags.to_vec(),
            });
            text = rest;
        }
        Ok(all)
    }

    pub fn apply(&self, member: &mut Member) -> Result<()> {
        let is_off = |flag| self.flags.contains(&flag);
        if !is_off(b'R') {
            let slash = member.name.ends_with(b"/");
            member.name = self.replace(names::trimmed(&member.name))?;
            member.name.extend((slash && !member.name.ends_with(b"/")).then_some(b'/'));
        }
        if (member.kind == EntryType::Symlink && !is_off(b'S'))
            || (member.kind == EntryType::Link && !is_off(b'H'))
        {
            member.target = self.replace(&member.target)?;
        }
        Ok(())
    }

    fn replace(&self, name: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut captures = Captures::default();
        let mut at = 0;
        while self.regex.captures_at(name, at, &mut captures).map_err(Error::fatal)?.is_some()
            && let Some(found) = captures.get(0)
        {
            mirage_runtime::Budget::check_current()?;
            out.extend(&name[at..found.start]);
            let mut rest = &self.replacement[..];
            let mut case = b'E';
            let group =
                |number: u8| captures.get(number.into()).map_or(&b""[..], |range| &name[range]);
            while let Some(byte) = rest.split_off_first() {
                let text = match (byte, (*byte == b'\\').then(|| rest.split_off_first()).flatten())
                {
                    (b'&', _) => group(0),
                    (_, Some(digit @ b'0'..=b'9')) => group(digit - b'0'),
                    (_, Some(mode @ (b'U' | b'L' | b'E'))) => {
                        case = *mode;
                        continue;
                    }
                    (_, escaped) => std::slice::from_ref(escaped.unwrap_or(byte)),
                };
                out.extend(match case {
                    b'U' => text.to_uppercase(),
                    b'L' => text.to_lowercase(),
                    _ => text.to_vec(),
                });
            }
            at = found.end;
            if !self.flags.contains(&b'g') || found.is_empty() || at == name.len() {
                break;
            }
        }
        out.extend(&name[at..]);
        Ok(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_any_delimiter_groups_and_several_commands() {
        let all = Rename::parse_all(br"s,^(.)/,\U\1\E-&,x;s/o/0/g").unwrap();
        let name =
            all.iter().fold(b"a/foo".to_vec(), |name, rename| rename.replace(&name).unwrap());
        assert_eq!(name, b"A-a/f00");
        assert!(Rename::parse_all(b"s/a/b").is_err());
    }
}
