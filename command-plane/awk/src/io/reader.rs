//! Cuts a stream into records, which are views of the block that was read.

use std::rc::Rc;

use mirage_pattern::Regex;
use mirage_runtime::{CHUNK, Error, Input, Result};

use crate::data::{Encoding, Span, Text, csv, find_separator};

/// A match of `RS` this near the end of a full block might have gone on into the next.
const MARGIN: usize = 256;

/// What `RS` says ends a record.
pub(crate) enum Terminator {
    Byte(u8),
    /// One or more empty lines.
    Paragraph,
    Regex(Rc<Regex>),
    /// A newline outside quotes.
    Csv,
}

pub(crate) struct RecordReader {
    input: Input,
    encoding: Encoding,
    block: Rc<Vec<u8>>,
    /// What ended the last record. The next one starts after it.
    last_terminator: Span,
    ended: bool,
}

fn newlines(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b'\n').count()
}

impl RecordReader {
    pub(crate) fn new(input: Input, encoding: Encoding) -> Self {
        Self { input, encoding, block: Rc::default(), last_terminator: 0..0, ended: false }
    }

    /// `RT`: what ended the last record.
    pub(crate) fn ending(&self) -> Text {
        self.block[self.last_terminator.clone()].into()
    }

    #[inline]
    pub(crate) fn next(&mut self, terminator: &Terminator) -> Result<Option<Text>> {
        if let Terminator::Byte(byte) = terminator
            && let Some(length) = memchr::memchr(*byte, &self.block[self.last_terminator.end..])
        {
            return Ok(Some(self.take(length..length + 1)));
        }
        let record = self.search(terminator)?;
        match terminator {
            Terminator::Csv => Ok(record.map(csv::without_carriage_returns)),
            _ => Ok(record),
        }
    }

    /// Takes the next record. The span of its `terminator` counts from the record's start.
    #[inline]
    fn take(&mut self, terminator: Span) -> Text {
        let start = self.last_terminator.end;
        self.last_terminator = start + terminator.start..start + terminator.end;
        Text::view(&self.block, start..self.last_terminator.start)
    }

    /// Finds the next record, and reads more input until its end is certain.
    fn search(&mut self, terminator: &Terminator) -> Result<Option<Text>> {
        loop {
            if matches!(terminator, Terminator::Paragraph) {
                self.last_terminator.end += newlines(&self.block[self.last_terminator.end..]);
            }
            let available = self.block.len() - self.last_terminator.end;
            if let Some(found) = self.find_terminator(terminator)?
                && (self.ended || found.end + self.lookahead(terminator) <= available)
            {
                return Ok(Some(self.take(found)));
            }
            if !self.ended {
                self.fill()?;
            } else if available == 0 {
                return Ok(None);
            } else {
                return Ok(Some(self.take(available..available)));
            }
        }
    }

    /// The first terminator in the rest of the block, counted from the start of the next record.
    fn find_terminator(&self, terminator: &Terminator) -> Result<Option<Span>> {
        let start = self.last_terminator.end;
        let rest = &self.block[start..];
        Ok(match terminator {
            Terminator::Byte(byte) => memchr::memchr(*byte, rest).map(|at| at..at + 1),
            Terminator::Csv => csv::record_end(rest).map(|at| at..at + 1),
            Terminator::Paragraph => match memchr::memmem::find(rest, b"\n\n") {
                Some(at) => Some(at..at + newlines(&rest[at..])),
                None if rest.ends_with(b"\n") => Some(rest.len() - 1..rest.len()),
                None => None,
            },
            Terminator::Regex(regex) => {
                let found = find_separator(regex, &self.block, start).map_err(Error::fatal)?;
                found.map(|found| found.start - start..found.end - start)
            }
        })
    }

    /// How many bytes must follow a terminator, to be sure that more input would not lengthen it.
    fn lookahead(&self, terminator: &Terminator) -> usize {
        match terminator {
            Terminator::Byte(_) | Terminator::Csv => 0,
            Terminator::Regex(_) if self.block.len() > 16 * MARGIN => MARGIN,
            Terminator::Regex(_) | Terminator::Paragraph => 1,
        }
    }

    /// Starts a block with what is left of the last. A long record doubles each time, so that
    /// searching it again and again takes linear time.
    fn fill(&mut self) -> Result<()> {
        // One byte more is kept, so that `^` matches only at the start of the stream.
        let start = self.last_terminator.end.saturating_sub(1);
        let mut block = self.block[start..].to_vec();
        let wanted = if block.len() > CHUNK { 2 * block.len() } else { block.len() + 1 };
        while block.len() < wanted && !self.ended {
            match self.input.chunk()? {
                Some(chunk) => self.encoding.decode_into(&chunk, &mut block),
                None => self.ended = true,
            }
        }
        let record_start = self.last_terminator.end - start;
        self.last_terminator = record_start..record_start;
        self.block = Rc::new(block);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mirage_pattern::Dialect;
    use mirage_runtime::{Reader, Stat};

    use super::*;

    fn records(text: &'static [u8], size: usize, terminator: &Terminator) -> Vec<String> {
        let mut chunks = text.chunks(size);
        let source = move || Ok(chunks.next().map(Into::into));
        let mut reader = RecordReader::new(
            Reader::new(Box::new(source), Stat::default()).into(),
            Encoding::Utf8,
        );
        let next = || Some(format!("{}|{}", reader.next(terminator).unwrap()?, reader.ending()));
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn records_do_not_depend_on_where_chunks_end() {
        let digits = Terminator::Regex(Regex::new(b"[0-9]+|^x", Dialect::Awk).unwrap().into());
        for size in 1..9 {
            assert_eq!(records(b"a\n\nbc", size, &Terminator::Byte(b'\n')), ["a|\n", "|\n", "bc|"]);
            let paragraphs = records(b"\n\na\nb\n\n\nc\n", size, &Terminator::Paragraph);
            assert_eq!(paragraphs, ["a\nb|\n\n\n", "c|\n"]);
            assert_eq!(records(b"xa123xb4", size, &digits), ["|x", "a|123", "xb|4"]);
        }
    }
}
