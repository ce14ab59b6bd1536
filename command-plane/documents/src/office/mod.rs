//! Word, PowerPoint and Excel.

mod docx;
mod docx_styles;
mod package;
mod pptx;
mod workbook;

pub(crate) use docx::read as read_docx;
pub(crate) use pptx::read as read_pptx;
pub(crate) use workbook::read as read_workbook;
