//! Which functions a program really uses. As in jq, an undefined name is an error only in those.

use super::parser::Fault;

#[derive(Default)]
struct FunctionUse {
    callees: Vec<usize>,
    /// The first undefined name in its body.
    fault: Option<Fault>,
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

    pub(super) fn note_undefined(&mut self, fault: impl FnOnce() -> Fault) {
        self.functions.entry(self.current).or_default().fault.get_or_insert_with(fault);
    }

    /// Fails if the main program can reach an undefined name.
    pub(super) fn check(mut self) -> Result<(), Fault> {
        let mut reached = vec![None];
        while let Some(function) = reached.pop() {
            let Some(function) = self.functions.remove(&function) else { continue };
            if let Some(fault) = function.fault {
                return Err(fault);
            }
            reached.extend(function.callees.into_iter().map(Some));
        }
        Ok(())
    }
}
