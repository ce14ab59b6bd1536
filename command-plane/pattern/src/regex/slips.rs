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
                let length = members_length(rest);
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

/// How many bytes come before the `]` that closes a bracket expression.
fn members_length(text: &[u8]) -> usize {
    const LONGEST_CLASS_END: usize = "xdigit:]".len();
    // A `]` that comes first is a member.
    let mut length = usize::from(text.starts_with(b"]"));
    while length < text.len() && text[length] != b']' {
        if let Some(name) = text[length..].strip_prefix(b"[:")
            && let Some(name_length) = name[..name.len().min(LONGEST_CLASS_END)].find(":]")
        {
            length += name_length + "[::]".len();
        } else {
            length += 1;
        }
    }
    length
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
