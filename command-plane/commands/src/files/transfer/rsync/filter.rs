//! The include and exclude patterns of `rsync`.
//!
//! A pattern matches the end of a name, from a slash on. A slash at its start anchors it to the root of
//! the transfer, and one at its end makes it match only directories. `*` stops at a slash and `**`
//! does not. `dir/***` is a directory and all that it holds.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_pattern::{Dialect, Regex, escape_regex};
use mirage_runtime::{Error, Result, lines};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Include,
    Exclude,
}

struct Rule {
    /// It is matched against a name with a slash in front.
    regex: Regex,
    only_directories: bool,
    verdict: Verdict,
}

#[derive(Default)]
pub(super) struct Filter {
    rules: Vec<Rule>,
}

impl Filter {
    /// Adds a pattern. `+ ` or `- ` in front of it overrides `verdict`, and `!` drops the earlier ones.
    pub fn add(&mut self, text: &[u8], verdict: Verdict) -> Result<()> {
        match text {
            b"" => Ok(()),
            b"!" => {
                self.rules.clear();
                Ok(())
            }
            [b'+', b' ', pattern @ ..] => self.push(pattern, Verdict::Include),
            [b'-', b' ', pattern @ ..] => self.push(pattern, Verdict::Exclude),
            pattern => self.push(pattern, verdict),
        }
    }

    /// Adds each line of a file that is not a comment.
    pub fn add_lines(&mut self, text: &[u8], end: u8, verdict: Verdict) -> Result<()> {
        for line in lines(text, end) {
            if !matches!(line.first(), Some(b'#' | b';')) {
                self.add(line.strip_suffix(b"\r").unwrap_or(line), verdict)?;
            }
        }
        Ok(())
    }

    /// Adds the value of `--filter`.
    pub fn add_rule(&mut self, rule: &[u8]) -> Result<()> {
        match rule.split_once_str(" ") {
            Some((b"+" | b"include", pattern)) => self.push(pattern, Verdict::Include),
            Some((b"-" | b"exclude", pattern)) => self.push(pattern, Verdict::Exclude),
            _ => Err(Error::fatal(format!(
                "the filter rule {} is not supported: use '+ PATTERN' or '- PATTERN'",
                quote_value(rule)
            ))),
        }
    }

    fn push(&mut self, pattern: &[u8], verdict: Verdict) -> Result<()> {
        let without_slash = pattern.strip_suffix(b"/");
        let syntax = translate(without_slash.unwrap_or(pattern));
        let regex = Regex::new(&syntax, Dialect::Extended)
            .map_err(|why| Error::fatal(format!("bad pattern {}: {why}", quote_value(pattern))))?;
        self.rules.push(Rule { regex, only_directories: without_slash.is_some(), verdict });
        Ok(())
    }

    /// Whether the first rule that matches `name` excludes it. The root has the empty name, and is
    /// never excluded.
    pub fn excludes(&self, name: &[u8], is_directory: bool) -> Result<bool> {
        if name.is_empty() || self.rules.is_empty() {
            return Ok(false);
        }
        let rooted = [b"/", name].concat();
        for rule in &self.rules {
            let applies = is_directory || !rule.only_directories;
            if applies && rule.regex.is_match(&rooted).map_err(Error::fatal)? {
                return Ok(rule.verdict == Verdict::Exclude);
            }
        }
        Ok(false)
    }
}

/// The extended regular expression that stands for a pattern.
fn translate(pattern: &[u8]) -> Vec<u8> {
    let mut syntax = match pattern {
        [b'/', ..] => b"^".to_vec(),
        [b'*', b'*', ..] => Vec::new(),
        _ => b"/".to_vec(),
    };
    // A backslash quotes only in a pattern that has a wildcard.
    let has_wildcard = pattern.find_byteset("*?[").is_some();
    let mut rest = pattern;
    while !rest.is_empty() {
        let (piece, length): (Vec<u8>, usize) = match rest {
            b"/***" => ("(/.*)?".into(), rest.len()),
            [b'*', b'*', ..] => (".*".into(), 2),
            [b'*', ..] => ("[^/]*".into(), 1),
            [b'?', ..] => ("[^/]".into(), 1),
            [b'\\', quoted, ..] if has_wildcard => (escape_regex(&[*quoted]), 2),
            _ => match bracket_length(rest) {
                Some(length) if rest[1] == b'!' => ([b"[^", &rest[2..length]].concat(), length),
                Some(length) => (rest[..length].to_vec(), length),
                None => (escape_regex(&rest[..1]), 1),
            },
        };
        syntax.extend(piece);
        rest = &rest[length..];
    }
    syntax.push(b'$');
    syntax
}

/// The length of the bracket expression that `text` starts with, if it does.
fn bracket_length(text: &[u8]) -> Option<usize> {
    let first_member = match text {
        [b'[', b'!' | b'^', ..] => 2,
        [b'[', ..] => 1,
        _ => return None,
    };
    let mut at = first_member;
    loop {
        match text.get(at..)? {
            [b']', ..] if at > first_member => return Some(at + 1),
            class @ [b'[', b':', ..] => at += class.find(":]")? + 2,
            _ => at += 1,
        }
    }
}
