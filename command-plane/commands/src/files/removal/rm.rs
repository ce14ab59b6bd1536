//! `rm`. A tree goes in one call, unless each file must be announced or confirmed.

use mirage_format::quote_always;
use mirage_runtime::{Command, Context, Cost, Entry, Errno, Error, Follow, Mutation, Result};

use crate::files::batch::Batch;
use crate::files::lookup::Lookup;
use crate::files::metadata::kind_name;
use crate::files::names;
use crate::files::report::{Doing, confirm, refuse, settle};
use crate::files::traversal::{Descent, Node, Reach, Step};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    Force: "-f, --force" => "never ask, and pass over files that do not exist",
    Interactive: "-i; --interactive[=WHEN]" => "ask before each removal; WHEN is never, once or always",
    Once: "-I" => "ask once before removing a tree or more than three files",
    OneMount: "--one-file-system" => "do not go into other mounts",
    NoPreserveRoot: "--no-preserve-root" => "do not refuse to remove /",
    PreserveRoot: "--preserve-root" => "refuse to remove / (the default)",
    Recursive: "-r, -R, --recursive" => "remove directories and all they hold",
    Directory: "-d, --dir" => "remove empty directories",
    Verbose: "-v, --verbose" => "say what is removed",
});

pub(crate) static RM: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[
        "Without -v or -i, a failure inside a tree is reported for the tree as a whole.",
    ],
    ..Command::new("rm", "Remove files and directories.", "[OPTION]... FILE...", run)
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ask {
    #[default]
    Never,
    Once,
    Always,
}

#[derive(Default)]
struct Remover {
    ask: Ask,
    force: bool,
    recursive: bool,
    directories: bool,
    verbose: bool,
    one_mount: bool,
    root_too: bool,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    use Ask::{Always, Never, Once};
    let args = ctx.parse::<Opt>()?;
    let mut rm = Remover::default();
    for (flag, value) in args.flags() {
        match flag {
            Opt::Force => (rm.ask, rm.force) = (Never, true),
            Opt::Once => (rm.ask, rm.force) = (Once, false),
            Opt::Interactive => {
                let words = [
                    ("never", Never),
                    ("no", Never),
                    ("none", Never),
                    ("once", Once),
                    ("always", Always),
                    ("yes", Always),
                ];
                rm.ask = choice("--interactive", value.unwrap_or(b"always"), &words)?;
                rm.force &= rm.ask == Never;
            }
            Opt::OneMount => rm.one_mount = true,
            Opt::NoPreserveRoot | Opt::PreserveRoot => rm.root_too = flag == Opt::NoPreserveRoot,
            Opt::Recursive => rm.recursive = true,
            Opt::Directory => rm.directories = true,
            Opt::Verbose => rm.verbose = true,
        }
    }
    let operands = args.operands();
    let count = operands.len();
    if count == 0 && rm.force {
        return Ok(0);
    }
    if rm.ask == Once && count > if rm.recursive { 0 } else { 3 } {
        let plural = if count == 1 { "" } else { "s" };
        let how = if rm.recursive { " recursively" } else { "" };
        if !confirm(ctx, format!("remove {count} argument{plural}{how}"))? {
            return Ok(0);
        }
    }
    if operands.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    let mut batch = Batch::default();
    let is_silent = rm.ask != Always && !rm.verbose;
    for name in operands {
        match lookup.take(name) {
            Some(_) if is_silent => {
                let path = ctx.files.changeable(name)?;
                let remove = Mutation::Remove { path, recursive: false, version: None };
                batch.add(ctx.files, remove, name)?;
            }
            listed => {
                rm.finish(ctx, &mut batch)?;
                let entry = match listed {
                    Some(entry) => Ok(entry),
                    None => ctx.files.resolve(name, Follow::No),
                };
                let removed = rm.operand(ctx, name, entry);
                settle(ctx, removed)?;
            }
        }
    }
    rm.finish(ctx, &mut batch)?;
    Ok(ctx.status())
}

fn removing(name: &[u8]) -> impl FnOnce() -> String {
    move || format!("cannot remove {}", quote_always(name))
}

impl Remover {
    fn finish(&self, ctx: &mut Context<'_>, batch: &mut Batch<&[u8]>) -> Result<()> {
        for (name, error) in batch.finish(ctx.files)? {
            if !(self.force && error.is_absent()) {
                ctx.fail(error.about(removing(name)()))?;
            }
        }
        Ok(())
    }

    fn operand(&self, ctx: &mut Context<'_>, name: &[u8], entry: Result<Entry>) -> Result<()> {
        let entry = match entry {
            Err(Error::File(error)) if self.force && error.is_absent() => return Ok(()),
            other => other.doing(removing(name))?,
        };
        if entry.stat.is_dir() {
            if !self.recursive && !self.directories {
                return Err(Errno::IsADirectory.into()).doing(removing(name));
            }
            if matches!(names::base(name), b"." | b"..") {
                let name = quote_always(name);
                return refuse(format!(
                    "refusing to remove '.' or '..' directory: skipping {name}"
                ));
            }
            if self.recursive && entry.path == "/" && !self.root_too {
                return refuse("it is dangerous to operate recursively on '/'");
            }
            if self.recursive && (self.verbose || self.one_mount || self.ask == Ask::Always) {
                return self.tree(ctx, name, entry);
            }
        }
        let node = Node { path: name.to_vec(), depth: 0, stat: entry.stat, link: None };
        self.remove(ctx, &node, self.recursive)
    }

    fn tree(&self, ctx: &mut Context<'_>, name: &[u8], entry: Entry) -> Result<()> {
        let reach = Reach { one_mount: self.one_mount, ..Reach::default() };
        let mut descent = Descent::new(ctx.files, name, entry, reach);
        // The directories that are open down to this depth still hold something, and so stay.
        let mut kept = 0;
        while let Some(step) = descent.next()? {
            let (node, result) = match step {
                Step::Enter(node) if node.stat.is_dir() => {
                    if self.ask == Ask::Always
                        && !descent.is_empty(&node).unwrap_or(false)
                        && !confirm(
                            ctx,
                            format!("descend into directory {}", quote_always(&node.path)),
                        )?
                    {
                        descent.prune(&node);
                        kept = node.depth + 1;
                    }
                    continue;
                }
                Step::Leave(node) if node.depth < kept => {
                    kept = node.depth;
                    continue;
                }
                Step::Enter(node) | Step::Leave(node) | Step::Cycle(node, _) => {
                    let result = self.remove(ctx, &node, false);
                    (node, result)
                }
                Step::Unreadable(path, error) => {
                    ctx.fail(error.about(removing(&path)()))?;
                    continue;
                }
            };
            if result.is_err() {
                kept = node.depth;
            }
            settle(ctx, result)?;
        }
        Ok(())
    }

    fn remove(&self, ctx: &mut Context<'_>, node: &Node, recursive: bool) -> Result<()> {
        let Node { path, stat, .. } = node;
        if self.ask == Ask::Always
            && !confirm(ctx, format!("remove {} {}", kind_name(stat), quote_always(path)))?
        {
            return Ok(());
        }
        match ctx.files.remove(path, recursive) {
            Err(Error::File(error)) if self.force && error.is_absent() => return Ok(()),
            other => other.doing(removing(path))?,
        }
        if self.verbose {
            let kind = if stat.is_dir() { "directory " } else { "" };
            writeln!(ctx.stdout, "removed {kind}{}", quote_always(path))?;
        }
        Ok(())
    }
}
