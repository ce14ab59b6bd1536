//! Text: its encoding, its line endings, and the formats and languages that can be told at a glance.

use bstr::ByteSlice;

use super::verdict::Verdict;

/// Lines longer than this are remarked on.
const LONG_LINE: usize = 300;

/// The name and the MIME charset of the encoding, and the characters.
fn decode(sample: &[u8], whole: bool) -> Option<(&'static str, &'static str, String)> {
    let wide = |encoding: &'static encoding_rs::Encoding| encoding.decode(sample).0.into_owned();
    let valid = match str::from_utf8(sample) {
        Err(error) if !whole && error.error_len().is_none() => {
            str::from_utf8(&sample[..error.valid_up_to()]).ok()
        }
        other => other.ok(),
    };
    let latin = || sample.iter().map(|&byte| char::from(byte)).collect();
    let (name, charset, text) = match (sample, valid) {
        ([0xff, 0xfe, ..], _) => {
            ("Unicode text, UTF-16, little-endian", "utf-16le", wide(encoding_rs::UTF_16LE))
        }
        ([0xfe, 0xff, ..], _) => {
            ("Unicode text, UTF-16, big-endian", "utf-16be", wide(encoding_rs::UTF_16BE))
        }
        (_, Some(text)) => match text.strip_prefix('\u{feff}') {
            Some(text) => ("Unicode text, UTF-8 (with BOM)", "utf-8", text.to_owned()),
            None if text.is_ascii() => ("ASCII", "us-ascii", text.to_owned()),
            None => ("Unicode text, UTF-8", "utf-8", text.to_owned()),
        },
        _ if sample.iter().any(|byte| (0x80..0xa0).contains(byte)) => {
            ("Non-ISO extended-ASCII", "unknown-8bit", latin())
        }
        _ => ("ISO-8859", "iso-8859-1", latin()),
    };
    let is_text = |byte: u8| !byte.is_ascii_control() || matches!(byte, 7..=13 | 0x1a | 0x1b);
    text.bytes().all(is_text).then_some((name, charset, text))
}

fn json(text: &str, whole: bool) -> Option<(&'static str, &'static str)> {
    let mut count = 0;
    text.trim_start().strip_prefix(['{', '['])?;
    for value in serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>() {
        match value {
            Ok(value) if value.is_object() || value.is_array() => count += 1,
            Err(error) if error.is_eof() && !whole => break,
            _ => return None,
        }
    }
    Some(match count {
        ..2 => ("JSON text data", "application/json"),
        _ => ("New Line Delimited JSON text data", "application/x-ndjson"),
    })
}

/// Whether the first records all have the same number of fields, which is at least two.
fn is_csv(text: &str) -> bool {
    let mut counts = Vec::new();
    let mut commas = 0;
    for byte in text.split('"').step_by(2).flat_map(str::bytes) {
        match byte {
            b',' => commas += 1,
            b'\n' if counts.len() < 10 => counts.push(std::mem::take(&mut commas)),
            _ => {}
        }
    }
    matches!(counts[..], [first, _, _, ..] if first > 0 && counts.iter().all(|&count| count == first))
}

/// A language's name, its MIME type, and whether it is a script.
fn language(text: &str) -> Option<(String, &'static str, bool)> {
    if let Some(command) = text.lines().next()?.strip_prefix("#!") {
        let command = command.trim().trim_start_matches("/usr/bin/env ");
        let program = command.split(' ').next()?.rsplit('/').next()?;
        let (name, mime) = match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        {
            "bash" => ("Bourne-Again shell", "text/x-shellscript"),
            "sh" => ("POSIX shell", "text/x-shellscript"),
            "python" => ("Python", "text/x-script.python"),
            "perl" => ("Perl", "text/x-perl"),
            "ruby" => ("Ruby", "text/x-ruby"),
            "node" => ("Node.js", "application/javascript"),
            "awk" => ("awk", "text/x-awk"),
            _ => return Some((format!("a {command} script"), "text/plain", true)),
        };
        return Some((format!("{name} script"), mime, true));
    }
    let start = text.trim_start().chars().take(1024).collect::<String>().to_ascii_lowercase();
    let any_line = |test: fn(&str) -> bool| text.lines().any(test);
    let is_python = |line: &str| {
        (line.trim_start().starts_with("def ") && line.ends_with(':'))
            || (line.starts_with("from ") && line.contains(" import "))
    };
    let (name, mime) =
        if start.starts_with("<svg") || (start.starts_with("<?xml") && start.contains("<svg")) {
            ("SVG Scalable Vector Graphics image", "image/svg+xml")
        } else if start.starts_with("<?xml") {
            ("XML 1.0 document", "text/xml")
        } else if start.starts_with("<!doctype html") || start.contains("<html") {
            ("HTML document", "text/html")
        } else if text.starts_with("diff ") {
            ("diff output", "text/x-diff")
        } else if text.starts_with("--- ") && any_line(|line| line.starts_with("@@ ")) {
            ("unified diff output", "text/x-diff")
        } else if text.starts_with("\"\"\"") || any_line(is_python) {
            return Some(("Python script".into(), "text/x-script.python", true));
        } else if any_line(|line| line.starts_with("#include") || line.starts_with("struct ")) {
            ("C source", "text/x-c")
        } else {
            return None;
        };
    Some((name.into(), mime, false))
}

fn remarks(text: &str) -> String {
    let mut remarks = Vec::new();
    let longest = text.split(['\n', '\r']).map(|line| line.chars().count()).max().unwrap_or(0);
    remarks.extend((longest > LONG_LINE).then(|| format!("very long lines ({longest})")));
    let count = |ending: &str| text.as_bytes().find_iter(ending).count();
    let both = count("\r\n");
    let endings = [("CRLF", both), ("CR", count("\r") - both), ("LF", count("\n") - both)];
    match &endings.iter().filter(|(_, count)| *count > 0).map(|(name, _)| *name).collect::<Vec<_>>()
        [..]
    {
        ["LF"] => {}
        [] => remarks.push("no line terminators".into()),
        names => remarks.push(format!("{} line terminators", names.join(", "))),
    }
    remarks.extend(text.contains('\x1b').then(|| "escape sequences".into()));
    remarks.extend(text.contains('\x08').then(|| "overstriking".into()));
    remarks.iter().flat_map(|remark| [", with ", remark]).collect()
}

pub(super) fn recognize(sample: &[u8], whole: bool) -> Option<Verdict> {
    let (encoding, charset, text) = decode(sample, whole)?;
    if let Some((name, mime)) =
        json(&text, whole).or_else(|| is_csv(&text).then_some(("CSV text", "text/csv")))
    {
        return Some(Verdict { description: name.into(), mime, charset });
    }
    let (lead, mime, script) = language(&text)
        .map_or((String::new(), "text/plain", false), |(name, mime, script)| {
            (name + ", ", mime, script)
        });
    let description = format!(
        "{lead}{encoding} text{}{}",
        if script { " executable" } else { "" },
        remarks(&text)
    );
    Some(Verdict { description, mime, charset })
}
