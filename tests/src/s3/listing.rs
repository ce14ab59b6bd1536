//! `ListObjectsV2` for the in-process store.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use s3s::dto::{self, CommonPrefix, ListObjectsV2Input, ListObjectsV2Output};

use super::memory::Object;

pub(super) fn list(
    objects: &BTreeMap<String, Object>,
    input: ListObjectsV2Input,
) -> ListObjectsV2Output {
    let prefix = input.prefix.unwrap_or_default();
    let after = input.continuation_token.or(input.start_after).unwrap_or_default();
    let limit = input.max_keys.unwrap_or(1000).clamp(1, 1000) as usize;
    // Like S3, it writes a space as `+`.
    let encode = |name: &str| match input.encoding_type {
        Some(_) => utf8_percent_encode(name, NON_ALPHANUMERIC).to_string().replace("%20", "+"),
        None => name.to_owned(),
    };
    let mut contents = Vec::new();
    let mut folded = Vec::new();
    let mut token = None;
    let mut last = after.as_str();
    for (key, object) in objects.range(prefix.clone().max(after.clone())..) {
        let Some(rest) = key.strip_prefix(&prefix) else { break };
        let fold = input.delimiter.as_ref().and_then(|mark| Some(rest.find(mark)? + mark.len()));
        let name = fold.map_or(key.as_str(), |end| &key[..prefix.len() + end]);
        if name <= last {
            continue;
        }
        if contents.len() + folded.len() == limit {
            token = Some(last.to_owned());
            break;
        }
        last = name;
        match fold {
            Some(_) => folded.push(CommonPrefix { prefix: Some(encode(name)) }),
            None => contents.push(dto::Object {
                key: Some(encode(name)),
                size: Some(object.content.len() as i64),
                e_tag: Some(object.tag.clone()),
                last_modified: Some(object.modified.into()),
                ..Default::default()
            }),
        }
    }
    ListObjectsV2Output {
        is_truncated: Some(token.is_some()),
        next_continuation_token: token,
        contents: Some(contents),
        common_prefixes: Some(folded),
        encoding_type: input.encoding_type,
        ..Default::default()
    }
}
