//! `paste`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Input, Result, flags};

use super::operands::{each_input, each_line, next_line, required};
use super::values::line_end;

flags!(Opt {
    Delimiters: "-d, --delimiters=LIST" => "use these bytes in turn, not tabs; \\0 is nothing",
    Serial: "-s, --serial" => "join all the lines of each file",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(super) static PASTE: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("paste", "Print the lines of files side by side.", "[OPTION]... [FILE]...", run)
};

/// The delimiters of a list, of which there is at least one.
fn delimiters(list: &[u8]) -> Result<Vec<Option<u8>>> {
    let mut bytes = list.iter().copied();
    let mut all = Vec::new();
    while let Some(byte) = bytes.next() {
        all.push(match (byte == b'\\').then(|| bytes.next()) {
            None => Some(byte),
            Some(Some(b'0')) => None,
            Some(Some(letter)) => {
                Some(b"btnvfr".find_byte(letter).map_or(letter, |at| 8 + at as u8))
            }
            Some(None) => {
                let list = list.as_bstr();
                return Err(Error::fatal(format!(
                    "delimiter list ends with an unescaped backslash: {list}"
                )));
            }
        });
    }
    all.resize(all.len().max(1), None);
    Ok(all)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let delimiters = delimiters(args.value(Opt::Delimiters).unwrap_or(b"\t"))?;
    let between = || [None].into_iter().chain(delimiters.iter().copied().cycle());
    let names = args.inputs();
    let end = line_end(args.has(Opt::Zero));
    if args.has(Opt::Serial) {
        return each_input(cx, &names, |cx, _, mut input| {
            let mut between = between();
            each_line(&mut input, end, |line, _| {
                cx.stdout.put(between.next().flatten().as_slice())?;
                cx.stdout.put(line)
            })?;
            cx.stdout.put(&[end])
        });
    }
    // Each `-` takes its turn at the one standard input.
    let open = |&name: &&[u8]| (name != b"-").then(|| required(cx, name)).transpose();
    let mut inputs: Vec<Option<Input>> = names.iter().map(open).collect::<Result<_>>()?;
    let mut stdin = cx.stdin();
    let mut row = Vec::new();
    loop {
        let mut any = false;
        row.clear();
        for (input, delimiter) in inputs.iter_mut().zip(between()) {
            row.extend(delimiter);
            if let Some(line) = next_line(input.as_mut().unwrap_or(&mut stdin), end)? {
                row.extend_from_slice(&line);
                any = true;
            }
        }
        if !any {
            return Ok(0);
        }
        cx.stdout.line(&row, end)?;
    }
}
