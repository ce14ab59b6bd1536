//! `readlink`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Cost, Errno, Error, Follow, Result};

use super::canonical::{self, Existence};

mirage_runtime::flags!(Opt {
    Canonical: "-f, --canonicalize" => "follow every link; all but the last name must exist",
    Existing: "-e, --canonicalize-existing" => "follow every link; every name must exist",
    Missing: "-m, --canonicalize-missing" => "follow every link; no name need exist",
    NoNewline: "-n, --no-newline" => "do not end the result",
    Quiet: "-q, -s, --quiet, --silent" => "report no errors (the default)",
    Verbose: "-v, --verbose" => "report errors",
    Zero: "-z, --zero" => "end each result with NUL",
});

pub(crate) static READLINK: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("readlink", "Print where a link points.", "[OPTION]... FILE...", run)
};

fn target_of(ctx: &Context<'_>, link: &[u8]) -> Result<String> {
    let stat = ctx.files.stat(link, Follow::No)?;
    stat.target.ok_or_else(|| Errno::Invalid.into())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let existence = match args.last_of(&[Opt::Canonical, Opt::Existing, Opt::Missing]) {
        Some(Opt::Existing) => Some(Existence::All),
        Some(Opt::Missing) => Some(Existence::Any),
        Some(_) => Some(Existence::AllButLast),
        None => None,
    };
    let verbose = args.last_of(&[Opt::Quiet, Opt::Verbose]) == Some(Opt::Verbose);
    let operands = args.operands();
    let mut status = 0;
    let end: &[u8] = match (args.has(Opt::NoNewline), operands.len()) {
        (_, 0) => return Err(Error::fatal("missing operand")),
        (true, 1) => b"",
        _ if args.has(Opt::Zero) => b"\0",
        _ => b"\n",
    };
    if args.has(Opt::NoNewline) && operands.len() > 1 {
        ctx.warn("ignoring --no-newline with multiple arguments")?;
    }
    for name in operands {
        let found = match existence {
            Some(existence) => canonical::resolve(ctx.files, name, existence),
            None => target_of(ctx, name),
        };
        match found {
            Ok(path) => ctx.stdout.put(&[path.as_bytes(), end].concat())?,
            Err(Error::File(error)) => {
                status = 1;
                if verbose {
                    ctx.warn(error.about(quote_if_needed(name)))?;
                }
            }
            Err(other) => return Err(other),
        }
    }
    Ok(status)
}
