//! `mkdir`.

use mirage_format::{ModeChange, quote_always, quote_value};
use mirage_runtime::{Command, Context, Cost, Errno, Error, Follow, Mutation, Result};

use crate::files::batch::Batch;
use crate::files::names;
use crate::files::report::{Doing, for_each_operand, settle};

mirage_runtime::flags!(Opt {
    Mode: "-m, --mode=MODE" => "give it this mode, as chmod takes it",
    Parents: "-p, --parents" => "make the directories above it too; it may exist already",
    Verbose: "-v, --verbose" => "say what is made",
});

pub(crate) static MKDIR: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("mkdir", "Make directories.", "[OPTION]... DIRECTORY...", run)
};

/// The mode that the value of a `--mode` flag makes of `start`.
pub(in crate::files) fn mode_from(
    text: &[u8],
    start: u32,
    is_directory: bool,
    umask: u32,
) -> Result<u32> {
    let Some(change) = ModeChange::parse(text) else {
        return Err(Error::fatal(format!("invalid mode {}", quote_value(text))));
    };
    Ok(change.apply(start, is_directory, umask))
}

/// Makes a directory and those above it. With `saying`, each new one is announced in those words.
pub(in crate::files) fn make_path(
    ctx: &mut Context<'_>,
    path: &[u8],
    mode: Option<u32>,
    saying: Option<&str>,
) -> Result<()> {
    if mode.is_none() && saying.is_none() && ctx.files.mkdir(path, None, true).is_ok() {
        return Ok(());
    }
    // One at a time, so that a message can name the one that is in the way.
    let above = names::ancestors(path).map(|name| (name, None));
    for (name, mode) in above.chain([(path, mode)]) {
        match ctx.files.find(name, Follow::Yes) {
            Ok(Some(stat)) if stat.is_dir() => {}
            Ok(Some(_)) if name != path => {
                return Err(Errno::NotADirectory.into()).doing(creating(name));
            }
            _ => make(ctx, name, mode, saying)?,
        }
    }
    Ok(())
}

fn creating(name: &[u8]) -> impl FnOnce() -> String {
    move || format!("cannot create directory {}", quote_value(name))
}

fn make(ctx: &mut Context<'_>, name: &[u8], mode: Option<u32>, saying: Option<&str>) -> Result<()> {
    ctx.files.mkdir(name, mode, false).doing(creating(name))?;
    let Some(words) = saying else { return Ok(()) };
    writeln!(ctx.stdout, "{}: {words} {}", ctx.command.name, quote_always(name))
}

/// Makes many directories in few calls.
fn make_together(
    ctx: &mut Context<'_>,
    names: &[&[u8]],
    paths: Vec<String>,
    parents: bool,
) -> Result<u8> {
    let mode = 0o777 & !ctx.files.umask;
    let mut batch = Batch::default();
    for (&name, path) in names.iter().zip(paths) {
        batch.add(ctx.files, Mutation::Mkdir { path, mode, parents }, name)?;
    }
    if parents {
        for (name, _) in batch.finish(ctx.files)? {
            let made = make_path(ctx, name, None, None);
            settle(ctx, made)?;
        }
    }
    batch.report(ctx, |name| creating(name)())?;
    Ok(ctx.status())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mode = match args.value(Opt::Mode) {
        Some(text) => Some(mode_from(text, 0o777, true, ctx.files.umask)?),
        None => None,
    };
    let saying = args.has(Opt::Verbose).then_some("created directory");
    let parents = args.has(Opt::Parents);
    let names = args.operands();
    if names.len() > 1 && mode.is_none() && saying.is_none() {
        let paths: Result<Vec<_>> = names.iter().map(|name| ctx.files.changeable(name)).collect();
        if let Ok(paths) = paths {
            return make_together(ctx, &names, paths, parents);
        }
    }
    for_each_operand(ctx, &names, |ctx, name| {
        if parents { make_path(ctx, name, mode, saying) } else { make(ctx, name, mode, saying) }
    })
}
