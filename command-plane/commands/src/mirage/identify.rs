//! `identify`: what a file is, before paying to read it.

use bstr::ByteSlice;
use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Cost, Follow, Result};

use crate::files::report::{Doing, for_each_operand};
use crate::files::sniff::examine;

mirage_runtime::flags!(Opt {
    Json: "--json" => "print one JSON object for each file",
});

pub(super) static IDENTIFY: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    ..Command::new(
        "identify",
        "Print the type and size of files, from their first 64 KiB.",
        "[OPTION] FILE...",
        run,
    )
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    for_each_operand(ctx, &args.operands(), |ctx, name| {
        let (stat, verdict) = examine(ctx, name, Follow::Yes).doing(|| quote_if_needed(name))?;
        let mime = verdict.mime;
        let description = verdict.description;
        let size = stat.size.filter(|_| stat.is_file());
        if args.has(Opt::Json) {
            let path = name.to_str_lossy();
            let object = serde_json::json!({
                "path": path,
                "type": mime,
                "encoding": verdict.charset,
                "size": size,
                "description": description,
            });
            return writeln!(ctx.stdout, "{object}");
        }
        let size = size.map(|size| format!(", {size} bytes")).unwrap_or_default();
        writeln!(ctx.stdout, "{}: {mime}{size} ({description})", name.as_bstr())
    })
}
