//! `pgrep` and `pkill`.

use bstr::ByteSlice;
use mirage_pattern::{Dialect, Extent, Regex, RegexOptions};
use mirage_runtime::{
    Args, Command, Context, Cost, Error, FlagSet, ProcessInfo, Result, flags, is_suspending,
    signal_number,
};

use super::identity::is_the_user;
use super::ps::{OWN_PROCESSES, list_items, parse_ids};
use super::ps_columns::short_name;

/// Defines the flags that choose processes, along with a command's own.
macro_rules! flags_with_criteria {
    ($name:ident { $($own:tt)* }) => {
        flags!($name {
            Full: "-f, --full" => "match the whole command line, and not only the name",
            Exact: "-x, --exact" => "match all of the name or the command line",
            IgnoreCase: "-i, --ignore-case" => "match letters in either case",
            Newest: "-n, --newest" => "only the match that started last",
            Oldest: "-o, --oldest" => "only the match that started first",
            Parent: "-P, --parent=PID,..." => "only the children of these processes",
            User: "-u, -U, --euid, --uid=USER,..." => "only the processes of these users",
            Count: "-c, --count" => "print how many match",
            $($own)*
        });

        impl $name {
            fn criteria(args: &Args<Self>) -> Result<Criteria> {
                Ok(Criteria {
                    pattern: pattern(args, args.has(Self::Exact), args.has(Self::IgnoreCase))?,
                    matches_command_line: args.has(Self::Full),
                    parents: args.value(Self::Parent).map(parse_ids).transpose()?,
                    has_the_user: args.value(Self::User).map(has_the_user).transpose()?,
                    only: match args.last_of(&[Self::Newest, Self::Oldest]) {
                        Some(Self::Newest) => Some(Only::Newest),
                        Some(_) => Some(Only::Oldest),
                        None => None,
                    },
                    is_inverted: false,
                })
            }
        }
    };
}

flags_with_criteria!(GrepOpt {
    Name: "-l, --list-name" => "also print the name",
    CommandLine: "-a, --list-full" => "also print the command line",
    Delimiter: "-d, --delimiter=TEXT" => "put this between the matches, and not a newline",
    Invert: "-v, --inverse" => "choose the processes that do not match",
});

flags_with_criteria!(KillOpt {
    Signal: "--signal=SIGNAL" => "the signal to send, in place of TERM; also -SIGNAL",
    Echo: "-e, --echo" => "print what is killed",
});

pub(super) static PGREP: Command = Command {
    cost: Cost::Cheap,
    flags: GrepOpt::FLAGS,
    failure: 2,
    differences: &[OWN_PROCESSES],
    ..Command::new("pgrep", "Find processes by name.", "[OPTION]... [PATTERN]", pgrep)
};

pub(super) static PKILL: Command = Command {
    cost: Cost::Cheap,
    flags: KillOpt::FLAGS,
    failure: 2,
    differences: &[OWN_PROCESSES, "The signals that suspend a process are refused."],
    ..Command::new("pkill", "Signal processes by name.", "[-SIGNAL] [OPTION]... [PATTERN]", pkill)
};

#[derive(Clone, Copy)]
enum Only {
    Newest,
    Oldest,
}

/// What a process must be like. What is `None` was not asked for.
struct Criteria {
    pattern: Option<Regex>,
    matches_command_line: bool,
    parents: Option<Vec<u32>>,
    has_the_user: Option<bool>,
    only: Option<Only>,
    is_inverted: bool,
}

fn pattern<F: FlagSet>(args: &Args<F>, is_exact: bool, ignore_case: bool) -> Result<Option<Regex>> {
    let text = match args.operands()[..] {
        [] => return Ok(None),
        [text] => text,
        _ => return Err(Error::fatal("only one pattern can be provided")),
    };
    let mut options = RegexOptions { ignore_case, ..Dialect::Extended.into() };
    if is_exact {
        options.extent = Extent::Whole;
    }
    match Regex::new(text, options) {
        Ok(regex) => Ok(Some(regex)),
        Err(error) => Err(Error::fatal(format!("regex error: {error}"))),
    }
}

/// Whether a list of users has the one user. Any other name is an error, but another number is not.
pub(super) fn has_the_user(list: &[u8]) -> Result<bool> {
    let mut is_listed = false;
    for name in list_items(list) {
        if is_the_user(name) {
            is_listed = true;
        } else if !name.iter().all(u8::is_ascii_digit) {
            return Err(Error::fatal(format!("invalid user name: {}", name.as_bstr())));
        }
    }
    Ok(is_listed)
}

impl Criteria {
    fn matches(&self, process: &ProcessInfo) -> Result<bool> {
        let has_other_parent =
            self.parents.as_ref().is_some_and(|parents| !parents.contains(&process.parent_id));
        if has_other_parent || self.has_the_user == Some(false) {
            return Ok(false);
        }
        let Some(pattern) = &self.pattern else { return Ok(true) };
        let text =
            if self.matches_command_line { &process.command_line } else { short_name(process) };
        pattern.is_match(text).map_err(Error::fatal)
    }

    fn select(&self, cx: &Context<'_>) -> Result<Vec<ProcessInfo>> {
        if self.pattern.is_none()
            && self.parents.is_none()
            && self.has_the_user.is_none()
            && self.only.is_none()
        {
            return Err(Error::fatal("no matching criteria specified"));
        }
        let mut found = Vec::new();
        for process in cx.shell.processes()? {
            if !process.is_caller && self.matches(&process)? != self.is_inverted {
                found.push(process);
            }
        }
        match self.only {
            Some(Only::Oldest) => found.truncate(1),
            Some(Only::Newest) => found = Vec::from_iter(found.pop()),
            None => {}
        }
        Ok(found)
    }
}

fn pgrep(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<GrepOpt>()?;
    let criteria = Criteria { is_inverted: args.has(GrepOpt::Invert), ..GrepOpt::criteria(&args)? };
    let found = criteria.select(cx)?;
    if args.has(GrepOpt::Count) {
        writeln!(cx.stdout, "{}", found.len())?;
        return Ok(found.is_empty().into());
    }
    let delimiter = args.value(GrepOpt::Delimiter).unwrap_or(b"\n");
    for (index, process) in found.iter().enumerate() {
        write!(cx.stdout, "{}", process.id)?;
        if args.has(GrepOpt::CommandLine) {
            write!(cx.stdout, " {}", process.command_line.as_bstr())?;
        } else if args.has(GrepOpt::Name) {
            write!(cx.stdout, " {}", short_name(process).as_bstr())?;
        }
        cx.stdout.put(if index + 1 < found.len() { delimiter } else { b"\n" })?;
    }
    Ok(found.is_empty().into())
}

/// Rewrites the first `-SIGNAL` as `--signal=SIGNAL`.
fn spell_out_signal(words: &mut [Vec<u8>]) {
    for word in words.iter_mut().take_while(|word| *word != b"--") {
        if let Some(name) = word.strip_prefix(b"-")
            && signal_number(name).is_some()
        {
            *word = [b"--signal=", name].concat();
            return;
        }
    }
}

fn pkill(cx: &mut Context<'_>) -> Result<u8> {
    spell_out_signal(&mut cx.args);
    let args = cx.parse::<KillOpt>()?;
    let name = args.value(KillOpt::Signal).unwrap_or(b"TERM");
    let Some(signal) = signal_number(name) else {
        return Err(Error::fatal(format!("Unknown signal \"{}\"", name.as_bstr())));
    };
    if is_suspending(signal) {
        return Err(Error::fatal(format!("{}: suspending a job is not supported", name.as_bstr())));
    }
    // All are chosen and counted first, since a signal to a job also ends what the job has started.
    let found = KillOpt::criteria(&args)?.select(cx)?;
    for process in &found {
        if cx.shell.send_signal(process.id, signal) && args.has(KillOpt::Echo) {
            writeln!(cx.stdout, "{} killed (pid {})", short_name(process).as_bstr(), process.id)?;
        }
    }
    if args.has(KillOpt::Count) {
        writeln!(cx.stdout, "{}", found.len())?;
    }
    Ok(found.is_empty().into())
}
