//! `chmod`.

use mirage_format::{ModeChange, mode_string, quote_always, quote_value};
use mirage_runtime::{
    Args, Attributes, Command, Context, Cost, Entry, Error, Follow, Kind, Mutation, Result,
};

use crate::files::batch::Batch;
use crate::files::lookup::Lookup;
use crate::files::report::{Doing, refuse, settle};
use crate::files::traversal::{Descent, Node, Reach, Step};

mirage_runtime::flags!(Opt {
    Changes: "-c, --changes" => "say what is changed",
    Silent: "-f, --silent, --quiet" => "do not report files that cannot be changed",
    Verbose: "-v, --verbose" => "say what is done to every file",
    NoPreserveRoot: "--no-preserve-root" => "do not refuse to change all of / (the default)",
    PreserveRoot: "--preserve-root" => "refuse to change all of /",
    Reference: "--reference=FILE" => "use FILE's mode",
    Recursive: "-R, --recursive" => "change directories and all they hold",
});

pub(crate) static CHMOD: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &["A source that keeps no modes, such as S3, loses them at a sync."],
    ..Command::new("chmod", "Change the modes of files.", "[OPTION]... MODE FILE...", run)
};

/// Which files are named on standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verbosity {
    None,
    Changed,
    All,
}

struct Changer {
    change: ModeChange,
    verbosity: Verbosity,
    /// The mode was like `-w`, from which a user may not expect the umask to shield any bits.
    dashed: bool,
    silent: bool,
    /// The changes that wait, each labelled with its quoted name.
    batch: Batch<String>,
    failed: bool,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let dashed = take_dashed_modes(&mut ctx.args);
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    let mut names = &operands[..];
    let mode = match (args.value(Opt::Reference), &dashed) {
        (Some(reference), _) => mode_of(ctx, reference)?,
        (None, Some(mode)) => mode.clone(),
        (None, None) => names.split_off_first().copied().unwrap_or_default().to_vec(),
    };
    if names.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let mut changer = Changer::new(&args, &mode, dashed.is_some())?;
    let recursive = args.has(Opt::Recursive);
    let guards_root =
        args.last_of(&[Opt::PreserveRoot, Opt::NoPreserveRoot]) == Some(Opt::PreserveRoot);
    let reach = Reach { max_depth: if recursive { None } else { Some(0) }, ..Reach::default() };
    let mut lookup = Lookup::new(ctx.files, names)?;
    for name in names {
        let entry = match lookup.take(name) {
            Some(entry) => Ok(entry),
            None => {
                changer.flush(ctx)?;
                ctx.files.resolve(name, Follow::Yes)
            }
        };
        match entry.doing(|| format!("cannot access {}", quote_always(name))) {
            Ok(entry) if recursive && guards_root && entry.path == "/" => {
                return refuse("it is dangerous to operate recursively on '/'");
            }
            Ok(entry) => changer.change_tree(ctx, name, entry, reach)?,
            Err(error) => changer.fail(ctx, error)?,
        }
    }
    changer.flush(ctx)?;
    Ok(changer.failed.into())
}

/// Takes out the arguments such as `-x`, which look like flags and are modes.
fn take_dashed_modes(args: &mut Vec<Vec<u8>>) -> Option<Vec<u8>> {
    let end = args.iter().position(|word| word == b"--").unwrap_or(args.len());
    let is_mode = |word: &mut Vec<u8>| match word[..] {
        [b'-', letter, ..] => b"rwxXstugoa,+=01234567".contains(&letter),
        _ => false,
    };
    let modes: Vec<_> = args.extract_if(..end, is_mode).collect();
    if modes.is_empty() { None } else { Some(modes.join(&b',')) }
}

/// The mode of the file `name`, as an operand would give it.
fn mode_of(ctx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let stat = ctx.files.stat(name, Follow::Yes);
    let stat = stat.doing(|| format!("failed to get attributes of {}", quote_always(name)))?;
    Ok(format!("={:o}", stat.mode).into_bytes())
}

fn changing(name: &str) -> String {
    format!("changing permissions of {name}")
}

/// Such as `0644 (rw-r--r--)`.
fn show(mode: u32) -> String {
    format!("{mode:04o} ({})", &mode_string('-', mode)[1..])
}

impl Changer {
    fn new(args: &Args<Opt>, mode: &[u8], dashed: bool) -> Result<Self> {
        let Some(change) = ModeChange::parse(mode) else {
            return Err(Error::fatal(format!("invalid mode: {}", quote_value(mode))));
        };
        let verbosity = match args.last_of(&[Opt::Changes, Opt::Verbose]) {
            Some(Opt::Verbose) => Verbosity::All,
            Some(_) => Verbosity::Changed,
            None => Verbosity::None,
        };
        let silent = args.has(Opt::Silent);
        Ok(Self { change, verbosity, dashed, silent, batch: Batch::default(), failed: false })
    }

    fn fail(&mut self, ctx: &mut Context<'_>, error: Error) -> Result<()> {
        self.failed = true;
        match error {
            Error::File(_) if self.silent => Ok(()),
            error => settle(ctx, Err(error)),
        }
    }

    /// Makes the changes that wait, and reports their failures.
    fn flush(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for (name, error) in self.batch.finish(ctx.files)? {
            self.fail(ctx, error.about(changing(&name)).into())?;
        }
        Ok(())
    }

    fn change_tree(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        entry: Entry,
        reach: Reach,
    ) -> Result<()> {
        let mut descent = Descent::new(ctx.files, name, entry, reach);
        while let Some(step) = descent.next()? {
            match step {
                Step::Enter(node) => {
                    if let Err(error) = self.change_one(ctx, &node) {
                        self.fail(ctx, error)?;
                    }
                }
                Step::Unreadable(path, error) => {
                    let subject = format!("cannot read directory {}", quote_always(&path));
                    self.fail(ctx, error.about(subject).into())?;
                }
                Step::Leave(_) | Step::Cycle(..) => {}
            }
        }
        Ok(())
    }

    fn change_one(&mut self, ctx: &mut Context<'_>, node: &Node) -> Result<()> {
        let Node { path, stat, depth, .. } = node;
        let name = quote_always(path);
        if stat.kind == Kind::Symlink {
            if self.verbosity == Verbosity::All {
                writeln!(ctx.stdout, "neither symbolic link {name} nor referent has been changed")?;
            }
            return Ok(());
        }
        let old = stat.mode;
        let new = self.change.apply(old, stat.is_dir(), ctx.files.umask);
        // An operand is always tried, so that a mount that is read-only says so.
        if new != old || *depth == 0 {
            let attributes = Attributes { mode: Some(new), ..Attributes::default() };
            let prints_nothing = self.verbosity == Verbosity::None && !self.dashed;
            if prints_nothing && let Ok(path) = ctx.files.changeable(path) {
                let change = Mutation::SetAttributes { path, follow: Follow::Yes, attributes };
                return self.batch.add(ctx.files, change, name);
            }
            ctx.files.set_attributes(path, Follow::Yes, attributes).doing(|| changing(&name))?;
        }
        if new != old && self.verbosity != Verbosity::None {
            writeln!(ctx.stdout, "mode of {name} changed from {} to {}", show(old), show(new))?;
        } else if self.verbosity == Verbosity::All {
            writeln!(ctx.stdout, "mode of {name} retained as {}", show(old))?;
        }
        let expected = self.change.apply(old, stat.is_dir(), 0);
        if self.dashed && new & !expected != 0 {
            let new = show(new);
            return refuse(format!("{name}: new permissions are {new}, not {}", show(expected)));
        }
        Ok(())
    }
}
