//! `unlink`.

use mirage_format::{quote_always, quote_value};
use mirage_runtime::{Command, Context, Cost, Errno, Error, Follow, Result};

use crate::files::report::{Doing, for_each_operand};

mirage_runtime::flags!(Opt {});

pub(crate) static UNLINK: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("unlink", "Remove one file.", "FILE", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    if let Some(extra) = operands.get(1) {
        return Err(Error::fatal(format!("extra operand {}", quote_value(extra))));
    }
    for_each_operand(ctx, &operands, |ctx, name| {
        unlink(ctx, name).doing(|| format!("cannot unlink {}", quote_always(name)))
    })
}

fn unlink(ctx: &Context<'_>, name: &[u8]) -> Result<()> {
    if ctx.files.stat(name, Follow::No)?.is_dir() {
        return Err(Errno::IsADirectory.into());
    }
    ctx.files.remove(name, false)
}
