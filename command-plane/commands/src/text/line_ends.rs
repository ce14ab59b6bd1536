//! `dos2unix` and `unix2dos`.

use bstr::ByteSlice;
use mirage_runtime::{
    Arg, Args, Command, Context, Error, Follow, Input, Kind, Output, Range, Result, flags,
};

use super::operands::with_output;

flags!(Opt {
    Force: "-f, --force" => "convert binary files too",
    KeepMark: "-b, --keep-bom" => "keep a byte-order mark, as unix2dos does by default",
    RemoveMark: "-r, --remove-bom" => "remove it, as dos2unix does by default",
    NewFile: "-n, --newfile" => "the operands are pairs of a file to read and a file to write",
    OldFile: "-o, --oldfile" => "convert each file in place, which is the default",
    Quiet: "-q, --quiet" => "do not say what is converted or skipped",
});

const DIFFERENCES: &[&str] = &[
    "UTF-16 counts as binary: convert it with `iconv` first. A file that cannot be read makes the status 1.",
];

pub(super) static DOS2UNIX: Command = Command {
    flags: Opt::FLAGS,
    differences: DIFFERENCES,
    ..Command::new("dos2unix", "Turn CR LF line ends into LF.", "[OPTION]... [FILE]...", |cx| {
        run(cx, Format::Unix)
    })
};

pub(super) static UNIX2DOS: Command = Command {
    flags: Opt::FLAGS,
    differences: DIFFERENCES,
    ..Command::new("unix2dos", "Turn LF line ends into CR LF.", "[OPTION]... [FILE]...", |cx| {
        run(cx, Format::Dos)
    })
};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Unix,
    Dos,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Unix => "Unix",
            Self::Dos => "DOS",
        }
    }
}

struct Conversion {
    target: Format,
    keeps_mark: bool,
    takes_binary: bool,
    is_quiet: bool,
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| *byte < b' ' && !b"\t\n\x0c\r".contains(byte))
}

impl Conversion {
    fn convert_line(&self, line: &[u8], out: &mut Output) -> Result<()> {
        let Some(text) = line.strip_suffix(b"\n") else { return out.put(line) };
        if self.target == Format::Unix {
            return out.line(text.strip_suffix(b"\r").unwrap_or(text), b'\n');
        }
        // The real program reads a CR and the byte after it as a pair.
        let returns = text.iter().rev().take_while(|&&byte| byte == b'\r').count();
        out.put(text)?;
        out.put(if returns % 2 == 0 { b"\r\n" } else { b"\n" })
    }

    fn copy(&self, mut input: Input, out: &mut Output) -> Result<()> {
        let mut drops_mark = !self.keeps_mark;
        while let Some(block) = input.block(b'\n')? {
            if !self.takes_binary && is_binary(&block) {
                return Err(Error::fatal("the input is binary: give --force to convert it"));
            }
            let mut lines = &block[..];
            if drops_mark {
                lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
                drops_mark = false;
            }
            for line in lines.lines_with_terminator() {
                self.convert_line(line, out)?;
            }
        }
        Ok(())
    }

    /// Why a file is left as it is.
    fn obstacle(&self, cx: &Context<'_>, from: &[u8], to: &[u8]) -> Result<Option<&'static str>> {
        if cx.files.stat(to, Follow::No).is_ok_and(|stat| stat.kind == Kind::Symlink) {
            return Ok(Some("symbolic link"));
        }
        if !cx.files.stat(from, Follow::Yes)?.is_file() {
            return Ok(Some("irregular file"));
        }
        let mut input = cx.input(from)?;
        while !self.takes_binary
            && let Some(chunk) = input.chunk()?
        {
            if is_binary(&chunk) {
                return Ok(Some("binary file"));
            }
        }
        Ok(None)
    }

    fn convert_file(&self, cx: &mut Context<'_>, from: &[u8], to: &[u8]) -> Result<()> {
        let name = from.as_bstr();
        let remark = match self.obstacle(cx, from, to)? {
            Some(what) => format!("Skipping {what} {name}"),
            None => {
                let files = cx.files;
                // It is opened once the output has noted which version it replaces.
                with_output(cx, Some(to), &[from], |out| {
                    self.copy(files.reader(from, Range::ALL)?.into(), out)
                })?;
                format!("converting file {name} to {} format...", self.target.name())
            }
        };
        if self.is_quiet { Ok(()) } else { cx.warn(remark) }
    }
}

fn has_flag_after_operand(args: &Args<Opt>) -> bool {
    let is_flag = |arg: &Arg<Opt>| matches!(arg, Arg::Flag(..));
    args.all.iter().skip_while(|arg| is_flag(arg)).any(is_flag)
}

fn run(cx: &mut Context<'_>, target: Format) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let keeps_mark = match args.last_of(&[Opt::KeepMark, Opt::RemoveMark]) {
        Some(flag) => flag == Opt::KeepMark,
        None => target == Format::Dos,
    };
    let conversion = Conversion {
        target,
        keeps_mark,
        takes_binary: args.has(Opt::Force),
        is_quiet: args.has(Opt::Quiet),
    };
    let names = args.operands();
    if names.is_empty() {
        conversion.copy(cx.stdin(), &mut cx.stdout)?;
        return Ok(0);
    }
    let in_pairs = args.has(Opt::NewFile);
    if in_pairs && (args.has(Opt::OldFile) || names.len() % 2 == 1) {
        return Err(Error::fatal("--newfile takes only pairs of files"));
    }
    // The real program would convert a file before the flag in place.
    if in_pairs && has_flag_after_operand(&args) {
        return Err(Error::fatal("with --newfile, give the flags before the files"));
    }
    for group in names.chunks(if in_pairs { 2 } else { 1 }) {
        let from = group[0];
        let to = group[group.len() - 1];
        let result = conversion.convert_file(cx, from, to);
        cx.attempt(from.as_bstr(), result)?;
    }
    Ok(cx.status())
}
