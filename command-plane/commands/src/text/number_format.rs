//! A printf format that has exactly one conversion, as `seq -f` takes.

use mirage_format::{Spec, quote_value};
use mirage_runtime::{Error, Result};

/// A conversion, and the text around it.
#[derive(Default)]
pub(super) struct NumberFormat {
    pub(super) before: Vec<u8>,
    pub(super) spec: Spec,
    pub(super) after: Vec<u8>,
}

/// Removes the text before the next conversion from `rest`, and gives it with each `%%` as `%`.
fn take_text(rest: &mut &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    loop {
        match *rest {
            [b'%', b'%', after @ ..] => {
                text.push(b'%');
                *rest = after;
            }
            [] | [b'%', ..] => return text,
            [byte, after @ ..] => {
                text.push(*byte);
                *rest = after;
            }
        }
    }
}

impl NumberFormat {
    /// Reads a format whose conversion must be one of `letters`.
    pub(super) fn parse(format: &[u8], letters: &[u8]) -> Result<Self> {
        let fault =
            |what: &str| Error::fatal(format_args!("format {} {what}", quote_value(format)));
        let mut rest = format;
        let before = take_text(&mut rest);
        let Some(directive) = rest.strip_prefix(b"%") else {
            return Err(fault("has no % directive"));
        };
        let (spec, length) = Spec::parse(directive);
        let has_star = spec.star_width || spec.star_precision;
        let letter = if has_star { Some(b'*') } else { spec.conversion };
        let letter = letter.ok_or_else(|| fault("ends in %"))?;
        if !letters.contains(&letter) {
            return Err(fault(&format!("has unknown %{} directive", char::from(letter))));
        }
        rest = &directive[length..];
        let after = take_text(&mut rest);
        if !rest.is_empty() {
            return Err(fault("has too many % directives"));
        }
        Ok(Self { before, spec, after })
    }
}
