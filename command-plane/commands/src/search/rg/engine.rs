//! The two matchers of `rg`: ripgrep's own, and the Perl dialect of `grep -P`.

use grep_matcher::{ByteSet, Captures, LineMatchKind, LineTerminator, Match, Matcher, NoError};
use grep_regex::{RegexCaptures, RegexMatcher, RegexMatcherBuilder};
use mirage_pattern::{Dialect, Extent, Regex, RegexOptions};
use mirage_runtime::{Args, Budget, Error, Result};

use super::flags::{Flags, Opt};
use crate::text::values::choice;

pub(super) enum Engine {
    Default(RegexMatcher),
    Perl(Regex),
}

pub(super) enum Groups {
    Default(RegexCaptures),
    Perl(mirage_pattern::Captures, usize),
}

fn default_engine(
    args: &Args<Opt>,
    patterns: &[&str],
    case: Option<Opt>,
    extent: Extent,
) -> Result<Engine> {
    let mut builder = RegexMatcherBuilder::new();
    let multiline = args.on(Opt::Multiline, Opt::NoMultiline);
    builder
        .multi_line(true)
        .unicode(!args.has(Opt::NoUnicode))
        .fixed_strings(args.on(Opt::Fixed, Opt::NoFixed))
        .case_insensitive(case == Some(Opt::IgnoreCase))
        .case_smart(case == Some(Opt::SmartCase))
        .dot_matches_new_line(multiline && args.has(Opt::DotAll))
        .line_terminator(Some(b'\n'));
    match extent {
        Extent::Word => builder.word(true),
        _ => builder.whole_line(extent == Extent::Whole),
    };
    if args.has(Opt::Crlf) {
        builder.crlf(true);
    }
    if multiline || args.has(Opt::NullData) {
        builder.line_terminator((!multiline).then_some(0));
    }
    builder.build_many(patterns).map(Engine::Default).map_err(|error| {
        let message = error.to_string();
        let hint = match () {
            () if message.contains("is not allowed in a regex") => {
                "\nUse -U to match across lines."
            }
            () if message.contains("look-around") || message.contains("backreferences") => {
                "\nUse -P for these."
            }
            () => "",
        };
        Error::fatal(message + hint)
    })
}

fn perl_engine(
    args: &Args<Opt>,
    patterns: &[&str],
    case: Option<Opt>,
    extent: Extent,
) -> Result<Engine> {
    let has_capital = |pattern: &&str| {
        let before = [' '].into_iter().chain(pattern.chars());
        pattern.chars().zip(before).any(|(letter, before)| letter.is_uppercase() && before != '\\')
    };
    let fixed = args.on(Opt::Fixed, Opt::NoFixed);
    let options = RegexOptions {
        ignore_case: case == Some(Opt::IgnoreCase)
            || case == Some(Opt::SmartCase) && !patterns.iter().any(has_capital),
        line_terminator: Some(b'\n'),
        extent,
        ..if fixed { Dialect::Fixed } else { Dialect::Perl }.into()
    };
    let mode =
        if !fixed && args.has(Opt::DotAll) && args.has(Opt::Multiline) { "(?s)" } else { "" };
    let patterns: Vec<_> = patterns.iter().map(|pattern| format!("{mode}{pattern}")).collect();
    Regex::any_of(&patterns, options).map(Engine::Perl).map_err(Error::fatal)
}

impl Engine {
    pub(super) fn new(args: &Args<Opt>, patterns: &[&str]) -> Result<Self> {
        let case = args.last_of(&[Opt::IgnoreCase, Opt::MatchCase, Opt::SmartCase]);
        let extent = match args.last_of(&[Opt::Word, Opt::Line]) {
            Some(Opt::Word) => Extent::Word,
            Some(_) => Extent::Whole,
            None => Extent::Part,
        };
        let mut wish = args
            .last_of(&[Opt::Perl, Opt::NoPerl, Opt::Hybrid, Opt::Engine])
            .unwrap_or(Opt::NoPerl);
        if let (Opt::Engine, Some(name)) = (wish, args.value(Opt::Engine)) {
            wish = choice(
                "--engine",
                name,
                &[("default", Opt::NoPerl), ("pcre2", Opt::Perl), ("auto", Opt::Hybrid)],
            )?;
        }
        let perl = || perl_engine(args, patterns, case, extent);
        match wish {
            Opt::Perl => perl(),
            Opt::Hybrid => default_engine(args, patterns, case, extent).or_else(|_| perl()),
            _ => default_engine(args, patterns, case, extent),
        }
    }

    fn default(&self) -> Option<&RegexMatcher> {
        match self {
            Self::Default(matcher) => Some(matcher),
            Self::Perl(_) => None,
        }
    }
}

fn span(range: std::ops::Range<usize>) -> Match {
    Match::new(range.start.min(range.end), range.end)
}

/// Runs a search of ripgrep's, which cannot fail, unless the script has been stopped.
fn checked<T>(search: impl FnOnce() -> Result<T, NoError>) -> Result<T> {
    Budget::check_current()?;
    search().map_err(Error::fatal)
}

impl Captures for Groups {
    fn len(&self) -> usize {
        match self {
            Self::Default(groups) => groups.len(),
            Self::Perl(_, count) => *count,
        }
    }

    fn get(&self, index: usize) -> Option<Match> {
        match self {
            Self::Default(groups) => groups.get(index),
            Self::Perl(groups, _) => groups.get(index).map(span),
        }
    }
}

impl Matcher for Engine {
    type Captures = Groups;
    type Error = Error;

    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>> {
        match self {
            Self::Default(matcher) => checked(|| matcher.find_at(text, at)),
            Self::Perl(regex) => {
                Budget::check_current()?;
                Ok(regex.find_at(text, at).map_err(Error::fatal)?.map(span))
            }
        }
    }

    fn new_captures(&self) -> Result<Groups> {
        Ok(match self {
            Self::Default(matcher) => Groups::Default(checked(|| matcher.new_captures())?),
            Self::Perl(_) => {
                Groups::Perl(mirage_pattern::Captures::default(), self.capture_count())
            }
        })
    }

    fn captures_at(&self, text: &[u8], at: usize, groups: &mut Groups) -> Result<bool> {
        match (self, groups) {
            (Self::Default(matcher), Groups::Default(groups)) => {
                checked(|| matcher.captures_at(text, at, groups))
            }
            (Self::Perl(regex), Groups::Perl(groups, _)) => {
                Budget::check_current()?;
                Ok(regex.captures_at(text, at, groups).map_err(Error::fatal)?.is_some())
            }
            _ => Ok(false),
        }
    }

    fn capture_count(&self) -> usize {
        match self {
            Self::Default(matcher) => matcher.capture_count(),
            Self::Perl(regex) => regex.groups() + 1,
        }
    }

    fn capture_index(&self, name: &str) -> Option<usize> {
        self.default()?.capture_index(name)
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        self.default()?.non_matching_bytes()
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.default()?.line_terminator()
    }

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>> {
        match self.default() {
            Some(matcher) => checked(|| matcher.find_candidate_line(text)),
            None => Ok(self.shortest_match(text)?.map(LineMatchKind::Confirmed)),
        }
    }
}
