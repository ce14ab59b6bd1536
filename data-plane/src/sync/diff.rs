//! Staged changes as a patch that `git apply` reads.
//!
//! The old side is what the source has now, since that is what a sync would replace.

use std::{
    collections::HashSet,
    io::Write,
    time::{Duration, Instant},
};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_backend::Found;
use mirage_types::{Errno, Kind, Range, Result, Stat};
use similar::{Algorithm, DiffTag};

use super::{
    Staged,
    resolution::{is_binary, whole},
};
use crate::{
    store::{Base, inode_key},
    workspace::Workspace,
};

/// A larger file is only said to differ.
const MAX_COMPARED: u64 = 32 << 20;

/// After this, the search for the shortest diff gives way to a longer one that is as correct.
const PATIENCE: Duration = Duration::from_secs(5);

const CONTEXT: usize = 3;
const IN_FLIGHT: usize = 4;

/// The diff of one path.
#[derive(Default)]
pub(crate) struct FileDiff {
    pub(crate) path: String,
    pub(crate) patch: Vec<u8>,
    pub(crate) added: u64,
    pub(crate) removed: u64,
    pub(crate) summary: bool,
}

/// A file or a link, before or after.
struct Side {
    path: String,
    /// As git writes it.
    mode: u32,
    version: Option<String>,
    /// `None` if there are too many, or they were not needed.
    bytes: Option<Vec<u8>>,
}

const LINK: u32 = 0o120_000;

impl Side {
    fn new(path: &str, stat: Stat) -> Self {
        let mode = match stat.kind {
            Kind::Symlink => LINK,
            _ if stat.mode & 0o100 != 0 => 0o100_755,
            _ => 0o100_644,
        };
        Self {
            path: path.to_owned(),
            mode,
            version: stat.version,
            bytes: stat.target.map(String::into_bytes),
        }
    }
}

/// A path as git writes it: behind `prefix`, and quoted if it holds anything unusual.
fn name(prefix: &str, path: &str) -> String {
    let name = format!("{prefix}{}", path.trim_start_matches('/'));
    if !name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        return name;
    }
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}

impl FileDiff {
    fn add(&mut self, old: Option<&Side>, new: Option<&Side>) -> std::io::Result<()> {
        let (Some(first), Some(last)) = (old.or(new), new.or(old)) else { return Ok(()) };
        let mut header = Vec::new();
        match (old, new) {
            (None, _) => writeln!(header, "new file mode {:o}", last.mode)?,
            (_, None) => writeln!(header, "deleted file mode {:o}", first.mode)?,
            _ if first.mode != last.mode => {
                writeln!(header, "old mode {:o}\nnew mode {:o}", first.mode, last.mode)?
            }
            _ => {}
        }
        if first.path != last.path {
            writeln!(
                header,
                "rename from {}\nrename to {}",
                name("", &first.path),
                name("", &last.path)
            )?;
        }
        let [before, after] =
            [old, new].map(|side| side.map_or(Some(&[][..]), |side| side.bytes.as_deref()));
        let is_same = (before.is_some() && before == after)
            || (old.and(new).is_some() && first.version == last.version);
        if is_same && header.is_empty() {
            return Ok(());
        }
        writeln!(self.patch, "diff --git {} {}", name("a/", &first.path), name("b/", &last.path))?;
        self.patch.extend(header);
        let label = |prefix, side: Option<&Side>| {
            side.map_or("/dev/null".to_owned(), |side| name(prefix, &side.path))
        };
        let (from, to) = (label("a/", old), label("b/", new));
        match before.zip(after).filter(|(before, after)| !is_binary(before) && !is_binary(after)) {
            _ if is_same => Ok(()),
            Some((before, after)) => {
                // A tab ends a name that has a space.
                let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
                writeln!(self.patch, "--- {from}{}\n+++ {to}{}", end(&from), end(&to))?;
                self.hunks(before, after)
            }
            None => {
                self.summary = true;
                writeln!(self.patch, "Binary files {from} and {to} differ")
            }
        }
    }

    fn hunks(&mut self, before: &[u8], after: &[u8]) -> std::io::Result<()> {
        let [old, new] = [before, after]
            .map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        let edits = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old,
            &new,
            Some(Instant::now() + PATIENCE),
        );
        for hunk in similar::group_diff_ops(edits, CONTEXT) {
            writeln!(self.patch, "{}", similar::udiff::UnifiedHunkHeader::new(&hunk))?;
            for (tag, old_range, new_range) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    self.lines(b' ', &old[old_range]);
                } else {
                    self.removed += old_range.len() as u64;
                    self.added += new_range.len() as u64;
                    self.lines(b'-', &old[old_range]);
                    self.lines(b'+', &new[new_range]);
                }
            }
        }
        Ok(())
    }

    fn lines(&mut self, sign: u8, lines: &[&[u8]]) {
        for line in lines {
            self.patch.push(sign);
            self.patch.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.patch.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

impl Workspace {
    /// The diffs of the changes at or below `paths`, or of all.
    pub(crate) async fn diff(
        &self,
        paths: &[String],
    ) -> Result<BoxStream<'static, Result<FileDiff>>> {
        let changes = self
            .inspect(|step| {
                let mut changes = step.changes(&step.scope(paths)?)?;
                // A dry run shows only the paths that it changed itself.
                if step.isolated {
                    let own: HashSet<_> = step.branch.keys_after(0)?.into_iter().collect();
                    changes.retain(|change| {
                        own.contains(&change.path)
                            || change.entry.inode().is_some_and(|id| own.contains(&inode_key(id)))
                    });
                }
                let mut origins = Vec::new();
                for change in &changes {
                    let is_new =
                        change.entry.base == Base::Absent && change.kind() == Some(Kind::File);
                    let is_only = change.inode.as_ref().is_some_and(|inode| inode.paths.len() == 1);
                    origins.push(
                        step.moved_from(change)?
                            .filter(|_| is_new && is_only)
                            .map(|(origin, _)| origin),
                    );
                }
                let renamed: HashSet<_> = origins.iter().flatten().cloned().collect();
                Ok(changes
                    .into_iter()
                    .zip(origins)
                    .filter(|(change, _)| !renamed.contains(&change.path))
                    .collect::<Vec<_>>())
            })
            .await?;
        let workspace = self.clone();
        let diffs = stream::iter(changes).map(move |(change, origin)| {
            let workspace = workspace.clone();
            async move {
                workspace.diff_one(&change, origin).await.map_err(|error| error.about(&change.path))
            }
        });
        Ok(diffs
            .buffered(IN_FLIGHT)
            .try_filter(|diff| std::future::ready(!diff.patch.is_empty()))
            .boxed())
    }

    async fn diff_one(&self, change: &Staged, origin: Option<String>) -> Result<FileDiff> {
        let old_path = origin.as_ref().unwrap_or(&change.path);
        let mount = self.table.mount(old_path).ok_or(Errno::NotFound)?;
        let (mut old, size) = match mount.backend.lookup(mount.key(old_path)).await? {
            Found::At(stat) if matches!(stat.kind, Kind::File | Kind::Symlink) => {
                (Some(Side::new(old_path, stat.clone())), stat.size)
            }
            _ => (None, None),
        };
        let inode = change.inode.as_ref().filter(|inode| inode.kind != Kind::Directory);
        let mut new = inode.map(|inode| Side::new(&change.path, inode.stat()));
        if old.as_ref().map(|side| &side.version) != new.as_ref().map(|side| &side.version) {
            if let Some(old) = old.as_mut().filter(|side| {
                side.bytes.is_none() && size.is_some_and(|size| size <= MAX_COMPARED)
            }) {
                let (_, chunks) = mount
                    .backend
                    .read(mount.key(old_path), Range::ALL, old.version.as_deref())
                    .await?;
                old.bytes = Some(whole(chunks).await?);
            }
            if let (Some(new), Some(inode)) = (
                &mut new,
                inode
                    .filter(|inode| inode.kind == Kind::File && inode.content.size <= MAX_COMPARED),
            ) {
                new.bytes =
                    match whole(self.read_content(inode.content, 0..inode.content.size)).await {
                        // A moved file whose original has changed.
                        Err(error) if error.errno() == Errno::Stale => None,
                        bytes => Some(bytes?),
                    };
            }
        }
        let mut diff = FileDiff { path: change.path.clone(), ..FileDiff::default() };
        tokio::task::block_in_place(|| match (&old, &new) {
            (Some(from), Some(to)) if (from.mode == LINK) != (to.mode == LINK) => {
                diff.add(Some(from), None).and_then(|()| diff.add(None, Some(to)))
            }
            _ => diff.add(old.as_ref(), new.as_ref()),
        })?;
        Ok(diff)
    }
}
