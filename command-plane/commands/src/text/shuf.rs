//! `shuf`.

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Error, Input, Output, Result, flags, lines};

use super::operands::{at_most, each_line, random_seed, required, with_output};
use super::values::{count, decimal, invalid, line_end, right_aligned};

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

/// The first number of a range, and how many it has.
fn range(text: &[u8]) -> Result<(u64, u64)> {
    let bounds = text.split_once_str("-").and_then(|(low, high)| decimal(low).zip(decimal(high)));
    let range = bounds.and_then(|(low, high)| Some((low, high.checked_add(1)?.checked_sub(low)?)));
    range.ok_or_else(|| invalid("invalid input range", text))
}

/// Picks `count` lines, each as likely as any other, and holds no more than those.
fn sample(
    input: &mut Input,
    end: u8,
    count: usize,
    rng: &mut fastrand::Rng,
) -> Result<Vec<Vec<u8>>> {
    let (mut kept, mut seen): (Vec<Vec<u8>>, _) = (Vec::new(), 0);
    if count > 0 {
        each_line(input, end, |line, _| {
            seen += 1;
            if seen <= count {
                kept.push(line.into());
            } else if let Some(place) = kept.get_mut(rng.usize(..seen)) {
                line.clone_into(place);
            }
            Ok(())
        })?;
    }
    Ok(kept)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let operands = args.operands();
    let end = line_end(args.has(Opt::Zero));
    let repeat = args.has(Opt::Repeat);
    let most = args.values(Opt::Count).try_fold(u64::MAX, |most, text| {
        count(text, 0, "invalid line count").map(|n| most.min(n))
    })?;
    let range = args.value(Opt::Range).map(range).transpose()?;
    let seed = |name| random_seed(cx, name).map_err(|error| error.about(quote_if_needed(name)));
    let mut rng = args
        .value(Opt::RandomSource)
        .map(seed)
        .transpose()?
        .map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
    let (text, kept);
    let mut items = match (args.has(Opt::Echo), range) {
        (true, Some(_)) => return Err(Error::fatal("cannot combine -e and -i options")),
        (true, None) => operands,
        (false, Some(_)) => at_most(&operands, 0).map(|()| Vec::new())?,
        (false, None) => {
            at_most(&operands, 1)?;
            let mut input = required(cx, args.inputs()[0])?;
            if most == 0 || (most <= LARGEST_SAMPLE && !repeat) {
                kept = sample(&mut input, end, most as usize, &mut rng)?;
                kept.iter().map(Vec::as_slice).collect()
            } else {
                text = input.read_all()?;
                lines(&text, end).collect()
            }
        }
    };
    let size = range.map_or(items.len() as u64, |(_, size)| size);
    if repeat && size == 0 && most > 0 {
        return Err(Error::fatal("no lines to repeat"));
    }
    // A range is shuffled as if it were a list, of which only the changed places are kept.
    let mut moved = HashMap::default();
    let mut print = |out: &mut Output, place: u64| {
        let pick = rng.u64(if repeat { 0 } else { place }..size);
        let Some((low, _)) = range else {
            out.line(items[pick as usize], end)?;
            if !repeat {
                items.swap(place as usize, pick as usize);
            }
            return Ok(());
        };
        let number = moved.get(&pick).copied().unwrap_or(pick);
        if !repeat {
            let displaced = moved.remove(&place).unwrap_or(place);
            moved.insert(pick, displaced);
        }
        out.with(|out| right_aligned(out, low + number, 0))?;
        out.put(&[end])
    };
    let total = if repeat { most } else { most.min(size) };
    with_output(cx, args.value(Opt::Output), &args.inputs(), |out| {
        (0..total).try_for_each(|place| print(out, place))
    })?;
    Ok(0)
}
