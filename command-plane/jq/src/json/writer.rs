//! Writes values as JSON.

use std::io::Write;

use mirage_runtime::Stop;

use crate::value::{Text, Value, descend, write_float};

/// What can have a colour, in the order of `JQ_COLORS`.
#[derive(Clone, Copy)]
enum Colour {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
    Key,
}

const DEFAULT_COLOURS: [&str; 8] = ["0;90", "0;39", "0;39", "0;39", "0;32", "1;39", "1;39", "1;34"];

/// The escape sequence that starts each [`Colour`].
pub(crate) struct Palette([String; 8]);

impl Palette {
    /// jq's colours, with those of `JQ_COLORS` in place of the first.
    pub(crate) fn new(chosen: &str) -> Self {
        let mut colours = DEFAULT_COLOURS;
        if chosen.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b';' | b':')) {
            for (colour, chosen) in colours.iter_mut().zip(chosen.split_terminator(':')) {
                *colour = chosen;
            }
        }
        Self(colours.map(|colour| format!("\x1b[{colour}m")))
    }
}

#[derive(Default)]
pub(crate) struct Style {
    /// What each level is indented by. Without it, all is on one line.
    pub indent: Option<&'static str>,
    pub sort_keys: bool,
    pub ascii: bool,
    pub palette: Option<Palette>,
}

struct Writer<'w> {
    out: &'w mut Vec<u8>,
    style: &'w Style,
    /// Writing may stop once `out` is this long.
    enough: usize,
}

pub(crate) fn write(out: &mut Vec<u8>, value: &Value, style: &Style) -> Result<(), Stop> {
    Writer { out, style, enough: usize::MAX }.value(value, 0)
}

pub(crate) fn to_text(value: &Value) -> Result<Text, Stop> {
    let mut out = Vec::new();
    write(&mut out, value, &Style::default())?;
    Ok(Text::lossy(&out))
}

/// At least the first `length` bytes of a value's JSON.
pub(crate) fn start_of(value: &Value, length: usize) -> String {
    let mut out = Vec::new();
    // A stop shows at the next check.
    let _ = Writer { out: &mut out, style: &Style::default(), enough: length }.value(value, 0);
    String::from_utf8_lossy(&out).into_owned()
}

impl Writer<'_> {
    #[inline]
    fn coloured(&mut self, colour: Colour, write: impl FnOnce(&mut Vec<u8>)) {
        let Some(Palette(colours)) = &self.style.palette else { return write(self.out) };
        self.out.extend_from_slice(colours[colour as usize].as_bytes());
        write(self.out);
        self.out.extend_from_slice(b"\x1b[0m");
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Stop> {
        let ascii = self.style.ascii;
        match value {
            Value::Null => self.coloured(Colour::Null, |out| out.extend_from_slice(b"null")),
            Value::Bool(false) => {
                self.coloured(Colour::False, |out| out.extend_from_slice(b"false"))
            }
            Value::Bool(true) => self.coloured(Colour::True, |out| out.extend_from_slice(b"true")),
            Value::Number(number) => self.coloured(Colour::Number, |out| write_float(out, *number)),
            Value::Literal(literal) => {
                self.coloured(Colour::Number, |out| out.extend_from_slice(literal.text.as_bytes()))
            }
            Value::String(text) => {
                self.coloured(Colour::String, |out| write_string(out, text, ascii))
            }
            Value::Array(items) => {
                self.container(Colour::Array, *b"[]", items.iter().map(|item| (None, item)), depth)?
            }
            Value::Object(map) if self.style.sort_keys => {
                self.container(
                    Colour::Object,
                    *b"{}",
                    map.sorted().into_iter().map(member),
                    depth,
                )?;
            }
            Value::Object(map) => {
                self.container(Colour::Object, *b"{}", map.entries().iter().map(member), depth)?
            }
        }
        Ok(())
    }

    fn container<'v>(
        &mut self,
        colour: Colour,
        brackets: [u8; 2],
        parts: impl ExactSizeIterator<Item = (Option<&'v Text>, &'v Value)>,
        depth: usize,
    ) -> Result<(), Stop> {
        if parts.len() == 0 {
            self.coloured(colour, |out| out.extend_from_slice(&brackets));
            return Ok(());
        }
        let mut mark = brackets[0];
        let ascii = self.style.ascii;
        for (key, value) in parts {
            if self.out.len() >= self.enough {
                return Ok(());
            }
            self.coloured(colour, |out| out.push(mark));
            mark = b',';
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.coloured(Colour::Key, |out| write_string(out, key, ascii));
                self.coloured(colour, |out| out.push(b':'));
                if self.style.indent.is_some() {
                    self.out.push(b' ');
                }
            }
            descend(depth, || self.value(value, depth + 1))?;
        }
        self.new_line(depth);
        self.coloured(colour, |out| out.push(brackets[1]));
        Ok(())
    }

    #[inline]
    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = self.style.indent {
            self.out.push(b'\n');
            for _ in 0..depth {
                self.out.extend_from_slice(indent.as_bytes());
            }
        }
    }
}

fn member((key, value): &(Text, Value)) -> (Option<&Text>, &Value) {
    (Some(key), value)
}

fn write_string(out: &mut Vec<u8>, mut text: &str, ascii: bool) {
    let is_special =
        |byte: u8| matches!(byte, b'"' | b'\\' | ..0x20 | 0x7f) || (ascii && byte > 0x7f);
    out.push(b'"');
    while let Some(at) = text.bytes().position(is_special) {
        out.extend_from_slice(&text.as_bytes()[..at]);
        let mut rest = text[at..].chars();
        match rest.next().unwrap_or_default() {
            same @ ('"' | '\\') => out.extend([b'\\', same as u8]),
            '\x08' => out.extend(b"\\b"),
            '\x0c' => out.extend(b"\\f"),
            '\n' => out.extend(b"\\n"),
            '\r' => out.extend(b"\\r"),
            '\t' => out.extend(b"\\t"),
            other => {
                for unit in other.encode_utf16(&mut [0; 2]) {
                    // Writing to a vector cannot fail.
                    let _ = write!(out, "\\u{unit:04x}");
                }
            }
        }
        text = rest.as_str();
    }
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
