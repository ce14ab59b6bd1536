//! `jobs`, `wait`, `kill` and `disown`. They know only the processes of this script.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, integer, operands, terminated};
use crate::state::{Flow, Job, LAST_SIGNAL, Run, Shell, signal_name, signal_number};
use crate::syntax::Printer;
use crate::variables::decimal;

const TERM: u8 = 15;

fn command(job: &Job) -> Vec<u8> {
    Printer::render(|printer| job.listing.iter().for_each(|(_, command)| printer.and_or(command)))
}

impl Shell {
    fn listed_jobs(&self) -> impl DoubleEndedIterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.listing.is_some())
    }

    /// The job that `%N`, `%+`, `%-`, `%prefix` or `%?text` names.
    fn job(&self, word: &[u8]) -> Run<Job> {
        let mut newest_first = self.listed_jobs().rev();
        let name = word.strip_prefix(b"%").unwrap_or(word);
        let found = match (name, integer(name)) {
            (b"" | b"%" | b"+", _) => newest_first.next(),
            (b"-", _) => newest_first.take(2).last(),
            (_, Some(number)) => newest_first
                .find(|job| job.listing.as_ref().is_some_and(|it| it.0 as i64 == number)),
            ([b'?', text @ ..], _) => newest_first.find(|job| command(job).contains_str(text)),
            _ => newest_first.find(|job| command(job).starts_with(name)),
        };
        found.cloned().ok_or_else(|| self.reject(word, "no such job"))
    }

    /// The child that a job's name or a process id stands for.
    fn child(&self, word: &[u8]) -> Run<Job> {
        let found = match integer(word) {
            _ if word.starts_with(b"%") => Some(self.job(word).map_err(|_| Flow::Fail(127))?),
            Some(id) => self.jobs.iter().rfind(|job| i64::from(job.process.id) == id).cloned(),
            None => return Err(self.reject(word, "not a pid or valid job spec")),
        };
        let stranger = || {
            self.refuse(127, format_args!("pid {} is not a child of this shell", word.as_bstr()))
        };
        found.filter(|job| job.owner == self.process.id).ok_or_else(stranger)
    }

    /// Takes a job off the list. `wait` still knows its status.
    fn unlist(&mut self, id: u32) {
        if let Some(job) =
            Arc::make_mut(&mut self.jobs).iter_mut().rfind(|job| job.process.id == id)
        {
            job.listing = None;
        }
    }

    /// Waits for the first of `jobs` to end, and gives its id and status. A signal with a trap cuts
    /// the wait short, as a plain failure.
    fn wait_for_one(&mut self, jobs: &[Job]) -> Run<(u32, u8)> {
        let (id, status) = self.machine.wait(|| {
            let ended =
                jobs.iter().filter_map(|job| Some((job.process.ending()?, job.process.id))).min();
            let signal = self.process.pending_signal().map(|number| Err(Flow::Fail(128 + number)));
            let stop = self.budget.check().err().map(|why| Err(why.into()));
            stop.or(signal).or(ended.map(|((_, status), id)| Ok((id, status))))
        })?;
        let job = jobs
            .iter()
            .find(|job| job.process.id == id && job.listing.is_some() && status != 128 + TERM);
        if let Some((job, fate)) = job.and_then(|job| Some((job, job.process.fate()?))) {
            self.warn(format_args!("{id} {fate:<24}{}", command(job).as_bstr()));
        }
        self.unlist(id);
        Ok((id, status))
    }
}

pub(super) fn wait(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "fnp:")?;
    let report = flags.value(b'p').map(|name| shell.named_target(name)).transpose()?;
    report.as_ref().map_or(Ok(()), |target| shell.unset(target))?;
    let own = |job: &&Job| job.owner == shell.process.id;
    let mut id = None;
    let mut status = 0;
    if flags.has(b'n') {
        let jobs: Vec<_> = match words {
            [] => shell.listed_jobs().filter(own).cloned().collect(),
            _ => {
                let named = words.iter().filter_map(|word| shell.child(word).ok());
                named.filter(|job| job.listing.is_some()).collect()
            }
        };
        if jobs.is_empty() {
            return Ok(127);
        }
        (id, status) = shell.wait_for_one(&jobs).map(|(id, status)| (Some(id), status))?;
    } else if words.is_empty() {
        let awaited = |job: &&Job| job.listing.is_some() || Some(job.process.id) == shell.last_job;
        for job in shell.jobs.iter().filter(own).filter(awaited).cloned().collect::<Vec<_>>() {
            shell.wait_for_one(&[job])?;
        }
        Arc::make_mut(&mut shell.jobs).retain(|job| Some(job.process.id) == shell.last_job);
    } else {
        for word in words {
            (id, status) = match shell.child(word) {
                Ok(job) => shell.wait_for_one(&[job]).map(|(id, status)| (Some(id), status))?,
                Err(flow) => (None, flow.into_status()?),
            };
        }
    }
    report
        .zip(id)
        .map_or(Ok(()), |(target, id)| shell.assign(target, decimal(id), false))
        .map(|()| status)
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
        let mark = newest
            .iter()
            .zip(['+', '-'])
            .find(|(each, _)| **each == id)
            .map_or(' ', |(_, mark)| mark);
        let state = match status {
            None => "Running".into(),
            Some(0) => "Done".into(),
            Some(status) => job.process.fate().unwrap_or(format!("Exit {status}")),
        };
        let number = job.listing.as_ref().map_or(0, |it| it.0);
        let shown_id = if flags.has(b'l') { format!("{id:5}") } else { String::new() };
        let ending = if status.is_some() { "" } else { " &" };
        shell.print(format!(
            "[{number}]{mark} {shown_id} {state:<24}{}{ending}\n",
            command(&job).as_bstr()
        ))?;
        status.inspect(|_| shell.unlist(id));
    }
    Ok(0)
}

pub(super) fn disown(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "ahr")?;
    let words = match words {
        [] if flags.last_of(b"ar").is_some() => {
            shell.listed_jobs().map(|job| decimal(job.process.id)).collect()
        }
        [] => vec![b"%+".into()],
        _ => words.to_vec(),
    };
    shell.for_each(&words, |shell, word| {
        let id = shell.child(word).map_err(|_| Flow::Fail(1))?.process.id;
        // No job is ever sent the hang-up that `-h` guards against.
        Arc::make_mut(&mut shell.jobs).retain(|job| flags.has(b'h') || job.process.id != id);
        Ok(())
    })
}

/// What `kill -l` prints.
pub(super) fn signal_table() -> Vec<u8> {
    let cells: Vec<_> = (1..=LAST_SIGNAL)
        .filter_map(|number| Some(format!("{number:2}) SIG{}", signal_name(number)?)))
        .collect();
    terminated(cells.chunks(5).map(|row| row.join("\t") + if row.len() < 5 { "\t" } else { "" }))
}

fn translate(shell: &mut Shell, word: &[u8]) -> Run<()> {
    let other = match integer(word) {
        Some(0) => Some("EXIT".into()),
        Some(number) => u8::try_from(number).ok().and_then(|number| signal_name(number % 128)),
        None => signal_number(word).map(|number| number.to_string()),
    };
    shell
        .print_line(other.ok_or_else(|| shell.reject(word, "invalid signal specification"))?.into())
}

pub(super) fn kill(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (name, words) = match args.split_first().map(|(first, rest)| (&first[..], rest)) {
        Some((b"-l" | b"-L", [])) => return shell.print(signal_table()),
        Some((b"-l" | b"-L", words)) => return shell.for_each(words, translate),
        Some((b"-s" | b"-n", [name, words @ ..])) => (Some(&name[..]), words),
        Some(([b'-', name @ ..], words)) if name != b"-" => (Some(name), words),
        _ => (None, args),
    };
    let signal = match name.map(|name| (name, signal_number(name))) {
        None => TERM,
        Some((name, Some(19..=22))) => {
            return Err(shell.reject(name, "suspending a job is not supported"));
        }
        Some((name, number)) => {
            number.ok_or_else(|| shell.reject(name, "invalid signal specification"))?
        }
    };
    if operands(words).is_empty() {
        return Err(shell.misuse("a process or a job is required"));
    }
    let mut reached = false;
    shell.for_each(operands(words), |shell, word| {
        let id = match integer(word) {
            _ if word.starts_with(b"%") => shell.job(word)?.process.id,
            Some(0) => shell.id,
            Some(id) => id.unsigned_abs().try_into().unwrap_or(0),
            None => return Err(shell.reject(word, "arguments must be process or job IDs")),
        };
        let process = shell
            .machine
            .find(id)
            .ok_or_else(|| shell.refuse(1, format_args!("({id}) - No such process")))?;
        process.signal(signal);
        reached = true;
        Ok(())
    })?;
    Ok((!reached).into())
}
