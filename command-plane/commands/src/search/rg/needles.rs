//! What `rg` tells the data plane about its matches, so that files and rows without one are not sent.

use mirage_pattern::{Dialect, RegexOptions, needles, needles_of_syntax};
use mirage_runtime::Args;
use mirage_types::Needles;

use super::engine::Engine;
use super::flags::{Flags, Opt};

/// With these, a file that has no match still shows in the output, or its bytes are not what is searched.
const NEED_ALL_FILES: [Opt; 10] = [
    Opt::Invert,
    Opt::Multiline,
    Opt::NullData,
    Opt::NoUnicode,
    Opt::Encoding,
    Opt::Passthru,
    Opt::Json,
    Opt::Stats,
    Opt::Zip,
    Opt::ShowSkipped,
];

/// With these, the lines that do not match still bear on the output.
const NEED_ALL_LINES: [Opt; 5] =
    [Opt::After, Opt::Before, Opt::Context, Opt::ByteOffset, Opt::Binary];

/// A file that starts with one of these is UTF-16, and is decoded before it is searched.
const BYTE_ORDER_MARKS: [[u8; 2]; 2] = [[0xff, 0xfe], [0xfe, 0xff]];

/// Texts of which every match holds one. There are none if that is not known.
fn in_every_match(args: &Args<Opt>, patterns: &[&str]) -> Vec<Vec<u8>> {
    let ways: &[bool] = match args.last_of(&[Opt::IgnoreCase, Opt::MatchCase, Opt::SmartCase]) {
        Some(Opt::IgnoreCase) => &[true],
        Some(Opt::SmartCase) => &[true, false],
        _ => &[false],
    };
    let groups: Vec<_> = patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
    let mut texts = Vec::new();
    for &ignore_case in ways {
        let found = if args.on(Opt::Fixed, Opt::NoFixed) {
            needles(patterns, RegexOptions { ignore_case, ..Dialect::Fixed.into() })
        } else {
            needles_of_syntax(&groups.join("|"), ignore_case)
        };
        if found.is_empty() {
            return Vec::new();
        }
        texts.extend(found);
    }
    texts
}

pub(super) fn for_search(args: &Args<Opt>, engine: &Engine, patterns: &[&str]) -> Needles {
    if args.last_of(&NEED_ALL_FILES).is_some() || matches!(engine, Engine::Perl(_)) {
        return Needles::default();
    }
    let texts = in_every_match(args, patterns);
    if texts.is_empty() {
        return Needles::default();
    }
    let mut in_file = texts.clone();
    in_file.extend(BYTE_ORDER_MARKS.map(Vec::from));
    // Whether a file counts as one without a match depends on whether it is binary.
    in_file.push(vec![0]);
    let needs_all_lines = args.last_of(&NEED_ALL_LINES).is_some();
    Needles { in_file, in_row: if needs_all_lines { Vec::new() } else { texts } }
}
