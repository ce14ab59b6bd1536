//! `cut`.

use std::ops::Range;

use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags};

use super::list::{Counted, complement, parse_list};
use super::operands::{each_input, each_line};
use super::values::line_end;

flags!(Opt {
    Bytes: "-b, --bytes=LIST" => "keep these bytes; a LIST is such as 1,3-5,8-",
    Characters: "-c, --characters=LIST" => "the same as -b, as in GNU's",
    Delimiter: "-d, --delimiter=BYTE" => "fields end at BYTE, not at a tab",
    Fields: "-f, --fields=LIST" => "keep these fields",
    NoSplit: "-n" => "has no effect, as in GNU's",
    Complement: "--complement" => "keep what is not listed",
    OnlyDelimited: "-s, --only-delimited" => "drop lines that have no delimiter",
    OutputDelimiter: "--output-delimiter=TEXT" => "put TEXT between the parts",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(super) static CUT: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("cut", "Print parts of each line.", "OPTION... [FILE]...", run)
};

struct Cut<'a> {
    counted: Counted,
    ranges: Vec<Range<usize>>,
    delimiter: u8,
    output_delimiter: &'a [u8],
    only_delimited: bool,
    end: u8,
}

/// The value of the one `-b`, `-c` or `-f`.
fn the_list(args: &Args<Opt>) -> Result<&[u8]> {
    let mut lists =
        args.values(Opt::Bytes).chain(args.values(Opt::Characters)).chain(args.values(Opt::Fields));
    match (lists.next(), lists.next()) {
        (Some(list), None) => Ok(list),
        (None, _) => Err(Error::fatal("you must specify a list of bytes, characters, or fields")),
        _ => Err(Error::fatal("only one list may be specified")),
    }
}

impl<'a> Cut<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let list = the_list(args)?;
        let delimiter: &[u8] = match args.value(Opt::Delimiter) {
            None => b"\t",
            Some([]) => b"\0",
            Some(byte @ [_]) => byte,
            Some(_) => return Err(Error::fatal("the delimiter must be a single character")),
        };
        let counted = if args.has(Opt::Fields) { Counted::Fields } else { Counted::Bytes };
        let only_delimited = args.has(Opt::OnlyDelimited);
        if counted == Counted::Bytes && args.has(Opt::Delimiter) {
            let message = "an input delimiter may be specified only when operating on fields";
            return Err(Error::fatal(message));
        }
        if counted == Counted::Bytes && only_delimited {
            let message =
                "suppressing non-delimited lines makes sense\n\tonly when operating on fields";
            return Err(Error::fatal(message));
        }
        let mut ranges = parse_list(list, counted)?;
        if args.has(Opt::Complement) {
            ranges = complement(&ranges);
        }
        let output_delimiter: &[u8] = match args.value(Opt::OutputDelimiter) {
            Some([]) => b"\0",
            Some(text) => text,
            None if counted == Counted::Fields => delimiter,
            None => b"",
        };
        let end = line_end(args.has(Opt::Zero));
        Ok(Self { counted, ranges, delimiter: delimiter[0], output_delimiter, only_delimited, end })
    }

    #[inline]
    fn write_bytes(&self, out: &mut Vec<u8>, line: &[u8]) {
        let ranges = self.ranges.iter().take_while(|range| range.start < line.len());
        for (index, range) in ranges.enumerate() {
            if index > 0 {
                out.extend_from_slice(self.output_delimiter);
            }
            out.extend_from_slice(&line[range.start..range.end.min(line.len())]);
        }
        out.push(self.end);
    }

    #[inline]
    fn write_fields(&self, out: &mut Vec<u8>, line: &[u8]) {
        let mut delimiters = memchr::memchr_iter(self.delimiter, line);
        let Some(mut stop) = delimiters.next() else {
            if !self.only_delimited {
                out.extend_from_slice(line);
                out.push(self.end);
            }
            return;
        };
        let mut start = 0;
        let mut field = 0;
        let mut before_field = &[][..];
        'line: for range in &self.ranges {
            while field < range.end {
                if field >= range.start {
                    out.extend_from_slice(before_field);
                    before_field = self.output_delimiter;
                    // If the rest of the line comes out unchanged, it is copied in one piece.
                    if range.end == usize::MAX && self.output_delimiter == [self.delimiter] {
                        stop = line.len();
                    }
                    out.extend_from_slice(&line[start..stop]);
                }
                if stop == line.len() {
                    break 'line;
                }
                start = stop + 1;
                stop = delimiters.next().unwrap_or(line.len());
                field += 1;
            }
        }
        out.push(self.end);
    }

    /// If the delimiter is the end of a line, the whole input is one record, with a field a line.
    fn print_lines_as_fields(&self, input: &mut Input, out: &mut Output) -> Result<()> {
        let text = input.read_all()?;
        if text.is_empty() {
            return Ok(());
        }
        let record = text.strip_suffix(&[self.end]).unwrap_or(&text);
        // A lone line that has its end does have a delimiter, though no second field.
        if record.len() < text.len() && !record.contains(&self.end) {
            if self.ranges.first().is_some_and(|range| range.start == 0) {
                return out.put(&text);
            }
            return if self.only_delimited { Ok(()) } else { out.put(&[self.end]) };
        }
        out.with(|out| self.write_fields(out, record))
    }

    fn print(&self, input: &mut Input, out: &mut Output) -> Result<()> {
        match self.counted {
            Counted::Bytes => {
                each_line(input, self.end, |line, _| out.with(|out| self.write_bytes(out, line)))
            }
            Counted::Fields if self.delimiter == self.end => self.print_lines_as_fields(input, out),
            Counted::Fields => {
                each_line(input, self.end, |line, _| out.with(|out| self.write_fields(out, line)))
            }
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let cut = Cut::new(&args)?;
    each_input(cx, &args.inputs(), |cx, _, mut input| cut.print(&mut input, &mut cx.stdout))
}
