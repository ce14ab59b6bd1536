//! `du`.

use std::collections::HashSet;

use jiff::Timestamp;
use mirage_format::{Base, parse_size, quote_always, quote_if_needed};
use mirage_runtime::{Args, Command, Context, Cost, Error, Result, lines};

use super::ls::time_formats;
use super::scale::Scale;
use crate::files::exclusion::Exclusions;
use crate::files::metadata::{self, BLOCKS, Clock};
use crate::files::report::number;
use crate::files::traversal::{Descent, Links, Reach, Step};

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
        *self = Self {
            amount: self.amount.saturating_add(other.amount),
            latest: self.latest.max(other.latest),
        };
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
        let [format, _] = time_formats(if style == b"iso" { b"+%F" } else { style })?;
        let time = args.has(Opt::Time).then(|| (Clock::new(ctx), format));
        Ok(Self { scale, wanted, time, end: if args.has(Opt::Null) { 0 } else { b'\n' } })
    }

    fn line(&self, ctx: &mut Context<'_>, sum: Sum, name: &[u8]) -> Result<()> {
        write!(ctx.stdout, "{}\t", self.scale.show(sum.amount))?;
        if let Some((clock, format)) = &self.time {
            ctx.stdout.line(&clock.show(format, sum.latest.unwrap_or_default())?, b'\t')?;
        }
        ctx.stdout.line(name, self.end)
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let report = Report::new(ctx, &args)?;
    let all = args.has(Opt::All);
    let summarize = args.has(Opt::Summarize);
    let deepest =
        args.value(Opt::MaxDepth).map(|text| number("invalid maximum depth", text)).transpose()?;
    if summarize && (all || deepest > Some(0)) {
        return Err(Error::fatal("cannot both summarize and show all entries"));
    }
    let deepest = deepest.unwrap_or(if summarize { 0 } else { u32::MAX });
    let links = match args.last_of(&[Opt::FollowOperands, Opt::Dereference, Opt::NoDereference]) {
        Some(Opt::FollowOperands) => Links::Operands,
        Some(Opt::Dereference) => Links::Always,
        _ => Links::Never,
    };
    let reach = Reach { links, max_depth: None, one_mount: args.has(Opt::OneMount) };
    let mut excluded = Exclusions::default();
    args.values(Opt::Exclude).for_each(|pattern| excluded.add(pattern));
    args.values(Opt::ExcludeFrom).try_for_each(|list| excluded.add_from(ctx, list))?;
    let listed = args.value(Opt::FilesFrom).map(|list| {
        ctx.input(list)
            .and_then(|mut input| input.read_all())
            .map_err(|error| error.about(quote_if_needed(list)))
    });
    let listed = listed.transpose()?;
    let operands = match (&listed, args.operands()) {
        (Some(listed), _) => lines(listed, 0).collect(),
        (None, operands) if operands.is_empty() => vec![&b"."[..]],
        (None, operands) => operands,
    };
    let measure = match args.has(Opt::Apparent) || args.has(Opt::Bytes) {
        _ if args.has(Opt::Inodes) => |_: &_| 1,
        true => metadata::size,
        false => metadata::usage,
    };
    let once = !args.has(Opt::CountLinks);
    let separate = args.has(Opt::Separate);
    let may_repeat = operands.len() > 1 || links == Links::Always;
    let mut seen = HashSet::new();
    let mut total = Sum::default();
    for name in operands {
        let entry = links.resolve(ctx.files, name);
        let Some(entry) =
            ctx.attempt(format_args!("cannot access {}", quote_always(name)), entry)?
        else {
            continue;
        };
        let mut descent = Descent::new(ctx.files, name, entry, reach);
        // The sum of each open directory, or `None` for one that is left out.
        let mut open: Vec<Option<Sum>> = Vec::new();
        while let Some(step) = descent.next()? {
            let (node, sum) = match step {
                Step::Enter(node) => {
                    let stat = &node.stat;
                    let tracked =
                        once && stat.id != 0 && (may_repeat || (stat.links > 1 && !stat.is_dir()));
                    let counts =
                        !excluded.matches(&node.path) && (!tracked || seen.insert(stat.id));
                    let sum = counts.then(|| Sum { amount: measure(stat), latest: stat.modified });
                    total.add(sum.unwrap_or_default());
                    if stat.is_dir() {
                        if !counts {
                            descent.prune(&node);
                        }
                        open.push(sum);
                        continue;
                    }
                    (node, sum)
                }
                Step::Leave(node) => (node, open.pop().flatten()),
                Step::Cycle(..) => continue,
                Step::Unreadable(path, error) => {
                    ctx.fail(
                        error.about(format_args!("cannot read directory {}", quote_always(&path))),
                    )?;
                    continue;
                }
            };
            let (Some(sum), is_dir) = (sum, node.stat.is_dir()) else { continue };
            if let Some(Some(above)) = open.last_mut().filter(|_| !(separate && is_dir)) {
                above.add(sum);
            }
            if (is_dir || all || node.depth == 0)
                && node.depth <= deepest
                && report.wanted.contains(&sum.amount)
            {
                report.line(ctx, sum, &node.path)?;
            }
        }
    }
    if args.has(Opt::Total) {
        report.line(ctx, total, b"total")?;
    }
    Ok(ctx.status())
}
