//! `table`: its flags and its output.

use std::sync::Arc;

use mirage_format::quote_if_needed;
use mirage_runtime::{
    Args, Command, Context, Cost, Errno, Error, Follow, Inputs, Result, Stat, worker,
};
use mirage_tables::{
    CsvFile, Destination, Options, OutputFormat, Syntax, TableFile, flags_with_options,
};
use mirage_types::view::{self, Format};

use super::{
    input::{Request, SELECTING},
    selection::Query,
};
use crate::render::runs_in_worker;

flags_with_options!(Opt {
    Columns: "-c, --columns=NAMES" => "give only these columns, separated by commas, in this order",
    Where: "-w, --where=CONDITION" => "keep the rows where COLUMN is =, !=, <, <=, >, >= or ~ (contains) a VALUE, or `is null`, or `is not null`; repeat it for more",
    Limit: "-n, --limit=ROWS" => "stop after this many rows",
});

/// The commands of this crate.
pub static COMMANDS: &[&Command] = &[&Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    ..Command::new(
        "table",
        "Select from a table, or convert it. Any command can read FILE@preview, @schema, @csv, @jsonl or @typed.",
        "[OPTION]... [FILE]",
        run,
    )
}];

fn text(value: &[u8]) -> Result<String> {
    let invalid = |_| Error::fatal(format_args!("{} is not UTF-8", quote_if_needed(value)));
    String::from_utf8(value.to_vec()).map_err(invalid)
}

fn row_count(value: &[u8]) -> Result<u64> {
    text(value)?.parse().map_err(|_| {
        Error::fatal(format_args!("'{}' is not a count of rows", value.escape_ascii()))
    })
}

fn query(args: &Args<Opt>) -> Result<Query> {
    let limit = match args.value(Opt::Limit) {
        Some(value) => row_count(value)?,
        None => u64::MAX,
    };
    Ok(Query {
        columns: args.values(Opt::Columns).map(text).collect::<Result<_>>()?,
        conditions: args.values(Opt::Where).map(text).collect::<Result<_>>()?,
        limit,
    })
}

/// The input, if the output would replace it.
fn replaced_input(cx: &Context<'_>, input: &TableFile, output: &[u8]) -> Result<Option<Stat>> {
    let Some(output) = cx.files.find(output, Follow::Yes)? else { return Ok(None) };
    let input = &input.found.stat;
    Ok((output.is_file() && input.id == output.id).then(|| input.clone()))
}

/// The format in which a file is rewritten in place. It fails if the file has more than its rows, since
/// that would be lost.
fn in_place_format(file: &TableFile) -> Result<OutputFormat> {
    let refusal = |loss: &str| -> Error {
        let cause = format!("replacing it would lose {loss}: write to another file");
        Errno::Invalid.because(cause).into()
    };
    if view::is_compressed(&file.name) {
        return Err(refusal("its compression"));
    }
    match file.format {
        Some(Format::Parquet) => Ok(OutputFormat::Parquet),
        Some(Format::Csv | Format::Tsv) => {
            let mut csv = CsvFile::open(file, file.stream()?)?;
            // What would be lost may be anywhere in the file.
            while csv.loss_in_rewriting().is_none() && csv.table.next_batch()?.is_some() {}
            if let Some(loss) = csv.loss_in_rewriting() {
                return Err(refusal(&loss));
            }
            let syntax = if csv.dialect.separator == b'\t' { Syntax::Tsv } else { Syntax::Csv };
            Ok(OutputFormat::Lines(syntax))
        }
        _ => Err(refusal("its format")),
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let [name] = args.inputs()[..] else { return Err(Error::fatal("it reads one file at a time")) };
    let about_input = |error: Error| error.about(quote_if_needed(name));
    let query = query(&args)?;
    let options = Options::from_flags(&args)?;
    let destination = Destination {
        format: args.value(Opt::Format),
        file: args.value(Opt::Output),
        escapes_formulas: args.has(Opt::EscapeFormulas),
    };
    let inputs: Arc<dyn Inputs> = Arc::new(cx.files.clone());
    let name = text(name)?;
    let file = TableFile::named(&inputs, &name, &options).map_err(about_input)?;
    let mut replaced = None;
    if let Some(output) = destination.file() {
        replaced = replaced_input(cx, &file, output)
            .map_err(|error| error.about(quote_if_needed(output)))?;
    }
    let mut own_format = None;
    if replaced.is_some() {
        match in_place_format(&file) {
            Ok(format) => own_format = Some(format),
            Err(error) => {
                // The refusal says all that the reader's notes would.
                drop(cx.budget.take_own_notes());
                return Err(about_input(error));
            }
        }
    }
    let request = Request {
        name,
        options,
        query,
        format: destination.format(own_format)?,
        is_in_place: own_format.is_some(),
    };
    destination.deliver(cx, replaced.and_then(|stat| stat.version), |out| {
        if !runs_in_worker(&file, &file.options) {
            return request.write(file, out).map_err(about_input);
        }
        // Dropping the file puts back what has been read of a pipe, for the worker to read.
        drop(file);
        let mut source = worker::start(&SELECTING, &request, inputs)?;
        while let Some(bytes) = source.next().map_err(about_input)? {
            out.send(bytes)?;
        }
        Ok(())
    })?;
    Ok(0)
}
