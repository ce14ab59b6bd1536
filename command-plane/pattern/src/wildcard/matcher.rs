//! A compiled wildcard and its searches.

use std::ops::Range;

use super::automaton::{Automaton, Direction};
use super::parse::{Atom, Token, parse};
use super::segments::Segments;
use crate::unit::{Unit, backslashed, char_len};

/// The settings of a [`Wildcard`]. All are off by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WildcardOptions {
    /// Whether `?(…)`, `*(…)`, `+(…)`, `@(…)` and `!(…)` are groups.
    pub extglob: bool,
    /// Whether letters match in either case.
    pub ignore_case: bool,
    /// In [`Wildcard::is_match`], only a slash matches a slash, as with `FNM_PATHNAME`.
    pub pathname: bool,
    /// In [`Wildcard::is_match`], only a period matches a leading period, as with `FNM_PERIOD`.
    pub leading_period: bool,
}

/// Which of several matches is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// As in `${x#p}` and `${x%p}`.
    Shortest,
    /// As in `${x##p}` and `${x%%p}`.
    Longest,
}

/// A compiled shell pattern. A backslash quotes the next character, inside brackets too.
#[derive(Clone, Debug)]
pub struct Wildcard {
    whole: Program,
    /// The parts between slashes, with the `pathname` option.
    components: Vec<Program>,
    leading_period: bool,
}

#[derive(Clone, Debug)]
enum Program {
    Plain { segments: Segments, starts_with_period: bool },
    Grouped { forward: Automaton, backward: Automaton },
}

fn is_exactly(token: &Token, c: char) -> bool {
    matches!(token, Token::One(Atom::Exact(unit)) if *unit == Unit::Char(c))
}

impl Program {
    fn new(tokens: &[Token]) -> Self {
        if tokens.iter().any(|token| matches!(token, Token::Group(..))) {
            let forward = Automaton::new(tokens, Direction::Forward);
            let backward = Automaton::new(tokens, Direction::Backward);
            return Self::Grouped { forward, backward };
        }
        let starts_with_period = tokens.first().is_some_and(|token| is_exactly(token, '.'));
        Self::Plain { segments: Segments::new(tokens), starts_with_period }
    }

    fn is_match(&self, text: &[u8], leading_period: bool) -> bool {
        let hidden = leading_period && text.starts_with(b".");
        match self {
            Self::Plain { segments, starts_with_period } => {
                (!hidden || *starts_with_period) && segments.is_match(text)
            }
            Self::Grouped { forward, .. } => {
                forward.run(text, Length::Longest, hidden) == Some(text.len())
            }
        }
    }
}

impl Wildcard {
    /// Compiles `pattern`. A bracket or a group that is never closed stands for itself.
    pub fn new(pattern: &[u8], options: WildcardOptions) -> Self {
        let tokens = parse(pattern, options);
        let mut components = Vec::new();
        if options.pathname {
            components.extend(tokens.split(|token| is_exactly(token, '/')).map(Program::new));
        }
        Self { whole: Program::new(&tokens), components, leading_period: options.leading_period }
    }

    /// The only text that matches, with its backslashes removed, if the pattern has no wildcard.
    /// Under `ignore_case` a letter counts as one.
    pub fn literal(&self) -> Option<&[u8]> {
        match &self.whole {
            Program::Plain { segments, .. } => segments.literal(),
            Program::Grouped { .. } => None,
        }
    }

    /// Whether the whole of `text` matches.
    pub fn is_match(&self, text: &[u8]) -> bool {
        if self.components.is_empty() {
            return self.whole.is_match(text, self.leading_period);
        }
        let mut names = text.split(|&byte| byte == b'/');
        for component in &self.components {
            let Some(name) = names.next() else { return false };
            if !component.is_match(name, self.leading_period) {
                return false;
            }
        }
        names.next().is_none()
    }

    /// Where a matching prefix of `text` ends.
    pub fn prefix(&self, text: &[u8], length: Length) -> Option<usize> {
        match &self.whole {
            Program::Plain { segments, .. } => segments.prefix(text, length),
            Program::Grouped { forward, .. } => forward.run(text, length, false),
        }
    }

    /// Where a matching suffix of `text` starts.
    pub fn suffix(&self, text: &[u8], length: Length) -> Option<usize> {
        match &self.whole {
            Program::Plain { segments, .. } => segments.suffix(text, length),
            Program::Grouped { backward, .. } => {
                backward.run(text, length, false).map(|used| text.len() - used)
            }
        }
    }

    /// The longest of the leftmost matches that start at `from` or later. It may be empty.
    pub fn find_at(&self, text: &[u8], mut from: usize) -> Option<Range<usize>> {
        if let Program::Plain { segments, .. } = &self.whole {
            let found = segments.find(text.get(from..)?)?;
            return Some(from + found.start..from + found.end);
        }
        loop {
            let rest = text.get(from..)?;
            if let Some(length) = self.prefix(rest, Length::Longest) {
                return Some(from..from + length);
            }
            from += char_len(rest);
        }
    }
}

/// A wildcard that matches exactly `text`, also as part of a bracket or a group.
pub fn escape_wildcard(text: &[u8]) -> Vec<u8> {
    backslashed(text, br"\*?[]()|!@+^-")
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXTGLOB: WildcardOptions = WildcardOptions {
        extglob: true,
        ignore_case: false,
        pathname: false,
        leading_period: false,
    };

    fn matches(options: WildcardOptions, pattern: &str, text: &str) -> bool {
        Wildcard::new(pattern.as_bytes(), options).is_match(text.as_bytes())
    }

    #[test]
    fn matches_as_bash_does() {
        for (pattern, yes, no) in [
            ("a*b?", "axbbé", "ab"),
            ("[!a-c][]x][[:upper:]-]", "d]É", "b]-"),
            (r"\*[a\]]", "*]", "x]"),
            ("a[b", "a[b", "ab"),
            ("+(ab|c)?(x)", "abcab", "x"),
            ("!(*.c|*.h)", "a.o", "a.h"),
            ("a!(b)c", "abbc", "abc"),
            ("!(!(a*))", "ab", "ba"),
            ("@(a(b|c)|d)", "a(b|c)", "ab"),
            ("@(a*", "@(a*", "@(ab"),
        ] {
            assert!(matches(EXTGLOB, pattern, yes), "{pattern} {yes}");
            assert!(!matches(EXTGLOB, pattern, no), "{pattern} {no}");
        }
    }

    #[test]
    fn slashes_and_leading_periods_can_be_special() {
        let path = WildcardOptions { pathname: true, leading_period: true, ..EXTGLOB };
        assert!(matches(path, "*/@(.a|b)", "x/.a"));
        for (pattern, text) in [("*", "a/b"), ("a/*", "a/.b"), ("!(x)", ".b"), ("[.]b", ".b")] {
            assert!(!matches(path, pattern, text) && matches(EXTGLOB, pattern, text), "{pattern}");
        }
        assert!(matches(WildcardOptions { ignore_case: true, ..EXTGLOB }, "É[A-C]", "éb"));
    }

    #[test]
    fn partial_matches_agree_with_trying_every_cut() {
        let text = b"a/bb/a.b.ab";
        for pattern in ["*/", "/*", "a*b", "*", "?b*.", ".*[ab]*b", "b", "", "*(a|/)b", "!(a*)b"] {
            let wildcard = Wildcard::new(pattern.as_bytes(), EXTGLOB);
            let cuts = || 0..=text.len();
            let ends = |from| cuts().filter(move |&end| end >= from);
            let fits = |from: usize, end: usize| wildcard.is_match(&text[from..end]);
            let longest = |from| ends(from).rfind(|&end| fits(from, end));
            assert_eq!(wildcard.prefix(text, Length::Shortest), cuts().find(|&end| fits(0, end)));
            assert_eq!(wildcard.prefix(text, Length::Longest), longest(0));
            let is_suffix = |from: &usize| fits(*from, text.len());
            assert_eq!(wildcard.suffix(text, Length::Shortest), cuts().rfind(is_suffix));
            assert_eq!(wildcard.suffix(text, Length::Longest), cuts().find(is_suffix));
            let found = ends(1).find_map(|from| Some(from..longest(from)?));
            assert_eq!(wildcard.find_at(text, 1), found, "{pattern}");
        }
    }

    #[test]
    fn ambiguous_patterns_take_no_exponential_time() {
        let text = "a".repeat(2000);
        for pattern in [&"*a".repeat(50), "*(*(*(a|aa)))", "*(!(!(a*)))", &"*(".repeat(5000)] {
            assert!(!matches(EXTGLOB, &format!("{pattern}b"), &text));
        }
    }

    #[test]
    fn escaped_text_is_literal() {
        let text = b"*[a]\\+(\xff)";
        assert_eq!(Wildcard::new(&escape_wildcard(text), EXTGLOB).literal(), Some(&text[..]));
    }
}
