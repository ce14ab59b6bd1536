//! A workbook: a heading for each sheet, and a table for each run of its rows.

use mirage_runtime::Result;
use mirage_tables::{Sheet, TableFile, Workbook};

use crate::markdown::Markdown;

fn add_sheet(markdown: &mut Markdown, sheet: &Sheet) {
    let rows: Vec<_> = sheet.rows().collect();
    for run in rows.chunk_by(|(above, _), (below, _)| above + 1 == *below) {
        let reach =
            |row: &[&str]| row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |it| it + 1);
        let width = run.iter().map(|(_, row)| reach(row)).max().unwrap_or(0);
        // A title directly above a table is not its header.
        let titles = run.iter().take_while(|(_, row)| reach(row) == 1).count();
        let (titles, table) = run.split_at(if width > 1 || run.len() == 1 { titles } else { 0 });
        titles.iter().for_each(|(_, row)| markdown.block(row[0]));
        markdown.table(&table.iter().map(|(_, row)| row[..width].to_vec()).collect::<Vec<_>>());
    }
}

pub(crate) fn read(file: &TableFile) -> Result<Markdown> {
    let mut book = Workbook::open(file)?;
    let wanted = book.named_sheet()?;
    let mut markdown = Markdown::default();
    for (name, is_hidden) in book.sheets() {
        if wanted.as_ref().is_none_or(|wanted| *wanted == name) {
            markdown.heading(1, &if is_hidden { format!("{name} (hidden)") } else { name.clone() });
            add_sheet(&mut markdown, &book.sheet(&name)?);
        }
    }
    Ok(markdown)
}
