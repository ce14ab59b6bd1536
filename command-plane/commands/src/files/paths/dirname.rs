//! `dirname`.

use mirage_runtime::{Command, Context, Cost, Result};

use crate::files::names;
use crate::files::report::for_each_operand;

mirage_runtime::flags!(Opt {
    Zero: "-z, --zero" => "end each result with NUL",
});

pub(crate) static DIRNAME: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("dirname", "Print a path without its last name.", "[OPTION] NAME...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let end = if args.has(Opt::Zero) { 0 } else { b'\n' };
    for_each_operand(ctx, &args.operands(), |ctx, path| ctx.stdout.line(names::parent(path), end))
}
