//! Hive's partitions: a directory called `year=2026` gives its files a column `year`.

use arrow_array::ArrayRef;
use indexmap::IndexMap;
use mirage_runtime::{Result, path};
use percent_encoding::percent_decode_str;

use crate::{
    Options, TableFile,
    stored::unreadable,
    typing::{Conventions, Evidence, Type, Typing},
};

/// What Hive calls the partition of a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Each key, with its value for each file.
pub(super) fn keys(files: &[TableFile]) -> Result<IndexMap<String, ArrayRef>> {
    let mut columns = IndexMap::<_, Vec<Option<String>>>::new();
    for (index, file) in files.iter().enumerate() {
        let directories = path::split(&file.name).0.split('/');
        for (key, value) in directories.filter_map(|name| name.split_once('=')) {
            let values = columns.entry(decoded(key)).or_insert_with(|| vec![None; files.len()]);
            values[index] = (value != NULL).then(|| decoded(value));
        }
    }
    columns.into_iter().map(|(key, values)| Ok((key.clone(), typed(&key, &values)?))).collect()
}

/// Programs name these directories, so only their own spellings of numbers and dates count.
fn typed(key: &str, values: &[Option<String>]) -> Result<ArrayRef> {
    let options = Options::default();
    let mut evidence = Evidence::new(&options);
    values.iter().flatten().for_each(|value| evidence.add(value, String::new));
    let mut typing = evidence.verdict(key, Conventions::of([&evidence].into_iter()), &options);
    if typing.doubt.is_some() || typing.remark.is_some() {
        typing = Typing::of(Type::Text);
    }
    let converted = typing.convert(values.iter().map(Option::as_deref));
    converted.map_err(|misfit| {
        unreadable(format_args!("the partition {key}={} is malformed", misfit.text))
    })
}
