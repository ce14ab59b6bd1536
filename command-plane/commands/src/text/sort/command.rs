//! The flags of `sort`, and its three jobs: sorting, merging and checking.

use bstr::ByteSlice;
use mirage_format::{parse_size, quote_always, quote_if_needed, quote_value};
use mirage_runtime::{Args, Command, Context, Errno, Error, Output, Result, flags};

use super::batch::Batch;
use super::key::Key;
use super::merge::{Run, Spill, merge};
use super::order::{Order, Record};
use crate::text::operands::{Opener, each_line, listed_in, output_options, random_seed};
use crate::text::values::{choice, count, decimal, line_end};

flags!(Opt {
    Blanks: "-b, --ignore-leading-blanks" => "skip blanks at the start of a key",
    Dictionary: "-d, --dictionary-order" => "look only at blanks, letters and digits",
    Fold: "-f, --ignore-case" => "treat lower case as upper case",
    General: "-g, --general-numeric-sort" => "compare floating-point numbers",
    Human: "-h, --human-numeric-sort" => "compare sizes such as 2K and 1G",
    Printable: "-i, --ignore-nonprinting" => "look only at printable characters",
    Month: "-M, --month-sort" => "compare the names of months",
    Numeric: "-n, --numeric-sort" => "compare decimal numbers",
    Random: "-R, --random-sort" => "shuffle, keeping equal keys together",
    Reverse: "-r, --reverse" => "reverse the order",
    Version: "-V, --version-sort" => "compare version numbers",
    Sort: "--sort=WORD" => "general-numeric, human-numeric, month, numeric, random or version",
    RandomSource: "--random-source=FILE" => "seed -R from FILE",
    Check: "-c; --check[=HOW]" => "only check the order; HOW is diagnose-first or quiet",
    CheckQuietly: "-C" => "the same as --check=quiet",
    FilesFrom: "--files0-from=FILE" => "take the operands from FILE, each ended by NUL",
    Key: "-k, --key=F[.C][OPTS][,F[.C][OPTS]]" => "compare this part of each line",
    Merge: "-m, --merge" => "merge files that are sorted already",
    Output: "-o, --output=FILE" => "write to FILE, which may be an input",
    Stable: "-s, --stable" => "keep lines with equal keys in their order",
    Buffer: "-S, --buffer-size=SIZE" => "use at most this much memory before the disk",
    Separator: "-t, --field-separator=SEP" => "fields end at SEP, not where blanks start",
    Temporary: "-T, --temporary-directory=DIR" => "accepted; the server's scratch space is used",
    Parallel: "--parallel=N" => "accepted; one thread is used",
    BatchSize: "--batch-size=N" => "merge at most N runs at once",
    Unique: "-u, --unique" => "print only the first of lines with equal keys",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static SORT: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Text is compared as bytes, as in the C.UTF-8 locale.",
        "-R shuffles differently from the same --random-source.",
        "There is no --debug or --compress-program, and no +POS -POS form of a key.",
    ],
    ..Command::new("sort", "Sort lines.", "[OPTION]... [FILE]...", run)
};

const METHODS: [(&str, u8); 6] = [
    ("general-numeric", b'g'),
    ("human-numeric", b'h'),
    ("month", b'M'),
    ("numeric", b'n'),
    ("random", b'R'),
    ("version", b'V'),
];
/// The bounds of a batch. The upper one keeps its sort, which cannot be stopped, near a second.
const BATCH_BYTES: (u64, u64) = (4 << 10, 256 << 20);
const MOST_RUNS: u64 = 128;

/// GNU's sort exits with 1, not 2, for a word that it does not know.
fn word<T: Copy + PartialEq>(
    cx: &mut Context<'_>,
    flag: &str,
    text: &[u8],
    all: &[(&str, T)],
) -> Result<T> {
    choice(flag, text, all).or_else(|error| cx.warn(error).and(Err(Error::Exit(1))))
}

fn order(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Order> {
    let mut global = Key::default();
    let mut keys = Vec::new();
    let mut separator = None;
    let mut seed = fastrand::u64(..);
    for (flag, value) in args.flags() {
        match (flag, value.unwrap_or_default()) {
            (Opt::Key, spec) => keys.push(Key::parse(spec)?),
            (Opt::Sort, name) => _ = global.set(word(cx, "--sort", name, &METHODS)?)?,
            (Opt::Separator, text) => {
                let byte = match text {
                    [] => return Err(Error::fatal("empty tab")),
                    [byte] => *byte,
                    b"\\0" => 0,
                    _ => {
                        return Err(Error::fatal(format!(
                            "multi-character tab {}",
                            quote_value(text)
                        )));
                    }
                };
                if separator.replace(byte).is_some_and(|earlier| earlier != byte) {
                    return Err(Error::fatal("incompatible tabs"));
                }
            }
            (Opt::RandomSource, name) => {
                seed = random_seed(cx, name).map_err(|error| unreadable(error, name))?;
            }
            // The ordering options come first, and a key spells them with the same letters.
            _ if flag as usize <= Opt::Version as usize => {
                global.set(Opt::FLAGS[flag as usize].spelling.as_bytes()[1])?;
            }
            _ => {}
        }
    }
    let stable = args.has(Opt::Stable) || args.has(Opt::Unique);
    Ok(Order::new(keys, &global, separator, stable, seed))
}

fn unreadable(error: Error, name: &[u8]) -> Error {
    let what =
        if error.errno() == Some(Errno::IsADirectory) { "read failed" } else { "cannot read" };
    error.about(format_args!("{what}: {}", quote_if_needed(name)))
}

/// A quarter of the free memory: a growing vector may hold twice its length, and other stages of
/// the pipeline need theirs.
fn batch_bytes(cx: &Context<'_>, args: &Args<Opt>) -> Result<usize> {
    let memory = cx.budget.limits().memory;
    let mut bytes = memory.saturating_sub(cx.budget.memory_used()) / 4;
    if let Some(text) = args.value(Opt::Buffer) {
        let asked = match text {
            [share @ .., b'%'] => decimal(share).map(|share| (memory / 100).saturating_mul(share)),
            [digits @ .., b'b'] => decimal(digits),
            [.., b'0'..=b'9'] => decimal(text).map(|size| size.saturating_mul(1024)),
            _ => parse_size(text).ok(),
        };
        let invalid = || Error::fatal(format_args!("invalid -S argument {}", quote_always(text)));
        bytes = bytes.min(asked.ok_or_else(invalid)?);
    }
    Ok(bytes.clamp(BATCH_BYTES.0, BATCH_BYTES.1) as usize)
}

struct Sorter {
    order: Order,
    unique: bool,
    end: u8,
}

impl Sorter {
    fn check(&self, cx: &mut Context<'_>, name: &[u8], quiet: bool) -> Result<u8> {
        let input = cx.input(name).map_err(|error| unreadable(error, name))?;
        let mut run = Run::of_lines(input, self.end);
        let mut before = Vec::new();
        let mut key_length = 0;
        let mut number = 0u64;
        while run.advance(&self.order)? {
            number += 1;
            let record = run.record();
            let step = self.order.compare(Record { bytes: &before, key_length }, record);
            if number > 1 && (step.is_gt() || self.unique && step.is_eq()) {
                if !quiet {
                    let name = name.as_bstr();
                    let line = record.line().as_bstr();
                    cx.warn(format_args!("{name}:{number}: disorder: {line}"))?;
                }
                return Ok(1);
            }
            record.bytes.clone_into(&mut before);
            key_length = record.key_length;
        }
        Ok(0)
    }

    /// Reads every operand. The result is in the batch if it fits, or else all in the runs.
    fn read(
        &self,
        cx: &Context<'_>,
        args: &Args<Opt>,
        names: &[&[u8]],
    ) -> Result<(Batch, Vec<Run>)> {
        let limit = batch_bytes(cx, args)?;
        let budget = cx.budget;
        let most_runs =
            args.value(Opt::BatchSize).map(|text| count(text, 2, "invalid --batch-size"));
        let most_runs = most_runs.transpose()?.unwrap_or(MOST_RUNS).min(MOST_RUNS) as usize;
        let spill = |batch: &mut Batch, runs: &mut Vec<Run>| -> Result<()> {
            if runs.len() == most_runs {
                let mut file = Spill::new()?;
                merge(std::mem::take(runs), &self.order, budget, |record| {
                    file.push(budget, record)
                })?;
                runs.push(file.finish(budget)?);
            }
            let mut file = Spill::new()?;
            batch.sort(&self.order, budget)?;
            batch.records().try_for_each(|record| file.push(budget, record))?;
            batch.clear();
            runs.push(file.finish(budget)?);
            Ok(())
        };
        let mut batch = Batch::default();
        let mut runs = Vec::new();
        for (name, input) in Opener::new(cx.files, names) {
            let read = input.and_then(|mut input| {
                each_line(&mut input, self.end, |line, _| {
                    if batch.size() > limit {
                        spill(&mut batch, &mut runs)?;
                    }
                    batch.push(&self.order, line)
                })
            });
            read.map_err(|error| unreadable(error, name))?;
        }
        if runs.is_empty() {
            batch.sort(&self.order, budget)?;
            return Ok((batch, runs));
        }
        spill(&mut batch, &mut runs)?;
        Ok((Batch::default(), runs))
    }

    fn printer(&self, out: &mut Output) -> impl FnMut(Record<'_>) -> Result<()> {
        let mut last: Option<Vec<u8>> = None;
        move |record| {
            if self.unique {
                let rank = self.order.rank(record);
                if last.as_deref() == Some(rank) {
                    return Ok(());
                }
                rank.clone_into(last.get_or_insert_default());
            }
            out.line(record.line(), self.end)
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let unique = args.has(Opt::Unique);
    let end = line_end(args.has(Opt::Zero));
    let sorter = Sorter { order: order(cx, &args)?, unique, end };
    let listed = args.value(Opt::FilesFrom).map(|list| listed_in(cx, list, &args.operands()));
    let listed = listed.transpose()?;
    let names = match &listed {
        Some((names, _)) => names.iter().map(Vec::as_slice).collect(),
        None => args.inputs(),
    };
    if let Some(flag) = args.last_of(&[Opt::Check, Opt::CheckQuietly]) {
        let ways = [("quiet", true), ("silent", true), ("diagnose-first", false)];
        let quiet = args.value(Opt::Check).map(|how| word(cx, "--check", how, &ways));
        let quiet = quiet.transpose()?.unwrap_or(flag == Opt::CheckQuietly);
        return match names[..] {
            [_, extra, ..] => Err(Error::fatal(format!(
                "extra operand {} not allowed with -c",
                quote_always(extra)
            ))),
            _ if args.has(Opt::Output) => Err(Error::fatal("options '-co' are incompatible")),
            [name] => sorter.check(cx, name, quiet),
            [] => Ok(0),
        };
    }
    let output = args.value(Opt::Output).map(|name| (name, output_options(cx.files, name, &names)));
    let (batch, runs) = if args.has(Opt::Merge) {
        let open = |&name: &&[u8]| cx.input(name).map_err(|error| unreadable(error, name));
        let runs = names.iter().map(|name| Ok(Run::of_lines(open(name)?, end)));
        (Batch::default(), runs.collect::<Result<_>>()?)
    } else {
        sorter.read(cx, &args, &names)?
    };
    let print = |out: &mut Output| {
        let mut print = sorter.printer(out);
        batch.records().try_for_each(&mut print)?;
        merge(runs, &sorter.order, cx.budget, print)
    };
    match output {
        None => print(&mut cx.stdout)?,
        Some((name, options)) => {
            let file = cx.files.create(name, options);
            let written = file.and_then(|mut file| print(&mut file).and_then(|()| file.close()));
            written
                .map_err(|error| error.about(format!("open failed: {}", quote_if_needed(name))))?;
        }
    }
    Ok(0)
}
