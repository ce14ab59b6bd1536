//! Rewrites a pattern of jq's engine, Oniguruma, where ours would read it differently.

/// What stands in a bracket for a class such as `[:alpha:]`. Our engine's own have only ASCII.
fn unicode_class(name: &str) -> Option<&'static str> {
    Some(match name {
        "alpha" => r"\p{Alphabetic}",
        "alnum" => r"\p{Alphabetic}\d",
        "digit" => r"\d",
        "lower" => r"\p{Lowercase}",
        "upper" => r"\p{Uppercase}",
        "space" => r"\s",
        "blank" => r"\p{Zs}\t",
        "word" => r"\w",
        "cntrl" => r"\p{Cc}",
        "graph" => r"[^\s\p{Cc}\p{Cn}]",
        "print" => r"[^\p{Cc}\p{Cn}]",
        _ => return None,
    })
}

/// Translates the class that `text` starts with, and returns the text after it.
fn named_class<'t>(text: &'t str, out: &mut String) -> &'t str {
    let Some((name, rest)) = text[2..].split_once(":]") else {
        out.push_str(r"\[");
        return &text[1..];
    };
    match unicode_class(name.trim_start_matches('^')) {
        Some(class) if name.starts_with('^') => out.push_str(&format!("[^{class}]")),
        Some(class) => out.push_str(class),
        None => out.push_str(&format!("[:{name}:]")),
    }
    rest
}

/// Translates the escape that `text` starts with, and returns the text after it.
fn escape<'t>(text: &'t str, out: &mut String) -> &'t str {
    let (escape, rest) = text.split_at(text.ceil_char_boundary(2));
    match escape {
        r"\Q" => {
            let (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&fancy_regex::escape(literal));
            return rest;
        }
        r"\<" | r"\>" | r"\h" | r"\H" => out.push_str(&escape[1..]),
        _ => out.push_str(escape),
    }
    rest
}

/// `$` also matches before a final newline. That takes a slower engine, so it is spelled out only
/// for a subject that `ends_line`.
pub(super) fn translate(pattern: &str, ends_line: bool) -> String {
    let widens_dollar = ends_line && !pattern.contains("(?m");
    let mut out = String::new();
    let mut rest = pattern;
    let mut in_bracket = false;
    while let Some(first) = rest.chars().next() {
        if first == '\\' {
            rest = escape(rest, &mut out);
            continue;
        }
        if in_bracket && rest.starts_with("[:") {
            rest = named_class(rest, &mut out);
            continue;
        }
        let (length, replacement) = match rest.as_bytes() {
            [b'[', ..] if in_bracket => (1, r"\["),
            // Our engine takes a pair of these as an operation on sets.
            [b'&', ..] if in_bracket => (1, r"\x26"),
            [b'~', ..] if in_bracket => (1, r"\x7e"),
            [b'[', b']', ..] => (2, r"[\]"),
            [b'[', b'^', b']', ..] => (3, r"[^\]"),
            [b'$', ..] if widens_dollar && !in_bracket => (1, r"(?=\n?\z)"),
            _ => (first.len_utf8(), &rest[..first.len_utf8()]),
        };
        in_bracket = first == '[' || (in_bracket && first != ']');
        out.push_str(replacement);
        rest = &rest[length..];
    }
    out
}
