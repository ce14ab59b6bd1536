//! `fmt`: finds paragraphs, and prints them again.

use bstr::ByteSlice;
use mirage_runtime::{Budget, Command, Context, Input, Output, Result, flags};

use super::paragraph::{Measure, Word, break_lines};
use crate::text::operands::{Opener, cannot_open, each_line};
use crate::text::values::{decimal, invalid, split_while};

flags!(Opt {
    Crown: "-c, --crown-margin" => "keep the indents of a paragraph's first two lines",
    Prefix: "-p, --prefix=TEXT" => "fill only lines that start with TEXT",
    Split: "-s, --split-only" => "break long lines, but join none",
    Tagged: "-t, --tagged-paragraph" => "as -c, where the first line's indent differs",
    Uniform: "-u, --uniform-spacing" => "one space after a word, two after a sentence",
    Width: "-w, --width=COLUMNS" => "the greatest width (75)",
    Number: "-NUM" => "the same as --width=NUM",
    Goal: "-g, --goal=COLUMNS" => "the width to aim for (93% of the greatest)",
});

pub(in crate::text) static FMT: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "A paragraph of over 5,000 bytes or 1,000 words is set as a whole, so its lines may differ.",
    ],
    ..Command::new("fmt", "Fill paragraphs.", "[OPTION]... [FILE]...", run)
};

struct Style<'a> {
    measure: Measure,
    /// `-s`, `-c` or `-t`.
    mode: Option<Opt>,
    uniform: bool,
    prefix: &'a [u8],
    /// The spaces that were given before the prefix, and its length with those after it.
    prefix_lead: usize,
    prefix_width: usize,
}

/// What comes before a line's words.
#[derive(Clone, Copy, Default)]
struct Margin {
    prefix_column: usize,
    /// How much of the prefix is there.
    prefix_length: usize,
    column: usize,
}

struct Filler<'a> {
    style: &'a Style<'a>,
    out: &'a mut Output,
    budget: &'a Budget,
    /// Whether the file has had a tab, after which the output uses them too.
    tabs: bool,
    text: Vec<u8>,
    words: Vec<Word>,
    lines: usize,
    first: Margin,
    other_indent: usize,
}

impl Filler<'_> {
    fn skip_blanks(&mut self, text: &mut &[u8], mut column: usize) -> usize {
        while let [byte @ (b' ' | b'\t'), rest @ ..] = *text {
            self.tabs |= *byte == b'\t';
            column += if *byte == b'\t' { 8 - column % 8 } else { 1 };
            *text = rest;
        }
        column
    }

    fn margin(&mut self, line: &mut &[u8]) -> Margin {
        let prefix = self.style.prefix;
        let column = self.skip_blanks(line, 0);
        if prefix.is_empty() {
            return Margin {
                prefix_column: column.min(self.style.prefix_lead),
                prefix_length: 0,
                column,
            };
        }
        let prefix_length = prefix.iter().zip(*line).take_while(|(a, b)| a == b).count();
        *line = &line[prefix_length..];
        let end = column + prefix_length;
        let end = if prefix_length == prefix.len() { self.skip_blanks(line, end) } else { end };
        Margin { prefix_column: column, prefix_length, column: end }
    }

    fn put_space(&mut self, from: usize, to: usize) -> Result<()> {
        let tabs = if self.tabs && from + 1 < to / 8 * 8 { to / 8 - from / 8 } else { 0 };
        let spaces = if tabs > 0 { to % 8 } else { to.saturating_sub(from) };
        self.out.with(|out| {
            out.extend(std::iter::repeat_n(b'\t', tabs).chain(std::iter::repeat_n(b' ', spaces)))
        })
    }

    fn put_margin(&mut self, margin: Margin) -> Result<()> {
        self.put_space(0, margin.prefix_column)?;
        self.out.put(&self.style.prefix[..margin.prefix_length])?;
        self.put_space(margin.prefix_column + margin.prefix_length, margin.column)
    }

    fn continues(&self, margin: Margin) -> bool {
        margin.prefix_column == self.first.prefix_column
            && match (self.style.mode, self.lines) {
                (_, 0) | (Some(Opt::Split), _) => false,
                (Some(Opt::Crown), 1) => true,
                (Some(Opt::Tagged), 1) => margin.column != self.first.column,
                (_, 1) => margin.column == self.first.column,
                _ => margin.column == self.other_indent,
            }
    }

    fn line(&mut self, mut line: &[u8], ended: bool) -> Result<()> {
        let margin = self.margin(&mut line);
        let Style { prefix_lead, prefix_width, .. } = *self.style;
        let is_text = !line.is_empty() && margin.column >= margin.prefix_column + prefix_width;
        if !(is_text && self.continues(margin)) {
            self.finish()?;
            self.first = margin;
        }
        if !is_text || margin.prefix_column < prefix_lead {
            let marked = margin.column > margin.prefix_column;
            if marked || !line.is_empty() {
                self.put_margin(if line.is_empty() {
                    Margin { column: 0, ..margin }
                } else {
                    margin
                })?;
            }
            self.out.put(line)?;
            let whole =
                marked && line.is_empty() && margin.prefix_length == self.style.prefix.len();
            return self.out.put(if ended || whole { b"\n" } else { b"" });
        }
        self.lines += 1;
        if self.lines == 2 {
            self.other_indent = margin.column;
        }
        let mut column = margin.column;
        while let Some((_, rest)) = line.split_first() {
            let text;
            (text, line) = line.split_at(
                1 + split_while(rest, |byte| !matches!(byte, b' ' | b'\t'..=b'\r')).0.len(),
            );
            let mut word = Word::new(text, self.text.len());
            let end = column + text.len();
            column = self.skip_blanks(&mut line, end);
            word.ends_sentence = word.has_stop && (line.is_empty() || column - end > 1);
            let usual = 1 + usize::from(word.ends_sentence);
            word.space = if line.is_empty() || self.style.uniform { usual } else { column - end };
            self.text.extend_from_slice(text);
            self.words.push(word);
        }
        Ok(())
    }

    /// Prints the paragraph in hand.
    fn finish(&mut self) -> Result<()> {
        let mut words = std::mem::take(&mut self.words);
        let Some(last) = words.last_mut() else { return Ok(()) };
        last.ends_sentence = true;
        self.other_indent =
            match (std::mem::take(&mut self.lines), self.style.mode, self.first.column) {
                (2.., ..) => self.other_indent,
                (_, Some(Opt::Tagged), first) if first != self.other_indent => self.other_indent,
                (_, Some(Opt::Tagged), 0) => 3,
                (_, Some(Opt::Tagged), _) => 0,
                (.., first) => first,
            };
        let indents = [self.first.column, self.other_indent];
        for line in break_lines(&words, indents, self.style.measure, self.budget)? {
            let indent = indents[usize::from(line.start > 0)];
            self.put_margin(Margin { column: indent, ..self.first })?;
            let mut column = indent.max(self.first.prefix_column + self.first.prefix_length);
            let mut space = 0;
            for word in &words[line] {
                self.put_space(column, column + space)?;
                self.out.put(&self.text[word.text.clone()])?;
                column = column + space + word.text.len();
                space = word.space;
            }
            self.out.put(b"\n")?;
        }
        self.text.clear();
        Ok(())
    }
}

fn fill(cx: &mut Context<'_>, style: &Style<'_>, mut input: Input) -> Result<()> {
    let out = &mut cx.stdout;
    let budget = cx.budget;
    let first = Margin::default();
    let text = Vec::new();
    let words = Vec::new();
    let mut filler =
        Filler { style, out, budget, tabs: false, text, words, lines: 0, first, other_indent: 0 };
    each_line(&mut input, b'\n', |line, ended| filler.line(line, ended))?;
    filler.finish()
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let width = |text: &[u8], most: usize| {
        decimal(text)
            .map(|value| value as usize)
            .filter(|&value| value <= most)
            .ok_or_else(|| invalid("invalid width", text))
    };
    let most = args
        .value(Opt::Width)
        .or(args.value(Opt::Number))
        .map(|text| width(text, 2500))
        .transpose()?;
    let goal = args.value(Opt::Goal).map(|text| width(text, most.unwrap_or(75))).transpose()?;
    let most = most.or(goal.map(|goal| goal + 10)).unwrap_or(75);
    let (lead, prefix) =
        split_while(args.value(Opt::Prefix).unwrap_or_default(), |byte| byte == b' ');
    let style = Style {
        measure: Measure { most, goal: goal.unwrap_or(most * 187 / 200) },
        mode: [Opt::Split, Opt::Crown, Opt::Tagged].into_iter().find(|&flag| args.has(flag)),
        uniform: args.has(Opt::Uniform),
        prefix: prefix.trim_end_with(|c| c == ' '),
        prefix_lead: lead.len(),
        prefix_width: prefix.len(),
    };
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let result = input.and_then(|input| fill(cx, &style, input));
        cx.attempt(cannot_open(name), result)?;
    }
    Ok(cx.status())
}
