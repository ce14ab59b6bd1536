//! The worker's side: it does one job, and keeps itself to the script's limits.

use std::{
    env, fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
    process,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use bytes::Bytes;
use mirage_types::{Entry, Errno, Range, Selection, Stat};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::loans::Loans;
use super::messages::{Answer, Call, Failure, Job, Order, Report, WORKER, send_with_bytes};
use crate::{
    Budget, Channel, Error, Found, Input, Inputs, Limit, Output, Reader, Result, Sink, Writer,
    budget::{limit_whole_process, whole_process_memory},
};

/// How often it tells the script what it holds.
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

/// Libraries recurse as deep as a query or a document nests. Only the part that is used takes memory.
const STACK: usize = 64 << 20;

static WAS_ASKED: AtomicBool = AtomicBool::new(false);

/// Whether running this program again gives a worker, and not a second copy of what it is doing.
pub(super) fn may_start_workers() -> bool {
    WAS_ASKED.load(Relaxed)
}

/// Does one of `jobs` and exits, if this process was started for that. Call it first in `main`.
pub fn act_as_worker_if_asked(jobs: &[&'static Job]) {
    if env::args_os().next().is_none_or(|name| name != WORKER) {
        WAS_ASKED.store(true, Relaxed);
        return;
    }
    let has_reported = work(jobs).is_ok();
    leave(has_reported)
}

/// Makes a job that fills much memory about a fifth faster. A small one would only start later.
pub fn use_huge_pages() {
    // The server has turned them off for itself and its children. A kernel may not have them.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(false).ok();
}

fn leave(has_reported: bool) -> ! {
    // The script removes the directory, unless its server has been killed.
    if !has_reported && let Some(scratch) = env::var_os("TMPDIR") {
        fs::remove_dir_all(scratch).ok();
    }
    process::exit(i32::from(!has_reported))
}

fn work(jobs: &[&'static Job]) -> Result<()> {
    let channel = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (order, _) = channel.receive::<Order>()?;
    let job = *jobs.iter().find(|job| job.name == order.job).ok_or(Errno::Unsupported)?;
    limit_whole_process(order.limits.memory);
    // Both are only niceties: no dump of a user's data, and room for the files of a large sort.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    let files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files }).ok();

    // It is never driven, since the script keeps the time.
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let budget = Budget::new(order.limits, runtime.handle().clone())?;
    let script = Script { channel: Arc::new(Mutex::new(channel)), budget, loans: Arc::default() };
    let watcher = script.clone();
    thread::Builder::new().spawn(move || watcher.watch())?;
    let own = script.clone();
    let run = move || {
        let mut output = Output::from(Writer::new(Box::new(own.clone()), Stat::default()));
        let done =
            own.budget.enter(|| (job.run)(&order.request, Arc::new(own.clone()), &mut output));
        done.and(output.flush())
    };
    let outcome =
        thread::Builder::new().stack_size(STACK).spawn(run)?.join().unwrap_or_else(|_| {
            Err(Errno::Io.because(format_args!("{} failed on this input", job.name)).into())
        });
    // A library may have wrapped a stop in an error of its own.
    let outcome = script.budget.check().map_err(Error::from).and(outcome);
    script.loans.finish();
    script.send_notes()?;
    Ok(script.channel.lock().send(&Report::End(outcome.map_err(Failure::from)), &[])?)
}

/// The bytes of the files below a directory. Those that go meanwhile count as none.
fn size_of_tree(directory: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size_of_tree(&entry.path()),
        Ok(found) => found.len(),
        Err(_) => 0,
    };
    fs::read_dir(directory).into_iter().flatten().flatten().map(size).sum()
}

/// The script, as its worker reaches it.
#[derive(Clone)]
struct Script {
    channel: Arc<Mutex<Channel>>,
    budget: Budget,
    loans: Arc<Loans>,
}

impl Script {
    /// Reports what the worker holds, and ends it once nobody listens.
    fn watch(&self) {
        let directory = env::var_os("TMPDIR");
        loop {
            thread::sleep(REPORT_INTERVAL);
            let scratch = directory.as_ref().map_or(0, |path| size_of_tree(path.as_ref()));
            if scratch > self.budget.limits().scratch {
                self.budget.exceeded(Limit::Scratch);
            }
            let usage = Report::Usage { memory: whole_process_memory(), scratch };
            if self.channel.try_lock().is_some_and(|channel| channel.send(&usage, &[]).is_err()) {
                leave(false);
            }
        }
    }

    fn send_notes(&self) -> io::Result<()> {
        let mut notes = self.budget.take_all_notes().into_iter();
        notes.try_for_each(|text| self.channel.lock().send(&Report::Note(text), &[]))
    }

    fn call(&self, call: Call) -> Result<Answers> {
        let (own_end, other_end) = UnixStream::pair()?;
        self.channel.lock().send(&Report::Call(call), &[other_end.as_fd()])?;
        let channel = Channel::from(OwnedFd::from(own_end));
        Ok(Answers { channel, budget: self.budget.clone(), ending: None })
    }

    fn open(&self, call: Call) -> Result<Input> {
        let mut answers = self.call(call)?;
        let Some(Answer::Opened(stat)) = answers.next()? else { return Err(Errno::Io.into()) };
        let source = move || match answers.next()? {
            Some(Answer::Bytes(length)) => Ok(Some(answers.channel.receive_bytes(length)?.into())),
            _ => Ok(None),
        };
        Ok(Reader::new(Box::new(source), stat).into())
    }
}

/// The parts of the answer to one call.
struct Answers {
    channel: Channel,
    budget: Budget,
    ending: Option<Result<()>>,
}

impl Answers {
    fn next(&mut self) -> Result<Option<Answer>> {
        loop {
            if let Some(ending) = &self.ending {
                return ending.clone().map(|()| None);
            }
            self.ending = Some(match self.channel.receive()?.0 {
                Answer::End => Ok(()),
                Answer::Failed(failure) => Err(failure.into_error(|it| self.budget.exceeded(it))),
                part => return Ok(Some(part)),
            });
        }
    }
}

impl Inputs for Script {
    fn find(&self, name: &str) -> Result<Found> {
        match self.call(Call::Find { name: name.to_owned() })?.next()? {
            Some(Answer::Found(found)) => Ok(found),
            _ => Err(Errno::Io.into()),
        }
    }

    fn below(&self, name: &str, max_depth: Option<u32>) -> Result<Vec<Entry>> {
        let mut answers = self.call(Call::Below { name: name.to_owned(), max_depth })?;
        let mut all = Vec::new();
        while let Some(Answer::Entries(entries)) = answers.next()? {
            all.extend(entries);
        }
        Ok(all)
    }

    fn range(&self, name: &str, seen: Option<&Stat>, range: Range) -> Result<Input> {
        if let Some(seen) = seen {
            let ask = || {
                Some(
                    self.call(Call::Borrow { name: name.to_owned(), seen: seen.clone() })
                        .ok()?
                        .channel,
                )
            };
            if let Some(bytes) = self.loans.read(name, seen, range, ask) {
                let mut bytes = Some(Bytes::from(bytes));
                return Ok(Reader::new(Box::new(move || Ok(bytes.take())), seen.clone()).into());
            }
        }
        self.open(Call::Range { name: name.to_owned(), seen: seen.cloned(), range })
    }

    fn select(&self, name: &str, selection: Selection) -> Result<Input> {
        self.open(Call::Select { name: name.to_owned(), selection })
    }
}

impl Sink for Script {
    fn write(&self, bytes: Bytes) -> Result<()> {
        self.send_notes()?;
        Ok(send_with_bytes(&self.channel.lock(), &Report::Output(bytes.len()), &bytes)?)
    }
}
