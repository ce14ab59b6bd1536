//! Searches one file: selection, context, and the treatment of binary data.

use std::collections::VecDeque;

use bytes::Bytes;
use mirage_runtime::{Budget, Input, Output, Result};

use super::finder::Finder;
use super::printer::{Origin, Printer};

/// What to do with a file that has NUL bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binary {
    Announce,
    Text,
    Skip,
}

/// What is done with every file.
pub(super) struct Search {
    pub(super) finder: Finder,
    pub(super) printer: Printer,
    pub(super) invert: bool,
    /// Whether lines are printed, and whether all are counted.
    pub(super) prints: bool,
    pub(super) counts: bool,
    pub(super) most: u64,
    pub(super) before: usize,
    pub(super) after: u64,
    /// What goes between groups of lines that do not touch.
    pub(super) separator: Option<Vec<u8>>,
    pub(super) binary: Binary,
}

/// The search of one file.
pub(super) struct Scan<'a> {
    search: &'a Search,
    out: &'a mut Output,
    /// The next line.
    origin: Origin<'a>,
    /// Lines that have not been printed, and may yet be as context.
    recent: VecDeque<Bytes>,
    /// Lines of context still owed to the last selected line.
    owed: u64,
    /// Where the last line that was printed ends.
    printed_to: Option<u64>,
    is_binary: bool,
    /// Whether any line has been printed, from this file or an earlier one.
    pub(super) has_printed: bool,
    pub(super) selected: u64,
    /// Whether a line was not printed because it is not text.
    pub(super) held_back: bool,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        search: &'a Search,
        out: &'a mut Output,
        name: Option<&'a [u8]>,
        has_printed: bool,
    ) -> Self {
        Self {
            search,
            out,
            origin: Origin { name, number: 1, offset: 0, width: 0 },
            recent: VecDeque::new(),
            owed: 0,
            printed_to: None,
            is_binary: false,
            has_printed,
            selected: 0,
            held_back: false,
        }
    }

    /// Reads `input` as far as is needed. After `-m`, the rest is left for the next command.
    pub(super) fn run(&mut self, input: &mut Input, budget: &Budget) -> Result<()> {
        let search = self.search;
        let end = self.search.printer.end;
        let is_file = input.stat().is_file();
        if search.printer.initial_tab {
            let size = input.stat().size.filter(|_| is_file).unwrap_or(i64::MAX as u64);
            self.origin.width =
                size.saturating_add(search.printer.numbers.into()).to_string().len();
        }
        while !(self.is_satisfied() && self.owed == 0)
            && let Some(block) = self.next_block(input)?
        {
            if self.is_binary && search.binary == Binary::Skip {
                self.selected = 0;
                break;
            }
            search.finder.expect(block.len());
            let mut at = 0;
            while at < block.len() && !self.is_satisfied() {
                let found = search.finder.next_line(&block, at, budget)?;
                let found = found.unwrap_or(block.len()..block.len());
                if !search.invert {
                    self.pass(&block, at, found.start)?;
                    if !found.is_empty() {
                        self.select(&block[found.clone()])?;
                    }
                    at = found.end;
                    continue;
                }
                while at < found.start && !self.is_satisfied() {
                    let next = line_end(&block, at, end);
                    self.select(&block[at..next])?;
                    at = next;
                }
                if !self.is_satisfied() {
                    self.pass(&block, at, found.end)?;
                    at = found.end;
                }
            }
            self.pass(&block, at, block.len())?;
            if self.is_satisfied() && self.owed == 0 {
                input.unread(block.slice(at..));
            }
            if !is_file {
                self.out.flush()?;
            }
        }
        Ok(())
    }

    /// In a binary file NUL ends a line too, so that one with no newline needs no more memory.
    fn next_block(&mut self, input: &mut Input) -> Result<Option<Bytes>> {
        let end = self.search.printer.end;
        if self.search.binary == Binary::Text || end == 0 {
            return input.block(end);
        }
        let mut line = Vec::new();
        while let Some(mut chunk) = input.chunk()? {
            if memchr::memchr(0, &chunk).is_some() {
                self.is_binary = true;
                self.owed = 0;
                chunk = chunk.iter().map(|&byte| if byte == 0 { end } else { byte }).collect();
            }
            let found = if line.is_empty() {
                memchr::memrchr(end, &chunk)
            } else {
                memchr::memchr(end, &chunk)
            };
            if let Some(at) = found {
                input.unread(chunk.split_off(at + 1));
                if line.is_empty() {
                    return Ok(Some(chunk));
                }
            }
            line.extend_from_slice(&chunk);
            if found.is_some() {
                break;
            }
        }
        Ok((!line.is_empty()).then(|| line.into()))
    }

    #[inline]
    fn prints(&self) -> bool {
        self.search.prints && !self.is_binary
    }

    #[inline]
    fn is_satisfied(&self) -> bool {
        let needs_all =
            self.search.counts || (self.search.prints && !(self.is_binary && self.held_back));
        self.selected >= if needs_all { self.search.most } else { self.search.most.min(1) }
    }

    /// Prints the next line.
    #[inline]
    fn print(&mut self, line: &[u8], selected: bool) -> Result<()> {
        let Search { printer, finder, invert, .. } = self.search;
        let text = line.strip_suffix(&[printer.end]).unwrap_or(line);
        let shown = printer.line(
            self.out,
            self.origin,
            text,
            selected,
            (selected != *invert).then_some(finder),
        )?;
        self.origin.number += 1;
        self.origin.offset += line.len() as u64;
        self.held_back |= !shown;
        if shown {
            self.printed_to = Some(self.origin.offset);
        }
        Ok(())
    }

    #[inline]
    fn select(&mut self, line: &[u8]) -> Result<()> {
        self.selected += 1;
        if !self.prints() {
            self.held_back |= self.search.prints;
            self.has_printed |= self.search.prints;
            return Ok(());
        }
        if self.search.printer.numbers {
            self.origin.number -= self.recent.len() as u64;
        }
        self.origin.offset -= self.recent.iter().map(|line| line.len() as u64).sum::<u64>();
        if let Some(separator) = &self.search.separator
            && self.has_printed
            && self.printed_to != Some(self.origin.offset)
        {
            self.out.with(|out| self.search.printer.separator(out, separator))?;
            self.out.put(b"\n")?;
        }
        self.has_printed = true;
        self.owed = self.search.after;
        while let Some(line) = self.recent.pop_front() {
            self.print(&line, false)?;
        }
        self.print(line, true)
    }

    /// Goes past lines that are not selected.
    #[inline]
    fn pass(&mut self, block: &Bytes, mut from: usize, to: usize) -> Result<()> {
        let end = self.search.printer.end;
        while self.owed > 0 && from < to {
            let next = line_end(block, from, end);
            self.print(&block[from..next], false)?;
            self.owed -= 1;
            from = next;
        }
        if from == to || !self.prints() {
            return Ok(());
        }
        self.origin.offset += (to - from) as u64;
        if self.search.printer.numbers {
            self.origin.number += memchr::memchr_iter(end, &block[from..to]).count() as u64;
        }
        if let Some(skipped) = self.search.before.checked_sub(1) {
            let start = memchr::memrchr_iter(end, &block[from..to - 1]).nth(skipped);
            from += start.map_or(0, |at| at + 1);
            while from < to {
                if self.recent.len() == self.search.before {
                    self.recent.pop_front();
                }
                let next = line_end(block, from, end);
                self.recent.push_back(block.slice(from..next));
                from = next;
            }
        }
        Ok(())
    }
}

/// Where the line that starts at `from` ends, its `end` byte included.
#[inline]
fn line_end(block: &[u8], from: usize, end: u8) -> usize {
    memchr::memchr(end, &block[from..]).map_or(block.len(), |at| from + at + 1)
}
