//! Why a regular expression is refused.

/// A fault in a pattern, in the words of the GNU C library, or a search that cost too much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegexError {
    /// `(a`
    #[error("Unmatched ( or \\(")]
    UnmatchedOpen,
    /// `a\)`
    #[error("Unmatched ) or \\)")]
    UnmatchedClose,
    /// `[a`
    #[error("Unmatched [, [^, [:, [., or [=")]
    UnmatchedBracket,
    /// `a\{1`
    #[error("Unmatched \\{{")]
    UnmatchedBrace,
    /// `a{2,1}`
    #[error("Invalid content of \\{{\\}}")]
    BadInterval,
    /// `*a`
    #[error("Invalid preceding regular expression")]
    NothingToRepeat,
    /// `[z-a]`
    #[error("Invalid range end")]
    BadRange,
    /// `[[:nope:]]`
    #[error("Invalid character class name")]
    BadClass,
    /// `[[.ab.]]`
    #[error("Invalid collation character")]
    BadCollation,
    /// `a\1`
    #[error("Invalid back reference")]
    BadBackReference,
    /// `a\`
    #[error("Trailing backslash")]
    TrailingBackslash,
    /// Too deep, or too large once repetitions are unrolled.
    #[error("Regular expression too big")]
    TooBig,
    /// Any other fault.
    #[error("Invalid regular expression")]
    Invalid,
    /// The only error of a search, and only of one that backtracks.
    #[error("exceeded the backtracking limit")]
    TooCostly,
}
