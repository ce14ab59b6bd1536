//! Keeps work on deep or large values within the stack and the script's budget.

use std::any::Any;
use std::cell::{Cell, RefCell};

use mirage_runtime::{Budget, Stop};

/// Levels of recursion that fit, with room to spare, in the stack that `Budget::nest` guarantees.
const STRIDE: usize = 32;
/// Smaller allocations are caught soon enough by the next check.
const LARGE: usize = 1 << 20;

thread_local! {
    static RELEASING: Cell<usize> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Runs one step of a recursion into a value. Shared parts can make a small value endless to
/// traverse, so every step checks the budget.
#[inline]
pub(crate) fn descend<T, E: From<Stop>>(
    depth: usize,
    step: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    Budget::check_current()?;
    if depth % STRIDE == STRIDE - 1
        && let Some(budget) = Budget::current()
    {
        return budget.nest(depth, step);
    }
    step()
}

/// Stops the script if `count` items of type `T` would not fit in its memory.
#[inline]
pub(crate) fn reserve<T>(count: usize) -> Result<(), Stop> {
    match count.saturating_mul(size_of::<T>()) {
        ..LARGE => Ok(()),
        bytes => match Budget::current() {
            Some(budget) => budget.reserve(bytes),
            None => Ok(()),
        },
    }
}

/// Adds an item to a list that may grow without end.
#[inline]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Result<(), Stop> {
    if items.len() == items.capacity() {
        reserve::<T>(items.len())?;
    }
    items.push(item);
    Ok(())
}

/// Drops a part of a recursive structure. Past a modest depth, it is left for the outermost call.
#[inline]
pub(crate) fn release<T: 'static>(part: T) {
    let depth = RELEASING.get();
    if depth >= STRIDE {
        return POSTPONED.with_borrow_mut(|later| later.push(Box::new(part)));
    }
    RELEASING.set(depth + 1);
    drop(part);
    if depth == 0 {
        // Dropping one postponed part may postpone more.
        while let Some(postponed) = POSTPONED.with_borrow_mut(Vec::pop) {
            drop(postponed);
        }
    }
    RELEASING.set(depth);
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use crate::value::Value;

    #[test]
    fn a_very_deep_value_is_freed_whole_without_overflow() {
        let core = Value::from(vec![Value::Null]);
        let deep = (0..300_000).fold(core.clone(), |inner, _| Value::from(vec![inner]));
        drop(deep);
        assert!(matches!(&core, Value::Array(items) if Rc::strong_count(items) == 1));
    }
}
