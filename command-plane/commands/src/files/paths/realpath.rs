//! `realpath`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Cost, Errno, Error, Files, Follow, Result, path};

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

/// Resolves `..` by the text of the path, and only then follows links.
fn resolve_logically(files: &Files, name: &[u8], existence: Existence) -> Result<String> {
    let normal = path::normalize(&files.absolute(name)?);
    canonical::resolve(files, normal.as_bytes(), existence)
}

/// Resolves `..` by the text of the path, and leaves links as they are.
fn normalize(files: &Files, name: &[u8], existence: Existence) -> Result<String> {
    let normal = path::normalize(&files.absolute(name)?);
    if existence != Existence::Any
        && let Err(error) = files.stat(name, Follow::Yes)
    {
        let may_be_missing = existence == Existence::AllButLast;
        if !(may_be_missing && error.errno() == Some(Errno::NotFound)) {
            return Err(error);
        }
    }
    Ok(normal)
}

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
    let real = |name: &[u8]| {
        let found = match style {
            Some(Opt::Logical) => resolve_logically(files, name, existence),
            Some(Opt::Strip) => normalize(files, name, existence),
            _ => canonical::resolve(files, name, existence),
        };
        found.doing(|| quote_if_needed(name))
    };
    let base = match args.value(Opt::RelativeBase) {
        Some(name) => Some(real(name)?),
        None => None,
    };
    let from = match args.value(Opt::RelativeTo) {
        Some(name) => Some(real(name)?),
        None => base.clone(),
    };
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
