//! `yes`.

use bytes::Bytes;
use mirage_runtime::{CHUNK, Command, Context, Cost, Result, flags};

flags!(Opt {});

pub(super) static YES: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("yes", "Print a line for ever.", "[TEXT]...", run)
};

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let words = args.operands();
    let mut line = if words.is_empty() { b"y".to_vec() } else { words.join(&b' ') };
    line.push(b'\n');
    let block = Bytes::from(line.repeat((CHUNK / line.len()).max(1)));
    loop {
        cx.stdout.send(block.clone())?;
    }
}
