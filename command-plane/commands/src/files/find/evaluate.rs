//! Evaluates a `find` expression on one file.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Context, Error, Follow, Kind, Mutation, Output, Reader, Result, Stat};
use mirage_types::Mode;

use super::expression::{Action, Bits, Expression, Invocation, Test};
use super::printf::Found;
use crate::files::batch;
use crate::files::metadata;
use crate::files::names;
use crate::files::report::answer;
use crate::files::traversal::{Descent, Links, Node};
use crate::files::xargs::LINE_SIZE;

/// The names that wait for a command that ends in `+`.
#[derive(Default)]
struct Batch {
    names: Vec<Vec<u8>>,
    bytes: usize,
    directory: Option<Vec<u8>>,
}

/// What actions keep from one file to the next.
pub(super) struct Evaluator<'a> {
    commands: &'a [Invocation],
    batches: Vec<Batch>,
    outputs: Vec<Output>,
    links: Links,
    text: Vec<u8>,
    /// The deletes that wait, if they may.
    pub deletes: Option<batch::Batch<Vec<u8>>>,
    pub quit: bool,
    /// The file of the last evaluation was handed to a command, which may have removed it.
    pub handed: bool,
    pub pruned: bool,
    /// A command that ends in `+` has failed.
    pub failed: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(commands: &'a [Invocation], outputs: Vec<Output>, links: Links) -> Self {
        let batches = commands.iter().map(|_| Batch::default()).collect();
        Self {
            commands,
            batches,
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
                        ctx.fail(error.about(quote_value(&found.node.path))).map(|()| false)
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
            Test::Mode(bits, modes) => match (bits, modes[usize::from(stat.is_dir())]) {
                (Bits::Exactly, mode) => stat.mode == mode,
                (Bits::All, mode) => stat.mode & mode == mode,
                (Bits::Any, mode) => mode == 0 || stat.mode & mode != 0,
            },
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
                output
                    .and_then(|at| self.outputs.get_mut(at))
                    .unwrap_or(&mut ctx.stdout)
                    .put(&self.text)?;
            }
            Action::Prune => self.pruned = true,
            Action::Quit => self.quit = true,
            Action::Delete if path == b"." => {}
            Action::Delete => {
                if let (Some(deletes), Ok(absolute)) =
                    (&mut self.deletes, ctx.files.changeable(path))
                {
                    let remove =
                        Mutation::Remove { path: absolute, recursive: false, version: None };
                    deletes.add(ctx.files, remove, path.to_vec())?;
                    return Ok(true);
                }
                let removed = ctx.files.remove(path, false);
                let removed =
                    ctx.attempt(format_args!("cannot delete {}", quote_value(path)), removed)?;
                return Ok(removed.inspect(|()| descent.forget(found.node)).is_some());
            }
            Action::Run(index) => return self.run(ctx, *index, path),
        }
        Ok(true)
    }

    fn run(&mut self, ctx: &mut Context<'_>, index: usize, path: &[u8]) -> Result<bool> {
        let command = &self.commands[index];
        let directory = command.in_directory.then(|| names::parent(path).to_vec());
        let name =
            if command.in_directory { names::join(b".", names::base(path)) } else { path.to_vec() };
        if command.batched {
            let batch = &self.batches[index];
            if batch.directory != directory || batch.bytes + name.len() >= LINE_SIZE {
                self.run_batch(ctx, index)?;
            }
            let batch = &mut self.batches[index];
            batch.directory = directory;
            batch.bytes = batch.bytes + name.len() + 1;
            batch.names.push(name);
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

    fn run_batch(&mut self, ctx: &mut Context<'_>, index: usize) -> Result<()> {
        let command = &self.commands[index];
        let batch = std::mem::take(&mut self.batches[index]);
        if !batch.names.is_empty() {
            let words = command.words.iter().cloned().chain(batch.names).collect();
            self.failed |= !launch(ctx, command, words, batch.directory.as_deref())?;
        }
        Ok(())
    }

    /// Runs the commands that still wait, and closes the files.
    pub fn finish(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        (0..self.batches.len()).try_for_each(|index| self.run_batch(ctx, index))?;
        self.outputs.drain(..).try_for_each(Output::close)
    }
}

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
