//! Running every check against a source that someone names.

use mirage_types::{Access, Errno, Finding, Result, Verdict, WalkItem, path};
use tokio::runtime::Handle;

use super::{
    CHECKS, Check, Subject,
    checks::{Checked, Flaw, is_outage},
};
use crate::{Action, Expect, Location, Publication};

/// What to check.
pub struct Plan {
    /// The source.
    pub location: Location,
    /// How to reach it, with its secrets read.
    pub access: Access,
    /// Change nothing, although the source may allow it.
    pub is_read_only: bool,
    /// How many files a long listing has.
    pub entries: usize,
    /// The names of the checks to run. None means all.
    pub only: Vec<String>,
}

impl Plan {
    fn subject(&self, location: &Location, runtime: &Handle) -> Result<Subject<'static>> {
        let backend = runtime.block_on(crate::open(location, &self.access))?;
        let Self { is_read_only, entries, .. } = *self;
        Ok(Subject { backend, outside: None, is_read_only, entries, runtime: runtime.clone() })
    }

    /// Runs a check in a new directory of `top`.
    fn run_in(&self, top: &Subject<'_>, directory: &str, check: &Check) -> Checked {
        match top.apply(vec![Publication::new(directory, Action::MakeDirectory, Expect::Anything)])
        {
            Err(Flaw::Error(error)) if error.errno() == Errno::Unsupported => {}
            made => made?,
        }
        let location = path::join(&self.location.to_string(), directory).parse()?;
        check.attempt(&self.subject(&location, &top.runtime)?)
    }
}

/// Removes a directory with all that is in it.
fn clear(top: &Subject<'_>, directory: &str) -> Checked {
    let removal = |WalkItem { path, stat }: WalkItem| {
        let action = if stat.ok()?.is_dir() { Action::RemoveDirectory } else { Action::Delete };
        Some(Publication::new(&path::join(directory, &path), action, Expect::Anything))
    };
    let itself = Publication::new(directory, Action::RemoveDirectory, Expect::Anything);
    let below = top.walk(directory, None)?.into_iter().rev().filter_map(removal);
    top.apply(below.chain([itself]).collect())?;
    top.walks(directory, None, &[])
}

/// Runs the checks, and reports each as it ends. They write only in a new directory at the top of the
/// source, which is then removed. An error means that the plan itself is wrong.
pub fn run(plan: &Plan, runtime: &Handle, mut report: impl FnMut(Finding)) -> Result<()> {
    if let Some(name) = plan.only.iter().find(|name| CHECKS.iter().all(|it| it.name != *name)) {
        return Err(Errno::Invalid.because(format_args!("there is no check {name:?}")));
    }
    let top = plan.subject(&plan.location, runtime)?;
    let reached = runtime.block_on(top.backend.check());
    let (verdict, detail) = match &reached {
        Ok(()) if top.may_write() => (Verdict::Passed, String::new()),
        Ok(()) => (Verdict::Passed, "it is only read".to_owned()),
        Err(error) => (Verdict::Failed, error.to_string()),
    };
    report(Finding::new("the_source_answers", verdict, detail));
    let scratch = format!(".mirage-conformance-{:08x}", fastrand::u32(..));
    let mut is_down = reached.is_err();
    let is_chosen =
        |check: &&Check| plan.only.is_empty() || plan.only.iter().any(|it| it == check.name);
    for (number, check) in CHECKS.iter().filter(is_chosen).enumerate() {
        let checked = match top.may_write() {
            _ if is_down => Err(Flaw::Skip("the source does not answer")),
            true => plan.run_in(&top, &format!("{scratch}/{number}"), check),
            false => check.attempt(&top),
        };
        is_down |= is_outage(&checked);
        report(check.judge(checked));
    }
    if reached.is_ok() && top.may_write() && clear(&top, &scratch).is_err() {
        report(Finding::new("clean_up", Verdict::Warning, format!("{scratch} may be left")));
    }
    Ok(())
}
