//! `echo … > file`, which is one write where it would otherwise be an open, a write and a close.
//!
//! `echo` has no effect but its output. So nothing can tell that its text was made before the open.

use mirage_runtime::OpenMode;

use crate::builtins::{Builtin, echo_text};
use crate::state::{Opt, Run, Shell};
use crate::syntax::{Action, Opening, Part, Redirect, Subject, Word};

/// A longer text goes through a descriptor, which streams it.
const MAX_TEXT: usize = 64 << 10;

/// A redirection of standard output to the file with exactly this name.
fn redirect_to(name: Vec<u8>, opening: Opening) -> Redirect {
    let word = Word { parts: vec![Part::Quoted(name)].into(), ..Word::default() };
    Redirect { subject: Subject::Default, action: Action::Open(opening, word) }
}

impl Shell {
    /// Runs a builtin if it is `echo` with one redirection to a file, and gives its status.
    pub(super) fn echo_to_file(
        &mut self,
        builtin: &'static Builtin,
        args: &[Vec<u8>],
        redirects: &[Redirect],
    ) -> Run<Option<u8>> {
        let [Redirect { subject: Subject::Default, action: Action::Open(opening, word) }] =
            redirects
        else {
            return Ok(None);
        };
        let mode = match opening {
            Opening::Append => OpenMode::Append,
            Opening::Write if !self.has(Opt::NOCLOBBER) => OpenMode::Truncate,
            _ => return Ok(None),
        };
        if builtin.name != "echo" || args.iter().map(Vec::len).sum::<usize>() > MAX_TEXT {
            return Ok(None);
        }
        let name = match self.one_field(word) {
            Ok(name) => name,
            Err(flow) => return flow.into_status().map(|_| Some(1)),
        };
        match self.files.write_in_one_call(&name, mode, &echo_text(self, args)) {
            Ok(true) => {
                self.budget.tally().count(builtin.name);
                Ok(Some(0))
            }
            Ok(false) => {
                let redirects = [redirect_to(name, *opening)];
                let status =
                    self.redirected(&redirects, |shell| shell.run_builtin(builtin, args, false))?;
                Ok(Some(status.unwrap_or(1)))
            }
            Err(error) => self.open_failure(&name, error).into_status().map(|_| Some(1)),
        }
    }
}
