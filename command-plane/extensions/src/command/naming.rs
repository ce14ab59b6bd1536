//! Which of a command's arguments name paths of the workspace. A command does not declare that, so
//! it is guessed from each argument's form and from what exists.

use mirage_runtime::{Errno, Files, Follow, Result, Stat, path};
use mirage_types::Printable;

use crate::local::{Argument, parent};

/// The highest descriptor of the standard streams.
const STDERR: u32 = 2;

/// What an argument's path leads to.
pub(super) enum Target {
    Existing(Stat),
    /// An output that does not exist yet, and the nearest directory above it that does.
    New {
        within: String,
    },
}

/// An argument, and what it stands for in the workspace if it names a path.
pub(super) struct Naming {
    pub(super) argument: Argument,
    pub(super) target: Option<Target>,
}

/// The offset of the value in `KEY=VALUE` or `--flag=VALUE`.
fn value_start(text: &str) -> Option<usize> {
    let (key, _) = text.split_once('=')?;
    let is_key = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_key.then_some(key.len() + 1)
}

/// The offsets at which a path may start, the likeliest first.
fn starts(text: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let Some(flags) = text.strip_prefix('-') else {
        starts.push(0);
        starts.extend(value_start(text));
        if text.starts_with('@') {
            starts.push(1);
        }
        return starts;
    };
    starts.extend(value_start(text));
    let letters = flags.chars().take_while(char::is_ascii_alphabetic).count();
    // A path may follow one flag, as in `-oout.txt`. But the "n" of `-rn` is hardly a file.
    if letters > 0 && flags.len() > 2 && flags.contains(['/', '.']) {
        starts.push(2);
    }
    // An absolute path may follow several flags, as in `-ro/s3/x`.
    if letters > 1 && flags[letters..].starts_with('/') {
        starts.push(1 + letters);
    }
    starts
}

/// What is at a path. An argument that could not be a path at all is no error.
fn look_up(files: &Files, path: &str) -> Result<Option<Stat>> {
    match files.find(path.as_bytes(), Follow::Yes) {
        Err(error) if matches!(error.errno(), Some(Errno::NameTooLong | Errno::Invalid)) => {
            Ok(None)
        }
        found => found.map_err(|error| error.about(Printable(path))),
    }
}

/// The descriptor of `<(…)` or `>(…)` that a path below `/dev` names. Any other device, and the standard
/// streams, are the program's own.
fn resolve_device(files: &Files, device: &str) -> Option<Target> {
    let number: u32 = device.strip_prefix("fd/")?.parse().ok()?;
    if number <= STDERR {
        return None;
    }
    match files.descriptors.get(number)?.reader {
        Some(_) => Some(Target::Existing(Stat::default())),
        None => Some(Target::New { within: "/dev/fd".to_owned() }),
    }
}

/// How many directories above a missing path are tried, to tell whether it is meant as an output.
fn ancestors_to_try(given: &str) -> usize {
    let name = given.trim_end_matches('/');
    if !name.contains('/') {
        0
    } else if name.starts_with('/') {
        usize::MAX
    } else {
        1
    }
}

/// What the text `given` stands for, if it is meant as a path. `path` is its absolute form.
fn resolve(files: &Files, given: &str, path: &str) -> Result<Option<Target>> {
    if let Some(device) = path::below("/dev", path) {
        return Ok(resolve_device(files, device));
    }
    let has_root = files.system().info().mounts.iter().any(|mount| mount.prefix == "/");
    // In `tr / _` or `tr . _`, it is hardly the whole workspace.
    if path == "/" && (given.starts_with('/') || !has_root) {
        return Ok(None);
    }
    if let Some(stat) = look_up(files, path)? {
        return Ok(Some(Target::Existing(stat)));
    }
    for above in path::ancestors(path).skip(1).take(ancestors_to_try(given)) {
        let is_output = if above == "/" {
            // `/error/p` and `/usr/share/dict/words` mean nothing to the workspace.
            has_root && parent(path) == "/" && !given.ends_with('/')
        } else if let Some(stat) = look_up(files, above)? {
            stat.is_dir()
        } else {
            continue;
        };
        return Ok(is_output.then(|| Target::New { within: above.to_owned() }));
    }
    Ok(None)
}

/// Finds the path in an argument, if it has one.
pub(super) fn name(files: &Files, text: &[u8]) -> Result<Naming> {
    let mut argument = Argument { text: text.to_vec(), is_relative: true, ..Argument::default() };
    let word = match path::from_bytes(text) {
        Ok(word) if !word.contains('\n') => word,
        _ => return Ok(Naming { argument, target: None }),
    };
    for start in starts(word) {
        let Some((prefix, given)) = word.split_at_checked(start) else { continue };
        if given.is_empty() || given.contains("://") {
            continue;
        }
        let path = path::normalize(&path::join(&files.cwd, given));
        if let Some(target) = resolve(files, given, &path)? {
            let goes_up = given.split('/').any(|name| name == "..");
            argument.is_relative = !given.starts_with('/') && !goes_up;
            argument.path = Some(path);
            argument.prefix = prefix.into();
            return Ok(Naming { argument, target: Some(target) });
        }
    }
    Ok(Naming { argument, target: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_follow_a_flag_or_a_key() {
        for (text, paths) in [
            ("/s3/a=b", &["/s3/a=b"][..]),
            ("if=/s3/x", &["if=/s3/x", "/s3/x"]),
            ("--out=x", &["x"]),
            ("-o/s3/x", &["/s3/x"]),
            ("-ro/s3/x", &["o/s3/x", "/s3/x"]),
            ("-rn", &[]),
            ("-d.", &[]),
            ("--a/b", &[]),
        ] {
            assert_eq!(starts(text).iter().map(|&at| &text[at..]).collect::<Vec<_>>(), paths);
        }
    }
}
