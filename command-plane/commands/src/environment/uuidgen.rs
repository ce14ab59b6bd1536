//! `uuidgen`.

use mirage_runtime::{Command, Context, Cost, Result, flags};

use super::identity::refuse_extra;

flags!(Opt { Random: "-r, --random" => "make a random one, as is always done" });

pub(super) static UUIDGEN: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: &["There are no ids from a time or a name."],
    ..Command::new("uuidgen", "Print a new random UUID.", "[OPTION]", run)
};

fn run(cx: &mut Context<'_>) -> Result<u8> {
    refuse_extra(&cx.parse::<Opt>()?.operands())?;
    writeln!(cx.stdout, "{}", uuid::Uuid::new_v4())?;
    Ok(0)
}
