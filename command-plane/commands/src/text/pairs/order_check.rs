//! When input that is out of order is reported.

use std::fmt::Display;

use mirage_runtime::{Context, Error, Result};

// The two files, as indexes.
pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checking {
    /// Disorder is reported, but only once a line has found no partner.
    Usual,
    /// `--check-order`: any disorder ends the command.
    Strict,
    /// `--nocheck-order`.
    Off,
}

pub(super) struct OrderCheck {
    checking: Checking,
    has_seen_unpaired: bool,
    /// Each file is reported once at most.
    reported: [bool; 2],
}

impl OrderCheck {
    pub(super) fn new(checking: Checking) -> Self {
        Self { checking, has_seen_unpaired: false, reported: [false; 2] }
    }

    pub(super) fn note_unpaired_line(&mut self) {
        self.has_seen_unpaired = true;
    }

    /// Whether the order of this side still has to be checked.
    pub(super) fn watches(&self, side: usize) -> bool {
        let is_wanted = match self.checking {
            Checking::Usual => self.has_seen_unpaired,
            Checking::Strict => true,
            Checking::Off => false,
        };
        is_wanted && !self.reported[side]
    }

    pub(super) fn report(
        &mut self,
        cx: &mut Context<'_>,
        side: usize,
        message: impl Display,
    ) -> Result<()> {
        self.reported[side] = true;
        if self.checking == Checking::Strict {
            return Err(Error::fatal(message));
        }
        cx.warn(message)
    }

    /// The command's exit status, or its failure if disorder was reported.
    pub(super) fn finish(&self) -> Result<u8> {
        if self.reported.contains(&true) {
            return Err(Error::fatal("input is not in sorted order"));
        }
        Ok(0)
    }
}
