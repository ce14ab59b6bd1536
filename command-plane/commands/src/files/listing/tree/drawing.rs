//! Prints an arranged tree, and the counts at the end.

use mirage_runtime::{Context, Files, Follow, Kind, Output, Result, Stat};

use super::entry;
use super::settings::{Opt, Settings};
use crate::files::names;
use crate::files::traversal::{Branch, Outline};

/// The exit status if something could not be listed.
const TROUBLE: u8 = 2;

/// One directory that is being drawn.
struct Level {
    path: Vec<u8>,
    rest: std::vec::IntoIter<Branch>,
}

impl Level {
    fn has_more(&self) -> bool {
        self.rest.len() > 0
    }
}

pub(super) struct Drawer<'a> {
    settings: &'a Settings<'a>,
    /// The directories on the way to the current file. The first holds only the root.
    levels: Vec<Level>,
    directories: u64,
    files: u64,
    bytes: u64,
    status: u8,
}

/// Whether a file is a directory, or a link to one.
pub(super) fn counts_as_directory(files: &Files, path: &[u8], stat: &Stat) -> bool {
    match stat.kind {
        Kind::Symlink => files.stat(path, Follow::Yes).is_ok_and(|pointee| pointee.is_dir()),
        _ => stat.is_dir(),
    }
}

impl<'a> Drawer<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        Self { settings, levels: Vec::new(), directories: 0, files: 0, bytes: 0, status: 0 }
    }

    /// The start of a new line of JSON at `depth`.
    pub fn json_break(&self, depth: usize) -> String {
        if self.settings.has(Opt::NoIndent) {
            return String::new();
        }
        format!("\n{}", "  ".repeat(depth + 1))
    }

    /// Prints an operand that is not a directory.
    pub fn draw_unopened(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        match ctx.files.stat(name, Follow::No) {
            Ok(_) => self.files += 1,
            Err(_) => self.status = TROUBLE,
        }
        ctx.stdout.put(name)?;
        ctx.stdout.put(b"  [error opening dir]\n")
    }

    pub fn draw(
        &mut self,
        ctx: &mut Context<'_>,
        mut outline: Outline,
        root: Branch,
    ) -> Result<()> {
        self.bytes += root.stat.size.unwrap_or(0);
        self.levels.push(Level { path: Vec::new(), rest: vec![root].into_iter() });
        while let Some(level) = self.levels.last_mut() {
            let Some(branch) = level.rest.next() else {
                self.leave_level(&mut ctx.stdout)?;
                continue;
            };
            let path = if level.path.is_empty() {
                branch.name.clone()
            } else {
                names::join(&level.path, &branch.name)
            };
            let children = self.draw_branch(ctx, &mut outline, &branch, &path)?;
            if !children.is_empty() {
                self.levels.push(Level { path, rest: children.into_iter() });
            }
        }
        Ok(())
    }

    /// Prints one file, and returns the entries that are to be drawn below it.
    fn draw_branch(
        &mut self,
        ctx: &mut Context<'_>,
        outline: &mut Outline,
        branch: &Branch,
        path: &[u8],
    ) -> Result<Vec<Branch>> {
        let settings = self.settings;
        let (children, note) = self.open(outline, branch);
        let is_directory = counts_as_directory(ctx.files, path, &branch.stat);
        let is_empty_root = self.is_at_root() && children.is_empty() && note.is_empty();
        if !is_directory {
            self.files += 1;
        } else if !is_empty_root {
            self.directories += 1;
        }
        let name = if settings.has(Opt::FullPath) { path } else { &branch.name };
        if !settings.has(Opt::Json) {
            self.draw_lines(&mut ctx.stdout)?;
            writeln!(ctx.stdout, "{}{note}", entry::label(settings, branch, name, is_directory)?)?;
            return Ok(children);
        }
        ctx.stdout.put(entry::open_object(settings, branch, name)?.as_bytes())?;
        if children.is_empty() {
            self.close_object(&mut ctx.stdout)?;
        } else {
            write!(ctx.stdout, ",\"contents\":[{}", self.json_break(self.levels.len()))?;
        }
        Ok(children)
    }

    fn is_at_root(&self) -> bool {
        self.levels.len() == 1
    }

    /// The entries of a directory, or else a note that says why they are not shown.
    fn open(&mut self, outline: &mut Outline, branch: &Branch) -> (Vec<Branch>, String) {
        let Some(index) = branch.contents else {
            let note = if branch.stat.is_dir() { "  [recursive, not followed]" } else { "" };
            return (Vec::new(), note.to_owned());
        };
        let contents = outline.take(index);
        let count = contents.branches.len();
        let note = if !contents.failures.is_empty() {
            "  [error opening dir]".to_owned()
        } else if count > self.settings.entry_limit {
            format!("  [{count} entries exceeds filelimit, not opening dir]")
        } else {
            return (contents.branches, String::new());
        };
        if !self.is_at_root() {
            self.status = TROUBLE;
        }
        (Vec::new(), note)
    }

    fn draw_lines(&self, out: &mut Output) -> Result<()> {
        let lines = &self.settings.lines;
        let [_root, above @ .., own] = &self.levels[..] else { return Ok(()) };
        for level in above {
            let piece = if level.has_more() { lines.below_entry } else { lines.below_last_entry };
            out.put(piece.as_bytes())?;
        }
        out.put(if own.has_more() { lines.entry } else { lines.last_entry }.as_bytes())
    }

    /// Ends the JSON object of the current file, with a comma if another follows.
    fn close_object(&self, out: &mut Output) -> Result<()> {
        out.put(b"}")?;
        if self.levels.last().is_some_and(Level::has_more) {
            write!(out, ",{}", self.json_break(self.levels.len() - 1))?;
        }
        Ok(())
    }

    fn leave_level(&mut self, out: &mut Output) -> Result<()> {
        self.levels.pop();
        if self.levels.is_empty() || !self.settings.has(Opt::Json) {
            return Ok(());
        }
        write!(out, "{}]", self.json_break(self.levels.len() - 1))?;
        self.close_object(out)
    }

    /// Prints the counts, and gives the exit status.
    pub fn finish(self, ctx: &mut Context<'_>) -> Result<u8> {
        let reports = !self.settings.has(Opt::NoReport);
        if self.settings.has(Opt::Json) {
            let newline = if self.settings.has(Opt::NoIndent) { "" } else { "\n" };
            let report = if reports { self.json_report() } else { String::new() };
            writeln!(ctx.stdout, "{newline}{report}{newline}]")?;
        } else if reports {
            writeln!(ctx.stdout, "\n{}", self.report())?;
        }
        Ok(self.status)
    }

    fn json_report(&self) -> String {
        let mut text = format!(",{}{{\"type\":\"report\"", self.json_break(0));
        if self.settings.has(Opt::Du) {
            text += &format!(",\"size\":{}", self.bytes);
        }
        text += &format!(",\"directories\":{}", self.directories);
        if !self.settings.has(Opt::Directories) {
            text += &format!(",\"files\":{}", self.files);
        }
        text + "}"
    }

    fn report(&self) -> String {
        let mut text = String::new();
        if self.settings.has(Opt::Du) {
            let size = entry::size(self.settings, self.bytes).unwrap_or_default();
            let unit = if self.settings.is_human() { "" } else { " bytes" };
            text += &format!(" {size}{unit} used in ");
        }
        let noun = if self.directories == 1 { "directory" } else { "directories" };
        text += &format!("{} {noun}", self.directories);
        if !self.settings.has(Opt::Directories) {
            let noun = if self.files == 1 { "file" } else { "files" };
            text += &format!(", {} {noun}", self.files);
        }
        text
    }
}
