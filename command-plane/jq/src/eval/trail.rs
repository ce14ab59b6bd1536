//! How the way to a value is followed, for `path` and assignments.
//!
//! The evaluator passes a trail along with each value. Where no path is wanted, the trail is `()`
//! and costs nothing.

use std::rc::Rc;

use crate::unwind::{Outcome, Unwind};
use crate::value::{Value, release};

pub(super) trait Trail: Clone {
    const FOLLOWED: bool;

    /// Fails if `value` is not where the trail has led. `key` is what is about to be taken from it.
    fn check(&self, value: &Value, key: Option<&Value>) -> Outcome<()>;

    /// The trail that goes on to `part`.
    fn step(&self, key: impl FnOnce() -> Value, part: &Value) -> Self;
}

impl Trail for () {
    const FOLLOWED: bool = false;

    #[inline]
    fn check(&self, _: &Value, _: Option<&Value>) -> Outcome<()> {
        Ok(())
    }

    #[inline]
    fn step(&self, _: impl FnOnce() -> Value, _: &Value) -> Self {}
}

struct Step {
    key: Value,
    before: Option<Rc<Step>>,
}

impl Drop for Step {
    fn drop(&mut self) {
        release(self.before.take());
    }
}

#[derive(Clone)]
pub(super) struct Path {
    last: Option<Rc<Step>>,
    /// The value that the steps lead to.
    reached: Value,
}

impl Path {
    pub(super) fn start(root: &Value) -> Self {
        Self { last: None, reached: root.clone() }
    }

    /// The keys that lead to `value`.
    pub(super) fn keys(&self, value: &Value) -> Outcome<Vec<Value>> {
        if !self.reached.is_same(value) {
            return Err(Unwind::message(format!(
                "Invalid path expression with result {}",
                value.excerpt()
            )));
        }
        let steps = std::iter::successors(self.last.as_deref(), |step| step.before.as_deref());
        let mut keys: Vec<_> = steps.map(|step| step.key.clone()).collect();
        keys.reverse();
        Ok(keys)
    }
}

impl Trail for Path {
    const FOLLOWED: bool = true;

    fn check(&self, value: &Value, key: Option<&Value>) -> Outcome<()> {
        if self.reached.is_same(value) {
            return Ok(());
        }
        let attempt = match key {
            Some(key) => format!("access element {} of", key.excerpt()),
            None => "iterate through".to_owned(),
        };
        let value = value.excerpt();
        Err(Unwind::message(format!("Invalid path expression near attempt to {attempt} {value}")))
    }

    fn step(&self, key: impl FnOnce() -> Value, part: &Value) -> Self {
        let last = Some(Rc::new(Step { key: key(), before: self.last.clone() }));
        Self { last, reached: part.clone() }
    }
}
