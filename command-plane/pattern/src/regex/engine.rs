//! Searching with a compiled expression.
//!
//! POSIX wants the longest of the leftmost matches, where the engines prefer the first alternative.
//! Both start at the same place, so the fast search runs first, and only for a pattern that may
//! stop short does a second, anchored automaton look for a later end. Among matches of the same
//! length, groups go to the earlier alternative and the greedier repetition, as in the GNU tools.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};

use super::{Dialect, Extent, RegexError, RegexOptions, Translation};

/// Bytes of one automaton: room for a list of some hundred thousand words.
const SIZE_LIMIT: usize = 64 << 20;
/// Steps of one backtracking search, which cannot be interrupted: well under a second.
const BACKTRACK_LIMIT: usize = 10_000_000;

/// A compiled regular expression.
///
/// A search fails only with [`RegexError::TooCostly`], and only if the pattern backtracks.
#[derive(Clone, Debug)]
pub struct Regex {
    engine: Engine,
    groups: usize,
}

#[derive(Clone, Debug)]
enum Engine {
    Literal(Box<Finder<'static>>),
    Automata(Box<Automata>),
    Backtracker(Box<fancy_regex::Regex>),
}

#[derive(Clone, Debug)]
struct Automata {
    first: meta::Regex,
    /// Built on first use, since most searches only ask whether there is a match.
    longest: OnceLock<Result<meta::Regex, RegexError>>,
    translation: Translation,
    options: RegexOptions,
}

/// Where the groups of a match are. One value serves any number of searches and expressions.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    /// The start and then the end of each group.
    slots: Vec<Option<NonMaxUsize>>,
}

impl Captures {
    /// The place of a group, if it took part in the match. Group 0 is the whole match.
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        let start = (*self.slots.get(group.checked_mul(2)?)?)?;
        let end = (*self.slots.get(2 * group + 1)?)?;
        Some(start.get()..end.get())
    }

    fn set(&mut self, group: usize, range: Range<usize>) {
        if let Some([start, end]) = self.slots.get_mut(2 * group..2 * group + 2) {
            *start = NonMaxUsize::new(range.start);
            *end = NonMaxUsize::new(range.end);
        }
    }
}

impl Regex {
    /// Compiles `pattern`, given a [`Dialect`] or full [`RegexOptions`].
    pub fn new(pattern: &[u8], options: impl Into<RegexOptions>) -> Result<Self, RegexError> {
        Self::any_of(&[pattern], options.into())
    }

    /// Compiles an expression that matches where any of `patterns` does.
    pub fn any_of(
        patterns: &[impl AsRef<[u8]>],
        options: RegexOptions,
    ) -> Result<Self, RegexError> {
        if let [pattern] = patterns
            && is_plain_text(pattern.as_ref(), options)
        {
            let finder = Finder::new(pattern.as_ref()).into_owned();
            return Ok(Self { engine: Engine::Literal(Box::new(finder)), groups: 0 });
        }
        let translation = Translation::new(patterns, options)?;
        if translation.backtracks {
            let regex = build_backtracker(&translation, options)?;
            let groups = regex.captures_len() - 1;
            return Ok(Self { engine: Engine::Backtracker(Box::new(regex)), groups });
        }
        let first = build_automaton(&translation, options, MatchKind::LeftmostFirst)?;
        let groups = first.captures_len() - 1;
        let automata = Automata { first, longest: OnceLock::new(), translation, options };
        Ok(Self { engine: Engine::Automata(Box::new(automata)), groups })
    }

    /// The number of groups, not counting the whole match.
    pub fn groups(&self) -> usize {
        self.groups
    }

    /// Whether there is a match anywhere in `text`.
    pub fn is_match(&self, text: &[u8]) -> Result<bool, RegexError> {
        match &self.engine {
            Engine::Literal(finder) => Ok(finder.find(text).is_some()),
            Engine::Automata(automata) => Ok(automata.first.is_match(text)),
            Engine::Backtracker(regex) => regex.is_match(text).map_err(|_| RegexError::TooCostly),
        }
    }

    /// The first match that starts at `from` or later. Anchors still see the text before `from`.
    pub fn find_at(&self, text: &[u8], from: usize) -> Result<Option<Range<usize>>, RegexError> {
        let Some(rest) = text.get(from..) else { return Ok(None) };
        match &self.engine {
            Engine::Literal(finder) => {
                let Some(offset) = finder.find(rest) else { return Ok(None) };
                let start = from + offset;
                Ok(Some(start..start + finder.needle().len()))
            }
            Engine::Automata(automata) => automata.find_at(text, from),
            Engine::Backtracker(regex) => match regex.find_from_pos(text, from) {
                Ok(found) => Ok(found.map(|found| found.start()..found.end())),
                Err(_) => Err(RegexError::TooCostly),
            },
        }
    }

    /// Like [`find_at`](Self::find_at), and leaves the groups of the match in `captures`.
    pub fn captures_at(
        &self,
        text: &[u8],
        from: usize,
        captures: &mut Captures,
    ) -> Result<Option<Range<usize>>, RegexError> {
        captures.slots.clear();
        captures.slots.resize(2 * (self.groups + 1), None);
        if from > text.len() {
            return Ok(None);
        }
        match &self.engine {
            Engine::Automata(automata) if self.groups > 0 => {
                return automata.captures_at(text, from, captures);
            }
            Engine::Backtracker(regex) => {
                let found = regex.captures_from_pos(text, from);
                let Some(found) = found.map_err(|_| RegexError::TooCostly)? else {
                    return Ok(None);
                };
                for (group, place) in found.iter().enumerate() {
                    if let Some(place) = place {
                        captures.set(group, place.start()..place.end());
                    }
                }
            }
            Engine::Automata(_) | Engine::Literal(_) => {
                if let Some(found) = self.find_at(text, from)? {
                    captures.set(0, found);
                }
            }
        }
        Ok(captures.get(0))
    }
}

impl Automata {
    #[inline]
    fn find_at(&self, text: &[u8], from: usize) -> Result<Option<Range<usize>>, RegexError> {
        let Some(found) = self.first.search(&Input::new(text).range(from..)) else {
            return Ok(None);
        };
        let end = self.later_end(text, found.range())?.unwrap_or(found.end());
        Ok(Some(found.start()..end))
    }

    #[inline]
    fn captures_at(
        &self,
        text: &[u8],
        from: usize,
        captures: &mut Captures,
    ) -> Result<Option<Range<usize>>, RegexError> {
        let input = Input::new(text).range(from..);
        if self.first.search_slots(&input, &mut captures.slots).is_none() {
            return Ok(None);
        }
        if let Some(found) = captures.get(0)
            && let Some(end) = self.later_end(text, found.clone())?
        {
            captures.slots.fill(None);
            let input = input.range(found.start..end).anchored(Anchored::Yes);
            self.longest()?.search_slots(&input, &mut captures.slots);
        }
        Ok(captures.get(0))
    }

    /// The end of the longest match from the same start as `found`, if that one is longer.
    fn later_end(&self, text: &[u8], found: Range<usize>) -> Result<Option<usize>, RegexError> {
        if !self.translation.may_stop_short || found.end == text.len() {
            return Ok(None);
        }
        let input = Input::new(text).range(found.start..).anchored(Anchored::Yes);
        match self.longest()?.search_half(&input) {
            Some(end) if end.offset() > found.end => Ok(Some(end.offset())),
            _ => Ok(None),
        }
    }

    fn longest(&self) -> Result<&meta::Regex, RegexError> {
        let build = || build_automaton(&self.translation, self.options, MatchKind::All);
        self.longest.get_or_init(build).as_ref().map_err(|_| RegexError::TooCostly)
    }
}

fn is_plain_text(pattern: &[u8], options: RegexOptions) -> bool {
    let special: &[u8] = match options.dialect {
        Dialect::Fixed => b"",
        Dialect::Basic => br"\.[*^$",
        _ => br"\.[*^$+?(){|",
    };
    !options.ignore_case
        && options.extent == Extent::Part
        && !pattern.iter().any(|byte| special.contains(byte))
}

fn dot_matches_terminator(options: RegexOptions) -> bool {
    options.line_terminator.is_none() && options.dialect != Dialect::Perl
}

fn build_automaton(
    translation: &Translation,
    options: RegexOptions,
    kind: MatchKind,
) -> Result<meta::Regex, RegexError> {
    let terminator = options.line_terminator.unwrap_or(b'\n');
    let syntax = syntax::Config::new()
        .utf8(false)
        .case_insensitive(options.ignore_case)
        .multi_line(options.line_terminator.is_some())
        .dot_matches_new_line(dot_matches_terminator(options))
        .line_terminator(terminator);
    // A full DFA costs more to build than it saves over the lazy one.
    let config = meta::Config::new()
        .match_kind(kind)
        .auto_prefilter(kind == MatchKind::LeftmostFirst)
        .utf8_empty(false)
        .dfa(false)
        .line_terminator(terminator)
        .nfa_size_limit(Some(SIZE_LIMIT));
    let built = meta::Builder::new().syntax(syntax).configure(config).build(&translation.syntax);
    // The POSIX translator writes only valid syntax, so what fails is a limit.
    built.map_err(|error| match error.syntax_error() {
        Some(_) if options.dialect == Dialect::Perl => RegexError::Invalid,
        _ => RegexError::TooBig,
    })
}

fn build_backtracker(
    translation: &Translation,
    options: RegexOptions,
) -> Result<fancy_regex::Regex, RegexError> {
    fancy_regex::RegexBuilder::new(&translation.syntax)
        .bytes_mode(fancy_regex::BytesMode::UnicodeBytes)
        .case_insensitive(options.ignore_case)
        .multi_line(options.line_terminator.is_some())
        .dot_matches_new_line(dot_matches_terminator(options))
        .backtrack_limit(BACKTRACK_LIMIT)
        .seek(true)
        .build()
        .map_err(|_| RegexError::Invalid)
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::*;

    /// The groups of the first match, joined by commas.
    fn groups(options: impl Into<RegexOptions>, pattern: &str, text: &str) -> Option<String> {
        let regex = Regex::new(pattern.as_bytes(), options).unwrap();
        let mut captures = Captures::default();
        let found = regex.captures_at(text.as_bytes(), 0, &mut captures).unwrap();
        assert_eq!(regex.find_at(text.as_bytes(), 0).unwrap(), found);
        assert_eq!(regex.is_match(text.as_bytes()).unwrap(), found.is_some());
        let group = |index| captures.get(index).map_or("-", |range| &text[range]);
        found.map(|_| (0..=regex.groups()).map(group).collect::<Vec<_>>().join(","))
    }

    #[test]
    fn takes_the_longest_of_the_leftmost_matches() {
        assert_eq!(groups(Extended, "a|ab|abc", "xabcd").unwrap(), "abc");
        assert_eq!(groups(Extended, "(a)?(ab)?", "abx").unwrap(), "ab,-,ab");
        assert_eq!(groups(Extended, "(a|ab)(c|bcd)?", "abcde").unwrap(), "abcd,a,bcd");
        assert_eq!(groups(Perl, "a|ab", "abc").unwrap(), "a");
    }

    #[test]
    fn reads_each_dialect() {
        for (dialect, pattern, text, expected) in [
            (Basic, r"*a^$b+\(c\)\{2\}$", "*a^$b+cc", "*a^$b+cc,c"),
            (Basic, r"\<\(.\)\1\>", "aab éé", "éé,é"),
            (Basic, r"\([[:space:]]\)\1", "a  b", "  , "),
            (Basic, r"[]a\-]*", r"]a\-b", r"]a\-"),
            (Extended, "a+?b{,2}.", "aabb\n", "aabb\n"),
            (Extended, "[[:upper:][.-.]&~]+", "aÉ-&~b", "É-&~"),
            (Awk, r"\y[\t\]a]+\/\101{", "a\t]/A{", "a\t]/A{"),
            (Emacs, r"\(a\|b\)+{1}", "ab{1}", "ab{1},b"),
            (Fixed, "a.[", "ab[a.[", "a.["),
            (Perl, r"x=\K[\w-.]+(?=\<)", "x=a-b.c<", "a-b.c"),
        ] {
            assert_eq!(groups(dialect, pattern, text).as_deref(), Some(expected), "{pattern}");
        }
    }

    #[test]
    fn honours_lines_words_and_case() {
        let lines = RegexOptions { line_terminator: Some(b'\n'), ..Basic.into() };
        assert_eq!(groups(lines, "^b[^x]*$", "a\nbc\nd").unwrap(), "bc");
        assert_eq!(groups(Basic, "^b", "a\nb"), None);
        let words = RegexOptions { extent: Extent::Word, ignore_case: true, ..Basic.into() };
        assert_eq!(groups(words, "é.", "éab Éc").unwrap(), "Éc");
        assert_eq!(groups(words, r"\(a\)\1", "aab aA").unwrap(), "aA,a");
    }

    #[test]
    fn stray_bytes_match_only_themselves() {
        let matches = |pattern: &[u8]| Regex::new(pattern, Basic).unwrap().is_match(b"a\xe9b");
        assert_eq!(matches(b"a.b"), Ok(false));
        assert_eq!(matches(b"^a\xe9*[x\xe9]b"), Ok(true));
    }

    #[test]
    fn names_the_fault_in_a_bad_pattern() {
        for (pattern, expected) in [
            ("(a", RegexError::UnmatchedOpen),
            ("a)", RegexError::UnmatchedClose),
            ("[a", RegexError::UnmatchedBracket),
            ("a{2,1}", RegexError::BadInterval),
            ("*a", RegexError::NothingToRepeat),
            ("[z-a]", RegexError::BadRange),
            (r"(a\1)", RegexError::BadBackReference),
            ("a{99999999999}", RegexError::TooBig),
            (&"(".repeat(100_000), RegexError::TooBig),
            (&format!("a{}", "*".repeat(100_000)), RegexError::TooBig),
        ] {
            assert_eq!(Regex::new(pattern.as_bytes(), Extended).unwrap_err(), expected);
        }
    }

    #[test]
    fn the_deepest_pattern_fits_on_a_thread_stack() {
        let pattern = format!("{}a{}", "(b".repeat(80), ")*".repeat(80));
        assert!(groups(Extended, &pattern, "bbx").unwrap().starts_with("bb,"));
    }
}
