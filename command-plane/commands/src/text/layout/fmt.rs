//! `fmt`: finds paragraphs, and prints them again.

use bstr::ByteSlice;
use mirage_runtime::{Args, Budget, Command, Context, Input, Output, Result, flags};

use super::paragraph::{Indents, Measure, Word, break_lines};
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

const USUAL_WIDTH: usize = 75;
const LARGEST_WIDTH: usize = 2500;
const TAB_WIDTH: usize = 8;
/// The indent that `-t` gives the later lines of a paragraph that has only one line to go by.
const TAGGED_INDENT: usize = 3;

/// Which lines make one paragraph.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Lines with the same indent.
    Usual,
    /// Each line is a paragraph.
    Split,
    /// The first line may have an indent of its own.
    Crown,
    /// The first line must have an indent of its own.
    Tagged,
}

struct Style<'a> {
    measure: Measure,
    mode: Mode,
    uniform: bool,
    prefix: &'a [u8],
    /// The spaces that were given before the prefix.
    prefix_lead: usize,
    /// The length of the prefix, with the spaces that were given after it.
    prefix_width: usize,
}

fn parse_width(text: &[u8], largest: usize) -> Result<usize> {
    match decimal(text) {
        Some(width) if width <= largest as u64 => Ok(width as usize),
        _ => Err(invalid("invalid width", text)),
    }
}

fn measure(args: &Args<Opt>) -> Result<Measure> {
    let given_width = args.value(Opt::Width).or(args.value(Opt::Number));
    let most = match given_width {
        Some(text) => parse_width(text, LARGEST_WIDTH)?,
        None => USUAL_WIDTH,
    };
    let Some(goal) = args.value(Opt::Goal) else {
        return Ok(Measure { most, goal: most * 187 / 200 });
    };
    let goal = parse_width(goal, most)?;
    Ok(Measure { most: if given_width.is_some() { most } else { goal + 10 }, goal })
}

impl<'a> Style<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let mode = if args.has(Opt::Split) {
            Mode::Split
        } else if args.has(Opt::Crown) {
            Mode::Crown
        } else if args.has(Opt::Tagged) {
            Mode::Tagged
        } else {
            Mode::Usual
        };
        let given_prefix = args.value(Opt::Prefix).unwrap_or_default();
        let (lead, prefix) = split_while(given_prefix, |byte| byte == b' ');
        Ok(Self {
            measure: measure(args)?,
            mode,
            uniform: args.has(Opt::Uniform),
            prefix: prefix.trim_end_with(|character| character == ' '),
            prefix_lead: lead.len(),
            prefix_width: prefix.len(),
        })
    }
}

/// What comes before a line's words.
#[derive(Clone, Copy, Default)]
struct Margin {
    prefix_column: usize,
    /// How much of the prefix is there.
    prefix_length: usize,
    column: usize,
}

/// Collects the words of a paragraph, and prints them when it ends.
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
            column += if *byte == b'\t' { TAB_WIDTH - column % TAB_WIDTH } else { 1 };
            *text = rest;
        }
        column
    }

    fn take_margin(&mut self, line: &mut &[u8]) -> Margin {
        let prefix = self.style.prefix;
        let column = self.skip_blanks(line, 0);
        if prefix.is_empty() {
            return Margin {
                prefix_column: column.min(self.style.prefix_lead),
                prefix_length: 0,
                column,
            };
        }
        let prefix_length =
            prefix.iter().zip(*line).take_while(|(wanted, found)| wanted == found).count();
        *line = &line[prefix_length..];
        let end = column + prefix_length;
        let end = if prefix_length == prefix.len() { self.skip_blanks(line, end) } else { end };
        Margin { prefix_column: column, prefix_length, column: end }
    }

    fn put_space(&mut self, from: usize, to: usize) -> Result<()> {
        let last_stop = to - to % TAB_WIDTH;
        let (tabs, spaces) = if self.tabs && from + 1 < last_stop {
            (to / TAB_WIDTH - from / TAB_WIDTH, to - last_stop)
        } else {
            (0, to.saturating_sub(from))
        };
        self.out.with(|out| {
            out.resize(out.len() + tabs, b'\t');
            out.resize(out.len() + spaces, b' ');
        })
    }

    fn put_margin(&mut self, margin: Margin) -> Result<()> {
        self.put_space(0, margin.prefix_column)?;
        self.out.put(&self.style.prefix[..margin.prefix_length])?;
        self.put_space(margin.prefix_column + margin.prefix_length, margin.column)
    }

    /// Whether a line with this margin belongs to the paragraph in hand.
    fn continues(&self, margin: Margin) -> bool {
        if margin.prefix_column != self.first.prefix_column {
            return false;
        }
        match (self.style.mode, self.lines) {
            (_, 0) | (Mode::Split, _) => false,
            (Mode::Crown, 1) => true,
            (Mode::Tagged, 1) => margin.column != self.first.column,
            (Mode::Usual, 1) => margin.column == self.first.column,
            _ => margin.column == self.other_indent,
        }
    }

    fn add_line(&mut self, mut line: &[u8], ended: bool) -> Result<()> {
        let margin = self.take_margin(&mut line);
        let has_prefix = margin.column >= margin.prefix_column + self.style.prefix_width;
        let is_text = has_prefix && !line.is_empty();
        if !(is_text && self.continues(margin)) {
            self.finish_paragraph()?;
            self.first = margin;
        }
        if !is_text || margin.prefix_column < self.style.prefix_lead {
            return self.copy_line(margin, line, ended);
        }
        self.lines += 1;
        if self.lines == 2 {
            self.other_indent = margin.column;
        }
        self.add_words(line, margin.column);
        Ok(())
    }

    /// Prints a line that is in no paragraph. `rest` is what follows its margin.
    fn copy_line(&mut self, margin: Margin, rest: &[u8], ended: bool) -> Result<()> {
        let mut needs_newline = ended;
        if !rest.is_empty() {
            self.put_margin(margin)?;
            self.out.put(rest)?;
        } else if margin.column > margin.prefix_column {
            self.put_margin(Margin { column: 0, ..margin })?;
            needs_newline |= margin.prefix_length == self.style.prefix.len();
        }
        if needs_newline {
            self.out.put(b"\n")?;
        }
        Ok(())
    }

    fn add_words(&mut self, mut line: &[u8], mut column: usize) {
        while !line.is_empty() {
            // The first byte belongs to the word, even if it is white space such as a form feed.
            let (others, _) = split_while(&line[1..], |byte| !matches!(byte, b' ' | b'\t'..=b'\r'));
            let (text, rest) = line.split_at(1 + others.len());
            line = rest;
            let word_end = column + text.len();
            column = self.skip_blanks(&mut line, word_end);
            let gap = column - word_end;
            let mut word = Word::new(text, self.text.len());
            word.ends_sentence = word.has_stop && (line.is_empty() || gap > 1);
            let usual_gap = if word.ends_sentence { 2 } else { 1 };
            word.space = if line.is_empty() || self.style.uniform { usual_gap } else { gap };
            self.text.extend_from_slice(text);
            self.words.push(word);
        }
    }

    /// The indent of the later lines of a paragraph that came as one line.
    fn indent_after_lone_line(&self) -> usize {
        let first = self.first.column;
        if self.style.mode != Mode::Tagged {
            first
        } else if first != self.other_indent {
            self.other_indent
        } else if first == 0 {
            TAGGED_INDENT
        } else {
            0
        }
    }

    /// Prints the paragraph in hand.
    fn finish_paragraph(&mut self) -> Result<()> {
        let mut words = std::mem::take(&mut self.words);
        let Some(last) = words.last_mut() else { return Ok(()) };
        last.ends_sentence = true;
        if self.lines < 2 {
            self.other_indent = self.indent_after_lone_line();
        }
        self.lines = 0;
        let indents = Indents { first: self.first.column, others: self.other_indent };
        for line in break_lines(&words, indents, self.style.measure, self.budget)? {
            let indent = indents.of_line_at(line.start);
            self.put_margin(Margin { column: indent, ..self.first })?;
            let mut column = indent.max(self.first.prefix_column + self.first.prefix_length);
            let mut space = 0;
            for word in &words[line] {
                self.put_space(column, column + space)?;
                self.out.put(&self.text[word.text.clone()])?;
                column += space + word.text.len();
                space = word.space;
            }
            self.out.put(b"\n")?;
        }
        self.text.clear();
        Ok(())
    }
}

fn fill(cx: &mut Context<'_>, style: &Style<'_>, mut input: Input) -> Result<()> {
    let mut filler = Filler {
        style,
        out: &mut cx.stdout,
        budget: cx.budget,
        tabs: false,
        text: Vec::new(),
        words: Vec::new(),
        lines: 0,
        first: Margin::default(),
        other_indent: 0,
    };
    each_line(&mut input, b'\n', |line, ended| filler.add_line(line, ended))?;
    filler.finish_paragraph()
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let style = Style::new(&args)?;
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let result = input.and_then(|input| fill(cx, &style, input));
        cx.attempt(cannot_open(name), result)?;
    }
    Ok(cx.status())
}
