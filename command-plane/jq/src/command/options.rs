//! What the command line asks for.

use bstr::ByteSlice;
use mirage_runtime::{Arg, Args, Context, Error, Result};

use super::definition::Opt;
use crate::json::{self, Palette, Style};
use crate::value::{Map, Text, Value};

pub(super) struct Options {
    pub args: Args<Opt>,
    pub filter: String,
    pub files: Vec<Vec<u8>>,
    /// `$ENV`, `$ARGS` and the named arguments.
    pub variables: Map,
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

impl Options {
    pub(super) fn parse(cx: &mut Context<'_>) -> Result<Self> {
        for word in &mut cx.args {
            if matches!(word[..], [b'-', next, ..] if next != b'-' && !next.is_ascii_alphabetic()) {
                word.insert(0, SHIELD);
            }
        }
        let args = cx.parse::<Opt>()?;
        let mut filter = None;
        let mut files = Vec::new();
        let mut positional = Vec::new();
        let mut named = Map::default();
        let mut name = None;
        let mut operands_are = None;
        let mut indent = Some("  ");
        for arg in &args.all {
            let (flag, word) = match arg {
                Arg::Flag(flag, value) => {
                    (Some(*flag), unshielded(value.as_deref().unwrap_or_default()))
                }
                Arg::Operand(word) => (None, unshielded(word)),
            };
            match (flag, operands_are) {
                (None, _) if filter.is_none() => filter = Some(word),
                (None, None) => files.push(word.to_vec()),
                (None, Some(Opt::Args)) => positional.push(Text::lossy(word).into()),
                (None, Some(_)) => positional.push(json_argument(word, "--jsonargs")?),
                (Some(Opt::Args | Opt::JsonArgs), _) => operands_are = flag,
                (Some(Opt::Compact), _) => indent = None,
                (Some(Opt::Tab), _) => indent = Some("\t"),
                (Some(Opt::Indent), _) => indent = Some(indentation(word)?),
                (Some(flag @ (Opt::Arg | Opt::ArgJson | Opt::SlurpFile | Opt::RawFile)), _) => {
                    match name.take() {
                        None => name = Some(Text::lossy(word)),
                        Some(name) if named.get(&name).is_some() => {}
                        Some(name) => named.insert(name, named_value(cx, flag, word)?),
                    }
                }
                (Some(_), _) => {}
            }
        }
        let filter = match filter {
            Some(name) if args.has(Opt::FromFile) => {
                read_file(cx, name)?.to_str_lossy().into_owned()
            }
            _ => filter.unwrap_or(b".").to_str_lossy().into_owned(),
        };
        let environment = cx.shell.environment().into_iter();
        let environment =
            environment.map(|(name, value)| (Text::lossy(&name), Text::lossy(&value).into()));
        let mut variables = named.clone();
        variables.insert(
            "ARGS".into(),
            Value::object([("positional", positional.into()), ("named", named.into())]),
        );
        variables.insert("ENV".into(), Value::object(environment));
        let palette = (args.has(Opt::Colour) && !args.has(Opt::Monochrome)).then(|| {
            Palette::new(&cx.shell.variable("JQ_COLORS").unwrap_or_default().to_str_lossy())
        });
        let style = Style {
            indent,
            sort_keys: args.has(Opt::SortKeys),
            ascii: args.has(Opt::Ascii),
            palette,
        };
        Ok(Self { args, filter, files, variables, style })
    }
}
