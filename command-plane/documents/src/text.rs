//! Which reader a document goes to.

use mirage_runtime::{Errno, Result};
use mirage_tables::TableFile;
use mirage_types::view::Format;

use crate::{html, notebook, office, pdf};

/// A document as Markdown.
pub fn text(file: &TableFile) -> Result<String> {
    let markdown = match file.format {
        Some(Format::Pdf) => pdf::read(file)?,
        Some(Format::Docx) => office::read_docx(&file.read_all()?)?,
        Some(Format::Pptx) => office::read_pptx(&file.read_all()?)?,
        Some(Format::Workbook) => office::read_workbook(file)?,
        Some(Format::Html) => html::read(file)?,
        Some(Format::Notebook) => notebook::read(&file.read_all()?)?,
        _ => return Err(Errno::Invalid.because("it is no document").into()),
    };
    Ok(markdown.finish())
}
