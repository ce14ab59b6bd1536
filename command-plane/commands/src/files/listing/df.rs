//! `df`. Sources do not say how much room they have, so it shows what limits a script: the quota.

use bstr::ByteSlice;
use mirage_format::{Base, human_size, quote_if_needed};
use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, Result};
use mirage_types::MountInfo;

use super::scale::Scale;
use super::space::{NO_INODES, SHARED_QUOTA, Space, storage_of};
use crate::files::metadata::source_kind;
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    All: "-a, --all" => "list every mount (the default)",
    BlockSize: "-B, --block-size=SIZE" => "show sizes in units of SIZE",
    Human: "-h, --human-readable" => "show sizes like 1.5K and 23M",
    Si: "-H, --si" => "the same, in powers of 1000",
    Inodes: "-i, --inodes" => "show inodes instead of sizes",
    Kibibytes: "-k" => "show KiB (the default)",
    Mebibytes: "-m" => "show MiB",
    Output: "--output[=FIELDS]" => "choose from source, fstype, size, used, avail, pcent, file, target, itotal and the like",
    Total: "--total" => "end with the total",
    Portable: "-P, --portability" => "use POSIX's headings",
    Type: "-t, --type=KIND" => "list only sources of this kind",
    PrintType: "-T, --print-type" => "show the kind of each source",
    ExcludeType: "-x, --exclude-type=KIND" => "leave out sources of this kind",
});

pub(crate) static DF: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[SHARED_QUOTA, "--total counts the quota once.", NO_INODES],
    ..Command::new("df", "Show how much may still be written.", "[OPTION]... [FILE]...", run)
};

/// A column of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Source,
    Kind,
    Inodes,
    InodesUsed,
    InodesFree,
    InodesPercent,
    Size,
    Used,
    Available,
    Percent,
    File,
    Target,
}

/// The names that `--output` takes, in the order in which it shows all of them.
const FIELDS: [(&str, Field); 12] = [
    ("source", Field::Source),
    ("fstype", Field::Kind),
    ("itotal", Field::Inodes),
    ("iused", Field::InodesUsed),
    ("iavail", Field::InodesFree),
    ("ipcent", Field::InodesPercent),
    ("size", Field::Size),
    ("used", Field::Used),
    ("avail", Field::Available),
    ("pcent", Field::Percent),
    ("file", Field::File),
    ("target", Field::Target),
];

impl Field {
    fn least_width(self) -> usize {
        match self {
            Self::Source => 14,
            Self::Kind | Self::Percent | Self::InodesPercent => 4,
            Self::File | Self::Target => 0,
            _ => 5,
        }
    }

    fn is_number(self) -> bool {
        !matches!(self, Self::Source | Self::Kind | Self::File | Self::Target)
    }
}

/// A mount to show, and the operand that led to it.
struct Selected<'a> {
    mount: &'a MountInfo,
    operand: &'a [u8],
}

/// A line of the table.
struct Row<'a> {
    source: &'a str,
    kind: &'a str,
    available: u64,
    file: &'a [u8],
    target: &'a str,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let scale = scale(&args)?;
    let fields = fields(&args)?;
    let selected = select(ctx, &args)?;
    if selected.is_empty() {
        return match ctx.status() {
            0 => Err(Error::fatal("no file systems processed")),
            failure => Ok(failure),
        };
    }
    let space = Space::measure(ctx.files)?;
    let mut rows = Vec::new();
    for Selected { mount, operand } in selected {
        rows.push(Row {
            source: &mount.source,
            kind: source_kind(mount),
            available: space.available(mount),
            file: operand,
            target: &mount.prefix,
        });
    }
    if args.has(Opt::Total) {
        let available = rows.iter().map(|row| row.available).max().unwrap_or(0);
        let target = if fields.contains(&Field::Source) { "-" } else { "total" };
        rows.push(Row { source: "total", kind: "-", available, file: b"-", target });
    }
    let mut columns = Vec::new();
    for field in fields {
        let mut cells = vec![heading(field, &scale, &args)];
        cells.extend(rows.iter().map(|row| cell(field, row, space, &scale)));
        columns.push(aligned(field, &cells));
    }
    for line in 0..=rows.len() {
        let cells: Vec<_> = columns.iter().map(|column| column[line].as_str()).collect();
        writeln!(ctx.stdout, "{}", cells.join(" ").trim_end())?;
    }
    Ok(ctx.status())
}

fn scale(args: &Args<Opt>) -> Result<Scale> {
    let rivals = [Opt::BlockSize, Opt::Human, Opt::Si, Opt::Kibibytes, Opt::Mebibytes];
    Ok(match args.last_of(&rivals) {
        Some(Opt::BlockSize) => Scale::parse(args.value(Opt::BlockSize).unwrap_or_default())?,
        Some(Opt::Human) => Scale::Human(Base::Binary),
        Some(Opt::Si) => Scale::Human(Base::Decimal),
        Some(Opt::Mebibytes) => Scale::of(1 << 20),
        _ => Scale::of(1 << 10),
    })
}

fn fields(args: &Args<Opt>) -> Result<Vec<Field>> {
    if args.has(Opt::Output) {
        return chosen_fields(args);
    }
    let mut fields = vec![Field::Source];
    if args.has(Opt::PrintType) {
        fields.push(Field::Kind);
    }
    if args.has(Opt::Inodes) {
        fields.extend([Field::Inodes, Field::InodesUsed, Field::InodesFree, Field::InodesPercent]);
    } else {
        fields.extend([Field::Size, Field::Used, Field::Available, Field::Percent]);
    }
    fields.push(Field::Target);
    Ok(fields)
}

fn chosen_fields(args: &Args<Opt>) -> Result<Vec<Field>> {
    for (flag, name) in [(Opt::Inodes, "-i"), (Opt::Portable, "-P"), (Opt::PrintType, "-T")] {
        if args.has(flag) {
            return Err(Error::fatal(format!(
                "options {name} and --output are mutually exclusive"
            )));
        }
    }
    let mut fields = Vec::new();
    for word in args.values(Opt::Output).flat_map(|list| list.split_str(",")) {
        let field = choice("--output", word, &FIELDS)?;
        if fields.contains(&field) {
            let word = word.as_bstr();
            return Err(Error::fatal(format!(
                "option --output: field ‘{word}’ used more than once"
            )));
        }
        fields.push(field);
    }
    if fields.is_empty() {
        fields.extend(FIELDS.map(|(_, field)| field));
    }
    Ok(fields)
}

/// The mounts of the operands, or else all mounts, less those that `-t` and `-x` rule out.
fn select<'a, 'c: 'a>(ctx: &mut Context<'c>, args: &'a Args<Opt>) -> Result<Vec<Selected<'a>>> {
    let files = ctx.files;
    let operands = args.operands();
    let mut selected = Vec::new();
    if operands.is_empty() {
        let mounts = &files.system().info().mounts;
        selected.extend(mounts.iter().map(|mount| Selected { mount, operand: b"-" }));
    }
    for operand in operands {
        let entry = files.resolve(operand, Follow::Yes);
        if let Some(entry) = ctx.attempt(quote_if_needed(operand), entry)?
            && let Some((_, mount)) = storage_of(files, &entry.path)
        {
            selected.push(Selected { mount, operand });
        }
    }
    selected.retain(|Selected { mount, .. }| {
        let is_named = |flag| args.values(flag).any(|kind| kind == source_kind(mount).as_bytes());
        !is_named(Opt::ExcludeType) && (!args.has(Opt::Type) || is_named(Opt::Type))
    });
    Ok(selected)
}

fn heading(field: Field, scale: &Scale, args: &Args<Opt>) -> String {
    let is_human = matches!(scale, Scale::Human(_));
    let portable = args.has(Opt::Portable) && !is_human;
    let text = match field {
        Field::Source => "Filesystem",
        Field::Kind => "Type",
        Field::Inodes => "Inodes",
        Field::InodesUsed => "IUsed",
        Field::InodesFree => "IFree",
        Field::InodesPercent => "IUse%",
        Field::Size => return size_heading(scale, portable),
        Field::Used => "Used",
        Field::Available if is_human || args.has(Opt::Output) => "Avail",
        Field::Available => "Available",
        Field::Percent if portable => "Capacity",
        Field::Percent => "Use%",
        Field::File => "File",
        Field::Target => "Mounted on",
    };
    text.to_owned()
}

fn size_heading(scale: &Scale, portable: bool) -> String {
    match *scale {
        Scale::Human(_) => "Size".to_owned(),
        Scale::Blocks(bytes, _) if portable => format!("{bytes}-blocks"),
        Scale::Blocks(bytes @ ..1024, _) => format!("{bytes}B-blocks"),
        Scale::Blocks(bytes, _) => {
            format!("{}-blocks", human_size(bytes, Base::Binary).replace(".0", ""))
        }
    }
}

fn cell(field: Field, row: &Row<'_>, space: Space, scale: &Scale) -> String {
    match field {
        Field::Source => row.source.to_owned(),
        Field::Kind => row.kind.to_owned(),
        Field::Inodes | Field::InodesUsed | Field::InodesFree => "0".to_owned(),
        Field::InodesPercent => "-".to_owned(),
        Field::Size => scale.show(space.size),
        Field::Used => scale.show(space.used),
        Field::Available => scale.show(row.available),
        Field::Percent => format!("{}%", space.percent_used()),
        Field::File => row.file.to_str_lossy().into_owned(),
        Field::Target => row.target.to_owned(),
    }
}

/// Pads the cells of one column to the same width.
fn aligned(field: Field, cells: &[String]) -> Vec<String> {
    let width = cells.iter().map(|cell| cell.chars().count()).fold(field.least_width(), usize::max);
    let pad = |cell: &String| {
        if field.is_number() { format!("{cell:>width$}") } else { format!("{cell:width$}") }
    };
    cells.iter().map(pad).collect()
}
