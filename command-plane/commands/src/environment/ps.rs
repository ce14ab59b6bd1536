//! `ps`.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::time_zone;
use mirage_runtime::{Args, Command, Context, Cost, Error, ProcessInfo, Result, flags};

use super::pgrep::has_the_user;
use super::ps_columns::{Column, Listing, short_name};

flags!(Opt {
    All: "-e, -A, -a, -x" => "every process (the default)",
    Id: "-p, -q, --pid=PID,..." => "these processes",
    Parent: "--ppid=PID,..." => "the children of these processes",
    Name: "-C NAME,..." => "the processes with these names",
    User: "-u, -U, --user=USER,..." => "the processes of these users",
    Full: "-f" => "also show the user, the parent, the start and the arguments",
    Format: "-o, --format=COLUMN,..." => "show these columns, each as NAME[:WIDTH][=HEADER]",
    Sort: "--sort=COLUMN,..." => "sort by these columns, each backwards after a -",
    NoHeader: "--no-headers, --no-heading" => "print no header",
    Wide: "-w" => "no effect: lines are never cut",
});

pub(super) const OWN_PROCESSES: &str = "It sees only this script's shells, jobs and commands, and not \
    what a real program has started. The script's own shell is called `bash`, without arguments.";

pub(super) static PS: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: &[
        OWN_PROCESSES,
        "Processor time and memory are not measured by process, and show as 0. Every other process \
         shows as sleeping.",
        "Of the options without a dash, it takes `a`, `x`, `u`, `w`, `h`, `o` and `p`. There are no trees.",
    ],
    ..Command::new("ps", "List this script's processes.", "[aux] [OPTION]... [PID]...", run)
};

const PLAIN_COLUMNS: &str = "pid,tname,time,ucmd";
const FULL_COLUMNS: &str = "user=UID,pid,ppid,c,stime,tname,time,cmd";
const BSD_COLUMNS: &str = "pid,tname,stat,bsdtime,args";
const BSD_USER_COLUMNS: &str = "user,pid,pcpu,pmem,vsz,rss,tname,stat,start_time,bsdtime,args";

/// The items of a list, which commas or blanks separate.
pub(super) fn list_items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b", \t\n".contains(byte)).filter(|item| !item.is_empty())
}

pub(super) fn parse_ids(list: &[u8]) -> Result<Vec<u32>> {
    let ids: Option<Vec<u32>> = list_items(list).map(|id| id.to_str().ok()?.parse().ok()).collect();
    match ids {
        Some(ids) if !ids.is_empty() => Ok(ids),
        _ => Err(Error::fatal(format!("invalid list of process IDs: '{}'", list.as_bstr()))),
    }
}

/// Whether a word with a dash is followed by its value, in the next word.
fn value_follows(word: &[u8]) -> bool {
    match word {
        b"--pid" | b"--ppid" | b"--user" | b"--format" | b"--sort" => true,
        [b'-', b'-', ..] => false,
        _ => word.find_byteset(b"pqCuUo") == Some(word.len() - 1),
    }
}

/// The arguments, with BSD's options turned into those that have a dash.
struct Translated {
    words: Vec<Vec<u8>>,
    /// The columns that BSD's options ask for, if there were any.
    bsd_columns: Option<&'static str>,
}

fn translate_bsd_options(given: Vec<Vec<u8>>) -> Result<Translated> {
    let mut words = Vec::new();
    let mut bsd_columns = None;
    let mut given = given.into_iter();
    while let Some(word) = given.next() {
        // No user is called `x`, so `-aux` is taken to mean `aux`.
        let has_stray_dash = word.starts_with(b"-aux") || word == b"-ux" || word == b"-axu";
        if word.starts_with(b"-") && !has_stray_dash {
            let has_value = value_follows(&word);
            words.push(word);
            if has_value {
                words.extend(given.next());
            }
            continue;
        }
        bsd_columns.get_or_insert(BSD_COLUMNS);
        if word.first().is_some_and(u8::is_ascii_digit) {
            words.extend([b"-p".to_vec(), word]);
            continue;
        }
        let mut letters = word.strip_prefix(b"-").unwrap_or(&word);
        while let Some(&letter) = letters.split_off_first() {
            match letter {
                b'a' | b'x' | b'w' => {}
                b'u' => bsd_columns = Some(BSD_USER_COLUMNS),
                b'h' => words.push(b"--no-headers".to_vec()),
                b'o' | b'p' => {
                    words.push([&[b'-', letter], letters].concat());
                    if letters.is_empty() {
                        words.extend(given.next());
                    }
                    break;
                }
                _ => {
                    let letter = letter.escape_ascii();
                    return Err(Error::fatal(format!(
                        "unsupported option '{letter}' (BSD syntax)"
                    )));
                }
            }
        }
    }
    Ok(Translated { words, bsd_columns })
}

fn parse_columns(list: &[u8], columns: &mut Vec<Column>) -> Result<()> {
    for item in list.split_str(",") {
        // A header may have blanks in it.
        let names_end = item.find_byte(b'=').unwrap_or(item.len());
        let last_start = item[..names_end].rfind_byte(b' ').map_or(0, |blank| blank + 1);
        for name in list_items(&item[..last_start]) {
            columns.push(Column::parse(name)?);
        }
        columns.push(Column::parse(&item[last_start..])?);
    }
    Ok(())
}

fn chosen_columns(args: &Args<Opt>, bsd_columns: Option<&str>) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for list in args.values(Opt::Format) {
        parse_columns(list, &mut columns)?;
    }
    if columns.is_empty() {
        let list =
            if args.has(Opt::Full) { FULL_COLUMNS } else { bsd_columns.unwrap_or(PLAIN_COLUMNS) };
        parse_columns(list.as_bytes(), &mut columns)?;
    }
    Ok(columns)
}

/// A process is listed if any of the flags chooses it, or if none of them chooses at all.
fn is_chosen(args: &Args<Opt>, process: &ProcessInfo) -> Result<bool> {
    let mut is_chosen = None;
    for (flag, value) in args.flags() {
        let list = value.unwrap_or_default();
        let chooses = match flag {
            Opt::All => true,
            Opt::Id => parse_ids(list)?.contains(&process.id),
            Opt::Parent => parse_ids(list)?.contains(&process.parent_id),
            Opt::Name => {
                list_items(list).any(|name| name == process.name || name == short_name(process))
            }
            Opt::User => has_the_user(list)?,
            _ => continue,
        };
        is_chosen = Some(chooses || is_chosen == Some(true));
    }
    Ok(is_chosen.unwrap_or(true))
}

fn sort(processes: &mut [ProcessInfo], keys: &[u8]) -> Result<()> {
    let keys: Vec<&[u8]> = list_items(keys).collect();
    // The sort is stable, so the key that is applied last counts most.
    for key in keys.into_iter().rev() {
        if let Some(name) = key.strip_prefix(b"-") {
            let column = Column::parse(name)?;
            processes.sort_by(|a, b| column.compare(b, a));
        } else {
            let column = Column::parse(key.strip_prefix(b"+").unwrap_or(key))?;
            processes.sort_by(|a, b| column.compare(a, b));
        }
    }
    Ok(())
}

fn print_row(
    cx: &mut Context<'_>,
    columns: &[Column],
    text: impl Fn(&Column) -> String,
) -> Result<()> {
    let mut cells = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        cells.push(column.pad(&text(column), index + 1 == columns.len()));
    }
    writeln!(cx.stdout, "{}", cells.join(" "))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let own_command_line = bstr::join(" ", [&[b"ps".to_vec()], &cx.args[..]].concat());
    let Translated { words, bsd_columns } = translate_bsd_options(std::mem::take(&mut cx.args))?;
    cx.args = words;
    let args = cx.parse::<Opt>()?;
    let columns = chosen_columns(&args, bsd_columns)?;
    let all = cx.shell.processes()?;
    let listing = Listing {
        leader_id: all.first().map_or(0, |first| first.id),
        now: Timestamp::now(),
        zone: time_zone(cx.shell.variable("TZ").as_deref()),
    };
    let mut chosen = Vec::new();
    for mut process in all {
        if process.is_caller {
            process.name = b"ps".to_vec();
            process.command_line.clone_from(&own_command_line);
        }
        if is_chosen(&args, &process)? {
            chosen.push(process);
        }
    }
    sort(&mut chosen, args.value(Opt::Sort).unwrap_or_default())?;
    if !args.has(Opt::NoHeader) && columns.iter().any(|column| !column.header.is_empty()) {
        print_row(cx, &columns, |column| column.header.clone())?;
    }
    for process in &chosen {
        print_row(cx, &columns, |column| column.text(process, &listing))?;
    }
    Ok(chosen.is_empty().into())
}
