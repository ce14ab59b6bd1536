//! Opening a workbook, and choosing its sheet.

use std::{fmt::Display, io::Cursor};

use bytes::Bytes;
use calamine::{DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx};
use mirage_runtime::{Error, Result};

use super::{Sheet, cell::spell, ods};
use crate::{
    TableFile, check_package, closest, options::advice, package::COMPOUND_FILE, stored::unreadable,
};

type Content = Cursor<Bytes>;

/// An open workbook.
pub struct Workbook {
    file: TableFile,
    bytes: Bytes,
    book: Sheets<Content>,
}

fn corrupt(error: impl Display) -> Error {
    unreadable(format_args!("cannot read the workbook: {error}"))
}

/// An encrypted xlsx file is a compound file with a stream of this name.
fn is_encrypted_package(bytes: &[u8]) -> bool {
    let name: Vec<_> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    memchr::memmem::find(bytes, &name).is_some()
}

impl Workbook {
    /// Its format is told by its content, since programs save each under the others' names.
    pub fn open(file: &TableFile) -> Result<Self> {
        let bytes = file.read_all()?;
        let content = Cursor::new(bytes.clone());
        let book = if !bytes.starts_with(COMPOUND_FILE) {
            match check_package(&bytes)?.index_for_name("content.xml") {
                Some(_) => Sheets::Ods(Ods::new(content).map_err(corrupt)?),
                None => Sheets::Xlsx(Xlsx::new(content).map_err(corrupt)?),
            }
        } else if is_encrypted_package(&bytes) {
            return Err(unreadable("it is encrypted with a password"));
        } else {
            Sheets::Xls(Xls::new(content).map_err(corrupt)?)
        };
        Ok(Self { file: file.clone(), bytes, book })
    }

    /// The names of its sheets of cells, each with whether it is hidden.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let sheets = self.book.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible != SheetVisible::Visible)).collect()
    }

    /// Reads one of them.
    pub fn sheet(&mut self, name: &str) -> Result<Sheet> {
        let mut sheet = Sheet::default();
        let merged = match &mut self.book {
            // Its cells come one by one, so that two far apart cost nothing.
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(corrupt)?;
                while let Some(cell) = cells.next_cell_with_formula().map_err(corrupt)? {
                    match cell.formula.filter(|_| cell.value == DataRef::Empty) {
                        Some(formula) => {
                            self.file.note(format_args!(
                                "sheet '{name}' has formulas that were saved without their results, so those cells have the formulas"
                            ));
                            sheet.set(cell.pos, format!("={formula}"));
                        }
                        None => sheet.set(cell.pos, spell(cell.value.into())),
                    }
                }
                drop(cells);
                book.merge_cells_by_sheet_name(name).map_err(corrupt)?
            }
            book => {
                let range = book.worksheet_range(name).map_err(corrupt)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    sheet.set((top + row as u32, left + column as u32), spell(value.clone()));
                }
                match book {
                    Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(corrupt)?,
                    _ => ods::merged_rows(&self.bytes, name)?,
                }
            }
        };
        sheet.repeat_merged_labels(&merged);
        sheet.finish(name)
    }

    /// The name of the sheet that the file's options ask for, by its name or its number.
    pub fn named_sheet(&self) -> Result<Option<String>> {
        let Some(wanted) = self.file.options.part() else { return Ok(None) };
        let names: Vec<_> = self.sheets().into_iter().map(|(name, _)| name).collect();
        let by_name =
            names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        if let Some(name) = by_name.or_else(by_number) {
            return Ok(Some(name.clone()));
        }
        let likely = closest(wanted, names.iter().map(String::as_str));
        let hint = likely.map(|name| format!(" (is it '{name}'?)")).unwrap_or_default();
        Err(unreadable(format_args!("no sheet '{wanted}'{hint}; there are: {}", names.join(", "))))
    }

    /// The sheet that was asked for, or else the first that is shown and filled.
    pub(crate) fn chosen_sheet(&mut self) -> Result<Sheet> {
        if let Some(name) = self.named_sheet()? {
            return self.sheet(&name);
        }
        let sheets = self.sheets();
        for (index, (name, _)) in sheets.iter().enumerate().filter(|(_, (_, is_hidden))| !is_hidden)
        {
            let sheet = self.sheet(name)?;
            if sheet.is_empty() {
                continue;
            }
            if index + 1 < sheets.len() {
                let names: Vec<_> = sheets.iter().map(|(name, _)| name.as_str()).collect();
                self.file.note(format_args!(
                    "sheet '{name}' is read, of: {} (to choose: {})",
                    names.join(", "),
                    advice("sheet", "NAME")
                ));
            }
            return Ok(sheet);
        }
        Ok(Sheet::default())
    }
}
