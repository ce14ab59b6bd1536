//! Any bytes are a table or an error. The first chooses the format: CSV, JSON or Parquet.

#![no_main]

use std::sync::{Arc, LazyLock};

use mirage_runtime::{
    Budget, Entry, Errno, Found, Input, Inputs, Kind, Limits, Output, Range, Reader, Result, Stat,
    Writer,
};
use mirage_tables::{Options, OutputFormat, Pace, Syntax, Table, Types, Wanted, files_named};
use mirage_types::Selection;
use tokio::runtime::{Builder, Runtime};

/// Every name is a file with these bytes.
struct OneFile(Vec<u8>);

impl Inputs for OneFile {
    fn find(&self, name: &str) -> Result<Found> {
        let stat = Stat { size: Some(self.0.len() as u64), ..Stat::of(Kind::File) };
        Ok(Found { path: name.to_owned(), stat, scheme: String::new(), encoding: None })
    }

    fn below(&self, _: &str, _: Option<u32>) -> Result<Vec<Entry>> {
        Err(Errno::NotADirectory.into())
    }

    fn range(&self, _: &str, _: Option<&Stat>, range: Range) -> Result<Input> {
        let span = range.within(self.0.len() as u64);
        Ok(Reader::from_bytes(self.0[span.start as usize..span.end as usize].to_vec()).into())
    }

    fn select(&self, _: &str, _: Selection) -> Result<Input> {
        Err(Errno::Unsupported.into())
    }
}

fn read(name: &str, content: &[u8]) -> Result<()> {
    let inputs: Arc<dyn Inputs> = Arc::new(OneFile(content.to_vec()));
    let table =
        Arc::new(Table::open(files_named(&inputs, name, &Options::default())?, Types::Inferred)?);
    let columns = (0..table.schema.fields().len()).collect();
    let wanted =
        Wanted { columns, conditions: Vec::new(), limit: Some(10_000), pace: Pace::Gradual };
    let format = OutputFormat::Lines(Syntax::TypedJsonl);
    format.write(table.schema.fields(), table.read_all(wanted)?, &mut Output::from(Writer::null()))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().enable_time().build().unwrap());
    let Some((choice, content)) = bytes.split_first() else { return };
    let name = ["/t.csv", "/t.json", "/t.parquet"][usize::from(choice % 3)];
    let limits = Limits { memory: 256 << 20, ..Limits::default() };
    let _ = Budget::new(limits, RUNTIME.handle().clone()).unwrap().enter(|| read(name, content));
});
