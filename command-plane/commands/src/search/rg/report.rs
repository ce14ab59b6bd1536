//! Searches one file, and prints the result in the form that the flags ask for.

use std::io::{self, Write};
use std::time::Duration;

use bstr::{ByteSlice, ByteVec};
use grep_matcher::LineTerminator;
use grep_printer::{
    ColorSpecs, JSON, JSONBuilder, Standard, StandardBuilder, Stats, Summary, SummaryBuilder,
    SummaryKind, default_color_specs,
};
use grep_searcher::{BinaryDetection, Encoding, Searcher, SearcherBuilder, Sink};
use mirage_runtime::{Args, CHUNK, Error, Input, Output, Result};
use serde_json::json;
use termcolor::{Ansi, NoColor, WriteColor};

use super::engine::Engine;
use super::flags::{Flags, Opt, text};
use crate::text::values::choice;

/// An output that passes each line on at once.
struct ByLine(Output);

impl Write for ByLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.put(bytes)?;
        if bytes.ends_with(b"\n") {
            self.0.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.0.flush()?)
    }
}

/// A file, and its content if that has been read already.
struct Haystack {
    input: Input,
    whole: Option<Vec<u8>>,
}

impl Haystack {
    fn feed(
        self,
        searcher: &mut Searcher,
        engine: &Engine,
        sink: impl Sink<Error = io::Error>,
    ) -> io::Result<()> {
        match self.whole {
            Some(bytes) => searcher.search_slice(engine, &bytes, sink),
            None => searcher.search_reader(engine, self.input, sink),
        }
    }
}

type Terminal = Box<dyn WriteColor>;

enum Printer {
    Lines(Box<Standard<Terminal>>),
    Summary(Summary<Terminal>),
    Json(JSON<Terminal>),
}

pub(super) struct Report {
    engine: Engine,
    searcher: Searcher,
    printer: Printer,
    /// What a NUL byte does in a file that was found, and in one that was named.
    binary: [BinaryDetection; 2],
    pub(super) stats: Option<Stats>,
}

/// The lines of context before and after a match.
fn context(args: &Args<Opt>) -> Result<[usize; 2]> {
    let both = args.number(Opt::Context)?;
    Ok([args.number(Opt::Before)?, args.number(Opt::After)?]
        .map(|own| own.or(both).unwrap_or(0) as usize))
}

fn searcher(args: &Args<Opt>, from_stdin: bool) -> Result<Searcher> {
    let [before, after] = context(args)?;
    let mut builder = SearcherBuilder::new();
    let implied = args.last_of(&[Opt::Column, Opt::Vimgrep, Opt::Json]).is_some()
        || args.has(Opt::Pretty) && !from_stdin;
    let numbers = args
        .last_of(&[Opt::LineNumber, Opt::NoLineNumber])
        .map_or(implied, |flag| flag == Opt::LineNumber);
    builder
        .invert_match(args.has(Opt::Invert))
        .line_number(numbers)
        .multi_line(args.on(Opt::Multiline, Opt::NoMultiline))
        .max_matches(args.number(Opt::MaxCount)?)
        .stop_on_nonmatch(args.has(Opt::StopOnNonmatch))
        .before_context(before)
        .after_context(after)
        .passthru(args.has(Opt::Passthru));
    match args.last_of(&[Opt::Crlf, Opt::NullData]) {
        Some(Opt::Crlf) => builder.line_terminator(LineTerminator::crlf()),
        Some(_) => builder.line_terminator(LineTerminator::byte(0)),
        None => &mut builder,
    };
    match args.value(Opt::Encoding) {
        None | Some(b"auto") => &mut builder,
        Some(b"none") => builder.bom_sniffing(false),
        Some(name) => builder.encoding(Some(Encoding::new(text(name)?).map_err(Error::fatal)?)),
    };
    Ok(builder.build())
}

fn terminal(args: &Args<Opt>, out: Output, by_line: bool) -> Result<Terminal> {
    let ways = [("never", false), ("auto", false), ("always", true), ("ansi", true)];
    let colored = args
        .value(Opt::Color)
        .map_or(Ok(args.has(Opt::Pretty)), |when| choice("--color", when, &ways))?;
    let out: Box<dyn Write> = if by_line { Box::new(ByLine(out)) } else { Box::new(out) };
    Ok(if colored { Box::new(Ansi::new(out)) } else { Box::new(NoColor::new(out)) })
}

fn summary_kind(args: &Args<Opt>) -> Option<SummaryKind> {
    Some(match args.last_of(&[Opt::Count, Opt::CountMatches]) {
        _ if args.has(Opt::Quiet) => SummaryKind::QuietWithMatch,
        Some(_) if args.has(Opt::Invert) => SummaryKind::Count,
        Some(Opt::Count) if !args.has(Opt::OnlyMatching) => SummaryKind::Count,
        Some(_) => SummaryKind::CountMatches,
        None => match args.last_of(&[Opt::List, Opt::ListOthers])? {
            Opt::List => SummaryKind::PathWithMatch,
            _ => SummaryKind::PathWithoutMatch,
        },
    })
}

fn printer(args: &Args<Opt>, out: Terminal, names: bool) -> Result<Printer> {
    let mut colors = default_color_specs();
    for spec in args.values(Opt::Colors) {
        colors.push(text(spec)?.parse().map_err(Error::fatal)?);
    }
    let colors = ColorSpecs::new(&colors);
    let stats = args.has(Opt::Stats);
    let null = args.has(Opt::Null).then_some(0);
    let separator = |flag, usual: &str| {
        Vec::unescape_bytes(args.value(flag).map_or(usual.into(), <[u8]>::to_str_lossy))
    };
    let slash = match separator(Opt::PathSeparator, "")[..] {
        [] => None,
        [byte] => Some(byte),
        _ => return Err(Error::fatal("a path separator must be exactly one byte")),
    };
    let replacement = args.value(Opt::Replace).map(Vec::from);
    if let Some(kind) = summary_kind(args) {
        let mut builder = SummaryBuilder::new();
        builder
            .kind(kind)
            .color_specs(colors)
            .stats(stats)
            .path(names)
            .exclude_zero(!args.has(Opt::IncludeZero));
        return Ok(Printer::Summary(
            builder.separator_path(slash).path_terminator(null).build(out),
        ));
    }
    if args.has(Opt::Json) {
        return Ok(Printer::Json(JSONBuilder::new().replacement(replacement).build(out)));
    }
    let vimgrep = args.has(Opt::Vimgrep);
    let heading = !vimgrep
        && matches!(
            args.last_of(&[Opt::Heading, Opt::Pretty, Opt::NoHeading]),
            Some(Opt::Heading | Opt::Pretty)
        );
    let gap = (!args.on(Opt::NoContextSeparator, Opt::ContextSeparator))
        .then(|| separator(Opt::ContextSeparator, "--"));
    let has_context = context(args)? != [0, 0] && !args.has(Opt::Passthru);
    let printer = StandardBuilder::new()
        .color_specs(colors)
        .stats(stats)
        .heading(heading)
        .path(names)
        .only_matching(args.has(Opt::OnlyMatching))
        .per_match(vimgrep)
        .per_match_one_line(true)
        .replacement(replacement)
        .max_columns(args.number(Opt::MaxColumns)?.filter(|&most| most > 0))
        .max_columns_preview(args.has(Opt::Preview))
        .column(
            args.last_of(&[Opt::Column, Opt::NoColumn]).map_or(vimgrep, |flag| flag == Opt::Column),
        )
        .byte_offset(args.has(Opt::ByteOffset))
        .trim_ascii(args.has(Opt::Trim))
        .separator_search(if heading {
            Some(Vec::new())
        } else {
            gap.clone().filter(|_| has_context)
        })
        .separator_context(gap)
        .separator_field_match(separator(Opt::MatchField, ":"))
        .separator_field_context(separator(Opt::ContextField, "-"))
        .separator_path(slash)
        .path_terminator(null)
        .build(out);
    Ok(Printer::Lines(Box::new(printer)))
}

impl Report {
    pub(super) fn new(
        args: &Args<Opt>,
        engine: Engine,
        out: Output,
        names: bool,
        from_stdin: bool,
    ) -> Result<Self> {
        let out = terminal(args, out, args.has(Opt::LineBuffered))?;
        let binary = match args.last_of(&[Opt::Text, Opt::NullData]) {
            Some(_) => [BinaryDetection::none(), BinaryDetection::none()],
            None if args.has(Opt::Binary) || args.unrestricted() > 2 => {
                [0; 2].map(BinaryDetection::convert)
            }
            None => [BinaryDetection::quit(0), BinaryDetection::convert(0)],
        };
        let printer = printer(args, out, names)?;
        let stats = (args.has(Opt::Stats) || matches!(printer, Printer::Json(_))).then(Stats::new);
        Ok(Self { engine, searcher: searcher(args, from_stdin)?, printer, binary, stats })
    }

    pub(super) fn out(&mut self) -> &mut Terminal {
        match &mut self.printer {
            Printer::Lines(printer) => printer.get_mut(),
            Printer::Summary(printer) => printer.get_mut(),
            Printer::Json(printer) => printer.get_mut(),
        }
    }

    /// Says whether the file matched.
    pub(super) fn search(
        &mut self,
        name: &str,
        mut input: Input,
        is_operand: bool,
    ) -> Result<bool> {
        self.searcher.set_binary_detection(self.binary[usize::from(is_operand)].clone());
        let engine = &self.engine;
        let searcher = &mut self.searcher;
        // ripgrep maps a named file into memory, which changes where its binary lines end.
        let is_small =
            input.stat().is_file() && input.stat().size.is_some_and(|size| size <= CHUNK as u64);
        let haystack = Haystack {
            whole: (is_operand && is_small).then(|| input.read_all()).transpose()?,
            input,
        };
        let (matched, stats) = match &mut self.printer {
            Printer::Lines(printer) => {
                let mut sink = printer.sink_with_path(engine, name);
                haystack
                    .feed(searcher, engine, &mut sink)
                    .map(|()| (sink.has_match(), sink.stats().cloned()))
            }
            Printer::Summary(printer) => {
                let mut sink = printer.sink_with_path(engine, name);
                haystack
                    .feed(searcher, engine, &mut sink)
                    .map(|()| (sink.has_match(), sink.stats().cloned()))
            }
            Printer::Json(printer) => {
                let mut sink = printer.sink_with_path(engine, name);
                haystack
                    .feed(searcher, engine, &mut sink)
                    .map(|()| (sink.has_match(), Some(sink.stats().clone())))
            }
        }?;
        if let Some((total, stats)) = self.stats.as_mut().zip(stats) {
            *total += stats;
        }
        Ok(matched)
    }

    /// Prints the totals, if they are wanted.
    pub(super) fn finish(&mut self, elapsed: Duration) -> Result<()> {
        let Some(stats) = self.stats.take() else { return Ok(()) };
        let seconds = |time: Duration| format!("{:.6}", time.as_secs_f64());
        let time = |time| json!({ "human": seconds(time) + "s", "nanos": time.subsec_nanos(), "secs": time.as_secs() });
        let text = match self.printer {
            Printer::Json(_) => {
                let stats = json!({
                    "bytes_printed": stats.bytes_printed(),
                    "bytes_searched": stats.bytes_searched(),
                    "elapsed": time(stats.elapsed()),
                    "matched_lines": stats.matched_lines(),
                    "matches": stats.matches(),
                    "searches": stats.searches(),
                    "searches_with_match": stats.searches_with_match(),
                });
                json!({ "data": { "elapsed_total": time(elapsed), "stats": stats }, "type": "summary" }).to_string()
            }
            _ => format!(
                "\n{} matches\n{} matched lines\n{} files contained matches\n{} files searched\n\
                 {} bytes printed\n{} bytes searched\n{} seconds spent searching\n{} seconds",
                stats.matches(),
                stats.matched_lines(),
                stats.searches_with_match(),
                stats.searches(),
                stats.bytes_printed(),
                stats.bytes_searched(),
                seconds(stats.elapsed()),
                seconds(elapsed),
            ),
        };
        Ok(writeln!(self.out(), "{text}")?)
    }
}
