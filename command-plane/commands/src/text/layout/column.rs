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
    let mut text = String::new();
    for chunk in ByteSlice::utf8_chunks(line) {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

const TAB_WIDTH: usize = 8;

/// Prints a list in as many columns as fit in `page_width`, with tabs between them.
fn print_list(
    out: &mut Output,
    args: &Args<Opt>,
    entries: &[String],
    page_width: usize,
) -> Result<()> {
    let widest = entries.iter().map(|entry| width(entry)).max().unwrap_or(0);
    let column_width = (widest + 1).next_multiple_of(TAB_WIDTH);
    let columns = (page_width / column_width).clamp(1, entries.len().max(1));
    let rows = entries.len().div_ceil(columns);
    let fills_rows = args.has(Opt::FillRows);
    let stride = if fills_rows { 1 } else { rows };
    for row in 0..rows {
        let first = if fills_rows { row * columns } else { row };
        let mut tabs = 0;
        for entry in entries[first..].iter().step_by(stride).take(columns) {
            write!(out, "{}{entry}", "\t".repeat(tabs))?;
            tabs = (column_width - width(entry)).div_ceil(TAB_WIDTH);
        }
        out.put(b"\n")?;
    }
    Ok(())
}

/// Splits a line into at most `limit` cells, at each of `separators` or else at runs of blanks.
fn cells<'a>(line: &'a str, separators: Option<&str>, limit: usize) -> Vec<&'a str> {
    const BLANKS: [char; 2] = [' ', '\t'];
    if line.is_empty() {
        return Vec::new();
    }
    if let Some(separators) = separators {
        return line.splitn(limit, |character| separators.contains(character)).collect();
    }
    let mut cells = Vec::new();
    let mut rest = line.trim_start_matches(BLANKS);
    while cells.len() + 1 < limit
        && let Some((cell, after)) = rest.split_once(BLANKS)
    {
        cells.push(cell);
        rest = after.trim_start_matches(BLANKS);
    }
    if !rest.is_empty() {
        cells.push(rest);
    }
    cells
}

struct Table<'a> {
    names: Vec<&'a str>,
    rows: Vec<Vec<&'a str>>,
    columns: usize,
}

impl Table<'_> {
    /// The column that has this number or name.
    fn find_column(&self, item: &[u8]) -> Result<usize> {
        if let Some(number @ 1..) = decimal(item) {
            return Ok(number as usize - 1);
        }
        let named = self.names.iter().position(|name| name.as_bytes() == item);
        named.ok_or_else(|| Error::fatal(format!("undefined column name '{}'", item.as_bstr())))
    }

    /// The columns that a flag lists, by name or by number.
    fn listed(&self, args: &Args<Opt>, flag: Opt) -> Result<Vec<usize>> {
        let Some(list) = args.value(flag) else { return Ok(Vec::new()) };
        let mut columns = Vec::new();
        for item in list.split_str(",") {
            match item {
                b"-" => columns.extend(self.names.len()..self.columns),
                b"0" => columns.extend(0..self.columns),
                _ => columns.push(self.find_column(item)?),
            }
        }
        columns.retain(|&column| column < self.columns);
        Ok(columns)
    }

    /// The columns to print, in their order.
    fn shown(&self, args: &Args<Opt>) -> Result<Vec<usize>> {
        let first = self.listed(args, Opt::Order)?;
        let hidden = self.listed(args, Opt::Hide)?;
        let mut shown = first.clone();
        shown.extend((0..self.columns).filter(|column| !first.contains(column)));
        shown.retain(|column| !hidden.contains(column));
        Ok(shown)
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.columns];
        for row in [&self.names].into_iter().chain(&self.rows) {
            for (column, cell) in row.iter().enumerate() {
                widths[column] = widths[column].max(width(cell));
            }
        }
        widths
    }

    fn print(&self, out: &mut Output, args: &Args<Opt>) -> Result<()> {
        let shown = self.shown(args)?;
        let on_the_right = self.listed(args, Opt::Right)?;
        let separator = args.value(Opt::OutputSeparator).unwrap_or(b"  ");
        let widths = self.widths();
        let mut print_row = |row: &[&str]| {
            for (place, &column) in shown.iter().enumerate() {
                let cell = row.get(column).copied().unwrap_or_default();
                let padding = " ".repeat(widths[column] - width(cell));
                let is_last = place + 1 == shown.len();
                if on_the_right.contains(&column) && !cell.is_empty() {
                    write!(out, "{padding}{cell}")?;
                } else if is_last {
                    write!(out, "{cell}")?;
                } else {
                    write!(out, "{cell}{padding}")?;
                }
                if !is_last {
                    out.put(separator)?;
                }
            }
            out.put(b"\n")
        };
        if !self.names.is_empty() && !args.has(Opt::NoHeadings) {
            print_row(&self.names)?;
        }
        for row in &self.rows {
            print_row(row)?;
        }
        Ok(())
    }

    fn print_json(&self, out: &mut Output, args: &Args<Opt>) -> Result<()> {
        let shown = self.shown(args)?;
        let name = decoded(args.value(Opt::Name).unwrap_or(b"table"));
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
                let value = match row.get(column) {
                    None | Some(&"") => "null".to_owned(),
                    Some(cell) => quoted(cell),
                };
                let comma = if place == 0 { "" } else { "," };
                let key = quoted(&self.names[column].to_lowercase());
                write!(out, "{comma}\n         {key}: {value}")?;
            }
            out.put(b"\n      }")?;
        }
        out.put(b"\n   ]\n}\n")
    }
}

fn print_table(out: &mut Output, args: &Args<Opt>, lines: &[String], limit: usize) -> Result<()> {
    let separators = args.value(Opt::Separator).map(decoded);
    let names = decoded(args.value(Opt::Names).unwrap_or_default());
    let names: Vec<_> = names.split(',').filter(|name| !name.is_empty()).collect();
    let rows: Vec<_> = lines.iter().map(|line| cells(line, separators.as_deref(), limit)).collect();
    let longest_row = rows.iter().map(Vec::len).max().unwrap_or(0);
    let table = Table { columns: longest_row.max(names.len()), names, rows };
    if args.has(Opt::Json) { table.print_json(out, args) } else { table.print(out, args) }
}

fn page_width(cx: &Context<'_>, args: &Args<Opt>) -> Result<usize> {
    let width = match args.value(Opt::Width) {
        Some(text) => count(text, 0, "invalid columns argument")?,
        None => decimal(&cx.shell.variable("COLUMNS").unwrap_or_default()).unwrap_or(80),
    };
    Ok(width as usize)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let is_table = args.has(Opt::Table) || args.has(Opt::Json);
    let table_flags = [Opt::Name, Opt::Order, Opt::Names, Opt::Hide, Opt::Right];
    if !is_table && args.last_of(&table_flags).is_some() {
        return Err(Error::fatal("option --table required for all --table-*"));
    }
    if is_table && args.has(Opt::FillRows) {
        let flag = if args.has(Opt::Table) { "--table" } else { "--json" };
        return Err(Error::fatal(format!("mutually exclusive arguments: {flag} --fillrows")));
    }
    if args.has(Opt::Json) && !args.has(Opt::Names) {
        return Err(Error::fatal("option --table-columns required for --json"));
    }
    let page_width = page_width(cx, &args)?;
    let limit = match args.value(Opt::Limit) {
        Some(text) => count(text, 1, "invalid columns limit argument")? as usize,
        None => usize::MAX,
    };
    let keep_empty = args.has(Opt::KeepEmpty);
    let mut lines = Vec::new();
    let status = each_input(cx, &args.inputs(), |_, _, mut input| {
        each_line(&mut input, b'\n', |line, _| {
            if !line.trim_ascii().is_empty() {
                lines.push(decoded(line));
            } else if keep_empty {
                lines.push(String::new());
            }
            Ok(())
        })
    })?;
    if is_table && !lines.is_empty() {
        print_table(&mut cx.stdout, &args, &lines, limit)?;
    } else {
        print_list(&mut cx.stdout, &args, &lines, page_width)?;
    }
    Ok(status)
}
