//! PowerPoint presentations: each slide's title, text, tables and notes.

use mirage_runtime::Result;
use mirage_tables::unreadable;
use roxmltree::Node;

use super::package::{Package, Xml, parse};
use crate::markdown::Markdown;

fn paragraph_text(paragraph: Node<'_, '_>) -> String {
    let piece = |node: Node<'_, '_>| match node.name() {
        "t" => node.text().unwrap_or_default().to_owned(),
        "br" => "\n".to_owned(),
        _ => String::new(),
    };
    paragraph.descendants().map(piece).collect()
}

fn text_of(shape: Node<'_, '_>) -> String {
    let paragraphs = shape.descendants().filter(|node| node.name() == "p");
    paragraphs.map(paragraph_text).collect::<Vec<_>>().join("\n")
}

/// The part of its layout that a shape fills, if it fills one.
fn placeholder<'a>(shape: Node<'a, 'a>) -> Option<&'a str> {
    Some(shape.at(&["nvSpPr", "nvPr", "ph"])?.value("type").unwrap_or("body"))
}

fn is_title<'a>(shape: Node<'a, 'a>) -> bool {
    matches!(placeholder(shape), Some("title" | "ctrTitle"))
}

fn add_text<'a>(shape: Node<'a, 'a>, markdown: &mut Markdown) {
    let role = placeholder(shape);
    if is_title(shape) || role == Some("sldNum") {
        return;
    }
    for paragraph in shape.at(&["txBody"]).iter().flat_map(|body| body.all("p")) {
        let has = |name| paragraph.at(&["pPr", name]).is_some();
        let text = paragraph_text(paragraph);
        if has("buChar") || has("buAutoNum") || role == Some("body") && !has("buNone") {
            let depth = paragraph.at(&["pPr"]).and_then(|it| it.value("lvl")?.parse().ok());
            markdown.item(depth.unwrap_or(0), "-", &text);
        } else {
            markdown.block(&text);
        }
    }
}

fn add_shapes<'a>(parent: Node<'a, 'a>, markdown: &mut Markdown) {
    for node in parent.children() {
        match node.name() {
            "sp" => add_text(node, markdown),
            "tbl" => {
                let row = |line: Node<'a, 'a>| line.all("tc").map(text_of).collect::<Vec<_>>();
                markdown.table(&node.all("tr").map(row).collect::<Vec<_>>());
            }
            "chart" => markdown.mark("a chart"),
            "Fallback" => {}
            _ => add_shapes(node, markdown),
        }
    }
}

fn add_slide(
    package: &mut Package<'_>,
    name: &str,
    number: usize,
    markdown: &mut Markdown,
) -> Result<()> {
    let xml = package.part(name)?;
    let slide = parse(&xml)?;
    let is_hidden = slide.root_element().value("show") == Some("0");
    markdown.mark(&format!("slide {number}{}", if is_hidden { ", hidden" } else { "" }));
    for title in slide.descendants().filter(|&node| is_title(node)).take(1) {
        markdown.heading(1, &text_of(title));
    }
    add_shapes(slide.root(), markdown);
    let links = package.links(name)?;
    for xml in package.linked(&links, "notesSlide")? {
        for shape in parse(&xml)?.descendants().filter(|&node| placeholder(node) == Some("body")) {
            let text = text_of(shape);
            if !text.trim().is_empty() {
                markdown.block(&format!("Notes: {text}"));
            }
        }
    }
    Ok(())
}

pub(crate) fn read(bytes: &[u8]) -> Result<Markdown> {
    let mut package = Package::open(bytes)?;
    let main = package.main_part()?;
    let links = package.links(&main)?;
    let xml = package.part(&main)?;
    let presentation = parse(&xml)?;
    if presentation.root_element().name() != "presentation" {
        return Err(unreadable("it is no PowerPoint presentation"));
    }
    let mut markdown = Markdown::default();
    let list = presentation.root_element().at(&["sldIdLst"]);
    for (number, slide) in (1..).zip(list.iter().flat_map(|list| list.all("sldId"))) {
        let link = links.iter().find(|link| Some(&*link.id) == slide.link_id());
        let link = link.ok_or_else(|| unreadable(format_args!("its slide {number} is missing")))?;
        add_slide(&mut package, &link.target, number, &mut markdown)?;
    }
    Ok(markdown)
}
