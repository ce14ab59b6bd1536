//! `mktemp`.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Cost, CreateOptions, Errno, Error, Follow, Output, Result};

use crate::files::names;

mirage_runtime::flags!(Opt {
    Directory: "-d, --directory" => "make a directory",
    DryRun: "-u, --dry-run" => "only print a name",
    Quiet: "-q, --quiet" => "do not report a failure to make it",
    Suffix: "--suffix=SUFFIX" => "add SUFFIX to the name",
    Parent: "-p DIR; --tmpdir[=DIR]" => "make it in DIR, or else in $TMPDIR or /tmp",
    Temporary: "-t" => "make it in $TMPDIR, or else in the directory of -p or /tmp",
});

pub(crate) static MKTEMP: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new(
        "mktemp",
        "Make a file with a new name, and print the name.",
        "[OPTION]... [TEMPLATE]",
        run,
    )
};

/// With three random characters, this many clashes in a row mean that the directory is all but full.
const TRIES: u32 = 200;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    let template = match operands[..] {
        [] => b"tmp.XXXXXXXXXX",
        [template] => template,
        _ => return Err(Error::fatal("too many templates")),
    };
    let bad = |why: &str| Err(Error::fatal(format!("{why} in template {}", quote_value(template))));
    let (stem, suffix) = template.split_at(template.rfind_byte(b'X').map_or(0, |last| last + 1));
    if args.has(Opt::Suffix) && !suffix.is_empty() {
        return bad("with --suffix, nothing may follow the X's");
    }
    let suffix = args.value(Opt::Suffix).unwrap_or(suffix);
    let count = stem.iter().rev().take_while(|&&byte| byte == b'X').count();
    if count < 3 {
        return bad("too few X's");
    }
    if suffix.contains(&b'/') || (args.has(Opt::Temporary) && stem.contains(&b'/')) {
        return bad("a directory separator is out of place");
    }
    let mut prefix = stem[..stem.len() - count].to_vec();
    if operands.is_empty() || args.has(Opt::Parent) || args.has(Opt::Temporary) {
        if prefix.starts_with(b"/") {
            return bad("with --tmpdir, there may be no absolute path");
        }
        let mut places = [args.value(Opt::Parent).map(Vec::from), ctx.shell.variable("TMPDIR")];
        if args.has(Opt::Temporary) {
            places.reverse();
        }
        let place = places.into_iter().flatten().find(|place| !place.is_empty());
        prefix = names::join(place.as_deref().unwrap_or(b"/tmp"), stem);
        prefix.truncate(prefix.len() - count);
    }
    let files = ctx.files;
    let mut failure = Error::from(Errno::Exists);
    for _ in 0..TRIES {
        let random: Vec<u8> = (0..count).map(|_| fastrand::alphanumeric() as u8).collect();
        let name = [&prefix, &random, suffix].concat();
        let made = if args.has(Opt::DryRun) {
            files
                .find(&name, Follow::No)
                .and_then(|found| found.map_or(Ok(()), |_| Err(Errno::Exists.into())))
        } else if args.has(Opt::Directory) {
            files.mkdir(&name, Some(0o700 & !files.umask), false)
        } else {
            let options = CreateOptions {
                mode: Some(0o600 & !files.umask),
                exclusive: true,
                ..Default::default()
            };
            files.create(&name, options).and_then(Output::close)
        };
        match made {
            Ok(()) => return ctx.stdout.line(&name, b'\n').map(|()| 0),
            Err(error) => failure = error,
        }
        if failure.errno() != Some(Errno::Exists) {
            break;
        }
    }
    if args.has(Opt::Quiet) && failure.errno().is_some() {
        return Ok(1);
    }
    let kind = if args.has(Opt::Directory) { "directory" } else { "file" };
    let template = quote_value(&[&prefix, &b"X".repeat(count), suffix].concat());
    Err(failure.about(format_args!("failed to create {kind} via template {template}")))
}
