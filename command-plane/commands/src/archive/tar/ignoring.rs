//! Leaving files out because of a file in their directory: a tag, or a list such as `.gitignore`.

use std::collections::HashMap;

use bstr::ByteSlice;
use mirage_runtime::{Args, Context, Files, Result, lines};

use super::command::Opt;
use super::pattern::{Matching, Pattern};
use super::settings::Settings;
use super::warnings::Warning;
use crate::files::names;
use crate::files::traversal::Node;

const CACHE_TAG: &[u8] = b"CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// What a marker leaves out of the directory that it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Omitted {
    OtherContents,
    AllContents,
    WholeDirectory,
    /// What matches, at any depth, one of the patterns that it lists.
    Listed,
}

/// A file whose presence leaves others out.
pub(super) struct Marker<'a> {
    name: &'a [u8],
    /// What the file must start with.
    signature: &'static [u8],
    omitted: Omitted,
}

/// A marker that has been found.
struct Rule<'a> {
    marker: &'a Marker<'a>,
    patterns: Vec<Pattern>,
}

pub(super) fn markers(args: &Args<Opt>) -> Vec<Marker<'_>> {
    let mut markers = Vec::new();
    for (flag, value) in args.flags() {
        let named =
            |omitted| Marker { name: value.unwrap_or(b".gitignore"), signature: b"", omitted };
        let cache = |omitted| Marker { name: CACHE_TAG, signature: CACHE_SIGNATURE, omitted };
        markers.push(match flag {
            Opt::ExcludeVcsIgnores | Opt::ExcludeIgnore => named(Omitted::Listed),
            Opt::ExcludeTag => named(Omitted::OtherContents),
            Opt::ExcludeTagUnder => named(Omitted::AllContents),
            Opt::ExcludeTagAll => named(Omitted::WholeDirectory),
            Opt::ExcludeCaches => cache(Omitted::OtherContents),
            Opt::ExcludeCachesUnder => cache(Omitted::AllContents),
            Opt::ExcludeCachesAll => cache(Omitted::WholeDirectory),
            _ => continue,
        });
    }
    markers
}

impl<'a> Rule<'a> {
    /// The rule of the marker at `path`, unless it lacks its signature.
    fn load(files: &Files, path: &[u8], marker: &'a Marker<'a>) -> Result<Option<Self>> {
        let signature = marker.signature;
        if !signature.is_empty()
            && !files.read(path)?.start(signature.len())?.starts_with(signature)
        {
            return Ok(None);
        }
        let mut patterns = Vec::new();
        if marker.omitted == Omitted::Listed {
            let matching = Matching { is_anchored: Some(true), ..Matching::default() };
            for line in lines(&files.read(path)?.read_all()?, b'\n').map(<[u8]>::trim_ascii) {
                if !line.is_empty() && !line.starts_with(b"#") {
                    patterns.push(Pattern::for_exclusion(line, matching));
                }
            }
        }
        Ok(Some(Self { marker, patterns }))
    }

    /// Whether it leaves out a file below its directory.
    fn drops(&self, path: &[u8]) -> bool {
        let name = names::base(path);
        match self.marker.omitted {
            Omitted::OtherContents => name != self.marker.name,
            Omitted::AllContents | Omitted::WholeDirectory => true,
            Omitted::Listed => {
                let path = path.strip_prefix(b"./").unwrap_or(path);
                self.patterns.iter().any(|pattern| pattern.matches(name) || pattern.matches(path))
            }
        }
    }

    fn announce(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        directory: &[u8],
    ) -> Result<()> {
        let what = match self.marker.omitted {
            Omitted::Listed => return Ok(()),
            Omitted::WholeDirectory => "directory",
            Omitted::OtherContents | Omitted::AllContents => "contents",
        };
        let message = format!(
            "{}/: contains a cache directory tag {}; {what} not dumped",
            directory.as_bstr(),
            self.marker.name.as_bstr()
        );
        settings.warnings.warn(ctx, Warning::CacheDirectory, message)
    }
}

/// `nodes` without what the markers among them leave out. Each directory comes just before its contents.
pub(super) fn without_marked(
    ctx: &mut Context<'_>,
    files: &Files,
    settings: &Settings<'_>,
    markers: &[Marker<'_>],
    nodes: Vec<Node>,
) -> Result<Vec<Node>> {
    let mut rules_by_directory: HashMap<Vec<u8>, Vec<Rule<'_>>> = HashMap::new();
    for node in nodes.iter().filter(|node| node.depth > 0 && !node.stat.is_dir()) {
        for marker in markers.iter().filter(|marker| marker.name == names::base(&node.path)) {
            let loaded = Rule::load(files, &node.path, marker);
            if let Some(Some(rule)) = ctx.attempt(node.path.as_bstr(), loaded)? {
                rules_by_directory
                    .entry(names::parent(&node.path).to_vec())
                    .or_default()
                    .push(rule);
            }
        }
    }
    let mut kept = Vec::new();
    // The rules of each directory above the current node, as far as those are kept.
    let mut above: Vec<Vec<Rule<'_>>> = Vec::new();
    for node in nodes {
        ctx.budget.check()?;
        let depth = node.depth as usize;
        above.truncate(depth);
        let is_in_dropped_directory = above.len() < depth;
        if is_in_dropped_directory || above.iter().flatten().any(|rule| rule.drops(&node.path)) {
            continue;
        }
        let rules = rules_by_directory.remove(&node.path).unwrap_or_default();
        for rule in &rules {
            rule.announce(ctx, settings, &node.path)?;
        }
        if rules.iter().all(|rule| rule.marker.omitted != Omitted::WholeDirectory) {
            above.push(rules);
            kept.push(node);
        }
    }
    Ok(kept)
}
