//! The operators between two numbers, and the notation of numbers.

/// Each with how tightly it binds, before those that are its prefixes.
pub(super) const OPERATORS: [(&str, u8, Operator); 19] = {
    use Operator::*;
    [
        ("||", 1, Or),
        ("&&", 2, And),
        ("==", 6, Equal),
        ("!=", 6, Unequal),
        ("<=", 7, AtMost),
        (">=", 7, AtLeast),
        ("<<", 8, ShiftLeft),
        (">>", 8, ShiftRight),
        ("**", 11, Power),
        ("|", 3, BitOr),
        ("^", 4, BitXor),
        ("&", 5, BitAnd),
        ("<", 7, Less),
        (">", 7, Greater),
        ("+", 9, Add),
        ("-", 9, Subtract),
        ("*", 10, Multiply),
        ("/", 10, Divide),
        ("%", 10, Remainder),
    ]
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Operator {
    /// Whether `=` after it makes an assignment.
    pub fn assigns(self) -> bool {
        use Operator::*;
        !matches!(self, Or | And | Equal | Unequal | Less | Greater | AtMost | AtLeast | Power)
    }

    #[inline]
    pub fn apply(self, left: i64, right: i64) -> Result<i64, &'static str> {
        Ok(match self {
            Self::Divide | Self::Remainder if right == 0 => return Err("division by 0"),
            Self::Power if right < 0 => return Err("exponent less than 0"),
            Self::Or => (left != 0 || right != 0).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::BitAnd => left & right,
            Self::Equal => (left == right).into(),
            Self::Unequal => (left != right).into(),
            Self::Less => (left < right).into(),
            Self::Greater => (left > right).into(),
            Self::AtMost => (left <= right).into(),
            Self::AtLeast => (left >= right).into(),
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => left.wrapping_shr(right as u32),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => left.wrapping_div(right),
            Self::Remainder => left.wrapping_rem(right),
            Self::Power => wrapping_power(left, right),
        })
    }
}

/// Raises by repeated squaring. The exponent may be too large for `i64::wrapping_pow`.
fn wrapping_power(base: i64, exponent: i64) -> i64 {
    let mut power = 1i64;
    for bit in (0..63).rev() {
        power = power.wrapping_mul(power);
        if (exponent >> bit) & 1 == 1 {
            power = power.wrapping_mul(base);
        }
    }
    power
}

/// The value of `12`, `014`, `0xc` or `2#1100`.
pub(super) fn constant(text: &[u8]) -> Result<i64, &'static str> {
    match text {
        [b'0', ..] if text.contains(&b'#') => Err("invalid number"),
        [b'0', b'x' | b'X', rest @ ..] => digits(rest, 16),
        [b'0', rest @ ..] => digits(rest, 8),
        _ => match memchr::memchr(b'#', text) {
            None => digits(text, 10),
            Some(at) => match (digits(&text[..at], 10)?, &text[at + 1..]) {
                (2..=64, []) => Err("invalid integer constant"),
                (base @ 2..=64, rest) => digits(rest, base),
                _ => Err("invalid arithmetic base"),
            },
        },
    }
}

fn digits(text: &[u8], base: i64) -> Result<i64, &'static str> {
    text.iter().try_fold(0i64, |value, &byte| {
        let digit = i64::from(match byte {
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'z' => byte - b'a' + 10,
            b'A'..=b'Z' => byte - b'A' + if base > 36 { 36 } else { 10 },
            b'@' => 62,
            b'_' => 63,
            _ => return Err("invalid number"),
        });
        let value = value.wrapping_mul(base).wrapping_add(digit);
        if digit < base { Ok(value) } else { Err("value too great for base") }
    })
}

/// The value of text that is a short decimal number, as most variables in arithmetic are.
#[inline]
pub(super) fn plain_number(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1, digits),
        digits => (1, digits),
    };
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) || digits.len() > 18 {
        return None;
    }
    let mut magnitude = 0;
    for byte in digits {
        if !byte.is_ascii_digit() {
            return None;
        }
        magnitude = magnitude * 10 + i64::from(byte - b'0');
    }
    Some(sign * magnitude)
}
