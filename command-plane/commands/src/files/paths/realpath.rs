//! `realpath`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Cost, Errno, Error, Follow, Result, path};

use super::canonical::{self, Existence};
use crate::files::report::Doing;

mirage_runtime::flags!(Opt {
    Existing: "-e, --canonicalize-existing" => "every name must exist",
    Missing: "-m, --canonicalize-missing" => "no name need exist",
    Logical: "-L, --logical" => "resolve .. before links",
    Physical: "-P, --physical" => "resolve links as they come (the default)",
    Quiet: "-q, --quiet" => "report no errors",
    RelativeTo: "--relative-to=DIR" => "print paths as seen from DIR",
    RelativeBase: "--relative-base=DIR" => "print paths outside DIR as absolute",
    Strip: "-s, --strip, --no-symlinks" => "do not follow links",
    Zero: "-z, --zero" => "end each result with NUL",
});

pub(crate) static REALPATH: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("realpath", "Print a file's real path.", "[OPTION]... FILE...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let files = ctx.files;
    let operands = args.operands();
    if operands.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let existence = match args.last_of(&[Opt::Existing, Opt::Missing]) {
        Some(Opt::Existing) => Existence::All,
        Some(_) => Existence::Any,
        None => Existence::AllButLast,
    };
    let style = args.last_of(&[Opt::Logical, Opt::Physical, Opt::Strip]);
    let by_text = |name: &[u8]| {
        let normal = path::normalize(&files.absolute(name)?);
        if style == Some(Opt::Logical) {
            return canonical::resolve(files, normal.as_bytes(), existence);
        }
        match (existence != Existence::Any).then(|| files.stat(name, Follow::Yes)) {
            Some(Err(error))
                if existence == Existence::All || error.errno() != Some(Errno::NotFound) =>
            {
                Err(error)
            }
            _ => Ok(normal),
        }
    };
    let real = |name: &[u8]| {
        let found = match style {
            Some(Opt::Logical | Opt::Strip) => by_text(name),
            _ => canonical::resolve(files, name, existence),
        };
        found.doing(|| quote_if_needed(name))
    };
    let base = args.value(Opt::RelativeBase).map(real).transpose()?;
    let from = args.value(Opt::RelativeTo).map(real).transpose()?.or_else(|| base.clone());
    let within = |path: &str| base.as_ref().is_none_or(|base| path::below(base, path).is_some());
    let end = if args.has(Opt::Zero) { 0 } else { b'\n' };
    let mut status = 0;
    for name in operands {
        match (real(name), &from) {
            (Ok(path), Some(from)) if within(from) && within(&path) => {
                ctx.stdout.line(canonical::relative(from, &path).as_bytes(), end)?;
            }
            (Ok(path), _) => ctx.stdout.line(path.as_bytes(), end)?,
            (Err(Error::File(_)), _) if args.has(Opt::Quiet) => status = 1,
            (Err(Error::File(error)), _) => ctx.fail(error)?,
            (Err(other), _) => return Err(other),
        }
    }
    Ok(status | ctx.status())
}
