//! Whether a script can see its arguments, judged from its text alone.
//!
//! A caller refuses a script that cannot, so every doubt counts as a use.

use bstr::ByteSlice;

use super::parser::parser_for_checking;
use super::{Action, Command, Condition, Form, List, Part, Simple, Word, with_stack};

/// The builtins that read the arguments, or that run other text with them in reach.
const BUILTINS: [&str; 9] =
    [".", "alias", "builtin", "command", "eval", "getopts", "shift", "source", "trap"];

/// Whether a script may use `$1` and the like. One that does not parse may.
pub fn may_use_arguments(script: &[u8]) -> bool {
    let mut parser = parser_for_checking(script);
    loop {
        match parser.next_line() {
            Ok(Some(list)) if !in_list(&list) => {}
            Ok(None) => return false,
            Ok(Some(_)) | Err(_) => return true,
        }
    }
}

fn in_list(list: &List) -> bool {
    for chain in list.iter() {
        let later = chain.rest.iter().map(|(_, pipeline)| pipeline);
        for pipeline in std::iter::once(&chain.first).chain(later) {
            if pipeline.commands.iter().any(|command| with_stack(|| in_command(command))) {
                return true;
            }
        }
    }
    false
}

fn in_command(command: &Command) -> bool {
    in_form(&command.form)
        || command.redirects.iter().any(|redirect| in_redirection(&redirect.action))
}

fn in_form(form: &Form) -> bool {
    match form {
        Form::Simple(simple) => in_simple(simple),
        Form::Group(list) | Form::Subshell(list) => in_list(list),
        Form::If { branches, otherwise } => {
            branches.iter().any(|(condition, body)| in_list(condition) || in_list(body))
                || otherwise.as_ref().is_some_and(in_list)
        }
        Form::While { condition, body, .. } => in_list(condition) || in_list(body),
        Form::For { words: None, .. } => true,
        Form::For { words: Some(words), body, .. } => words.iter().any(in_word) || in_list(body),
        Form::ArithmeticFor { clauses, body } => {
            clauses.iter().any(|clause| in_command(clause)) || in_list(body)
        }
        Form::Case { subject, arms } => {
            in_word(subject)
                || arms.iter().any(|arm| arm.patterns.iter().any(in_word) || in_list(&arm.body))
        }
        Form::Arithmetic(expression) => in_word(&expression.word),
        Form::Condition(condition) => in_condition(condition),
        // A function has arguments of its own.
        Form::Function { .. } => false,
    }
}

fn in_simple(simple: &Simple) -> bool {
    if simple.assignments.iter().any(|assignment| in_text(&assignment.raw)) {
        return true;
    }
    let Some(first) = simple.words.first() else { return false };
    // A name that is expanded may turn out to be any builtin.
    let Some(name) = first.literal() else { return true };
    BUILTINS.iter().any(|builtin| builtin.as_bytes() == name) || simple.words.iter().any(in_word)
}

fn in_condition(condition: &Condition) -> bool {
    match condition {
        Condition::Any(parts)
        | Condition::All(parts)
        | Condition::Not(parts)
        | Condition::Group(parts) => parts.iter().any(|part| with_stack(|| in_condition(part))),
        // `-v 1` asks whether there is an argument.
        Condition::Unary(operator, word) => *operator == b'v' || in_word(word),
        Condition::Binary(words, _) => words.iter().any(in_word),
    }
}

fn in_redirection(action: &Action) -> bool {
    match action {
        Action::Open(_, word)
        | Action::Duplicate { source: word, .. }
        | Action::HereString(word) => in_word(word),
        Action::HereDocument(document) => {
            !document.quoted && document.body.get().is_none_or(|body| in_text(body))
        }
    }
}

fn in_word(word: &Word) -> bool {
    word.parts.iter().any(|part| in_part(part, word))
}

fn in_part(part: &Part, word: &Word) -> bool {
    match part {
        Part::Literal(_) | Part::Quoted(_) | Part::Tilde(_) => false,
        Part::Double(parts) => parts.iter().any(|part| with_stack(|| in_part(part, word))),
        Part::Command(list) => in_list(list),
        Part::Process { body, .. } => in_list(body),
        _ => word.raw.is_empty() || in_text(&word.raw),
    }
}

/// Judges text that is not parsed, or not looked into, and so may hold any expansion or command.
fn in_text(text: &[u8]) -> bool {
    let runs_commands = text.contains(&b'`') || text.contains_str("$(") || text.contains_str("<(");
    let expands_again = text.contains_str("${!") || text.contains_str("@P}");
    let names_an_argument = text.split_str("$").skip(1).any(|after| {
        let name = after.strip_prefix(b"{").unwrap_or(after);
        matches!(name.first(), Some(b'0'..=b'9' | b'@' | b'*' | b'#'))
    });
    runs_commands || expands_again || names_an_argument
}
