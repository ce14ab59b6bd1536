//! The flags of `sort`, which choose among its three jobs: sorting, merging and checking.

use bstr::ByteSlice;
use mirage_format::{parse_size, quote_always, quote_if_needed, quote_value};
use mirage_runtime::{Args, Command, Context, CreateOptions, Error, Result, flags};

use super::key::Key;
use super::old_keys::modernize;
use super::order::Order;
use super::sorter::{Capacity, Sorted, Sorter, unreadable};
use crate::text::operands::{listed_in, output_options, random_seed};
use crate::text::values::{choice, count, decimal, line_end, sole_value};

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
        "There is no --debug or --compress-program.",
    ],
    ..Command::new("sort", "Sort lines.", "[OPTION]... [+POS1 [-POS2]]... [FILE]...", run)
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
const SMALLEST_BATCH: u64 = 4 << 10;
const LARGEST_BATCH: u64 = 256 << 20;
const MOST_RUNS: u64 = 128;

/// What `-c` does at a line that is out of order, besides failing.
#[derive(Clone, Copy, PartialEq)]
enum Check {
    Diagnose,
    Quiet,
}

const CHECKS: [(&str, Check); 3] =
    [("quiet", Check::Quiet), ("silent", Check::Quiet), ("diagnose-first", Check::Diagnose)];

/// As [`choice`], but GNU's sort exits with 1, not 2, for a word that it does not know.
fn choose<T: Copy + PartialEq>(
    cx: &mut Context<'_>,
    flag: &str,
    text: &[u8],
    choices: &[(&str, T)],
) -> Result<T> {
    match choice(flag, text, choices) {
        Ok(chosen) => Ok(chosen),
        Err(error) => {
            cx.warn(error)?;
            Err(Error::Exit(1))
        }
    }
}

/// The letter with which a key spells an ordering flag.
fn ordering_letter(flag: Opt) -> Option<u8> {
    Some(match flag {
        Opt::Blanks => b'b',
        Opt::Dictionary => b'd',
        Opt::Fold => b'f',
        Opt::General => b'g',
        Opt::Human => b'h',
        Opt::Printable => b'i',
        Opt::Month => b'M',
        Opt::Numeric => b'n',
        Opt::Random => b'R',
        Opt::Reverse => b'r',
        Opt::Version => b'V',
        _ => return None,
    })
}

fn parse_separator(text: &[u8]) -> Result<u8> {
    match text {
        [] => Err(Error::fatal("empty tab")),
        [byte] => Ok(*byte),
        b"\\0" => Ok(0),
        _ => Err(Error::fatal(format!("multi-character tab {}", quote_value(text)))),
    }
}

fn order(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Order> {
    let mut global = Key::default();
    let mut keys = Vec::new();
    let mut separator = None;
    let mut seed = fastrand::u64(..);
    for (flag, value) in args.flags() {
        if let Some(letter) = ordering_letter(flag) {
            global.set(letter)?;
        }
        let Some(text) = value else { continue };
        match flag {
            Opt::Key => keys.push(Key::parse(text)?),
            Opt::Sort => {
                global.set(choose(cx, "--sort", text, &METHODS)?)?;
            }
            Opt::Separator => {
                let byte = parse_separator(text)?;
                if separator.is_some_and(|earlier| earlier != byte) {
                    return Err(Error::fatal("incompatible tabs"));
                }
                separator = Some(byte);
            }
            Opt::RandomSource => {
                seed = random_seed(cx, text).map_err(|error| unreadable(error, text))?;
            }
            _ => {}
        }
    }
    let stable = args.has(Opt::Stable) || args.has(Opt::Unique);
    Ok(Order::new(keys, &global, separator, stable, seed))
}

/// Reads `-S`, whose unit is a kibibyte unless it names another.
fn parse_buffer_size(text: &[u8], memory: u64) -> Option<u64> {
    match text {
        [percent @ .., b'%'] => Some((memory / 100).saturating_mul(decimal(percent)?)),
        [digits @ .., b'b'] => decimal(digits),
        [.., b'0'..=b'9'] => Some(decimal(text)?.saturating_mul(1024)),
        _ => parse_size(text).ok(),
    }
}

fn capacity(cx: &Context<'_>, args: &Args<Opt>) -> Result<Capacity> {
    // A batch gets a quarter of the free memory: a growing vector may hold twice its length, and
    // other stages of the pipeline need theirs.
    let memory = cx.budget.limits().memory;
    let mut bytes = memory.saturating_sub(cx.budget.memory_used()) / 4;
    if let Some(text) = args.value(Opt::Buffer) {
        let Some(asked) = parse_buffer_size(text, memory) else {
            return Err(Error::fatal(format_args!("invalid -S argument {}", quote_always(text))));
        };
        bytes = bytes.min(asked);
    }
    let runs = match args.value(Opt::BatchSize) {
        Some(text) => count(text, 2, "invalid --batch-size")?.min(MOST_RUNS),
        None => MOST_RUNS,
    };
    Ok(Capacity {
        batch_bytes: bytes.clamp(SMALLEST_BATCH, LARGEST_BATCH) as usize,
        runs: runs as usize,
    })
}

/// The kind of check that is asked for, if one is.
fn wanted_check(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Option<Check>> {
    let mut wanted = None;
    for (flag, value) in args.flags() {
        let check = match (flag, value) {
            (Opt::Check, Some(how)) => choose(cx, "--check", how, &CHECKS)?,
            (Opt::Check, None) => Check::Diagnose,
            (Opt::CheckQuietly, _) => Check::Quiet,
            _ => continue,
        };
        if wanted.is_some_and(|earlier| earlier != check) {
            return Err(Error::fatal("options '-cC' are incompatible"));
        }
        wanted = Some(check);
    }
    Ok(wanted)
}

fn check_order(cx: &mut Context<'_>, sorter: &Sorter, name: &[u8], check: Check) -> Result<u8> {
    let input = cx.input(name).map_err(|error| unreadable(error, name))?;
    let Some(disorder) = sorter.find_disorder(input)? else { return Ok(0) };
    if check == Check::Diagnose {
        let name = name.as_bstr();
        let line = disorder.line.as_bstr();
        cx.warn(format_args!("{name}:{}: disorder: {line}", disorder.line_number))?;
    }
    Ok(1)
}

fn write_file(
    cx: &Context<'_>,
    sorter: &Sorter,
    sorted: Sorted,
    name: &[u8],
    options: CreateOptions,
) -> Result<()> {
    let mut file = cx.files.create(name, options)?;
    sorter.print(sorted, &mut file, cx.budget)?;
    file.close()
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args, Opt::FLAGS);
    let args = cx.parse::<Opt>()?;
    for threads in args.values(Opt::Parallel) {
        count(threads, 1, "invalid --parallel argument")?;
    }
    let capacity = capacity(cx, &args)?;
    let sorter = Sorter {
        order: order(cx, &args)?,
        unique: args.has(Opt::Unique),
        end: line_end(args.has(Opt::Zero)),
    };
    let listed;
    let mut names = args.inputs();
    if let Some(list) = args.value(Opt::FilesFrom) {
        (listed, _) = listed_in(cx, list, &args.operands())?;
        if listed.is_empty() {
            return Err(Error::fatal(format!("no input from {}", quote_always(list))));
        }
        names = listed.iter().map(Vec::as_slice).collect();
    }
    let output = sole_value(&args, Opt::Output, "multiple output files specified")?;
    if let Some(check) = wanted_check(cx, &args)? {
        if let Some(extra) = names.get(1) {
            let extra = quote_always(extra);
            return Err(Error::fatal(format!("extra operand {extra} not allowed with -c")));
        }
        if output.is_some() {
            return Err(Error::fatal("options '-co' are incompatible"));
        }
        return check_order(cx, &sorter, names[0], check);
    }
    // The output's version is noted before any input is read, in case it is one of them.
    let options = output.map(|name| output_options(cx.files, name, &names)).unwrap_or_default();
    let sorted = if args.has(Opt::Merge) {
        sorter.open_sorted(cx, &names)?
    } else {
        sorter.sort(cx, &names, capacity)?
    };
    match output {
        None => sorter.print(sorted, &mut cx.stdout, cx.budget)?,
        Some(name) => write_file(cx, &sorter, sorted, name, options)
            .map_err(|error| error.about(format!("open failed: {}", quote_if_needed(name))))?,
    }
    Ok(0)
}
