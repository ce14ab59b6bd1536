//! Which of a command's arguments name paths of the workspace. Nothing says so, so this guesses.

use mirage_runtime::{Errno, Files, Follow, Result, Stat, path};
use mirage_types::Printable;

use crate::local::Argument;

/// An argument, and what of the workspace it stands for.
pub(super) struct Naming {
    pub(super) argument: Argument,
    /// What is at its path. `None` is an output that does not exist yet, or no path.
    pub(super) stat: Option<Stat>,
    /// For such an output, the nearest directory above it that exists.
    pub(super) within: Option<String>,
}

/// The offsets at which a path may start, the likeliest first.
fn starts(text: &str) -> Vec<usize> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let value = text.split_once('=').filter(|(name, _)| is_name(name)).map(|it| it.0.len() + 1);
    let Some(flags) = text.strip_prefix('-') else {
        return [Some(0), value, text.starts_with('@').then_some(1)]
            .into_iter()
            .flatten()
            .collect();
    };
    let letters = flags.chars().take_while(char::is_ascii_alphabetic).count();
    // In `-rn`, "n" is hardly a file.
    let attached = letters > 0 && flags.len() > 2 && flags.contains(['/', '.']);
    let clustered = letters > 1 && flags[letters..].starts_with('/');
    [value, attached.then_some(2), clustered.then_some(1 + letters)].into_iter().flatten().collect()
}

fn look(files: &Files, path: &str) -> Result<Option<Stat>> {
    match files.find(path.as_bytes(), Follow::Yes) {
        Err(error) if matches!(error.errno(), Some(Errno::NameTooLong | Errno::Invalid)) => {
            Ok(None)
        }
        found => found.map_err(|error| error.about(Printable(path))),
    }
}

/// What `given` stands for as a path, if it is one: what is there, or the directory that it lies in.
fn resolve(
    files: &Files,
    given: &str,
    path: &str,
) -> Result<Option<(Option<Stat>, Option<String>)>> {
    let has_root = files.system().info().mounts.iter().any(|mount| mount.prefix == "/");
    if let Some(device) = path::below("/dev", path) {
        // Of `<(…)` and `>(…)`. The program has devices and standard streams of its own.
        let number = device.strip_prefix("fd/").and_then(|it| it.parse().ok()).filter(|&it| it > 2);
        let open = number.and_then(|number| files.descriptors.get(number));
        return Ok(open.map(|open| match open.reader {
            Some(_) => (Some(Stat::default()), None),
            None => (None, Some("/dev/fd".to_owned())),
        }));
    }
    // In `tr / _` or `tr . _`, it is hardly the whole workspace.
    if path == "/" && (given.starts_with('/') || !has_root) {
        return Ok(None);
    }
    if let Some(stat) = look(files, path)? {
        return Ok(Some((Some(stat), None)));
    }
    let depth = match given.trim_end_matches('/') {
        name if !name.contains('/') => 0,
        name if name.starts_with('/') => usize::MAX,
        _ => 1,
    };
    for above in path::ancestors(path).skip(1).take(depth) {
        // `/error/p` and `/usr/share/dict/words` mean nothing to the workspace.
        if above == "/" {
            let is_file = has_root && path::split(path).0 == "/" && !given.ends_with('/');
            return Ok(is_file.then(|| (None, Some(above.to_owned()))));
        }
        if let Some(stat) = look(files, above)? {
            return Ok(stat.is_dir().then(|| (None, Some(above.to_owned()))));
        }
    }
    Ok(None)
}

pub(super) fn name(files: &Files, text: &[u8]) -> Result<Naming> {
    let mut argument = Argument { text: text.to_vec(), is_relative: true, ..Argument::default() };
    let word = path::from_bytes(text).ok().filter(|word| !word.contains('\n')).unwrap_or_default();
    for (prefix, given) in starts(word).into_iter().filter_map(|at| word.split_at_checked(at)) {
        let path = path::normalize(&path::join(&files.cwd, given));
        if given.is_empty() || given.contains("://") {
            continue;
        }
        if let Some((stat, within)) = resolve(files, given, &path)? {
            argument.is_relative = !given.starts_with('/') && given.split('/').all(|it| it != "..");
            argument.path = Some(path);
            argument.prefix = prefix.into();
            return Ok(Naming { argument, stat, within });
        }
    }
    Ok(Naming { argument, stat: None, within: None })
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
