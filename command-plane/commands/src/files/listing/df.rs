//! `df`. Sources do not say how much room they have, so it shows what limits a script: the quota.

use bstr::ByteSlice;
use mirage_format::{Base, human_size, quote_if_needed};
use mirage_runtime::{Command, Context, Cost, Error, Follow, Result};
use mirage_types::{ChangeKind, Mode};

use super::scale::Scale;
use crate::files::metadata::{mount_of, source_kind};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    All: "-a, --all" => "list every mount (the default)",
    BlockSize: "-B, --block-size=SIZE" => "show sizes in units of SIZE",
    Human: "-h, --human-readable" => "show sizes like 1.5K and 23M",
    Si: "-H, --si" => "the same, in powers of 1000",
    Kibibytes: "-k" => "show KiB (the default)",
    Mebibytes: "-m" => "show MiB",
    Output: "--output[=FIELDS]" => "choose from source, fstype, size, used, avail, pcent and target",
    Portable: "-P, --portability" => "use POSIX's headings",
    Type: "-t, --type=KIND" => "list only sources of this kind",
    PrintType: "-T, --print-type" => "show the kind of each source",
    ExcludeType: "-x, --exclude-type=KIND" => "leave out sources of this kind",
});

pub(crate) static DF: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[
        "The size is the workspace's quota, which all mounts share, and the use is the unsynced bytes.",
    ],
    ..Command::new("df", "Show how much may still be written.", "[OPTION]... [FILE]...", run)
};

/// Each field's name and least width. The numbers, in the middle, are aligned on the right.
const FIELDS: [(&str, usize); 7] = [
    ("source", 14),
    ("fstype", 4),
    ("size", 5),
    ("used", 5),
    ("avail", 5),
    ("pcent", 4),
    ("target", 0),
];

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let scale = match args.last_of(&[
        Opt::BlockSize,
        Opt::Human,
        Opt::Si,
        Opt::Kibibytes,
        Opt::Mebibytes,
    ]) {
        Some(Opt::BlockSize) => Scale::parse(args.value(Opt::BlockSize).unwrap_or_default())?,
        Some(Opt::Human) => Scale::Human(Base::Binary),
        Some(Opt::Si) => Scale::Human(Base::Decimal),
        Some(Opt::Mebibytes) => Scale::of(1 << 20),
        _ => Scale::of(1 << 10),
    };
    let shown: Vec<usize> = match args.value(Opt::Output) {
        Some(list) => {
            let choices: Vec<_> = FIELDS.iter().map(|field| field.0).zip(0..).collect();
            list.split_str(",")
                .map(|word| choice("--output", word, &choices))
                .collect::<Result<_>>()?
        }
        None => (0..FIELDS.len())
            .filter(|&at| at != 1 || args.has(Opt::PrintType) || args.has(Opt::Output))
            .collect(),
    };
    let files = ctx.files;
    let portable = args.has(Opt::Portable);
    let info = files.system().info();
    let mut mounts: Vec<_> = info.mounts.iter().filter(|_| args.operands().is_empty()).collect();
    for name in args.operands() {
        let entry = ctx.attempt(quote_if_needed(name), files.resolve(name, Follow::Yes))?;
        // The directories above the mounts belong to the workspace, as `/tmp` does.
        let mount = entry
            .and_then(|entry| mount_of(files, &entry.path).or_else(|| mount_of(files, "/tmp")));
        mounts.extend(mount.map(|(_, mount)| mount));
    }
    mounts.retain(|mount| {
        let is_named = |flag| args.values(flag).any(|kind| kind == source_kind(mount).as_bytes());
        !is_named(Opt::ExcludeType) && (!args.has(Opt::Type) || is_named(Opt::Type))
    });
    if mounts.is_empty() {
        return if ctx.status() == 0 {
            Err(Error::fatal("no file systems processed"))
        } else {
            Ok(1)
        };
    }
    let changes = files.system().status(Vec::new())?;
    let used: u64 = changes
        .iter()
        .filter(|change| change.change != ChangeKind::Deleted)
        .map(|change| change.size)
        .sum();
    let (size, free, share) = match &scale {
        Scale::Human(_) => ("Size".to_owned(), "Avail", "Use%"),
        Scale::Blocks(bytes, _) if portable => (format!("{bytes}-blocks"), "Available", "Capacity"),
        Scale::Blocks(bytes, _) => {
            let unit = human_size(*bytes, Base::Binary).replace(".0", "");
            let free = if args.has(Opt::Output) { "Avail" } else { "Available" };
            (format!("{unit}{}-blocks", if *bytes < 1024 { "B" } else { "" }), free, "Use%")
        }
    };
    let mut rows =
        vec![["Filesystem", "Type", &size, "Used", free, share, "Mounted on"].map(String::from)];
    for mount in mounts {
        let free = if mount.mode == Mode::Read { 0 } else { info.quota.saturating_sub(used) };
        let [size, taken, free] = [info.quota, used, free].map(|bytes| scale.show(bytes));
        let share = format!("{}%", used.saturating_mul(100).div_ceil(info.quota.max(1)));
        rows.push([
            mount.source.clone(),
            source_kind(mount).into(),
            size,
            taken,
            free,
            share,
            mount.prefix.clone(),
        ]);
    }
    for row in &rows {
        let cells = shown.iter().map(|&at| {
            let width =
                rows.iter().map(|row| row[at].chars().count()).fold(FIELDS[at].1, usize::max);
            if (2..6).contains(&at) {
                format!("{:>width$}", row[at])
            } else {
                format!("{:width$}", row[at])
            }
        });
        writeln!(ctx.stdout, "{}", cells.collect::<Vec<_>>().join(" ").trim_end())?;
    }
    Ok(ctx.status())
}
