//! The parts of an Office file, and the links between them.

use std::io::{Cursor, Read};

use mirage_runtime::{Result, path};
use mirage_tables::{check_package, unreadable};
use roxmltree::{Document, Node};
use zip::{ZipArchive, result::ZipError};

pub(super) struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// A link from one part to another, or to a URL.
pub(super) struct Link {
    pub(super) id: String,
    /// The last name of its type, such as `styles`.
    pub(super) kind: String,
    pub(super) target: String,
}

pub(super) fn parse(xml: &str) -> Result<Document<'_>> {
    Document::parse(xml).map_err(|error| unreadable(format_args!("its XML is corrupt: {error}")))
}

/// Elements and attributes are known by their local names, which the strict and the transitional
/// formats share.
pub(super) trait Xml<'a>: Sized {
    fn name(&self) -> &'a str;
    fn value(&self, name: &str) -> Option<&'a str>;
    fn all(&self, name: &'static str) -> impl Iterator<Item = Self>;

    /// The first element that these names lead to.
    fn at(&self, way: &[&'static str]) -> Option<Self>;

    /// The id of the link that it names.
    fn link_id(&self) -> Option<&'a str>;
}

impl<'a, 'input: 'a> Xml<'a> for Node<'a, 'input> {
    fn name(&self) -> &'a str {
        self.tag_name().name()
    }

    fn value(&self, name: &str) -> Option<&'a str> {
        self.attributes().find(|it| it.name() == name).map(|it| it.value())
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    fn at(&self, way: &[&'static str]) -> Option<Self> {
        way.iter().try_fold(*self, |node, name| node.all(name).next())
    }

    fn link_id(&self) -> Option<&'a str> {
        let is_link = |space: &str| space.ends_with("/relationships");
        let mut attributes = self.attributes();
        attributes
            .find(|it| it.name() == "id" && it.namespace().is_some_and(is_link))
            .map(|it| it.value())
    }
}

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        check_package(bytes).map(Self)
    }

    fn optional_part(&mut self, name: &str) -> Result<Option<String>> {
        let corrupt = |error: &dyn std::fmt::Display| {
            unreadable(format_args!("its part {name} is corrupt: {error}"))
        };
        let member = match self.0.by_name(name.trim_start_matches('/')) {
            Err(ZipError::FileNotFound) => return Ok(None),
            member => member.map_err(|error| corrupt(&error))?,
        };
        let mut text = String::new();
        // One byte more, so that a size that is too small shows.
        let size = member.size();
        member.take(size + 1).read_to_string(&mut text).map_err(|error| corrupt(&error))?;
        if text.len() as u64 > size {
            return Err(corrupt(&"it is longer than it claims"));
        }
        Ok(Some(text))
    }

    pub(super) fn part(&mut self, name: &str) -> Result<String> {
        self.optional_part(name)?
            .ok_or_else(|| unreadable(format_args!("its part {name} is missing")))
    }

    /// The links of the part with this absolute name, or of the package for `/`.
    pub(super) fn links(&mut self, name: &str) -> Result<Vec<Link>> {
        let (directory, own_name) = name.rsplit_once('/').unwrap_or_default();
        let Some(xml) = self.optional_part(&format!("{directory}/_rels/{own_name}.rels"))? else {
            return Ok(Vec::new());
        };
        let link = |node: Node<'_, '_>| {
            let target = node.value("Target")?;
            let is_part = node.value("TargetMode") != Some("External");
            let part = || path::normalize(&path::join(&format!("{directory}/"), target));
            Some(Link {
                id: node.value("Id")?.to_owned(),
                kind: node.value("Type")?.rsplit('/').next()?.to_owned(),
                target: if is_part { part() } else { target.to_owned() },
            })
        };
        Ok(parse(&xml)?.root_element().children().filter_map(link).collect())
    }

    /// The name of the part that is the document itself.
    pub(super) fn main_part(&mut self) -> Result<String> {
        let main = self.links("/")?.into_iter().find(|link| link.kind == "officeDocument");
        main.map(|link| link.target)
            .ok_or_else(|| unreadable("it is a zip archive, but no Office file"))
    }

    /// The parts that `links` of this kind lead to.
    pub(super) fn linked(&mut self, links: &[Link], kind: &str) -> Result<Vec<String>> {
        links.iter().filter(|link| link.kind == kind).map(|link| self.part(&link.target)).collect()
    }
}
