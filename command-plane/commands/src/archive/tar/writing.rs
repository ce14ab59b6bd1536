//! The modes of `tar` that write an archive. One that is changed is written anew, all or nothing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_compression::{Codec, Encoder};
use mirage_format::ModeChange;
use mirage_runtime::{
    Arg, Context, CreateOptions, Errno, Error, Files, Follow, Input, Kind, Output, Result, Stat,
};
use tar::EntryType;

use super::command::{Operand, Opt, Settings};
use super::member::{BLOCK, Member, Owner};
use super::reading::{Selection, each_plain_member, open};
use super::recording::{Headers, Recorder};
use crate::archive::gather::{gather, with_contents};
use crate::archive::streams::drain;
use crate::files::metadata::{self, OWNER, OWNER_ID, same_file};
use crate::files::names;
use crate::files::traversal::{Links, Node, Reach};
use crate::text::values::choice;

/// An archive's length is a multiple of this.
const RECORD: usize = 20 * BLOCK;

struct Packer<'a> {
    settings: &'a Settings<'a>,
    encoder: Encoder<Output>,
    written: u64,
    ustar: bool,
    owners: [Owner; 2],
    change: Option<ModeChange>,
    time: Option<Timestamp>,
    newer: Option<Timestamp>,
    /// The archive itself, which is never stored.
    own: Stat,
    /// The first name of each file that has several, by id.
    links: HashMap<u64, Vec<u8>>,
    /// The time of each member that was there before.
    present: HashMap<Vec<u8>, i64>,
    /// The prefixes whose removal has been reported.
    warned: Vec<Vec<u8>>,
    /// What `--remove-files` removes.
    stored: Vec<String>,
}

/// Reads `NAME`, `ID` or `NAME:ID`.
fn owner(text: Option<&[u8]>, numeric: bool) -> Owner {
    let text = text.unwrap_or(OWNER.as_bytes()).to_str_lossy();
    let (name, id) = text.split_once(':').unwrap_or((&text, &text));
    let id = id.parse().unwrap_or(OWNER_ID);
    let name = match name.parse::<u64>() {
        Ok(OWNER_ID) => OWNER,
        Ok(_) => "",
        Err(_) => name,
    };
    Owner { id, name: if numeric { "" } else { name }.to_owned() }
}

pub(super) fn run(ctx: &mut Context<'_>, settings: &Settings<'_>) -> Result<()> {
    let args = settings.args;
    let files = ctx.files;
    let archive = settings.archive;
    let mode = settings.mode;
    if mode == Opt::Create && settings.operands.is_empty() && !args.has(Opt::FilesFrom) {
        return Err(Error::fatal("Cowardly refusing to create an empty archive"));
    }
    let cannot_open =
        |error: Error| error.about(format_args!("{}: Cannot open", archive.as_bstr()));
    let own = if archive == b"-" {
        Some(ctx.stdout.stat().clone())
    } else {
        files.find(archive, Follow::Yes).map_err(cannot_open)?
    };
    let changes = mode == Opt::Delete || (mode != Opt::Create && own.is_some());
    let mut old = changes.then(|| open(ctx, archive)).transpose()?;
    if mode != Opt::Create
        && (settings.codec.is_some()
            || old.as_mut().map(Codec::detect).transpose()?.flatten().is_some())
    {
        return Err(Error::fatal("Cannot update compressed archives"));
    }
    let made_from = old.as_ref().and_then(|input| input.stat().version.clone());
    let output = match archive {
        b"-" => files.descriptors.writer(1).into(),
        _ => files
            .create(archive, CreateOptions { made_from, ..CreateOptions::default() })
            .map_err(cannot_open)?,
    };
    let date = |flag| {
        let read = |text: &[u8]| match text {
            [b'.' | b'/', ..] => {
                files.stat(text, Follow::Yes).ok().map(|stat| metadata::modified(&stat))
            }
            _ => settings.lister.clock.parse(text),
        };
        args.value(flag)
            .map(|text| {
                read(text).ok_or_else(|| Error::fatal(format!("invalid date '{}'", text.as_bstr())))
            })
            .transpose()
    };
    let change = args
        .value(Opt::Mode)
        .map(|text| ModeChange::parse(text).ok_or(Error::fatal("Invalid mode given on option")));
    let mut packer = Packer {
        settings,
        encoder: match settings.codec {
            Some(codec) => codec.encoder(output, None, Default::default(), ctx.budget)?,
            None => Encoder::Plain(output),
        },
        written: 0,
        ustar: choice(
            "--format",
            args.value(Opt::Format).unwrap_or(b"gnu"),
            &[("gnu", false), ("ustar", true), ("posix", true), ("pax", true)],
        )?,
        owners: [Opt::Owner, Opt::Group]
            .map(|flag| owner(args.value(flag), args.has(Opt::NumericOwner))),
        change: change.transpose()?,
        time: date(Opt::Mtime)?,
        newer: date(Opt::Newer)?,
        own: own.unwrap_or_default(),
        links: HashMap::new(),
        present: HashMap::new(),
        warned: Vec::new(),
        stored: Vec::new(),
    };
    if let Some(input) = old {
        packer.carry_over(ctx, input)?;
    }
    for operand in settings.operands.iter().filter(|_| mode != Opt::Delete) {
        packer.operand(ctx, operand)?;
    }
    packer.put(&[0; 2 * BLOCK])?;
    packer.pad(RECORD)?;
    packer.encoder.finish().and_then(Output::close).map_err(cannot_open)?;
    let late = args
        .all
        .iter()
        .rev()
        .take_while(|arg| !matches!(arg, Arg::Operand(_) | Arg::Flag(Opt::FilesFrom, _)));
    for arg in late {
        if let Arg::Flag(Opt::Exclude, Some(pattern)) = arg {
            ctx.fail(format_args!(
                "--exclude ‘{}’ has no effect: it must come before the names",
                pattern.as_bstr()
            ))?;
        }
    }
    for path in packer.stored.iter().rev() {
        ctx.attempt(format_args!("{path}: Cannot remove"), files.remove(path.as_bytes(), false))?;
    }
    Ok(())
}

impl Packer<'_> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        self.encoder.put(bytes)
    }

    fn pad(&mut self, unit: usize) -> Result<()> {
        self.put(&vec![0; (self.written.next_multiple_of(unit as u64) - self.written) as usize])
    }

    fn member(&mut self, member: &Member, content: &mut dyn Read) -> Result<()> {
        self.put(&member.headers(self.ustar)?)?;
        let copied = drain(&mut content.take(member.size), |bytes| self.put(bytes));
        // The header has gone out, so the archive cannot go on without this content.
        if copied.map_err(|error| error.about(member.name.as_bstr()))? != member.size {
            return Err(Error::fatal(format!(
                "{}: File shrank while it was read",
                member.name.as_bstr()
            )));
        }
        self.pad(BLOCK)
    }

    /// Copies the members of the old archive that stay, byte for byte.
    fn carry_over(&mut self, ctx: &mut Context<'_>, input: Input) -> Result<()> {
        let settings = self.settings;
        let mut doomed = Selection::new(settings);
        let deletes = settings.mode == Opt::Delete && !settings.operands.is_empty();
        let copy = RefCell::new(Vec::new());
        let mut recorder = Recorder { input, copy: &copy };
        each_plain_member(ctx, settings, &mut recorder, |_, member, content| {
            self.present.insert(member.name.clone(), member.modified.as_second());
            let stays = !(deletes && doomed.takes(&member.name));
            let recorded = copy.take();
            let headers = Headers::split(&recorded);
            self.put(headers.global)?;
            if stays {
                self.put(headers.own)?;
            }
            // What is stored differs from the content if the member is sparse.
            let copied = drain(content, |_| {
                let stored = copy.take();
                if stays { self.put(&stored) } else { Ok(()) }
            });
            copied.map_err(|error| error.about(member.name.as_bstr()))?;
            self.pad(BLOCK)
        })?;
        if deletes { doomed.report_missing(ctx) } else { Ok(()) }
    }

    fn trouble(&self, ctx: &mut Context<'_>, name: &[u8], doing: &str, error: Error) -> Result<()> {
        let Error::File(error) = error else { return Err(error) };
        let message = error.about(format_args!("{}: {doing}", name.as_bstr()));
        if self.settings.has(Opt::IgnoreFailedRead) { ctx.warn(message) } else { ctx.fail(message) }
    }

    fn operand(
        &mut self,
        ctx: &mut Context<'_>,
        Operand { directory, name, excluded }: &Operand,
    ) -> Result<()> {
        let settings = self.settings;
        let mut files = ctx.files.clone();
        if directory != b"." {
            let entry = files.resolve(&[directory, &b"/"[..]].concat(), Follow::Yes);
            files.cwd = entry
                .map_err(|error| error.about(format_args!("{}: Cannot open", directory.as_bstr())))?
                .path
                .into();
        }
        let reach = Reach {
            links: if settings.has(Opt::Dereference) { Links::Always } else { Links::Never },
            max_depth: settings.has(Opt::NoRecursion).then_some(0),
            one_mount: settings.has(Opt::OneMount),
        };
        let is_new = |node: &Node| {
            node.stat.is_dir()
                || self.newer.is_none_or(|time| metadata::modified(&node.stat) > time)
        };
        let found = gather(&files, names::trimmed(name), reach, |node| {
            !excluded.matches(&node.path) && is_new(node)
        });
        let found = match found {
            Ok(found) => found,
            Err(error) => return self.trouble(ctx, name, "Cannot stat", error),
        };
        for (path, error) in found.failures {
            self.trouble(ctx, &path, "Cannot open", error.into())?;
        }
        with_contents(&files, &found.nodes, |node, content| match content.transpose() {
            Ok(content) => self.node(ctx, &files, node, content),
            Err(error) => self.trouble(ctx, &node.path, "Cannot open", error),
        })
    }

    /// `path` without what would lead out of the directory that it is unpacked in.
    fn safe_name(&mut self, ctx: &mut Context<'_>, path: &[u8]) -> Result<Vec<u8>> {
        let climbed =
            [b"/", path, b"/"].concat().rfind("/../").map_or(0, |at| (at + 3).min(path.len()));
        let rest = path[climbed..].trim_start_with(|c| c == '/');
        let prefix = &path[..path.len() - rest.len()];
        if prefix.is_empty() || self.settings.has(Opt::Absolute) {
            return Ok(path.to_vec());
        }
        if !self.warned.iter().any(|known| known == prefix) {
            self.warned.push(prefix.to_vec());
            ctx.warn(format_args!("Removing leading `{}' from member names", prefix.as_bstr()))?;
        }
        Ok(if rest.is_empty() { b"./" } else { rest }.to_vec())
    }

    fn node(
        &mut self,
        ctx: &mut Context<'_>,
        files: &Files,
        node: &Node,
        content: Option<Input>,
    ) -> Result<()> {
        let settings = self.settings;
        let stat = content.as_ref().map_or(&node.stat, Input::stat).clone();
        if same_file(&stat, &self.own) {
            return ctx
                .warn(format_args!("{}: file is the archive; not dumped", node.path.as_bstr()));
        }
        let slash = stat.is_dir() && !node.path.ends_with(b"/");
        let path = [&node.path[..], if slash { b"/" } else { b"" }].concat();
        let mut member = Member {
            name: self.safe_name(ctx, &path)?,
            kind: match stat.kind {
                Kind::File => EntryType::Regular,
                Kind::Directory => EntryType::Directory,
                Kind::Symlink => EntryType::Symlink,
                _ => return self.trouble(ctx, &path, "Cannot store", Errno::Unsupported.into()),
            },
            mode: self
                .change
                .as_ref()
                .map_or(stat.mode, |change| change.apply(stat.mode, stat.is_dir(), files.umask)),
            modified: self.time.unwrap_or(metadata::modified(&stat)),
            size: 0,
            target: stat.target.clone().unwrap_or_default().into(),
            owners: self.owners.clone(),
        };
        if settings.mode == Opt::Update
            && self
                .present
                .get(&member.name)
                .is_some_and(|&time| time >= member.modified.as_second())
        {
            return Ok(());
        }
        let first = (stat.is_file() && stat.links > 1 && !settings.has(Opt::HardDereference))
            .then(|| self.links.entry(stat.id).or_insert_with(|| member.name.clone()).clone());
        let mut content: Box<dyn Read> =
            match (content, first.filter(|first| *first != member.name), stat.size) {
                (_, Some(first), _) => {
                    member.kind = EntryType::Link;
                    member.target = first;
                    Box::new(std::io::empty())
                }
                (None, ..) => Box::new(std::io::empty()),
                (Some(input), _, Some(size)) => {
                    member.size = size;
                    Box::new(input)
                }
                (Some(mut input), _, None) => {
                    let all = input.read_all()?;
                    member.size = all.len() as u64;
                    Box::new(std::io::Cursor::new(all))
                }
            };
        let renamed = settings.renamed(member.clone())?;
        let original = Member { name: path, ..member };
        settings
            .announce(ctx, if settings.has(Opt::ShowTransformed) { &renamed } else { &original })?;
        if settings.has(Opt::RemoveFiles) {
            self.stored.push(files.absolute(&node.path)?);
        }
        self.member(&renamed, &mut content)
    }
}
