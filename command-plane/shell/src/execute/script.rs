//! Reads and runs a script, a line of commands at a time.

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{Input, Reader};

use crate::state::{Flow, Opt, Origin, Run, Shell, possible};
use crate::syntax::{List, Parser, Problem, SyntaxError};

impl Shell {
    /// Runs the whole script of this shell.
    pub fn run_script(&mut self, script: Bytes) -> Run<u8> {
        let is_argument = self.origin == Origin::Argument;
        if is_argument {
            self.set_variable("BASH_EXECUTION_STRING", &script[..])?;
        }
        self.line = 1;
        let mut parser = self.parser(script);
        let input = self.files.descriptors.reader(0);
        while let Some(list) = self.next_line(&mut parser, if is_argument { "-c" } else { "" })? {
            let result = match self.origin {
                Origin::Input => self.run_sharing(&list, &mut parser, &input),
                _ => self.run_list(&list),
            };
            match result {
                Ok(status) if self.has(Opt::ONECMD) && !is_argument => return Ok(status),
                Ok(_) => {}
                Err(Flow::Fatal) => return Ok(self.fatal_status()),
                Err(Flow::Reset) if is_argument => return Ok(1),
                Err(Flow::Discard | Flow::Reset) => self.abandon(),
                Err(flow) => return Err(flow),
            }
        }
        Ok(self.status)
    }

    fn abandon(&mut self) {
        self.status = 1;
        self.pipe_status = vec![1];
    }

    /// Runs a line of a script that came on standard input, where its commands find the rest.
    fn run_sharing(&mut self, list: &List, parser: &mut Parser, input: &Reader) -> Run<u8> {
        Input::from(input.clone()).unread(parser.shared_rest());
        let result = self.run_list(list);
        let mut input = Input::from(input.clone());
        let mut left = 0;
        while let Some(chunk) = possible(input.chunk())?.flatten() {
            left += chunk.len();
        }
        parser.skip_to_last(left);
        result
    }

    /// Runs text in this shell, as `eval` does. A syntax error is a plain failure.
    pub fn evaluate(&mut self, script: Bytes, line: u32, label: &str) -> Run<u8> {
        let outer = std::mem::replace(&mut self.line, line);
        let builtin = std::mem::take(&mut self.builtin);
        let result = self.nest(|shell| {
            let mut parser = shell.parser(script);
            let mut status = 0;
            while let Some(list) = shell.next_line(&mut parser, label)? {
                match shell.run_list(&list) {
                    Err(Flow::Discard) if !shell.forked => shell.abandon(),
                    Err(flow) => return Err(flow),
                    Ok(_) => {}
                }
                status = shell.status;
            }
            Ok(status)
        });
        self.line = outer;
        self.builtin = builtin;
        result
    }

    /// Parses the next line of commands. `label` names the text in an error, as in `eval`.
    fn next_line(&mut self, parser: &mut Parser, label: &str) -> Run<Option<List>> {
        self.poll()?;
        parser.extglob = self.has(Opt::EXTGLOB);
        let has_aliases = self.has(Opt::EXPAND_ALIASES) && !self.aliases.is_empty();
        parser.aliases = if has_aliases { Some(self.aliases.clone()) } else { None };
        let before = parser.shared_rest();
        let parsed = parser.next_line();
        if self.has(Opt::VERBOSE) {
            let read = &before[..before.len().saturating_sub(parser.rest().len())];
            self.print_error(
                read.lines().flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat(),
            );
        }
        if let Some(delimiter) = parser.open_here_document.take() {
            self.line = parser.line();
            self.warn(format_args!(
                "warning: here-document delimited by end-of-file (wanted `{}')",
                delimiter.as_bstr()
            ));
        }
        parsed.map_err(|error| self.report_syntax_error(&error, parser, label))
    }

    fn report_syntax_error(&self, error: &SyntaxError, parser: &Parser, label: &str) -> Flow {
        if matches!(error.problem, Problem::TooDeep | Problem::Stopped(_)) {
            return self.misread(error);
        }
        let is_invalid = error.problem == Problem::Invalid;
        let mut text = format!("{}: ", self.source_name().as_bstr());
        if !label.is_empty() {
            text += &format!("{label}: ");
        }
        text += &format!("line {}: {}", error.line, error.message);
        if is_invalid {
            text += &format!(" in `{}'", parser.current_line().as_bstr());
        }
        self.print_error(text + "\n");
        if error.in_substitution && is_invalid && label == "-c" {
            Flow::Exit(127)
        } else {
            Flow::Fail(2)
        }
    }
}
