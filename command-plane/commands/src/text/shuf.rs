//! `shuf`.

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_format::quote_if_needed;
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags, lines};

use super::operands::{at_most, each_line, random_seed, required, with_output};
use super::values::{count, decimal, invalid, line_end, right_aligned, sole_value};

flags!(Opt {
    Echo: "-e, --echo" => "the operands are the lines",
    Range: "-i, --input-range=LOW-HIGH" => "these numbers are the lines",
    Count: "-n, --head-count=COUNT" => "print at most COUNT lines",
    Output: "-o, --output=FILE" => "write to FILE",
    RandomSource: "--random-source=FILE" => "seed the order from FILE",
    Repeat: "-r, --repeat" => "a line may come more than once",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(super) static SHUF: Command = Command {
    flags: Opt::FLAGS,
    differences: &["The same --random-source gives another order than GNU's."],
    ..Command::new("shuf", "Print lines in a random order.", "[OPTION]... [FILE]", run)
};

/// Beyond this many lines, a sample may cost more than the whole input does in one piece.
const LARGEST_SAMPLE: u64 = 1 << 20;

/// The value of `-i`.
#[derive(Clone, Copy)]
struct Numbers {
    low: u64,
    count: u64,
}

impl Numbers {
    fn parse(text: &[u8]) -> Option<Self> {
        let (low, high) = text.split_once_str("-")?;
        let low = decimal(low)?;
        // The range is empty if `high` is just below `low`.
        let count = (u128::from(decimal(high)?) + 1).checked_sub(low.into())?;
        let count = u64::try_from(count).ok()?;
        Some(Self { low, count })
    }
}

struct Shuffler {
    rng: fastrand::Rng,
    /// The most lines to print.
    most: u64,
    repeats: bool,
    end: u8,
}

impl Shuffler {
    fn new(cx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let mut most = u64::MAX;
        for text in args.values(Opt::Count) {
            most = most.min(count(text, 0, "invalid line count")?);
        }
        let rng = match args.value(Opt::RandomSource) {
            Some(name) => {
                let seed =
                    random_seed(cx, name).map_err(|error| error.about(quote_if_needed(name)))?;
                fastrand::Rng::with_seed(seed)
            }
            None => fastrand::Rng::new(),
        };
        Ok(Self { rng, most, repeats: args.has(Opt::Repeat), end: line_end(args.has(Opt::Zero)) })
    }

    /// Picks as many lines as will be printed, each as likely as any other, and holds no more.
    fn sample(&mut self, input: &mut Input) -> Result<Vec<Vec<u8>>> {
        let wanted = self.most as usize;
        let mut kept: Vec<Vec<u8>> = Vec::new();
        let mut seen = 0;
        each_line(input, self.end, |line, _| {
            seen += 1;
            if seen <= wanted {
                kept.push(line.into());
            } else if let Some(replaced) = kept.get_mut(self.rng.usize(..seen)) {
                line.clone_into(replaced);
            }
            Ok(())
        })?;
        Ok(kept)
    }

    /// How many lines to print, given how many there are.
    fn output_length(&self, available: u64) -> Result<u64> {
        if !self.repeats {
            return Ok(self.most.min(available));
        }
        if available == 0 && self.most > 0 {
            return Err(Error::fatal("no lines to repeat"));
        }
        Ok(self.most)
    }

    /// Picks the item to print at `place`. Unless lines repeat, those before it are used up.
    fn pick(&mut self, place: u64, available: u64) -> u64 {
        let first = if self.repeats { 0 } else { place };
        self.rng.u64(first..available)
    }

    fn print_lines(&mut self, out: &mut Output, mut lines: Vec<&[u8]>) -> Result<()> {
        let available = lines.len() as u64;
        for place in 0..self.output_length(available)? {
            let pick = self.pick(place, available) as usize;
            out.line(lines[pick], self.end)?;
            if !self.repeats {
                lines.swap(place as usize, pick);
            }
        }
        Ok(())
    }

    fn print_numbers(&mut self, out: &mut Output, numbers: Numbers) -> Result<()> {
        // The range is shuffled as if it were a list, of which only the changed places are kept.
        let mut moved = HashMap::default();
        for place in 0..self.output_length(numbers.count)? {
            let pick = self.pick(place, numbers.count);
            let offset = moved.get(&pick).copied().unwrap_or(pick);
            if !self.repeats {
                let displaced = moved.remove(&place).unwrap_or(place);
                moved.insert(pick, displaced);
            }
            out.with(|out| right_aligned(out, numbers.low + offset, 0))?;
            out.put(&[self.end])?;
        }
        Ok(())
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let operands = args.operands();
    let names = args.inputs();
    let target = sole_value(&args, Opt::Output, "multiple output files specified")?;
    if args.values(Opt::Range).count() > 1 {
        return Err(Error::fatal("multiple -i options specified"));
    }
    let mut shuffler = Shuffler::new(cx, &args)?;
    if let Some(text) = args.value(Opt::Range) {
        let numbers = Numbers::parse(text).ok_or_else(|| invalid("invalid input range", text))?;
        if args.has(Opt::Echo) {
            return Err(Error::fatal("cannot combine -e and -i options"));
        }
        at_most(&operands, 0)?;
        with_output(cx, target, &names, |out| shuffler.print_numbers(out, numbers))?;
        return Ok(0);
    }
    let whole_text;
    let sample;
    let items = if args.has(Opt::Echo) {
        operands
    } else {
        at_most(&operands, 1)?;
        if shuffler.most == 0 {
            // As in GNU's shuf, the input is not even opened.
            with_output(cx, target, &names, |_| Ok(()))?;
            return Ok(0);
        }
        let mut input = required(cx, names[0])?;
        if shuffler.most <= LARGEST_SAMPLE && !shuffler.repeats {
            sample = shuffler.sample(&mut input)?;
            sample.iter().map(Vec::as_slice).collect()
        } else {
            whole_text = input.read_all()?;
            lines(&whole_text, shuffler.end).collect()
        }
    };
    with_output(cx, target, &names, |out| shuffler.print_lines(out, items))?;
    Ok(0)
}
