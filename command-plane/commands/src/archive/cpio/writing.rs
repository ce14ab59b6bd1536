//! `cpio -o` and `cpio -p`, which read the files that standard input names.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use bstr::ByteSlice;
use mirage_runtime::{
    Args, Context, CreateOptions, Error, Files, Follow, Input, Reader, Result, Stat, user,
};

use super::command::{Opt, announce, block_size};
use super::extracting::Extractor;
use super::header::{Format, Header, TRAILER};
use crate::archive::accounts::{Accounts, GROUPS, USERS};
use crate::archive::gather::with_contents;
use crate::archive::streams::{Counted, drain};
use crate::files::metadata::{self, kind_bits, same_file};
use crate::files::names;
use crate::files::traversal::Node;
use crate::text::values::{choice, line_end};

/// A file's header, and what is stored after it.
struct Member {
    header: Header,
    content: Input,
}

fn has_other_names(stat: &Stat) -> bool {
    stat.is_file() && stat.links > 1
}

/// Looks up the names on standard input, and reports those that are missing.
fn named_files(ctx: &mut Context<'_>, files: &Files, args: &Args<Opt>) -> Result<Vec<Node>> {
    let end = line_end(args.has(Opt::Null));
    let follow = if args.has(Opt::Dereference) { Follow::Yes } else { Follow::No };
    let mut input = ctx.stdin();
    let mut nodes = Vec::new();
    while let Some(line) = input.line(end)? {
        let name = line.strip_suffix(&[end]).unwrap_or(&line);
        if name.is_empty() {
            ctx.warn("blank line ignored")?;
        } else if let Some(stat) =
            ctx.attempt(format_args!("{}: Cannot stat", name.as_bstr()), files.stat(name, follow))?
        {
            nodes.push(Node { path: name.to_vec(), depth: 0, stat, link: None });
        }
    }
    Ok(nodes)
}

/// The member for a file, under the name that it was given.
fn member_of(node: &Node, content: Option<Result<Input>>) -> Result<Member> {
    let mut stat = node.stat.clone();
    let content = match content {
        Some(opened) => {
            let mut input = opened?;
            stat.size = input.stat().size;
            if stat.size.is_none() {
                // The header needs the size, which this source does not tell in advance.
                let bytes = input.read_all()?;
                stat.size = Some(bytes.len() as u64);
                input = Reader::from_bytes(bytes).into();
            }
            input
        }
        None => {
            let target = stat.target.take().unwrap_or_default();
            stat.size = Some(target.len() as u64);
            Reader::from_bytes(target).into()
        }
    };
    let header = Header {
        name: node.path.clone(),
        device: 0,
        inode: stat.id,
        mode: (kind_bits(stat.kind) | stat.mode).into(),
        user: user::ID.into(),
        group: user::ID.into(),
        links: u64::from(stat.links).max(1),
        time: metadata::modified(&stat).as_second().max(0).cast_unsigned(),
        size: stat.size.unwrap_or(0),
    };
    Ok(Member { header, content })
}

/// Copies files into `directory`, and gives how many bytes they have.
pub(super) fn pass_through(
    ctx: &mut Context<'_>,
    files: &Files,
    args: &Args<Opt>,
    directory: &[u8],
) -> Result<u64> {
    let nodes = named_files(ctx, files, args)?;
    let mut extractor = Extractor::new(files, args, directory)?;
    let mut length = 0;
    with_contents(files, &nodes, |node, content| {
        let Some(Member { header, mut content }) =
            ctx.attempt(node.path.as_bstr(), member_of(node, content))?
        else {
            return Ok(());
        };
        if extractor.extract(ctx, &header, &mut content)? {
            length += header.size;
            announce(ctx, args, &names::join(directory, &header.name))?;
        }
        Ok(())
    })?;
    extractor.finish(ctx)?;
    Ok(length)
}

/// Puts the names of each file together, where its last name was, since only that one gets the content.
fn with_links_together(nodes: Vec<Node>) -> Vec<Node> {
    let mut ordered = Vec::with_capacity(nodes.len());
    let mut waiting: BTreeMap<u64, Vec<Node>> = BTreeMap::new();
    for node in nodes {
        if !has_other_names(&node.stat) {
            ordered.push(node);
            continue;
        }
        let earlier = waiting.entry(node.stat.id).or_default();
        if (earlier.len() as u64) + 1 < u64::from(node.stat.links) {
            earlier.push(node);
        } else {
            ordered.extend(earlier.drain(..).rev());
            ordered.push(node);
        }
    }
    ordered.extend(waiting.into_values().flatten());
    ordered
}

fn account_id(accounts: &Accounts, text: &str, kind: &str) -> Result<u64> {
    if text.is_empty() {
        return Ok(user::ID.into());
    }
    let id = accounts.id_of(text).or(text.trim_start_matches('+').parse().ok());
    id.ok_or_else(|| Error::fatal(format!("{text}: invalid {kind}")))
}

struct Packer {
    output: Counted,
    format: Format,
    user: u64,
    group: u64,
    /// Each file's number, by its id. Files are numbered as they are named, since an id may not fit a header.
    numbers: HashMap<u64, u64>,
}

impl Packer {
    fn pad_to(&mut self, unit: u64) -> Result<()> {
        let length = self.output.count.next_multiple_of(unit) - self.output.count;
        self.output.put(&vec![0; length as usize])
    }

    fn add(&mut self, stat: &Stat, member: Member) -> Result<()> {
        let Member { mut header, content } = member;
        while let Some(rest @ [_, ..]) = header.name.strip_prefix(b"./") {
            header.name = rest.trim_start_with(|c| c == '/').to_vec();
        }
        let number = self.numbers.get(&stat.id).copied().unwrap_or(0);
        header.device = number / self.format.inode_count();
        header.inode = number % self.format.inode_count();
        header.user = self.user;
        header.group = self.group;
        self.output.put(&header.encode(self.format)?)?;
        self.pad_to(self.format.alignment())?;
        // The header has gone out, so the archive cannot go on without this content.
        let name = header.name.as_bstr();
        let copied = drain(&mut content.take(header.size), |bytes| self.output.put(bytes));
        if copied.map_err(|error| error.about(name))? != header.size {
            return Err(Error::fatal(format!("{name}: File shrank while it was read")));
        }
        self.pad_to(self.format.alignment())
    }
}

/// Writes an archive, and gives its length.
pub(super) fn copy_out(ctx: &mut Context<'_>, files: &Files, args: &Args<Opt>) -> Result<u64> {
    let formats = [("newc", Format::Newc), ("odc", Format::Odc), ("bin", Format::Binary)];
    let format = match args.value(Opt::Format) {
        Some(name) => choice("--format", &name.to_ascii_lowercase(), &formats)?,
        None if args.has(Opt::Portable) => Format::Odc,
        None => Format::Binary,
    };
    let owner = args.value(Opt::Owner).unwrap_or_default().to_str_lossy();
    let (user, group) = owner.split_once([':', '.']).unwrap_or((&owner, ""));
    let user = account_id(&USERS, user, "user")?;
    let group = account_id(&GROUPS, group, "group")?;
    let archive = args.value(Opt::File).unwrap_or(b"-");
    let cannot_open = |error: Error| error.about(format_args!("Cannot open {}", archive.as_bstr()));
    let output = match archive {
        b"-" => ctx.files.descriptors.writer(1).into(),
        name => ctx.files.create(name, CreateOptions::default()).map_err(cannot_open)?,
    };
    let mut nodes = named_files(ctx, files, args)?;
    let mut numbers = HashMap::new();
    for node in &nodes {
        let next = numbers.len() as u64;
        numbers.entry(node.stat.id).or_insert(next);
    }
    let mut packer = Packer { output: Counted::from(output), format, user, group, numbers };
    if format == Format::Newc {
        nodes = with_links_together(nodes);
    }
    let mut following = nodes.iter().skip(1);
    with_contents(files, &nodes, |node, content| {
        let precedes_own_name =
            following.next().is_some_and(|next| same_file(&next.stat, &node.stat));
        let added = member_of(node, content).and_then(|mut member| {
            if format == Format::Newc && has_other_names(&node.stat) && precedes_own_name {
                member.header.size = 0;
            }
            packer.add(&node.stat, member)
        });
        if ctx.attempt(node.path.as_bstr(), added)?.is_some() {
            announce(ctx, args, &node.path)?;
        }
        Ok(())
    })?;

    let trailer = Header { name: TRAILER.to_vec(), links: 1, ..Header::default() };
    packer.output.put(&trailer.encode(format)?)?;
    packer.pad_to(block_size(args))?;
    packer.output.output.close().map_err(cannot_open)?;
    Ok(packer.output.count)
}
