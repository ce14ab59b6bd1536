//! `mount`: the workspace's mount table.

use mirage_runtime::{Command, Context, Cost, Error, Result};

use crate::files::metadata::source_kind;

mirage_runtime::flags!(Opt {});

pub(super) static MOUNT: Command = Command {
    cost: Cost::Cheap,
    differences: &[
        "It only lists: mounts are chosen when the workspace is made.",
        "The options of a mount are its mode and its consistency.",
    ],
    ..Command::new("mount", "List the workspace's mounts.", "", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    if !ctx.parse::<Opt>()?.operands().is_empty() {
        return Err(Error::fatal("a script cannot change the mount table"));
    }
    for mount in &ctx.files.system().info().mounts {
        let source = &mount.source;
        let prefix = &mount.prefix;
        let kind = source_kind(mount);
        let mode = mount.mode;
        let consistency = mount.consistency;
        writeln!(ctx.stdout, "{source} on {prefix} type {kind} ({mode},{consistency})")?;
    }
    Ok(0)
}
