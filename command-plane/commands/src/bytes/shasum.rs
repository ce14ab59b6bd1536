//! `shasum`, the one command for every SHA that macOS has.

use mirage_runtime::{Args, Command, Context, Error, Result};

use super::algorithm::Algorithm;
use super::digest::{Style, print_sums};
use super::verify::{Accepted, Check, Report};

mirage_runtime::flags!(Opt {
    Algorithm: "-a, --algorithm=N" => "1 (the default), 224, 256, 384, 512, 512224 or 512256",
    Binary: "-b, --binary" => "mark the files with *",
    Text: "-t, --text" => "mark the files with a space",
    Tag: "--tag" => "write BSD-style lines",
    Check: "-c, --check" => "read sums from the FILEs and check them",
    IgnoreMissing: "--ignore-missing" => "with -c, skip files that do not exist",
    Quiet: "-q, --quiet" => "with -c, do not print OK",
    Status: "-s, --status" => "with -c, let only the exit status tell",
    Strict: "--strict" => "with -c, fail on badly formed lines",
    Warn: "-w, --warn" => "with -c, warn of each badly formed line",
});

pub(super) static SHASUM: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "The modes -U and -0 are missing.",
        "It reads a list, escapes a name and reports a failure as `sha256sum` does.",
    ],
    ..Command::new("shasum", "Compute or check SHA sums.", "[OPTION]... [FILE]...", run)
};

fn algorithm(args: &Args<Opt>) -> Result<Algorithm> {
    match args.value(Opt::Algorithm).unwrap_or(b"1") {
        b"1" => Ok(Algorithm::Sha1),
        b"224" => Ok(Algorithm::Sha224),
        b"256" => Ok(Algorithm::Sha256),
        b"384" => Ok(Algorithm::Sha384),
        b"512" => Ok(Algorithm::Sha512),
        b"512224" => Ok(Algorithm::Sha512To224),
        b"512256" => Ok(Algorithm::Sha512To256),
        _ => Err(Error::fatal("Unrecognized algorithm")),
    }
}

fn check_flags(args: &Args<Opt>) -> Result<()> {
    if args.has(Opt::Binary) && args.has(Opt::Text) {
        return Err(Error::fatal("Ambiguous file mode"));
    }
    if args.has(Opt::Tag) && args.has(Opt::Text) {
        return Err(Error::fatal("--tag does not support --text mode"));
    }
    if args.has(Opt::Tag) && args.has(Opt::Check) {
        return Err(Error::fatal("--tag is meaningless when verifying checksums"));
    }
    let for_checking = [Opt::IgnoreMissing, Opt::Quiet, Opt::Status, Opt::Strict, Opt::Warn];
    if !args.has(Opt::Check)
        && let Some(flag) = args.last_of(&for_checking)
    {
        let name = Opt::FLAGS[flag as usize].names().last().unwrap_or_default();
        return Err(Error::fatal(format!("{name} option used only when verifying checksums")));
    }
    Ok(())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    check_flags(&args)?;
    let algorithm = algorithm(&args)?;
    if !args.has(Opt::Check) {
        let style = Style {
            is_tagged: args.has(Opt::Tag),
            is_binary: args.has(Opt::Binary),
            ends_with_nul: false,
        };
        return print_sums(ctx, algorithm, &args.inputs(), style);
    }
    let check = Check {
        accepted: Accepted::Sha { preferred: algorithm },
        report: match args.last_of(&[Opt::Quiet, Opt::Status, Opt::Warn]) {
            Some(Opt::Quiet) => Report::Failures,
            Some(Opt::Status) => Report::Nothing,
            Some(_) => Report::FilesAndBadLines,
            None => Report::Files,
        },
        is_strict: args.has(Opt::Strict),
        ignores_missing: args.has(Opt::IgnoreMissing),
    };
    check.run(ctx, &args.inputs())
}
