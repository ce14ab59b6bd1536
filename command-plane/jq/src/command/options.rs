//! What the command line asks for.

use bstr::ByteSlice;
use mirage_runtime::{Arg, Args, Context, Error, Result};

use super::definition::Opt;
use crate::compile::Library;
use crate::json::{self, Palette, Style};
use crate::value::{Map, Text, Value};

pub(super) struct Options<'a> {
    pub args: Args<Opt>,
    pub filter: String,
    pub files: Vec<Vec<u8>>,
    pub library: Library<'a>,
    pub style: Style,
}

/// An operand such as `-1` or `-.a` is not a flag. It is hidden behind a byte that no argument holds.
const SHIELD: u8 = 0;

fn unshielded(word: &[u8]) -> &[u8] {
    word.strip_prefix(&[SHIELD]).unwrap_or(word)
}

fn indentation(width: &[u8]) -> Result<&'static str> {
    match width {
        b"-1" => Ok("\t"),
        [digit @ b'0'..=b'7'] => Ok(&"       "[..usize::from(digit - b'0')]),
        _ => Err(Error::fatal("--indent takes a number between -1 and 7")),
    }
}

fn json_argument(text: &[u8], flag: &str) -> Result<Value> {
    json::parse_one(text).map_err(|_| Error::fatal(format!("invalid JSON text passed to {flag}")))
}

fn read_file(cx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let text = cx.files.read(name).and_then(|mut file| file.read_all());
    text.map_err(|error| error.about(format_args!("Could not open {}", name.as_bstr())))
}

fn named_value(cx: &Context<'_>, flag: Opt, word: &[u8]) -> Result<Value> {
    Ok(match flag {
        Opt::ArgJson => json_argument(word, "--argjson")?,
        Opt::RawFile => Text::lossy(&read_file(cx, word)?).into(),
        Opt::SlurpFile => {
            let refusal = |why: crate::unwind::Unwind| {
                Error::fatal(format!(
                    "Bad JSON in --slurpfile {}: {}",
                    word.as_bstr(),
                    why.into_error()
                ))
            };
            json::parse_all(read_file(cx, word)?).map_err(refusal)?.into()
        }
        _ => Text::lossy(word).into(),
    })
}

/// What an operand after the filter is.
#[derive(Clone, Copy, Default)]
enum OperandKind {
    #[default]
    File,
    /// After `--args`.
    String,
    /// After `--jsonargs`.
    Json,
}

/// The operands and the named arguments, whose meaning depends on their order.
#[derive(Default)]
struct Arguments {
    filter: Option<Vec<u8>>,
    files: Vec<Vec<u8>>,
    positional: Vec<Value>,
    named: Map,
    operand_kind: OperandKind,
    /// The first of the two values of a flag such as `--arg`.
    pending_name: Option<Text>,
}

impl Arguments {
    fn gather(cx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let mut arguments = Self::default();
        for arg in &args.all {
            match arg {
                Arg::Operand(word) => arguments.add_operand(unshielded(word))?,
                Arg::Flag(Opt::Args, _) => arguments.operand_kind = OperandKind::String,
                Arg::Flag(Opt::JsonArgs, _) => arguments.operand_kind = OperandKind::Json,
                Arg::Flag(
                    flag @ (Opt::Arg | Opt::ArgJson | Opt::SlurpFile | Opt::RawFile),
                    Some(word),
                ) => {
                    arguments.add_name_or_value(cx, *flag, unshielded(word))?;
                }
                Arg::Flag(..) => {}
            }
        }
        Ok(arguments)
    }

    fn add_operand(&mut self, word: &[u8]) -> Result<()> {
        match self.operand_kind {
            _ if self.filter.is_none() => self.filter = Some(word.to_vec()),
            OperandKind::File => self.files.push(word.to_vec()),
            OperandKind::String => self.positional.push(Text::lossy(word).into()),
            OperandKind::Json => self.positional.push(json_argument(word, "--jsonargs")?),
        }
        Ok(())
    }

    /// Of two values for one name, the first stands.
    fn add_name_or_value(&mut self, cx: &Context<'_>, flag: Opt, word: &[u8]) -> Result<()> {
        match self.pending_name.take() {
            None => self.pending_name = Some(Text::lossy(word)),
            Some(name) if self.named.get(&name).is_some() => {}
            Some(name) => self.named.insert(name, named_value(cx, flag, word)?),
        }
        Ok(())
    }
}

/// `$ENV`, `$ARGS` and the named arguments.
fn variables(cx: &Context<'_>, positional: Vec<Value>, named: Map) -> Map {
    let mut environment = Map::default();
    for (name, value) in cx.shell.environment() {
        environment.insert(Text::lossy(&name), Text::lossy(&value).into());
    }
    let mut variables = named.clone();
    let all = Value::object([("positional", positional.into()), ("named", named.into())]);
    variables.insert("ARGS".into(), all);
    variables.insert("ENV".into(), environment.into());
    variables
}

fn style(cx: &Context<'_>, args: &Args<Opt>) -> Result<Style> {
    let mut style = Style {
        indent: Some("  "),
        sort_keys: args.has(Opt::SortKeys),
        ascii: args.has(Opt::Ascii),
        palette: None,
    };
    for flag in args.flags() {
        match flag {
            (Opt::Compact, _) => style.indent = None,
            (Opt::Tab, _) => style.indent = Some("\t"),
            (Opt::Indent, Some(width)) => style.indent = Some(indentation(unshielded(width))?),
            _ => {}
        }
    }
    if args.has(Opt::Colour) && !args.has(Opt::Monochrome) {
        let colours = cx.shell.variable("JQ_COLORS").unwrap_or_default();
        style.palette = Some(Palette::new(&colours.to_str_lossy()));
    }
    Ok(style)
}

impl<'a> Options<'a> {
    pub(super) fn parse(cx: &mut Context<'a>) -> Result<Self> {
        for word in &mut cx.args {
            if matches!(word[..], [b'-', next, ..] if next != b'-' && !next.is_ascii_alphabetic()) {
                word.insert(0, SHIELD);
            }
        }
        let args = cx.parse::<Opt>()?;
        let style = style(cx, &args)?;
        let Arguments { filter, files, positional, named, .. } = Arguments::gather(cx, &args)?;
        let mut library = Library {
            variables: variables(cx, positional, named),
            directories: args.values(Opt::Library).map(|name| name.as_bstr().to_string()).collect(),
            program_file: None,
            files: cx.files,
        };
        let filter = match filter {
            Some(name) if args.has(Opt::FromFile) => {
                library.program_file = Some(name.as_bstr().to_string());
                read_file(cx, &name)?
            }
            Some(text) => text,
            None => b".".to_vec(),
        };
        let filter = filter.to_str_lossy().into_owned();
        Ok(Self { args, filter, files, library, style })
    }
}
