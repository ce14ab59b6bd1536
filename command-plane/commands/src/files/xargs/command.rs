//! The flags of `xargs`, and the packing of items into command lines.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Args, Command, Context, Error, Order, Result};

use super::items::{Items, Syntax};
use super::runner::Runner;
use crate::files::report::number;

mirage_runtime::flags!(Opt {
    Null: "-0, --null" => "items end with NUL, and nothing else is special",
    File: "-a, --arg-file=FILE" => "read the items from FILE",
    Delimiter: "-d, --delimiter=CHARACTER" => "items end with CHARACTER, and nothing else is special",
    End: "-E END" => "stop reading at the item END",
    OptionalEnd: "-e, --eof[=END]" => "the same as -E",
    Replace: "-I R" => "run once for each line, with the line in place of R",
    OptionalReplace: "-i, --replace[=R]" => "the same as -I; R is {} by default",
    Lines: "-L MAX-LINES" => "use at most this many lines for each command",
    OptionalLines: "-l, --max-lines[=MAX-LINES]" => "the same as -L; one line by default",
    Items: "-n, --max-args=MAX-ARGS" => "use at most this many items for each command",
    Parallel: "-P, --max-procs=MAX-PROCS" => "run this many commands at once; 0 is as many as allowed",
    SlotVariable: "--process-slot-var=VAR" => "give running commands different numbers in VAR",
    NotIfEmpty: "-r, --no-run-if-empty" => "run nothing if there are no items",
    Size: "-s, --max-chars=MAX-CHARS" => "keep each command line within this many bytes",
    Trace: "-t, --verbose" => "print each command line on standard error",
    Exit: "-x, --exit" => "fail if the items asked for do not fit",
});

pub(crate) static XARGS: Command = Command {
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    differences: &[
        "There is no terminal, so there is no -p or -o.",
        "-P runs at most a quarter as many commands as the script may have jobs.",
        "The exit statuses 137, 141 and 143 are taken to mean that a signal ended the command.",
    ],
    ..Command::new(
        "xargs",
        "Run a command with arguments read from standard input.",
        "[OPTION]... [COMMAND [ARG]...]",
        run,
    )
};

/// GNU's usual limit on the bytes of a command line, each word's NUL included.
pub(crate) const LINE_SIZE: usize = 128 << 10;

/// What ends a command line, besides its size.
#[derive(Clone, Copy)]
enum Batch<'a> {
    Items(usize),
    Lines(usize),
    /// Each item does, and takes the place of this text.
    Replace(&'a [u8]),
}

/// A command line that is being filled.
struct CommandLine {
    words: Vec<Vec<u8>>,
    /// The size of the items in it.
    bytes: usize,
    /// How many items or lines it has, as the [`Batch`] counts.
    count: usize,
}

struct Packing<'a> {
    initial: Vec<Vec<u8>>,
    batch: Batch<'a>,
    size: usize,
    /// A batch that does not fit is an error.
    strict: bool,
    run_if_empty: bool,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let batch = batch(ctx, &args)?;
    let items = open_items(ctx, &args, batch)?;
    let mut runner = Runner::new(parallelism(ctx, &args)?);
    runner.trace = args.has(Opt::Trace);
    runner.share_stdin = args.value(Opt::File).is_some_and(|file| file != b"-");
    runner.slot_variable = args.value(Opt::SlotVariable).map(<[u8]>::to_vec);

    let mut initial: Vec<_> = args.operands().into_iter().map(<[u8]>::to_vec).collect();
    if initial.is_empty() {
        initial.push(b"echo".to_vec());
    }
    let packing = Packing {
        initial,
        batch,
        size: match args.value(Opt::Size) {
            Some(size) => positive('s', size)?,
            None => LINE_SIZE,
        },
        strict: match batch {
            Batch::Items(count) => args.has(Opt::Exit) && count < usize::MAX,
            _ => true,
        },
        run_if_empty: !args.has(Opt::NotIfEmpty),
    };
    let result = match batch {
        Batch::Replace(marker) => packing.substitute(ctx, items, &mut runner, marker),
        _ => packing.append(ctx, items, &mut runner),
    };
    runner.finish(ctx, result)
}

fn open_items(ctx: &mut Context<'_>, args: &Args<Opt>, batch: Batch<'_>) -> Result<Items> {
    let syntax = match (args.last_of(&[Opt::Null, Opt::Delimiter]), args.value(Opt::Delimiter)) {
        (Some(Opt::Delimiter), Some(text)) => Syntax::Delimited(delimiter(text)?),
        (Some(_), _) => Syntax::Delimited(0),
        _ if matches!(batch, Batch::Replace(_)) => Syntax::Lines,
        _ => Syntax::Words,
    };
    let last_end = args.flags().rfind(|(flag, _)| matches!(flag, Opt::End | Opt::OptionalEnd));
    let end_marker = match last_end {
        Some((_, Some(word))) if !word.is_empty() => Some(word.to_vec()),
        _ => None,
    };
    if end_marker.is_some() && matches!(syntax, Syntax::Delimited(_)) {
        ctx.warn("warning: the -E option has no effect if -0 or -d is used.")?;
    }
    let file = args.value(Opt::File).unwrap_or(b"-");
    let opening =
        |error: Error| error.about(format!("Cannot open input file {}", quote_value(file)));
    let input = ctx.input(file).map_err(opening)?;
    Ok(Items { input, syntax, end_marker })
}

/// How many commands may run at once. Each may start jobs of its own, so they get only a share.
fn parallelism(ctx: &Context<'_>, args: &Args<Opt>) -> Result<usize> {
    let most = usize::try_from(ctx.budget.limits().jobs / 4).unwrap_or(usize::MAX);
    let asked = match args.value(Opt::Parallel) {
        Some(word) => number("invalid number for -P:", word)?,
        None => 1,
    };
    Ok(if asked == 0 { most } else { asked.min(most) })
}

fn positive(flag: char, word: &[u8]) -> Result<usize> {
    match number(&format!("invalid number for -{flag}:"), word)? {
        0 => Err(Error::fatal(format!("value 0 for -{flag} option should be >= 1"))),
        count => Ok(count),
    }
}

/// Of `-I`, `-L` and `-n`, the last counts.
fn batch<'a>(ctx: &mut Context<'_>, args: &'a Args<Opt>) -> Result<Batch<'a>> {
    let mut chosen = None;
    for (flag, value) in args.flags() {
        let new = match flag {
            Opt::Replace | Opt::OptionalReplace => Batch::Replace(value.unwrap_or(b"{}")),
            Opt::Lines | Opt::OptionalLines => Batch::Lines(positive('L', value.unwrap_or(b"1"))?),
            Opt::Items => Batch::Items(positive('n', value.unwrap_or_default())?),
            _ => continue,
        };
        match (chosen, new) {
            (Some(Batch::Replace(_)), Batch::Items(1)) => continue,
            (Some(old), _) if std::mem::discriminant(&old) != std::mem::discriminant(&new) => {
                ctx.warn("warning: -I, -L and -n are mutually exclusive; using the last")?;
            }
            _ => {}
        }
        chosen = Some(new);
    }
    Ok(chosen.unwrap_or(Batch::Items(usize::MAX)))
}

fn delimiter(text: &[u8]) -> Result<u8> {
    let code = |digits: &[u8], radix| u8::from_str_radix(digits.to_str().ok()?, radix).ok();
    let byte = match text {
        [byte] => Some(*byte),
        [b'\\', b'x', digits @ ..] => code(digits, 16),
        [b'\\', b'0'..=b'7', ..] => code(&text[1..], 8),
        [b'\\', letter] => {
            b"abfnrtv\\".find_byte(*letter).map(|at| b"\x07\x08\x0c\n\r\t\x0b\\"[at])
        }
        _ => None,
    };
    byte.ok_or_else(|| {
        Error::fatal(format!("invalid input delimiter specification {}", quote_value(text)))
    })
}

fn bytes_of(words: &[Vec<u8>]) -> usize {
    words.iter().map(|word| word.len() + 1).sum()
}

impl Packing<'_> {
    fn substitute(
        &self,
        ctx: &mut Context<'_>,
        mut items: Items,
        runner: &mut Runner,
        marker: &[u8],
    ) -> Result<()> {
        let fixed = bytes_of(&self.initial);
        let uses: usize =
            self.initial.iter().skip(1).map(|word| word.find_iter(marker).count()).sum();
        while let Some(item) = items.next()? {
            let added = uses.saturating_mul(item.text.len());
            if marker.is_empty() || added.saturating_add(fixed - uses * marker.len()) > self.size {
                return Err(Error::fatal("command too long"));
            }
            let mut words = self.initial.clone();
            for word in words.iter_mut().skip(1) {
                *word = word.replace(marker, &item.text);
            }
            runner.run(ctx, words)?;
        }
        Ok(())
    }

    fn append(&self, ctx: &mut Context<'_>, mut items: Items, runner: &mut Runner) -> Result<()> {
        let Some(room) = self.size.checked_sub(bytes_of(&self.initial)) else {
            return Err(Error::fatal("cannot fit single argument within argument list size limit"));
        };
        let mut line = self.new_line();
        let mut has_items = false;
        let ended = loop {
            let mut item = match items.next() {
                Ok(Some(item)) => item,
                other => break other.map(drop),
            };
            if let Some(at) = item.text.find_byte(0) {
                ctx.warn("WARNING: a NUL character occurred in the input; did you mean --null?")?;
                item.text.truncate(at);
            }
            let size = item.text.len() + 1;
            if size > room {
                break Err(Error::fatal("argument line too long"));
            }
            if line.bytes + size > room {
                if self.strict {
                    return Err(Error::fatal("argument list too long"));
                }
                runner.run(ctx, line.words)?;
                line = self.new_line();
            }
            line.words.push(item.text);
            line.bytes += size;
            has_items = true;
            let (step, most) = match self.batch {
                Batch::Lines(most) => (usize::from(item.ends_line), most),
                Batch::Items(most) => (1, most),
                Batch::Replace(_) => (1, 1),
            };
            line.count += step;
            if line.count == most {
                runner.run(ctx, line.words)?;
                line = self.new_line();
            }
        };
        // What was read before a fault in the input still runs.
        if line.bytes > 0 || (!has_items && self.run_if_empty && ended.is_ok()) {
            runner.run(ctx, line.words)?;
        }
        ended
    }

    fn new_line(&self) -> CommandLine {
        CommandLine { words: self.initial.clone(), bytes: 0, count: 0 }
    }
}
