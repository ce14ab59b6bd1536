//! Deals lines out to rows and pages, and puts a header and a footer around each page.

use bstr::ByteSlice;
use mirage_runtime::{Context, Result};
use unicode_width::UnicodeWidthChar;

use super::row::Row;
use super::settings::{Arrangement, FOOTER_LINES, Settings};
use super::source::{FORM_FEED, Source};

/// What the header shows besides the page's number.
pub(super) struct Heading<'a> {
    pub(super) date: Vec<u8>,
    pub(super) title: &'a [u8],
}

/// What one column of one row holds.
struct Cell {
    number: Option<i64>,
    text: Option<Vec<u8>>,
}

/// Prints the pages of one file, or of the files that are merged.
pub(super) struct Paginator<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    settings: &'a Settings<'a>,
    heading: Heading<'a>,
    /// There is at least one, and there are more only if files are merged.
    sources: Vec<Source>,
    column_width: usize,
    page: u64,
    next_number: i64,
    /// How many rows of this page have been filled.
    rows: usize,
}

fn display_width(text: &[u8]) -> usize {
    text.chars().map(|character| character.width().unwrap_or(0)).sum()
}

impl<'a, 'cx> Paginator<'a, 'cx> {
    pub(super) fn new(
        cx: &'a mut Context<'cx>,
        settings: &'a Settings<'a>,
        heading: Heading<'a>,
        sources: Vec<Source>,
    ) -> Result<Self> {
        let column_width = settings.column_width()?;
        Ok(Self { cx, settings, heading, sources, column_width, page: 1, next_number: 1, rows: 0 })
    }

    pub(super) fn print_all(mut self) -> Result<()> {
        let first_page = *self.settings.pages.start();
        while self.page <= *self.settings.pages.end() {
            if self.page == first_page
                && let Some(number) = self.settings.first_number
            {
                self.next_number = number;
            }
            match self.settings.arrangement {
                Arrangement::Down => self.fill_down()?,
                Arrangement::Across | Arrangement::Merged => self.fill_by_rows()?,
            }
            if !self.is_skipping() {
                self.finish_page()?;
            }
            if self.sources.iter().all(Source::has_ended) {
                break;
            }
            self.sources.iter_mut().for_each(Source::turn_page);
            self.page += 1;
            self.rows = 0;
        }
        if self.is_skipping() {
            let count = self.page;
            self.cx.warn(format_args!(
                "starting page number {first_page} exceeds page count {count}"
            ))?;
        }
        Ok(())
    }

    fn is_skipping(&self) -> bool {
        self.page < *self.settings.pages.start()
    }

    fn has_open_source(&self) -> bool {
        self.sources.iter().any(Source::is_open)
    }

    fn take_number(&mut self) -> i64 {
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        number
    }

    /// Reads at most `count` lines of the only file.
    fn read_cells(&mut self, count: usize) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        while cells.len() < count
            && let Some(line) = self.sources[0].next_line()?
        {
            self.cx.budget.check()?;
            cells.push(Cell { number: Some(self.take_number()), text: Some(line) });
        }
        Ok(cells)
    }

    /// Reads a line of each file. There are no cells if no file has a line left for this page.
    fn read_merged_cells(&mut self) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for index in 0..self.sources.len() {
            let text = self.sources[index].next_line()?;
            self.sources[index].put_back_unread();
            // As in GNU's pr, the row stops as soon as no file has more for this page.
            if text.is_none() && !self.has_open_source() {
                break;
            }
            cells.push(Cell { number: None, text });
        }
        if cells.iter().all(|cell| cell.text.is_none()) {
            return Ok(Vec::new());
        }
        cells[0].number = Some(self.take_number());
        Ok(cells)
    }

    fn fill_by_rows(&mut self) -> Result<()> {
        while self.rows < self.settings.rows {
            let cells = match self.settings.arrangement {
                Arrangement::Merged => self.read_merged_cells()?,
                _ => self.read_cells(self.settings.columns)?,
            };
            if cells.is_empty() {
                break;
            }
            let is_last = !self.has_open_source();
            self.print_row(cells.iter(), is_last)?;
        }
        Ok(())
    }

    /// Reads a whole page, and gives the first columns one line more if the lines do not divide.
    fn fill_down(&mut self) -> Result<()> {
        let columns = self.settings.columns;
        let cells = self.read_cells(self.settings.rows.saturating_mul(columns))?;
        let full_rows = cells.len() / columns;
        let long_columns = cells.len() % columns;
        let rows = cells.len().div_ceil(columns);
        for row in 0..rows {
            let filled = if row < full_rows { columns } else { long_columns };
            let cell_at =
                |column: usize| &cells[column * full_rows + column.min(long_columns) + row];
            let is_last = row + 1 == rows && !self.has_open_source();
            self.print_row((0..filled).map(cell_at), is_last)?;
        }
        Ok(())
    }

    fn print_row<'c>(
        &mut self,
        cells: impl Iterator<Item = &'c Cell>,
        is_last: bool,
    ) -> Result<()> {
        self.rows += 1;
        if self.is_skipping() {
            return Ok(());
        }
        if self.rows == 1 && self.settings.framed {
            self.print_header()?;
        }
        let mut row = Row::new(&mut self.cx.stdout, self.settings, self.column_width);
        let mut has_text = false;
        for (column, cell) in cells.enumerate() {
            // As in GNU's pr, the gap after a number is lost if only empty columns follow it so far.
            if !has_text && cell.text.is_some() {
                row.drop_spaces();
                has_text = true;
            }
            row.start_column(column)?;
            if let Some(number) = cell.number {
                row.write_number(number)?;
            }
            if let Some(text) = &cell.text {
                row.write_text(column, text)?;
            }
        }
        self.cx.stdout.put(b"\n")?;
        if self.settings.double_spaced && (self.settings.framed || !is_last) {
            self.cx.stdout.put(b"\n")?;
        }
        Ok(())
    }

    fn print_header(&mut self) -> Result<()> {
        let Heading { date, title } = &self.heading;
        let page = format!("Page {}", self.page);
        let used = display_width(date) + display_width(title) + page.len();
        let free = self.settings.page_width.saturating_sub(used);
        let before_title = free / 2;
        let after_title = free - before_title;
        let margin = self.settings.margin;
        Row::new(&mut self.cx.stdout, self.settings, self.column_width).write_margin()?;
        self.cx.stdout.with(|out| {
            out.extend_from_slice(b"\n\n");
            out.resize(out.len() + margin, b' ');
            out.extend_from_slice(date);
            out.resize(out.len() + before_title.max(1), b' ');
            out.extend_from_slice(title);
            out.resize(out.len() + after_title.max(1), b' ');
            out.extend_from_slice(page.as_bytes());
            out.extend_from_slice(b"\n\n\n");
        })
    }

    fn finish_page(&mut self) -> Result<()> {
        let settings = self.settings;
        let met_form_feed = self.sources.iter().any(Source::is_at_form_feed);
        if !settings.framed {
            if met_form_feed && settings.keeps_form_feeds {
                self.cx.stdout.put(&[FORM_FEED])?;
            }
            return Ok(());
        }
        if self.rows == 0 {
            // Only a form feed makes an empty page. The end of the input does not.
            if !met_form_feed {
                return Ok(());
            }
            self.print_header()?;
        }
        let lines_per_row = if settings.double_spaced { 2 } else { 1 };
        if settings.ends_with_form_feed {
            // As in GNU's pr, an empty page has one empty row.
            if self.rows == 0 {
                self.cx.stdout.put(&b"\n".repeat(lines_per_row))?;
            }
            return self.cx.stdout.put(&[FORM_FEED]);
        }
        for _ in 0..(settings.rows - self.rows) * lines_per_row + FOOTER_LINES {
            self.cx.stdout.put(b"\n")?;
        }
        Ok(())
    }
}
