//! `basename`.

use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Cost, Error, Order, Result};

use crate::files::names;
use crate::files::report::for_each_operand;

mirage_runtime::flags!(Opt {
    Multiple: "-a, --multiple" => "every operand is a NAME",
    Suffix: "-s, --suffix=SUFFIX" => "remove SUFFIX too; implies -a",
    Zero: "-z, --zero" => "end each result with NUL",
});

pub(crate) static BASENAME: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    order: Order::FlagsFirst,
    ..Command::new("basename", "Print a path's last name.", "NAME [SUFFIX]\nOPTION... NAME...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut operands = args.operands();
    let mut suffix = args.value(Opt::Suffix);
    if suffix.is_none() && !args.has(Opt::Multiple) && operands.len() > 1 {
        if let Some(extra) = operands.get(2) {
            return Err(Error::fatal(format!("extra operand {}", quote_value(extra))));
        }
        suffix = operands.pop();
    }
    let end = if args.has(Opt::Zero) { 0 } else { b'\n' };
    for_each_operand(ctx, &operands, |ctx, path| {
        let name = names::base(path);
        let stem = suffix.and_then(|suffix| name.strip_suffix(suffix));
        ctx.stdout.line(stem.filter(|stem| !stem.is_empty()).unwrap_or(name), end)
    })
}
