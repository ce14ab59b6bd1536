//! Brace expansion.
//!
//! A word is first turned into a tree of pieces, from which its words can be counted without making
//! them. They are then made one at a time, each from its index, so a huge expansion is refused at once.

use std::ops::Range;

use bstr::ByteSlice;

use crate::state::{Opt, Run, Shell};
use crate::syntax::{Nodes, Word, with_stack};

/// Only this many bytes between braces are read as a sequence.
const MAX_SEQUENCE_TEXT: usize = 256;

/// Pieces that follow each other. It makes one word for each combination of their words.
type Product<'a> = Nodes<Piece<'a>>;

enum Piece<'a> {
    Text(&'a [u8]),
    /// `{a,b}`
    Choices(Vec<Choice<'a>>),
    /// `{1..9}`
    Sequence(Sequence),
}

/// One of the alternatives between commas.
struct Choice<'a> {
    product: Product<'a>,
    /// How many words it and the alternatives before it make.
    running_count: usize,
}

struct Sequence {
    first: i64,
    /// It is negative if the sequence counts down.
    step: i128,
    count: usize,
    terms: Terms,
}

#[derive(Clone, Copy)]
enum Terms {
    Letters,
    /// Numbers that are padded with zeros to this width.
    Numbers {
        width: usize,
    },
}

fn as_letter(text: &str) -> Option<i64> {
    match text.as_bytes() {
        &[letter] if letter.is_ascii_alphabetic() => Some(letter.into()),
        _ => None,
    }
}

fn has_leading_zero(number: &str) -> bool {
    matches!(number.as_bytes(), [b'0', _, ..] | [b'-', b'0', _, ..])
}

impl Sequence {
    /// Reads `first..last` or `first..last..step`.
    fn parse(text: &[u8]) -> Option<Self> {
        let text = text[..text.len().min(MAX_SEQUENCE_TEXT)].to_str().ok()?;
        let mut fields = text.splitn(3, "..");
        let first = fields.next()?;
        let last = fields.next()?;
        let step = match fields.next() {
            Some(step) => step.parse().ok()?,
            None => 1,
        };
        if let Some(first) = as_letter(first)
            && let Some(last) = as_letter(last)
        {
            return Self::new(first, last, step, Terms::Letters);
        }
        let is_padded = has_leading_zero(first) || has_leading_zero(last);
        let width = if is_padded { first.len().max(last.len()) } else { 0 };
        Self::new(first.parse().ok()?, last.parse().ok()?, step, Terms::Numbers { width })
    }

    /// The ends give the direction, whatever the sign of `step`. A step of 0 is taken as 1.
    fn new(first: i64, last: i64, step: i64, terms: Terms) -> Option<Self> {
        let stride = step.unsigned_abs().max(1);
        let steps = usize::try_from(first.abs_diff(last) / stride).ok()?;
        let step = if last < first { -i128::from(stride) } else { i128::from(stride) };
        Some(Self { first, step, count: steps.saturating_add(1), terms })
    }

    fn term(&self, index: usize) -> Vec<u8> {
        let number = i128::from(self.first) + self.step * index as i128;
        if let Terms::Numbers { width } = self.terms {
            return format!("{number:0width$}").into();
        }
        // The word is parsed again, and two of the characters between `Z` and `a` are special there.
        match number as u8 {
            b'\\' => b"''".into(),
            b'`' => b"\\`".into(),
            letter => vec![letter],
        }
    }
}

/// The braces of a word, in pairs. A *mark* is an index into `Word::braces`, and so stands for one
/// unquoted `{`, `,` or `}`.
struct Braces<'a> {
    word: &'a Word,
    /// For each mark of a `{` that is closed: that mark, those of its commas, and that of its `}`.
    groups: Vec<Option<Vec<usize>>>,
}

/// Whether the `}` at `mark` is plain text. Outside other braces, it closes nothing until there has
/// been a comma or a range, unless it comes straight after the `{`.
fn closes_nothing(word: &Word, open_groups: &[Vec<usize>], mark: usize) -> bool {
    let [outermost] = open_groups else { return false };
    let [opening] = outermost[..] else { return false };
    let inside = &word.raw[word.braces[opening] + 1..word.braces[mark]];
    let may_be_range = mark == opening + 1 && inside.contains_str("..");
    !inside.is_empty() && !may_be_range
}

impl<'a> Braces<'a> {
    fn pair(word: &'a Word) -> Self {
        let mut groups = vec![None; word.braces.len()];
        let mut open_groups: Vec<Vec<usize>> = Vec::new();
        for (mark, &offset) in word.braces.iter().enumerate() {
            match word.raw[offset] {
                b'{' => open_groups.push(vec![mark]),
                b'}' if closes_nothing(word, &open_groups, mark) => {}
                b'}' => {
                    if let Some(mut group) = open_groups.pop() {
                        let opening = group[0];
                        group.push(mark);
                        groups[opening] = Some(group);
                    }
                }
                _ => {
                    if let Some(group) = open_groups.last_mut() {
                        group.push(mark);
                    }
                }
            }
        }
        Self { word, groups }
    }

    /// The offsets of the text between two marks.
    fn between(&self, left: usize, right: usize) -> Range<usize> {
        self.word.braces[left] + 1..self.word.braces[right]
    }

    /// The pieces of the text in `span`, which has no mark before `first_mark`.
    fn product(
        &self,
        shell: &Shell,
        span: Range<usize>,
        first_mark: usize,
        depth: usize,
    ) -> Run<Product<'a>> {
        let raw = &self.word.raw[..];
        let offsets = &self.word.braces;
        let mut pieces = Vec::new();
        let mut text_start = span.start;
        let mut mark = first_mark;
        while offsets.get(mark).is_some_and(|&offset| offset < span.end) {
            if let Some(group @ &[.., closing]) = self.groups[mark].as_deref()
                && let Some(piece) = self.piece(shell, group, depth)?
            {
                pieces.push(Piece::Text(&raw[text_start..offsets[mark]]));
                pieces.push(piece);
                text_start = offsets[closing] + 1;
                mark = closing;
            }
            mark += 1;
        }
        pieces.push(Piece::Text(&raw[text_start..span.end]));
        Ok(pieces.into())
    }

    /// What a pair of braces expands to. `None` if they are plain text.
    fn piece(&self, shell: &Shell, group: &[usize], depth: usize) -> Run<Option<Piece<'a>>> {
        if let &[opening, closing] = group {
            let has_inner_braces = closing != opening + 1;
            if has_inner_braces {
                return Ok(None);
            }
            let text = &self.word.raw[self.between(opening, closing)];
            return Ok(Sequence::parse(text).map(Piece::Sequence));
        }
        let mut choices = Vec::new();
        let mut running_count = 0usize;
        for (&left, &right) in group.iter().zip(&group[1..]) {
            let span = self.between(left, right);
            let product =
                shell.budget.nest(depth, || self.product(shell, span, left + 1, depth + 1))?;
            running_count = running_count.saturating_add(count(&product));
            choices.push(Choice { product, running_count });
        }
        Ok(Some(Piece::Choices(choices)))
    }
}

impl Piece<'_> {
    fn count(&self) -> usize {
        match self {
            Self::Text(_) => 1,
            Self::Sequence(sequence) => sequence.count,
            Self::Choices(choices) => choices.last().map_or(1, |last| last.running_count),
        }
    }
}

fn count(product: &[Piece<'_>]) -> usize {
    product.iter().map(Piece::count).fold(1, usize::saturating_mul)
}

/// Adds the word at `index` to `text`. The product must be small enough to count.
///
/// The index is read as a number with one digit for each piece, of which the last changes fastest.
fn write(product: &[Piece<'_>], index: usize, text: &mut Vec<u8>) {
    let mut place_value = count(product);
    for piece in product {
        place_value /= piece.count();
        let digit = index / place_value % piece.count();
        match piece {
            Piece::Text(more) => text.extend_from_slice(more),
            Piece::Sequence(sequence) => text.extend(sequence.term(digit)),
            Piece::Choices(choices) => write_choice(choices, digit, text),
        }
    }
}

/// Adds the word at `index`, among those of all the alternatives.
fn write_choice(choices: &[Choice<'_>], index: usize, text: &mut Vec<u8>) {
    let position = choices.partition_point(|choice| choice.running_count <= index);
    let words_before = choices[..position].last().map_or(0, |choice| choice.running_count);
    if let Some(choice) = choices.get(position) {
        with_stack(|| write(&choice.product, index - words_before, text));
    }
}

impl Shell {
    /// Calls `each` with every word that the braces in `word` make.
    #[inline]
    pub fn with_braces(
        &mut self,
        word: &Word,
        mut each: impl FnMut(&mut Self, &Word) -> Run<()>,
    ) -> Run<()> {
        if word.braces.is_empty() || !self.has(Opt::BRACEEXPAND) {
            return each(self, word);
        }
        let product = Braces::pair(word).product(self, 0..word.raw.len(), 0, 0)?;
        if let [Piece::Text(_)] = product[..] {
            return each(self, word);
        }
        let total = count(&product);
        for index in 0..total {
            self.count_words(total)?;
            let mut text = Vec::new();
            write(&product, index, &mut text);
            let word = if text.iter().all(u8::is_ascii_alphanumeric) {
                Word::plain(text)
            } else {
                self.parser(text.into()).whole_word().map_err(|error| self.misread(&error))?
            };
            each(self, &word)?;
        }
        Ok(())
    }
}
