//! Runs a program on each input and prints what it gives.

use std::cell::{Cell, RefCell};

use bstr::ByteSlice;
use mirage_runtime::{Context, CreateOptions, Errno, Error, Follow, Output, Result};

use super::definition::Opt;
use super::inputs::{Form, Inputs};
use super::options::Options;
use crate::compile::{Fault, Id, Library, Program, compile};
use crate::eval::{Host, Machine, Position};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::{json, yaml};

const FALSE_OUTPUT: u8 = 1;
const UNREADABLE: u8 = 2;
const INVALID_PROGRAM: u8 = 3;
const NO_OUTPUT: u8 = 4;
const FAILED: u8 = 5;

pub(super) fn jq(cx: &mut Context<'_>) -> Result<u8> {
    run(cx, Form::Json)
}

pub(super) fn yq(cx: &mut Context<'_>) -> Result<u8> {
    run(cx, Form::Yaml)
}

fn run(cx: &mut Context<'_>, form: Form) -> Result<u8> {
    let options = Options::parse(cx)?;
    let args = &options.args;
    if args.has(Opt::Help) || args.has(Opt::Version) {
        let text = if args.has(Opt::Help) { cx.command.help() } else { "jq-1.8.2\n".to_owned() };
        cx.stdout.put(text.as_bytes())?;
        return Ok(0);
    }
    if form != Form::Yaml
        && let Some(flag) = args.last_of(&[Opt::Yaml, Opt::InPlace])
    {
        let letter = if flag == Opt::Yaml { 'y' } else { 'i' };
        return Err(Error::fatal(format!("Unknown option -{letter}")));
    }
    let program = match compile(&options.filter, &options.library, cx.budget) {
        Ok(program) => program,
        Err(Fault::Stop(why)) => return Err(why.into()),
        Err(Fault::Invalid(message)) => {
            cx.warn(format_args!("error: {message}"))?;
            cx.warn("1 compile error")?;
            return Ok(INVALID_PROGRAM);
        }
    };
    if args.has(Opt::InPlace) {
        return edit_files(cx, &options, &program);
    }
    let inputs = Inputs::new(cx, args, &options.files, form);
    Session::new(cx, &options, inputs, None).run(&program)
}

/// A file is left whole unless the program runs on it without an error.
fn edit_files(cx: &mut Context<'_>, options: &Options<'_>, program: &(Program, Id)) -> Result<u8> {
    if options.files.is_empty() || options.files.iter().any(|name| name == b"-") {
        return Err(Error::fatal("-i can only be used with files, not on standard input"));
    }
    for name in &options.files {
        let made_from =
            cx.files.stat(name, Follow::Yes).map_err(|error| error.about(name.as_bstr()))?.version;
        check_editable(cx, name).map_err(|error| error.about(name.as_bstr()))?;
        let file = cx.files.create(name, CreateOptions { made_from, ..Default::default() })?;
        let inputs = Inputs::new(cx, &options.args, std::slice::from_ref(name), Form::Yaml);
        let session = Session::new(cx, options, inputs, Some(file));
        let status = session.run(program)?;
        if status != 0 {
            return Ok(status);
        }
        if session.any_error.get() {
            return Ok(FAILED);
        }
        if let Some(file) = session.file.into_inner() {
            file.close().map_err(|error| error.about(name.as_bstr()))?;
        }
    }
    Ok(0)
}

/// Refuses a file that would not say the same once it is read and written again.
fn check_editable(cx: &Context<'_>, name: &[u8]) -> Result<()> {
    let bytes = cx.files.read(name)?.read_all()?;
    let text = yaml::decode(&bytes).map_err(|cause| Errno::NotUtf8.because(cause))?;
    let Some(loss) = yaml::first_loss(text) else { return Ok(()) };
    let cause = format!(
        "-i would {loss}: edit it with sed, or accept that with `yq -y FILTER FILE > NEW && mv NEW FILE`"
    );
    Err(Errno::Unsupported.because(cause).into())
}

/// How outputs are written.
struct Layout {
    yaml: bool,
    raw: bool,
    before: &'static [u8],
    after: &'static [u8],
    flush: bool,
}

struct Session<'a, 'c> {
    cx: RefCell<&'a mut Context<'c>>,
    options: &'a Options<'a>,
    layout: Layout,
    inputs: RefCell<Inputs<'c>>,
    /// Takes the outputs in place of standard output.
    file: RefCell<Option<Output>>,
    any_error: Cell<bool>,
}

impl<'a, 'c> Session<'a, 'c> {
    fn new(
        cx: &'a mut Context<'c>,
        options: &'a Options<'a>,
        inputs: Inputs<'c>,
        file: Option<Output>,
    ) -> Self {
        let has = |flag| options.args.has(flag);
        let layout = Layout {
            yaml: has(Opt::Yaml) || has(Opt::InPlace),
            raw: has(Opt::Raw) || has(Opt::RawNull) || has(Opt::Join),
            before: if has(Opt::Sequence) { b"\x1e" } else { b"" },
            after: match (has(Opt::RawNull), has(Opt::Join)) {
                (true, _) => b"\0",
                (_, true) => b"",
                _ => b"\n",
            },
            flush: has(Opt::Unbuffered),
        };
        Self {
            cx: cx.into(),
            options,
            layout,
            inputs: inputs.into(),
            file: file.into(),
            any_error: false.into(),
        }
    }

    fn run(&self, (program, main): &(Program, Id)) -> Result<u8> {
        let machine = Machine::new(program, self.cx.borrow().budget, self);
        let mut last_truth = None;
        let mut last_failed = false;
        let once = self.options.args.has(Opt::NullInput);
        let wanted = program.members_read(*main);
        loop {
            let next = if once {
                Ok(Some(Value::Null))
            } else {
                self.inputs.borrow_mut().next(wanted.as_deref())
            };
            let input = match next {
                Ok(Some(input)) => input,
                Ok(None) => break,
                Err(why @ Unwind::Error(_)) => {
                    let message = format_args!("parse error: {}", why.into_error());
                    self.cx.borrow_mut().warn(message)?;
                    return Ok(FAILED);
                }
                Err(other) => return Err(other.into_error()),
            };
            let result = machine.run(*main, input, &mut |output| {
                let is_first = last_truth.is_none();
                last_truth = Some(output.is_true());
                self.print(&output, is_first)
            });
            last_failed = result.is_err();
            if let Err(why) = result {
                self.report(why)?;
            }
            if once {
                break;
            }
        }
        if self.inputs.borrow().failed() {
            return Ok(UNREADABLE);
        }
        if last_failed {
            return Ok(FAILED);
        }
        if !self.options.args.has(Opt::ExitStatus) {
            return Ok(0);
        }
        Ok(match last_truth {
            Some(true) => 0,
            Some(false) => FALSE_OUTPUT,
            None => NO_OUTPUT,
        })
    }

    /// Reports an error of the program. Anything else ends the command.
    fn report(&self, why: Unwind) -> Result<()> {
        let Unwind::Error(value) = why else { return Err(why.into_error()) };
        let place = match self.position() {
            Position { file: Value::String(name), line } => format!("{}:{line}", &*name),
            _ => "<unknown>".to_owned(),
        };
        let kind = if value.text().is_some() { "" } else { " (not a string)" };
        let text = value.to_text().map_err(Unwind::into_error)?;
        self.any_error.set(true);
        self.cx.borrow_mut().warn(format_args!("error (at {place}){kind}: {}", &*text))
    }

    fn print(&self, value: &Value, is_first: bool) -> Outcome<()> {
        let layout = &self.layout;
        let style = &self.options.style;
        let raw = value.text().filter(|_| layout.raw && !style.ascii);
        if layout.after == b"\0" && raw.is_some_and(|text| text.contains('\0')) {
            return Err(Unwind::message(
                "Cannot dump a string containing NUL with --raw-output0 option",
            ));
        }
        let mut cx = self.cx.borrow_mut();
        let mut file = self.file.borrow_mut();
        let output = file.as_mut().unwrap_or(&mut cx.stdout);
        output.with(|out| {
            match raw {
                Some(text) => out.extend_from_slice(text.as_bytes()),
                None if layout.yaml => {
                    if !is_first {
                        out.extend_from_slice(b"---\n");
                    }
                    yaml::write(out, value, style.sort_keys)?;
                }
                None => {
                    out.extend_from_slice(layout.before);
                    json::write(out, value, style)?;
                }
            }
            out.extend_from_slice(layout.after);
            Outcome::Ok(())
        })??;
        if layout.flush {
            output.flush()?;
        }
        Ok(())
    }
}

impl Host for Session<'_, '_> {
    fn next_input(&self) -> Outcome<Option<Value>> {
        self.inputs.borrow_mut().next(None)
    }

    fn position(&self) -> Position {
        self.inputs.borrow().position()
    }

    fn write_error(&self, bytes: Vec<u8>) -> Outcome<()> {
        Ok(self.cx.borrow().stderr.write(bytes)?)
    }

    fn environment(&self) -> Value {
        self.options.library.variables.get("ENV").cloned().unwrap_or_default()
    }

    fn library(&self) -> &Library<'_> {
        &self.options.library
    }
}
