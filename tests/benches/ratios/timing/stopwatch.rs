//! Timing a process from its start to its end, with nothing else between the two.
//!
//! Its output is read from a pipe into memory that is mapped already, and looked at afterwards.
//! Its errors go to a file. The thread that enforces the time limit sleeps unless that passes.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{self, Read},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{
        OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use mirage_tests::{Mirage, Scratch, peak_memory};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Failure, Sample};
use crate::peers::on_path;

/// Whether the order of an output's lines is part of the answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Fixed,
    Any,
}

/// The length and the checksum of an output.
#[derive(Clone, Copy)]
pub struct Answer {
    order: Order,
    digest: Option<(usize, u32)>,
}

impl Answer {
    /// For a job whose result is not what it prints.
    pub const ANY: Self = Self { order: Order::Fixed, digest: None };

    pub fn of(output: &[u8], order: Order) -> Self {
        let checksum = match order {
            Order::Fixed => crc32fast::hash(output),
            Order::Any => {
                let mut lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').collect();
                lines.sort_unstable();
                crc32fast::hash(&lines.concat())
            }
        };
        Self { order, digest: Some((output.len(), checksum)) }
    }

    fn size(self) -> usize {
        self.digest.map_or(0, |(size, _)| size)
    }

    fn check(self, output: &[u8]) -> Result<(), Failure> {
        if self.digest.is_none() || self.digest == Self::of(output, self.order).digest {
            return Ok(());
        }
        Err(Failure::Wrong(format!(
            "its {} bytes are not the {} expected",
            output.len(),
            self.size()
        )))
    }
}

/// What to measure.
#[derive(Clone, Copy, PartialEq)]
pub enum Watch {
    Time,
    /// Under GNU `time`, which adds a millisecond. A child of this process would report this one's peak.
    TimeAndMemory,
}

pub struct Stopwatch {
    output: RefCell<Vec<u8>>,
    scratch: Scratch,
    time: PathBuf,
}

impl Stopwatch {
    /// The limit for all but the other shells.
    pub const PATIENCE: Duration = Duration::from_secs(600);

    pub fn new() -> Self {
        Self { output: RefCell::default(), scratch: Scratch::default(), time: on_path("time") }
    }

    /// The answer of a command that is trusted.
    pub fn answer(&self, command: Command, order: Order) -> Answer {
        let ran = self.time(command, Self::PATIENCE);
        ran.unwrap_or_else(|failure| panic!("the reference {failure}"));
        Answer::of(&self.output.borrow(), order)
    }

    /// Runs a command that must give this answer.
    pub fn run(
        &self,
        command: Command,
        answer: Answer,
        watch: Watch,
        limit: Duration,
    ) -> Result<Sample, Failure> {
        let has_memory = watch == Watch::TimeAndMemory;
        // Filled, so that its pages are mapped before the clock starts.
        let mut output = self.output.borrow_mut();
        let room = answer.size() + (1 << 20);
        if output.capacity() < room {
            *output = vec![1; room];
        }
        drop(output);
        let seconds =
            self.time(if has_memory { self.weighed(&command) } else { command }, limit)?;
        answer.check(&self.output.borrow())?;
        let peak = has_memory.then(|| {
            ("process", self.scratch.text("peak").unwrap().trim().parse::<u64>().unwrap() << 10)
        });
        Ok(Sample { seconds, memory: peak.into_iter().collect() })
    }

    /// Runs `mirage ARGUMENTS`, and counts the memory of the planes too.
    pub fn run_mirage(
        &self,
        mirage: &Mirage,
        arguments: &[&str],
        answer: Answer,
        watch: Watch,
    ) -> Result<Sample, Failure> {
        let mut sample = self.run(mirage.command(arguments), answer, watch, Self::PATIENCE)?;
        let peaks = mirage.ids().into_iter().map(|id| peak_memory(id).unwrap());
        sample.memory.extend(["data plane", "command plane"].into_iter().zip(peaks));
        Ok(sample)
    }

    /// The same command under GNU `time`. It must have an environment of its own.
    fn weighed(&self, command: &Command) -> Command {
        let mut time = Command::new(&self.time);
        time.args(["-f", "%M", "-o"]).arg(self.scratch.path().join("peak"));
        time.arg(command.get_program()).args(command.get_args()).env_clear();
        time.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        time.current_dir(command.get_current_dir().unwrap_or(self.scratch.path()));
        time
    }

    fn time(&self, mut command: Command, limit: Duration) -> Result<f64, Failure> {
        let errors = self.scratch.path().join("errors");
        let (mut pipe, writer) = io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(writer).stderr(File::create(&errors).unwrap());
        command.process_group(0);
        let mut output = self.output.borrow_mut();
        output.clear();
        let group = &OnceLock::new();
        let (done, ended) = mpsc::sync_channel::<()>(0);
        let (status, seconds, is_late) = thread::scope(|scope| {
            let watchdog = scope.spawn(move || {
                ended.recv().unwrap();
                let is_late = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
                is_late && kill_process_group(*group.wait(), Signal::KILL).is_ok()
            });
            // This returns once the thread has started.
            done.send(()).unwrap();
            let start = Instant::now();
            let mut child = command.spawn().unwrap();
            group.get_or_init(|| Pid::from_child(&child));
            // It holds the pipe's other end.
            drop(command);
            pipe.read_to_end(&mut output).unwrap();
            let status = child.wait().unwrap();
            let seconds = start.elapsed().as_secs_f64();
            drop(done);
            (status, seconds, watchdog.join().unwrap())
        });
        if is_late {
            return Err(Failure::Late(limit.as_secs()));
        }
        if !status.success() {
            let errors = String::from_utf8_lossy(&fs::read(errors).unwrap()).into_owned();
            let cause = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            return Err(Failure::Refused(format!("{cause:.200} ({status})")));
        }
        Ok(seconds)
    }
}
