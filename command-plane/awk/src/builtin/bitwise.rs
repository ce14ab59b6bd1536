//! `and`, `or`, `xor`, `compl`, `lshift` and `rshift`.

use crate::run::{Machine, Run, fatal};
use crate::syntax::{Builtin, Expr};

/// Keeps the low bits of a result that a double cannot hold whole, as gawk does.
fn from_bits(bits: u64) -> f64 {
    const MANTISSA_MASK: u64 = (1 << f64::MANTISSA_DIGITS) - 1;
    let zeros = bits.trailing_zeros() % u64::BITS;
    let significant = (bits >> zeros) & MANTISSA_MASK;
    (significant << zeros) as f64
}

impl Machine<'_, '_> {
    fn bits(&mut self, builtin: Builtin, operand: &Expr) -> Run<u64> {
        let number = self.number(operand)?;
        if number < 0.0 {
            return Err(fatal(format_args!("{}: negative values are not allowed", builtin.name())));
        }
        Ok(number as u64)
    }

    pub(super) fn bitwise(&mut self, builtin: Builtin, first: &Expr, rest: &[Expr]) -> Run<f64> {
        let mut result = self.bits(builtin, first)?;
        if builtin == Builtin::Compl {
            result = !result;
        }
        for operand in rest {
            let operand = self.bits(builtin, operand)?;
            result = match builtin {
                Builtin::And => result & operand,
                Builtin::Or => result | operand,
                Builtin::Lshift => result.wrapping_shl(operand as u32),
                Builtin::Rshift => result.wrapping_shr(operand as u32),
                _ => result ^ operand,
            };
        }
        Ok(from_bits(result))
    }
}
