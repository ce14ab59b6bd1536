//! A tool's result as the bytes that go down a pipe.

use data_encoding::BASE64;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// MCP's `CallToolResult`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult<'a> {
    #[serde(default)]
    content: Vec<Value>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    #[serde(default)]
    pub(super) is_error: bool,
}

/// The bytes of a picture, a sound or a binary resource.
fn binary(block: &Value) -> Option<Vec<u8>> {
    let encoded = block["data"].as_str().or(block["resource"]["blob"].as_str())?;
    BASE64.decode(encoded.as_bytes()).ok()
}

fn text(block: &Value) -> String {
    let text = block["text"].as_str().or(block["resource"]["text"].as_str());
    if let Some(text) = text.or(block["uri"].as_str()) {
        return text.to_owned();
    }
    let kind = block["mimeType"].as_str().or(block["resource"]["mimeType"].as_str());
    format!("[{}, which --raw gives in base64]", kind.unwrap_or("data"))
}

impl ToolResult<'_> {
    /// Structured content as a line of JSON, a lone binary as its bytes, and else each block as text.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        if let Some(json) =
            self.structured_content.filter(|_| !self.is_error || self.content.is_empty())
        {
            return format!("{json}\n").into();
        }
        if let [only] = &self.content[..]
            && let Some(bytes) = binary(only)
        {
            return bytes;
        }
        let mut output = String::new();
        for text in self.content.iter().map(text).filter(|text| !text.is_empty()) {
            output += text.strip_suffix('\n').unwrap_or(&text);
            output.push('\n');
        }
        output.into()
    }
}
