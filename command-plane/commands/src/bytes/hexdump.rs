//! `hexdump`. Each of its styles is a program in the little language of `-e`.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Result, lines};

use super::hexdump_format::Program;
use super::window::{Repeats, Window, byte_count};

mirage_runtime::flags!(Opt {
    Canonical: "-C, --canonical" => "show bytes in hexadecimal and as text",
    Octal: "-b, --one-byte-octal" => "show bytes in octal",
    Characters: "-c, --one-byte-char" => "show bytes as characters",
    DecimalPairs: "-d, --two-bytes-decimal" => "show pairs of bytes in decimal",
    OctalPairs: "-o, --two-bytes-octal" => "show pairs of bytes in octal",
    HexPairs: "-x, --two-bytes-hex" => "show pairs of bytes in hexadecimal",
    Format: "-e, --format=FORMAT" => "show each block as FORMAT says, such as '16/1 \"%02x\" \"\\n\"'",
    FormatFile: "-f, --format-file=FILE" => "read formats from FILE",
    Length: "-n, --length=COUNT" => "show only COUNT bytes",
    Skip: "-s, --skip=COUNT" => "start COUNT bytes in",
    All: "-v, --no-squeezing" => "do not replace repeated lines with *",
});

pub(super) static HEXDUMP: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "hexdump",
        "Show files in hexadecimal or other forms.",
        "[OPTION]... [FILE]...",
        run,
    )
};

const CANONICAL: [&str; 3] = [
    r#""%08.8_Ax\n""#,
    r#""%08.8_ax  " 8/1 "%02x " "  " 8/1 "%02x ""#,
    r#""  |" 16/1 "%_p" "|\n""#,
];

/// The formats of a style that shows an offset and then `items` on each line.
fn style(items: &str) -> Vec<Vec<u8>> {
    vec![br#""%07.7_Ax\n""#.to_vec(), format!(r#""%07.7_ax " {items} "\n""#).into()]
}

fn formats_in_file(ctx: &Context<'_>, name: &[u8]) -> Result<Vec<Vec<u8>>> {
    let text = ctx.input(name).and_then(|mut input| input.read_all());
    let text = text.map_err(|error| error.about(name.as_bstr()))?;
    let formats = lines(&text, b'\n').filter(|line| !line.trim_ascii().starts_with(b"#"));
    Ok(formats.map(Vec::from).collect())
}

fn formats(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Vec<Vec<u8>>> {
    let mut formats = Vec::new();
    for (flag, value) in args.flags() {
        let value = value.unwrap_or_default();
        formats.extend(match flag {
            Opt::Canonical => CANONICAL.map(Vec::from).to_vec(),
            Opt::Octal => style(r#"16/1 "%03o ""#),
            Opt::Characters => style(r#"16/1 "%3_c ""#),
            Opt::DecimalPairs => style(r#"8/2 "  %05u ""#),
            Opt::OctalPairs => style(r#"8/2 " %06o ""#),
            Opt::HexPairs => style(r#"8/2 "   %04x ""#),
            Opt::Format => vec![value.to_vec()],
            Opt::FormatFile => formats_in_file(ctx, value)?,
            Opt::Length | Opt::Skip | Opt::All => continue,
        });
    }
    if formats.is_empty() {
        formats = style(r#"8/2 "%04x ""#);
    }
    Ok(formats)
}

fn count(args: &Args<Opt>, flag: Opt) -> Result<Option<u64>> {
    let Some(text) = args.value(flag) else { return Ok(None) };
    match byte_count(text) {
        Some(count) => Ok(Some(count)),
        None => Err(Error::fatal(format!("invalid count '{}'", text.as_bstr()))),
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let program = Program::parse(&formats(ctx, &args)?)?;
    let mut offset = count(&args, Opt::Skip)?.unwrap_or(0);
    let mut window = Window::new(args.inputs(), offset, count(&args, Opt::Length)?);
    let shows_repeats = args.has(Opt::All);
    let mut repeats = Repeats::default();
    if program.block_size > 0 {
        window.rows(ctx, program.block_size, |block, out| {
            if shows_repeats || !repeats.hide(block, out) {
                program.show_block(block, offset, out);
            }
            offset += block.len() as u64;
        })?;
    }
    // The input may have ended before all of it was skipped.
    let end = offset - window.skip;
    if end > 0 {
        ctx.stdout.with(|out| program.show_end(end, out))?;
    }
    Ok(ctx.status())
}
