//! What is in scope while a program runs.

use std::rc::Rc;

use crate::compile::Id;
use crate::value::{Value, release};

#[derive(Clone)]
pub(super) enum Binding {
    Value(Value),
    /// An argument, with the frames of the caller.
    Filter(Id, Frames),
    Label(u64),
}

struct Frame {
    binding: Binding,
    below: Frames,
}

/// A chain that shares its lower part with others.
#[derive(Clone, Default)]
pub(super) struct Frames(Option<Rc<Frame>>);

impl Frames {
    #[inline]
    pub(super) fn with(self, binding: Binding) -> Self {
        Self(Some(Rc::new(Frame { binding, below: self })))
    }

    /// The chain without its top `count` frames.
    #[inline]
    pub(super) fn skip(&self, count: usize) -> &Self {
        (0..count).fold(self, |frames, _| frames.0.as_ref().map_or(frames, |top| &top.below))
    }

    #[inline]
    pub(super) fn get(&self, above: usize) -> Option<&Binding> {
        self.skip(above).0.as_ref().map(|frame| &frame.binding)
    }
}

impl Drop for Frames {
    #[inline]
    fn drop(&mut self) {
        if let Some(last) = self.0.take().filter(|top| Rc::strong_count(top) == 1) {
            release(last);
        }
    }
}
