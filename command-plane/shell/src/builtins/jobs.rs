//! `jobs`, `wait` and `disown`.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, integer};
use crate::state::{Flow, Job, Run, SIGNALLED, Shell, TERM};
use crate::syntax::Printer;
use crate::variables::decimal;

/// The status of `wait` when there is no such child.
const NO_CHILD: u8 = 127;

/// What a wait has come to.
struct Waited {
    /// The child that has ended, if one was waited for in particular.
    id: Option<u32>,
    status: u8,
}

fn command_text(job: &Job) -> Vec<u8> {
    match &job.listing {
        Some(listing) => Printer::render(|printer| printer.and_or(&listing.command)),
        None => Vec::new(),
    }
}

impl Shell {
    fn listed_jobs(&self) -> impl DoubleEndedIterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.listing.is_some())
    }

    fn owns(&self, job: &Job) -> bool {
        job.owner == self.process.id
    }

    /// The job that `%N`, `%+`, `%-`, `%prefix` or `%?text` names.
    pub(super) fn job(&self, word: &[u8]) -> Run<Job> {
        let mut newest_first = self.listed_jobs().rev();
        let name = word.strip_prefix(b"%").unwrap_or(word);
        let found = match (name, integer(name)) {
            (b"" | b"%" | b"+", _) => newest_first.next(),
            (b"-", _) => newest_first.take(2).last(),
            (_, Some(number)) => newest_first.find(|job| job.number() == number.try_into().ok()),
            ([b'?', text @ ..], _) => newest_first.find(|job| command_text(job).contains_str(text)),
            _ => newest_first.find(|job| command_text(job).starts_with(name)),
        };
        found.cloned().ok_or_else(|| self.reject(word, "no such job"))
    }

    /// The child that a job's name or a process id stands for.
    fn child(&self, word: &[u8]) -> Run<Job> {
        let found = if word.starts_with(b"%") {
            Some(self.job(word).map_err(|_| Flow::Fail(NO_CHILD))?)
        } else {
            let id =
                integer(word).ok_or_else(|| self.reject(word, "not a pid or valid job spec"))?;
            self.jobs.iter().rfind(|job| i64::from(job.process.id) == id).cloned()
        };
        match found {
            Some(job) if self.owns(&job) => Ok(job),
            _ => {
                let id = word.as_bstr();
                Err(self.refuse(NO_CHILD, format_args!("pid {id} is not a child of this shell")))
            }
        }
    }

    /// Takes a job off the list. `wait` still knows its status.
    fn unlist(&mut self, id: u32) {
        let jobs = Arc::make_mut(&mut self.jobs);
        if let Some(job) = jobs.iter_mut().rfind(|job| job.process.id == id) {
            job.listing = None;
        }
    }

    /// Waits for the first of `jobs` to end. A signal with a trap cuts the wait short, as a plain failure.
    fn wait_for_first(&mut self, jobs: &[Job]) -> Run<Waited> {
        let (job, ending) = self.machine.wait_within(&self.budget, || {
            if let Some(signal) = self.process.pending_signal() {
                return Some(Err(Flow::Fail(SIGNALLED + signal)));
            }
            let ended = jobs.iter().filter_map(|job| Some((job, job.process.ending()?)));
            ended.min_by_key(|(job, ending)| (ending.time, job.process.id)).map(Ok)
        })??;
        let id = job.process.id;
        if job.listing.is_some()
            && ending.status != SIGNALLED + TERM
            && let Some(message) = job.process.signal_message()
        {
            self.warn(format_args!("{id} {message:<24}{}", command_text(job).as_bstr()));
        }
        self.unlist(id);
        Ok(Waited { id: Some(id), status: ending.status })
    }

    /// `wait -n`
    fn wait_for_any(&mut self, words: Args<'_>) -> Run<Waited> {
        let mut jobs: Vec<Job> = if words.is_empty() {
            self.jobs
                .iter()
                .filter(|job| self.owns(job) && job.listing.is_some())
                .cloned()
                .collect()
        } else {
            words.iter().filter_map(|word| self.child(word).ok()).collect()
        };
        jobs.retain(|job| job.listing.is_some());
        if jobs.is_empty() {
            return Ok(Waited { id: None, status: NO_CHILD });
        }
        self.wait_for_first(&jobs)
    }

    /// `wait` without operands. Afterwards only the status of `$!` is still known.
    fn wait_for_all(&mut self) -> Run<Waited> {
        let last_job = self.last_job;
        let is_last = |job: &Job| Some(job.process.id) == last_job;
        let is_awaited = |job: &&Job| self.owns(job) && (job.listing.is_some() || is_last(job));
        let awaited: Vec<Job> = self.jobs.iter().filter(is_awaited).cloned().collect();
        for job in awaited {
            self.wait_for_first(&[job])?;
        }
        Arc::make_mut(&mut self.jobs).retain(is_last);
        Ok(Waited { id: None, status: 0 })
    }

    /// Waits for each child in turn. The last one gives the result.
    fn wait_for_each(&mut self, words: Args<'_>) -> Run<Waited> {
        let mut waited = Waited { id: None, status: 0 };
        for word in words {
            waited = match self.child(word) {
                Ok(job) => self.wait_for_first(&[job])?,
                Err(flow) => Waited { id: None, status: flow.into_status()? },
            };
        }
        Ok(waited)
    }
}

pub(super) fn wait(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "fnp:")?;
    let mut id_variable = None;
    if let Some(name) = flags.value(b'p') {
        let target = shell.named_target(name)?;
        shell.unset(&target)?;
        id_variable = Some(target);
    }
    let waited = if flags.has(b'n') {
        shell.wait_for_any(words)?
    } else if words.is_empty() {
        shell.wait_for_all()?
    } else {
        shell.wait_for_each(words)?
    };
    if let Some(target) = id_variable
        && let Some(id) = waited.id
    {
        shell.assign(target, decimal(id), false)?;
    }
    Ok(waited.status)
}

/// A job's line in `jobs`. `mark` is `+` for the newest job, and `-` for the one before it.
fn job_line(job: &Job, status: Option<u8>, mark: char, shows_id: bool) -> String {
    let state = match status {
        None => "Running".into(),
        Some(0) => "Done".into(),
        Some(status) => job.process.signal_message().unwrap_or(format!("Exit {status}")),
    };
    let number = job.number().unwrap_or(0);
    let id = if shows_id { format!("{:5}", job.process.id) } else { String::new() };
    let ampersand = if status.is_some() { "" } else { " &" };
    format!("[{number}]{mark} {id} {state:<24}{}{ampersand}\n", command_text(job).as_bstr())
}

pub(super) fn jobs(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "lprs")?;
    let newest: Vec<_> = shell.shown_jobs().rev().take(2).map(|job| job.process.id).collect();
    let chosen: Vec<_> = match words {
        [] => shell.shown_jobs().cloned().collect(),
        _ => words.iter().map(|word| shell.job(word)).collect::<Run<_>>()?,
    };
    for job in chosen {
        let id = job.process.id;
        let status = job.process.status();
        // Nothing can be suspended, so `-s` lists nothing.
        if flags.has(b's') || (status.is_some() && flags.has(b'r')) {
            continue;
        }
        if flags.has(b'p') {
            shell.print_line(decimal(id))?;
            continue;
        }
        let mark = match newest.iter().position(|&other| other == id) {
            Some(0) => '+',
            Some(_) => '-',
            None => ' ',
        };
        shell.print(job_line(&job, status, mark, flags.has(b'l')))?;
        if status.is_some() {
            shell.unlist(id);
        }
    }
    Ok(0)
}

pub(super) fn disown(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "ahr")?;
    let words = match words {
        [] if flags.has(b'a') || flags.has(b'r') => {
            shell.listed_jobs().map(|job| decimal(job.process.id)).collect()
        }
        [] => vec![b"%+".into()],
        _ => words.to_vec(),
    };
    shell.for_each(&words, |shell, word| {
        let id = shell.child(word).map_err(|_| Flow::Fail(1))?.process.id;
        // `-h` only guards against a hang-up, which no job is ever sent.
        if !flags.has(b'h') {
            Arc::make_mut(&mut shell.jobs).retain(|job| job.process.id != id);
        }
        Ok(())
    })
}
