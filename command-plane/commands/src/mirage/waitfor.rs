//! `waitfor`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Cost, Error, Result, path};

mirage_runtime::flags!(WaitforOpt {});

pub(super) static WAITFOR: Command = Command {
    cost: Cost::Cheap,
    differences: &[
        "`timeout` limits the wait. A file is there as soon as its writer has opened it.",
    ],
    ..Command::new(
        "waitfor",
        "Wait until each path exists, staged or in its source.",
        "PATH...",
        waitfor,
    )
};

fn waitfor(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<WaitforOpt>()?;
    let names = args.operands();
    if names.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    for name in names {
        let about_name = |error: Error| error.about(name.as_bstr());
        let absolute = ctx.files.absolute(name).map_err(about_name)?;
        ctx.files.system().wait_for(&path::normalize(&absolute)).map_err(about_name)?;
    }
    Ok(0)
}
