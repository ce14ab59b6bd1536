//! `file`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Cost, Error, Follow, Result, lines};
use unicode_width::UnicodeWidthStr;

use super::examine;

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
    let listed = args.value(Opt::FilesFrom).map(|list| {
        ctx.input(list)
            .and_then(|mut input| input.read_all())
            .map_err(|error| error.about(list.as_bstr()))
    });
    let listed = listed.transpose()?.unwrap_or_default();
    let names: Vec<_> = lines(&listed, b'\n').chain(args.operands()).collect();
    if names.is_empty() && !args.has(Opt::FilesFrom) {
        return Err(Error::fatal("missing operand"));
    }
    let follows = args.last_of(&[Opt::Dereference, Opt::NoDereference]) == Some(Opt::Dereference);
    let width = |name: &[u8]| if args.has(Opt::NoPad) { 0 } else { name.to_str_lossy().width() };
    let widest = names.iter().map(|name| width(name)).max().unwrap_or(0);
    let mut status = 0;
    let wanted =
        [Opt::MimeType, Opt::MimeEncoding].map(|flag| args.has(flag) || args.has(Opt::Mime));
    for name in names {
        let text =
            match (examine(ctx, name, if follows { Follow::Yes } else { Follow::No }), wanted) {
                (Ok((_, verdict)), [true, true]) => {
                    format!("{}; charset={}", verdict.mime, verdict.charset)
                }
                (Ok((_, verdict)), [true, _]) => verdict.mime.into(),
                (Ok((_, verdict)), [_, true]) => verdict.charset.into(),
                (Ok((_, verdict)), _) => verdict.description,
                (Err(Error::File(error)), _) => {
                    status = args.has(Opt::Strict).into();
                    let doing = if status == 0 { "cannot open" } else { "ERROR: cannot stat" };
                    format!("{doing} `{}' ({error})", name.as_bstr())
                }
                (Err(other), _) => return Err(other),
            };
        if !args.has(Opt::Brief) {
            let shown = if name == b"-" { b"/dev/stdin" } else { name };
            let end = if args.has(Opt::Null) { "\0" } else { "" };
            let padding = b" ".repeat(widest - width(name) + 1);
            ctx.stdout.put(
                &[shown, end.as_bytes(), args.value(Opt::Separator).unwrap_or(b":"), &padding]
                    .concat(),
            )?;
        }
        ctx.stdout.line(text.as_bytes(), b'\n')?;
    }
    Ok(status)
}
