//! What a file would lose if it were read as values and written again, as `yq -i` does.
//!
//! A jq value has no place for a comment, an anchor, a tag or a key that is no string. Layout, such as
//! indentation and the kind of quotes, means nothing to a reader of YAML and does not count as a loss.

use std::collections::HashSet;

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};

use super::reader::resolve_exactly;
use super::writer::{has_old_meaning, write};

/// The types that a value still has without its tag. `!!float 1` would become an integer.
const IMPLIED_TYPES: [&str; 6] = ["str", "int", "bool", "null", "seq", "map"];

/// A collection whose end has not been read yet.
enum Collection {
    Sequence,
    Mapping { keys: HashSet<String>, expects_key: bool },
}

fn lost_tag(tag: &Tag) -> Option<String> {
    if !tag.is_yaml_core_schema() {
        return Some(format!("lose the tag {}{}", tag.handle, tag.suffix));
    }
    if !IMPLIED_TYPES.contains(&tag.suffix.as_str()) {
        return Some(format!("lose the tag !!{}", tag.suffix));
    }
    None
}

/// How a scalar without quotes would change, if another program could tell.
fn changed_scalar(text: &str, is_key: bool) -> Option<String> {
    let Some(value) = resolve_exactly(text) else {
        return has_old_meaning(text).then(|| format!("put quotes around {text}"));
    };
    if is_key {
        return Some(format!("make the key {text} a string"));
    }
    value.number()?;
    let mut written = Vec::new();
    write(&mut written, &value, false).ok()?;
    let written = String::from_utf8_lossy(&written);
    (written != text).then(|| format!("change {text} to {written}"))
}

/// What the node that starts with `event` would lose. It is noted in the collection `around` it.
fn loss_of_node(event: &Event<'_>, around: Option<&mut Collection>) -> Option<String> {
    let (Event::Scalar(.., anchor, tag)
    | Event::SequenceStart(anchor, .., tag)
    | Event::MappingStart(anchor, .., tag)) = event
    else {
        return None;
    };
    if let Some(loss) = tag.as_deref().and_then(lost_tag) {
        return Some(loss);
    }
    if *anchor > 0 {
        return Some("lose the anchor".to_owned());
    }
    let mut is_key = false;
    if let Some(Collection::Mapping { keys, expects_key }) = around {
        is_key = *expects_key;
        *expects_key = !is_key;
        if is_key {
            let Event::Scalar(key, ..) = event else {
                return Some("make a string of the key".to_owned());
            };
            if key == "<<" {
                return Some("lose the key <<".to_owned());
            }
            if !keys.insert(key.to_string()) {
                return Some(format!("lose a value of the repeated key {}", key.escape_debug()));
            }
        }
    }
    let Event::Scalar(text, style, ..) = event else { return None };
    let is_typed = match tag {
        Some(tag) => tag.suffix != "str",
        None => *style == ScalarStyle::Plain,
    };
    if is_typed { changed_scalar(text, is_key) } else { None }
}

/// The first loss, in words that follow "would". Text that is no YAML is left to the reader to report.
pub(crate) fn first_loss(text: &str) -> Option<String> {
    let mut open = Vec::new();
    let mut hashes_in_scalars = 0;
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.ok()?;
        if let Some(loss) = loss_of_node(&event, open.last_mut()) {
            return Some(format!("{loss} on line {}", span.start.line()));
        }
        match event {
            Event::Scalar(scalar, ..) => hashes_in_scalars += scalar.matches('#').count(),
            Event::SequenceStart(..) => open.push(Collection::Sequence),
            Event::MappingStart(..) => {
                open.push(Collection::Mapping { keys: HashSet::new(), expects_key: true });
            }
            Event::SequenceEnd | Event::MappingEnd => drop(open.pop()),
            _ => {}
        }
    }
    // The parser skips comments, so they show only as a `#` that no scalar has.
    (text.matches('#').count() > hashes_in_scalars).then(|| "lose its comments".to_owned())
}
