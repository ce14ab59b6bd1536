//! `sql`: its flags, its query and its output.

use std::{io::Read, sync::Arc};

use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, Result, worker};
use mirage_tables::{Destination, Options, OutputFormat, Syntax, flags_with_options};

use crate::run::{QUERYING, Request};

const MAX_QUERY: usize = 4 << 20;

flags_with_options!(Opt {
    Parameter: "-p, --param=NAME=VALUE" => "give $NAME this text, which is never read as SQL",
});

/// The command.
pub static COMMAND: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    ..Command::new(
        "sql",
        "Run a query, in which a quoted path is a table: select region, sum(amount) from '/lake/orders' group by 1. It may be a CSV, JSON, Parquet, Excel or SQLite file, a glob, a directory, a database's table, or '-'. `describe 'PATH'` gives the columns.",
        "[OPTION]... [QUERY]",
        run,
    )
};

fn text(bytes: &[u8], what: &str) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Error::fatal(format_args!("{what} is not UTF-8")))
}

fn parameters(args: &Args<Opt>) -> Result<Vec<(String, String)>> {
    let parameter = |given| {
        let given = text(given, "a parameter")?;
        let (name, value) =
            given.split_once('=').ok_or_else(|| Error::fatal("--param takes NAME=VALUE"))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    args.values(Opt::Parameter).map(parameter).collect()
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let [operand] = args.inputs()[..] else {
        return Err(Error::fatal("give the query as one argument, in double quotes"));
    };
    let mut query = operand.to_vec();
    if operand == b"-" {
        query.clear();
        cx.stdin().take(MAX_QUERY as u64 + 1).read_to_end(&mut query)?;
    }
    if query.len() > MAX_QUERY {
        return Err(Error::fatal(format_args!("a query may have {} MiB", MAX_QUERY >> 20)));
    }
    let destination = Destination {
        format: args.value(Opt::Format),
        file: args.value(Opt::Output),
        escapes_formulas: args.has(Opt::EscapeFormulas),
    };
    let format = match destination.format(None)? {
        OutputFormat::Lines(Syntax::Jsonl) => OutputFormat::Lines(Syntax::TypedJsonl),
        other => other,
    };
    let replaced = destination.file().and_then(|file| cx.files.find(file, Follow::Yes).ok()?);
    let request = Request {
        query: text(&query, "the query")?,
        parameters: parameters(&args)?,
        options: Options::from_flags(&args)?,
        format,
        replaced: replaced.filter(|stat| stat.is_file()).map(|stat| stat.id),
        has_stdin: operand != b"-",
    };
    let inputs = Arc::new(cx.files.clone());
    destination.deliver(cx, None, |out| {
        let mut source = worker::start(&QUERYING, &request, inputs)?;
        while let Some(bytes) = source.next()? {
            out.send(bytes)?;
        }
        Ok(())
    })?;
    Ok(0)
}
