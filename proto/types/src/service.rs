//! MCP servers that a workspace's scripts use as commands.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Errno, Printable, Result, SecretSource,
    extension::{check_shared, is_variable, is_word, require},
};

/// The directory in which staged calls wait for a sync, each as a file.
pub const CALLS: &str = "/.calls";

/// What the source of a mount of a service's resources starts with.
pub const RESOURCES_SCHEME: &str = "mcp://";

const MAX_NAME: usize = 64;
const MAX_SUMMARY: usize = 160;
const MAX_RULES: usize = 1000;

/// What becomes of a call to a tool, from the least strict to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolRule {
    /// It is made at once.
    Allow,
    /// It waits for a sync.
    Stage,
    /// It is refused.
    Deny,
}

impl fmt::Display for ToolRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "at once",
            Self::Stage => "staged",
            Self::Deny => "denied",
        })
    }
}

/// How the data plane reaches an MCP server. It says where secrets are, and never holds one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// For streamable HTTP: its URL.
    pub url: Option<String>,
    /// For standard input and output: the program and its arguments.
    pub program: Vec<String>,
    /// The program's working directory, if not the data plane's.
    pub directory: Option<String>,
    /// The program's variables, or the requests' headers. None is a secret.
    pub env: BTreeMap<String, String>,
    /// More of those, whose values are secrets.
    pub secrets: BTreeMap<String, SecretSource>,
    /// A bearer token.
    pub token: Option<SecretSource>,
    /// In place of that: a file from `mirage service login`, which the data plane keeps fresh.
    pub oauth_file: Option<String>,
}

/// An MCP server as a command of a workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    /// What scripts call it.
    pub name: String,
    /// One line, for `help` and for models.
    pub description: String,
    /// How to reach it. Only the operator says, and is told.
    pub server: Option<McpServer>,
    /// In place of that, of the rules and of the timeout: a service in the data plane's configuration.
    pub connection: Option<String>,
    /// Rules by a tool's name, in which one `*` stands for any text.
    pub tools: BTreeMap<String, ToolRule>,
    /// The longest that a call may take, if not a minute.
    pub timeout: Option<Duration>,
}

/// One of a service's tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tool {
    /// The server's name for it.
    pub name: String,
    /// What the server says of it.
    pub description: String,
    /// The JSON Schema of its arguments, as JSON.
    pub input_schema: String,
    /// What becomes of a call to it.
    pub rule: ToolRule,
}

/// What has become of a call to a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Called {
    /// It was made. This is MCP's `CallToolResult`, as JSON, which may say that the tool has failed.
    Answered(String),
    /// It waits for a sync at this path.
    Staged(String),
}

impl Tool {
    /// The help of a service that has these tools.
    pub fn index(service: &str, summary: &str, tools: &[Self]) -> String {
        let mut page = format!(
            "Usage: {service} [--raw] TOOL [--FLAG VALUE]... | TOOL - < JSON\n{summary}\n\n"
        );
        let usable = || tools.iter().filter(|tool| tool.rule != ToolRule::Deny);
        let width = usable().map(|tool| tool.name.len().min(MAX_NAME)).max().unwrap_or(0);
        for tool in usable() {
            let name = Printable(&tool.name).to_string();
            page += format!("  {name:<width$}  {:<7}  {}", tool.rule, tool.summary()).trim_end();
            page.push('\n');
        }
        page + &format!(
            "\n`{service} TOOL --help` gives a tool's flags, and --raw prints its whole result as JSON.\n\
             A staged call has no result yet: it waits in {CALLS} for a sync, and `rm` takes it back.\n"
        )
    }

    /// The first sentence of its description, on one short line.
    pub fn summary(&self) -> String {
        let first_line =
            self.description.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let sentence = first_line.split_inclusive(". ").next().unwrap_or_default().trim();
        Printable(&sentence.chars().take(MAX_SUMMARY).collect::<String>()).to_string()
    }
}

impl McpServer {
    /// Refuses what could never work.
    pub fn check(&self) -> Result<()> {
        let has_sign_in = self.token.is_some() || self.oauth_file.is_some();
        require(self.url.is_some() == self.program.is_empty(), "a service has a url or a program")?;
        require(
            self.env.keys().chain(self.secrets.keys()).all(|it| is_variable(it)),
            "invalid name",
        )?;
        let Some(url) = &self.url else {
            return require(
                !has_sign_in,
                "a program gets a secret as a variable, which must be named",
            );
        };
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        let host = rest.and_then(|rest| rest.split('/').next());
        let is_plain = host.is_some_and(|host| !host.is_empty() && !host.contains('@'));
        require(is_plain, "a url is http(s)://HOST/PATH, with no user or password")?;
        require(self.directory.is_none(), "only a program has a directory")?;
        require(
            self.token.is_none() || self.oauth_file.is_none(),
            "give a token or OAuth, not both",
        )
    }

    /// The files that hold its secrets.
    pub fn secret_files(&self) -> impl Iterator<Item = &String> {
        let files = self.secrets.values().chain(&self.token).filter_map(|secret| match secret {
            SecretSource::File { file } => Some(file),
            SecretSource::Variable { .. } => None,
        });
        files.chain(&self.oauth_file)
    }
}

/// Whether a JSON number is the same after it has been parsed and written again.
fn is_exact(number: &str) -> bool {
    if !number.contains(['.', 'e', 'E']) {
        return number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    }
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    // Seventeen digits are how some programs print a float.
    let is_a_floats = |float: f64| {
        [format!("{float:e}"), format!("{float:.16e}")]
            .iter()
            .any(|it| digits(it) == digits(number))
    };
    number.parse().is_ok_and(is_a_floats)
}

/// Refuses the JSON of a call's arguments if a number in it would be rounded on its way.
pub fn check_numbers(json: &str) -> Result<()> {
    let without_escapes = json.replace(r"\\", "").replace(r#"\""#, "");
    let outside_strings = without_escapes.split('"').step_by(2);
    let words = outside_strings
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || "[]{},:".contains(c)));
    for word in words {
        let is_number = word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
            && word.parse::<f64>().is_ok();
        if is_number && !is_exact(word) {
            let why = format_args!("the number {word:.60} has too many digits to be sent exactly");
            return Err(Errno::Invalid.because(why));
        }
    }
    Ok(())
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

impl Service {
    /// Refuses what could never work.
    pub fn check(&self) -> Result<()> {
        require(
            is_word(&self.name, MAX_NAME),
            "a name has up to 64 letters, digits, '.', '_' and '-'",
        )?;
        check_shared(&self.description, self.timeout)?;
        let is_pattern = |pattern: &String| pattern.matches('*').count() <= 1;
        require(self.tools.keys().all(is_pattern), "a tool's pattern has at most one '*'")?;
        require(self.tools.len() <= MAX_RULES, "a service has at most 1000 rules")?;
        match (&self.server, &self.connection) {
            (Some(server), None) => server.check(),
            (None, Some(_)) => require(
                self.tools.is_empty() && self.timeout.is_none(),
                "a connection has its own rules and timeout",
            ),
            _ => require(false, "a service has a url, a program or a connection"),
        }
    }

    /// The operator's rule for a tool: the one for its very name, or else the longest pattern's.
    pub fn rule_for(&self, tool: &str) -> Option<ToolRule> {
        let fitting = self.tools.iter().filter(|(pattern, _)| matches(pattern, tool));
        let best = fitting.max_by_key(|&(pattern, rule)| (pattern == tool, pattern.len(), rule));
        best.map(|(_, rule)| *rule)
    }

    /// The line for `help` and for models.
    pub fn summary(&self) -> &str {
        if self.description.is_empty() { "The tools of a service." } else { &self.description }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_would_be_rounded_is_refused() {
        let exact = r#"[18446744073709551615, -7, 0.10, 1e300, 0.10000000000000001, "\"99999999999999999999\\"]"#;
        assert!(check_numbers(exact).is_ok());
        for rounded in ["18446744073709551617", r#"{"a\\":[1.000000000000000001]}"#, "1e999"] {
            assert!(check_numbers(rounded).is_err(), "{rounded}");
        }
    }

    #[test]
    fn the_most_exact_rule_holds_and_of_equals_the_strictest() {
        let rules = [
            ("*", ToolRule::Deny),
            ("get_*", ToolRule::Allow),
            ("*_key", ToolRule::Stage),
            ("get_all*", ToolRule::Deny),
            ("get_all", ToolRule::Allow),
        ];
        let tools = rules.map(|(pattern, rule)| (pattern.to_owned(), rule)).into();
        let service = Service { tools, ..Service::default() };
        assert_eq!(service.rule_for("delete"), Some(ToolRule::Deny));
        assert_eq!(service.rule_for("get_issue"), Some(ToolRule::Allow));
        assert_eq!(service.rule_for("get_a_key"), Some(ToolRule::Stage));
        assert_eq!(service.rule_for("get_all"), Some(ToolRule::Allow));
    }
}
