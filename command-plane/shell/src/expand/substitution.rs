//! Command and process substitution.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mirage_runtime::{Capture, Descriptor, Input, pipe};

use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Action, Form, List, Opening, Redirect, Subject};

/// Bash gives process substitutions the descriptors from this one down.
const FIRST_DESCRIPTOR: u32 = 63;

/// Nothing waits for `>(…)` in bash, but a short one usually ends before the next command starts,
/// and scripts rely on that. Here the next command would win, so it waits this long.
const HEAD_START: Duration = Duration::from_millis(50);

/// Whether `list` is just `< file`.
fn only_reads(list: &List) -> Option<&[Redirect]> {
    let [item] = &list[..] else { return None };
    let [command] = &item.first.commands[..] else { return None };
    let Form::Simple(simple) = &command.form else { return None };
    let [redirect] = &command.redirects[..] else { return None };
    let has_nothing_else =
        item.rest.is_empty() && simple.words.is_empty() && simple.assignments.is_empty();
    let reads_input = matches!(redirect.subject, Subject::Default | Subject::Number(0))
        && matches!(redirect.action, Action::Open(Opening::Read, _));
    if has_nothing_else && reads_input { Some(&command.redirects) } else { None }
}

impl Shell {
    /// `$(…)`
    pub(super) fn substitute(&mut self, list: &List) -> Run<Vec<u8>> {
        self.capture(|shell| shell.run_substituted(list))
    }

    fn run_substituted(&mut self, list: &List) -> Run<u8> {
        match only_reads(list) {
            Some(redirects) => self.redirected(redirects, Self::copy_input)?.ok_or(Flow::Fail(1)),
            None => self.run_list(list),
        }
    }

    /// `` `…` ``
    pub(super) fn substitute_text(&mut self, script: &Bytes) -> Run<Vec<u8>> {
        if script.trim_ascii_start().starts_with(b"<")
            && let mut parser = self.parser(script.clone())
            && let (Ok(Some(list)), Ok(None)) = (parser.next_line(), parser.next_line())
        {
            return self.substitute(&list);
        }
        self.capture(|shell| shell.evaluate(script.clone(), shell.line, "command substitution"))
    }

    fn copy_input(&mut self) -> Run<u8> {
        let text = Input::from(self.files.descriptors.reader(0)).read_all();
        self.print(text.map_err(|error| self.file_failure("read error", error))?)
    }

    fn capture(&mut self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Run<Vec<u8>> {
        let mut child = self.fork();
        let capture = Capture::default();
        child.files.descriptors.set(1, capture.writer());
        child.indirection += 1;
        if !self.has(Opt::INHERIT_ERREXIT) {
            child.options.set(Opt::ERREXIT, false);
        }
        self.status = child.live(work)?;
        self.substituted = Some(self.status);
        // A job that the child has left running may still write.
        self.machine.wait_within(&self.budget, || (!capture.has_writers()).then_some(()))?;
        let mut text = capture.take();
        if memchr::memchr(0, &text).is_some() {
            self.warn("warning: command substitution: ignored null byte in input");
            text.retain(|&byte| byte != 0);
        }
        while text.pop_if(|last| *last == b'\n').is_some() {}
        Ok(text)
    }

    /// `<(…)`, or `>(…)` if the command `writes` to it.
    pub(super) fn substitute_process(&mut self, writes: bool, body: &Arc<List>) -> Run<String> {
        let (reader, writer) = pipe();
        let mut child = self.fork();
        let body = Arc::clone(body);
        let reader = Descriptor::from(reader);
        let writer = Descriptor::from(writer);
        let (ours, theirs) = if writes { (writer, reader) } else { (reader, writer) };
        for &(number, _) in &self.substitutions {
            child.files.descriptors.remove(number);
        }
        child.files.descriptors.set(u32::from(!writes), theirs);
        child.indirection += 1;
        let process = child.spawn(move |shell| shell.run_substituted(&body))?;
        self.add_job(Arc::clone(&process), None);
        let numbers = (3..=FIRST_DESCRIPTOR).rev().chain(FIRST_DESCRIPTOR..);
        let number = self.free_descriptor(numbers)?;
        self.files.descriptors.set(number, ours);
        self.substitutions.push((number, writes.then_some(process)));
        Ok(format!("/dev/fd/{number}"))
    }

    /// Closes the process substitutions that came after the first `kept`.
    #[inline]
    pub fn close_substitutions(&mut self, kept: usize) {
        if self.substitutions.len() <= kept {
            return;
        }
        let mut readers = Vec::new();
        for (number, reader) in self.substitutions.split_off(kept) {
            self.files.descriptors.remove(number);
            readers.extend(reader);
        }
        let start = Instant::now();
        self.machine.wait_until(|| {
            readers.iter().all(|reader| reader.status().is_some()) || start.elapsed() > HEAD_START
        });
    }
}
