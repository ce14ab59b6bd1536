//! `file`.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, Result, lines};
use unicode_width::UnicodeWidthStr;

use super::verdict::{Verdict, examine};

mirage_runtime::flags!(Opt {
    Brief: "-b, --brief" => "leave out the names",
    Mime: "-i, --mime" => "print the MIME type and the encoding",
    MimeType: "--mime-type" => "print the MIME type",
    MimeEncoding: "--mime-encoding" => "print the encoding",
    Dereference: "-L, --dereference" => "follow links",
    NoDereference: "-h, --no-dereference" => "do not follow links (the default)",
    FilesFrom: "-f, --files-from=FILE" => "read names from FILE",
    Separator: "-F, --separator=TEXT" => "put TEXT after each name instead of a colon",
    NoPad: "-N, --no-pad" => "do not line the descriptions up",
    Null: "-0, --print0" => "put NUL after each name",
    Strict: "-E" => "fail on a file that cannot be read",
});

pub(crate) static FILE: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &[
        "It reads the first 64 KiB, and the tables of an ELF file. It knows the common formats, some in less detail than libmagic.",
    ],
    ..Command::new("file", "Say what files hold.", "[OPTION]... FILE...", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut listed = Vec::new();
    if let Some(list) = args.value(Opt::FilesFrom) {
        let content = ctx.input(list).and_then(|mut input| input.read_all());
        listed = content.map_err(|error| error.about(list.as_bstr()))?;
    }
    let names: Vec<_> = lines(&listed, b'\n').chain(args.operands()).collect();
    if names.is_empty() && !args.has(Opt::FilesFrom) {
        return Err(Error::fatal("missing operand"));
    }
    let follow = match args.last_of(&[Opt::Dereference, Opt::NoDereference]) {
        Some(Opt::Dereference) => Follow::Yes,
        _ => Follow::No,
    };
    let width = |name: &[u8]| if args.has(Opt::NoPad) { 0 } else { name.to_str_lossy().width() };
    let widest = names.iter().map(|name| width(name)).max().unwrap_or(0);
    let mut status = 0;
    for name in names {
        let text = match examine(ctx, name, follow) {
            Ok((_, verdict)) => wording(&args, verdict),
            Err(Error::File(error)) if args.has(Opt::Strict) => {
                status = 1;
                format!("ERROR: cannot stat `{}' ({error})", name.as_bstr())
            }
            Err(Error::File(error)) => format!("cannot open `{}' ({error})", name.as_bstr()),
            Err(other) => return Err(other),
        };
        if !args.has(Opt::Brief) {
            ctx.stdout.put(if name == b"-" { b"/dev/stdin" } else { name })?;
            if args.has(Opt::Null) {
                ctx.stdout.put(b"\0")?;
            }
            ctx.stdout.put(args.value(Opt::Separator).unwrap_or(b":"))?;
            ctx.stdout.put(&b" ".repeat(widest - width(name) + 1))?;
        }
        ctx.stdout.line(text.as_bytes(), b'\n')?;
    }
    Ok(status)
}

/// The part of a verdict that the flags ask for.
fn wording(args: &Args<Opt>, verdict: Verdict) -> String {
    let wants_type = args.has(Opt::Mime) || args.has(Opt::MimeType);
    let wants_charset = args.has(Opt::Mime) || args.has(Opt::MimeEncoding);
    match (wants_type, wants_charset) {
        (true, true) => format!("{}; charset={}", verdict.mime, verdict.charset),
        (true, false) => verdict.mime.into(),
        (false, true) => verdict.charset.into(),
        (false, false) => verdict.description,
    }
}
