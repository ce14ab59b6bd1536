//! `which`.

use mirage_runtime::{Command, Context, Cost, Follow, Result, flags};

flags!(Opt {
    All: "-a" => "print every match in PATH",
    Silent: "-s" => "print nothing",
});

pub(super) static WHICH: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    failure: 2,
    ..Command::new("which", "Print where a command is found.", "[-as] COMMAND...", which)
};

fn which(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let mut status = u8::from(args.operands().is_empty());
    for name in args.operands() {
        let mut paths = Vec::from_iter(cx.shell.locate(name)?);
        if args.has(Opt::All) && !name.contains(&b'/') {
            for directory in cx.shell.variable("PATH").unwrap_or_default().split(|&b| b == b':') {
                let path = [if directory.is_empty() { b"." } else { directory }, name].join(&b'/');
                let stat = cx.files.stat(&path, Follow::Yes);
                if stat.is_ok_and(|it| it.is_file() && it.mode & 0o111 != 0)
                    && !paths.contains(&path)
                {
                    paths.push(path);
                }
            }
        }
        status |= u8::from(paths.is_empty());
        if !args.has(Opt::Silent) {
            paths.iter().try_for_each(|path| cx.stdout.line(path, b'\n'))?;
        }
    }
    Ok(status)
}
