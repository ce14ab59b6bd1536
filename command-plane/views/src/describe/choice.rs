//! Which description a file gets.

use mirage_runtime::Result;
use mirage_tables::{ParquetFile, Purpose, TableFile, table_names};
use mirage_types::view::Format;

use super::{csv, parquet, parts::counted, table};

/// The tables of a SQLite file that has several, if none has been chosen.
fn list_of_tables(file: &TableFile) -> Result<Option<String>> {
    if file.format != Some(Format::Sqlite) || file.options.part().is_some() {
        return Ok(None);
    }
    let names = table_names(file)?;
    if names.len() == 1 {
        return Ok(None);
    }
    let count = counted(names.len() as u64, "table");
    let list: String = names.iter().map(|name| format!("{}\n", name.escape_debug())).collect();
    Ok(Some(format!("SQLite: {count}\n\n{list}\nChoose one as in FILE@preview,table=NAME.\n")))
}

pub(crate) fn preview(file: TableFile) -> Result<String> {
    if let Some(list) = list_of_tables(&file)? {
        return Ok(list);
    }
    match file.format {
        Some(Format::Parquet) => parquet::preview(ParquetFile::open(&file, Purpose::Text)?),
        Some(Format::Csv | Format::Tsv) => csv::preview(file),
        _ => table::preview(file),
    }
}

pub(crate) fn schema(file: TableFile) -> Result<String> {
    if let Some(list) = list_of_tables(&file)? {
        return Ok(list);
    }
    match file.format {
        Some(Format::Parquet) => parquet::schema(&ParquetFile::open(&file, Purpose::Text)?),
        Some(Format::Csv | Format::Tsv) => csv::schema(file),
        _ => table::schema(file),
    }
}
