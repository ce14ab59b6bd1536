//! `cut`.

use std::ops::Range;

use mirage_runtime::{Command, Context, Error, Result, flags};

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
    ranges: Vec<Range<usize>>,
    delimiter: u8,
    glue: &'a [u8],
    only_delimited: bool,
    end: u8,
}

impl Cut<'_> {
    #[inline]
    fn bytes(&self, out: &mut Vec<u8>, line: &[u8]) {
        let ranges = self.ranges.iter().take_while(|range| range.start < line.len());
        for (index, range) in ranges.enumerate() {
            if index > 0 {
                out.extend_from_slice(self.glue);
            }
            out.extend_from_slice(&line[range.start..range.end.min(line.len())]);
        }
        out.push(self.end);
    }

    #[inline]
    fn fields(&self, out: &mut Vec<u8>, line: &[u8]) {
        let mut ends = memchr::memchr_iter(self.delimiter, line);
        let Some(mut stop) = ends.next() else {
            if !self.only_delimited {
                out.extend_from_slice(line);
                out.push(self.end);
            }
            return;
        };
        let mut start = 0;
        let mut field = 0;
        let mut glue = &[][..];
        'line: for range in &self.ranges {
            while field < range.end {
                if field >= range.start {
                    out.extend_from_slice(glue);
                    glue = self.glue;
                    if range.end == usize::MAX && glue == [self.delimiter] {
                        stop = line.len();
                    }
                    out.extend_from_slice(&line[start..stop]);
                }
                if stop == line.len() {
                    break 'line;
                }
                start = stop + 1;
                stop = ends.next().unwrap_or(line.len());
                field += 1;
            }
        }
        out.push(self.end);
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let is_list = |flag| matches!(flag, Opt::Bytes | Opt::Characters | Opt::Fields);
    let list = match args.flags().filter(|&(flag, _)| is_list(flag)).collect::<Vec<_>>()[..] {
        [] => return Err(Error::fatal("you must specify a list of bytes, characters, or fields")),
        [(_, list)] => list.unwrap_or_default(),
        _ => return Err(Error::fatal("only one list may be specified")),
    };
    let delimiter = match args.value(Opt::Delimiter) {
        None => [b'\t'],
        Some([]) => [0],
        Some(&[byte]) => [byte],
        Some(_) => return Err(Error::fatal("the delimiter must be a single character")),
    };
    let by_field = args.has(Opt::Fields);
    let only_delimited = args.has(Opt::OnlyDelimited);
    if !by_field && args.has(Opt::Delimiter) {
        return Err(Error::fatal(
            "an input delimiter may be specified only when operating on fields",
        ));
    }
    if !by_field && only_delimited {
        let message =
            "suppressing non-delimited lines makes sense\n\tonly when operating on fields";
        return Err(Error::fatal(message));
    }
    let ranges = parse_list(list, if by_field { Counted::Fields } else { Counted::Bytes })?;
    let cut = Cut {
        ranges: if args.has(Opt::Complement) { complement(&ranges) } else { ranges },
        delimiter: delimiter[0],
        glue: match args.value(Opt::OutputDelimiter) {
            Some([]) => b"\0",
            Some(text) => text,
            None if by_field => &delimiter,
            None => b"",
        },
        only_delimited,
        end: line_end(args.has(Opt::Zero)),
    };
    each_input(cx, &args.inputs(), |cx, _, mut input| {
        let out = &mut cx.stdout;
        if !by_field {
            return each_line(&mut input, cut.end, |line, _| out.with(|out| cut.bytes(out, line)));
        }
        if cut.delimiter != cut.end {
            return each_line(&mut input, cut.end, |line, _| out.with(|out| cut.fields(out, line)));
        }
        // The lines are the fields.
        match input.read_all()?.as_slice() {
            [] => Ok(()),
            all => out.with(|out| cut.fields(out, all.strip_suffix(&[cut.end]).unwrap_or(all))),
        }
    })
}
