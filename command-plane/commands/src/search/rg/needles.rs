//! What `rg` tells a database about its matches.

use mirage_pattern::{Dialect, RegexOptions, needles, needles_of_syntax};
use mirage_runtime::Args;
use mirage_types::Needles;

use super::engine::Engine;
use super::flags::{Flags, Opt};

/// With these, a line that does not match still shows in the output, or lines are not what they seem.
const NEED_ALL_LINES: [Opt; 14] = [
    Opt::Invert,
    Opt::Multiline,
    Opt::NullData,
    Opt::NoUnicode,
    Opt::Encoding,
    Opt::After,
    Opt::Before,
    Opt::Context,
    Opt::Passthru,
    Opt::ByteOffset,
    Opt::Json,
    Opt::Stats,
    Opt::Zip,
    Opt::Binary,
];

/// Other files get no needles, since `rg` may decode one before it searches it.
pub(super) fn for_rows(args: &Args<Opt>, engine: &Engine, patterns: &[&str]) -> Needles {
    if args.last_of(&NEED_ALL_LINES).is_some() || matches!(engine, Engine::Perl(_)) {
        return Needles::default();
    }
    let ways: &[bool] = match args.last_of(&[Opt::IgnoreCase, Opt::MatchCase, Opt::SmartCase]) {
        Some(Opt::IgnoreCase) => &[true],
        Some(Opt::SmartCase) => &[true, false],
        _ => &[false],
    };
    let groups: Vec<_> = patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
    let mut in_row = Vec::new();
    for &ignore_case in ways {
        let found = if args.on(Opt::Fixed, Opt::NoFixed) {
            needles(patterns, RegexOptions { ignore_case, ..Dialect::Fixed.into() })
        } else {
            needles_of_syntax(&groups.join("|"), ignore_case)
        };
        if found.is_empty() {
            return Needles::default();
        }
        in_row.extend(found);
    }
    Needles { in_file: Vec::new(), in_row }
}
