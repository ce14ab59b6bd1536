//! Permission bits: the changes that `chmod` takes, and the string that `ls -l` shows.

const ALL: u32 = 0o7777;
const SET_IDS: u32 = 0o6000;
const STICKY: u32 = 0o1000;
const EXECUTE: u32 = 0o111;

#[derive(Clone, Copy, Debug)]
enum Operator {
    Add,
    Remove,
    Set,
}

impl Operator {
    fn from_sign(sign: u8) -> Option<Self> {
        match sign {
            b'+' => Some(Self::Add),
            b'-' => Some(Self::Remove),
            b'=' => Some(Self::Set),
            _ => None,
        }
    }
}

/// One operator and what follows it, such as the `+x` of `u+x-w`.
#[derive(Clone, Copy, Debug)]
struct Action {
    operator: Operator,
    /// The bits of the classes named, or 0 if none was.
    who: u32,
    bits: u32,
    /// `X`: execute, for a directory or where someone may already.
    search: bool,
    /// `u`, `g` or `o` after the operator: how far up that class's bits lie.
    copy_shift: Option<u32>,
    /// The set-id bits that a directory keeps, because they were not mentioned.
    kept: u32,
}

impl Action {
    fn octal(operator: Operator, digits: &[u8]) -> Option<Self> {
        let mut bits = 0;
        for &digit in digits {
            bits = bits * 8 + char::from(digit).to_digit(8)?;
            if bits > ALL {
                return None;
            }
        }
        Some(Self { operator, who: ALL, bits, search: false, copy_shift: None, kept: 0 })
    }

    fn symbolic(operator: Operator, who: u32, letters: &[u8]) -> Option<Self> {
        let mut action = Self { operator, who, bits: 0, search: false, copy_shift: None, kept: 0 };
        match letters {
            [b'0'..=b'7', ..] if who == 0 => return Self::octal(operator, letters),
            b"u" => action.copy_shift = Some(6),
            b"g" => action.copy_shift = Some(3),
            b"o" => action.copy_shift = Some(0),
            _ => {
                for letter in letters {
                    match letter {
                        b'r' => action.bits |= 0o444,
                        b'w' => action.bits |= 0o222,
                        b'x' => action.bits |= EXECUTE,
                        b's' => action.bits |= SET_IDS,
                        b't' => action.bits |= STICKY,
                        b'X' => action.search = true,
                        _ => return None,
                    }
                }
            }
        }
        action.kept = SET_IDS & !action.bits;
        Some(action)
    }

    fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        let mut bits = match self.copy_shift {
            // The multiplication repeats the three bits for all three classes.
            Some(shift) => (mode >> shift & 7) * 0o111,
            None => self.bits,
        };
        if self.search && (is_directory || mode & EXECUTE != 0) {
            bits |= EXECUTE;
        }
        let allowed = if self.who == 0 { !umask } else { self.who };
        let kept = if is_directory { self.kept } else { 0 };
        bits &= allowed & !kept;
        match self.operator {
            Operator::Add => mode | bits,
            Operator::Remove => mode & !bits,
            Operator::Set => {
                let cleared = if self.who == 0 { ALL } else { self.who };
                mode & (!cleared | kept) | bits
            }
        }
    }
}

/// The bits that belong to classes such as `ug`.
fn class_bits(classes: &[u8]) -> Option<u32> {
    let mut bits = 0;
    for class in classes {
        bits |= match class {
            b'u' => 0o4700,
            b'g' => 0o2070,
            b'o' => 0o1007,
            b'a' => ALL,
            _ => return None,
        };
    }
    Some(bits)
}

fn find_operator(text: &[u8]) -> Option<usize> {
    text.iter().position(|&byte| Operator::from_sign(byte).is_some())
}

/// A mode in `chmod`'s syntax: `644`, `u+x,go-w`, `a=rX`, `g=u` or `+111`.
#[derive(Clone, Debug)]
pub struct ModeChange {
    actions: Vec<Action>,
}

impl ModeChange {
    /// Parses a mode. `None` if it is not valid.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.first()?.is_ascii_digit() {
            let mut action = Action::octal(Operator::Set, text)?;
            // It takes five digits, as in `00755`, to clear the set-id bits of a directory.
            if text.len() < 5 {
                action.kept = SET_IDS & !action.bits;
            }
            return Some(Self { actions: vec![action] });
        }
        let mut actions = Vec::new();
        for clause in text.split(|&byte| byte == b',') {
            let (classes, mut rest) = clause.split_at(find_operator(clause)?);
            let who = class_bits(classes)?;
            while let Some((&sign, after)) = rest.split_first() {
                let length = find_operator(after).unwrap_or(after.len());
                actions.push(Action::symbolic(Operator::from_sign(sign)?, who, &after[..length])?);
                rest = &after[length..];
            }
        }
        Some(Self { actions })
    }

    /// The mode that `mode` becomes. `umask` shields bits from a clause that names no class.
    pub fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        let mut mode = mode & ALL;
        for action in &self.actions {
            mode = action.apply(mode, is_directory, umask);
        }
        mode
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
