//! The merged cells of an OpenDocument sheet, which the library does not give.

use std::io::Read;

use calamine::Dimensions;
use mirage_runtime::Result;
use roxmltree::{Document, Node};

use crate::{check_package, stored::unreadable};

fn attribute<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    node.attributes().find(|it| it.name() == name).map(|it| it.value())
}

fn count<'a>(node: Node<'a, 'a>, name: &str) -> u32 {
    attribute(node, name).and_then(|text| text.parse().ok()).unwrap_or(1).max(1)
}

/// The first column of each area of `sheet` that covers several rows.
pub(super) fn merged_rows(workbook: &[u8], sheet: &str) -> Result<Vec<Dimensions>> {
    let mut xml = String::new();
    check_package(workbook)?
        .by_name("content.xml")
        .map_err(unreadable)?
        .read_to_string(&mut xml)?;
    let spans_rows = |rest: &str| !rest.starts_with("1\"");
    // Most workbooks have none, and the whole tree takes much memory.
    if !xml.split("number-rows-spanned=\"").skip(1).any(spans_rows) {
        return Ok(Vec::new());
    }
    let document = Document::parse(&xml).map_err(unreadable)?;
    let is_wanted = |node: &Node<'_, '_>| {
        node.tag_name().name() == "table" && attribute(*node, "name") == Some(sheet)
    };
    let lines = document.descendants().filter(is_wanted).flat_map(|table| table.descendants());
    let mut areas = Vec::new();
    let mut row = 0u32;
    for line in lines.filter(|node| node.tag_name().name() == "table-row") {
        let mut column = 0u32;
        for cell in line.children().filter(Node::is_element) {
            if let rows @ 2.. = count(cell, "number-rows-spanned") {
                areas.push(Dimensions::new((row, column), (row.saturating_add(rows - 1), column)));
            }
            column = column.saturating_add(count(cell, "number-columns-repeated"));
        }
        row = row.saturating_add(count(line, "number-rows-repeated"));
    }
    Ok(areas)
}
