//! Hiding what looks like a secret in a script's text.
//!
//! The text is scanned, not parsed, since it may be cut short and commands nest in strings.

const MASK: &str = "***";

/// Parts of the names of variables and flags that hold secrets.
const SECRET_NAMES: [&str; 6] = ["token", "secret", "passw", "key", "auth", "credential"];

/// How Mirage's tokens and JWTs start.
const SECRET_STARTS: [&str; 2] = ["mrg_", "eyJ"];

/// The command that the scan is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Export,
    Fetch,
    Other,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn length_of(text: &str, is_part: impl Fn(char) -> bool) -> usize {
    text.find(|c| !is_part(c)).unwrap_or(text.len())
}

/// The length of the shell word that `text` starts with.
fn argument(text: &str) -> usize {
    let mut quote = None;
    let mut escaped = false;
    for (index, c) in text.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, _) if c.is_whitespace() || ";|&<>)".contains(c) => return index,
            _ => {}
        }
    }
    text.len()
}

/// Whether a flag of `curl` or `wget` takes a header, a cookie or a login.
fn takes_secret(flag: &str) -> bool {
    match flag.strip_prefix("--") {
        Some(long) => ["header", "user", "cookie", "bearer", "password"]
            .iter()
            .any(|name| long.ends_with(name)),
        None => flag.starts_with('-') && flag.ends_with(['H', 'u', 'b']),
    }
}

/// A URL from its `://` on, without its login and its query.
fn push_url(url: &str, shown: &mut String) {
    let (place, query) = url.split_once('?').map_or((url, false), |(place, _)| (place, true));
    let host = place.get(3..).unwrap_or_default();
    match host[..length_of(host, |c| c != '/')].rfind('@') {
        Some(at) => shown.extend(["://", MASK, &host[at..]]),
        None => shown.push_str(place),
    }
    if query {
        shown.extend(["?", MASK]);
    }
}

/// Where the secret lies in what follows a word: the bytes before it, and its own.
fn secret_after(word: &str, rest: &str, within: Within) -> Option<(usize, usize)> {
    let is_named = || SECRET_NAMES.iter().any(|name| word.to_ascii_lowercase().contains(name));
    let is_flag = within == Within::Fetch && takes_secret(word);
    let gap = length_of(rest, |c| c == ' ' || c == '\t');
    let (start, length) = match rest.strip_prefix('=') {
        Some(value) if within == Within::Export || is_flag || is_named() => (1, argument(value)),
        None if is_flag => (gap, argument(&rest[gap..])),
        // A field of JSON or YAML. Names with `key` or `auth` in them are too often something else.
        None if is_named() && !word.contains("key") && !word.contains("auth") => {
            let key_end = length_of(rest, |c| "\\\"".contains(c));
            let value = rest[key_end..].strip_prefix(':')?.trim_start_matches([' ', '\\', '"']);
            (
                rest.len() - value.len(),
                length_of(value, |c| !c.is_whitespace() && !"\\\"';|&<>)".contains(c)),
            )
        }
        None if word == "Bearer" && gap > 0 => {
            (gap, length_of(&rest[gap..], |c| is_word(c) || ".~+/=".contains(c)))
        }
        _ => return None,
    };
    // A substitution is a command that ran, and what it gives is not in the text.
    let value = &rest[start..start + length];
    (length > 0 && !value.contains("$(") && !value.contains('`')).then_some((start, length))
}

/// A script without the values of exported variables, headers and logins, or the queries of URLs.
pub(super) fn mask(script: &str) -> String {
    let mut shown = String::new();
    let mut rest = script;
    let mut within = Within::Other;
    while let Some(first) = rest.chars().next() {
        let (word, after) = rest.split_at(length_of(rest, is_word));
        let taken = if rest.starts_with("://") {
            let length = length_of(rest, |c| !c.is_whitespace() && !"\"'`(;|<>".contains(c));
            push_url(&rest[..length], &mut shown);
            length
        } else if word.is_empty() {
            let is_continued = first == '\n' && shown.ends_with('\\');
            if "\n;|&".contains(first) && !is_continued {
                within = Within::Other;
            }
            shown.push(first);
            first.len_utf8()
        } else if word.len() > 16 && SECRET_STARTS.iter().any(|start| word.starts_with(start)) {
            shown.push_str(MASK);
            length_of(rest, |c| is_word(c) || c == '.')
        } else if let Some((start, length)) = secret_after(word, after, within) {
            shown.extend([word, &after[..start], MASK]);
            word.len() + start + length
        } else {
            within = match word {
                "export" | "env" | "declare" | "typeset" => Within::Export,
                "curl" | "wget" => Within::Fetch,
                _ => within,
            };
            shown.push_str(word);
            word.len()
        };
        rest = &rest[taken..];
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for (script, shown) in [
            ("export A=1 B='x y'; C=3", "export A=*** B=***; C=3"),
            ("export A=\"cut short", "export A=***"),
            ("api_key=abc ./run --token=d", "api_key=*** ./run --token=***"),
            ("curl -sH 'X-Id: a; b' \\\n -u me:pw x", "curl -sH *** \\\n -u *** x"),
            ("sh -c \"wget --header='A: b' x\"", "sh -c \"wget --header=*** x\""),
            ("cat 'https://me:pw@h/a@b?X-Sig=1&c=2' é", "cat 'https://***@h/a@b?***' é"),
            (
                r#"echo '{"password": "a1"}' db_secret: b;ls"#,
                r#"echo '{"password": "***"}' db_secret: ***;ls"#,
            ),
            ("echo 'Bearer a.b' mrg_0123456789abcdef", "echo 'Bearer ***' ***"),
        ] {
            assert_eq!(mask(script), shown);
        }
    }

    #[test]
    fn the_rest_is_left_alone() {
        for script in ["grep -H a b | sort -u c", "export A=$(rm -r /x)", "x=1; ls ?://", ""] {
            assert_eq!(mask(script), script);
        }
    }
}
