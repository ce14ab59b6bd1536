//! Completing commands and paths in the interactive shell.

use std::time::Duration;

use futures::TryStreamExt;
use mirage_sdk::{WalkItem, Workspace, path};
use rustyline::{
    Context, Helper,
    completion::{Completer, Pair, Quote, escape, extract_word, unescape},
    highlight::Highlighter,
    hint::Hinter,
    validate::Validator,
};
use tokio::runtime::Handle;

/// A listing that takes longer completes nothing, so that the prompt never hangs.
const LISTING_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Completion {
    pub(super) workspace: Workspace,
    pub(super) commands: Vec<String>,
    /// The session's directory.
    pub(super) directory: String,
}

/// Whether the shell gives a character a meaning, so that a name must escape it.
fn is_special(c: char) -> bool {
    " \t\n\"'`\\$<>;|&(){}[]*?!#=".contains(c)
}

impl Completion {
    fn entries(&self, directory: &str) -> Vec<WalkItem> {
        let list = async {
            let directory = path::join(&self.directory, directory);
            self.workspace.walk(&directory, Some(1)).await?.try_concat().await
        };
        let listed =
            Handle::current().block_on(async { tokio::time::timeout(LISTING_TIMEOUT, list).await });
        match listed {
            Ok(Ok(entries)) => entries,
            _ => Vec::new(),
        }
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, word) = extract_word(line, cursor, Some('\\'), is_special);
        let word = unescape(word, Some('\\'));
        let before = line[..start].trim_end();
        let pair = |display: String, whole: String, end: &str| Pair {
            display,
            replacement: escape(whole, Some('\\'), is_special, Quote::None) + end,
        };
        let starts_command = before.is_empty() || before.ends_with(['|', ';', '&', '(', '`']);
        if starts_command && !word.contains('/') {
            let known = self.commands.iter().filter(|name| name.starts_with(&*word));
            return Ok((start, known.map(|name| pair(name.clone(), name.clone(), " ")).collect()));
        }
        let (directory, stem) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let fits = |item: &WalkItem| {
            let is_hidden = stem.is_empty() && item.path.starts_with('.');
            item.path.starts_with(stem) && !is_hidden && !item.path.contains(char::is_control)
        };
        let candidate = |item: WalkItem| {
            let end = if item.stat.is_ok_and(|stat| stat.is_dir()) { "/" } else { " " };
            pair(format!("{}{}", item.path, end.trim()), format!("{directory}{}", item.path), end)
        };
        Ok((start, self.entries(directory).into_iter().filter(fits).map(candidate).collect()))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
