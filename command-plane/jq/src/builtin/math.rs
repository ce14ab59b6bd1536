//! The functions of the C math library.

use super::table::Natives;
use crate::eval::Machine;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;

fn number(value: &Value) -> Outcome<f64> {
    value.number().ok_or_else(|| Unwind::about(value, "number required"))
}

macro_rules! natives {
    (of_input { $($unary:literal $of_one:expr,)* } of_two { $($binary:literal $of_two:expr,)* } $($other:expr,)*) => {
        &[
            $((concat!($unary, "/0"), |_, input, _| number(&input).map($of_one).map(Value::from)),)*
            $((concat!($binary, "/2"), |_, _, args| {
                let function: fn(f64, f64) -> f64 = $of_two;
                Ok(function(number(&args[0])?, number(&args[1])?).into())
            }),)*
            $($other,)*
        ]
    };
}

pub(super) const NATIVES: Natives = natives! {
    of_input {
        "floor" f64::floor, "ceil" f64::ceil, "round" f64::round, "trunc" f64::trunc,
        "rint" f64::round_ties_even, "nearbyint" f64::round_ties_even, "fabs" f64::abs,
        "sqrt" f64::sqrt, "cbrt" f64::cbrt,
        "exp" f64::exp, "exp2" f64::exp2, "exp10" |x| 10f64.powf(x), "expm1" f64::exp_m1,
        "log" f64::ln, "log2" f64::log2, "log10" f64::log10, "log1p" f64::ln_1p,
        "sin" f64::sin, "cos" f64::cos, "tan" f64::tan,
        "asin" f64::asin, "acos" f64::acos, "atan" f64::atan,
        "sinh" f64::sinh, "cosh" f64::cosh, "tanh" f64::tanh,
        "asinh" libm::asinh, "acosh" libm::acosh, "atanh" libm::atanh,
        "gamma" libm::lgamma, "lgamma" libm::lgamma, "tgamma" libm::tgamma,
        "erf" libm::erf, "erfc" libm::erfc,
        "j0" libm::j0, "j1" libm::j1, "y0" libm::y0, "y1" libm::y1,
        "logb" |x| if x.is_normal() { libm::ilogb(x).into() } else { x.abs().log2().floor() },
        "significand" |x| 2.0 * libm::frexp(x).0,
        "frexp" |x| pair(libm::frexp(x)), "modf" |x| pair(libm::modf(x)),
        "lgamma_r" |x| pair(libm::lgamma_r(x)),
    }
    of_two {
        "pow" f64::powf, "atan2" f64::atan2, "hypot" f64::hypot, "copysign" f64::copysign,
        "fmin" f64::min, "fmax" f64::max, "fmod" libm::fmod, "fdim" libm::fdim,
        "drem" libm::remainder, "remainder" libm::remainder,
        "nextafter" libm::nextafter, "nexttoward" libm::nextafter,
        "ldexp" scale, "scalb" scale, "scalbln" scale,
        "jn" |n, x| libm::jn(order(n), x), "yn" |n, x| libm::yn(order(n), x),
    }
    ("fma/3", |_, _, args| Ok(number(&args[0])?.mul_add(number(&args[1])?, number(&args[2])?).into())),
    ("abs/0", |_, input, _| absolute(input)),
    ("infinite/0", |_, _, _| Ok(f64::INFINITY.into())),
    ("nan/0", |_, _, _| Ok(f64::NAN.into())),
    ("isnan/0", |_, input, _| Ok(input.number().is_some_and(f64::is_nan).into())),
    ("isinfinite/0", |_, input, _| Ok(input.number().is_some_and(f64::is_infinite).into())),
    ("isfinite/0", |_, input, _| Ok(input.number().is_some_and(|x| !x.is_infinite()).into())),
    ("isnormal/0", |_, input, _| Ok(input.number().is_some_and(f64::is_normal).into())),
};

fn pair((first, second): (f64, impl Into<f64>)) -> Value {
    [first, second.into()].into_iter().collect()
}

fn scale(number: f64, exponent: f64) -> f64 {
    libm::scalbn(number, exponent as i32)
}

/// The order of a Bessel function, whose cost grows with it and cannot be interrupted.
fn order(number: f64) -> i32 {
    number.clamp(-1e6, 1e6) as i32
}

pub(super) fn absolute(value: Value) -> Outcome {
    if value.compare(&0.into())?.is_lt() { value.negated() } else { Ok(value) }
}

pub(crate) fn negate(_: &Machine<'_>, _: Value, args: &[Value]) -> Outcome {
    args[0].negated()
}
