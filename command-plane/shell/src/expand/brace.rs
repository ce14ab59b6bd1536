//! Brace expansion. The words are counted before any is made.

use bstr::ByteSlice;

use crate::state::{Opt, Run, Shell};
use crate::syntax::{Nodes, Word, with_stack};

/// Text in which one of the choices of each piece follows another.
type Product<'a> = Nodes<Piece<'a>>;

enum Piece<'a> {
    Text(&'a [u8]),
    /// Each after the number of words that it and those before it make.
    Choices(Vec<(usize, Product<'a>)>),
    Sequence(Sequence),
}

struct Sequence {
    first: i64,
    step: i128,
    count: usize,
    /// The width of each number. `None` is a sequence of letters.
    width: Option<usize>,
}

impl Sequence {
    /// Reads `first..last` or `first..last..step`.
    fn parse(text: &[u8]) -> Option<Self> {
        let mut terms = text.get(..text.len().min(256))?.to_str().ok()?.splitn(3, "..");
        let ends = [terms.next()?, terms.next()?];
        let step = terms.next().map_or(Some(1), |step| step.parse::<i64>().ok())?;
        let (first, last, width) = match ends.map(str::as_bytes) {
            [[first], [last]] if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
                (i64::from(*first), i64::from(*last), None)
            }
            both => {
                let padded =
                    both.iter().any(|end| matches!(end, [b'0', _, ..] | [b'-', b'0', _, ..]));
                let width = if padded { ends[0].len().max(ends[1].len()) } else { 0 };
                (ends[0].parse().ok()?, ends[1].parse().ok()?, Some(width))
            }
        };
        let stride = step.unsigned_abs().max(1);
        let count = usize::try_from(first.abs_diff(last) / stride).ok()?.saturating_add(1);
        Some(Self {
            first,
            step: i128::from(stride) * if last < first { -1 } else { 1 },
            count,
            width,
        })
    }

    fn term(&self, index: usize) -> Vec<u8> {
        let number = i128::from(self.first) + self.step * index as i128;
        match (self.width, number as u8) {
            (Some(width), _) => format!("{number:0width$}").into(),
            (None, b'\\') => b"''".into(),
            (None, b'`') => b"\\`".into(),
            (None, letter) => vec![letter],
        }
    }
}

/// A word's text, and for each of its marks that is a `{`, the marks of its commas and its `}`.
struct Braces<'a> {
    word: &'a Word,
    groups: Vec<Option<Vec<usize>>>,
}

impl<'a> Braces<'a> {
    fn pair(word: &'a Word) -> Self {
        let mut groups = vec![None; word.braces.len()];
        let mut open = Vec::<Vec<usize>>::new();
        for (mark, &at) in word.braces.iter().enumerate() {
            // Outside other braces, a `}` closes nothing until there has been a comma or a range.
            if let [group] = &open[..]
                && let [first] = group[..]
                && word.raw[at] == b'}'
                && word.braces[first] + 1 < at
                && (first + 1 < mark || !word.raw[word.braces[first]..at].contains_str(".."))
            {
                continue;
            }
            match (word.raw[at], open.last_mut()) {
                (b'{', _) => open.push(vec![mark]),
                (_, Some(group)) => group.push(mark),
                _ => {}
            }
            if let Some(group) = open.pop_if(|_| word.raw[at] == b'}') {
                let first = group[0];
                groups[first] = Some(group);
            }
        }
        Self { word, groups }
    }

    /// The text from `start` to `end`, in which the marks from `mark` on may stand.
    fn product(
        &self,
        shell: &Shell,
        (mut start, end): (usize, usize),
        mut mark: usize,
        depth: usize,
    ) -> Run<Product<'a>> {
        let raw = &self.word.raw[..];
        let marks = &self.word.braces;
        let mut pieces = Vec::new();
        while marks.get(mark).is_some_and(|&at| at < end) {
            let piece = match self.groups[mark].as_deref() {
                Some(&[open, close]) => Sequence::parse(&raw[marks[open] + 1..marks[close]])
                    .filter(|_| close == open + 1)
                    .map(|sequence| (Piece::Sequence(sequence), close)),
                Some(group @ &[.., close]) => {
                    let mut total = 0usize;
                    let choice = |pair: &[usize]| {
                        let span = (marks[pair[0]] + 1, marks[pair[1]]);
                        let inner = || self.product(shell, span, pair[0] + 1, depth + 1);
                        let product = shell.budget.nest(depth, inner)?;
                        total = total.saturating_add(count(&product));
                        Ok((total, product))
                    };
                    Some((Piece::Choices(group.windows(2).map(choice).collect::<Run<_>>()?), close))
                }
                _ => None,
            };
            if let Some((piece, close)) = piece {
                pieces.extend([Piece::Text(&raw[start..marks[mark]]), piece]);
                start = marks[close] + 1;
                mark = close;
            }
            mark += 1;
        }
        pieces.push(Piece::Text(&raw[start..end]));
        Ok(pieces.into())
    }
}

impl Piece<'_> {
    fn count(&self) -> usize {
        match self {
            Self::Text(_) => 1,
            Self::Sequence(sequence) => sequence.count,
            Self::Choices(all) => all.last().map_or(1, |(end, _)| *end),
        }
    }
}

fn count(product: &[Piece<'_>]) -> usize {
    product.iter().map(Piece::count).fold(1, usize::saturating_mul)
}

/// Adds the word at `index`, among those of a product that is small enough to count.
fn write(product: &[Piece<'_>], index: usize, text: &mut Vec<u8>) {
    let mut period = count(product);
    for piece in product {
        period /= piece.count();
        let choice = index / period % piece.count();
        match piece {
            Piece::Text(more) => text.extend_from_slice(more),
            Piece::Sequence(sequence) => text.extend(sequence.term(choice)),
            Piece::Choices(all) => {
                let (earlier, rest) = all.split_at(all.partition_point(|(end, _)| *end <= choice));
                let index = choice - earlier.last().map_or(0, |(end, _)| *end);
                rest.first().inspect(|(_, product)| with_stack(|| write(product, index, text)));
            }
        }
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
        let product = Braces::pair(word).product(self, (0, word.raw.len()), 0, 0)?;
        if product.len() == 1 {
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
