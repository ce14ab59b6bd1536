//! Web pages.

use std::io::Read;

use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    node::Node,
    options::{BulletListMarker, NestingDepthLimit, Options},
};
use mirage_runtime::Result;
use mirage_tables::{TableFile, decoded, unreadable};

use crate::markdown::{Markdown, raised, struck};

const MAX_DEPTH: usize = 1000;

/// The most that HTML lets a cell span.
const MAX_SPAN: usize = 1000;

pub(crate) fn read(file: &TableFile) -> Result<Markdown> {
    let mut bytes = Vec::new();
    decoded(file, file.stream()?)?.0.read_to_end(&mut bytes)?;
    let mut markdown = Markdown::default();
    markdown.block(&convert(&String::from_utf8_lossy(&bytes))?);
    Ok(markdown)
}

fn convert(html: &str) -> Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(vec!["script", "style", "template", "svg"])
        .add_handler(vec!["b", "strong", "i", "em"], unstyled)
        .add_handler(vec!["sup", "del", "s", "strike"], marked)
        .add_handler(vec!["img"], picture)
        .add_handler(vec!["table"], table)
        .build();
    converter
        .convert(html)
        .map_err(|error| unreadable(format_args!("cannot read the page: {error}")))
}

fn unstyled(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    Some(handlers.walk_children(element.node, element.context))
}

fn marked(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let text = handlers.walk_children_content(element.node, element.context);
    Some(if element.tag == "sup" { raised(&text) } else { struck(&text) }.into())
}

/// A picture that is in the page itself would be megabytes of base64.
fn picture(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    if !element.node.attr("src").is_some_and(|source| source.starts_with("data:")) {
        return handlers.fallback(element);
    }
    Some(format!("![{}]()", element.node.attr("alt").as_deref().unwrap_or_default()).into())
}

fn span(cell: &Node<'_>, name: &str) -> usize {
    match cell.attr(name).and_then(|text| text.trim().parse().ok()) {
        // It reaches to the last row.
        Some(0) if name == "rowspan" => usize::MAX,
        count => count.unwrap_or(1).clamp(1, MAX_SPAN),
    }
}

/// The library leaves out tables that have no header, and shifts cells that come after a merged one.
fn table(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let is_table = |node: &Node<'_>| node.tag_name() == Some("table");
    let sections = element.node.children();
    let lays_out_page = sections.iter().any(|section| section.find(is_table).is_some());
    if lays_out_page {
        return Some(handlers.walk_children(element.node, element.context));
    }
    let text = |node: &Node<'_>| handlers.walk_children_content(node, element.context);
    let mut markdown = Markdown::default();
    let mut rows: Vec<Vec<String>> = Vec::new();
    // For each column, how many more rows a cell above covers.
    let mut covered: Vec<usize> = Vec::new();
    for section in sections.iter() {
        if section.tag_name() == Some("caption") {
            markdown.block(&text(&section));
        }
        for line in section.children().iter().filter(|node| node.tag_name() == Some("tr")) {
            let mut row = Vec::new();
            for cell in
                line.children().iter().filter(|it| matches!(it.tag_name(), Some("td" | "th")))
            {
                while covered.get(row.len()).is_some_and(|&rows| rows > 0) {
                    row.push(String::new());
                }
                let start = row.len();
                row.push(text(&cell));
                row.resize(start + span(&cell, "colspan"), String::new());
                covered.resize(covered.len().max(row.len()), 0);
                covered[start..row.len()].fill(span(&cell, "rowspan"));
            }
            covered.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
            rows.push(row);
        }
    }
    markdown.table(&rows);
    Some(format!("\n\n{}\n", markdown.finish()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_in_its_column_beside_merged_ones() {
        let html =
            "<table><tr><td colspan=2>a<td>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g</table>";
        let expected = "| a |  | b |\n| --- | --- | --- |\n| c | d | e |\n|  | f | g |";
        assert_eq!(convert(html).unwrap(), expected);
    }

    #[test]
    fn raised_and_struck_numbers_stay_apart() {
        assert_eq!(
            convert("10<sup>6</sup>, 1<sup>st</sup>, <del>100</del><ins>80</ins>").unwrap(),
            "10^6, 1st, ~~100~~80"
        );
    }
}
