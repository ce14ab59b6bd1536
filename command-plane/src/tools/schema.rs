//! What a tool's schema says of its flags.

use mirage_types::{Printable, Tool, ToolRule};
use serde_json::Value;

/// How far references and alternatives are followed. A schema may refer to itself.
const MAX_DEPTH: usize = 4;
const MAX_ALTERNATIVES: usize = 16;

/// A part of a schema.
#[derive(Clone, Copy)]
pub(super) struct Schema<'a> {
    root: &'a Value,
    own: &'a Value,
}

/// One of a tool's arguments.
pub(super) struct Flag<'a> {
    pub(super) name: &'a str,
    pub(super) schema: Schema<'a>,
    is_required: bool,
}

impl<'a> Schema<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, own: root }
    }

    fn part(self, own: &'a Value) -> Self {
        Self { root: self.root, own }
    }

    /// It, and all that it refers to or gives as alternatives.
    fn forms(self) -> Vec<&'a Value> {
        let mut forms = vec![self.own];
        let mut start = 0;
        for _ in 0..MAX_DEPTH {
            let mut next = Vec::new();
            for form in &forms[start..] {
                let pointer = form["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
                next.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
                for keyword in ["anyOf", "oneOf", "allOf"] {
                    next.extend(
                        form[keyword].as_array().into_iter().flatten().take(MAX_ALTERNATIVES),
                    );
                }
            }
            start = forms.len();
            forms.extend(next.into_iter().take(MAX_ALTERNATIVES * MAX_ALTERNATIVES));
        }
        forms
    }

    fn keyword(self, name: &str) -> Option<&'a Value> {
        self.forms().into_iter().find_map(|form| form.get(name))
    }

    /// The types that it allows, apart from null. It is empty if it does not say.
    pub(super) fn types(self) -> Vec<&'a str> {
        let mut types = Vec::new();
        for form in self.forms() {
            match &form["type"] {
                Value::Array(names) => types.extend(names.iter().filter_map(Value::as_str)),
                Value::String(name) => types.push(name),
                _ if form["enum"][0].is_string() || form["const"].is_string() => {
                    types.push("string")
                }
                _ => {}
            }
        }
        types.retain(|name| *name != "null");
        types.sort_unstable();
        types.dedup();
        types
    }

    /// The schema of a list's items.
    pub(super) fn items(self) -> Self {
        self.part(self.keyword("items").unwrap_or(&Value::Null))
    }

    /// The required ones first.
    pub(super) fn flags(self) -> Vec<Flag<'a>> {
        let required = self.keyword("required").and_then(Value::as_array);
        let mut flags = Vec::<Flag<'a>>::new();
        for form in self.forms() {
            for (name, schema) in form["properties"].as_object().into_iter().flatten() {
                let is_required = required.is_some_and(|names| names.iter().any(|it| it == name));
                flags.push(Flag { name, schema: self.part(schema), is_required });
            }
        }
        flags.sort_by_key(|flag| (!flag.is_required, flag.name));
        flags.dedup_by_key(|flag| flag.name);
        flags
    }

    /// Its values, in few words.
    fn shape(self, depth: usize) -> String {
        if let Some(choices) = self.keyword("enum").and_then(Value::as_array) {
            let spell = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
            return choices.iter().map(spell).collect::<Vec<_>>().join("|");
        }
        match self.types()[..] {
            _ if depth > MAX_DEPTH => "…".to_owned(),
            ["array"] => format!("[{}, …]", self.items().shape(depth + 1)),
            ["object"] if !self.flags().is_empty() => {
                let field = |flag: &Flag<'_>| {
                    let mark = if flag.is_required { "" } else { "?" };
                    format!("\"{}\"{mark}: {}", flag.name, flag.schema.shape(depth + 2))
                };
                format!("{{{}}}", self.flags().iter().map(field).collect::<Vec<_>>().join(", "))
            }
            [] => "JSON".to_owned(),
            ref types => types.join("|").to_uppercase(),
        }
    }
}

/// A server's text, with nothing in it that a terminal would act on.
fn printable(text: &str) -> String {
    text.lines()
        .map(|line| Printable(&line.replace('\t', " ")).to_string())
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn help(service: &str, tool: &Tool, schema: Schema<'_>) -> String {
    let name = &tool.name;
    let mut page =
        format!("Usage: {service} {name} [--FLAG VALUE]...\n   or: {service} {name} - < JSON\n");
    page += &format!("{}\n\n", tool.description.trim());
    for Flag { name, schema, is_required } in schema.flags() {
        page += &format!("  --{name} {}", schema.shape(0));
        if is_required {
            page += "  (required)";
        }
        if let Some(default) = schema.keyword("default") {
            page += &format!("  (default: {default})");
        }
        page.push('\n');
        let description = schema.keyword("description").and_then(Value::as_str).unwrap_or_default();
        page.extend(description.lines().map(|line| format!("      {line}\n")));
    }
    page += "\nA list is JSON, or its flag given once for each item. ";
    page += match tool.rule {
        ToolRule::Allow => "The call is made at once.",
        ToolRule::Stage => "The call is staged, and a sync sends it.",
        ToolRule::Deny => "The operator has denied this tool.",
    };
    printable(&page) + "\n"
}
