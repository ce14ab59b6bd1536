//! The flags of `tree`.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Args, Context, Error, Result};

use crate::files::metadata::Clock;
use crate::files::names;
use crate::files::report::number;
use crate::files::traversal::{Links, Node, Reach};
use crate::text::values::choice;

mirage_runtime::flags!(pub(super) Opt {
    All: "-a" => "show names that start with a dot",
    Directories: "-d" => "list only directories",
    FollowLinks: "-l" => "follow links to directories",
    FullPath: "-f" => "show each file's whole path",
    OneMount: "-x" => "do not go into other mounts",
    Level: "-L LEVEL" => "go only this many levels down",
    Pattern: "-P PATTERN" => "list only files that match; | separates patterns",
    Ignore: "-I PATTERN" => "leave out what matches",
    IgnoreCase: "--ignore-case" => "match patterns in either case",
    Prune: "--prune" => "leave out directories that hold nothing",
    NoReport: "--noreport" => "do not end with the counts",
    Charset: "--charset=NAME" => "draw with ASCII unless NAME is UTF-8",
    FileLimit: "--filelimit=N" => "do not open directories with more than N entries",
    Quote: "-Q" => "put names in double quotes",
    Raw: "-N" => "show unprintable characters as they are",
    Permissions: "-p" => "show modes",
    User: "-u" => "show owners",
    Group: "-g" => "show groups",
    Size: "-s" => "show sizes",
    Human: "-h" => "show sizes like 1.5K and 23M",
    Si: "--si" => "the same, in powers of 1000",
    Du: "--du" => "a directory's size includes what it holds",
    Date: "-D" => "show times of change",
    TimeFormat: "--timefmt=FORMAT" => "show them in this format",
    Classify: "-F" => "mark kinds with one of */|",
    ByVersion: "-v" => "sort numbers in names by value",
    ByTime: "-t, -c" => "oldest first",
    Unsorted: "-U" => "keep the source's order",
    Reverse: "-r" => "reverse the order",
    DirectoriesFirst: "--dirsfirst" => "put directories before files",
    FilesFirst: "--filesfirst" => "put files before directories",
    Sort: "--sort=WORD" => "name, version, size or mtime",
    NoIndent: "-i" => "draw no lines",
    NoColor: "-n" => "use no color (the default)",
    Json: "-J" => "print JSON",
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    None,
    Name,
    Version,
    Size,
    Time,
}

const SORTS: [(&str, Sort); 5] = [
    ("name", Sort::Name),
    ("version", Sort::Version),
    ("size", Sort::Size),
    ("mtime", Sort::Time),
    ("ctime", Sort::Time),
];

/// The pieces from which the lines before a name are drawn.
pub(super) struct Lines {
    /// Before an entry that has more after it.
    pub entry: &'static str,
    pub last_entry: &'static str,
    /// Before what lies below an entry that has more after it.
    pub below_entry: &'static str,
    pub below_last_entry: &'static str,
}

const UNICODE_LINES: Lines = Lines {
    entry: "├── ",
    last_entry: "└── ",
    below_entry: "│\u{a0}\u{a0} ",
    below_last_entry: "    ",
};
const ASCII_LINES: Lines =
    Lines { entry: "|-- ", last_entry: "`-- ", below_entry: "|   ", below_last_entry: "    " };
const NO_LINES: Lines = Lines { entry: "", last_entry: "", below_entry: "", below_last_entry: "" };

struct Pattern {
    wildcard: Wildcard,
    only_directories: bool,
}

pub(super) struct Settings<'a> {
    pub args: &'a Args<Opt>,
    pub clock: Clock,
    pub reach: Reach,
    pub sort: Sort,
    pub lines: Lines,
    /// A directory with more entries is not opened.
    pub entry_limit: usize,
    wanted: Vec<Pattern>,
    ignored: Vec<Pattern>,
}

impl<'a> Settings<'a> {
    pub fn new(ctx: &Context<'_>, args: &'a Args<Opt>) -> Result<Self> {
        let max_depth = match args.value(Opt::Level) {
            Some(text) => Some(number("invalid level", text)?),
            None => None,
        };
        if max_depth == Some(0) {
            return Err(Error::fatal("Invalid level, must be greater than 0."));
        }
        let links = if args.has(Opt::FollowLinks) { Links::Always } else { Links::Operands };
        let sort = sort(args)?;
        let entry_limit = match args.value(Opt::FileLimit) {
            Some(text) => number("invalid limit", text)?,
            None => usize::MAX,
        };
        Ok(Self {
            args,
            clock: Clock::new(ctx),
            reach: Reach { links, max_depth, one_mount: args.has(Opt::OneMount) },
            sort,
            lines: lines(args),
            entry_limit,
            wanted: patterns(args, Opt::Pattern),
            ignored: patterns(args, Opt::Ignore),
        })
    }

    pub fn has(&self, flag: Opt) -> bool {
        self.args.has(flag)
    }

    /// Whether sizes are shown with a unit.
    pub fn is_human(&self) -> bool {
        self.has(Opt::Human) || self.has(Opt::Si)
    }

    /// Whether a file is listed. A link to a directory counts as a directory.
    pub fn shows(&self, node: &Node, is_directory: bool) -> bool {
        let is_hidden = names::base(&node.path).starts_with(b".") && !self.has(Opt::All);
        if is_hidden || is_matched(&self.ignored, node) {
            return false;
        }
        if is_directory {
            return true;
        }
        !self.has(Opt::Directories) && (self.wanted.is_empty() || is_matched(&self.wanted, node))
    }
}

fn sort(args: &Args<Opt>) -> Result<Sort> {
    if let Some(word) = args.value(Opt::Sort) {
        return choice("--sort", word, &SORTS);
    }
    Ok(match args.last_of(&[Opt::ByVersion, Opt::ByTime, Opt::Unsorted]) {
        Some(Opt::ByVersion) => Sort::Version,
        Some(Opt::ByTime) => Sort::Time,
        Some(_) => Sort::None,
        None => Sort::Name,
    })
}

fn lines(args: &Args<Opt>) -> Lines {
    if args.has(Opt::NoIndent) {
        return NO_LINES;
    }
    match args.value(Opt::Charset).map(<[u8]>::to_ascii_lowercase).as_deref() {
        None | Some(b"utf-8" | b"utf8") => UNICODE_LINES,
        Some(_) => ASCII_LINES,
    }
}

fn patterns(args: &Args<Opt>, flag: Opt) -> Vec<Pattern> {
    let options = WildcardOptions { ignore_case: args.has(Opt::IgnoreCase), ..Default::default() };
    let pattern = |text: &[u8]| Pattern {
        wildcard: Wildcard::new(names::trimmed(text), options),
        only_directories: text.ends_with(b"/"),
    };
    args.values(flag).flat_map(|list| list.split_str("|")).map(pattern).collect()
}

fn is_matched(patterns: &[Pattern], node: &Node) -> bool {
    patterns.iter().any(|Pattern { wildcard, only_directories }| {
        let applies = node.stat.is_dir() || !only_directories;
        applies && (wildcard.is_match(names::base(&node.path)) || wildcard.is_match(&node.path))
    })
}
