//! The table of checks, and how one comes out.

use mirage_types::{Errno, Error, Finding, Verdict};

use super::{Subject, listing, publishing, reading, survey};

/// Why a check has not simply passed.
pub(super) enum Flaw {
    /// The source gave a wrong answer.
    Wrong(String),
    /// A call failed that should not have.
    Error(Error),
    /// It works, with a weaker promise.
    Weak(String),
    /// It does not apply to this source.
    Skip(&'static str),
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) type Checked<T = ()> = Result<T, Flaw>;

/// Fails unless the two are equal. `what` says what was asked.
pub(super) fn same<A, B>(what: impl std::fmt::Display, found: A, expected: B) -> Checked
where
    A: PartialEq<B> + std::fmt::Debug,
    B: std::fmt::Debug,
{
    if found == expected {
        return Ok(());
    }
    let [found, expected] = [format!("{found:?}"), format!("{expected:?}")];
    Err(Flaw::Wrong(format!("{what}: expected {expected:.400}, found {found:.400}")))
}

/// Fails with this complaint unless something holds.
pub(super) fn require(holds: bool, complaint: impl std::fmt::Display) -> Checked {
    if holds { Ok(()) } else { Err(Flaw::Wrong(complaint.to_string())) }
}

#[derive(Clone, Copy)]
enum Needs {
    /// A listing of whatever is there.
    Survey,
    /// A way to put files there.
    Files,
    /// That, and listings.
    Listings,
    Writes,
}

/// One promise of a backend.
pub struct Check {
    /// The promise, with `_` between its words.
    pub name: &'static str,
    needs: Needs,
    run: fn(&Subject<'_>) -> Checked,
}

macro_rules! checks {
    ($($needs:ident $module:ident: $($name:ident),*;)*) => {
        &[$($(Check { name: stringify!($name), needs: Needs::$needs, run: $module::$name },)*)*]
    };
}

/// Every check, the most basic first.
pub const CHECKS: &[Check] = checks! {
    Survey survey: listings_agree_with_lookups, reads_agree_with_lookups, what_is_missing_is_not_found;
    Files reading: finds_a_file_with_its_version, a_missing_key_is_not_found,
        reads_every_kind_of_range, reads_a_large_file, odd_names_are_kept, an_old_version_is_stale,
        a_key_cannot_climb_out;
    Listings listing: walks_in_order, stops_at_the_depth, only_a_directory_has_entries,
        a_long_listing_misses_nothing;
    Writes publishing: creates_replaces_and_deletes, the_version_follows_the_content,
        a_failed_condition_changes_nothing, the_source_enforces_conditions, a_repeated_change_is_done,
        equal_bytes_are_a_conflict, one_of_two_racing_writers_wins, makes_and_removes_directories,
        a_file_and_a_directory_trade_places, a_batch_has_an_outcome_per_change,
        a_large_file_arrives_whole, content_that_fails_leaves_the_old_file, copies_or_refuses_to,
        keeps_links_or_refuses_to;
};

impl Check {
    /// Runs it, if it applies.
    pub fn run(&self, subject: &Subject<'_>) -> Finding {
        self.judge(self.attempt(subject))
    }

    pub(super) fn attempt(&self, subject: &Subject<'_>) -> Checked {
        let can = subject.backend.capabilities();
        match self.needs {
            Needs::Survey | Needs::Listings if !can.list => Err(Flaw::Skip("it needs listings")),
            Needs::Files | Needs::Listings if !subject.can_plant() => {
                Err(Flaw::Skip("it needs writes"))
            }
            Needs::Writes if !subject.may_write() => Err(Flaw::Skip("it needs writes")),
            _ => (self.run)(subject),
        }
    }

    pub(super) fn judge(&self, checked: Checked) -> Finding {
        let (verdict, detail) = match checked {
            Ok(()) => (Verdict::Passed, String::new()),
            Err(Flaw::Wrong(detail)) => (Verdict::Failed, detail),
            Err(Flaw::Error(error)) => {
                (Verdict::Failed, format!("{error} ({})", error.errno().name()))
            }
            Err(Flaw::Weak(detail)) => (Verdict::Warning, detail),
            Err(Flaw::Skip(why)) => (Verdict::Skipped, why.to_owned()),
        };
        Finding::new(self.name, verdict, detail)
    }
}

/// Whether the source has stopped answering.
pub(super) fn is_outage(checked: &Checked) -> bool {
    matches!(checked, Err(Flaw::Error(it)) if matches!(it.errno(), Errno::TimedOut | Errno::Unreachable))
}
