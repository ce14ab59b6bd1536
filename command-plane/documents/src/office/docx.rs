//! Word documents, as they read with all changes accepted.

use mirage_runtime::Result;
use mirage_tables::unreadable;
use roxmltree::Node;

use super::{
    docx_styles::{Role, Styles},
    package::{Link, Package, Xml, parse},
};
use crate::markdown::{Markdown, one_line, raised, struck};

/// Word has no more.
const MAX_COLUMNS: usize = 63;

/// The parts with notes, and what their marks start with.
const NOTES: [(&str, &str); 3] = [("footnotes", ""), ("endnotes", "end"), ("comments", "comment")];

struct Reader<'a> {
    styles: Styles,
    links: &'a [Link],
}

impl Reader<'_> {
    /// Adds the paragraphs and tables in `parent`.
    fn blocks<'x>(&mut self, parent: Node<'x, 'x>, markdown: &mut Markdown) {
        for node in parent.children() {
            match node.name() {
                "p" => self.paragraph(node, markdown),
                "tbl" => markdown.table(&self.rows(node)),
                "del" | "moveFrom" | "Fallback" => {}
                _ => self.blocks(node, markdown),
            }
        }
    }

    fn text_of<'x>(&mut self, parent: Node<'x, 'x>) -> String {
        let mut markdown = Markdown::default();
        self.blocks(parent, &mut markdown);
        markdown.finish()
    }

    fn paragraph<'x>(&mut self, node: Node<'x, 'x>, markdown: &mut Markdown) {
        let mut text = String::new();
        let mut boxes = Vec::new();
        self.inline(node, &mut text, &mut boxes);
        match self.styles.role(node) {
            Role::Plain => markdown.block(text.trim_start()),
            Role::Heading(level) => markdown.heading(level, &text),
            Role::Item { depth, marker } => markdown.item(depth, &marker, &text),
        }
        boxes.into_iter().for_each(|text_box| self.blocks(text_box, markdown));
    }

    /// Appends the text in `parent`, and collects the text boxes that are anchored there.
    fn inline<'x>(&self, parent: Node<'x, 'x>, text: &mut String, boxes: &mut Vec<Node<'x, 'x>>) {
        for node in parent.children() {
            let id = node.value("id").unwrap_or_default();
            match node.name() {
                "t" => text.push_str(node.text().unwrap_or_default()),
                "r" => {
                    let mut run = String::new();
                    self.inline(node, &mut run, boxes);
                    *text += &styled(node, run);
                }
                "sym" => text.push(symbol(node)),
                "tab" => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "footnoteReference" => *text += &format!("[^{id}]"),
                "endnoteReference" => *text += &format!("[^end{id}]"),
                "commentReference" => *text += &format!("[^comment{id}]"),
                "docPr"
                    if let Some(description) = node.value("descr").filter(|it| !it.is_empty()) =>
                {
                    *text += &format!("![{}]()", one_line(description));
                }
                "txbxContent" => boxes.push(node),
                "hyperlink"
                    if let Some(link) =
                        self.links.iter().find(|it| Some(&*it.id) == node.link_id()) =>
                {
                    text.push('[');
                    self.inline(node, text, boxes);
                    *text += &format!("]({})", link.target);
                }
                "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" => {}
                _ => self.inline(node, text, boxes),
            }
        }
    }

    /// A merged cell has its text in its first place, and leaves the others empty.
    fn rows<'x>(&mut self, table: Node<'x, 'x>) -> Vec<Vec<String>> {
        let count = |node: Node<'x, 'x>, way| node.at(way)?.value("val")?.parse::<usize>().ok();
        let mut rows = Vec::new();
        for line in nearest(table, "tr").into_iter().filter(|it| it.at(&["trPr", "del"]).is_none())
        {
            let mut row = vec![
                String::new();
                count(line, &["trPr", "gridBefore"]).unwrap_or(0).min(MAX_COLUMNS)
            ];
            for cell in nearest(line, "tc") {
                let span = count(cell, &["tcPr", "gridSpan"]).unwrap_or(1).clamp(1, MAX_COLUMNS);
                row.push(self.text_of(cell));
                row.resize(row.len() + span - 1, String::new());
            }
            rows.push(row);
        }
        rows
    }
}

/// The text of a run, marked if its style changes what it says.
fn styled<'x>(run: Node<'x, 'x>, text: String) -> String {
    let setting = |name| Some(run.at(&["rPr", name])?.value("val").unwrap_or("true"));
    let is_on = |name| matches!(setting(name), Some("true" | "1" | "on"));
    match setting("vertAlign") {
        _ if is_on("strike") || is_on("dstrike") => struck(&text),
        Some("superscript") => raised(&text),
        _ => text,
    }
}

/// A character of the font Symbol, whose letters are Greek. Those of other fonts are pictures.
fn symbol<'x>(node: Node<'x, 'x>) -> char {
    const GREEK: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ";
    let code =
        node.value("char").and_then(|hex| u16::from_str_radix(hex, 16).ok()).unwrap_or(0) as u8;
    let known = match code {
        _ if node.value("font") != Some("Symbol") => None,
        b'A'..=b'z' => GREEK.chars().nth(usize::from(code - b'A')),
        0xa3 => Some('≤'),
        0xb0 => Some('°'),
        0xb1 => Some('±'),
        0xb3 => Some('≥'),
        0xb4 => Some('×'),
        _ => None,
    };
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// The elements called `name` in `parent`, which may be wrapped in others, but not those within them.
fn nearest<'x>(parent: Node<'x, 'x>, name: &str) -> Vec<Node<'x, 'x>> {
    let found =
        |node: Node<'x, 'x>| if node.name() == name { vec![node] } else { nearest(node, name) };
    parent.children().flat_map(found).collect()
}

pub(crate) fn read(bytes: &[u8]) -> Result<Markdown> {
    let mut package = Package::open(bytes)?;
    let main = package.main_part()?;
    let links = package.links(&main)?;
    let mut styles = Styles::default();
    package.linked(&links, "styles")?.iter().try_for_each(|xml| styles.add_styles(xml))?;
    package.linked(&links, "numbering")?.iter().try_for_each(|xml| styles.add_lists(xml))?;
    let mut reader = Reader { styles, links: &links };

    let xml = package.part(&main)?;
    let document = parse(&xml)?;
    let body = document
        .root_element()
        .at(&["body"])
        .ok_or_else(|| unreadable("it is no Word document"))?;
    let mut markdown = Markdown::default();
    reader.blocks(body, &mut markdown);

    // The other parts number their own links.
    reader.links = &[];
    for (kind, prefix) in NOTES {
        for xml in package.linked(&links, kind)? {
            // Those with a type are the lines above the notes.
            for note in
                parse(&xml)?.root_element().children().filter(|it| it.value("type").is_none())
            {
                let text = one_line(&reader.text_of(note));
                if let Some(id) = note.value("id").filter(|_| !text.is_empty()) {
                    markdown.block(&format!("[^{prefix}{id}]: {text}"));
                }
            }
        }
    }
    for kind in ["header", "footer"] {
        let mut seen = Vec::new();
        for xml in package.linked(&links, kind)? {
            let text = reader.text_of(parse(&xml)?.root_element());
            if !text.is_empty() && !seen.contains(&text) {
                markdown.mark(&format!("page {kind}"));
                markdown.block(&text);
                seen.push(text);
            }
        }
    }
    Ok(markdown)
}
