//! Permission bits: the changes that `chmod` takes, and the string that `ls -l` shows.

const ALL: u32 = 0o7777;
const SET_IDS: u32 = 0o6000;

#[derive(Clone, Copy, Debug)]
struct Action {
    operator: u8,
    /// The bits of the classes named, or 0 if none was.
    who: u32,
    bits: u32,
    /// `X`: execute, for a directory or where someone may already.
    search: bool,
    /// `u`, `g` or `o` after the operator: how far up that class's bits lie.
    copy: Option<u32>,
    /// The set-id bits that a directory keeps, because they were not mentioned.
    kept: u32,
}

/// A mode in `chmod`'s syntax: `644`, `u+x,go-w`, `a=rX`, `g=u` or `+111`.
#[derive(Clone, Debug)]
pub struct ModeChange(Vec<Action>);

fn octal(operator: u8, digits: &[u8]) -> Option<Action> {
    let bits = digits.iter().try_fold(0, |value, &digit| {
        Some(value * 8 + char::from(digit).to_digit(8)?).filter(|&value| value <= ALL)
    })?;
    Some(Action { operator, who: ALL, bits, search: false, copy: None, kept: 0 })
}

fn symbolic(operator: u8, who: u32, letters: &[u8]) -> Option<Action> {
    let mut action = Action { operator, who, bits: 0, search: false, copy: None, kept: 0 };
    match letters {
        [b'0'..=b'7', ..] if who == 0 => return octal(operator, letters),
        b"u" => action.copy = Some(6),
        b"g" => action.copy = Some(3),
        b"o" => action.copy = Some(0),
        _ => {
            for letter in letters {
                match letter {
                    b'r' => action.bits |= 0o444,
                    b'w' => action.bits |= 0o222,
                    b'x' => action.bits |= 0o111,
                    b's' => action.bits |= SET_IDS,
                    b't' => action.bits |= 0o1000,
                    b'X' => action.search = true,
                    _ => return None,
                }
            }
        }
    }
    Some(Action { kept: SET_IDS & !action.bits, ..action })
}

impl ModeChange {
    /// Parses a mode. `None` if it is not valid.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.first()?.is_ascii_digit() {
            let action = octal(b'=', text)?;
            let kept = if text.len() < 5 { SET_IDS & !action.bits } else { 0 };
            return Some(Self(vec![Action { kept, ..action }]));
        }
        let is_operator = |byte: &u8| b"+-=".contains(byte);
        let mut actions = Vec::new();
        for clause in text.split(|&byte| byte == b',') {
            let (classes, mut rest) = clause.split_at(clause.iter().position(is_operator)?);
            let who = classes.iter().try_fold(0, |who, class| match class {
                b'u' => Some(who | 0o4700),
                b'g' => Some(who | 0o2070),
                b'o' => Some(who | 0o1007),
                b'a' => Some(ALL),
                _ => None,
            })?;
            while let Some((&operator, after)) = rest.split_first() {
                let letters;
                (letters, rest) =
                    after.split_at(after.iter().position(is_operator).unwrap_or(after.len()));
                actions.push(symbolic(operator, who, letters)?);
            }
        }
        Some(Self(actions))
    }

    /// The mode that `mode` becomes. `umask` shields bits from a clause that names no class.
    pub fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        self.0.iter().fold(mode & ALL, |mode, action| {
            let mut bits = action.copy.map_or(action.bits, |shift| (mode >> shift & 7) * 0o111);
            if action.search && (is_directory || mode & 0o111 != 0) {
                bits |= 0o111;
            }
            let (cleared, allowed) =
                if action.who == 0 { (ALL, !umask) } else { (action.who, action.who) };
            let kept = if is_directory { action.kept } else { 0 };
            bits &= allowed & !kept;
            match action.operator {
                b'+' => mode | bits,
                b'-' => mode & !bits,
                _ => mode & (!cleared | kept) | bits,
            }
        })
    }
}

/// A mode as `ls -l` shows it, such as `-rwxr-xr-x`. `kind` is its first character.
pub fn mode_string(kind: char, mode: u32) -> String {
    let mut text = String::from(kind);
    for (shift, special, letter) in [(6, 0o4000, 's'), (3, 0o2000, 's'), (0, 0o1000, 't')] {
        let has = |bit: u32| mode >> shift & bit != 0;
        text.push(if has(4) { 'r' } else { '-' });
        text.push(if has(2) { 'w' } else { '-' });
        text.push(match (mode & special != 0, has(1)) {
            (true, true) => letter,
            (true, false) => letter.to_ascii_uppercase(),
            (false, true) => 'x',
            (false, false) => '-',
        });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_apply_in_order() {
        for (text, expected) in [
            ("750", "-rwxr-x---"),
            ("+w", "-rw-r--r--"),
            ("a+X", "-rw-r--r--"),
            ("u+x,go=u-w", "-rwxr-xr-x"),
            ("u+s,o=,+t", "-rwSr----T"),
        ] {
            let mode = ModeChange::parse(text.as_bytes()).unwrap().apply(0o644, false, 0o022);
            assert_eq!(mode_string('-', mode), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_chmod_does() {
        for text in ["", "u", "8", "17777", "u+q", "u+x,", "u+7"] {
            assert!(ModeChange::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
