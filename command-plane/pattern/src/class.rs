//! The named classes of bracket expressions, as the C.UTF-8 locale defines them.

/// A class such as `[:alpha:]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CharClass {
    /// Letters and digits.
    Alnum,
    /// Letters.
    Alpha,
    /// Horizontal white space.
    Blank,
    /// Control characters.
    Cntrl,
    /// `0` to `9`.
    Digit,
    /// Printable characters other than white space.
    Graph,
    /// Lower-case letters.
    Lower,
    /// Everything but control characters.
    Print,
    /// Visible characters other than letters and digits.
    Punct,
    /// White space, except the no-break spaces.
    Space,
    /// Upper-case letters.
    Upper,
    /// Hexadecimal digits.
    Xdigit,
}

impl CharClass {
    /// The class called `name`, such as `alpha`.
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"alnum" => Self::Alnum,
            b"alpha" => Self::Alpha,
            b"blank" => Self::Blank,
            b"cntrl" => Self::Cntrl,
            b"digit" => Self::Digit,
            b"graph" => Self::Graph,
            b"lower" => Self::Lower,
            b"print" => Self::Print,
            b"punct" => Self::Punct,
            b"space" => Self::Space,
            b"upper" => Self::Upper,
            b"xdigit" => Self::Xdigit,
            _ => return None,
        })
    }

    /// Whether `c` is in the class.
    pub fn contains(self, c: char) -> bool {
        match self {
            Self::Alnum => c.is_alphabetic() || c.is_ascii_digit(),
            Self::Alpha => c.is_alphabetic(),
            Self::Blank => c == '\t' || (Self::Space.contains(c) && Self::Print.contains(c)),
            Self::Cntrl => c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
            Self::Digit => c.is_ascii_digit(),
            Self::Graph => Self::Print.contains(c) && !Self::Space.contains(c),
            Self::Lower => c.is_lowercase(),
            Self::Print => !Self::Cntrl.contains(c),
            Self::Punct => Self::Graph.contains(c) && !Self::Alnum.contains(c),
            Self::Space => {
                c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
            }
            Self::Upper => c.is_uppercase(),
            Self::Xdigit => c.is_ascii_hexdigit(),
        }
    }

    /// The same set as a class of `regex-syntax`, which may stand alone or inside another class.
    pub(crate) fn syntax(self) -> &'static str {
        match self {
            Self::Alnum => r"[\p{Alphabetic}0-9]",
            Self::Alpha => r"\p{Alphabetic}",
            Self::Blank => r"[\t\x20\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{205f}\x{3000}]",
            Self::Cntrl => r"[\p{Cc}\x{2028}\x{2029}]",
            Self::Digit => "[0-9]",
            Self::Graph => r"[[^\p{Cc}\s]\x{a0}\x{2007}\x{202f}]",
            Self::Lower => r"\p{Lowercase}",
            Self::Print => r"[^\p{Cc}\x{2028}\x{2029}]",
            Self::Punct => r"[[^\p{Cc}\s\p{Alphabetic}0-9]\x{a0}\x{2007}\x{202f}]",
            Self::Space => r"[\s--[\x{85}\x{a0}\x{2007}\x{202f}]]",
            Self::Upper => r"\p{Uppercase}",
            Self::Xdigit => "[0-9A-Fa-f]",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_regexes_agree_on_every_class() {
        let names = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";
        for name in names.split(' ') {
            let class = CharClass::named(name.as_bytes()).unwrap();
            let regex = regex_automata::meta::Regex::new(class.syntax()).unwrap();
            for c in ('\0'..'\u{250}').chain('\u{2000}'..'\u{2070}').chain(['日', '\u{3000}']) {
                assert_eq!(regex.is_match(&c.to_string()), class.contains(c), "{name} {c:?}");
            }
        }
    }
}
