//! How a pattern is read.

/// A syntax of regular expressions. The POSIX ones have the GNU extensions, such as `\w` and `\<`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// POSIX basic, as in `grep`, `sed` and `expr`.
    #[default]
    Basic,
    /// POSIX extended, as in `grep -E` and `[[ =~ ]]`.
    Extended,
    /// Extended with C escapes, inside brackets too; `\y` for a word's edge; no back-references.
    Awk,
    /// The default of `find -regex`: basic, with bare `+` and `?` and no intervals.
    Emacs,
    /// Plain text.
    Fixed,
    /// Perl's, as in `grep -P`. The first alternative that matches wins, not the longest.
    Perl,
}

/// What a match has to cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Any part of the text.
    #[default]
    Part,
    /// A part with no word character on either side.
    Word,
    /// The whole text, or a whole line in multi-line mode.
    Whole,
}

/// The settings of a [`Regex`](super::Regex). A [`Dialect`] converts into its default settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegexOptions {
    /// The syntax.
    pub dialect: Dialect,
    /// Whether letters match in either case.
    pub ignore_case: bool,
    /// Multi-line mode: `^` and `$` also match beside this byte, and `.` and `[^a]` skip it.
    pub line_terminator: Option<u8>,
    /// Whether a misplaced `*`, `{` or `)` is accepted, as `grep` and `expr` do. Awk always does.
    pub lenient: bool,
    /// What a match has to cover.
    pub extent: Extent,
}

impl From<Dialect> for RegexOptions {
    fn from(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }
}
