//! What makes a paragraph of Word a heading, or an item of a list.

use std::collections::HashMap;

use mirage_runtime::Result;
use roxmltree::Node;

use super::package::{Xml, parse};

/// How far a style is followed through those that it is based on.
const MAX_ANCESTORS: usize = 16;

const LEVELS: usize = 9;

/// What a paragraph or a style says about itself.
#[derive(Clone, Default)]
struct Traits {
    /// The style that it is based on.
    parent: Option<String>,
    /// From 1. Past `LEVELS` it is ordinary text.
    heading: Option<usize>,
    list: Option<String>,
    depth: Option<usize>,
}

/// One level of a list.
#[derive(Clone, Copy)]
struct Level {
    is_numbered: bool,
    start: u64,
}

/// What a paragraph is.
pub(super) enum Role {
    Plain,
    Heading(usize),
    Item { depth: usize, marker: String },
}

#[derive(Default)]
pub(super) struct Styles {
    styles: HashMap<String, Traits>,
    lists: HashMap<String, Vec<Level>>,
    /// For each list, how many items each of its levels has had.
    counts: HashMap<String, [u64; LEVELS]>,
}

fn setting<'a>(node: Node<'a, 'a>, way: &[&'static str]) -> Option<&'a str> {
    node.at(way)?.value("val")
}

fn traits<'a>(node: Node<'a, 'a>) -> Traits {
    let number = |way| setting(node, way)?.parse::<u8>().ok().map(usize::from);
    Traits {
        parent: setting(node, &["pPr", "pStyle"])
            .or(setting(node, &["basedOn"]))
            .map(str::to_owned),
        heading: number(&["pPr", "outlineLvl"]).map(|level| level + 1),
        list: setting(node, &["pPr", "numPr", "numId"]).map(str::to_owned),
        depth: number(&["pPr", "numPr", "ilvl"]),
    }
}

impl Styles {
    pub(super) fn add_styles(&mut self, xml: &str) -> Result<()> {
        for style in parse(xml)?.root_element().all("style") {
            let mut own = traits(style);
            // These names are the same in every language.
            let name = setting(style, &["name"]).unwrap_or_default().to_ascii_lowercase();
            let by_name = name.strip_prefix("heading ").and_then(|level| level.parse().ok());
            own.heading = by_name.or((name == "title").then_some(1)).or(own.heading);
            let list_depth =
                name.strip_prefix("list ").and_then(|rest| rest.rsplit(' ').next()?.parse().ok());
            own.depth = own.depth.or(list_depth.and_then(|level: usize| level.checked_sub(1)));
            self.styles.insert(style.value("styleId").unwrap_or_default().to_owned(), own);
        }
        Ok(())
    }

    pub(super) fn add_lists(&mut self, xml: &str) -> Result<()> {
        let document = parse(xml)?;
        let level = |node| Level {
            is_numbered: !matches!(setting(node, &["numFmt"]), Some("bullet" | "none")),
            start: setting(node, &["start"])
                .and_then(|it| it.parse::<u32>().ok())
                .unwrap_or(1)
                .into(),
        };
        let mut kinds = HashMap::new();
        for kind in document.root_element().all("abstractNum") {
            kinds.insert(
                kind.value("abstractNumId"),
                kind.all("lvl").map(level).collect::<Vec<_>>(),
            );
        }
        for list in document.root_element().all("num") {
            if let (Some(id), Some(levels)) =
                (list.value("numId"), kinds.get(&setting(list, &["abstractNumId"])))
            {
                self.lists.insert(id.to_owned(), levels.clone());
            }
        }
        Ok(())
    }

    /// It counts the items of lists, so ask for each paragraph once, in order.
    pub(super) fn role<'a>(&mut self, paragraph: Node<'a, 'a>) -> Role {
        let mut own = traits(paragraph);
        for _ in 0..MAX_ANCESTORS {
            let Some(style) = own.parent.take().and_then(|id| self.styles.get(&id)) else { break };
            own.parent.clone_from(&style.parent);
            own.heading = own.heading.or(style.heading);
            own.list = own.list.or_else(|| style.list.clone());
            own.depth = own.depth.or(style.depth);
        }
        if let Some(level @ 1..=LEVELS) = own.heading {
            return Role::Heading(level);
        }
        let Some((id, levels)) = own.list.and_then(|id| self.lists.get_key_value(&id)) else {
            return Role::Plain;
        };
        let depth = own.depth.unwrap_or(0).min(LEVELS - 1);
        let counts = self.counts.entry(id.clone()).or_default();
        counts[depth + 1..].fill(0);
        let marker = match levels.get(depth).or(levels.first()) {
            Some(level) if level.is_numbered => format!("{}.", level.start + counts[depth]),
            _ => "-".to_owned(),
        };
        counts[depth] += 1;
        Role::Item { depth, marker }
    }
}
