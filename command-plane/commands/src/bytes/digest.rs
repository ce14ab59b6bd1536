//! `md5sum`, the `sha*sum` family and `b2sum`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Flag, Result};

use super::algorithm::Algorithm;
use super::verify::{Accepted, Check, Report};
use crate::text::operands::Opener;
use crate::text::values::line_end;

mirage_runtime::flags!(Opt {
    Binary: "-b, --binary" => "mark the files with *",
    Check: "-c, --check" => "read sums from the FILEs and check them",
    Tag: "--tag" => "write BSD-style lines",
    Text: "-t, --text" => "mark the files with a space",
    Zero: "-z, --zero" => "end lines with NUL, and do not escape names",
    IgnoreMissing: "--ignore-missing" => "with -c, skip files that do not exist",
    Quiet: "--quiet" => "with -c, do not print OK",
    Status: "--status" => "with -c, let only the exit status tell",
    Strict: "--strict" => "with -c, fail on badly formed lines",
    Warn: "-w, --warn" => "with -c, warn of each badly formed line",
    Length: "-l, --length=BITS" => "the length of a sum: a multiple of 8, up to 512",
});

/// All flags but the last, `--length`, which only `b2sum` takes.
const COMMON_FLAGS: &[Flag] = Opt::FLAGS.split_at(Opt::Length as usize).0;

const fn command(
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Context<'_>) -> Result<u8>,
) -> Command {
    Command { flags: COMMON_FLAGS, ..Command::new(name, summary, "[OPTION]... [FILE]...", run) }
}

pub(super) static MD5SUM: Command =
    command("md5sum", "Compute or check MD5 sums.", |ctx| run(ctx, Algorithm::Md5));
pub(super) static SHA1SUM: Command =
    command("sha1sum", "Compute or check SHA1 sums.", |ctx| run(ctx, Algorithm::Sha1));
pub(super) static SHA224SUM: Command =
    command("sha224sum", "Compute or check SHA224 sums.", |ctx| run(ctx, Algorithm::Sha224));
pub(super) static SHA256SUM: Command =
    command("sha256sum", "Compute or check SHA256 sums.", |ctx| run(ctx, Algorithm::Sha256));
pub(super) static SHA384SUM: Command =
    command("sha384sum", "Compute or check SHA384 sums.", |ctx| run(ctx, Algorithm::Sha384));
pub(super) static SHA512SUM: Command =
    command("sha512sum", "Compute or check SHA512 sums.", |ctx| run(ctx, Algorithm::Sha512));
pub(super) static B2SUM: Command = Command {
    flags: Opt::FLAGS,
    ..command("b2sum", "Compute or check BLAKE2b sums.", |ctx| run(ctx, Algorithm::BLAKE2B))
};

/// How a line of sums is written.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub is_tagged: bool,
    pub is_binary: bool,
    pub ends_with_nul: bool,
}

/// `name` with its backslashes and line ends escaped.
pub(super) fn escaped(name: &[u8]) -> Vec<u8> {
    name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
}

impl Style {
    fn line(self, algorithm: Algorithm, sum: &str, name: &[u8]) -> Vec<u8> {
        let mut line = Vec::new();
        let mut name = name.to_vec();
        // A backslash at the start of a line says that its name is escaped.
        if !self.ends_with_nul && name.find_byteset(b"\\\n\r").is_some() {
            line.push(b'\\');
            name = escaped(&name);
        }
        if self.is_tagged {
            line.extend(
                [algorithm.to_string().as_bytes(), b" (", &name, b") = ", sum.as_bytes()].concat(),
            );
        } else {
            let mark = if self.is_binary { b" *" } else { b"  " };
            line.extend([sum.as_bytes(), mark, &name].concat());
        }
        line
    }
}

pub(super) fn print_sums(
    ctx: &mut Context<'_>,
    algorithm: Algorithm,
    names: &[&[u8]],
    style: Style,
) -> Result<u8> {
    for (name, input) in Opener::new(ctx.files, names) {
        let sum = input.and_then(|input| algorithm.sum(input));
        if let Some(sum) = ctx.attempt(name.as_bstr(), sum)? {
            ctx.stdout.line(&style.line(algorithm, &sum, name), line_end(style.ends_with_nul))?;
        }
    }
    Ok(ctx.status())
}

/// Refuses a flag that is for writing sums when they are checked, or the reverse.
fn check_flag(flag: Opt, is_checking: bool) -> Result<()> {
    let verdict = match flag {
        Opt::Binary | Opt::Text | Opt::Tag | Opt::Zero if is_checking => "meaningless",
        Opt::IgnoreMissing | Opt::Quiet | Opt::Status | Opt::Strict | Opt::Warn if !is_checking => {
            "meaningful only"
        }
        _ => return Ok(()),
    };
    let name = Opt::FLAGS[flag as usize].names().last().unwrap_or_default();
    Err(Error::fatal(format!("the {name} option is {verdict} when verifying checksums")))
}

fn run(ctx: &mut Context<'_>, mut algorithm: Algorithm) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    if let Some(length) = args.value(Opt::Length) {
        if algorithm != Algorithm::BLAKE2B {
            return Err(Error::fatal("invalid option -- 'l'"));
        }
        algorithm = Algorithm::blake2b_of_length(length)?;
    }
    let is_checking = args.has(Opt::Check);
    for (flag, _) in args.flags() {
        check_flag(flag, is_checking)?;
    }
    if is_checking {
        let check = Check {
            accepted: Accepted::Only(algorithm),
            report: match args.last_of(&[Opt::Quiet, Opt::Status, Opt::Warn]) {
                Some(Opt::Quiet) => Report::Failures,
                Some(Opt::Status) => Report::Nothing,
                Some(_) => Report::FilesAndBadLines,
                None => Report::Files,
            },
            is_strict: args.has(Opt::Strict),
            ignores_missing: args.has(Opt::IgnoreMissing),
        };
        return check.run(ctx, &args.inputs());
    }
    let style = Style {
        is_tagged: args.has(Opt::Tag),
        is_binary: args.last_of(&[Opt::Binary, Opt::Text]) == Some(Opt::Binary),
        ends_with_nul: args.has(Opt::Zero),
    };
    print_sums(ctx, algorithm, &args.inputs(), style)
}
