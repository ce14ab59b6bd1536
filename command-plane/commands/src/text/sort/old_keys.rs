//! The old form of a key, `+POS1 [-POS2]`, in which fields and characters count from 0.

use mirage_runtime::Flag;

use crate::text::old_syntax::free_arguments;
use crate::text::values::{decimal, split_digits};

/// `F[.C][OPTS]`.
struct Position<'a> {
    fields: u64,
    characters: u64,
    letters: &'a str,
}

impl<'a> Position<'a> {
    /// Reads an argument that starts with `sign`, unless it is something else.
    fn parse(argument: &'a [u8], sign: &[u8]) -> Option<Self> {
        let (fields, rest) = split_digits(argument.strip_prefix(sign)?);
        let (characters, letters) = match rest {
            [b'.', after @ ..] => split_digits(after),
            _ => (&b"0"[..], rest),
        };
        if !letters.iter().all(|letter| b"bdfgMhinRrV".contains(letter)) {
            return None;
        }
        let letters = str::from_utf8(letters).ok()?;
        Some(Self { fields: decimal(fields)?, characters: decimal(characters)?, letters })
    }

    fn as_start(&self) -> String {
        let field = self.fields.saturating_add(1);
        let character = self.characters.saturating_add(1);
        format!("-k{field}.{character}{}", self.letters)
    }

    /// The old form names the first place after the key, and `-k` the last place in it.
    fn as_end(&self) -> String {
        let field = match self.characters {
            0 => self.fields.max(1),
            _ => self.fields.saturating_add(1),
        };
        format!(",{field}.{}{}", self.characters, self.letters)
    }
}

/// Rewrites each old key in `args` as a `-k`.
pub(super) fn modernize(args: &mut Vec<Vec<u8>>, flags: &[Flag]) {
    // Going backwards keeps the earlier indexes right when an argument is removed.
    for index in free_arguments(args, flags).into_iter().rev() {
        let Some(start) = Position::parse(&args[index], b"+") else { continue };
        let mut key = start.as_start();
        if let Some(next) = args.get(index + 1)
            && let Some(end) = Position::parse(next, b"-")
        {
            key.push_str(&end.as_end());
            args.remove(index + 1);
        }
        args[index] = key.into_bytes();
    }
}
