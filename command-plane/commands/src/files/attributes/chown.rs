//! `chown` and `chgrp`.
//!
//! A workspace has one user and one group, who own every file. Giving a file to them succeeds if the
//! file exists, and changes nothing. Any other owner is refused.

use bstr::ByteSlice;
use mirage_format::{quote_always, quote_value};
use mirage_runtime::{Args, Command, Context, Cost, Entry, Error, Follow, Result};

use crate::files::lookup::Lookup;
use crate::files::metadata::{OWNER, OWNER_ID, is_owner};
use crate::files::report::Doing;
use crate::files::traversal::{Descent, Links, Reach, Step};

mirage_runtime::flags!(Opt {
    Changes: "-c, --changes" => "say what is changed",
    Silent: "-f, --silent, --quiet" => "do not report files that cannot be changed",
    Verbose: "-v, --verbose" => "say what is done to every file",
    Dereference: "--dereference" => "change what a link points to (the default)",
    NoDereference: "-h, --no-dereference" => "change a link, not what it points to",
    NoPreserveRoot: "--no-preserve-root" => "do not refuse to change all of / (the default)",
    PreserveRoot: "--preserve-root" => "refuse to change all of /",
    Reference: "--reference=FILE" => "use FILE's owner",
    Recursive: "-R, --recursive" => "change directories and all they hold",
    FollowOperands: "-H" => "with -R, follow links that are operands",
    FollowAll: "-L" => "with -R, follow every link",
    FollowNone: "-P" => "with -R, follow no links (the default)",
});

const ONLY_ROOT: &str =
    "There is one user and one group, root (0), who own every file. Any other is refused.";

pub(crate) static CHOWN: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[ONLY_ROOT],
    ..Command::new(
        "chown",
        "Give files to the script's user.",
        "[OPTION]... [OWNER][:[GROUP]] FILE...\n[OPTION]... --reference=RFILE FILE...",
        chown,
    )
};

pub(crate) static CHGRP: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[ONLY_ROOT],
    ..Command::new(
        "chgrp",
        "Give files to the script's group.",
        "[OPTION]... GROUP FILE...\n[OPTION]... --reference=RFILE FILE...",
        chgrp,
    )
};

/// Which owners the command was asked to set. It decides the wording of `--verbose`.
#[derive(Clone, Copy)]
enum Request {
    Nothing,
    User,
    Group,
    Both,
}

impl Request {
    /// Reads the `OWNER:GROUP` of `chown`.
    fn of_owners(word: &[u8]) -> Result<Self> {
        let Some((user, group)) = word.split_once_str(":") else {
            check_owner("user", word)?;
            return Ok(if word.is_empty() { Self::Nothing } else { Self::User });
        };
        check_owner("user", user)?;
        if user.is_empty() {
            return Self::of_group(group);
        }
        check_owner("group", group)?;
        Ok(Self::Both)
    }

    /// Reads the `GROUP` of `chgrp`.
    fn of_group(word: &[u8]) -> Result<Self> {
        check_owner("group", word)?;
        Ok(if word.is_empty() { Self::Nothing } else { Self::Group })
    }

    fn subject(self) -> &'static str {
        match self {
            Self::Group => "group",
            _ => "ownership",
        }
    }

    /// The owners after `preposition`, such as ` as root:root`.
    fn owners(self, preposition: &str) -> String {
        match self {
            Self::Nothing => String::new(),
            Self::User | Self::Group => format!(" {preposition} {OWNER}"),
            Self::Both => format!(" {preposition} {OWNER}:{OWNER}"),
        }
    }
}

fn check_owner(kind: &str, word: &[u8]) -> Result<()> {
    if word.is_empty() || is_owner(word) {
        return Ok(());
    }
    let word = quote_value(word);
    Err(Error::fatal(format!(
        "invalid {kind}: {word}: the only {kind} here is {OWNER} ({OWNER_ID})"
    )))
}

fn chown(ctx: &mut Context<'_>) -> Result<u8> {
    run(ctx, Request::of_owners, Request::Both)
}

fn chgrp(ctx: &mut Context<'_>) -> Result<u8> {
    run(ctx, Request::of_group, Request::Group)
}

fn run(
    ctx: &mut Context<'_>,
    parse: fn(&[u8]) -> Result<Request>,
    by_reference: Request,
) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    let (request, names) = match (args.value(Opt::Reference), &operands[..]) {
        (_, []) => return Err(Error::fatal("missing operand")),
        (Some(reference), names) => {
            let stat = ctx.files.stat(reference, Follow::Yes);
            stat.doing(|| format!("failed to get attributes of {}", quote_always(reference)))?;
            (by_reference, names)
        }
        (None, [only]) => {
            return Err(Error::fatal(format!("missing operand after {}", quote_value(only))));
        }
        (None, [owners, names @ ..]) => (parse(owners)?, names),
    };
    let mut checker = Checker::new(&args, request);
    let mut lookup = Lookup::new(ctx.files, names)?;
    for name in names {
        match lookup.resolve(ctx.files, name, checker.follow) {
            Ok(entry) => checker.operand(ctx, name, entry)?,
            Err(Error::File(error)) => checker.fail(ctx, "cannot access", name, error)?,
            Err(other) => return Err(other),
        }
    }
    Ok(checker.failed.into())
}

/// Checks that the files exist, and says that they keep their owners.
struct Checker {
    request: Request,
    follow: Follow,
    reach: Reach,
    guards_root: bool,
    verbose: bool,
    silent: bool,
    failed: bool,
}

impl Checker {
    fn new(args: &Args<Opt>, request: Request) -> Self {
        let recursive = args.has(Opt::Recursive);
        let links = match args.last_of(&[Opt::FollowOperands, Opt::FollowAll, Opt::FollowNone]) {
            Some(Opt::FollowOperands) => Links::Operands,
            Some(Opt::FollowAll) => Links::Always,
            _ => Links::Never,
        };
        let follows = if recursive {
            links != Links::Never
        } else {
            args.last_of(&[Opt::Dereference, Opt::NoDereference]) != Some(Opt::NoDereference)
        };
        let verbose = args.last_of(&[Opt::Changes, Opt::Verbose]) == Some(Opt::Verbose);
        // Nothing changes, so a tree is walked only if its files are to be named.
        let max_depth = if recursive && verbose { None } else { Some(0) };
        let root_rule = args.last_of(&[Opt::PreserveRoot, Opt::NoPreserveRoot]);
        Self {
            request,
            follow: if follows { Follow::Yes } else { Follow::No },
            reach: Reach { links, max_depth, one_mount: false },
            guards_root: recursive && root_rule == Some(Opt::PreserveRoot),
            verbose,
            silent: args.has(Opt::Silent),
            failed: false,
        }
    }

    fn operand(&mut self, ctx: &mut Context<'_>, name: &[u8], entry: Entry) -> Result<()> {
        if self.guards_root && entry.path == "/" {
            self.failed = true;
            return ctx.warn("it is dangerous to operate recursively on '/'");
        }
        let mut descent = Descent::new(ctx.files, name, entry, self.reach);
        while let Some(step) = descent.next()? {
            match step {
                // A directory is named after what it holds.
                Step::Enter(node) if node.stat.is_dir() => {}
                Step::Enter(node) | Step::Leave(node) | Step::Cycle(node, _) => {
                    self.announce(ctx, &node.path)?;
                }
                Step::Unreadable(path, error) => {
                    self.fail(ctx, "cannot read directory", &path, error)?;
                }
            }
        }
        Ok(())
    }

    fn announce(&self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        if !self.verbose {
            return Ok(());
        }
        let subject = self.request.subject();
        let owners = self.request.owners("as");
        writeln!(ctx.stdout, "{subject} of {} retained{owners}", quote_always(name))
    }

    fn fail(
        &mut self,
        ctx: &mut Context<'_>,
        doing: &str,
        name: &[u8],
        error: mirage_types::Error,
    ) -> Result<()> {
        self.failed = true;
        let name = quote_always(name);
        if !self.silent {
            ctx.warn(error.about(format_args!("{doing} {name}")))?;
        }
        if self.verbose {
            let subject = self.request.subject();
            let owners = self.request.owners("to");
            writeln!(ctx.stdout, "failed to change {subject} of {name}{owners}")?;
        }
        Ok(())
    }
}
