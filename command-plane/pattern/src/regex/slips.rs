//! Mistakes that leave a POSIX pattern valid, which the GNU tools point out.

use bstr::ByteSlice;

/// Something that a pattern's author is unlikely to have meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Slip {
    /// `[:space:]` outside a bracket expression.
    #[error("character class syntax is [[:space:]], not [:space:]")]
    BareClass,
    /// `*`, `+` or `?` with nothing before it. It is a slip only in the extended dialect.
    #[error("{0} at start of expression")]
    LeadingRepetition(char),
}

/// The slips in `pattern`, in order.
pub fn slips(mut pattern: &[u8]) -> Vec<Slip> {
    let mut found = Vec::new();
    let mut at_start = true;
    while let Some((&byte, rest)) = pattern.split_first() {
        pattern = rest;
        match byte {
            b'\\' => pattern = rest.get(1..).unwrap_or_default(),
            b'*' | b'+' | b'?' if at_start => found.push(Slip::LeadingRepetition(byte.into())),
            b'[' => {
                let rest = rest.strip_prefix(b"^").unwrap_or(rest);
                let mut length = usize::from(rest.starts_with(b"]"));
                while let Some(inside @ [first, ..]) = rest.get(length..)
                    && *first != b']'
                {
                    let class = inside.strip_prefix(b"[:").map(|name| &name[..name.len().min(8)]);
                    length += class.and_then(|name| name.find(":]")).map_or(1, |at| at + 4);
                }
                if let [b':', name @ .., b':'] = &rest[..length]
                    && !name.is_empty()
                    && name.iter().all(u8::is_ascii_alphabetic)
                {
                    found.push(Slip::BareClass);
                }
                pattern = rest.get(length + 1..).unwrap_or_default();
            }
            _ => {}
        }
        at_start = matches!(byte, b'(' | b'|' | b'^');
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_past_escapes_and_real_classes() {
        assert_eq!(slips(br"\(*[[:xdigit:]|*][(]+"), []);
        assert_eq!(slips(b"a|*[:space:]"), [Slip::LeadingRepetition('*'), Slip::BareClass]);
    }
}
