//! The operands of `tree`.

use mirage_runtime::{Command, Context, Cost, Entry, Error, Follow, Result};

use super::arrangement::arrange;
use super::drawing::{Drawer, counts_as_directory};
use super::settings::{Opt, Settings};
use crate::files::metadata::{self, ONE_OWNER};
use crate::files::names;
use crate::files::traversal::{Branch, Descent, Outline};

pub(crate) static TREE: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[ONE_OWNER, "There is no color, HTML or XML, and no --gitignore."],
    ..Command::new("tree", "Draw a tree of files.", "[OPTION]... [DIRECTORY]...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let mut drawer = Drawer::new(&settings);
    let mut operands = args.operands();
    if operands.is_empty() {
        operands.push(b".");
    }
    for (index, name) in operands.into_iter().enumerate() {
        if settings.has(Opt::Json) {
            let lead = if index == 0 { "[" } else { "," };
            write!(ctx.stdout, "{lead}{}", drawer.json_break(0))?;
        }
        match ctx.files.resolve(name, Follow::Yes) {
            Ok(entry) if entry.stat.is_dir() => {
                draw_tree(ctx, &settings, &mut drawer, name, entry)?
            }
            Ok(_) | Err(Error::File(_)) => drawer.draw_unopened(ctx, name)?,
            Err(other) => return Err(other),
        }
    }
    drawer.finish(ctx)
}

fn draw_tree(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    drawer: &mut Drawer<'_>,
    name: &[u8],
    entry: Entry,
) -> Result<()> {
    let files = ctx.files;
    let mut stat = entry.stat.clone();
    let descent = Descent::new(files, name, entry, settings.reach);
    let mut outline = Outline::read(descent, |node| {
        settings.shows(node, counts_as_directory(files, &node.path, &node.stat))
    })?;
    stat.size = Some(metadata::size(&stat) + arrange(&mut outline, settings));
    let name = if settings.has(Opt::FullPath) { names::trimmed(name) } else { name };
    let root = Branch { name: name.to_vec(), stat, link: None, contents: Some(0) };
    drawer.draw(ctx, outline, root)
}
