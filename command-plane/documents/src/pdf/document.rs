//! All the pages of a PDF.

use hayro_interpret::{
    InterpreterCache,
    hayro_syntax::{LoadPdfError, Pdf},
};
use mirage_runtime::Result;
use mirage_tables::{TableFile, unreadable};

use super::{
    aligned::{self, Block},
    lines::lines,
    page::{Drawing, Glyph},
    prose::{self, Headings, Sizes},
    ruled,
};
use crate::markdown::Markdown;

/// The marks of its start and its end are within this many bytes of those.
const MARGIN: usize = 4096;

fn open(file: &TableFile) -> Result<Pdf> {
    let bytes = file.read_all()?;
    let has = |part: &[u8], mark: &[u8]| part.windows(mark.len()).any(|window| window == mark);
    if !has(&bytes[..bytes.len().min(MARGIN)], b"%PDF-") {
        return Err(unreadable("not a PDF: it does not start with %PDF"));
    }
    // The library would give the pages that it can still find, and no word about the rest.
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    if !has(&bytes[end.saturating_sub(MARGIN)..end], b"%%EOF") {
        return Err(unreadable("the PDF is cut short: it does not end in %%EOF"));
    }
    Pdf::new(Vec::from(bytes)).map_err(|error| match error {
        LoadPdfError::Decryption(_) => unreadable("the PDF is encrypted, and needs a password"),
        LoadPdfError::Invalid => unreadable("the PDF is corrupt"),
    })
}

/// A table with lines comes where its first glyph was drawn.
fn blocks(drawing: &Drawing) -> Vec<Block> {
    let glyphs = &drawing.glyphs;
    let has_spaces = glyphs.iter().filter(|glyph| glyph.text == " ").count() * 25 > glyphs.len();
    let mut owners = vec![None; glyphs.len()];
    let mut tables = Vec::new();
    for lattice in ruled::lattices(&drawing.rules) {
        let is_inside =
            |&index: &usize| owners[index].is_none() && lattice.contains(&glyphs[index]);
        let inside: Vec<_> = (0..glyphs.len()).filter(is_inside).collect();
        let own: Vec<_> = inside.iter().map(|&index| &glyphs[index]).collect();
        if let Some(rows) = lattice.rows(&own, has_spaces) {
            inside.into_iter().for_each(|index| owners[index] = Some(tables.len()));
            tables.push(Some(Block::Table(rows)));
        }
    }
    let owned: Vec<(&Glyph, Option<usize>)> = glyphs.iter().zip(owners).collect();
    let mut blocks = Vec::new();
    for run in owned.chunk_by(|a, b| a.1 == b.1) {
        match run[0].1 {
            Some(table) => blocks.extend(tables[table].take()),
            None => blocks.extend(aligned::blocks(lines(run.iter().map(|it| it.0), has_spaces))),
        }
    }
    blocks
}

/// What is kept of a page until the sizes of all are known.
struct Page {
    blocks: Vec<Block>,
    is_scanned: bool,
}

pub(crate) fn read(file: &TableFile) -> Result<Markdown> {
    let pdf = open(file)?;
    let cache = InterpreterCache::new();
    let mut sizes = Sizes::default();
    let mut pages = Vec::new();
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        if page.page_stream().is_none() && page.raw().contains_key(b"Contents".as_slice()) {
            file.note(format_args!("page {number} is corrupt, and is left out"));
        }
        let drawing = Drawing::of(page, &cache);
        drawing.glyphs.iter().for_each(|glyph| sizes.add(glyph.size));
        if drawing.unknown * 10 > drawing.glyphs.len() {
            file.note(format_args!("on page {number}, a font does not say which letters it shows"));
        }
        let blocks = blocks(&drawing);
        pages.push(Page { is_scanned: blocks.is_empty() && drawing.has_pictures, blocks });
    }
    if pages.iter().all(|page| page.blocks.is_empty()) {
        return Err(unreadable(match pages.iter().any(|page| page.is_scanned) {
            true => "the PDF is scanned: it has pictures of pages, and no text",
            false => "the PDF has no text: it is empty, drawn as shapes, or corrupt",
        }));
    }

    let all_lines = pages.iter().flat_map(|page| &page.blocks).flat_map(|block| match block {
        Block::Prose(lines) => &lines[..],
        Block::Table(_) => &[],
    });
    let headings = Headings::among(all_lines, sizes.usual());
    let mut markdown = Markdown::default();
    for (number, page) in (1..).zip(&pages) {
        markdown.mark(&format!("page {number}{}", if page.is_scanned { ", scanned" } else { "" }));
        if page.is_scanned {
            file.note(format_args!("page {number} is scanned: it has a picture, and no text"));
        }
        for block in &page.blocks {
            match block {
                Block::Prose(lines) => prose::write(lines, &headings, &mut markdown),
                Block::Table(rows) => markdown.table(rows),
            }
        }
    }
    Ok(markdown)
}
