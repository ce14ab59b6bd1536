//! `sub`, `gsub` and `gensub`.

use std::ops::RangeInclusive;

use mirage_pattern::{Captures, Regex, char_len};

use crate::data::{Span, Text, Value};
use crate::run::{Machine, Run};
use crate::syntax::{Builtin, Expr};

const EVERY_MATCH: RangeInclusive<usize> = 1..=usize::MAX;

/// Writes the replacement of `sub` and `gsub`, in which most backslashes stand for themselves.
fn expand(mut template: &[u8], matched: &[u8], out: &mut Vec<u8>) {
    loop {
        let (plain, rest): (&[u8], _) = match template {
            [] => return,
            [b'&', rest @ ..] => (matched, rest),
            [b'\\', b'\\', b'\\', b'&', rest @ ..] => (b"\\&", rest),
            [b'\\', b'\\', b'\\', b'\\', rest @ ..] => (b"\\\\", rest),
            [b'\\', b'\\', b'&', ..] => (b"\\", &template[2..]),
            [b'\\', b'&', rest @ ..] => (b"&", rest),
            [_, rest @ ..] => (&template[..1], rest),
        };
        out.extend_from_slice(plain);
        template = rest;
    }
}

/// As [`expand`] under `--posix`, where `\\` is always one backslash.
fn expand_posix(mut template: &[u8], matched: &[u8], out: &mut Vec<u8>) {
    loop {
        let (plain, rest) = match template {
            [] => return,
            [b'&', rest @ ..] => (matched, rest),
            [b'\\', b'\\' | b'&', rest @ ..] => (&template[1..2], rest),
            [_, rest @ ..] => (&template[..1], rest),
        };
        out.extend_from_slice(plain);
        template = rest;
    }
}

/// Writes the replacement of `gensub`.
fn expand_groups(mut template: &[u8], text: &[u8], captures: &Captures, out: &mut Vec<u8>) {
    let group = |index: u8| captures.get(index.into()).map_or(&b""[..], |span| &text[span]);
    loop {
        let (plain, rest) = match template {
            [] => return,
            [b'&', rest @ ..] => (group(0), rest),
            [b'\\', digit @ b'0'..=b'9', rest @ ..] => (group(digit - b'0'), rest),
            [b'\\', _, rest @ ..] => (&template[1..2], rest),
            [_, rest @ ..] => (&template[..1], rest),
        };
        out.extend_from_slice(plain);
        template = rest;
    }
}

/// Which rules a replacement is written by.
enum Rules {
    Gawk,
    Posix,
    /// `gensub`, whose template may name these groups.
    Groups(Captures),
}

/// One replacement in a string.
struct Edit<'a> {
    regex: &'a Regex,
    text: &'a [u8],
    template: &'a [u8],
    /// Which matches are replaced, counted from 1.
    which: RangeInclusive<usize>,
    rules: Rules,
}

impl Edit<'_> {
    /// Writes what takes the place of the match with this `number`.
    #[inline]
    fn write_match(&self, number: usize, matched: &[u8], out: &mut Vec<u8>) {
        if !self.which.contains(&number) {
            out.extend_from_slice(matched);
            return;
        }
        match &self.rules {
            Rules::Gawk => expand(self.template, matched, out),
            Rules::Posix => expand_posix(self.template, matched, out),
            Rules::Groups(captures) => expand_groups(self.template, self.text, captures, out),
        }
    }

    fn find(&mut self, from: usize) -> Run<Option<Span>> {
        Ok(match &mut self.rules {
            Rules::Groups(captures) => self.regex.captures_at(self.text, from, captures)?,
            Rules::Gawk | Rules::Posix => self.regex.find_at(self.text, from)?,
        })
    }
}

impl Machine<'_, '_> {
    /// The edited string and the number of matches, unless there is none.
    fn edit(&mut self, mut edit: Edit<'_>) -> Run<Option<(Text, usize)>> {
        let Some(first) = edit.find(0)? else { return Ok(None) };
        let text = edit.text;
        let mut count = 0;
        // No replacement repeats its match more often than this.
        let copies = edit.template.iter().filter(|&&byte| byte == b'&' || byte == b'\\').count();
        let edited = self.build(|this, out| {
            let mut next = Some(first);
            let mut copied = 0;
            while let Some(found) = next {
                // An empty match right after another match does not count.
                if !found.is_empty() || count == 0 || found.start > copied {
                    count += 1;
                    this.make_room(out.len().saturating_add(copies.saturating_mul(found.len())))?;
                    out.extend_from_slice(&text[copied..found.start]);
                    edit.write_match(count, &text[found.clone()], out);
                    copied = found.end;
                }
                if count == *edit.which.end() || found.end == text.len() {
                    break;
                }
                let step = if found.is_empty() { char_len(&text[found.end..]) } else { 0 };
                next = edit.find(found.end + step)?;
            }
            out.extend_from_slice(&text[copied..]);
            Ok(())
        })?;
        Ok(Some((edited, count)))
    }

    pub(crate) fn substitute(
        &mut self,
        builtin: Builtin,
        regex: &Expr,
        with: &Expr,
        subject: &Expr,
    ) -> Run<usize> {
        let regex = self.regex(regex)?;
        let template = self.text(with)?;
        let target = match subject {
            Expr::Place(place) => Some(self.target(place)?),
            _ => None,
        };
        let value = match &target {
            Some(target) => self.load(target)?,
            None => self.value(subject)?,
        };
        let is_regex = matches!(value, Value::Regex(_));
        let text = value.into_text(&self.settings.conversion);
        let which = if builtin == Builtin::Gsub { EVERY_MATCH } else { 1..=1 };
        let rules = if self.mode.is_posix() { Rules::Posix } else { Rules::Gawk };
        let edit = Edit { regex: &regex, text: &text, template: &template, which, rules };
        let Some((edited, count)) = self.edit(edit)? else { return Ok(0) };
        if let Some(target) = target {
            let value = if is_regex { Value::Regex(edited) } else { Value::Text(edited) };
            self.store(target, value)?;
        }
        Ok(count)
    }

    pub(crate) fn gensub(
        &mut self,
        regex: &Expr,
        with: &Expr,
        which: &Expr,
        text: &Expr,
    ) -> Run<Value> {
        let regex = self.regex(regex)?;
        let template = self.text(with)?;
        let which = self.value(which)?;
        let text = self.text(text)?;
        let first_letter = which.as_text().and_then(|text| text.first());
        let which = match (first_letter, which.number() as usize) {
            (Some(b'g' | b'G'), _) => EVERY_MATCH,
            (_, 0) => {
                let shown = which.into_text(&self.settings.conversion);
                self.report("warning", format!("gensub: third argument `{shown}' treated as 1"))?;
                1..=1
            }
            (_, only) => only..=only,
        };
        let rules = Rules::Groups(Captures::default());
        let edit = Edit { regex: &regex, text: &text, template: &template, which, rules };
        match self.edit(edit)? {
            Some((edited, _)) => Ok(Value::Text(edited)),
            None => Ok(Value::Text(text)),
        }
    }
}
