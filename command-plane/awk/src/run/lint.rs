//! The warnings of `--lint`.

use std::fmt::Display;

use super::{Machine, Run, fatal};
use crate::mode::Lint;

impl Machine<'_, '_> {
    #[inline]
    pub(crate) fn is_linting(&self) -> bool {
        self.mode.lint != Lint::Off
    }

    /// Reports a doubtful construct, if that has been asked for.
    #[cold]
    pub(crate) fn lint(&mut self, message: impl Display) -> Run {
        match self.mode.lint {
            Lint::Off => Ok(()),
            Lint::Warn => Ok(self.report("warning", message)?),
            Lint::Fatal => Err(fatal(message)),
        }
    }

    pub(super) fn lint_functions(&mut self) -> Run {
        let program = self.program;
        for function in &program.functions {
            let name = &function.name;
            if function.body.is_none() {
                self.lint(format_args!("function `{name}' called but never defined"))?;
            } else if !function.is_called {
                self.lint(format_args!("function `{name}' defined but never called directly"))?;
            }
        }
        Ok(())
    }
}
