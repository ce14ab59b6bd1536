//! `cksum`: the POSIX CRC, or any of the digests.

use bstr::ByteSlice;
use crc::{CRC_32_CKSUM, Crc, Table};
use mirage_runtime::{Args, Command, Context, Error, Input, Result};

use super::algorithm::Algorithm;
use super::digest::{Style, print_sums};
use super::verify::{Accepted, Check, Report};
use crate::text::operands::Opener;
use crate::text::values::line_end;

mirage_runtime::flags!(Opt {
    Algorithm: "-a, --algorithm=TYPE" => "crc (the default), md5, sha1, sha224, sha256, sha384, sha512 or blake2b",
    Length: "-l, --length=BITS" => "the length of a blake2b digest",
    Check: "-c, --check" => "read digests from the FILEs and check them",
    Tag: "--tag" => "write digests as BSD-style lines (the default)",
    Untagged: "--untagged" => "write digests as md5sum does",
    Zero: "-z, --zero" => "end lines with NUL, and do not escape names",
    IgnoreMissing: "--ignore-missing" => "with -c, skip files that do not exist",
    Quiet: "--quiet" => "with -c, do not print OK",
    Status: "--status" => "with -c, let only the exit status tell",
    Strict: "--strict" => "with -c, fail on badly formed lines",
});

pub(super) static CKSUM: Command = Command {
    flags: Opt::FLAGS,
    differences: &["The algorithms `sysv`, `bsd` and `sm3` are missing."],
    ..Command::new("cksum", "Compute a CRC and count bytes.", "[OPTION]... [FILE]...", run)
};

static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_CKSUM);

/// POSIX appends the length, low byte first, in as few bytes as hold it.
fn crc_and_length(mut input: Input) -> Result<(u32, u64)> {
    let mut crc = CRC.digest();
    let mut length = 0u64;
    while let Some(chunk) = input.chunk()? {
        crc.update(&chunk);
        length += chunk.len() as u64;
    }
    let zero_bytes = length.leading_zeros() as usize / 8;
    crc.update(&length.to_le_bytes()[..size_of::<u64>() - zero_bytes]);
    Ok((crc.finalize(), length))
}

/// The digest that the flags choose, or `None` for the CRC.
fn algorithm(args: &Args<Opt>) -> Result<Option<Algorithm>> {
    let algorithm = match (args.value(Opt::Algorithm).unwrap_or(b"crc"), args.value(Opt::Length)) {
        (b"blake2b", length) => Algorithm::blake2b_of_length(length.unwrap_or(b"0"))?,
        (_, Some(_)) => {
            return Err(Error::fatal("--length is only supported with --algorithm=blake2b"));
        }
        (b"crc", _) => return Ok(None),
        (b"md5", _) => Algorithm::Md5,
        (b"sha1", _) => Algorithm::Sha1,
        (b"sha224", _) => Algorithm::Sha224,
        (b"sha256", _) => Algorithm::Sha256,
        (b"sha384", _) => Algorithm::Sha384,
        (b"sha512", _) => Algorithm::Sha512,
        (name, _) => {
            return Err(Error::fatal(format_args!(
                "invalid argument '{}' for '--algorithm'",
                name.as_bstr()
            )));
        }
    };
    Ok(Some(algorithm))
}

fn print_crcs(ctx: &mut Context<'_>, args: &Args<Opt>) -> Result<u8> {
    let shows_names = !args.operands().is_empty();
    let end = line_end(args.has(Opt::Zero));
    for (name, input) in Opener::new(ctx.files, &args.inputs()) {
        let Some((crc, length)) = ctx.attempt(name.as_bstr(), input.and_then(crc_and_length))?
        else {
            continue;
        };
        write!(ctx.stdout, "{crc} {length}")?;
        if shows_names {
            ctx.stdout.put(b" ")?;
            ctx.stdout.put(name)?;
        }
        ctx.stdout.put(&[end])?;
    }
    Ok(ctx.status())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let algorithm = algorithm(&args)?;
    if args.has(Opt::Check) {
        let check = Check {
            accepted: algorithm.map_or(Accepted::Tagged, Accepted::Only),
            report: match args.last_of(&[Opt::Quiet, Opt::Status]) {
                Some(Opt::Quiet) => Report::Failures,
                Some(_) => Report::Nothing,
                None => Report::Files,
            },
            is_strict: args.has(Opt::Strict),
            ignores_missing: args.has(Opt::IgnoreMissing),
        };
        return check.run(ctx, &args.inputs());
    }
    let Some(algorithm) = algorithm else { return print_crcs(ctx, &args) };
    let style = Style {
        is_tagged: args.last_of(&[Opt::Tag, Opt::Untagged]) != Some(Opt::Untagged),
        is_binary: false,
        ends_with_nul: args.has(Opt::Zero),
    };
    print_sums(ctx, algorithm, &args.inputs(), style)
}
