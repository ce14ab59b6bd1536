//! `declare`, `local`, `export` and `readonly`.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, Flags, terminated};
use crate::state::{Flow, Function, Opt, Run, Shell};
use crate::syntax::{Printer, Reference, is_name, name_length};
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
    match undo {
        true => flags.off.extend((letter == b'x').then_some(letter)),
        false => flags.on.push(letter),
    }
    run(shell, Verb::Mark, &flags, names)
}

fn run(shell: &mut Shell, verb: Verb, flags: &Flags<'_>, names: Args<'_>) -> Run<u8> {
    if flags.last_of(b"fF").is_some() {
        return functions(shell, flags, names);
    }
    if names.is_empty() {
        return list(shell, verb, flags);
    }
    let status = shell.for_each(names, |shell, word| {
        let items = shell.array_argument.take();
        if flags.has(b'p') {
            return show(shell, verb, word);
        }
        if verb == Verb::Local && word == b"-" {
            let options = shell.options;
            Arc::make_mut(&mut shell.calls)
                .last_mut()
                .map(|call| call.options.get_or_insert(options));
            return Ok(());
        }
        let operand =
            split(shell, word).filter(|it| verb != Verb::Mark || it.place.len() == it.name.len());
        let operand = operand.ok_or_else(|| shell.not_an_identifier(word))?;
        if let (Verb::Mark, Some(value), None) = (verb, operand.value, &items) {
            shell.trace_assignment(&word[..word.len() - value.len()], value)?;
        }
        if flags.has(b'n') && items.is_none() {
            nameref(shell, flags, &operand)
        } else {
            variable(shell, verb, flags, &operand, items)
        }
    })?;
    if status == 0 { Ok(0) } else { Err(Flow::Fail(status)) }
}

fn split<'a>(shell: &Shell, word: &'a [u8]) -> Option<Operand<'a>> {
    let name = word[..name_length(word)].to_str().ok().filter(|name| !name.is_empty())?;
    let mut end = name.len();
    if word.get(end) == Some(&b'[') {
        end += shell.parser(word[end + 1..].to_vec().into()).subscript().ok()?.word.raw.len() + 2;
    }
    let (append, value) = match word.get(end..)? {
        [] => (false, None),
        [b'=', value @ ..] => (false, Some(value)),
        [b'+', b'=', value @ ..] => (true, Some(value)),
        _ => return None,
    };
    Some(Operand { name, place: &word[..end], append, value })
}

fn show(shell: &mut Shell, verb: Verb, word: &[u8]) -> Run<()> {
    let name = word.to_str().unwrap_or_default();
    let in_reach =
        |each: &&Variable| verb != Verb::Local || each.level == shell.variables.local_level();
    let variable = shell
        .variables
        .get(name)
        .filter(in_reach)
        .ok_or_else(|| shell.reject(word, "not found"))?;
    shell.print_line(shell.current(variable).declaration(name, double_quoted))
}

fn list(shell: &mut Shell, verb: Verb, flags: &Flags<'_>) -> Run<u8> {
    if verb == Verb::Declare && flags.on.is_empty() {
        return shell.print_everything();
    }
    let wanted = Attributes::lettered(&flags.on);
    let line = |name: &str| {
        let variable = shell.current(shell.variables.get(name)?);
        let listed = (verb != Verb::Local || variable.level == shell.variables.local_level())
            && (wanted == Attributes::default() || variable.has(wanted))
            && flags.last_of(b"aA").is_none_or(|kind| variable.letters().contains(&kind));
        let text = (listed && is_name(name.as_bytes()))
            .then(|| variable.declaration(name, double_quoted))?;
        match text.splitn_str(3, " ").last() {
            Some(rest) if verb == Verb::Mark && shell.has(Opt::POSIX) => {
                Some([shell.builtin.as_bytes(), rest].join(&b' '))
            }
            _ => Some(text),
        }
    };
    shell.print(terminated(shell.variables.names().iter().filter_map(|name| line(name))))
}

impl Shell {
    /// `set` with no arguments.
    pub(super) fn print_everything(&mut self) -> Run<u8> {
        let line = |name: &str| {
            let variable = self.current(self.variables.get(name)?);
            variable
                .is_set
                .then(|| [name.as_bytes(), b"=", &variable.shown(quoted_if_needed)].concat())
        };
        let functions = self
            .functions
            .iter()
            .filter(|_| !self.has(Opt::POSIX))
            .map(|(name, it)| it.definition(name));
        self.print(terminated(
            self.variables.names().iter().filter_map(|name| line(name)).chain(functions),
        ))
    }
}

impl Function {
    pub(super) fn definition(&self, name: &[u8]) -> Vec<u8> {
        Printer::render(|printer| printer.function(name, &self.body))
    }

    /// What a listing shows: its attributes, after its text if that is `wanted`.
    fn listing(&self, name: &[u8], wanted: bool) -> Vec<u8> {
        let letters: Vec<_> = self.attributes.letters().collect();
        let declaration = (!wanted || !letters.is_empty())
            .then(|| [b"declare -f", &letters[..], b" ", name].concat());
        terminated(wanted.then(|| self.definition(name)).into_iter().chain(declaration))
    }
}

fn functions(shell: &mut Shell, flags: &Flags<'_>, names: Args<'_>) -> Run<u8> {
    let on = Attributes::lettered(&flags.on);
    let off = Attributes::lettered(&flags.off);
    let with_text = !flags.has(b'F');
    let none = Attributes::default();
    if names.is_empty() {
        let listed =
            shell.functions.iter().filter(|(_, each)| on == none || each.attributes.has(on));
        return shell.print(
            listed.flat_map(|(name, each)| each.listing(name, with_text)).collect::<Vec<_>>(),
        );
    }
    let only_shows = flags.has(b'p') || (on == none && off == none);
    shell.for_each(names, |shell, name| match shell.functions.get(name) {
        None if name.contains(&b'=') => Err(shell.refuse(1, "cannot use `-f' to make functions")),
        None if flags.has(b'p') => Err(shell.reject(name, "not found")),
        None if matches!(shell.builtin, "export" | "readonly") => {
            Err(shell.reject(name, "not a function"))
        }
        None => Err(Flow::Fail(1)),
        Some(function) if flags.has(b'p') => {
            shell.print(function.listing(name, with_text)).map(drop)
        }
        Some(function) if only_shows && with_text => shell.print_line(function.definition(name)),
        Some(function) if only_shows && shell.has(Opt::EXTDEBUG) => shell.print_line(
            format!("{} {} {}", name.as_bstr(), function.body.line, function.source.as_bstr())
                .into(),
        ),
        Some(_) if only_shows => shell.print_line(name.into()),
        Some(function)
            if function.attributes.has(Attributes::READONLY) && off.has(Attributes::READONLY) =>
        {
            Err(shell.reject(name, "readonly function"))
        }
        Some(_) => {
            if let Some(function) = Arc::make_mut(&mut shell.functions).get_mut(name) {
                function.attributes.set(on, true);
                function.attributes.set(off, false);
            }
            Ok(())
        }
    })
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

fn nameref(shell: &mut Shell, flags: &Flags<'_>, operand: &Operand<'_>) -> Run<()> {
    let name = operand.name;
    let level = if flags.has(b'g') { 0 } else { shell.variables.local_level() };
    let old = shell.variables.at(name, level);
    if operand.place.len() > name.len() || old.is_some_and(Variable::is_array) {
        return Err(shell.reject(operand.place, "reference variable cannot be an array"));
    }
    if old.is_some_and(|old| old.has(Attributes::READONLY)) {
        return Err(shell.reject(name.as_bytes(), "readonly variable"));
    }
    let kept = old.and_then(Variable::text).filter(|_| operand.append || operand.value.is_none());
    let text = kept
        .or(operand.value)
        .map(|_| [kept.unwrap_or_default(), operand.value.unwrap_or_default()].concat());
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

fn variable(
    shell: &mut Shell,
    verb: Verb,
    flags: &Flags<'_>,
    operand: &Operand<'_>,
    items: Option<Vec<Item>>,
) -> Run<()> {
    let mut on = Attributes::lettered(&flags.on);
    let off = Attributes::lettered(&flags.off);
    let name = operand.name;
    let subscripted = operand.place.len() > operand.name.len();
    let lasting = on.has(Attributes::EXPORTED) || on.has(Attributes::READONLY);
    let innermost = shell.variables.level();
    if lasting
        && shell.variables.level_of(name) == innermost
        && shell.variables.kind(innermost) == Some(ScopeKind::Temporary)
    {
        shell.variables.keep(name);
    }
    let level = if verb == Verb::Mark {
        shell.variables.level_of(name)
    } else {
        introduce(shell, flags, name)?
    };
    let mut whole = Target { name: name.into(), key: None, level: Some(level) };
    match shell.variables.at(name, level) {
        Some(old) if old.has(Attributes::NAMEREF) && !off.has(Attributes::NAMEREF) => {
            whole = shell.target(&whole.name, None)?
        }
        None if verb == Verb::Mark && operand.value.is_none() && !lasting => return Ok(()),
        _ => {}
    }
    let kind = flags.last_of(b"aA").filter(|_| verb != Verb::Mark || operand.value.is_some());
    check_change(shell, &whole, flags, kind, operand.value.is_some())?;

    let readonly = on.has(Attributes::READONLY);
    on.set(Attributes::READONLY, false);
    let variable = shell.holder_mut(&whole);
    if kind.is_some() || subscripted {
        variable.make_array(kind == Some(b'A'));
    }
    if on.has(Attributes::CASES) {
        variable.attributes.set(Attributes::CASES, false);
    }
    if on.has(Attributes::LOWER) && on.has(Attributes::UPPER) {
        on.set(Attributes::CASES, false);
    }
    variable.attributes.set(on, true);
    variable.attributes.set(off, false);
    let takes_list = kind.is_some() || (variable.is_array() && verb != Verb::Mark && !subscripted);
    let result = match (items, operand.value) {
        (Some(_), _) if subscripted => {
            Err(shell.reject(operand.place, "cannot assign list to array member"))
        }
        (Some(items), _) => shell.assign_array(&whole, items, operand.append),
        (None, Some(text @ [b'(', .., b')'])) if takes_list => {
            let elements = shell
                .parser(text.to_vec().into())
                .whole_array()
                .map_err(|error| shell.misread(&error))?;
            let items =
                shell.nest(|shell| shell.expand_items(&elements, shell.is_associative(&whole)))?;
            shell.assign_array(&whole, items, operand.append)
        }
        (None, Some(text)) => {
            let key = match shell.reference(operand.place) {
                Some(Reference::Element(_, subscript)) => Some(shell.key(&whole, &subscript)?),
                _ if subscripted => shell.named_target(operand.place)?.key,
                _ => whole.key.clone(),
            };
            shell.assign(Target { key, ..whole.clone() }, text.into(), operand.append)
        }
        (None, None) => Ok(()),
    };
    if readonly {
        shell.holder_mut(&whole).attributes.set(Attributes::READONLY, true);
    }
    result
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
