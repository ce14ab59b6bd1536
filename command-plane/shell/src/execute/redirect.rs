//! Redirections.

use bstr::ByteSlice;
use mirage_runtime::{Descriptor, Errno, Error, Limit, OpenMode, Range, Reader};

use crate::builtins::integer;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Action, Opening, Redirect, Subject, Word};
use crate::variables::decimal;

/// `{name}>file` takes the first free descriptor from this one.
const FIRST_NAMED: u32 = 10;

/// What each changed descriptor was before.
type Saved = Vec<(u32, Option<Descriptor>)>;

/// What a redirection puts in place.
enum Opened {
    One(Descriptor),
    /// For standard output and error.
    Both(Descriptor),
    /// `>&N-`
    Moved(Descriptor, u32),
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
        let mut saved = Saved::new();
        let outer = self.input_redirected;
        let result = match self.apply_all(redirects, &mut saved) {
            Ok(true) => work(self).map(Some),
            other => other.map(|_| None),
        };
        self.input_redirected = outer;
        let stored = self.restore(saved)?;
        result.map(|status| status.map(|status| status.max(u8::from(!stored))))
    }

    /// Applies redirections that nothing will undo, and says whether it could.
    pub(super) fn redirect_for_good(&mut self, redirects: &[Redirect]) -> Run<bool> {
        self.apply_all(redirects, &mut Saved::new())
    }

    pub(super) fn with_input(
        &mut self,
        input: Reader,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        let saved = vec![(0, self.files.descriptors.set(0, input))];
        let result = work(self);
        self.restore(saved).and(result)
    }

    fn apply_all(&mut self, redirects: &[Redirect], saved: &mut Saved) -> Run<bool> {
        match redirects.iter().try_for_each(|redirect| self.apply_one(redirect, saved)) {
            Ok(()) => Ok(true),
            Err(flow) => flow.into_status().map(|_| false),
        }
    }

    /// Undoes redirections, and says whether all that was written through them has been stored.
    fn restore(&mut self, saved: Saved) -> Run<bool> {
        let keep = std::mem::take(&mut self.keep_redirections);
        let mut failure = None;
        for (number, before) in saved.into_iter().rev() {
            let unused = if keep { before } else { self.put_descriptor(number, before) };
            failure = failure.or(unused.and_then(|unused| unused.close().err()));
        }
        match failure {
            Some(Error::Stop(why)) => Err(why.into()),
            other => Ok(other.inspect(|error| self.warn(error)).is_none()),
        }
    }

    fn put_descriptor(
        &mut self,
        number: u32,
        descriptor: Option<Descriptor>,
    ) -> Option<Descriptor> {
        match descriptor {
            Some(descriptor) => self.files.descriptors.set(number, descriptor),
            None => self.files.descriptors.remove(number),
        }
    }

    /// The first of `numbers` that is not open.
    pub fn free_descriptor(&self, numbers: impl Iterator<Item = u32>) -> Run<u32> {
        let mut allowed = numbers.take(self.budget.limits().open_files as usize);
        let free = allowed.find(|&number| self.files.descriptors.get(number).is_none());
        free.ok_or_else(|| self.budget.exceeded(Limit::OpenFiles).into())
    }

    fn bad_descriptor(&self, number: impl std::fmt::Display) -> Flow {
        self.fail(format_args!("{number}: {}", Errno::BadDescriptor.text()))
    }

    fn apply_one(&mut self, redirect: &Redirect, saved: &mut Saved) -> Run<()> {
        let opened = self.open(redirect)?;
        let (number, lasts) = match &redirect.subject {
            Subject::Default => (redirect.action.is_output().into(), false),
            Subject::Number(number)
                if u64::from(*number) < self.budget.limits().open_files.max(256) =>
            {
                (*number, false)
            }
            Subject::Number(number) => return Err(self.bad_descriptor(number)),
            Subject::Variable(name) => {
                let closes = matches!(opened, Opened::Closed);
                (self.named_descriptor(name, closes)?, !closes && !self.has(Opt::VARREDIR_CLOSE))
            }
        };
        self.input_redirected |= number == 0;
        let mut put = |number, descriptor, lasts: bool| {
            let before = self.put_descriptor(number, descriptor);
            saved.extend((!lasts).then_some((number, before)));
        };
        match opened {
            Opened::One(descriptor) => put(number, Some(descriptor), lasts),
            Opened::Both(descriptor) => {
                [1, 2].into_iter().for_each(|n| put(n, Some(descriptor.clone()), false))
            }
            Opened::Moved(descriptor, from) => {
                put(from, None, from > 2);
                put(number, Some(descriptor), lasts);
            }
            Opened::Closed => put(number, None, false),
        }
        Ok(())
    }

    /// The number that `{name}` holds if it is to be closed, or else a new one that it is given.
    fn named_descriptor(&mut self, name: &[u8], closes: bool) -> Run<u32> {
        let target = self.named_target(name)?;
        if closes {
            let number =
                self.value_of(&target).and_then(|text| u32::try_from(integer(&text)?).ok());
            return number.ok_or_else(|| self.ambiguous(name));
        }
        let number = self.free_descriptor(FIRST_NAMED..)?;
        self.assign(target, decimal(number), false).map(|()| number)
    }

    fn ambiguous(&self, text: &[u8]) -> Flow {
        self.fail(format_args!("{}: ambiguous redirect", text.as_bstr()))
    }

    pub(super) fn one_field(&mut self, word: &Word) -> Run<Vec<u8>> {
        if self.has(Opt::POSIX) {
            return self.expand_text(word);
        }
        let fields = self.expand_words(std::slice::from_ref(word))?;
        <[_; 1]>::try_from(fields).map(|[field]| field).map_err(|_| self.ambiguous(&word.raw))
    }

    fn open(&mut self, redirect: &Redirect) -> Run<Opened> {
        let text = match &redirect.action {
            Action::Open(opening, word) => {
                let name = self.one_field(word)?;
                return self.open_file(*opening, &name);
            }
            Action::Duplicate { output, source } => {
                let takes_file =
                    *output && matches!(redirect.subject, Subject::Default | Subject::Number(1));
                return self.duplicate(source, takes_file);
            }
            Action::HereString(word) => self.expand_text(word).map(|mut text| {
                text.push(b'\n');
                text.into()
            })?,
            Action::HereDocument(here) => match here.body.get().cloned().unwrap_or_default() {
                body if here.quoted || body.find_byteset(b"$`\\").is_none() => body,
                body => match self.expand_document(body) {
                    Err(Flow::Discard) => return Err(Flow::Fail(1)),
                    text => text?.into(),
                },
            },
        };
        Ok(Opened::One(Reader::from_bytes(text).into()))
    }

    fn duplicate(&mut self, source: &Word, takes_file: bool) -> Run<Opened> {
        let text = self.one_field(source)?;
        let (digits, moves) =
            text.strip_suffix(b"-").map_or((&text[..], false), |digits| (digits, true));
        if !digits.iter().all(u8::is_ascii_digit) {
            return if takes_file {
                self.open_file(Opening::WriteBoth, &text)
            } else {
                Err(self.ambiguous(&text))
            };
        }
        let number = integer(digits).and_then(|number| u32::try_from(number).ok());
        match number.and_then(|number| Some((self.files.descriptors.get(number)?.clone(), number)))
        {
            None if text == b"-" => Ok(Opened::Closed),
            None => Err(self.bad_descriptor(source.raw.as_bstr())),
            Some((descriptor, number)) if moves => Ok(Opened::Moved(descriptor, number)),
            Some((descriptor, _)) => Ok(Opened::One(descriptor)),
        }
    }

    fn open_file(&self, opening: Opening, name: &[u8]) -> Run<Opened> {
        let mode = match opening {
            Opening::Append | Opening::AppendBoth => OpenMode::Append,

            Opening::Write | Opening::WriteBoth if self.has(Opt::NOCLOBBER) => OpenMode::Exclusive,
            _ => OpenMode::Truncate,
        };
        let write = || self.files.open(name, mode);
        let opened = match opening {
            _ if name.starts_with(b"/dev/tcp/") || name.starts_with(b"/dev/udp/") => {
                Err(Errno::Unsupported.because("sockets are not supported").into())
            }
            Opening::Read => {
                self.files.reader(name, Range::ALL).map(|reader| Opened::One(reader.into()))
            }
            Opening::ReadWrite => super::read_write::open(&self.files, name).map(Opened::One),
            Opening::WriteBoth | Opening::AppendBoth => {
                write().map(|writer| Opened::Both(writer.into()))
            }
            _ => write().map(|writer| Opened::One(writer.into())),
        };
        opened.map_err(|error| self.open_failure(name, error))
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
