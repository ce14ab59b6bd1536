//! `du`.

use std::collections::HashSet;

use jiff::Timestamp;
use mirage_format::{Base, parse_size, quote_always};
use mirage_runtime::{Args, Command, Context, Cost, Error, Result, Stat, lines};

use super::ls::time_formats;
use super::scale::Scale;
use crate::files::exclusion::Exclusions;
use crate::files::metadata::{self, BLOCKS, Clock};
use crate::files::report::{number, read_list};
use crate::files::traversal::{Descent, Links, Node, Reach, Step};

mirage_runtime::flags!(Opt {
    Null: "-0, --null" => "end each line with NUL",
    All: "-a, --all" => "list files too",
    Apparent: "--apparent-size" => "count lengths, not disk usage",
    BlockSize: "-B, --block-size=SIZE" => "show sizes in units of SIZE",
    Bytes: "-b, --bytes" => "the same as --apparent-size -B1",
    Total: "-c, --total" => "end with the total",
    FollowOperands: "-D, -H, --dereference-args" => "follow links that are operands",
    MaxDepth: "-d, --max-depth=N" => "list only N levels below each operand",
    FilesFrom: "--files0-from=FILE" => "read the operands, which end with NUL, from FILE",
    Human: "-h, --human-readable" => "show sizes like 1.5K and 23M",
    Inodes: "--inodes" => "count files, not bytes",
    Kibibytes: "-k" => "show KiB (the default)",
    Dereference: "-L, --dereference" => "follow every link",
    CountLinks: "-l, --count-links" => "count a file once for each of its names",
    Mebibytes: "-m" => "show MiB",
    NoDereference: "-P, --no-dereference" => "follow no links (the default)",
    Separate: "-S, --separate-dirs" => "leave subdirectories out of a directory's size",
    Si: "--si" => "like -h, in powers of 1000",
    Summarize: "-s, --summarize" => "list only the operands",
    Threshold: "-t, --threshold=SIZE" => "leave out what is smaller, or larger if SIZE is negative",
    Time: "--time[=WORD]" => "show the latest time of change",
    TimeStyle: "--time-style=STYLE" => "full-iso, long-iso, iso or +FORMAT",
    ExcludeFrom: "-X, --exclude-from=FILE" => "leave out what matches a pattern in FILE",
    Exclude: "--exclude=PATTERN" => "leave out what matches",
    OneMount: "-x, --one-file-system" => "do not go into other mounts",
});

pub(crate) static DU: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[BLOCKS],
    ..Command::new("du", "Add up the sizes of files.", "[OPTION]... [FILE]...", run)
};

#[derive(Clone, Copy, Default)]
struct Sum {
    amount: u64,
    latest: Option<Timestamp>,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.latest = self.latest.max(other.latest);
    }
}

struct Report {
    scale: Scale,
    wanted: std::ops::RangeInclusive<u64>,
    time: Option<(Clock, Vec<u8>)>,
    end: u8,
}

impl Report {
    fn new(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let mut scale = Scale::of(1024);
        for (flag, value) in args.flags() {
            scale = match flag {
                Opt::BlockSize => Scale::parse(value.unwrap_or_default())?,
                Opt::Bytes => Scale::of(1),
                Opt::Kibibytes => Scale::of(1 << 10),
                Opt::Mebibytes => Scale::of(1 << 20),
                Opt::Human => Scale::Human(Base::Binary),
                Opt::Si => Scale::Human(Base::Decimal),
                _ => continue,
            };
        }
        if args.has(Opt::Inodes) && !matches!(scale, Scale::Human(_)) {
            scale = Scale::of(1);
        }
        let threshold = args.value(Opt::Threshold).unwrap_or(b"0");
        let wanted = match threshold.strip_prefix(b"-") {
            Some(most) => parse_size(most).map(|most| 0..=most),
            None => parse_size(threshold).map(|least| least..=u64::MAX),
        };
        let wanted = wanted.map_err(|_| {
            Error::fatal(format!("invalid --threshold argument {}", quote_always(threshold)))
        })?;
        let style = args.value(Opt::TimeStyle).unwrap_or(b"long-iso");
        let format = time_formats(if style == b"iso" { b"+%F" } else { style })?.old;
        let time = args.has(Opt::Time).then(|| (Clock::new(ctx), format));
        let end = if args.has(Opt::Null) { 0 } else { b'\n' };
        Ok(Self { scale, wanted, time, end })
    }

    fn line(&self, ctx: &mut Context<'_>, sum: Sum, name: &[u8]) -> Result<()> {
        write!(ctx.stdout, "{}\t", self.scale.show(sum.amount))?;
        if let Some((clock, format)) = &self.time {
            ctx.stdout.line(&clock.show(format, sum.latest.unwrap_or_default())?, b'\t')?;
        }
        ctx.stdout.line(name, self.end)
    }
}

/// Adds up the operands, and prints the sums as it goes.
struct Counter {
    report: Report,
    reach: Reach,
    excluded: Exclusions,
    measure: fn(&Stat) -> u64,
    lists_files: bool,
    /// The deepest level that is listed.
    deepest: u32,
    /// Whether a directory's sum leaves out its subdirectories.
    separate: bool,
    /// Whether a file with several names counts only once.
    counts_once: bool,
    /// Whether even a file with one name may be met twice.
    may_repeat: bool,
    seen: HashSet<u64>,
    total: Sum,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut counter = Counter::new(ctx, &args)?;
    let listed;
    let mut operands = args.operands();
    if let Some(list) = args.value(Opt::FilesFrom) {
        listed = read_list(ctx, list)?;
        operands = lines(&listed, 0).collect();
    } else if operands.is_empty() {
        operands.push(b".");
    }
    counter.may_repeat |= operands.len() > 1;
    for name in operands {
        counter.count(ctx, name)?;
    }
    if args.has(Opt::Total) {
        counter.report.line(ctx, counter.total, b"total")?;
    }
    Ok(ctx.status())
}

fn deepest_level(args: &Args<Opt>) -> Result<u32> {
    let summarize = args.has(Opt::Summarize);
    let deepest = match args.value(Opt::MaxDepth) {
        Some(text) => number("invalid maximum depth", text)?,
        None if summarize => 0,
        None => u32::MAX,
    };
    if summarize && (args.has(Opt::All) || deepest > 0) {
        return Err(Error::fatal("cannot both summarize and show all entries"));
    }
    Ok(deepest)
}

impl Counter {
    fn new(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let report = Report::new(ctx, args)?;
        let deepest = deepest_level(args)?;
        let links = match args.last_of(&[Opt::FollowOperands, Opt::Dereference, Opt::NoDereference])
        {
            Some(Opt::FollowOperands) => Links::Operands,
            Some(Opt::Dereference) => Links::Always,
            _ => Links::Never,
        };
        let mut excluded = Exclusions::default();
        for pattern in args.values(Opt::Exclude) {
            excluded.add(pattern);
        }
        for list in args.values(Opt::ExcludeFrom) {
            excluded.add_from(ctx, list)?;
        }
        let measure: fn(&Stat) -> u64 = if args.has(Opt::Inodes) {
            |_| 1
        } else if args.has(Opt::Apparent) || args.has(Opt::Bytes) {
            metadata::size
        } else {
            metadata::usage
        };
        Ok(Self {
            report,
            reach: Reach { links, max_depth: None, one_mount: args.has(Opt::OneMount) },
            excluded,
            measure,
            lists_files: args.has(Opt::All),
            deepest,
            separate: args.has(Opt::Separate),
            counts_once: !args.has(Opt::CountLinks),
            may_repeat: links == Links::Always,
            seen: HashSet::new(),
            total: Sum::default(),
        })
    }

    fn count(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        let entry = self.reach.links.resolve(ctx.files, name);
        let subject = format!("cannot access {}", quote_always(name));
        let Some(entry) = ctx.attempt(subject, entry)? else { return Ok(()) };
        let mut descent = Descent::new(ctx.files, name, entry, self.reach);
        // The sum of each open directory, or `None` for one that is left out.
        let mut open: Vec<Option<Sum>> = Vec::new();
        while let Some(step) = descent.next()? {
            let (node, sum) = match step {
                Step::Enter(node) if node.stat.is_dir() => {
                    let sum = self.own_sum(&node);
                    if sum.is_none() {
                        descent.prune(&node);
                    }
                    open.push(sum);
                    continue;
                }
                Step::Enter(node) => {
                    let sum = self.own_sum(&node);
                    (node, sum)
                }
                Step::Leave(node) => (node, open.pop().flatten()),
                Step::Cycle(..) => continue,
                Step::Unreadable(path, error) => {
                    let path = quote_always(&path);
                    ctx.fail(error.about(format_args!("cannot read directory {path}")))?;
                    continue;
                }
            };
            let Some(sum) = sum else { continue };
            let stays_apart = self.separate && node.stat.is_dir();
            if !stays_apart && let Some(Some(above)) = open.last_mut() {
                above.add(sum);
            }
            if self.is_listed(&node, sum) {
                self.report.line(ctx, sum, &node.path)?;
            }
        }
        Ok(())
    }

    /// Counts a file without what it holds, unless it is excluded or has been counted already.
    fn own_sum(&mut self, node: &Node) -> Option<Sum> {
        let stat = &node.stat;
        if self.excluded.matches(&node.path) {
            return None;
        }
        let may_repeat = self.may_repeat || (stat.links > 1 && !stat.is_dir());
        if self.counts_once && may_repeat && stat.id != 0 && !self.seen.insert(stat.id) {
            return None;
        }
        let sum = Sum { amount: (self.measure)(stat), latest: stat.modified };
        self.total.add(sum);
        Some(sum)
    }

    fn is_listed(&self, node: &Node, sum: Sum) -> bool {
        let is_of_listed_kind = node.stat.is_dir() || self.lists_files || node.depth == 0;
        is_of_listed_kind && node.depth <= self.deepest && self.report.wanted.contains(&sum.amount)
    }
}
