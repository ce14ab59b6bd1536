//! `@namespace`, and the full names that it gives to variables and functions.

use super::lexer::{KEYWORDS, Token};
use super::parser::{Parsed, Parser};
use super::{Builtin, is_variable_name};

/// What may stand before a name of the default namespace. A full name is kept without it.
pub(crate) const DEFAULT_PREFIX: &str = "awk::";

fn is_reserved(name: &str) -> bool {
    KEYWORDS.contains(&name) || Builtin::named(name).is_some_and(|builtin| !builtin.is_extension())
}

impl Parser<'_> {
    /// Starts the namespace `name`, which lasts until the next one or the end of its file.
    pub(super) fn enter_namespace(&mut self, name: String) -> Parsed<()> {
        if !is_variable_name(name.as_bytes()) || name.contains("::") {
            return Err(self.error(format!("namespace name `{name}' must be an identifier")));
        }
        if KEYWORDS.contains(&name.as_str()) || Builtin::named(&name).is_some() {
            return Err(self.error(format!("reserved identifier `{name}' cannot be a namespace")));
        }
        self.namespace = if name == "awk" { None } else { Some(name) };
        Ok(())
    }

    /// The name under which a global or a function is kept.
    pub(super) fn full_name(&self, name: &str) -> Parsed<String> {
        if let Some((namespace, last)) = name.split_once("::") {
            if is_reserved(namespace) || is_reserved(last) {
                return Err(self.error(format!("`{name}' has a reserved identifier in it")));
            }
            return Ok(name.strip_prefix(DEFAULT_PREFIX).unwrap_or(name).to_owned());
        }
        let is_all_capitals = name.bytes().all(|byte| byte.is_ascii_uppercase());
        Ok(match &self.namespace {
            Some(namespace) if !is_all_capitals => format!("{namespace}::{name}"),
            _ => name.to_owned(),
        })
    }

    /// Makes the next token a plain name, if the program has taken that name from a built-in function.
    pub(super) fn apply_shadowing(&mut self) {
        let Token::Builtin(builtin) = *self.peek() else { return };
        let name = builtin.name();
        if self.parameters.contains(name) {
            self.replace_token(Token::Name(name));
            return;
        }
        let Some(namespace) = &self.namespace else { return };
        if self.function_names.contains(&format!("{namespace}::{name}")) {
            self.replace_token(Token::Call(name));
        } else if builtin.is_extension() && *self.ahead(1) != Token::Word("(") {
            self.replace_token(Token::Name(name));
        }
    }

    /// Lets the next token declare a name that one of gawk's own functions has.
    pub(super) fn allow_extension_name(&mut self) {
        if let Token::Builtin(builtin) = *self.peek()
            && builtin.is_extension()
        {
            self.replace_token(Token::Name(builtin.name()));
        }
    }
}
