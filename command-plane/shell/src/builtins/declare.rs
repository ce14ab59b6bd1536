//! `declare`, `local`, `export` and `readonly`.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, Flags, terminated};
use super::declare_function::declare_functions;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Reference, is_name, name_length};
use crate::variables::{
    Attributes, Item, ScopeKind, Target, Value, Variable, double_quoted, quoted_if_needed,
};

const LETTERS: &str = "+aAcfFgiIlnprtux";

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Declare,
    Local,
    /// `export` or `readonly`, which act on the variable that is visible.
    Mark,
}

/// One operand: `name[subscript]+=value`.
struct Operand<'a> {
    name: &'a str,
    /// The name with any subscript.
    place: &'a [u8],
    append: bool,
    value: Option<&'a [u8]>,
}

impl Operand<'_> {
    fn has_subscript(&self) -> bool {
        self.place.len() > self.name.len()
    }
}

pub(super) fn declare(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, LETTERS)?;
    run(shell, Verb::Declare, &flags, names)
}

pub(super) fn local(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, LETTERS)?;
    if shell.variables.local_level() == 0 {
        return Err(shell.refuse(1, "can only be used in a function"));
    }
    run(shell, Verb::Local, &flags, names)
}

pub(super) fn export(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    mark(shell, args, b'x')
}

pub(super) fn readonly(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    mark(shell, args, b'r')
}

fn mark(shell: &mut Shell, args: Args<'_>, letter: u8) -> Run<u8> {
    let (mut flags, names) = shell.flags(args, "aAfnp")?;
    let undo = flags.has(b'n') && !names.is_empty();
    flags.on.retain(|each| !b"np".contains(each));
    if !undo {
        flags.on.push(letter);
    } else if letter == b'x' {
        // `readonly -n` is accepted, but nothing undoes `readonly`.
        flags.off.push(letter);
    }
    run(shell, Verb::Mark, &flags, names)
}

fn run(shell: &mut Shell, verb: Verb, flags: &Flags<'_>, names: Args<'_>) -> Run<u8> {
    if flags.has(b'f') || flags.has(b'F') {
        return declare_functions(shell, flags, names);
    }
    if names.is_empty() {
        return list(shell, verb, flags);
    }
    let status = shell.for_each(names, |shell, word| declare_operand(shell, verb, flags, word))?;
    if status == 0 { Ok(0) } else { Err(Flow::Fail(status)) }
}

fn declare_operand(shell: &mut Shell, verb: Verb, flags: &Flags<'_>, word: &[u8]) -> Run<()> {
    let items = shell.array_argument.take();
    if flags.has(b'p') {
        return show(shell, verb, word);
    }
    if verb == Verb::Local && word == b"-" {
        if let Some(call) = Arc::make_mut(&mut shell.calls).last_mut() {
            call.options.get_or_insert(shell.options);
        }
        return Ok(());
    }
    let operand = match split(shell, word) {
        Some(operand) if verb != Verb::Mark || !operand.has_subscript() => operand,
        _ => return Err(shell.not_an_identifier(word)),
    };
    if verb == Verb::Mark
        && items.is_none()
        && let Some(value) = operand.value
    {
        shell.trace_assignment(&word[..word.len() - value.len()], value)?;
    }
    if flags.has(b'n') && items.is_none() {
        declare_nameref(shell, flags, &operand)
    } else {
        declare_variable(shell, verb, flags, &operand, items)
    }
}

fn split<'a>(shell: &Shell, word: &'a [u8]) -> Option<Operand<'a>> {
    let name = word[..name_length(word)].to_str().ok().filter(|name| !name.is_empty())?;
    let mut end = name.len();
    if word.get(end) == Some(&b'[') {
        let subscript = shell.parser(word[end + 1..].to_vec().into()).subscript().ok()?;
        end += subscript.word.raw.len() + "[]".len();
    }
    let (append, value) = match word.get(end..)? {
        [] => (false, None),
        [b'=', value @ ..] => (false, Some(value)),
        [b'+', b'=', value @ ..] => (true, Some(value)),
        _ => return None,
    };
    Some(Operand { name, place: &word[..end], append, value })
}

/// `local` shows only the running function's own variables.
fn is_in_scope(shell: &Shell, verb: Verb, variable: &Variable) -> bool {
    verb != Verb::Local || variable.level == shell.variables.local_level()
}

fn show(shell: &mut Shell, verb: Verb, word: &[u8]) -> Run<()> {
    let name = word.to_str().unwrap_or_default();
    match shell.variables.get(name) {
        Some(variable) if is_in_scope(shell, verb, variable) => {
            shell.print_line(shell.current(variable).declaration(name, double_quoted))
        }
        _ => Err(shell.reject(word, "not found")),
    }
}

fn list(shell: &mut Shell, verb: Verb, flags: &Flags<'_>) -> Run<u8> {
    if verb == Verb::Declare && flags.on.is_empty() {
        return shell.print_everything();
    }
    let wanted = Attributes::lettered(&flags.on);
    let mut lines = Vec::new();
    for name in shell.variables.names() {
        let Some(variable) = shell.variables.get(&name) else { continue };
        let variable = shell.current(variable);
        let is_listed = is_in_scope(shell, verb, &variable)
            && (wanted.is_empty() || variable.has(wanted))
            && flags.last_of(b"aA").is_none_or(|kind| variable.letters().contains(&kind))
            && is_name(name.as_bytes());
        if !is_listed {
            continue;
        }
        let mut line = variable.declaration(&name, double_quoted);
        if verb == Verb::Mark && shell.has(Opt::POSIX) {
            // POSIX has `export name=value` in place of `declare -x name=value`.
            let assignment = line.splitn_str(3, " ").last().unwrap_or_default();
            line = [shell.builtin.as_bytes(), assignment].join(&b' ');
        }
        lines.push(line);
    }
    shell.print(terminated(lines))
}

impl Shell {
    /// `set` with no arguments.
    pub(super) fn print_everything(&mut self) -> Run<u8> {
        let mut lines = Vec::new();
        for name in self.variables.names() {
            let Some(variable) = self.variables.get(&name) else { continue };
            let variable = self.current(variable);
            if variable.is_set {
                lines.push([name.as_bytes(), b"=", &variable.shown(quoted_if_needed)].concat());
            }
        }
        if !self.has(Opt::POSIX) {
            lines.extend(self.functions.iter().map(|(name, function)| function.definition(name)));
        }
        self.print(terminated(lines))
    }
}

/// Declares `name` in the scope that the flags ask for, and gives its level.
fn introduce(shell: &mut Shell, flags: &Flags<'_>, name: &str) -> Run<usize> {
    let level = if flags.has(b'g') { 0 } else { shell.variables.local_level() };
    let innermost = shell.variables.level_of(name);
    if level > 0
        && innermost > level
        && shell.variables.kind(innermost) == Some(ScopeKind::Evaluation)
    {
        shell.variables.entry(name, innermost).is_local = true;
        return Ok(innermost);
    }
    if level > 0 && shell.variables.at(name, level).is_none() {
        let mut local = Variable::default();
        if let Some(outer) = shell.variables.get(name) {
            if outer.level == 0 && outer.has(Attributes::READONLY) {
                return Err(shell.reject(name.as_bytes(), "readonly variable"));
            }
            if flags.has(b'I')
                || shell.has(Opt::LOCALVAR_INHERIT)
                || shell.variables.is_temporary(outer.level)
            {
                local = outer.clone();
            }
            local.attributes.set(Attributes::EXPORTED, outer.has(Attributes::EXPORTED));
            local.inherit_behaviour(outer);
        }
        // The assignment in front of the call becomes the local.
        if innermost + 1 == level && shell.variables.kind(innermost) == Some(ScopeKind::Temporary) {
            shell.variables.remove(name, innermost);
        }
        local.is_local = true;
        shell.variables.put(name, level, local);
        shell.changed(name);
    }
    Ok(level)
}

fn declare_nameref(shell: &mut Shell, flags: &Flags<'_>, operand: &Operand<'_>) -> Run<()> {
    let name = operand.name;
    let level = if flags.has(b'g') { 0 } else { shell.variables.local_level() };
    let old = shell.variables.at(name, level);
    if operand.has_subscript() || old.is_some_and(Variable::is_array) {
        return Err(shell.reject(operand.place, "reference variable cannot be an array"));
    }
    if old.is_some_and(|old| old.has(Attributes::READONLY)) {
        return Err(shell.reject(name.as_bytes(), "readonly variable"));
    }
    let text = match (old.and_then(Variable::text), operand.value) {
        (Some(old), Some(more)) if operand.append => Some([old, more].concat()),
        (_, Some(text)) | (Some(text), None) => Some(text.to_vec()),
        (None, None) => None,
    };
    if let Some(text) = &text {
        shell.check_nameref(text)?;
        if &text[..name_length(text)] == name.as_bytes() {
            if level == 0 {
                return Err(shell.reject(text, "nameref variable self references not allowed"));
            }
            shell.complain(format_args!("warning: {name}: circular name reference"));
        }
    }
    introduce(shell, flags, name)?;
    let variable = shell.variables.entry(name, level);
    variable.attributes.set(Attributes::INTEGER, false);
    variable.attributes.set(Attributes::lettered(&flags.on), true);
    variable.attributes.set(Attributes::lettered(&flags.off), false);
    if let Some(text) = text {
        variable.value = Value::Text(text);
        variable.is_set = true;
    }
    Ok(())
}

fn declare_variable(
    shell: &mut Shell,
    verb: Verb,
    flags: &Flags<'_>,
    operand: &Operand<'_>,
    items: Option<Vec<Item>>,
) -> Run<()> {
    let on = Attributes::lettered(&flags.on);
    let off = Attributes::lettered(&flags.off);
    let name = operand.name;
    let assigns = operand.value.is_some();
    // Exporting an assignment in front of the command, or making it read-only, makes it outlast it.
    let is_lasting = on.has(Attributes::EXPORTED) || on.has(Attributes::READONLY);
    let innermost = shell.variables.level();
    if is_lasting
        && shell.variables.level_of(name) == innermost
        && shell.variables.kind(innermost) == Some(ScopeKind::Temporary)
    {
        shell.variables.keep(name);
    }
    let level = match verb {
        Verb::Mark => shell.variables.level_of(name),
        Verb::Declare | Verb::Local => introduce(shell, flags, name)?,
    };
    let mut whole = Target { name: name.into(), key: None, level: Some(level) };
    match shell.variables.at(name, level) {
        Some(old) if old.has(Attributes::NAMEREF) && !off.has(Attributes::NAMEREF) => {
            whole = shell.target(&whole.name, None)?
        }
        None if verb == Verb::Mark && !assigns && !is_lasting => return Ok(()),
        _ => {}
    }
    let array_kind = if verb == Verb::Mark && !assigns { None } else { flags.last_of(b"aA") };
    check_change(shell, &whole, flags, array_kind, assigns)?;

    let variable = shell.holder_mut(&whole);
    if array_kind.is_some() || operand.has_subscript() {
        variable.make_array(array_kind == Some(b'A'));
    }
    change_attributes(variable, on, off);
    let takes_list = array_kind.is_some()
        || (variable.is_array() && verb != Verb::Mark && !operand.has_subscript());
    let result = match (items, operand.value) {
        (Some(_), _) if operand.has_subscript() => {
            Err(shell.reject(operand.place, "cannot assign list to array member"))
        }
        (Some(items), _) => shell.assign_array(&whole, items, operand.append),
        (None, Some(text @ [b'(', .., b')'])) if takes_list => {
            let items = parse_list(shell, &whole, text)?;
            shell.assign_array(&whole, items, operand.append)
        }
        (None, Some(text)) => {
            let key = match shell.reference(operand.place) {
                Some(Reference::Element(_, subscript)) => Some(shell.key(&whole, &subscript)?),
                _ if operand.has_subscript() => shell.named_target(operand.place)?.key,
                _ => whole.key.clone(),
            };
            shell.assign(Target { key, ..whole.clone() }, text.into(), operand.append)
        }
        (None, None) => Ok(()),
    };
    if on.has(Attributes::READONLY) {
        shell.holder_mut(&whole).attributes.set(Attributes::READONLY, true);
    }
    result
}

/// Sets and clears attributes, apart from read-only, which must wait until the value has been assigned.
fn change_attributes(variable: &mut Variable, mut on: Attributes, off: Attributes) {
    on.set(Attributes::READONLY, false);
    if on.has(Attributes::CASES) {
        variable.attributes.set(Attributes::CASES, false);
    }
    if on.has(Attributes::LOWER) && on.has(Attributes::UPPER) {
        on.set(Attributes::CASES, false);
    }
    variable.attributes.set(on, true);
    variable.attributes.set(off, false);
}

/// The elements of a `(…)` that came as text, as in `declare -a 'name=(…)'`.
fn parse_list(shell: &mut Shell, array: &Target, text: &[u8]) -> Run<Vec<Item>> {
    let parsed = shell.parser(text.to_vec().into()).whole_array();
    let elements = parsed.map_err(|error| shell.misread(&error))?;
    shell.nest(|shell| shell.expand_items(&elements, shell.is_associative(array)))
}

fn check_change(
    shell: &Shell,
    target: &Target,
    flags: &Flags<'_>,
    kind: Option<u8>,
    assigns: bool,
) -> Run<()> {
    let Some(old) = shell.holder(target) else { return Ok(()) };
    let problem = match (old.letters().first(), kind) {
        _ if old.has(Attributes::READONLY) && (assigns || flags.off.contains(&b'r')) => {
            "readonly variable"
        }
        (Some(letter @ (b'a' | b'A')), _) if flags.off.contains(letter) => {
            "cannot destroy array variables in this way"
        }
        (Some(b'a'), Some(b'A')) => "cannot convert indexed to associative array",
        (Some(b'A'), Some(b'a')) => "cannot convert associative to indexed array",
        _ => return Ok(()),
    };
    Err(shell.reject(target.name.as_bytes(), problem))
}
