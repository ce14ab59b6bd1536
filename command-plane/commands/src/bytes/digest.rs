//! `md5sum` and the `sha*sum` family.

use bstr::ByteSlice;
use data_encoding::HEXLOWER;
use mirage_runtime::{Command, Context, Error, Input, Result};
use sha2::Digest;

use super::verify;
use crate::text::operands::Opener;

mirage_runtime::flags!(pub(super) Opt {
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
});

/// A hash function.
pub(super) struct Algorithm {
    /// Its name in BSD-style lines.
    pub tag: &'static str,
    /// The hex digits in a sum.
    pub digits: usize,
    /// The sum of a stream, in hex.
    pub sum: fn(Input) -> Result<String>,
}

fn sum<D: Digest>(mut input: Input) -> Result<String> {
    let mut hasher = D::new();
    while let Some(chunk) = input.chunk()? {
        hasher.update(&chunk);
    }
    Ok(HEXLOWER.encode(&hasher.finalize()))
}

macro_rules! digests {
    ($($command:ident $name:literal $algorithm:ident $hasher:ty, $bits:literal;)*) => {
        $(
            static $algorithm: Algorithm =
                Algorithm { tag: stringify!($algorithm), digits: $bits / 4, sum: sum::<$hasher> };
            pub(super) static $command: Command = Command {
                flags: Opt::FLAGS,
                ..Command::new(
                    $name,
                    concat!("Compute or check ", stringify!($algorithm), " sums."),
                    "[OPTION]... [FILE]...",
                    |ctx| run(ctx, &$algorithm),
                )
            };
        )*
        pub(super) static ALGORITHMS: &[&Algorithm] = &[$(&$algorithm),*];
    };
}

digests! {
    MD5SUM "md5sum" MD5 md5::Md5, 128;
    SHA1SUM "sha1sum" SHA1 sha1::Sha1, 160;
    SHA224SUM "sha224sum" SHA224 sha2::Sha224, 224;
    SHA256SUM "sha256sum" SHA256 sha2::Sha256, 256;
    SHA384SUM "sha384sum" SHA384 sha2::Sha384, 384;
    SHA512SUM "sha512sum" SHA512 sha2::Sha512, 512;
}

/// Opens each of `names` in turn for `each`, with its place in the list.
pub(super) fn each_input(
    ctx: &mut Context<'_>,
    names: &[&[u8]],
    mut each: impl FnMut(&mut Context<'_>, usize, Result<Input>) -> Result<()>,
) -> Result<()> {
    Opener::new(ctx.files, names)
        .enumerate()
        .try_for_each(|(index, (_, input))| each(ctx, index, input))
}

/// How a line of sums is written.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub tagged: bool,
    pub binary: bool,
    pub zero: bool,
}

/// `name` with backslashes and line ends escaped, if it has any.
pub(super) fn escaped(name: &[u8]) -> Option<Vec<u8>> {
    name.find_byteset(b"\\\n\r")?;
    Some(name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r"))
}

pub(super) fn print_sums(
    ctx: &mut Context<'_>,
    algorithm: &Algorithm,
    names: &[&[u8]],
    style: Style,
) -> Result<u8> {
    each_input(ctx, names, |ctx, index, input| {
        let name = names[index];
        let Some(sum) = ctx.attempt(name.as_bstr(), input.and_then(algorithm.sum))? else {
            return Ok(());
        };
        let escaped = escaped(name).filter(|_| !style.zero);
        let (lead, name): (&[u8], _) = escaped.as_deref().map_or((b"", name), |name| (b"\\", name));
        let line = match (style.tagged, sum.as_bytes()) {
            (true, sum) => [lead, algorithm.tag.as_bytes(), b" (", name, b") = ", sum].concat(),
            (false, sum) => [lead, sum, if style.binary { b" *" } else { b"  " }, name].concat(),
        };
        ctx.stdout.line(&line, if style.zero { 0 } else { b'\n' })
    })?;
    Ok(ctx.status())
}

fn run(ctx: &mut Context<'_>, algorithm: &'static Algorithm) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let checking = args.has(Opt::Check);
    for (flag, _) in args.flags().filter(|(flag, _)| *flag != Opt::Check) {
        let for_writing = matches!(flag, Opt::Binary | Opt::Text | Opt::Tag | Opt::Zero);
        if for_writing == checking {
            let name = Opt::FLAGS[flag as usize].names().last().unwrap_or_default();
            let verdict = if checking { "meaningless" } else { "meaningful only" };
            let message = format!("the {name} option is {verdict} when verifying checksums");
            return Err(Error::fatal(message));
        }
    }
    if checking {
        let report = args.last_of(&[Opt::Quiet, Opt::Status, Opt::Warn]);
        let strict = args.has(Opt::Strict);
        let ignore_missing = args.has(Opt::IgnoreMissing);
        let check = verify::Check { algorithms: &[algorithm], report, strict, ignore_missing };
        return check.run(ctx, &args.inputs());
    }
    let binary = args.last_of(&[Opt::Binary, Opt::Text]) == Some(Opt::Binary);
    let style = Style { tagged: args.has(Opt::Tag), binary, zero: args.has(Opt::Zero) };
    print_sums(ctx, algorithm, &args.inputs(), style)
}
