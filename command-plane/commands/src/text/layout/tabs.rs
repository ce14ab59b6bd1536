//! `expand` and `unexpand`.

use mirage_runtime::{Command, Context, Error, Output, Result, flags};

use crate::text::old_syntax::free_arguments;
use crate::text::operands::each_input;
use crate::text::values::{decimal, invalid, list_items, split_while};

flags!(ExpandOpt {
    Initial: "-i, --initial" => "change only the tabs before a line's text",
    Tabs: "-t, --tabs=LIST" => "the distance between stops (8), or a list that may end in /N or +N",
});

flags!(UnexpandOpt {
    All: "-a, --all" => "change all blanks, not only those before a line's text",
    FirstOnly: "--first-only" => "undo -a",
    Tabs: "-t, --tabs=LIST" => "the stops, as for expand; implies -a",
});

pub(in crate::text) static EXPAND: Command = Command {
    flags: ExpandOpt::FLAGS,
    ..Command::new("expand", "Turn tabs into spaces.", "[-LIST] [OPTION]... [FILE]...", expand)
};

pub(in crate::text) static UNEXPAND: Command = Command {
    flags: UnexpandOpt::FLAGS,
    ..Command::new("unexpand", "Turn spaces into tabs.", "[-LIST] [OPTION]... [FILE]...", unexpand)
};

struct Stops {
    listed: Vec<usize>,
    /// The stops after the listed ones.
    repeating: Option<Repeating>,
}

#[derive(Clone, Copy)]
struct Repeating {
    /// The column from which the distance is counted.
    start: usize,
    distance: usize,
}

impl Stops {
    fn parse<'a>(lists: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut stops = Self { listed: Vec::new(), repeating: None };
        for item in lists.flat_map(list_items) {
            if !item.is_empty() {
                stops.add(item)?;
            }
        }
        // A single number is a distance.
        if stops.repeating.is_none() && stops.listed.len() < 2 {
            let distance = stops.listed.pop().unwrap_or(8);
            stops.repeating = Some(Repeating { start: 0, distance });
        }
        Ok(stops)
    }

    /// Adds `N`, `/N` or `+N`.
    fn add(&mut self, item: &[u8]) -> Result<()> {
        let digits = match item {
            [b'/' | b'+', digits @ ..] => digits,
            digits => digits,
        };
        let Some(number) = decimal(digits) else {
            return Err(invalid("tab size contains invalid character(s)", item));
        };
        if number == 0 {
            return Err(Error::fatal("tab size cannot be 0"));
        }
        if number > i64::MAX as u64 {
            return Err(invalid("tab stop is too large", item));
        }
        if self.repeating.is_some() {
            return Err(Error::fatal("'/' and '+' are only allowed with the last value"));
        }
        let number = number as usize;
        let last = self.listed.last().copied().unwrap_or(0);
        match item {
            [b'/', ..] => self.repeating = Some(Repeating { start: 0, distance: number }),
            [b'+', ..] => self.repeating = Some(Repeating { start: last, distance: number }),
            _ if number <= last => return Err(Error::fatal("tab sizes must be ascending")),
            _ => self.listed.push(number),
        }
        Ok(())
    }

    /// The first stop after `column`.
    fn after(&self, column: usize) -> Option<usize> {
        let passed = self.listed.partition_point(|&stop| stop <= column);
        if let Some(&stop) = self.listed.get(passed) {
            return Some(stop);
        }
        let Repeating { start, distance } = self.repeating?;
        Some(column + distance - (column - start) % distance)
    }
}

/// Rewrites arguments of `expand` such as `-4` and `-i2,6` with a `-t`.
fn modernize(args: &mut [Vec<u8>]) {
    for index in free_arguments(args, ExpandOpt::FLAGS) {
        let Some(word) = args[index].strip_prefix(b"-") else { continue };
        let (letters, list) = split_while(word, |letter| letter == b'i');
        if list.first().is_some_and(u8::is_ascii_digit) {
            args[index] = [b"-", letters, b"t", list].concat();
        }
    }
}

/// Takes arguments of `unexpand` such as `-4` and `-2,6` out of `args`, and returns their list.
/// They cannot become a `-t`, which implies `-a`. As in GNU's unexpand, only a comma ends a number,
/// so `-1 -2` is 12.
fn take_bare_list(args: &mut Vec<Vec<u8>>) -> Vec<u8> {
    let end = args.iter().position(|arg| arg == b"--").unwrap_or(args.len());
    let lists = args.extract_if(..end, |arg| matches!(arg[..], [b'-', b'0'..=b'9', ..]));
    bstr::concat(lists.map(|arg| arg[1..].to_vec()))
}

/// Passes each byte of the operands, which are one stream, to `step`.
fn each_byte(
    cx: &mut Context<'_>,
    names: &[&[u8]],
    mut step: impl FnMut(&mut Output, u8) -> Result<()>,
) -> Result<u8> {
    each_input(cx, names, |cx, _, mut input| {
        while let Some(chunk) = input.chunk()? {
            chunk.iter().try_for_each(|&byte| step(&mut cx.stdout, byte))?;
        }
        Ok(())
    })
}

/// The column after `byte`, which is not a tab.
fn column_after(column: usize, byte: u8) -> usize {
    match byte {
        b'\n' => 0,
        b'\x08' => column.saturating_sub(1),
        _ => column + 1,
    }
}

fn expand(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args);
    let args = cx.parse::<ExpandOpt>()?;
    let stops = Stops::parse(args.values(ExpandOpt::Tabs))?;
    let all = !args.has(ExpandOpt::Initial);
    let mut column = 0;
    let mut converting = true;
    each_byte(cx, &args.inputs(), |out, byte| {
        if byte == b'\t' && converting {
            let start = column;
            column = stops.after(column).unwrap_or(column + 1);
            return (start..column).try_for_each(|_| out.put(b" "));
        }
        column = column_after(column, byte);
        converting = all || byte == b'\n' || (converting && byte == b' ');
        out.put(&[byte])
    })
}

/// Blanks that `unexpand` has read and not yet written.
#[derive(Default)]
struct Gap {
    spaces: usize,
    /// Whether a lone space before these reached a stop. It becomes a tab only if more follow.
    lone: bool,
}

impl Gap {
    fn write(&mut self, out: &mut Output) -> Result<()> {
        let Self { spaces, lone } = std::mem::take(self);
        if lone {
            out.put(if spaces > 0 { b"\t" } else { b" " })?;
        }
        (0..spaces).try_for_each(|_| out.put(b" "))
    }
}

fn unexpand(cx: &mut Context<'_>) -> Result<u8> {
    let bare = take_bare_list(&mut cx.args);
    let args = cx.parse::<UnexpandOpt>()?;
    let stops = Stops::parse(args.values(UnexpandOpt::Tabs).chain([bare.as_slice()]))?;
    let all = (args.has(UnexpandOpt::All) || args.has(UnexpandOpt::Tabs))
        && !args.has(UnexpandOpt::FirstOnly);
    let mut gap = Gap::default();
    let mut column = 0;
    let mut converting = true;
    let mut after_blank = true;
    let status = each_byte(cx, &args.inputs(), |out, byte| {
        let is_blank = byte == b' ' || byte == b'\t';
        let follows_blank = after_blank;
        after_blank = is_blank || byte == b'\n';
        let next_stop = if is_blank && converting { stops.after(column) } else { None };
        let Some(stop) = next_stop else {
            column = column_after(column, byte);
            converting = byte == b'\n' || (converting && all && !is_blank);
            gap.write(out)?;
            return out.put(&[byte]);
        };
        column = if byte == b'\t' { stop } else { column + 1 };
        if column < stop {
            gap.spaces += 1;
        } else if byte == b' ' && !follows_blank {
            gap.lone = true;
        } else {
            out.put(if gap.lone { b"\t\t" } else { b"\t" })?;
            gap = Gap::default();
        }
        Ok(())
    })?;
    gap.write(&mut cx.stdout)?;
    Ok(status)
}
