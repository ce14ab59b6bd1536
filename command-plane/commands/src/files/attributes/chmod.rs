//! `chmod`.

use mirage_format::{ModeChange, mode_string, quote_always, quote_value};
use mirage_runtime::{Attributes, Command, Context, Cost, Error, Follow, Kind, Mutation, Result};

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

struct Changer {
    change: ModeChange,
    report: Option<Opt>,
    /// The mode was like `-w`, from which a user may not expect the umask to shield any bits.
    dashed: bool,
}

/// Takes out the arguments such as `-x`, which look like flags and are modes.
fn dashed_modes(args: &mut Vec<Vec<u8>>) -> Option<Vec<u8>> {
    let end = args.iter().position(|word| word == b"--").unwrap_or(args.len());
    let is_mode = |word: &mut Vec<u8>| matches!(word[..], [b'-', letter, ..] if b"rwxXstugoa,+=01234567".contains(&letter));
    let modes: Vec<_> = args.extract_if(..end, is_mode).collect();
    (!modes.is_empty()).then(|| modes.join(&b','))
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let dashed = dashed_modes(&mut ctx.args);
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    let is_dashed = dashed.is_some();
    let mut names = &operands[..];
    let mode = match args.value(Opt::Reference) {
        Some(name) => {
            let stat = ctx.files.stat(name, Follow::Yes);
            let stat =
                stat.doing(|| format!("failed to get attributes of {}", quote_always(name)))?;
            format!("={:o}", stat.mode).into_bytes()
        }
        None => {
            dashed.or_else(|| names.split_off_first().map(|mode| mode.to_vec())).unwrap_or_default()
        }
    };
    if names.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let change = ModeChange::parse(&mode);
    let change =
        change.ok_or_else(|| Error::fatal(format!("invalid mode: {}", quote_value(&mode))))?;
    let changer =
        Changer { change, dashed: is_dashed, report: args.last_of(&[Opt::Changes, Opt::Verbose]) };
    let recursive = args.has(Opt::Recursive);
    let silent = args.has(Opt::Silent);
    let guards_root =
        args.last_of(&[Opt::PreserveRoot, Opt::NoPreserveRoot]) == Some(Opt::PreserveRoot);
    let mut failed = false;
    let mut outcome = |ctx: &mut Context<'_>, result: Result<()>| {
        failed |= result.is_err();
        if silent && matches!(result, Err(Error::File(_))) { Ok(()) } else { settle(ctx, result) }
    };
    let mut lookup = Lookup::new(ctx.files, names)?;
    let mut batch = Batch::default();
    for name in names {
        let entry = match lookup.take(name) {
            Some(entry) => Ok(entry),
            None => {
                for failure in failures_of(&mut batch, ctx)? {
                    outcome(ctx, failure)?;
                }
                ctx.files.resolve(name, Follow::Yes)
            }
        };
        let entry = match entry.doing(|| format!("cannot access {}", quote_always(name))) {
            Ok(entry) if recursive && guards_root && entry.path == "/" => {
                return refuse("it is dangerous to operate recursively on '/'");
            }
            Ok(entry) => entry,
            Err(error) => {
                outcome(ctx, Err(error))?;
                continue;
            }
        };
        let reach = Reach { max_depth: (!recursive).then_some(0), ..Reach::default() };
        let mut descent = Descent::new(ctx.files, name, entry, reach);
        while let Some(step) = descent.next()? {
            let result = match step {
                Step::Enter(node) => changer.apply(ctx, &node, &mut batch),
                Step::Unreadable(path, error) => Err(error
                    .about(format_args!("cannot read directory {}", quote_always(&path)))
                    .into()),
                Step::Leave(_) | Step::Cycle(..) => Ok(()),
            };
            outcome(ctx, result)?;
        }
    }
    for failure in failures_of(&mut batch, ctx)? {
        outcome(ctx, failure)?;
    }
    Ok(failed.into())
}

/// Makes the changes that wait, each labelled with its quoted name.
fn failures_of(batch: &mut Batch<String>, ctx: &Context<'_>) -> Result<Vec<Result<()>>> {
    let failures = batch.finish(ctx.files)?.into_iter();
    Ok(failures.map(|(name, error)| Err(error.into()).doing(|| changing(&name))).collect())
}

fn changing(name: &str) -> String {
    format!("changing permissions of {name}")
}

impl Changer {
    fn apply(&self, ctx: &mut Context<'_>, node: &Node, batch: &mut Batch<String>) -> Result<()> {
        let Node { path, stat, depth, .. } = node;
        let name = quote_always(path);
        let verbose = self.report == Some(Opt::Verbose);
        if stat.kind == Kind::Symlink {
            if verbose {
                writeln!(ctx.stdout, "neither symbolic link {name} nor referent has been changed")?;
            }
            return Ok(());
        }
        let old = stat.mode;
        let new = self.change.apply(stat.mode, stat.is_dir(), ctx.files.umask);
        // An operand is always tried, so that a mount that is read-only says so.
        if new != old || *depth == 0 {
            let attributes = Attributes { mode: Some(new), ..Attributes::default() };
            let is_silent = self.report.is_none() && !self.dashed;
            if is_silent && let Ok(path) = ctx.files.changeable(path) {
                let change = Mutation::SetAttributes { path, follow: Follow::Yes, attributes };
                return batch.add(ctx.files, change, name.to_string());
            }
            let set = ctx.files.set_attributes(path, Follow::Yes, attributes);
            set.doing(|| changing(&name.to_string()))?;
        }
        let show = |mode| format!("{mode:04o} ({})", &mode_string('-', mode)[1..]);
        match self.report {
            Some(_) if new != old => {
                writeln!(ctx.stdout, "mode of {name} changed from {} to {}", show(old), show(new))
            }
            _ if verbose => writeln!(ctx.stdout, "mode of {name} retained as {}", show(old)),
            _ => Ok(()),
        }?;
        let expected = self.change.apply(old, stat.is_dir(), 0);
        if self.dashed && new & !expected != 0 {
            return refuse(format!(
                "{name}: new permissions are {}, not {}",
                show(new),
                show(expected)
            ));
        }
        Ok(())
    }
}
