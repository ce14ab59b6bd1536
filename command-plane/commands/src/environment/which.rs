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

/// Adds the executable files called `name` in each directory of `PATH`.
fn add_all_on_path(cx: &Context<'_>, name: &[u8], paths: &mut Vec<Vec<u8>>) {
    for directory in cx.shell.variable("PATH").unwrap_or_default().split(|&byte| byte == b':') {
        let path = [if directory.is_empty() { b"." } else { directory }, name].join(&b'/');
        let stat = cx.files.stat(&path, Follow::Yes);
        let is_executable = stat.is_ok_and(|stat| stat.is_file() && stat.mode & 0o111 != 0);
        if is_executable && !paths.contains(&path) {
            paths.push(path);
        }
    }
}

fn which(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let mut has_found_all = !args.operands().is_empty();
    for name in args.operands() {
        let mut paths = Vec::from_iter(cx.shell.locate(name)?);
        if args.has(Opt::All) && !name.contains(&b'/') {
            add_all_on_path(cx, name, &mut paths);
        }
        has_found_all &= !paths.is_empty();
        if !args.has(Opt::Silent) {
            for path in paths {
                cx.stdout.line(&path, b'\n')?;
            }
        }
    }
    Ok(if has_found_all { 0 } else { 1 })
}
