//! `status` and `sync`: seeing and publishing the staged changes.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Cost, Result, path};
use mirage_types::{Resolution, SyncResult};

mirage_runtime::flags!(StatusOpt {});

mirage_runtime::flags!(SyncOpt {
    Ours: "--ours" => "is refused: only the user may publish over a conflict",
    Theirs: "--theirs" => "on a conflict, drop the staged change",
    Merge: "--merge" => "on a conflict, merge the two line by line",
});

pub(super) static STATUS: Command = Command {
    cost: Cost::Cheap,
    ..Command::new("status", "List the changes that are not synced yet.", "[PATH]...", status)
};

pub(super) static SYNC: Command = Command {
    flags: SyncOpt::FLAGS,
    differences: &["It publishes changes. They are on disk without it."],
    ..Command::new("sync", "Publish staged changes to their sources.", "[OPTION] [PATH]...", sync)
};

/// A deleted file is a change too, so the names are not looked up.
fn absolute(ctx: &Context<'_>, names: &[&[u8]]) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for name in names {
        let absolute = ctx.files.absolute(name).map_err(|error| error.about(name.as_bstr()))?;
        paths.push(path::normalize(&absolute));
    }
    Ok(paths)
}

fn status(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<StatusOpt>()?;
    for change in ctx.files.system().status(absolute(ctx, &args.operands())?)? {
        writeln!(ctx.stdout, "{change}")?;
    }
    Ok(0)
}

fn sync(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<SyncOpt>()?;
    let resolution = match args.flags().next_back() {
        None => Resolution::Report,
        Some((SyncOpt::Ours, _)) => Resolution::Ours,
        Some((SyncOpt::Theirs, _)) => Resolution::Theirs,
        Some((SyncOpt::Merge, _)) => Resolution::Merge,
    };
    let report = ctx.files.system().sync(absolute(ctx, &args.operands())?, resolution)?;
    for warning in &report.warnings {
        ctx.warn(format_args!("warning: {warning}"))?;
    }
    for problem in report.problems.iter().filter_map(SyncResult::problem) {
        ctx.fail(problem)?;
    }
    Ok(ctx.status())
}
