//! Jupyter notebooks, in the format's version 4.

use std::collections::BTreeMap;

use mirage_runtime::Result;
use mirage_tables::unreadable;
use serde::Deserialize;
use serde_json::Value;

use crate::markdown::Markdown;

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    #[serde(default)]
    source: Value,
    #[serde(default)]
    outputs: Vec<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    /// What was printed.
    text: Value,
    /// A result, by media type.
    data: BTreeMap<String, Value>,
    ename: Option<String>,
    evalue: String,
}

/// A text is stored whole, or as a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn add_output(markdown: &mut Markdown, output: &Output) {
    if let Some(name) = &output.ename {
        markdown.code("output", &format!("{name}: {}", output.evalue));
    } else if let Some(kind) = output.data.keys().find(|kind| kind.starts_with("image/")) {
        markdown.mark(&format!("a picture, {kind}"));
    } else if let Some(text) = output.data.get("text/markdown") {
        markdown.block(&joined(text));
    } else {
        markdown.code("output", &joined(output.data.get("text/plain").unwrap_or(&output.text)));
    }
}

pub(crate) fn read(bytes: &[u8]) -> Result<Markdown> {
    let notebook: Notebook = serde_json::from_slice(bytes)
        .map_err(|error| unreadable(format_args!("not a notebook, or cut short: {error}")))?;
    let places = ["/language_info/name", "/kernelspec/language"];
    let language = places.iter().find_map(|place| notebook.metadata.pointer(place)?.as_str());
    let mut markdown = Markdown::default();
    for (number, cell) in (1..).zip(&notebook.cells) {
        markdown.mark(&format!("cell {number}"));
        match cell.cell_type.as_str() {
            "code" => markdown.code(language.unwrap_or_default(), &joined(&cell.source)),
            _ => markdown.block(&joined(&cell.source)),
        }
        cell.outputs.iter().for_each(|output| add_output(&mut markdown, output));
    }
    Ok(markdown)
}
