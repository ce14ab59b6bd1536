//! Matches up the files of two directories, with one walk of each.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use mirage_runtime::{Context, Errno, Follow, Kind, Result};

use super::pair::{Pair, Side};
use super::settings::{Opt, Settings};
use crate::files::metadata::kind_name;
use crate::files::names;
use crate::files::traversal::{Descent, Links, Outline, Reach};

/// One thing to print or to do.
pub(super) enum Task {
    /// A line, and whether it tells of a difference.
    Remark(Vec<u8>, bool),
    Trouble(mirage_types::Error),
    Compare(Box<Pair>),
}

/// Two files with the same name, and where their outlines have their contents.
type Match = ([Side; 2], [Option<usize>; 2]);

/// Whether a file that is missing on `side` counts as empty.
pub(super) fn stands_in(settings: &Settings<'_>, side: usize) -> bool {
    settings.has(Opt::NewFile) || (side == 0 && settings.has(Opt::NewFirst))
}

fn are_directories(sides: &[Side; 2]) -> bool {
    sides.iter().all(|side| side.stat.as_ref().is_none_or(|stat| stat.is_dir()))
}

/// What comparing two operands comes to, in order.
pub(super) fn plan(
    ctx: &Context<'_>,
    settings: &Settings<'_>,
    sides: [Side; 2],
) -> Result<Vec<Task>> {
    if !are_directories(&sides) {
        return Ok(vec![files(settings, sides, false)]);
    }
    let recursive = settings.has(Opt::Recursive);
    let links = if settings.has(Opt::NoDereference) { Links::Never } else { Links::Always };
    let reach = Reach { links, max_depth: (!recursive).then_some(1), one_mount: false };
    let outline = |side: &Side| {
        let descent =
            Descent::new(ctx.files, &side.name, ctx.files.resolve(&side.name, Follow::Yes)?, reach);
        Outline::read(descent, |node| !settings.excluded.matches(names::base(&node.path)))
    };
    let [a, b] = sides.each_ref().map(|side| side.stat.as_ref().map(|_| outline(side)).transpose());
    let mut outlines = [a?, b?];
    let mut tasks = Vec::new();
    let mut top = true;
    let mut waiting: Vec<Match> = vec![(sides, [Some(0); 2])];
    while let Some((sides, indices)) = waiting.pop() {
        ctx.budget.check()?;
        let [a, b] = sides.each_ref().map(|side| &side.name[..]);
        if let Some(missing) =
            (0..2).find(|&side| sides[side].stat.is_none() && !stands_in(settings, side))
        {
            let path = &sides[1 - missing].name;
            let above = path.rsplit_once_str("/").map_or(&b"."[..], |(above, _)| above);
            tasks.push(Task::Remark([b"Only in ", above, b": ", names::base(path)].concat(), true));
            continue;
        } else if !are_directories(&sides) {
            tasks.push(files(settings, sides, true));
            continue;
        } else if !top && !recursive {
            tasks.push(Task::Remark([b"Common subdirectories: ", a, b" and ", b].concat(), false));
            continue;
        }
        let mut matches: BTreeMap<Vec<u8>, Match> = BTreeMap::new();
        for (side, outline) in outlines.iter_mut().enumerate() {
            let Some(outline) = outline.as_mut().filter(|_| sides[side].stat.is_some()) else {
                continue;
            };
            let Some(contents) = indices[side].map(|index| outline.take(index)) else {
                tasks.push(Task::Trouble(
                    Errno::Loop
                        .because("recursive directory loop")
                        .about(sides[side].name.as_bstr()),
                ));
                continue;
            };
            tasks.extend(
                contents
                    .failures
                    .iter()
                    .map(|(path, error)| Task::Trouble(error.about(path.as_bstr()))),
            );
            for branch in contents.branches {
                let (found, indices) = matches.entry(branch.name).or_insert_with_key(|name| {
                    (
                        [a, b].map(|above| Side { name: names::join(above, name), stat: None }),
                        [None; 2],
                    )
                });
                found[side].stat = Some(branch.stat);
                indices[side] = branch.contents;
            }
        }
        let first = settings.args.value(Opt::StartingFile).filter(|_| top).unwrap_or_default();
        for (name, (mut found, indices)) in matches.split_off(first).into_iter().rev() {
            // "Only in" names a directory as it was spelled, with a slash at its end too.
            if let Some(missing) =
                (0..2).find(|&side| found[side].stat.is_none() && !stands_in(settings, side))
            {
                found[1 - missing].name = [&sides[1 - missing].name[..], b"/", &name].concat();
            }
            waiting.push((found, indices));
        }
        top = false;
    }
    Ok(tasks)
}

/// What comparing two things comes to, when they are not both directories.
fn files(settings: &Settings<'_>, sides: [Side; 2], nested: bool) -> Task {
    let [a, b] = sides.each_ref().map(|side| &side.name[..]);
    let is_link = |side: &&Side| side.stat.as_ref().is_some_and(|stat| stat.kind == Kind::Symlink);
    if let Some(dangling) = sides.iter().find(is_link).filter(|_| !settings.has(Opt::NoDereference))
    {
        return Task::Trouble(
            mirage_types::Error::from(Errno::NotFound).about(dangling.name.as_bstr()),
        );
    }
    let is_content =
        |kind| kind == Kind::File || (!nested && matches!(kind, Kind::Device | Kind::Pipe));
    match (&sides[0].stat, &sides[1].stat) {
        (Some(x), Some(y)) if x.kind == Kind::Symlink && y.kind == Kind::Symlink => match x.target
            == y.target
        {
            true => Task::Remark(Vec::new(), false),
            false => Task::Remark([b"Symbolic links ", a, b" and ", b, b" differ"].concat(), true),
        },
        (Some(x), Some(y)) if !is_content(x.kind) || !is_content(y.kind) => {
            let [x, y] = [x, y].map(|stat| kind_name(stat).as_bytes());
            Task::Remark(
                [b"File ", a, b" is a ", x, b" while file ", b, b" is a ", y].concat(),
                true,
            )
        }
        _ => Task::Compare(Box::new(Pair { sides, nested })),
    }
}
