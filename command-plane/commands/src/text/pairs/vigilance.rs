//! When input that is out of order is reported.

use std::fmt::Display;

use mirage_runtime::{Context, Error, Result};

/// Unless told otherwise, disorder matters only once a line has found no partner.
pub(super) struct Vigilance {
    /// `--check-order`, `--nocheck-order` or neither.
    wish: Option<bool>,
    pub(super) unpaired: bool,
    reported: [bool; 2],
}

impl Vigilance {
    pub(super) fn new(wish: Option<bool>) -> Self {
        Self { wish, unpaired: false, reported: [false; 2] }
    }

    /// Whether the order of this side still has to be checked.
    pub(super) fn watches(&self, side: usize) -> bool {
        self.wish.unwrap_or(self.unpaired) && !self.reported[side]
    }

    pub(super) fn report(
        &mut self,
        cx: &mut Context<'_>,
        side: usize,
        message: impl Display,
    ) -> Result<()> {
        self.reported[side] = true;
        if self.wish.is_some() { Err(Error::fatal(message)) } else { cx.warn(message) }
    }

    pub(super) fn verdict(&self) -> Result<u8> {
        if self.reported.contains(&true) {
            Err(Error::fatal("input is not in sorted order"))
        } else {
            Ok(0)
        }
    }
}
