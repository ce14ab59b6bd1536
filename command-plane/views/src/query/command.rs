//! `table`: its flags, its input and its output.

use std::io::Read;

use bytes::Bytes;
use encoding_rs::Encoding;
use mirage_format::quote_if_needed;
use mirage_runtime::{
    Args, Command, Context, Cost, CreateOptions, Errno, Error, Follow, Output, Result, Source,
    Stat, flags,
};
use mirage_types::view::{self, Format, View};

use super::selection::{Query, Selection};
use crate::{
    columnar::{self, MAGIC, ParquetFile, Purpose},
    delimited::{CsvFile, Overrides},
    stored::Stored,
    stream::Rows,
    text::Syntax,
};

flags!(Opt {
    Columns: "-c, --columns=NAMES" => "give only these columns, separated by commas, in this order",
    Where: "-w, --where=CONDITION" => "keep the rows where COLUMN is =, !=, <, <=, >, >= or ~ (contains) a VALUE, or `is null`, or `is not null`; repeat it for more",
    Limit: "-n, --limit=ROWS" => "stop after this many rows",
    Format: "-f, --format=FORMAT" => "write csv, tsv, jsonl or parquet; the default is the output's extension, or csv",
    Output: "-o, --output=FILE" => "write to FILE, which changes only if all goes well",
    EscapeFormulas: "--escape-formulas" => "in CSV, put ' before a cell such as =1+1, so that a spreadsheet keeps it as text",
    Separator: "-s, --separator=CHAR" => "the CSV input's separator; `tab` for a tab",
    Encoding: "--encoding=NAME" => "the CSV input's encoding, such as windows-1252 or utf-16le",
    Header: "--header=LINE" => "the line of the CSV input's header; 0 if it has none",
});

/// The commands of this crate.
pub static COMMANDS: &[&Command] = &[&Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    ..Command::new(
        "table",
        "Select from a CSV or Parquet file. Any command can read FILE@preview, @schema, @csv or @jsonl.",
        "[OPTION]... [FILE]",
        run,
    )
}];

fn texts(args: &Args<Opt>, flag: Opt) -> Result<Vec<&str>> {
    let invalid = |value| Error::fatal(format_args!("{} is not UTF-8", quote_if_needed(value)));
    args.values(flag).map(|value| str::from_utf8(value).map_err(|_| invalid(value))).collect()
}

/// The last value of a flag, as `read` takes it.
fn value<T>(
    args: &Args<Opt>,
    flag: Opt,
    expected: &str,
    read: fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let parse = |text: &str| {
        read(text).ok_or_else(|| {
            Error::fatal(format_args!("'{}' is not {expected}", text.escape_debug()))
        })
    };
    texts(args, flag)?.pop().map(parse).transpose()
}

fn overrides(args: &Args<Opt>) -> Result<Overrides> {
    let separator = |text: &str| match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Some(byte),
        _ => None,
    };
    let encoding = |name: &str| {
        let known = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
        known(name).or_else(|| known(&name.replace('-', "")))
    };
    Ok(Overrides {
        separator: value(args, Opt::Separator, "a separator: give one ASCII character", separator)?,
        encoding: value(args, Opt::Encoding, "a known encoding", encoding)?,
        header: value(args, Opt::Header, "the number of a line", |text| text.parse().ok())?,
    })
}

/// The syntax that a format's name stands for. It is `None` for Parquet.
fn syntax_named(name: &str) -> Option<Option<Syntax>> {
    match name.to_ascii_lowercase().as_str() {
        "csv" => Some(Some(Syntax::Csv)),
        "tsv" => Some(Some(Syntax::Tsv)),
        "jsonl" | "ndjson" => Some(Some(Syntax::Jsonl)),
        "parquet" => Some(None),
        _ => None,
    }
}

/// The syntax to write, or `None` for Parquet. A table that is `replaced` keeps its own by default.
fn syntax(args: &Args<Opt>, replaced: Option<&Table>) -> Result<Option<Syntax>> {
    let default = match replaced {
        Some(Table::Parquet(_)) => None,
        Some(Table::Csv(file)) if file.separator() == b'\t' => Some(Syntax::Tsv),
        Some(Table::Csv(_)) => Some(Syntax::Csv),
        None => {
            let name = texts(args, Opt::Output)?.pop().and_then(|name| name.rsplit_once('.'));
            name.and_then(|(_, extension)| syntax_named(extension)).unwrap_or(Some(Syntax::Csv))
        }
    };
    let given = value(args, Opt::Format, "a format: use csv, tsv, jsonl or parquet", syntax_named)?;
    match given.unwrap_or(default) {
        syntax if !args.has(Opt::EscapeFormulas) => Ok(syntax),
        Some(Syntax::Csv) => Ok(Some(Syntax::SpreadsheetCsv)),
        _ => Err(Error::fatal("--escape-formulas is only for CSV output")),
    }
}

/// The input, if the output would replace it.
fn replaced_input(cx: &Context<'_>, input: &[u8], output: &[u8]) -> Result<Option<Stat>> {
    let Some(output) = cx.files.find(output, Follow::Yes)? else { return Ok(None) };
    let input = if input == b"-" {
        Some(cx.stdin().stat().clone())
    } else {
        cx.files.find(input, Follow::Yes)?
    };
    Ok(input.filter(|input| output.is_file() && input.id == output.id))
}

/// An input whose format is known.
enum Table {
    Csv(Box<CsvFile>),
    Parquet(Stored),
}

/// Refuses to replace a file by its own rows if they are not all that it says.
fn check_replaceable(table: &Table) -> Result<()> {
    if let Table::Csv(file) = table
        && let Some(loss) = file.loss_in_rewriting()
    {
        let cause = format!("replacing it would lose {loss}: write to another file");
        return Err(Errno::Invalid.because(cause).into());
    }
    Ok(())
}

/// Opens the input. What has no telling name is Parquet if it starts as that does.
fn open(cx: &Context<'_>, name: &[u8], overrides: Overrides) -> Result<Table> {
    let text = String::from_utf8_lossy(name);
    let format = match view::parse(&text) {
        Some((table, View::Raw)) => Format::of(table),
        _ => Format::of(&text),
    };
    let stored = if format == Some(Format::Parquet) {
        Stored::open(cx.files.clone(), name, cx.files.stat(name, Follow::Yes)?)?
    } else {
        let mut input = cx.input(name)?;
        let mut start = Vec::new();
        input.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
        let is_parquet = format.is_none() && start == MAGIC;
        input.unread(Bytes::from(start));
        match is_parquet {
            false => {
                let file = CsvFile::open(input, format.unwrap_or(Format::Csv), overrides)?;
                return Ok(Table::Csv(file.into()));
            }
            true if name == b"-" || !input.stat().is_file() => Stored::whole(input)?,
            true => Stored::open(cx.files.clone(), name, input.stat().clone())?,
        }
    };
    if overrides != Overrides::default() {
        return Err(Error::fatal("--separator, --encoding and --header are only for CSV input"));
    }
    Ok(Table::Parquet(stored))
}

fn select(table: Table, query: &Query<'_>, syntax: Option<Syntax>) -> Result<Selection> {
    match table {
        Table::Csv(file) => query.on_csv(*file),
        Table::Parquet(stored) => {
            let purpose = if syntax.is_some() { Purpose::Text } else { Purpose::Parquet };
            query.on_parquet(ParquetFile::open(stored, purpose)?)
        }
    }
}

fn write(mut selection: Selection, syntax: Option<Syntax>, out: &mut Output) -> Result<()> {
    let fields = selection.fields.clone();
    let next = move || selection.next();
    let Some(syntax) = syntax else { return columnar::write(&fields, next, out) };
    let mut rows = Rows::new(&fields, syntax, next);
    while let Some(bytes) = rows.next()? {
        out.send(bytes)?;
    }
    Ok(())
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let [name] = args.inputs()[..] else { return Err(Error::fatal("it reads one file at a time")) };
    let limit = value(&args, Opt::Limit, "a count of rows", |text| text.parse().ok())?;
    let query = Query {
        columns: texts(&args, Opt::Columns)?,
        conditions: texts(&args, Opt::Where)?,
        limit: limit.unwrap_or(u64::MAX),
    };
    let overrides = overrides(&args)?;
    let about_input = |error: Error| error.about(quote_if_needed(name));
    let output = args.value(Opt::Output).filter(|&file| file != b"-");
    let replaced = match output {
        Some(file) => {
            replaced_input(cx, name, file).map_err(|it| it.about(quote_if_needed(file)))?
        }
        None => None,
    };
    let table = open(cx, name, overrides).map_err(about_input)?;
    if replaced.is_some() {
        check_replaceable(&table).map_err(about_input)?;
    }
    let syntax = syntax(&args, replaced.is_some().then_some(&table))?;
    let selection = select(table, &query, syntax).map_err(about_input)?;
    match output {
        None => write(selection, syntax, &mut cx.stdout).map_err(about_input)?,
        Some(file) => {
            let about_output = |error: Error| error.about(quote_if_needed(file));
            let made_from = replaced.and_then(|stat| stat.version);
            let options = CreateOptions { made_from, ..CreateOptions::default() };
            let mut out = cx.files.create(file, options).map_err(about_output)?;
            write(selection, syntax, &mut out).map_err(about_input)?;
            out.close().map_err(about_output)?;
        }
    }
    Ok(0)
}
