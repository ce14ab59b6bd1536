//! The steps of a Markdown page.
//!
//! A step is a fenced block of `sh`. If the next block is `text` or `diff`, that is what the step
//! prints. There, `…` stands for any text within a line, and a line of only `…` for any lines.
//! A word after `sh`, which readers do not see, gives the step's [`Kind`].

const ANYTHING: &str = "…";

/// How a test runs a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `sh`: the reader types it, and it succeeds.
    Succeeds,
    /// `sh fails`: the reader types it, and its last command fails.
    Fails,
    /// `sh agent`: an agent sends it to the MCP tool `shell`.
    Agent,
    /// `sh untested`: it needs something that the tests lack, such as Docker.
    Untested,
}

/// A block of commands.
pub struct Step<'a> {
    pub kind: Kind,
    pub commands: &'a str,
    /// The output that the page shows, if it shows any.
    pub shown: Option<&'a str>,
}

impl Step<'_> {
    /// Asserts that the step has printed what the page shows.
    #[track_caller]
    pub fn assert_shows(&self, printed: &str) {
        let Some(shown) = self.shown else { return };
        let commands = self.commands;
        assert!(fits(shown, printed), "{commands}\nprinted:\n{printed}\nthe page shows:\n{shown}");
    }
}

/// A page's steps, in order.
pub fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    let mut follows_a_step = false;
    for block in page.split("```").skip(1).step_by(2) {
        let (label, body) = block.split_once('\n').unwrap();
        let kind = kind_of(label);
        if let Some(kind) = kind {
            steps.push(Step { kind, commands: body, shown: None });
        } else if follows_a_step && matches!(label, "text" | "diff") {
            steps.last_mut().unwrap().shown = Some(body);
        }
        follows_a_step = kind.is_some();
    }
    assert!(!steps.is_empty(), "the page has no commands");
    steps
}

fn kind_of(label: &str) -> Option<Kind> {
    match label {
        "sh" => Some(Kind::Succeeds),
        "sh fails" => Some(Kind::Fails),
        "sh agent" => Some(Kind::Agent),
        "sh untested" => Some(Kind::Untested),
        _ => {
            assert!(!label.starts_with("sh "), "{label:?} is no kind of step");
            None
        }
    }
}

/// Spaces at the end of a line do not count, since a reader cannot see them.
fn fits(shown: &str, printed: &str) -> bool {
    let shown: Vec<_> = shown.lines().map(str::trim_end).collect();
    let printed: Vec<_> = printed.lines().map(str::trim_end).collect();
    lines_fit(&shown, &printed)
}

fn lines_fit(shown: &[&str], printed: &[&str]) -> bool {
    let Some((&first, rest)) = shown.split_first() else {
        return printed.is_empty();
    };
    if first == ANYTHING {
        return (0..=printed.len()).any(|skipped| lines_fit(rest, &printed[skipped..]));
    }
    !printed.is_empty() && line_fits(first, printed[0]) && lines_fit(rest, &printed[1..])
}

fn line_fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(ANYTHING) else {
        return shown == printed;
    };
    let Some(tail) = printed.strip_prefix(start) else {
        return false;
    };
    (0..=tail.len()).filter_map(|skipped| tail.get(skipped..)).any(|end| line_fits(rest, end))
}

#[test]
fn an_ellipsis_spans_lines_only_when_it_stands_alone() {
    assert!(fits("ws-…\n5050\n", "ws-12ab\n5050\n"));
    assert!(fits("…\nb\n…\n", "a\na\nb\n"));
    assert!(!fits("ws-…\n5050\n", "ws-12ab\na warning\n5050\n"));
    assert!(!fits("at …: 3 changes\n", "at noon: 2 changes\n"));
    assert!(!fits("a\n", "a\nb\n"));
}
