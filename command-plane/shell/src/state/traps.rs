//! What the shell runs on a signal or on one of its own events.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::{Flow, LAST_SIGNAL, Opt, Run, Shell, signal_name, signal_number};

pub(crate) const EXIT: u8 = 0;
pub(crate) const DEBUG: u8 = LAST_SIGNAL + 1;
pub(crate) const ERR: u8 = LAST_SIGNAL + 2;
pub(crate) const RETURN: u8 = LAST_SIGNAL + 3;
const EVENTS: [(u8, &str); 4] =
    [(EXIT, "EXIT"), (DEBUG, "DEBUG"), (ERR, "ERR"), (RETURN, "RETURN")];

pub(crate) fn trap_number(text: &[u8]) -> Option<u8> {
    match EVENTS.iter().find(|(_, name)| text.eq_ignore_ascii_case(name.as_bytes())) {
        Some(&(number, _)) => Some(number),
        None => signal_number(text),
    }
}

/// A trap's bit in a set of traps.
#[inline]
const fn bit(number: u8) -> u128 {
    1 << number
}

pub(crate) fn trap_name(number: u8) -> String {
    if let Some((_, name)) = EVENTS.iter().find(|(event, _)| *event == number) {
        return (*name).into();
    }
    match signal_name(number) {
        Some(name) => format!("SIG{name}"),
        None => number.to_string(),
    }
}

#[derive(Clone, Default)]
pub(crate) struct Traps {
    /// A subshell still lists those of its parent, until it sets one of its own.
    actions: Arc<BTreeMap<u8, Bytes>>,
    /// A bit for each action that is in force and not empty.
    armed: u128,
    /// A bit for each action that is running. It is not started again meanwhile.
    running: u128,
    /// `$?` as it was when the running trap began.
    pub interrupted_status: Option<u8>,
}

impl Traps {
    #[inline]
    pub fn is_armed(&self, number: u8) -> bool {
        self.armed & !self.running & bit(number) != 0
    }

    pub fn is_running(&self, number: u8) -> bool {
        self.running & bit(number) != 0
    }

    pub fn get(&self, number: u8) -> Option<&Bytes> {
        self.actions.get(&number)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u8, &Bytes)> {
        self.actions.iter().map(|(&number, action)| (number, action))
    }

    pub fn set(&mut self, number: u8, action: Option<Bytes>) {
        let actions = Arc::make_mut(&mut self.actions);
        // This forgets the parent's actions, which a subshell has only listed.
        actions.retain(|&other, action| action.is_empty() || self.armed & bit(other) != 0);
        self.armed &= !bit(number);
        let Some(action) = action else {
            actions.remove(&number);
            return;
        };
        if !action.is_empty() {
            self.armed |= bit(number);
        }
        actions.insert(number, action);
    }

    /// Takes an action out of force and gives it, as a function does with those it does not inherit.
    pub fn suspend(&mut self, number: u8) -> Option<Bytes> {
        if self.armed & bit(number) == 0 {
            return None;
        }
        let action = self.get(number)?.clone();
        self.set(number, None);
        Some(action)
    }

    /// Puts back a suspended action, unless another has been set since.
    pub fn resume(&mut self, number: u8, action: Option<Bytes>) {
        if action.is_some() && self.get(number).is_none() {
            self.set(number, action);
        }
    }

    /// A bit for each signal that is ignored, from the first signal on.
    pub(super) fn ignored(&self) -> u64 {
        let mut bits = 0u128;
        for (number, action) in self.iter() {
            if action.is_empty() {
                bits |= 1 << number;
            }
        }
        (bits >> 1) as u64
    }

    /// A bit for each signal that is trapped or ignored, from the first signal on.
    pub(super) fn handled(&self) -> u64 {
        (self.armed >> 1) as u64 | self.ignored()
    }

    pub(super) fn for_subshell(&self, options: super::Options) -> Self {
        let mut inherited = 0;
        if options.has(Opt::ERRTRACE) {
            inherited |= bit(ERR);
        }
        if options.has(Opt::FUNCTRACE) {
            inherited |= bit(DEBUG) | bit(RETURN);
        }
        Self { armed: self.armed & inherited, running: self.running & !bit(EXIT), ..self.clone() }
    }
}

impl Shell {
    pub fn set_trap(&mut self, number: u8, action: Option<Bytes>) {
        self.traps.set(number, action);
        self.process.handle(self.traps.handled());
    }

    /// Runs a trap if it is set, leaving `$?` as it was, and gives the status of its action.
    #[inline]
    pub fn run_trap(&mut self, number: u8) -> Run<u8> {
        if self.traps.is_armed(number) { self.run_action(number) } else { Ok(0) }
    }

    fn run_action(&mut self, number: u8) -> Run<u8> {
        let action = self.traps.get(number).cloned().unwrap_or_default();
        let saved = (self.status, self.line, self.pipe_status.clone(), self.last_argument.clone());
        let outer = self.traps.interrupted_status.replace(self.status);
        let tested = std::mem::take(&mut self.tested);
        self.traps.running |= 1 << number;
        let line = if number > LAST_SIGNAL { self.line } else { 1 };
        let result = self.evaluate(action, line, "trap");
        self.traps.running &= !(1 << number);
        self.traps.interrupted_status = outer;
        self.tested = tested;
        (self.status, self.line, self.pipe_status, self.last_argument) = saved;
        result.or_else(Flow::into_status)
    }

    /// Meets the budget, and runs the traps of the signals that have come.
    #[inline]
    pub fn poll(&mut self) -> Run<()> {
        self.budget.check()?;
        while let Some(signal) = self.process.take_signal() {
            self.run_trap(signal)?;
        }
        Ok(())
    }
}
