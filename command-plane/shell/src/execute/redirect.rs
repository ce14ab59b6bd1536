//! Redirections.

use std::fmt::Display;
use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{
    Descriptor, Errno, Error, Limit, OpenFile, OpenFiles, OpenMode, Range, Reader,
};

use crate::builtins::integer;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Action, HereDocument, Opening, Redirect, Subject, Word};
use crate::variables::decimal;

/// `{name}>file` takes the first free descriptor from this one.
const FIRST_NAMED: u32 = 10;

/// A descriptor may have a number below this one, however few files may be open. Scripts like 200.
const ALWAYS_VALID: u64 = 256;

/// What is open at one number.
#[derive(Clone)]
struct Open {
    descriptor: Descriptor,
    /// The file, if `flock` can lock it through this descriptor.
    file: Option<Arc<OpenFile>>,
}

impl Open {
    fn new(descriptor: impl Into<Descriptor>) -> Self {
        Self { descriptor: descriptor.into(), file: None }
    }
}

/// What a descriptor was before a redirection changed it.
struct Saved {
    number: u32,
    before: Option<Open>,
}

/// What a redirection puts in place.
enum Opened {
    One(Open),
    /// For standard output and error.
    Both(Open),
    /// `>&N-`
    Moved {
        open: Open,
        from: u32,
    },
    Closed,
}

impl Shell {
    /// Runs `work` under `redirects`. `None` if one of them failed, which has been reported.
    #[inline]
    pub fn redirected(
        &mut self,
        redirects: &[Redirect],
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<Option<u8>> {
        if redirects.is_empty() {
            let result = work(self).map(Some);
            self.keep_redirections = false;
            return result;
        }
        let mut saved = Vec::new();
        let outer = self.input_redirected;
        let result = match self.apply_all(redirects, &mut saved) {
            Ok(true) => work(self).map(Some),
            Ok(false) => Ok(None),
            Err(flow) => Err(flow),
        };
        self.input_redirected = outer;
        let is_stored = self.restore(saved)?;
        match result {
            Ok(Some(0)) if !is_stored => Ok(Some(1)),
            other => other,
        }
    }

    /// Applies redirections that nothing will undo, and says whether it could.
    pub(super) fn redirect_for_good(&mut self, redirects: &[Redirect]) -> Run<bool> {
        self.apply_all(redirects, &mut Vec::new())
    }

    pub(super) fn with_input(
        &mut self,
        input: Reader,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        let saved = self.replace_descriptor(0, Some(Open::new(input)));
        let result = work(self);
        self.restore(vec![saved])?;
        result
    }

    fn apply_all(&mut self, redirects: &[Redirect], saved: &mut Vec<Saved>) -> Run<bool> {
        for redirect in redirects {
            match self.apply_one(redirect, saved) {
                Ok(()) => {}
                Err(Flow::Fail(_)) => return Ok(false),
                Err(flow) => return Err(flow),
            }
        }
        Ok(true)
    }

    /// Undoes redirections, and says whether all that was written through them has been stored.
    fn restore(&mut self, saved: Vec<Saved>) -> Run<bool> {
        let keep = std::mem::take(&mut self.keep_redirections);
        let mut first_failure = None;
        for Saved { number, before } in saved.into_iter().rev() {
            let unused = if keep { before } else { self.replace_descriptor(number, before).before };
            if let Some(unused) = unused
                && let Err(error) = unused.descriptor.close()
            {
                first_failure.get_or_insert(error);
            }
        }
        match first_failure {
            None => Ok(true),
            Some(Error::Stop(why)) => Err(why.into()),
            Some(error) => {
                self.warn(error);
                Ok(false)
            }
        }
    }

    /// Opens or closes the descriptor with this number.
    fn replace_descriptor(&mut self, number: u32, open: Option<Open>) -> Saved {
        let files = &mut self.files;
        let (old_descriptor, new_file) = match open {
            Some(Open { descriptor, file }) => (files.descriptors.set(number, descriptor), file),
            None => (files.descriptors.remove(number), None),
        };
        let file = files.open_files.replace(number, new_file);
        Saved { number, before: old_descriptor.map(|descriptor| Open { descriptor, file }) }
    }

    /// The first of `numbers` that is not open.
    pub fn free_descriptor(&self, numbers: impl Iterator<Item = u32>) -> Run<u32> {
        let mut allowed = numbers.take(self.budget.limits().open_files as usize);
        let free = allowed.find(|&number| self.files.descriptors.get(number).is_none());
        free.ok_or_else(|| self.budget.exceeded(Limit::OpenFiles).into())
    }

    fn bad_descriptor(&self, number: impl Display) -> Flow {
        self.fail(format_args!("{number}: {}", Errno::BadDescriptor.text()))
    }

    fn apply_one(&mut self, redirect: &Redirect, saved: &mut Vec<Saved>) -> Run<()> {
        let opened = self.open(redirect)?;
        let closes = matches!(opened, Opened::Closed);
        let number = self.subject_number(redirect, closes)?;
        self.input_redirected |= number == 0;
        let open = match opened {
            Opened::One(open) => Some(open),
            Opened::Closed => None,
            Opened::Both(open) => {
                saved.push(self.replace_descriptor(1, Some(open.clone())));
                saved.push(self.replace_descriptor(2, Some(open)));
                return Ok(());
            }
            Opened::Moved { open, from } => {
                let source = self.replace_descriptor(from, None);
                // Only a standard descriptor comes back after the command.
                if from <= 2 {
                    saved.push(source);
                }
                Some(open)
            }
        };
        let replaced = self.replace_descriptor(number, open);
        let outlasts_command = matches!(redirect.subject, Subject::Variable(_))
            && !closes
            && !self.has(Opt::VARREDIR_CLOSE);
        if !outlasts_command {
            saved.push(replaced);
        }
        Ok(())
    }

    /// The number of the descriptor that a redirection changes.
    fn subject_number(&mut self, redirect: &Redirect, closes: bool) -> Run<u32> {
        match &redirect.subject {
            Subject::Default => Ok(redirect.action.is_output().into()),
            &Subject::Number(number) => {
                if u64::from(number) >= self.budget.limits().open_files.max(ALWAYS_VALID) {
                    return Err(self.bad_descriptor(number));
                }
                Ok(number)
            }
            Subject::Variable(name) => self.named_descriptor(name, closes),
        }
    }

    /// The number that `{name}` holds if it is to be closed, or else a new one that it is given.
    fn named_descriptor(&mut self, name: &[u8], closes: bool) -> Run<u32> {
        let target = self.named_target(name)?;
        if closes {
            let number = self.value_of(&target).and_then(|text| descriptor_number(&text));
            return number.ok_or_else(|| self.ambiguous(name));
        }
        let number = self.free_descriptor(FIRST_NAMED..)?;
        self.assign(target, decimal(number), false)?;
        Ok(number)
    }

    fn ambiguous(&self, text: &[u8]) -> Flow {
        self.fail(format_args!("{}: ambiguous redirect", text.as_bstr()))
    }

    /// Expands the word after a redirection's operator, which must give one field.
    pub(super) fn one_field(&mut self, word: &Word) -> Run<Vec<u8>> {
        if self.has(Opt::POSIX) {
            return self.expand_text(word);
        }
        let mut fields = self.expand_words(std::slice::from_ref(word))?;
        match fields.pop() {
            Some(field) if fields.is_empty() => Ok(field),
            _ => Err(self.ambiguous(&word.raw)),
        }
    }

    fn open(&mut self, redirect: &Redirect) -> Run<Opened> {
        let text = match &redirect.action {
            Action::Open(opening, word) => {
                let name = self.one_field(word)?;
                return self.open_file(*opening, &name, &redirect.subject);
            }
            Action::Duplicate { output, source } => {
                return self.duplicate(source, *output, &redirect.subject);
            }
            Action::HereString(word) => {
                let mut text = self.expand_text(word)?;
                text.push(b'\n');
                text.into()
            }
            Action::HereDocument(here) => self.here_document_text(here)?,
        };
        Ok(Opened::One(Open::new(Reader::from_bytes(text))))
    }

    fn here_document_text(&mut self, here: &HereDocument) -> Run<Bytes> {
        let body = here.body.get().cloned().unwrap_or_default();
        if here.quoted || body.find_byteset(b"$`\\").is_none() {
            return Ok(body);
        }
        match self.expand_document(body) {
            Ok(text) => Ok(text.into()),
            Err(Flow::Discard) => Err(Flow::Fail(1)),
            Err(flow) => Err(flow),
        }
    }

    /// `<&` and `>&`.
    fn duplicate(&mut self, source: &Word, is_output: bool, subject: &Subject) -> Run<Opened> {
        let text = self.one_field(source)?;
        if text == b"-" {
            return Ok(Opened::Closed);
        }
        let moves = text.ends_with(b"-");
        let digits = text.strip_suffix(b"-").unwrap_or(&text);
        if !digits.iter().all(u8::is_ascii_digit) {
            // `>&file` means `&>file`.
            if is_output && matches!(subject, Subject::Default | Subject::Number(1)) {
                return self.open_file(Opening::WriteBoth, &text, subject);
            }
            return Err(self.ambiguous(&text));
        }
        if let Some(from) = descriptor_number(digits)
            && let Some(descriptor) = self.files.descriptors.get(from).cloned()
        {
            let open = Open { descriptor, file: self.files.open_files.get(from).cloned() };
            return Ok(if moves { Opened::Moved { open, from } } else { Opened::One(open) });
        }
        Err(self.bad_descriptor(source.raw.as_bstr()))
    }

    fn open_file(&self, opening: Opening, name: &[u8], subject: &Subject) -> Run<Opened> {
        let opened = self.open_descriptor(opening, name);
        let mut open = Open::new(opened.map_err(|error| self.open_failure(name, error))?);
        if matches!(opening, Opening::WriteBoth | Opening::AppendBoth) {
            return Ok(Opened::Both(open));
        }
        if matches!(subject, Subject::Number(OpenFiles::FIRST..) | Subject::Variable(_)) {
            open.file = self.files.absolute(name).ok().map(OpenFile::new);
        }
        Ok(Opened::One(open))
    }

    fn open_descriptor(&self, opening: Opening, name: &[u8]) -> Result<Descriptor, Error> {
        if name.starts_with(b"/dev/tcp/") || name.starts_with(b"/dev/udp/") {
            return Err(Errno::Unsupported.because("sockets are not supported").into());
        }
        let mode = match opening {
            Opening::Read => return Ok(self.files.reader(name, Range::ALL)?.into()),
            Opening::ReadWrite => return super::read_write::open(&self.files, name),
            Opening::Append | Opening::AppendBoth => OpenMode::Append,
            Opening::Write | Opening::WriteBoth if self.has(Opt::NOCLOBBER) => OpenMode::Exclusive,
            Opening::Write | Opening::WriteBoth | Opening::Clobber => OpenMode::Truncate,
        };
        Ok(self.files.open(name, mode)?.into())
    }

    /// Reports that a file could not be opened.
    pub(super) fn open_failure(&self, name: &[u8], error: Error) -> Flow {
        match error {
            Error::Stop(why) => why.into(),
            _ if error.errno() == Some(Errno::Exists) => {
                self.fail(format_args!("{}: cannot overwrite existing file", name.as_bstr()))
            }
            _ => self.fail(format_args!("{}: {error}", name.as_bstr())),
        }
    }
}

pub(super) fn descriptor_number(text: &[u8]) -> Option<u32> {
    integer(text)?.try_into().ok()
}
