//! The functions of `-l`, as power series.
//!
//! The last digit of a result depends on how the argument is reduced and on how many spare digits
//! are carried, so both are chosen to agree with GNU's.

use super::number::{MAX_DIGITS, Number, Outcome};

/// The value of a function of the library at `scale`, if there is one of this name and arity.
pub(super) fn call(name: &str, arguments: &[Number], scale: usize) -> Option<Outcome> {
    let value = match (name, arguments) {
        ("e", [x]) => exponential(x, scale),
        ("l", [x]) => logarithm(x, scale),
        ("s", [x]) => sine(x, scale),
        ("c", [x]) => cosine(x, scale),
        ("a", [x]) => arctangent(x, scale),
        ("j", [order, x]) => bessel(order.whole(), x, scale),
        _ => return None,
    };
    Some(value.map(|value| value.at_scale(scale)))
}

fn absolute(x: &Number) -> Number {
    x.clone().negated_if(x.is_negative())
}

/// Adds the terms numbered from 1 to `sum`, until one is too small to show.
fn series(mut sum: Number, mut term: impl FnMut(usize) -> Outcome) -> Outcome {
    for index in 1.. {
        match term(index)? {
            term if term.is_zero() => break,
            term => sum = sum.plus(&term),
        }
    }
    Ok(sum)
}

/// A series in which each term is the last times `factor`, over `divisor` of its number.
fn ratios(
    first: Number,
    factor: &Number,
    scale: usize,
    divisor: impl Fn(usize) -> usize,
) -> Outcome {
    let mut term = first.clone();
    series(first, |index| {
        term = term.times(&factor.over(&divisor(index).into(), scale)?, scale)?;
        Ok(term.clone())
    })
}

/// x + x³/3 + x⁵/5 + …, with every other term negated if it is `alternating`.
fn odd_powers(x: Number, alternating: bool, scale: usize) -> Outcome {
    let square = x.times(&x, scale)?.negated_if(alternating);
    let mut power = x.clone();
    series(x, |index| {
        power = power.times(&square, scale)?;
        power.over(&(2 * index + 1).into(), scale)
    })
}

/// Halves `x` until the series converges quickly, and squares the sum as often.
fn exponential(x: &Number, scale: usize) -> Outcome {
    let one = Number::from(1);
    let mut small = absolute(x);
    let mut halvings = 0;
    let spare = usize::try_from(small.times(&Number::new(44, 2), 2)?.whole()).ok();
    let working =
        scale + 6 + spare.filter(|&spare| spare < MAX_DIGITS).ok_or("number is too long")?;
    while small.compare(&one).is_gt() {
        small = small.over(&2.into(), small.scale + 1)?;
        halvings += 1;
    }
    let mut power = one.clone();
    let mut factorial = one.clone();
    let mut value = series(one.clone(), |index| {
        power = power.times(&small, working)?;
        factorial = factorial.times(&index.into(), 0)?;
        power.over(&factorial, working)
    })?;
    for _ in 0..halvings {
        value = value.times(&value, working)?;
    }
    if x.is_negative() { one.over(&value, scale) } else { Ok(value) }
}

/// Takes square roots until `x` is near 1, and doubles the result as often.
fn logarithm(x: &Number, scale: usize) -> Outcome {
    let one = Number::from(1);
    let two = Number::from(2);
    let working = scale + 6;
    if x.is_negative() || x.is_zero() {
        return Ok(one.minus(&Number::from(10).power(scale as i64, 0)?));
    }
    let mut near_one = x.clone();
    let mut factor = 2;
    while near_one.compare(&two).is_ge() || near_one.compare(&Number::new(5, 1)).is_le() {
        near_one = near_one.square_root(working)?;
        factor *= 2;
    }
    let ratio = near_one.minus(&one).over(&near_one.plus(&one), working)?;
    odd_powers(ratio, false, working)?.times(&factor.into(), working)
}

/// Takes the angle whose tangent is 0.2 out of `x`, until what is left is no larger than that.
fn arctangent(x: &Number, scale: usize) -> Outcome {
    let fifth = Number::new(2, 1);
    let working = scale + 3;
    let mut small = absolute(x);
    let mut steps = 0;
    while small.compare(&fifth).is_gt() {
        small =
            small.minus(&fifth).over(&small.times(&fifth, working)?.plus(&1.into()), working)?;
        steps += 1;
    }
    let step = odd_powers(fifth, true, scale + 5)?.at_scale(scale + 5);
    let value = step.times(&steps.into(), working)?.plus(&odd_powers(small, true, working)?);
    Ok(value.negated_if(x.is_negative()))
}

fn quarter_pi(scale: usize) -> Outcome {
    Ok(arctangent(&1.into(), scale + 5)?.at_scale(scale))
}

/// Takes whole half turns out of `x`, each of which changes the sign.
fn sine(x: &Number, scale: usize) -> Outcome {
    let quarter = quarter_pi(scale * 11 / 10 + 2)?;
    let four = Number::from(4);
    let working = scale + 2;
    let turns = absolute(x).over(&quarter, 0)?.plus(&2.into()).over(&four, 0)?;
    let small = absolute(x).minus(&four.times(&turns, 0)?.times(&quarter, 0)?);
    let small = small.negated_if(!turns.remainder(&2.into(), 0)?.is_zero());
    let factor = small.times(&small, working)?.negated_if(true);
    let value = ratios(small, &factor, working, |index| 2 * index * (2 * index + 1))?;
    Ok(value.negated_if(x.is_negative()))
}

fn cosine(x: &Number, scale: usize) -> Outcome {
    let working = scale * 12 / 10;
    sine(&x.plus(&quarter_pi(working)?.times(&2.into(), 0)?), working)
}

fn bessel(order: i64, x: &Number, scale: usize) -> Outcome {
    let count = order.unsigned_abs() as usize;
    let working = scale * 3 / 2;
    let factorial =
        (2..=count).try_fold(Number::from(1), |all, next| all.times(&next.into(), 0))?;
    let lead =
        x.power(count as i64, working)?.over(&Number::from(2).power(count as i64, 0)?, working)?;
    let lead = lead.over(&factorial, working)?;
    let working = working + lead.length() - lead.scale;
    let factor = x.times(x, working)?.over(&4.into(), working)?.negated_if(true);
    let mut term = Number::from(1);
    let sum = series(term.clone(), |index| {
        term = term.times(&factor, working)?.over(&(index * (count + index)).into(), working)?;
        Ok(term.clone())
    })?;
    Ok(lead.times(&sum, scale)?.negated_if(order < 0 && count % 2 == 1))
}
