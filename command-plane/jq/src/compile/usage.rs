//! Which functions a program really uses. As in jq, an undefined name is an error only in those.

use super::lexer::Lexer;
use super::parser::Fault;

/// An undefined name. Its message quotes a whole line, so that is made only if it is reported.
struct Undefined {
    token: Lexer,
    name: String,
}

#[derive(Default)]
struct FunctionUse {
    callees: Vec<usize>,
    /// The first undefined name in its body.
    undefined: Option<Undefined>,
}

#[derive(Default)]
pub(super) struct Usage {
    /// The function whose body is being compiled. `None` is the main program.
    pub current: Option<usize>,
    functions: foldhash::HashMap<Option<usize>, FunctionUse>,
}

impl Usage {
    pub(super) fn note_call(&mut self, callee: usize) {
        self.functions.entry(self.current).or_default().callees.push(callee);
    }

    pub(super) fn note_undefined(&mut self, token: &Lexer, name: &str) {
        let function = self.functions.entry(self.current).or_default();
        if function.undefined.is_none() {
            function.undefined = Some(Undefined { token: token.clone(), name: name.to_owned() });
        }
    }

    /// Fails if the main program can reach an undefined name.
    pub(super) fn check(mut self) -> Result<(), Fault> {
        let mut reached = vec![None];
        while let Some(function) = reached.pop() {
            let Some(function) = self.functions.remove(&function) else { continue };
            if let Some(Undefined { token, name }) = function.undefined {
                return Err(token.fault(&format!("{name} is not defined")));
            }
            reached.extend(function.callees.into_iter().map(Some));
        }
        Ok(())
    }
}
