//! `rm`. A tree goes in one call, unless each file must be announced or confirmed.

use mirage_format::quote_always;
use mirage_runtime::{Args, Command, Context, Cost, Entry, Errno, Error, Follow, Mutation, Result};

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

const ASK_WORDS: [(&str, Ask); 6] = [
    ("never", Ask::Never),
    ("no", Ask::Never),
    ("none", Ask::Never),
    ("once", Ask::Once),
    ("always", Ask::Always),
    ("yes", Ask::Always),
];

/// `-I` asks before removing more operands than this.
const FEW: usize = 3;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let remover = Remover::new(&args)?;
    let operands = args.operands();
    if operands.is_empty() {
        return if remover.force { Ok(0) } else { Err(Error::fatal("missing operand")) };
    }
    if !remover.confirm_all(ctx, operands.len())? {
        return Ok(0);
    }
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    let mut batch = Batch::default();
    let is_silent = remover.ask != Ask::Always && !remover.verbose;
    for name in operands {
        let listed = lookup.take(name);
        if listed.is_some() && is_silent {
            let path = ctx.files.changeable(name)?;
            batch.add(
                ctx.files,
                Mutation::Remove { path, recursive: false, version: None },
                name,
            )?;
            continue;
        }
        remover.finish(ctx, &mut batch)?;
        let entry = match listed {
            Some(entry) => Ok(entry),
            None => ctx.files.resolve(name, Follow::No),
        };
        let removed = remover.operand(ctx, name, entry);
        settle(ctx, removed)?;
    }
    remover.finish(ctx, &mut batch)?;
    Ok(ctx.status())
}

fn removing(name: &[u8]) -> impl FnOnce() -> String {
    move || format!("cannot remove {}", quote_always(name))
}

impl Remover {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let mut remover = Self::default();
        for (flag, value) in args.flags() {
            match flag {
                Opt::Force => {
                    remover.ask = Ask::Never;
                    remover.force = true;
                }
                Opt::Once => {
                    remover.ask = Ask::Once;
                    remover.force = false;
                }
                Opt::Interactive => {
                    remover.ask = choice("--interactive", value.unwrap_or(b"always"), &ASK_WORDS)?;
                    if remover.ask != Ask::Never {
                        remover.force = false;
                    }
                }
                Opt::OneMount => remover.one_mount = true,
                Opt::NoPreserveRoot => remover.root_too = true,
                Opt::PreserveRoot => remover.root_too = false,
                Opt::Recursive => remover.recursive = true,
                Opt::Directory => remover.directories = true,
                Opt::Verbose => remover.verbose = true,
            }
        }
        Ok(remover)
    }

    /// Asks the one question of `-I`, if it is due.
    fn confirm_all(&self, ctx: &mut Context<'_>, count: usize) -> Result<bool> {
        if self.ask != Ask::Once || (!self.recursive && count <= FEW) {
            return Ok(true);
        }
        let plural = if count == 1 { "" } else { "s" };
        let how = if self.recursive { " recursively" } else { "" };
        confirm(ctx, format!("remove {count} argument{plural}{how}"))
    }

    fn confirm_descent(
        &self,
        ctx: &mut Context<'_>,
        descent: &mut Descent<'_>,
        node: &Node,
    ) -> Result<bool> {
        if self.ask != Ask::Always || descent.is_empty(node).unwrap_or(false) {
            return Ok(true);
        }
        confirm(ctx, format!("descend into directory {}", quote_always(&node.path)))
    }

    /// Makes the removals that wait, and reports their failures.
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
                    if !self.confirm_descent(ctx, &mut descent, &node)? {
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
