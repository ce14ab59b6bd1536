//! `rmdir`.

use mirage_format::quote_always;
use mirage_runtime::{Command, Context, Cost, Errno, Files, Follow, Result};

use crate::files::names;
use crate::files::report::{Doing, for_each_operand};

mirage_runtime::flags!(Opt {
    IgnoreNonEmpty: "--ignore-fail-on-non-empty" => "pass over directories that are not empty",
    Parents: "-p, --parents" => "remove the directories in its path too",
    Verbose: "-v, --verbose" => "say what is tried",
});

pub(crate) static RMDIR: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("rmdir", "Remove empty directories.", "[OPTION]... DIRECTORY...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let parents = args.has(Opt::Parents);
    let verbose = args.has(Opt::Verbose);
    let lenient = args.has(Opt::IgnoreNonEmpty);
    for_each_operand(ctx, &args.operands(), |ctx, operand| {
        let above = names::ancestors(operand).rev().filter(|_| parents);
        for name in std::iter::once(operand).chain(above) {
            if verbose {
                writeln!(ctx.stdout, "rmdir: removing directory, {}", quote_always(name))?;
            }
            let kind = if name == operand { "" } else { "directory " };
            match remove(ctx.files, name) {
                Err(error) if lenient && error.errno() == Some(Errno::NotEmpty) => break,
                other => {
                    other.doing(|| format!("failed to remove {kind}{}", quote_always(name)))?
                }
            }
        }
        Ok(())
    })
}

fn remove(files: &Files, name: &[u8]) -> Result<()> {
    if !files.stat(names::trimmed(name), Follow::No)?.is_dir() {
        return Err(Errno::NotADirectory.into());
    }
    if names::base(name) == b"." {
        return Err(Errno::Invalid.into());
    }
    files.remove(name, false)
}
