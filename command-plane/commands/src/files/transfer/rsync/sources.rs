//! Lists the files that `rsync` is to copy, each with the name that it has in the transfer.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use mirage_format::quote_always;
use mirage_runtime::{Context, Entry, Follow, Kind, Result, Stat};

use super::settings::Settings;
use crate::files::lookup::Lookup;
use crate::files::names;
use crate::files::report::{Doing, refuse, settle};
use crate::files::traversal::{Descent, Links, Node, Reach, Step};

/// A file to copy.
pub(super) struct Item {
    /// Its path below the destination. The destination itself has the empty name.
    pub name: Vec<u8>,
    /// The path at which it is read.
    pub source: Vec<u8>,
    pub stat: Stat,
    /// Whether it is a directory whose entries are listed too. Only there can `--delete` tell what is extra.
    pub has_contents: bool,
}

pub(super) struct Sources {
    /// In the order of `rsync`: a directory, then its files, then its subdirectories.
    pub items: Vec<Item>,
    /// The directories that were left out for want of `-r`.
    pub skipped_directories: Vec<Vec<u8>>,
    pub operands: Vec<Operand>,
}

/// A source as the user named it.
pub(super) struct Operand {
    /// Its path below the destination.
    pub name: Vec<u8>,
    pub real_path: String,
}

/// The name of the directory that holds `name`.
pub(super) fn parent_name(name: &[u8]) -> &[u8] {
    &name[..name.rfind_byte(b'/').unwrap_or(0)]
}

/// Lists the operands and what they hold. A source that cannot be read is reported, which makes the
/// command's status a failure.
pub(super) fn list(
    ctx: &mut Context<'_>,
    settings: &Settings,
    operands: &[&[u8]],
) -> Result<Sources> {
    let mut lister = Lister {
        settings,
        lookup: Lookup::new(ctx.files, operands)?,
        items: HashMap::new(),
        skipped_directories: Vec::new(),
        operands: Vec::new(),
    };
    for operand in operands {
        let listed = lister.operand(ctx, operand);
        settle(ctx, listed)?;
    }
    let mut items: Vec<_> = lister.items.into_values().collect();
    if settings.prunes_empty {
        prune_empty_directories(&mut items);
    }
    items.sort_by_cached_key(|item| order_key(&item.name, item.stat.is_dir()));
    let Lister { skipped_directories, operands, .. } = lister;
    Ok(Sources { items, skipped_directories, operands })
}

/// Bytes that sort as `rsync` orders names: in each directory, files come before directories.
pub(super) fn order_key(name: &[u8], is_directory: bool) -> Vec<u8> {
    const FILE: u8 = 0;
    const DIRECTORY: u8 = 1;
    let mut key = Vec::new();
    let mut parts = name.split_str("/").filter(|part| !part.is_empty()).peekable();
    while let Some(part) = parts.next() {
        if is_directory || parts.peek().is_some() {
            key.push(DIRECTORY);
            key.extend_from_slice(part);
            key.push(b'/');
        } else {
            key.push(FILE);
            key.extend_from_slice(part);
        }
    }
    key
}

fn prune_empty_directories(items: &mut Vec<Item>) {
    let mut occupied = HashSet::new();
    for file in items.iter().filter(|item| !item.stat.is_dir()) {
        occupied.extend(names::ancestors(&file.name).map(<[u8]>::to_vec));
    }
    items.retain(|item| {
        !item.stat.is_dir() || item.name.is_empty() || occupied.contains(&item.name)
    });
}

struct Lister<'a> {
    settings: &'a Settings,
    lookup: Lookup,
    items: HashMap<Vec<u8>, Item>,
    skipped_directories: Vec<Vec<u8>>,
    operands: Vec<Operand>,
}

impl Lister<'_> {
    fn operand(&mut self, ctx: &mut Context<'_>, operand: &[u8]) -> Result<()> {
        let settings = self.settings;
        // `dir/` and `dir/.` stand for what the directory holds.
        let means_contents =
            operand.ends_with(b"/") || matches!(names::base(operand), b"." | b"..");
        let follow =
            if means_contents || settings.follows_links { Follow::Yes } else { Follow::No };
        let entry = self.lookup.resolve(ctx.files, operand, follow);
        let entry = entry.doing(|| format!("cannot read {}", quote_always(operand)))?;
        let (root, name) = if settings.relative {
            split_relative(operand)?
        } else if means_contents {
            (operand, Vec::new())
        } else {
            (names::parent(operand), names::base(operand).to_vec())
        };
        self.operands.push(Operand { name: name.clone(), real_path: entry.path.clone() });
        let is_directory = entry.stat.is_dir();
        if is_directory && !settings.directories {
            self.skipped_directories.push(if name.is_empty() { b".".to_vec() } else { name });
            return Ok(());
        }
        if settings.filter.excludes(&name, is_directory)? {
            return Ok(());
        }
        self.add_parents(ctx, root, &name)?;
        let has_contents = is_directory && (settings.recursive || means_contents);
        let stat = entry.stat.clone();
        self.add(Item { name: name.clone(), source: operand.to_vec(), stat, has_contents });
        if has_contents {
            self.add_contents(ctx, operand, &name, entry)?;
        }
        Ok(())
    }

    /// Adds the directories on the way to `name`, which `--relative` copies without their contents.
    fn add_parents(&mut self, ctx: &Context<'_>, root: &[u8], name: &[u8]) -> Result<()> {
        for parent in names::ancestors(name) {
            if self.items.get(parent).is_some_and(|item| item.stat.is_dir()) {
                continue;
            }
            let source = names::join(root, parent);
            let stat = ctx.files.stat(&source, Follow::Yes);
            let stat = stat.doing(|| format!("cannot read {}", quote_always(&source)))?;
            self.add(Item { name: parent.to_vec(), source, stat, has_contents: false });
        }
        Ok(())
    }

    fn add_contents(
        &mut self,
        ctx: &mut Context<'_>,
        operand: &[u8],
        prefix: &[u8],
        entry: Entry,
    ) -> Result<()> {
        let settings = self.settings;
        let links = if settings.follows_links { Links::Always } else { Links::Never };
        let reach = Reach { links, max_depth: settings.max_depth(), one_mount: settings.one_mount };
        let mut descent = Descent::new(ctx.files, operand, entry, reach);
        while let Some(step) = descent.next()? {
            ctx.budget.check()?;
            let node = match step {
                Step::Enter(node) if node.depth > 0 => node,
                Step::Enter(_) | Step::Leave(_) => continue,
                Step::Unreadable(path, error) => {
                    ctx.fail(error.about(format_args!("cannot read {}", quote_always(&path))))?;
                    continue;
                }
                Step::Cycle(node, _) => {
                    ctx.fail(format!(
                        "{} leads to a directory above it",
                        quote_always(&node.path)
                    ))?;
                    continue;
                }
            };
            let name = names::join(prefix, &node.path[operand.len()..]);
            if settings.filter.excludes(&name, node.stat.is_dir())? {
                descent.prune(&node);
            } else if settings.follows_links && node.stat.kind == Kind::Symlink {
                ctx.fail(format!("symlink has no referent: {}", quote_always(&node.path)))?;
            } else {
                let has_contents = descent.goes_into(&node);
                let Node { path: source, stat, .. } = node;
                self.add(Item { name, source, stat, has_contents });
            }
        }
        Ok(())
    }

    /// Of two sources with one name the first counts, but a directory wins over a file.
    fn add(&mut self, item: Item) {
        match self.items.get_mut(&item.name) {
            Some(earlier) if earlier.stat.is_dir() => earlier.has_contents |= item.has_contents,
            Some(_) if !item.stat.is_dir() => {}
            _ => {
                self.items.insert(item.name.clone(), item);
            }
        }
    }
}

/// Splits an operand of `--relative` into the directory that it starts from and the name to repeat.
fn split_relative(operand: &[u8]) -> Result<(&[u8], Vec<u8>)> {
    let (root, rest): (&[u8], &[u8]) = match operand.find("/./") {
        Some(marker) => operand.split_at(marker + 1),
        None if operand.starts_with(b"/") => (b"/", operand),
        None => (b".", operand),
    };
    let parts: Vec<_> = rest.split_str("/").filter(|part| !matches!(*part, b"" | b".")).collect();
    if parts.contains(&&b".."[..]) {
        return refuse(format!("found \"..\" in the relative path {}", quote_always(operand)));
    }
    Ok((root, parts.join(&b'/')))
}
