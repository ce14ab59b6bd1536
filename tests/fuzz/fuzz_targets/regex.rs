//! Any bytes are a regular expression or an error, and a match lies within its text.
//!
//! The first byte chooses the options. The rest is the pattern, and is also the text.

#![no_main]

use mirage_pattern::{Dialect::*, Extent, Regex, RegexOptions};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, pattern)) = input.split_first() else { return };
    let bits = |shift: u8, mask: u8| usize::from(choice >> shift & mask);
    let options = RegexOptions {
        dialect: [Basic, Extended, Awk, Emacs, Fixed, Perl, Basic, Extended][bits(0, 7)],
        extent: [Extent::Part, Extent::Part, Extent::Word, Extent::Whole][bits(3, 3)],
        ignore_case: bits(5, 1) == 1,
        lenient: bits(6, 1) == 1,
        line_terminator: (bits(7, 1) == 1).then_some(b'\n'),
    };
    let Ok(regex) = Regex::new(pattern, options) else { return };
    if let Ok(Some(found)) = regex.find_at(pattern, 0) {
        assert!(pattern.get(found).is_some());
    }
});
