//! Quoting: bash's, for text that will be read again, and GNU's, for names in listings and messages.

use bstr::ByteSlice;

/// Whether a character shows as itself on a terminal.
pub fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

/// The characters of `text`, each with whether it is valid and printable.
fn characters(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    text.char_indices().map(|(start, end, character)| {
        let bytes = &text[start..end];
        (bytes, is_printable(character) && bytes.is_utf8())
    })
}

fn all_printable(text: &[u8]) -> bool {
    characters(text).all(|(_, printable)| printable)
}

const ESCAPE: u8 = 0x1b;

/// Writes each byte as an escape of C, such as `\n` or `\377`.
fn push_escapes(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        out.push(b'\\');
        match byte {
            0x07..=b'\r' => out.push(b"abtnvfr"[usize::from(byte - 0x07)]),
            _ => out.extend([b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
}

/// Writes `text` with C's escapes between `open` and `close`, and a backslash before each `special`.
fn escaped(text: &[u8], open: &str, close: &str, special: &[u8]) -> Vec<u8> {
    let mut out = Vec::from(open);
    for (bytes, printable) in characters(text) {
        if bytes == [ESCAPE] && open == "$'" {
            // Only bash knows `\E`.
            out.extend_from_slice(b"\\E");
        } else if printable {
            if bytes == b"\\" || bytes == special {
                out.push(b'\\');
            }
            out.extend_from_slice(bytes);
        } else {
            push_escapes(&mut out, bytes);
        }
    }
    out.extend_from_slice(close.as_bytes());
    out
}

/// `text` as `$'…'`, if it has a character that cannot be printed.
pub fn ansi_c_quote(text: &[u8]) -> Option<Vec<u8>> {
    if all_printable(text) {
        return None;
    }
    Some(escaped(text, "$'", "'", b"'"))
}

/// `text` in single quotes. With [`ansi_c_quote`] tried first, this is `${name@Q}`.
pub fn single_quote(text: &[u8]) -> Vec<u8> {
    if text == b"'" {
        return br"\'".into();
    }
    [b"'", &*text.replace("'", r"'\''"), b"'"].concat()
}

/// `text` as bash's `printf %q` writes it.
pub fn bash_quote(text: &[u8]) -> Vec<u8> {
    if text.is_empty() {
        return b"''".into();
    }
    if let Some(quoted) = ansi_c_quote(text) {
        return quoted;
    }
    let mut out = Vec::with_capacity(text.len());
    let mut previous = None;
    for &byte in text {
        let is_special = match byte {
            b'#' => previous.is_none(),
            b'~' => matches!(previous, None | Some(b'=' | b':')),
            _ => b" !\"$&'()*,;<>?[\\]^`{|}".contains(&byte),
        };
        if is_special {
            out.push(b'\\');
        }
        out.push(byte);
        previous = Some(byte);
    }
    out
}

/// GNU's `--quoting-style`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuoteStyle {
    /// As it is.
    Literal,
    /// In single quotes, if the shell would need them.
    Shell,
    /// Always in single quotes.
    ShellAlways,
    /// As `Shell`, with `$'\n'` for what cannot be printed.
    ShellEscape,
    /// As `ShellAlways`, with `$'\n'` for what cannot be printed.
    ShellEscapeAlways,
    /// As a C string.
    C,
    /// As `C` without the quotes, and with a backslash before a space: `ls -b`.
    Escape,
    /// With C's escapes, between `‘` and `’`.
    Locale,
}

impl QuoteStyle {
    /// The style with this name, such as `shell-escape`.
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"literal" => Self::Literal,
            b"shell" => Self::Shell,
            b"shell-always" => Self::ShellAlways,
            b"shell-escape" => Self::ShellEscape,
            b"shell-escape-always" => Self::ShellEscapeAlways,
            b"c" => Self::C,
            b"escape" => Self::Escape,
            b"locale" | b"clocale" => Self::Locale,
            _ => return None,
        })
    }
}

fn needs_quotes(text: &[u8]) -> bool {
    matches!(text, [] | [b'#' | b'~', ..] | b"{" | b"}")
        || text.find_byteset(b" !\"$&'()*;<=>?[\\^`|\t\n\r").is_some()
}

/// Whether GNU's tools put `text` in double quotes, to spare the escape of an apostrophe.
fn prefers_double_quotes(text: &[u8]) -> bool {
    text.contains(&b'\'')
        && all_printable(text)
        && text.find_byteset(b"!\"$&()*;<=>?[\\^`|{}").is_none()
        && text[1..].find_byteset(b"#~").is_none()
}

/// What [`shell_quote`] does with a character that cannot be printed.
#[derive(Clone, Copy, PartialEq)]
enum Unprintable {
    Kept,
    Escaped,
}

fn shell_quote(text: &[u8], unprintable: Unprintable) -> Vec<u8> {
    if prefers_double_quotes(text) {
        return [b"\"", text, b"\""].concat();
    }
    let mut out = vec![b'\''];
    let mut in_escapes = false;
    for (bytes, printable) in characters(text) {
        let escaping = !printable && unprintable == Unprintable::Escaped;
        if bytes == b"'" {
            out.extend_from_slice(br"'\'");
        } else if escaping && !in_escapes {
            out.extend_from_slice(b"'$'");
        } else if in_escapes && !escaping {
            out.extend_from_slice(b"''");
        }
        if escaping {
            push_escapes(&mut out, bytes)
        } else {
            out.extend_from_slice(bytes)
        }
        in_escapes = escaping;
    }
    out.push(b'\'');
    out
}

/// `text` in one of GNU's styles.
pub fn quote(text: &[u8], style: QuoteStyle) -> Vec<u8> {
    match style {
        QuoteStyle::Literal => text.into(),
        QuoteStyle::Shell if !needs_quotes(text) => text.into(),
        QuoteStyle::ShellEscape if !needs_quotes(text) && all_printable(text) => text.into(),
        QuoteStyle::Shell | QuoteStyle::ShellAlways => shell_quote(text, Unprintable::Kept),
        QuoteStyle::ShellEscape | QuoteStyle::ShellEscapeAlways => {
            shell_quote(text, Unprintable::Escaped)
        }
        QuoteStyle::C => escaped(text, "\"", "\"", b"\""),
        QuoteStyle::Escape => escaped(text, "", "", b" "),
        QuoteStyle::Locale => escaped(text, "‘", "’", "’".as_bytes()),
    }
}

fn for_message(text: &[u8], style: QuoteStyle) -> String {
    quote(text, style).to_str_lossy().into_owned()
}

/// A file's name before a colon in a message: `cat: 'my notes': No such file or directory`.
pub fn quote_if_needed(name: &[u8]) -> String {
    if name.contains(&b':') {
        return quote_always(name);
    }
    for_message(name, QuoteStyle::ShellEscape)
}

/// A file's name inside a sentence: `rm: cannot remove 'notes'`.
pub fn quote_always(name: &[u8]) -> String {
    for_message(name, QuoteStyle::ShellEscapeAlways)
}

/// Any other text in a message: `head: invalid number of lines: ‘x’`.
pub fn quote_value(text: &[u8]) -> String {
    for_message(text, QuoteStyle::Locale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bash_uses_backslashes_until_something_cannot_be_printed() {
        assert_eq!(bash_quote("#é b#".as_bytes()).as_bstr(), r"\#é\ b#");
        assert_eq!(bash_quote(b"it's\n\x1b\xff").as_bstr(), r"$'it\'s\n\E\377'");
    }

    #[test]
    fn gnu_picks_the_lightest_quotes() {
        let names = ["a.txt", "a b", "it's", "it's $5", "a\nb", "a\t"];
        let quoted = ["a.txt", "'a b'", "\"it's\"", r"'it'\''s $5'", r"'a'$'\n''b'", r"'a'$'\t'"];
        assert_eq!(names.map(|name| quote_if_needed(name.as_bytes())), quoted);
    }
}
