//! Evaluates a `find` expression on one file.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Context, Error, Follow, Kind, Mutation, Output, Reader, Result, Stat};
use mirage_types::Mode;

use super::expression::{Action, Expression, Invocation, Test};
use super::printf::Found;
use crate::files::batch::Batch;
use crate::files::metadata;
use crate::files::names;
use crate::files::report::answer;
use crate::files::traversal::{Descent, Links, Node};
use crate::files::xargs::LINE_SIZE;

/// The names that wait for a command that ends in `+`.
#[derive(Default)]
struct PendingNames {
    names: Vec<Vec<u8>>,
    bytes: usize,
    directory: Option<Vec<u8>>,
}

/// What actions keep from one file to the next.
pub(super) struct Evaluator<'a> {
    commands: &'a [Invocation],
    /// For each of the commands, the names that wait for it.
    pending: Vec<PendingNames>,
    outputs: Vec<Output>,
    links: Links,
    /// A buffer for what is printed, kept to save an allocation for each file.
    text: Vec<u8>,
    /// The deletes that wait, if they may.
    pub deletes: Option<Batch<Vec<u8>>>,
    pub quit: bool,
    /// The file of the last evaluation was handed to a command, which may have removed it.
    pub handed: bool,
    pub pruned: bool,
    /// A command that ends in `+` has failed.
    pub failed: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(commands: &'a [Invocation], outputs: Vec<Output>, links: Links) -> Self {
        let pending = commands.iter().map(|_| PendingNames::default()).collect();
        Self {
            commands,
            pending,
            outputs,
            links,
            text: Vec::new(),
            deletes: None,
            quit: false,
            handed: false,
            pruned: false,
            failed: false,
        }
    }

    pub fn finish_deletes(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        let Some(deletes) = &mut self.deletes else { return Ok(()) };
        deletes.report(ctx, |name| format!("cannot delete {}", quote_value(&name)))
    }

    pub fn evaluate(
        &mut self,
        ctx: &mut Context<'_>,
        descent: &mut Descent<'_>,
        found: &Found<'_>,
        expression: &Expression,
    ) -> Result<bool> {
        // The decisive value is the one that makes the remaining parts needless.
        let (parts, decisive) = match expression {
            Expression::All(parts) => (parts, Some(false)),
            Expression::Any(parts) => (parts, Some(true)),
            Expression::List(parts) => (parts, None),
            Expression::Not(inner) => return Ok(!self.evaluate(ctx, descent, found, inner)?),
            Expression::Constant(value) => return Ok(*value),
            Expression::Action(action) => return self.act(ctx, descent, found, action),
            Expression::Test(test) => {
                return match self.test(ctx, descent, found.node, test) {
                    Err(Error::File(error)) => {
                        ctx.fail(error.about(quote_value(&found.node.path)))?;
                        Ok(false)
                    }
                    other => other,
                };
            }
        };
        let mut value = true;
        for part in parts {
            value = self.evaluate(ctx, descent, found, part)?;
            if Some(value) == decisive || self.quit {
                break;
            }
        }
        Ok(value)
    }

    fn test(
        &self,
        ctx: &Context<'_>,
        descent: &mut Descent<'_>,
        node: &Node,
        test: &Test,
    ) -> Result<bool> {
        let Node { path, stat, .. } = node;
        let pointee = || match stat.kind {
            Kind::Symlink => match ctx.files.stat(path, Follow::Yes) {
                Err(Error::File(_)) => Ok(None),
                other => other.map(Some),
            },
            _ => Ok(Some(stat.clone())),
        };
        let mount = || -> Result<_> {
            let real = self.links.resolve(ctx.files, path)?.path;
            Ok(metadata::mount_of(ctx.files, &real).map(|(_, mount)| mount))
        };
        let is_one_of =
            |kinds: &[u8], stat: &Stat| kinds.contains(&metadata::kind_letter(stat.kind));
        Ok(match test {
            Test::Name(pattern) => pattern.is_match(names::base(path)),
            Test::Path(pattern) => pattern.is_match(path),
            Test::Target(pattern) => {
                stat.target.as_ref().is_some_and(|to| pattern.is_match(to.as_bytes()))
            }
            Test::Regex(regex) => regex.is_match(path).map_err(Error::fatal)?,
            Test::Kind(kinds) => is_one_of(kinds, stat),
            Test::OtherKind(kinds) => match &node.link {
                Some(link) => is_one_of(kinds, link),
                None => is_one_of(kinds, pointee()?.as_ref().unwrap_or(stat)),
            },
            Test::Size(comparison, unit) => comparison.holds(metadata::size(stat).div_ceil(*unit)),
            Test::Links(comparison) => comparison.holds(stat.links.into()),
            Test::Inode(comparison) => comparison.holds(stat.id),
            Test::Time(range) => range.contains(&metadata::modified(stat).as_nanosecond()),
            Test::Mode { bits, of_file, of_directory } => {
                bits.holds(stat.mode, if stat.is_dir() { *of_directory } else { *of_file })
            }
            Test::Empty if stat.is_dir() => descent.is_empty(node)?,
            Test::Empty => stat.is_file() && stat.size == Some(0),
            Test::Readable => pointee()?.is_some(),
            Test::Writable => {
                pointee()?.is_some() && mount()?.is_some_and(|mount| mount.mode != Mode::Read)
            }
            Test::Executable => {
                pointee()?.is_some_and(|stat| stat.is_dir() || stat.mode & 0o111 != 0)
            }
            Test::Same(other) => metadata::same_file(stat, other),
            Test::Source(kind) => {
                mount()?.is_some_and(|mount| metadata::source_kind(mount).as_bytes() == kind)
            }
        })
    }

    fn act(
        &mut self,
        ctx: &mut Context<'_>,
        descent: &mut Descent<'_>,
        found: &Found<'_>,
        action: &Action,
    ) -> Result<bool> {
        let path = &found.node.path;
        match action {
            Action::Print(format, output) => {
                self.text.clear();
                format.write(ctx, found, &mut self.text)?;
                match output {
                    Some(index) => self.outputs[*index].put(&self.text)?,
                    None => ctx.stdout.put(&self.text)?,
                }
            }
            Action::Prune => self.pruned = true,
            Action::Quit => self.quit = true,
            Action::Delete if path == b"." => {}
            Action::Delete => return self.delete(ctx, descent, found.node),
            Action::Run(index) => return self.run(ctx, *index, path),
        }
        Ok(true)
    }

    fn delete(
        &mut self,
        ctx: &mut Context<'_>,
        descent: &mut Descent<'_>,
        node: &Node,
    ) -> Result<bool> {
        if let Some(deletes) = &mut self.deletes
            && let Ok(path) = ctx.files.changeable(&node.path)
        {
            let remove = Mutation::Remove { path, recursive: false, version: None };
            deletes.add(ctx.files, remove, node.path.clone())?;
            return Ok(true);
        }
        let removed = ctx.files.remove(&node.path, false);
        let subject = format!("cannot delete {}", quote_value(&node.path));
        if ctx.attempt(subject, removed)?.is_none() {
            return Ok(false);
        }
        descent.forget(node);
        Ok(true)
    }

    fn run(&mut self, ctx: &mut Context<'_>, index: usize, path: &[u8]) -> Result<bool> {
        let command = &self.commands[index];
        let (directory, name) = if command.in_directory {
            (Some(names::parent(path).to_vec()), names::join(b".", names::base(path)))
        } else {
            (None, path.to_vec())
        };
        if command.batched {
            let pending = &self.pending[index];
            if pending.directory != directory || pending.bytes + name.len() >= LINE_SIZE {
                self.run_pending(ctx, index)?;
            }
            let pending = &mut self.pending[index];
            pending.directory = directory;
            pending.bytes += name.len() + 1;
            pending.names.push(name);
            return Ok(true);
        }
        if command.asks {
            let program = command.words.first().map(|word| word.as_bstr()).unwrap_or_default();
            ctx.stdout.flush()?;
            ctx.stderr.write(format!("< {program} ... {} > ? ", path.as_bstr()))?;
            if !answer(ctx)? {
                return Ok(false);
            }
        }
        self.handed = true;
        let words = command.words.iter().map(|word| word.replace("{}", &name)).collect();
        launch(ctx, command, words, directory.as_deref())
    }

    fn run_pending(&mut self, ctx: &mut Context<'_>, index: usize) -> Result<()> {
        let command = &self.commands[index];
        let pending = std::mem::take(&mut self.pending[index]);
        if pending.names.is_empty() {
            return Ok(());
        }
        let words = command.words.iter().cloned().chain(pending.names).collect();
        if !launch(ctx, command, words, pending.directory.as_deref())? {
            self.failed = true;
        }
        Ok(())
    }

    /// Runs the commands that still wait, and closes the files.
    pub fn finish(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for index in 0..self.pending.len() {
            self.run_pending(ctx, index)?;
        }
        self.outputs.drain(..).try_for_each(Output::close)
    }
}

/// Runs a command, and says whether it has succeeded.
fn launch(
    ctx: &mut Context<'_>,
    command: &Invocation,
    words: Vec<Vec<u8>>,
    directory: Option<&[u8]>,
) -> Result<bool> {
    let mut child = ctx.child(mirage_runtime::Program::Words(words));
    if let Some(directory) = directory {
        let entry = ctx.files.resolve(directory, Follow::Yes);
        let Some(entry) = ctx.attempt(quote_value(directory), entry)? else { return Ok(false) };
        child.files.cwd = entry.path.into();
    }
    if command.asks {
        child.files.descriptors.set(0, Reader::null());
    }
    Ok(ctx.run(child)? == 0)
}
