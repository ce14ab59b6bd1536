//! `mktemp`.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{
    Args, Command, Context, Cost, CreateOptions, Errno, Error, Files, Follow, Result,
};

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

/// A path with a run of X's, which random characters replace.
struct Template {
    prefix: Vec<u8>,
    random_length: usize,
    suffix: Vec<u8>,
}

impl Template {
    fn parse(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let operands = args.operands();
        let text = match operands[..] {
            [] => b"tmp.XXXXXXXXXX",
            [text] => text,
            _ => return Err(Error::fatal("too many templates")),
        };
        let bad = |why: &str| Err(Error::fatal(format!("{why} in template {}", quote_value(text))));
        let (stem, suffix) = text.split_at(text.rfind_byte(b'X').map_or(0, |last| last + 1));
        if args.has(Opt::Suffix) && !suffix.is_empty() {
            return bad("with --suffix, nothing may follow the X's");
        }
        let suffix = args.value(Opt::Suffix).unwrap_or(suffix);
        let random_length = stem.iter().rev().take_while(|&&byte| byte == b'X').count();
        if random_length < 3 {
            return bad("too few X's");
        }
        if suffix.contains(&b'/') || (args.has(Opt::Temporary) && stem.contains(&b'/')) {
            return bad("a directory separator is out of place");
        }
        let mut prefix = stem.to_vec();
        if operands.is_empty() || args.has(Opt::Parent) || args.has(Opt::Temporary) {
            if stem.starts_with(b"/") {
                return bad("with --tmpdir, there may be no absolute path");
            }
            prefix = names::join(&temporary_directory(ctx, args), stem);
        }
        prefix.truncate(prefix.len() - random_length);
        Ok(Self { prefix, random_length, suffix: suffix.to_vec() })
    }

    /// The path with a byte from `next` in the place of each X.
    fn fill(&self, next: impl FnMut() -> u8) -> Vec<u8> {
        let middle: Vec<u8> = std::iter::repeat_with(next).take(self.random_length).collect();
        [&self.prefix[..], &middle, &self.suffix].concat()
    }
}

fn temporary_directory(ctx: &Context<'_>, args: &Args<Opt>) -> Vec<u8> {
    let from_flag = args.value(Opt::Parent).unwrap_or_default().to_vec();
    let from_variable = ctx.shell.variable("TMPDIR").unwrap_or_default();
    let choices = if args.has(Opt::Temporary) {
        [from_variable, from_flag]
    } else {
        [from_flag, from_variable]
    };
    choices.into_iter().find(|path| !path.is_empty()).unwrap_or_else(|| b"/tmp".to_vec())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let template = Template::parse(ctx, &args)?;
    match claim_any(ctx.files, &args, &template) {
        Ok(name) => {
            ctx.stdout.line(&name, b'\n')?;
            Ok(0)
        }
        Err(Error::File(_)) if args.has(Opt::Quiet) => Ok(1),
        Err(error) => {
            let kind = if args.has(Opt::Directory) { "directory" } else { "file" };
            let template = quote_value(&template.fill(|| b'X'));
            Err(error.about(format_args!("failed to create {kind} via template {template}")))
        }
    }
}

/// Tries random names until one is free.
fn claim_any(files: &Files, args: &Args<Opt>, template: &Template) -> Result<Vec<u8>> {
    for _ in 0..TRIES {
        let name = template.fill(|| fastrand::alphanumeric() as u8);
        match claim(files, args, &name) {
            Ok(()) => return Ok(name),
            Err(error) if error.errno() == Some(Errno::Exists) => {}
            Err(error) => return Err(error),
        }
    }
    Err(Errno::Exists.into())
}

/// Makes the file, or fails with `EEXIST` if its name is taken.
fn claim(files: &Files, args: &Args<Opt>, name: &[u8]) -> Result<()> {
    if args.has(Opt::DryRun) {
        return match files.find(name, Follow::No)? {
            Some(_) => Err(Errno::Exists.into()),
            None => Ok(()),
        };
    }
    if args.has(Opt::Directory) {
        return files.mkdir(name, Some(0o700 & !files.umask), false);
    }
    let mode = Some(0o600 & !files.umask);
    files.create(name, CreateOptions { mode, exclusive: true, ..Default::default() })?.close()
}
