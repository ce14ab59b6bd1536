//! `envsubst`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Result, flags};

flags!(Opt { Variables: "-v, --variables" => "only list the variables that FORMAT names" });

pub(super) static ENVSUBST: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "envsubst",
        "Fill exported variables into standard input: all, or those that FORMAT names.",
        "[OPTION] [FORMAT]",
        run,
    )
};

/// A `$NAME` or a `${NAME}` in a text.
struct Reference<'a> {
    start: usize,
    end: usize,
    name: &'a str,
}

fn reference_at(text: &[u8], start: usize) -> Option<Reference<'_>> {
    let has_braces = text.get(start + 1) == Some(&b'{');
    let from = start + 1 + usize::from(has_braces);
    let length = text[from..]
        .iter()
        .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count();
    let name = text[from..from + length].to_str().ok()?;
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
    let is_closed = !has_braces || text.get(from + length) == Some(&b'}');
    (is_name && is_closed).then_some(Reference {
        start,
        end: from + length + usize::from(has_braces),
        name,
    })
}

fn references(text: &[u8]) -> impl Iterator<Item = Reference<'_>> {
    memchr::memchr_iter(b'$', text).filter_map(|start| reference_at(text, start))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let only: Option<Vec<_>> = match args.operands()[..] {
        [] => None,
        [format] => Some(references(format).map(|reference| reference.name).collect()),
        _ => return Err(Error::fatal("too many arguments")),
    };
    if args.has(Opt::Variables) {
        for name in only.ok_or_else(|| Error::fatal("missing arguments"))? {
            writeln!(cx.stdout, "{name}")?;
        }
        return Ok(0);
    }
    let is_wanted = |reference: &Reference<'_>| {
        only.as_ref().is_none_or(|names| names.contains(&reference.name))
    };
    let mut input = cx.stdin();
    while let Some(lines) = input.block(b'\n')? {
        let mut from = 0;
        for reference in references(&lines).filter(is_wanted) {
            cx.stdout.put(&lines[from..reference.start])?;
            cx.stdout.put(&cx.shell.variable(reference.name).unwrap_or_default())?;
            from = reference.end;
        }
        cx.stdout.put(&lines[from..])?;
    }
    Ok(0)
}
