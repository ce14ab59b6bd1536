//! `column`, as in util-linux.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Output, Result, flags};
use unicode_width::UnicodeWidthChar;

use crate::text::operands::{each_input, each_line};
use crate::text::values::{count, decimal};

flags!(Opt {
    Table: "-t, --table" => "line the fields of each line up",
    Name: "-n, --table-name=NAME" => "the table's name in JSON",
    Order: "-O, --table-order=COLUMNS" => "put these columns first",
    Names: "-N, --table-columns=NAMES" => "the names of the columns",
    Limit: "-l, --table-columns-limit=N" => "column N takes the rest of the line",
    NoHeadings: "-d, --table-noheadings" => "do not print the names",
    Hide: "-H, --table-hide=COLUMNS" => "leave these columns out; - is all with no name",
    Right: "-R, --table-right=COLUMNS" => "put the text of these columns on the right",
    KeepEmpty: "-L, --keep-empty-lines, --table-empty-lines" => "keep empty lines",
    Json: "-J, --json" => "print the table as JSON",
    Width: "-c, --output-width, --columns=WIDTH" => "the width to fill (COLUMNS, or 80)",
    OutputSeparator: "-o, --output-separator=TEXT" => "put TEXT between columns, not two spaces",
    Separator: "-s, --separator=CHARS" => "fields end at any of CHARS, not at blanks",
    FillRows: "-x, --fillrows" => "fill rows before columns",
});

pub(in crate::text) static COLUMN: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "There are no trees, and cells are not wrapped or cut: no -r, -i, -p, -E, -e, -T or -W.",
    ],
    ..Command::new("column", "Arrange lines or fields in columns.", "[OPTION]... [FILE]...", run)
};

fn width(text: &str) -> usize {
    text.chars().map(|character| character.width().unwrap_or(0)).sum()
}

/// The line as text, with `\xNN` for each byte that is not.
fn decoded(line: &[u8]) -> String {
    let part =
        |part: bstr::Utf8Chunk<'_>| format!("{}{}", part.valid(), part.invalid().escape_ascii());
    ByteSlice::utf8_chunks(line).map(part).collect()
}

fn fill(out: &mut Output, entries: &[String], page: usize, rows_first: bool) -> Result<()> {
    let step = (entries.iter().map(|entry| width(entry)).max().unwrap_or(0) + 8) & !7;
    let columns = (page / step).clamp(1, entries.len().max(1));
    let rows = entries.len().div_ceil(columns);
    for row in 0..rows {
        let (first, stride) = if rows_first { (row * columns, 1) } else { (row, rows) };
        let mut tabs = 0;
        for entry in entries[first..].iter().step_by(stride).take(columns) {
            write!(out, "{}{entry}", "\t".repeat(tabs))?;
            tabs = (step - width(entry)).div_ceil(8);
        }
        out.put(b"\n")?;
    }
    Ok(())
}

fn cells<'a>(mut line: &'a str, separators: Option<&str>, limit: usize) -> Vec<&'a str> {
    let mut cells = Vec::new();
    while !line.is_empty() || (separators.is_some() && !cells.is_empty()) {
        if separators.is_none() {
            line = line.trim_start_matches([' ', '\t']);
        }
        let split = line.split_once(|c| separators.unwrap_or(" \t").contains(c));
        let Some((cell, rest)) = split.filter(|_| cells.len() + 1 < limit) else {
            cells.extend((separators.is_some() || !line.is_empty()).then_some(line));
            break;
        };
        cells.push(cell);
        line = rest;
    }
    cells
}

struct Table<'a> {
    names: Vec<&'a str>,
    rows: Vec<Vec<&'a str>>,
    count: usize,
}

impl Table<'_> {
    /// The columns that a flag lists, by name or by number.
    fn listed(&self, args: &Args<Opt>, flag: Opt) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for item in args.value(flag).into_iter().flat_map(|list| list.split_str(",")) {
            let number = decimal(item).and_then(|number| (number as usize).checked_sub(1));
            match (item, number.or(self.names.iter().position(|name| name.as_bytes() == item))) {
                (b"-", _) => columns.extend(self.names.len()..self.count),
                (b"0", _) => columns.extend(0..self.count),
                (_, Some(column)) => columns.extend((column < self.count).then_some(column)),
                _ => {
                    return Err(Error::fatal(format!(
                        "undefined column name '{}'",
                        item.as_bstr()
                    )));
                }
            }
        }
        Ok(columns)
    }

    fn print(&self, out: &mut Output, args: &Args<Opt>, shown: &[usize]) -> Result<()> {
        let right = self.listed(args, Opt::Right)?;
        let separator = args.value(Opt::OutputSeparator).unwrap_or(b"  ");
        let heading = (!self.names.is_empty() && !args.has(Opt::NoHeadings)).then_some(&self.names);
        let mut widths = vec![0; self.count];
        for row in [&self.names].into_iter().chain(&self.rows) {
            widths.iter_mut().zip(row).for_each(|(most, cell)| *most = width(cell).max(*most));
        }
        for row in heading.into_iter().chain(&self.rows) {
            for (place, &column) in shown.iter().enumerate() {
                let cell = row.get(column).copied().unwrap_or_default();
                let padding = " ".repeat(widths[column] - width(cell));
                let is_last = place + 1 == shown.len();
                match (right.contains(&column) && !cell.is_empty(), is_last) {
                    (true, _) => write!(out, "{padding}{cell}"),
                    (_, true) => write!(out, "{cell}"),
                    _ => write!(out, "{cell}{padding}"),
                }?;
                out.put(if is_last { b"" } else { separator })?;
            }
            out.put(b"\n")?;
        }
        Ok(())
    }

    fn print_json(&self, out: &mut Output, name: &str, shown: &[usize]) -> Result<()> {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        if let Some(unnamed) = shown.iter().find(|&&column| column >= self.names.len()) {
            return Err(Error::fatal(format!(
                "line 1: for JSON the name of the column {} is required",
                unnamed + 1
            )));
        }
        write!(out, "{{\n   {}: [\n      ", quoted(&name.to_lowercase()))?;
        for (index, row) in self.rows.iter().enumerate() {
            out.put(if index == 0 { b"{" } else { b",{" })?;
            for (place, &column) in shown.iter().enumerate() {
                let value = row
                    .get(column)
                    .filter(|cell| !cell.is_empty())
                    .map_or("null".into(), |cell| quoted(cell));
                let comma = if place == 0 { "" } else { "," };
                let key = quoted(&self.names[column].to_lowercase());
                write!(out, "{comma}\n         {key}: {value}")?;
            }
            out.put(b"\n      }")?;
        }
        out.put(b"\n   ]\n}\n")
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let text = |flag| args.value(flag).map(decoded);
    let is_table = args.has(Opt::Table) || args.has(Opt::Json);
    let keep_empty = args.has(Opt::KeepEmpty);
    if !is_table
        && args.last_of(&[Opt::Name, Opt::Order, Opt::Names, Opt::Hide, Opt::Right]).is_some()
    {
        return Err(Error::fatal("option --table required for all --table-*"));
    }
    if args.has(Opt::Json) && !args.has(Opt::Names) {
        return Err(Error::fatal("option --table-columns required for --json"));
    }
    let number =
        |flag, least, what| args.value(flag).map(|text| count(text, least, what)).transpose();
    let page = number(Opt::Width, 0, "invalid columns argument")?;
    let limit =
        number(Opt::Limit, 1, "invalid columns limit argument")?.unwrap_or(u64::MAX) as usize;
    let mut lines = Vec::new();
    let status = each_input(cx, &args.inputs(), |_, _, mut input| {
        each_line(&mut input, b'\n', |line, _| {
            match line.trim_ascii() {
                [] => lines.extend(keep_empty.then(String::new)),
                _ => lines.push(decoded(line)),
            }
            Ok(())
        })
    })?;
    if !is_table || lines.is_empty() {
        let page = page.or_else(|| decimal(&cx.shell.variable("COLUMNS")?)).unwrap_or(80);
        return fill(&mut cx.stdout, &lines, page as usize, args.has(Opt::FillRows))
            .map(|()| status);
    }
    let separators = text(Opt::Separator);
    let names = text(Opt::Names).unwrap_or_default();
    let names: Vec<_> = names.split(',').filter(|name| !name.is_empty()).collect();
    let rows: Vec<_> = lines.iter().map(|line| cells(line, separators.as_deref(), limit)).collect();
    let table =
        Table { count: rows.iter().map(Vec::len).fold(names.len(), usize::max), names, rows };
    let first = table.listed(&args, Opt::Order)?;
    let hidden = table.listed(&args, Opt::Hide)?;
    let others = (0..table.count).filter(|column| !first.contains(column));
    let shown: Vec<_> =
        first.iter().copied().chain(others).filter(|column| !hidden.contains(column)).collect();
    match args.has(Opt::Json) {
        true => {
            table.print_json(&mut cx.stdout, text(Opt::Name).as_deref().unwrap_or("table"), &shown)
        }
        false => table.print(&mut cx.stdout, &args, &shown),
    }
    .map(|()| status)
}
