//! Turns the flags of `grep` into a search, and reports on each file.

use bstr::ByteSlice;
use mirage_compression::decompressed;
use mirage_pattern::{Dialect, Extent, RegexOptions, Slip, slips};
use mirage_runtime::{Args, Command, Context, Errno, Error, Input, Result, lines};

use super::finder::Finder;
use super::flags::Opt;
use super::operands::Selection;
use super::printer::{Colors, Printer};
use super::scan::{Binary, Scan, Search};
use crate::text::operands::is_same_file;
use crate::text::values::{decimal, line_end, right_aligned, signed};

const fn named(
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Context<'_>) -> Result<u8>,
) -> Command {
    Command {
        flags: Opt::FLAGS,
        failure: 2,
        differences: &[
            "Directories are searched in sorted order.",
            "-P refuses callouts and most (*VERB)s, and gives up after ten million steps of backtracking.",
            "The sl, cx and rv settings of GREP_COLORS have no effect.",
        ],
        ..Command::new(name, summary, "[OPTION]... PATTERNS [FILE]...", run)
    }
}

pub(in crate::search) static GREP: Command =
    named("grep", "Print the lines that match.", |cx| run(cx, None, false));
pub(in crate::search) static EGREP: Command =
    named("egrep", "The same as grep -E.", |cx| run(cx, Some(Dialect::Extended), false));
pub(in crate::search) static FGREP: Command =
    named("fgrep", "The same as grep -F.", |cx| run(cx, Some(Dialect::Fixed), false));
pub(in crate::search) static ZGREP: Command =
    named("zgrep", "Run grep on files that may be compressed.", |cx| run(cx, None, true));

fn dialect(args: &Args<Opt>, mut chosen: Option<Dialect>) -> Result<Dialect> {
    for (flag, _) in args.flags() {
        let dialect = match flag {
            Opt::Basic => Dialect::Basic,
            Opt::Extended => Dialect::Extended,
            Opt::Fixed => Dialect::Fixed,
            Opt::Perl => Dialect::Perl,
            _ => continue,
        };
        if chosen.replace(dialect).is_some_and(|earlier| earlier != dialect) {
            return Err(Error::fatal("conflicting matchers specified"));
        }
    }
    Ok(chosen.unwrap_or_default())
}

/// The patterns, which take the first operand unless a flag gives them.
fn patterns(cx: &Context<'_>, args: &Args<Opt>, operands: &mut Vec<&[u8]>) -> Result<Vec<Vec<u8>>> {
    let mut texts: Vec<_> = args.values(Opt::Pattern).collect();
    if texts.is_empty() && !args.has(Opt::PatternFile) {
        if operands.is_empty() {
            let name = cx.command.name;
            let usage = cx.command.usage;
            cx.stderr.write(format!(
                "Usage: {name} {usage}\nTry '{name} --help' for more information.\n"
            ))?;
            return Err(Error::Exit(2));
        }
        texts.push(operands.remove(0));
    }
    let mut patterns: Vec<_> =
        texts.iter().flat_map(|text| text.split_str("\n")).map(Vec::from).collect();
    for name in args.values(Opt::PatternFile) {
        let text = cx.input(name).and_then(|mut input| input.read_all());
        patterns.extend(
            lines(&text.map_err(|error| error.about(name.as_bstr()))?, b'\n').map(Vec::from),
        );
    }
    Ok(patterns)
}

fn finder(
    cx: &mut Context<'_>,
    args: &Args<Opt>,
    patterns: Vec<Vec<u8>>,
    dialect: Dialect,
) -> Result<Finder> {
    match dialect {
        Dialect::Perl if patterns.len() > 1 => {
            return Err(Error::fatal("the -P option only supports a single pattern"));
        }
        Dialect::Perl | Dialect::Fixed => {}
        _ => {
            for slip in patterns.iter().flat_map(|pattern| slips(pattern)) {
                match slip {
                    Slip::BareClass => return Err(Error::fatal(slip)),
                    _ if dialect == Dialect::Extended => {
                        cx.warn(format_args!("warning: {slip}"))?
                    }
                    Slip::LeadingRepetition(_) => {}
                }
            }
        }
    }
    let options = RegexOptions {
        dialect,
        ignore_case: args.last_of(&[Opt::IgnoreCase, Opt::MatchCase]) == Some(Opt::IgnoreCase),
        line_terminator: None,
        lenient: true,
        extent: match (args.has(Opt::Line), args.has(Opt::Word)) {
            (true, _) => Extent::Whole,
            (_, true) => Extent::Word,
            _ => Extent::Part,
        },
    };
    Finder::new(patterns, options, line_end(args.has(Opt::NullData)))
}

fn search(cx: &Context<'_>, args: &Args<Opt>, finder: Finder) -> Result<Search> {
    let mut before = None;
    let mut after = None;
    let mut both = None;
    let mut most = u64::MAX;
    let mut binary = Binary::Announce;
    let mut colored = false;
    let mut separator = Some(&b"--"[..]);
    for (flag, value) in args.flags() {
        let text = value.unwrap_or_default();
        let length = || {
            let invalid =
                || Error::fatal(format!("{}: invalid context length argument", text.as_bstr()));
            decimal(text).ok_or_else(invalid).map(Some)
        };
        match (flag, text) {
            (Opt::Before, _) => before = length()?,
            (Opt::After, _) => after = length()?,
            (Opt::Context | Opt::Number, _) => both = length()?,
            (Opt::MaxCount, _) => {
                let number = decimal(text).or(signed(text, "").ok().map(|_| u64::MAX));
                most = number.ok_or(Error::fatal("invalid max count"))?;
            }
            (Opt::Text, _) | (Opt::BinaryFiles, b"text") => binary = Binary::Text,
            (Opt::SkipBinary, _) | (Opt::BinaryFiles, b"without-match") => binary = Binary::Skip,
            (Opt::BinaryFiles, b"binary") => binary = Binary::Announce,
            (Opt::BinaryFiles, _) => return Err(Error::fatal("unknown binary-files type")),
            (Opt::Color, b"always" | b"yes" | b"force") => colored = true,
            (Opt::Color, b"" | b"never" | b"no" | b"none" | b"auto" | b"tty" | b"if-tty") => {
                colored = false
            }
            (Opt::Color, _) => {
                return Err(Error::fatal(format!("invalid color: {}", text.as_bstr())));
            }
            (Opt::Separator | Opt::NoSeparator, _) => separator = value,
            _ => {}
        }
    }
    let before = before.or(both);
    let after = after.or(both);
    let colors = || Colors::new(&cx.shell.variable("GREP_COLORS").unwrap_or_default());
    let only_names = args.last_of(&[Opt::Quiet, Opt::List, Opt::ListOthers]).is_some();
    Ok(Search {
        finder,
        printer: Printer {
            numbers: args.has(Opt::LineNumber),
            offsets: args.has(Opt::ByteOffset),
            only_matching: args.has(Opt::OnlyMatching),
            initial_tab: args.has(Opt::InitialTab),
            null_after_name: args.has(Opt::Null),
            only_text: binary != Binary::Text,
            colors: colored.then(colors).unwrap_or_default(),
            end: line_end(args.has(Opt::NullData)),
        },
        invert: args.has(Opt::Invert),
        prints: !only_names && !args.has(Opt::Count),
        counts: !only_names && args.has(Opt::Count),
        most,
        before: before.unwrap_or(0) as usize,
        after: after.unwrap_or(0),
        separator: separator.filter(|_| before.or(after).is_some()).map(Vec::from),
        binary,
    })
}

fn run(cx: &mut Context<'_>, implied: Option<Dialect>, decompress: bool) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if args.has(Opt::Version) {
        cx.args = vec![b"--version".to_vec()];
        cx.parse::<Opt>()?;
    }
    let dialect = dialect(&args, implied)?;
    let mut operands = args.operands();
    let patterns = patterns(cx, &args, &mut operands)?;
    let quiet = args.has(Opt::Quiet);
    let list = args.last_of(&[Opt::List, Opt::ListOthers]);
    let selects_nothing = match args.has(Opt::Invert) {
        true => patterns == [b""] && args.last_of(&[Opt::Word, Opt::Line]).is_none(),
        false => patterns.is_empty(),
    };
    let finder = finder(cx, &args, patterns, dialect)?;
    let search = search(cx, &args, finder)?;
    let mut selection = Selection::new(cx, &args)?;
    if !search.invert && !decompress {
        let has_context = search.before > 0 || search.after > 0 || search.separator.is_some();
        let needs_all_lines = has_context || search.printer.offsets || args.has(Opt::NullData);
        selection.require(&operands, needs_all_lines, || search.finder.needles());
    }
    if (selects_nothing || search.most == 0) && (quiet || list != Some(Opt::ListOthers)) {
        return Ok(1);
    }
    let names = args.last_of(&[Opt::WithName, Opt::NoName]).map(|flag| flag == Opt::WithName);
    let label = args.value(Opt::Label).unwrap_or(b"(standard input)");
    let mut matched = false;
    let mut failed = false;
    let mut has_printed = false;
    selection.each(cx, &operands, &mut |cx, name, is_below, input: Result<Input>| {
        let name = if name == b"-" && !is_below { label } else { name };
        let shown = names.unwrap_or(is_below || operands.len() > 1).then_some(name);
        let input = input
            .and_then(|input| if decompress { decompressed(input, cx.budget) } else { Ok(input) });
        let opened =
            input.as_ref().err().is_none_or(|error| error.errno() == Some(Errno::IsADirectory));
        let loops = search.prints && search.most > 1;
        let mut scan = Scan::new(&search, &mut cx.stdout, shown, has_printed);
        let output = cx.files.descriptors.writer(1);
        let result = input.and_then(|mut input| {
            if loops && is_same_file(input.stat(), output.stat()) {
                return Err(Errno::Invalid.because("input file is also the output").into());
            }
            scan.run(&mut input, cx.budget)
        });
        let Scan { selected, held_back, has_printed: printed, .. } = scan;
        drop(scan);
        has_printed = printed;
        matched = matched || selected > 0;
        match result {
            Err(Error::File(_)) if args.has(Opt::NoMessages) => failed = true,
            Err(Error::File(error)) => {
                failed = cx.warn(error.about(name.as_bstr())).map(|()| true)?
            }
            other => other?,
        }
        if held_back && search.binary == Binary::Announce {
            cx.warn(format_args!("{}: binary file matches", name.as_bstr()))?;
        }
        match list {
            _ if quiet && matched => Err(Error::Exit(0)),
            _ if quiet || !opened => Ok(()),
            Some(list) if (list == Opt::List) == (selected > 0) => {
                cx.stdout.with(|out| search.printer.name(out, name, b'\n'))
            }
            None if search.counts => cx.stdout.with(|out| {
                shown.inspect(|name| search.printer.name(out, name, b':'));
                right_aligned(out, selected, 0);
                out.push(b'\n');
            }),
            _ => Ok(()),
        }
    })?;
    Ok(if failed { 2 } else { u8::from(!matched) })
}
