//! `declare -f` and its like, which list functions and change their attributes.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, Flags};
use crate::state::{Flow, Function, Opt, Run, Shell};
use crate::syntax::Printer;
use crate::variables::Attributes;

impl Function {
    pub(super) fn definition(&self, name: &[u8]) -> Vec<u8> {
        Printer::render(|printer| printer.function(name, &self.body))
    }

    /// What a listing shows: its definition, unless `-F` was given, and then its attributes.
    fn listing(&self, name: &[u8], flags: &Flags<'_>) -> Vec<u8> {
        let letters: Vec<_> = self.attributes.letters().collect();
        let mut text = Vec::new();
        if !flags.has(b'F') {
            text = self.definition(name);
            text.push(b'\n');
        }
        if flags.has(b'F') || !letters.is_empty() {
            text.extend([b"declare -f", &letters[..], b" ", name, b"\n"].concat());
        }
        text
    }
}

pub(super) fn declare_functions(shell: &mut Shell, flags: &Flags<'_>, names: Args<'_>) -> Run<u8> {
    if !names.is_empty() {
        return shell.for_each(names, |shell, name| declare_function(shell, flags, name));
    }
    let wanted = Attributes::lettered(&flags.on);
    let mut text = Vec::new();
    for (name, function) in shell.functions.iter() {
        if wanted.is_empty() || function.attributes.has(wanted) {
            text.extend(function.listing(name, flags));
        }
    }
    shell.print(text)
}

fn declare_function(shell: &mut Shell, flags: &Flags<'_>, name: &[u8]) -> Run<()> {
    let Some(function) = shell.functions.get(name) else { return Err(missing(shell, flags, name)) };
    if flags.has(b'p') {
        shell.print(function.listing(name, flags))?;
        return Ok(());
    }
    let on = Attributes::lettered(&flags.on);
    let off = Attributes::lettered(&flags.off);
    if on.is_empty() && off.is_empty() {
        let line = if !flags.has(b'F') {
            function.definition(name)
        } else if shell.has(Opt::EXTDEBUG) {
            format!("{} {} {}", name.as_bstr(), function.body.line, function.source.as_bstr())
                .into()
        } else {
            name.into()
        };
        return shell.print_line(line);
    }
    if function.attributes.has(Attributes::READONLY) && off.has(Attributes::READONLY) {
        return Err(shell.reject(name, "readonly function"));
    }
    if let Some(function) = Arc::make_mut(&mut shell.functions).get_mut(name) {
        function.attributes.set(on, true);
        function.attributes.set(off, false);
    }
    Ok(())
}

/// Reports that there is no such function, where bash does.
fn missing(shell: &Shell, flags: &Flags<'_>, name: &[u8]) -> Flow {
    if name.contains(&b'=') {
        shell.refuse(1, "cannot use `-f' to make functions")
    } else if flags.has(b'p') {
        shell.reject(name, "not found")
    } else if matches!(shell.builtin, "export" | "readonly") {
        shell.reject(name, "not a function")
    } else {
        Flow::Fail(1)
    }
}
