//! Real paths, for names that need not exist.
//!
//! The data plane resolves a path that exists in one call. Only one that does not is followed here,
//! a name at a time.

use mirage_runtime::{Errno, Error, Files, Follow, Result, path};

/// As on Linux.
const MAX_LINKS: u32 = 40;

/// How much of a path must exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existence {
    All,
    AllButLast,
    Any,
}

/// The absolute path of `name`, with every link followed.
pub(crate) fn resolve(files: &Files, name: &[u8], existence: Existence) -> Result<String> {
    let absolute = files.absolute(name)?;
    match files.resolve(name, Follow::Yes) {
        Err(Error::File(_)) if existence != Existence::All => {}
        other => return other.map(|entry| entry.path),
    }
    let backwards = |path: &str| -> Vec<String> {
        path.rsplit('/').filter(|name| !name.is_empty()).map(str::to_owned).collect()
    };
    // The names that are still to be followed, the next one last.
    let mut rest = backwards(&absolute);
    let mut real = "/".to_owned();
    let mut links = 0;
    let lenient = existence == Existence::Any;
    while let Some(name) = rest.pop() {
        let next = path::normalize(&path::join(&real, &name));
        match files.stat(next.as_bytes(), Follow::No) {
            Ok(stat) => match stat.target {
                Some(target) if links < MAX_LINKS => {
                    links += 1;
                    if target.starts_with('/') {
                        real = "/".to_owned();
                    }
                    rest.extend(backwards(&target));
                    continue;
                }
                _ if lenient => {}
                Some(_) => return Err(Errno::Loop.into()),
                None if !stat.is_dir() && (!rest.is_empty() || absolute.ends_with('/')) => {
                    return Err(Errno::NotADirectory.into());
                }
                None => {}
            },
            Err(Error::File(_)) if lenient => {}
            Err(error) if rest.is_empty() && error.errno() == Some(Errno::NotFound) => {}
            Err(error) => return Err(error),
        }
        real = next;
    }
    Ok(real)
}

/// The way from `directory` to `target`, which are both absolute and normal.
pub(crate) fn relative(directory: &str, target: &str) -> String {
    let from: Vec<_> = names(directory).collect();
    let to: Vec<_> = names(target).collect();
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let mut way = vec![".."; from.len() - shared];
    way.extend(&to[shared..]);
    if way.is_empty() { ".".to_owned() } else { way.join("/") }
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_compares_whole_names() {
        assert_eq!(relative("/a/b", "/a/bc/d"), "../bc/d");
        assert_eq!(relative("/", "/a"), "a");
        assert_eq!(relative("/a", "/a"), ".");
    }
}
