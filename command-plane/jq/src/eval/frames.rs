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
pub(super) struct Frames {
    top: Option<Rc<Frame>>,
}

impl Frames {
    #[inline]
    pub(super) fn with(self, binding: Binding) -> Self {
        Self { top: Some(Rc::new(Frame { binding, below: self })) }
    }

    /// The chain without its top `count` frames.
    #[inline]
    pub(super) fn skip(&self, count: usize) -> &Self {
        let mut frames = self;
        for _ in 0..count {
            let Some(top) = &frames.top else { break };
            frames = &top.below;
        }
        frames
    }

    #[inline]
    pub(super) fn get(&self, above: usize) -> Option<&Binding> {
        self.skip(above).top.as_ref().map(|frame| &frame.binding)
    }
}

impl Drop for Frames {
    #[inline]
    fn drop(&mut self) {
        // Dropping the last holder of a long chain would otherwise recurse once for each frame.
        if let Some(top) = self.top.take()
            && Rc::strong_count(&top) == 1
        {
            release(top);
        }
    }
}
