//! The languages and kinds of markup that can be told at a glance.

/// How a language's name and the text's encoding make a description.
#[derive(Clone, Copy)]
pub(super) enum Wording {
    /// `C source, ASCII text`
    Source,
    /// `Python script, ASCII text executable`
    Script,
    /// The name is all that is said.
    NameOnly,
}

pub(super) struct Language {
    pub name: String,
    pub mime: &'static str,
    pub wording: Wording,
}

fn language(name: impl Into<String>, mime: &'static str, wording: Wording) -> Language {
    Language { name: name.into(), mime, wording }
}

pub(super) fn recognize(text: &str) -> Option<Language> {
    if let Some(command) = text.lines().next()?.strip_prefix("#!") {
        return Some(script(command.trim()));
    }
    markup(text).or_else(|| patch(text)).or_else(|| source(text))
}

/// The language of a script whose first line names `command`.
fn script(command: &str) -> Language {
    const SHELL: &str = "text/x-shellscript";
    let by_env = command.strip_prefix("/usr/bin/env ");
    let command = by_env.unwrap_or(command);
    let path = command.split(' ').next().unwrap_or_default();
    let program = path.rsplit('/').next().unwrap_or_default();
    let (name, mime) = match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "bash" => ("Bourne-Again shell", SHELL),
        "sh" if by_env.is_none() => ("POSIX shell", SHELL),
        "zsh" => ("Paul Falstad's zsh", SHELL),
        "python" => ("Python", "text/x-script.python"),
        "ruby" => ("Ruby", "text/x-ruby"),
        "lua" => ("Lua", "text/x-lua"),
        "awk" => ("awk", "text/x-awk"),
        "gawk" => ("GNU awk", "text/x-gawk"),
        "perl" => return language("Perl script text executable", "text/x-perl", Wording::NameOnly),
        "node" => {
            return language(
                "Node.js script executable",
                "application/javascript",
                Wording::Source,
            );
        }
        _ => return language(format!("a {command} script"), "text/plain", Wording::Script),
    };
    language(format!("{name} script"), mime, Wording::Script)
}

fn markup(text: &str) -> Option<Language> {
    const HTML_TAGS: [&str; 5] = ["<!doctype html", "<html", "<head>", "<title>", "<a href="];
    let start = text.trim_start().chars().take(1024).collect::<String>().to_ascii_lowercase();
    let is_xml = start.starts_with("<?xml");
    if start.starts_with("<svg") || (is_xml && start.contains("<svg")) {
        let name = "SVG Scalable Vector Graphics image";
        return Some(language(name, "image/svg+xml", Wording::NameOnly));
    }
    if is_xml {
        let version = start.split(['"', '\'']).nth(1).filter(|version| version.len() == 3);
        let name = format!("XML {} document", version.unwrap_or("1.0"));
        return Some(language(name, "text/xml", Wording::Source));
    }
    let (name, mime) = if start.starts_with("<?php") {
        ("PHP script", "text/x-php")
    } else if HTML_TAGS.iter().any(|tag| start.contains(tag)) {
        ("HTML document", "text/html")
    } else if start.contains("\\documentclass") {
        ("LaTeX 2e document", "text/x-tex")
    } else if start.starts_with("@echo off") {
        ("DOS batch file", "text/x-msdos-batch")
    } else {
        return None;
    };
    Some(language(name, mime, Wording::Source))
}

fn patch(text: &str) -> Option<Language> {
    let is_from_diff = text.starts_with("diff ");
    let has_unified_hunk = text.contains("\n+++ ") && text.contains("\n@@ ");
    let name = if (is_from_diff || text.starts_with("--- ")) && has_unified_hunk {
        "unified diff output"
    } else if is_from_diff {
        "diff output"
    } else if text.starts_with("*** ") && text.contains("\n--- ") {
        "context diff output"
    } else {
        return None;
    };
    Some(language(name, "text/x-diff", Wording::Source))
}

fn source(text: &str) -> Option<Language> {
    let any_line = |test: fn(&str) -> bool| text.lines().any(test);
    if text.starts_with("\"\"\"") || any_line(is_python) {
        return Some(language("Python script", "text/x-script.python", Wording::Script));
    }
    let has_include = any_line(|line| line.starts_with("#include"));
    let (name, mime) = if has_include && any_line(is_cpp) {
        ("C++ source", "text/x-c++")
    } else if has_include || any_line(|line| line.starts_with("struct ")) {
        ("C source", "text/x-c")
    } else if any_line(is_java_import) {
        ("Java source", "text/x-java")
    } else if any_line(is_makefile) {
        ("makefile script", "text/x-makefile")
    } else {
        return None;
    };
    Some(language(name, mime, Wording::Source))
}

fn is_python(line: &str) -> bool {
    let opens_block = line.trim_start().starts_with("def ") || line.starts_with("class ");
    (opens_block && line.ends_with(':')) || (line.starts_with("from ") && line.contains(" import "))
}

fn is_cpp(line: &str) -> bool {
    ["using namespace ", "namespace ", "class ", "template"]
        .iter()
        .any(|word| line.starts_with(word))
}

fn is_java_import(line: &str) -> bool {
    line.starts_with("import ") && line.ends_with(';') && !line.contains(['"', '\''])
}

fn is_makefile(line: &str) -> bool {
    ["CFLAGS", "LDFLAGS", "all:", ".PRECIOUS"].iter().any(|word| line.starts_with(word))
}
