//! `cksum`: the POSIX CRC, or any of the digests.

use bstr::ByteSlice;
use crc::{CRC_32_CKSUM, Crc, Table};
use mirage_runtime::{Command, Context, Error, Input, Result};

use super::digest::{self, ALGORITHMS, Style, each_input, print_sums};
use super::verify::Check;

mirage_runtime::flags!(Opt {
    Algorithm: "-a, --algorithm=TYPE" => "crc (the default), md5, sha1, sha224, sha256, sha384 or sha512",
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
    differences: &["The algorithms `sysv`, `bsd`, `blake2b` and `sm3` are missing."],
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
    crc.update(&length.to_le_bytes()[..8 - length.leading_zeros() as usize / 8]);
    Ok((crc.finalize(), length))
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let names = args.inputs();
    let zero = args.has(Opt::Zero);
    let chosen = args.value(Opt::Algorithm).filter(|name| name != b"crc").map(|name| {
        let found = ALGORITHMS.iter().find(|known| known.tag.to_lowercase().as_bytes() == name);
        let name = name.as_bstr();
        found.ok_or_else(|| {
            Error::fatal(format_args!("invalid argument '{name}' for '--algorithm'"))
        })
    });
    let chosen = chosen.transpose()?;
    if args.has(Opt::Check) {
        let report = args.last_of(&[Opt::Quiet, Opt::Status]);
        let check = Check {
            algorithms: chosen.map_or(ALGORITHMS, std::slice::from_ref),
            report: report.map(|flag| match flag {
                Opt::Quiet => digest::Opt::Quiet,
                _ => digest::Opt::Status,
            }),
            strict: args.has(Opt::Strict),
            ignore_missing: args.has(Opt::IgnoreMissing),
        };
        return check.run(ctx, &names);
    }
    if let Some(algorithm) = chosen {
        let tagged = args.last_of(&[Opt::Tag, Opt::Untagged]) != Some(Opt::Untagged);
        return print_sums(ctx, algorithm, &names, Style { tagged, binary: false, zero });
    }
    let named = !args.operands().is_empty();
    each_input(ctx, &names, |ctx, index, input| {
        let name = names[index];
        if let Some((crc, length)) = ctx.attempt(name.as_bstr(), input.and_then(crc_and_length))? {
            write!(ctx.stdout, "{crc} {length}{}", if named { " " } else { "" })?;
            ctx.stdout.line(if named { name } else { b"" }, if zero { 0 } else { b'\n' })?;
        }
        Ok(())
    })?;
    Ok(ctx.status())
}
