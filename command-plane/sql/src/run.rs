//! One run of a query, in a worker.

use std::{collections::BTreeMap, sync::Arc};

use mirage_runtime::{
    Error, Inputs, Output, Result,
    worker::{Job, parse_request},
};
use mirage_tables::{Batches, Listing, Options, OutputFormat, Table, Types, files_named};
use serde::{Deserialize, Serialize};

use crate::{
    engine::{Engine, Manner},
    failure::{corrects_case, explain, is_out_of_memory},
    results::Results,
    statement::Query,
};

/// Runs `sql`.
pub static QUERYING: Job = Job { name: "the SQL engine", run };

/// What the command was given.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) query: String,
    pub(crate) parameters: Vec<(String, String)>,
    pub(crate) options: Options,
    pub(crate) format: OutputFormat,
    /// The id of the file that the output will replace.
    pub(crate) replaced: Option<u64>,
    /// Whether standard input is free to be a table.
    pub(crate) has_stdin: bool,
}

/// The tables of a query, by the names that it gives them.
pub(crate) type Tables = BTreeMap<String, Arc<Table>>;

fn find(request: &Request, inputs: &Arc<dyn Inputs>, name: &str) -> Result<Listing> {
    if name == "-" && !request.has_stdin {
        return Err(Error::fatal("standard input cannot be both the query and a table"));
    }
    let listing = files_named(inputs, name, &request.options).map_err(|error| error.about(name))?;
    if let Some(file) = listing.files().iter().find(|it| Some(it.found.stat.id) == request.replaced)
    {
        return Err(Error::fatal(format_args!(
            "{}: the query reads it, so the output cannot replace it: write to another file",
            file.name
        )));
    }
    Ok(listing)
}

fn open(name: &str, listing: Listing) -> Result<Arc<Table>> {
    Table::open(listing, Types::Inferred).map(Arc::new).map_err(|error| error.about(name))
}

fn run(request: &str, inputs: Arc<dyn Inputs>, out: &mut Output) -> Result<()> {
    let request: Request = parse_request(request)?;
    let mut query = Query::new(&request.query, &request.parameters)?;
    let mut listings = BTreeMap::new();
    let mut tables = Tables::new();
    for name in query.paths()? {
        let listing = find(&request, &inputs, &name)?;
        tables.insert(name.clone(), open(&name, listing.clone())?);
        listings.insert(name, listing);
    }

    // Until the first rows have come, the query can start again in a way that will not fail so.
    let mut manner = Manner::Quick;
    let mut results = loop {
        let failure = match Results::start(Engine::new(&tables, manner)?, &query, &tables)? {
            Ok(results) => break results,
            Err(failure) => failure,
        };
        if let Some((name, table)) = tables.iter_mut().find(|(_, table)| table.has_misfit()) {
            *table = open(name, listings[name].clone().sampling_all())?;
        } else if is_out_of_memory(&failure) && manner == Manner::Quick {
            manner = Manner::Frugal;
        } else if !corrects_case(&failure, &mut query) {
            return Err(explain(failure, &query, &tables));
        }
    };
    let fields = results.fields();
    let batches: Batches =
        Box::new(move || results.next().map_err(|failure| explain(failure, &query, &tables)));
    request.format.write(&fields, batches, out)
}
